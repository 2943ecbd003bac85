"""Short parity checks in a weak stream, by trying them all.

For every mask, the product of the expectations under it is summed along the stream. On hard bits this is
the Walsh-Hadamard transform of the windows' histogram. On soft bits it is one matrix product, between the
products over the first half of each window and those over the second.
"""

from itertools import combinations, pairwise

import numpy as np

from blindrx.arrays import Array
from blindrx.coding import gf2
from blindrx.coding.convolutional.search.syndromes import STRONG

_MOST_CHECKS = 32
_EXAMINED = 1500


def correlate(t: Array, period: int, width: int) -> list[int]:
    """The masks of at most `width` bits, with the earliest bit lowest, that hold most significantly."""
    masks, has_checks = _best_masks(t, period, width)
    if has_checks and period > 2:
        # When some checks are short, the last is too long for the window. Two outputs alone have a shorter one.
        steps = t[: len(t) // period * period].reshape(-1, period)
        for pair in combinations(range(period), 2) if period <= 4 else pairwise(range(period)):
            for mask in _best_masks(steps[:, pair].ravel(), 2, min(width, 18))[0][:4]:
                for first in (0, 1):
                    places = [(i + first) // 2 * period + pair[(i + first) % 2] for i in gf2.set_bits(mask)]
                    masks.append(sum(1 << place - places[0] for place in places))
    return list(dict.fromkeys(masks))


def _best_masks(t: Array, period: int, width: int) -> tuple[list[int], bool]:
    """Masks that do not follow from stronger ones, and whether any is beyond chance."""
    if len(t) < 4 * width:
        return [], False
    windows = np.lib.stride_tricks.sliding_window_view(t / np.sqrt(np.mean(t * t) + np.float32(1e-12)), width)
    half = width // 2 + 1
    sums = np.empty((period, 1 << (width - half), 1 << (half - 1)), np.float32)
    for phase in range(period):
        rows = windows[phase::period]
        np.matmul(_products(rows[:, half:]), (_products(rows[:, 1:half]) * rows[:, 0]).T, out=sums[phase])
    z = sums.reshape(period, -1) / np.float32(np.sqrt(len(windows) / period))
    # Packets that begin at different phases add up only over all phases together.
    scores = np.maximum(np.abs(z).max(axis=0), np.abs(z.sum(axis=0)) / np.float32(np.sqrt(period)))
    top = np.flatnonzero(scores > 3.3)
    masks: list[int] = []
    implied: gf2.Basis = {}
    for index in top[np.argsort(-scores[top])][:_EXAMINED].tolist():
        placed = 2 * index + 1 << int(np.abs(z[:, index]).argmax())
        if gf2.reduce(placed, implied) and len(masks) < _MOST_CHECKS:
            masks.append(2 * index + 1)
            if scores[index] > STRONG:
                gf2.insert((placed << shift for shift in range(0, 2 * width, period)), implied)
    return masks, bool(implied)


def _products(columns: Array) -> Array:
    """The product over every subset of the columns, (subsets, rows)."""
    result = np.ones((1 << columns.shape[1], len(columns)), np.float32)
    for i, column in enumerate(np.ascontiguousarray(columns.T)):
        np.multiply(result[: 1 << i], column, out=result[1 << i : 2 << i])
    return result
