"""The likelihood of every short rate-1/2 code: the best that can be done with few or weak bits.

This is the forward algorithm of `likelihood`, with candidate codes as the vector lanes.
"""

from functools import cache

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.search.forms import shortest_half_rate
from blindrx.jit import aligned_zeros, kernel

_LANES = 32
_RESTART = 1e-4
_BEST = 4


def likeliest_half_rate_codes(t: Array, length: int) -> list[ConvolutionalCode]:
    """The few codes of constraint length up to `length` that explain the expectations best."""
    first, second, signs = _candidates(length)
    gains = np.empty((2, len(first)), np.float32)
    work = aligned_zeros((4, _LANES << (length - 1)), np.float32)
    for offset in (0, 1):
        pairs = np.pad(t, (offset, -(offset + len(t)) % 16))
        _forward_all(pairs, first, second, signs, work[0], work[1], work[2], work[3], gains[offset])
    best = np.argsort(-gains.max(axis=0))[:_BEST]
    codes = (shortest_half_rate(int(first[i]), int(second[i])) for i in best if gains[:, i].max() > 0)
    return [code for code in codes if code is not None]


@cache
def _candidates(length: int) -> tuple[Array, Array, Array]:
    """Coprime generators, newest bit lowest, each with and without the inversion that changes the code."""
    first, second = (grid.ravel() for grid in np.meshgrid(np.arange(1, 1 << length, 2), np.arange(1, 1 << length)))
    a, b = first.copy(), second.copy()
    while b.any():
        a, b = np.maximum(a, b), np.minimum(a, b)
        a ^= b << (np.frexp(a)[1] - np.frexp(b)[1]) * (b > 0)
    first, second = first[a == 1], second[a == 1]
    # The check's parity changes with an output exactly when the other generator has odd weight.
    flips = np.where(np.bitwise_count(first) % 2, 2, 1)
    return np.tile(first, 2), np.tile(second, 2), np.concatenate([0 * flips, flips])


@kernel
def _forward_all(
    t: Array, first: Array, second: Array, flips: Array, old: Array, new: Array, xs: Array, ys: Array, gains: Array
) -> None:
    states = len(old) // _LANES
    oldest, totals = np.empty((2, _LANES), np.float32), np.empty(_LANES, np.float32)
    for start in range(0, len(first), _LANES):
        for lane in range(_LANES):
            code = min(start + lane, len(first) - 1)
            _signs(first[code], flips[code] & 1, lane, xs)
            _signs(second[code], flips[code] >> 1, lane, ys)
            oldest[0, lane], oldest[1, lane] = 1 - 2 * (first[code] >= states), 1 - 2 * (second[code] >= states)
        old[:] = 1 / states
        logarithms = np.zeros(_LANES, np.float32)
        for i in range(0, len(t), 4):
            _step(old, t[i], t[i + 1], xs, ys, oldest, new)
            _step(new, t[i + 2], t[i + 3], xs, ys, oldest, old)
            if i % 32 == 28 or i + 4 == len(t):
                _rescale(old, totals)
                logarithms += np.log(totals)
        for lane in range(min(_LANES, len(first) - start)):
            gains[start + lane] = logarithms[lane]


@kernel
def _signs(generator: int, flip: int, lane: int, signs: Array) -> None:
    """One output as +1 or -1 for every state, when the bit that leaves the register is 0."""
    signs[lane] = 1 - 2 * flip
    size = 1
    while size * _LANES < len(signs):
        sign = np.float32(-1 if generator & size else 1)
        for state in range(size):
            signs[(state + size) * _LANES + lane] = sign * signs[state * _LANES + lane]
        size *= 2


@kernel
def _step(old: Array, x: np.float32, y: np.float32, xs: Array, ys: Array, oldest: Array, new: Array) -> None:
    lanes, states, one = np.uint64(_LANES), len(old) // _LANES, np.float32(1)
    for state in range(states):
        row, low = np.uint64(state) * lanes, np.uint64(state >> 1) * lanes
        high = low + np.uint64(states // 2) * lanes
        for lane in range(lanes):
            a, b = x * xs[row + lane], y * ys[row + lane]
            stay = old[low + lane] * (one + a) * (one + b)
            leave = old[high + lane] * (one + a * oldest[0, lane]) * (one + b * oldest[1, lane])
            new[row + lane] = np.float32(0.5) * (stay + leave)


@kernel
def _rescale(alpha: Array, totals: Array) -> None:
    states = len(alpha) // _LANES
    totals[:] = 1e-35
    for state in range(states):
        for lane in range(len(totals)):
            totals[lane] += alpha[np.uint64(state * _LANES + lane)]
    for state in range(states):
        for lane in range(len(totals)):
            at = np.uint64(state * _LANES + lane)
            alpha[at] = alpha[at] / totals[lane] + np.float32(_RESTART / states)
