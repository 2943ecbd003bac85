"""Finding the polynomial and the state of a shift register from bits that lean towards its sequence."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding import gf2
from blindrx.framing.scramblers import continued
from blindrx.framing.windows import weight
from blindrx.jit import kernel
from blindrx.protocols.inference.algebra import (
    as_integer,
    constant_sums,
    deficiencies,
    divide,
    is_irreducible,
    packed_words,
)

Lags = tuple[int, ...]
LEAST_DEGREE, MOST_DENSE_DEGREE = 5, 48
_MOST_ROWS = 4096
_SIGNIFICANT = 6.5
"""Standard deviations. A million polynomials reach it by chance once in ten thousand streams."""
_SPARE_ROWS = 32
"""Beyond the degree. Random bits then satisfy some recurrence once in 2^30 windows."""
_STATE_TRIES = 48


def sparse_degree(effort: int) -> int:
    return 16 + 8 * effort


def biased_recurrences(bits: Bits, stride: int, spacing: int, effort: int) -> Iterator[tuple[Lags, int]]:
    """Lags for which bits[n] + the sum of bits[n - lag·spacing] is biased where n = phase modulo the stride.

    Every polynomial of three or five terms is tried by correlation. Denser and longer ones need a sum that is
    constant for a while, and are found by elimination. Gives the lags and the phase.
    """
    degree = sparse_degree(effort)
    for phase in range(stride):
        ends = np.arange(MOST_DENSE_DEGREE * spacing, len(bits))[phase::stride][:_MOST_ROWS]
        if len(ends) < 128:
            continue
        columns = packed_words(
            np.stack([bits[ends[0] - lag * spacing :: stride][: len(ends)] for lag in range(degree + 1)])
        )
        sums, masks = np.zeros(degree + 1, np.int64), np.zeros(degree + 1, np.int64)
        _best_sparse(columns, sums, masks)
        least = max(0.85 * sums.max(), _SIGNIFICANT * np.sqrt(64 * columns.shape[1]))
        found = (lags for mask in masks[sums > least].tolist() if (lags := _lags(mask)))
        count = MOST_DENSE_DEGREE + _SPARE_ROWS
        windows = ends[: len(ends) // count * count].reshape(-1, count)[:6]
        if lags := next(found, None) or next(_exact(bits, windows, spacing, MOST_DENSE_DEGREE), (None,))[0]:
            yield lags, int(ends[0] % stride)


def idle_recurrences(bits: Bits, effort: int) -> Iterator[tuple[Lags, int]]:
    """Those that hold for some 80 bits on end, as they do wherever the data is constant. Gives each with its place."""
    degree = sparse_degree(effort)
    firsts = np.arange(degree, len(bits) - degree - _SPARE_ROWS, 16)
    return _exact(bits, firsts[:, None] + np.arange(degree + _SPARE_ROWS), 1, degree)


def _exact(bits: Bits, ends: Array, spacing: int, degree: int) -> Iterator[tuple[Lags, int]]:
    """Each row of `ends` is one window's places."""
    lacking = deficiencies(bits, ends, -spacing, degree + 1)
    wanted = np.flatnonzero((lacking > 0) & (lacking <= degree + 1 - LEAST_DEGREE))
    # Within one run of the sequence the deficiency stays the same.
    alike = np.isin(wanted - 1, wanted) & (lacking[wanted - 1] == lacking[wanted])
    steady = wanted[alike & ~np.roll(alike, 1)].tolist()
    for index in list(dict.fromkeys([*steady, *wanted[~alike].tolist()]))[:24]:
        mask = constant_sums(bits[ends[index][:, None] - spacing * np.arange(degree + 1)])[0]
        if lags := _lags(mask // (mask & -mask)):
            yield lags, int(ends[index, 0])


@lru_cache(1024)
def _lags(polynomial: int) -> Lags | None:
    is_register = polynomial >> LEAST_DEGREE and is_irreducible(polynomial)
    return gf2.set_bits(polynomial)[1:] if is_register else None


def sequence_in(
    observed: Bits, lags: Lags, taps: Lags, stride: int, phase: int, before: int, count: int
) -> Bits | None:
    """The register's sequence s, where observed[n] leans to a constant + the sum of s[n + tap] at one phase of n.

    It begins `before` bits ahead of `observed`, and has `count` bits. The state is solved from `degree` samples in
    a row, at several places, and the one that agrees best with all the samples is kept.
    """
    degree, samples = lags[-1], observed[phase::stride]
    if len(samples) < degree + _SPARE_ROWS:
        return None
    # Powers of x express each later bit by the first `degree`.
    feedback, powers = sum(1 << degree - lag for lag in (0, *lags)), [1]
    while len(powers) < stride * degree + taps[-1]:
        powers.append(divide(powers[-1] << 1, feedback)[1])
    sums = np.bitwise_xor.reduce(np.array(powers)[stride * np.arange(degree)[:, None] + taps], axis=1)
    columns = [as_integer((sums >> bit & 1).astype(np.uint8)) for bit in range(degree)]
    failed = np.bitwise_xor.reduce([samples[degree - lag : len(samples) - lag] for lag in (0, *lags)])
    # The register has an odd number of terms, so that a constant shows in its checks.
    level = np.cumsum(np.append(0, 1 - 2 * failed.astype(int)))
    steadiness = level[_SPARE_ROWS:] - level[:-_SPARE_ROWS]
    best, found = _SIGNIFICANT * np.sqrt(len(samples)), None
    for first in (degree + 8 * np.argsort(-np.abs(steadiness[::8]), kind="stable")[:_STATE_TRIES]).tolist():
        known = samples[first - degree : first] ^ np.uint8(steadiness[first - degree] < 0)
        solutions = gf2.dependencies([*columns, as_integer(known)])
        if len(solutions) != 1 or not solutions[0] >> degree or not known.any():
            continue
        state = np.array([solutions[0] >> bit & 1 for bit in range(degree)], np.uint8)
        place = phase + stride * (first - degree)
        sequence = _around(state, lags, place, len(observed) + taps[-1])
        predicted = np.bitwise_xor.reduce([sequence[phase + tap :: stride][: len(samples)] for tap in taps])
        if (agreement := abs(len(samples) - 2 * np.count_nonzero(predicted != samples))) > best:
            if found and agreement < 1.02 * best:
                break
            best, found = agreement, (state, place)
        elif found and agreement == best:
            break
    return found and _around(found[0], lags, before + found[1], count)


def _around(state: Bits, lags: Lags, place: int, count: int) -> Bits:
    """The sequence that holds `state` from `place` on. Backwards it follows the reciprocal polynomial."""
    reciprocal = tuple(lags[-1] - lag for lag in (0, *lags[:-1]))
    earlier = continued(state[::-1], reciprocal, place + len(state))[len(state) :][::-1]
    return np.concatenate([earlier, continued(state, lags, max(count - place, len(state)))])[:count]


@kernel
def _best_sparse(columns: Array, sums: Array, masks: Array) -> None:
    """For each degree, the polynomial of three or five terms whose columns sum to the most biased bits."""
    words = columns.shape[1]
    pair, triple = np.empty(words, np.uint64), np.empty(words, np.uint64)
    for top in range(LEAST_DEGREE, len(columns)):
        for a in range(1, top):
            for w in range(words):
                pair[w] = columns[0, w] ^ columns[top, w] ^ columns[a, w]
            # With b = 0 and c = 0, the two further columns cancel and leave the trinomial.
            for b in range(a):
                for w in range(words):
                    triple[w] = pair[w] ^ columns[b, w]
                for c in range(min(b, 1), max(b, 1)):
                    ones, column = np.uint64(0), columns[c]
                    for w in range(words):
                        ones += weight(triple[w] ^ column[w])
                    total = abs(64 * words - 2 * np.int64(ones))
                    if total > sums[top]:
                        sums[top], masks[top] = total, 1 | 1 << top | 1 << a | 1 << b | 1 << c
