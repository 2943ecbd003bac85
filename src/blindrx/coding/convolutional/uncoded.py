"""The best explanation of a stream that needs no code.

Preambles, idle flags, constant data, repeated packets and Manchester coding all satisfy parity checks.
Each is predicted far better by "this bit repeats an earlier one" than by any code, so a code counts only
where it beats these models.
"""

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.gf2 import set_bits
from blindrx.dsp.segmentation import best_regimes
from blindrx.jit import kernel

_SEGMENT_BITS = 16
_ENTRY_COST = 4.0
_REPEATS = ((1, 0.98), (1, 0.6), (2, 0.98), (8, 0.98), (24, 0.98), (32, 0.98), (0, 0.98))
"""(lag, correlation). Lag 1 at 0.6 is a stream with several samples to a bit. Lag 0 means the distance
back to the last time the preceding bits were seen."""
_CONTEXT_BITS = 28
_RECURRENCE_WINDOWS = ((104, 32, 20, 1), (56, 4, 8, 5))
"""(bits, stride, spare bits, fewest windows that must agree).

An interleaver cuts a scrambler's sequence into short runs, which need the second. With its few spare bits, chance gives
some recurrence, and overlapping windows repeat it.
"""


def uncoded_gains(t: Array, recurrences: bool = False) -> tuple[Array, Array]:
    """Positions in the stream, and the gain in nats that models without a code collect up to each.

    With `recurrences`, these include shift-register sequences, such as a scrambler makes of idle data.
    """
    padded = np.zeros(-(-len(t) // _SEGMENT_BITS) * _SEGMENT_BITS, np.float32)
    padded[: len(t)] = t
    steady, none = np.zeros(len(padded), np.int64), np.zeros(1, np.int64)
    models = [(none + lag, steady if lag else _match_lags(padded), correlation) for lag, correlation in _REPEATS]
    models += [(np.array(lags), steady, 0.98) for lags in (_recurrences(padded) if recurrences else ())]
    ratios = np.empty((len(models), len(padded)), np.float32)
    for row, (lags, extra, correlation) in zip(ratios, models, strict=True):
        _predict(padded, lags, extra, correlation, row)
    gains = list(np.log(ratios).reshape(len(ratios), -1, _SEGMENT_BITS).sum(axis=2))
    # Pairs of equal bits, and Manchester's pairs of opposite bits, at both alignments.
    pairs = (padded * np.roll(padded, 1)).reshape(-1, _SEGMENT_BITS // 2, 2)
    for sign in (1, -1):
        gains += list(np.log(1 + sign * pairs).sum(axis=1).T)
    table = np.array([*gains, np.zeros_like(gains[0])])
    path, _ = best_regimes(table[:-1], _ENTRY_COST)
    collected = np.cumsum(table[path, np.arange(len(path))], dtype=np.float64)
    return np.arange(len(path) + 1) * _SEGMENT_BITS, np.concatenate([[0], collected])


def _recurrences(t: Array) -> list[tuple[int, ...]]:
    """The lags of the commonest short linear recurrences among the stream's windows."""
    bits, commonest = (t < 0).astype(np.uint64), []
    for size, stride, spare, fewest in _RECURRENCE_WINDOWS:
        polynomials = _berlekamp_massey(bits, size, stride, spare)
        found, counts = np.unique(polynomials[np.bitwise_count(polynomials) > 2], return_counts=True)
        often = np.argsort(-counts, kind="stable")[:4]
        commonest += found[often[counts[often] >= fewest]].tolist()
    return [set_bits(polynomial)[1:] for polynomial in dict.fromkeys(commonest)]


@kernel
def _berlekamp_massey(bits: Array, size: int, stride: int, spare: int) -> Array:
    """For each window, its shortest recurrence with lag k in bit k, or 0 if chance could have given it."""
    found, one = np.zeros(max((len(bits) - size) // stride + 1, 0), np.uint64), np.uint64(1)
    for window in range(len(found)):
        current, earlier, history, length = one, one, np.uint64(0), 0
        for n in range(size):
            history = history << one | bits[stride * window + n]
            earlier <<= one
            parity = history & current
            for shift in (32, 16, 8, 4, 2, 1):
                parity ^= parity >> np.uint64(shift)
            if parity & one:
                if 2 * length <= n:
                    current, earlier, length = current ^ earlier, current, n + 1 - length
                else:
                    current ^= earlier
        found[window] = current if 2 * length < size - spare else 0
    return found


@kernel
def _predict(t: Array, lags: Array, extra: Array, correlation: float, ratios: Array) -> None:
    """Predict bit i as the sum of the bits `lags + extra[i]` back. Evidence builds up along the repeats."""
    posterior = np.zeros(len(t), np.float32)
    for i in range(len(t)):
        prior = correlation
        for lag in lags:
            prior *= posterior[i - lag - extra[i]] if 0 < lag + extra[i] <= i else 0.0
        ratios[i] = 1 + prior * t[i]
        posterior[i] = (prior + t[i]) / ratios[i]


@kernel
def _match_lags(t: Array) -> Array:
    lags, contexts = np.zeros(len(t), np.int64), np.zeros(len(t), np.int64)
    last_seen = np.zeros(65521, np.int32)
    for i in range(1, len(t)):
        contexts[i] = (contexts[i - 1] << 1 | (t[i - 1] < 0)) & ((1 << _CONTEXT_BITS) - 1)
        slot = contexts[i] % 65521
        earlier = last_seen[slot]
        lags[i] = i - earlier if earlier and contexts[earlier] == contexts[i] else lags[i - 1]
        last_seen[slot] = i
    return lags
