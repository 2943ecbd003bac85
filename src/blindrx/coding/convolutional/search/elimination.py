"""Parity checks of up to 62 bits, by Gaussian elimination on the most reliable windows of a stream.

Windows that begin a period apart all obey the same checks. If a few more of them than their width are
free of errors, the checks are the null space of that matrix.
"""

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.stream import Stream
from blindrx.coding.reliability import expectations
from blindrx.jit import kernel

_WIDTHS = (20, 27, 36, 48, 62)
_SPARE_ROWS = 10
"""A chance dependency then survives one trial in a thousand."""
_MOST_CHECKS = 60


def eliminate(stream: Stream, periods: range, trials: int) -> dict[int, list[int]]:
    """For each period, masks with the earliest bit lowest that held on the windows of some trial.

    Every stretch of the stream gets a trial on consecutive windows, which suits clean packets.
    `trials` more for each width pick reliable windows, from a neighbourhood or from anywhere.
    """
    t = expectations(stream.unit, np.clip(stream.esn0_db, 0, 8))
    t = t * np.roll(t, 1) if stream.differential else t
    # Repetitive stretches have few errors but no rank, so they count as unreliable.
    dull = np.maximum(np.diff(np.interp(np.arange(len(t) + 1), *stream.predictable)) - 0.2, 0)
    risks = np.concatenate([[0], np.cumsum(dull - np.log((1 + np.abs(t)) / 2))])
    words = _windows((t < 0).astype(np.uint64))
    found: dict[int, list[int]] = {period: [] for period in periods}
    for width in (width for width in _WIDTHS if width < len(t)):
        risk = risks[width:] - risks[:-width]
        jittered = risk + 1e-3 * np.random.default_rng(width).random(len(risk)) if trials else risk[:0]
        for period in periods:
            # For each phase, its windows from the most reliable on. Sorting in a kernel takes seconds to compile.
            order = np.ascontiguousarray(jittered[: len(jittered) // period * period].reshape(-1, period).T).argsort()
            masks = np.unique(_trials(words, risk, order, period, width, trials), return_counts=True)
            found[period] += masks[0][np.argsort(-masks[1], kind="stable")][: _MOST_CHECKS // 2].tolist()
    return {period: sorted(set(masks))[:_MOST_CHECKS] for period, masks in found.items()}


@kernel
def _windows(bits: Array) -> Array:
    """The 62 bits from each position on, above a constant 1 that lets a check have odd parity."""
    words = np.empty(len(bits), np.uint64)
    word = np.uint64(0)
    for i in range(len(bits) - 1, -1, -1):
        word = word << np.uint64(1) | bits[i]
        words[i] = word << np.uint64(1) | np.uint64(1)
    return words


@kernel
def _trials(words: Array, risk: Array, order: Array, period: int, width: int, trials: int) -> Array:
    count, available = width + _SPARE_ROWS, len(risk) // period
    found = np.empty(4096, np.uint64)
    if available < count:
        return found[:0]
    rows, pivots, used = np.empty(count, np.int64), np.empty(64, np.uint64), 0
    for first in range(0, available - count + 1, count // 2):
        for i in range(count):
            rows[i] = (first + i) * period
        used = _null_space(words, rows, width, period, pivots, found, used) if risk[rows[count // 2]] < 3 else used
    if not trials:
        return found[:used]
    np.random.seed(width)  # noqa: NPY002 (Numba's own generator)
    pool = np.empty(available, np.int64)
    for trial in range(trials):
        phase = trial % period
        reach = min(available if trial // period % 4 else count << 1 + trial // (4 * period) % 4, available)
        first = np.random.randint(available - reach + 1)  # noqa: NPY002
        # Later trials draw from more windows, in case one of the very best has an error.
        wanted, size = min(count + count * trial // max(trials // 2, 16 * period), reach), 0
        for row in order[phase]:
            if first <= row < first + reach:
                pool[size] = row
                size += 1
                if size == wanted:
                    break
        for i in range(count):
            pick = np.random.randint(i, size)  # noqa: NPY002
            rows[i], pool[pick] = pool[pick] * period + phase, pool[i]
        used = _null_space(words, rows, width, period, pivots, found, used)
    return found[:used]


@kernel
def _null_space(words: Array, rows: Array, width: int, period: int, pivots: Array, found: Array, used: int) -> int:
    """Append to `found` the checks that end earliest, without their parity and moved down to bit 0.

    A check implies one that ends a period later. Those that are not so implied are all kept, or the short
    checks of a low-rate code would crowd out its long one.
    """
    one, zero, spare = np.uint64(1), np.uint64(0), 2 * period
    inside = (one << np.uint64(width + 1)) - one
    # The rows stay fully reduced: pivots[c] is the only one with a 1 in column c.
    pivots[:] = 0
    for row in rows:
        word = original = words[row] & inside
        for c in range(width + 1):
            word ^= pivots[c] * (original >> np.uint64(c) & one)
        if word:
            column = 0
            while not word >> np.uint64(column) & one:
                column += 1
            for c in range(width + 1):
                pivots[c] ^= word * (pivots[c] >> np.uint64(column) & one)
            pivots[column] = word
    for column in range(1, width + 1):
        is_new = column <= period or pivots[column - period] != zero
        if pivots[column] == zero and (spare > 0 or is_new) and used < len(found):
            mask = one << np.uint64(column - 1)
            for c in range(1, column):
                mask |= (pivots[c] >> np.uint64(column) & one) << np.uint64(c - 1)
            while not mask & one:
                mask >>= one
            if not used or mask != found[used - 1]:
                found[used] = mask
                used += 1
            spare -= 1
    return used
