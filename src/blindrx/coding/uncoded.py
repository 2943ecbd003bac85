"""The best explanation of a stream that needs no code.

Preambles, idle flags, constant data, repeated packets and Manchester coding all satisfy parity checks.
Each is predicted far better by "this bit repeats an earlier one" than by any code, so a code counts only
where it beats these models.
"""

import numpy as np

from blindrx.arrays import Array
from blindrx.jit import kernel
from blindrx.regimes import best_regimes

_SEGMENT_BITS = 16
_ENTRY_COST = 4.0
_REPEATS = ((1, 0.98), (1, 0.6), (2, 0.98), (8, 0.98), (24, 0.98), (32, 0.98), (0, 0.98))
"""(lag, correlation). Lag 1 at 0.6 is a stream with several samples to a bit. Lag 0 means the distance
back to the last time the preceding bits were seen."""
_CONTEXT_BITS = 28


def uncoded_gains(t: Array) -> tuple[Array, Array]:
    """Positions in the stream, and the gain in nats that models without a code collect up to each."""
    padded = np.zeros(-(-len(t) // _SEGMENT_BITS) * _SEGMENT_BITS, np.float32)
    padded[: len(t)] = t
    ratios = np.empty((len(_REPEATS), len(padded)), np.float32)
    for row, (lag, correlation) in zip(ratios, _REPEATS, strict=True):
        _repeat_ratios(padded, np.full(len(padded), lag) if lag else _match_lags(padded), correlation, row)
    gains = list(np.log(ratios).reshape(len(ratios), -1, _SEGMENT_BITS).sum(axis=2))
    # Pairs of equal bits, and Manchester's pairs of opposite bits, at both alignments.
    pairs = (padded * np.roll(padded, 1)).reshape(-1, _SEGMENT_BITS // 2, 2)
    for sign in (1, -1):
        gains += list(np.log(1 + sign * pairs).sum(axis=1).T)
    table = np.array([*gains, np.zeros_like(gains[0])])
    path, _ = best_regimes(table[:-1], _ENTRY_COST)
    collected = np.cumsum(table[path, np.arange(len(path))], dtype=np.float64)
    return np.arange(len(path) + 1) * _SEGMENT_BITS, np.concatenate([[0], collected])


@kernel
def _repeat_ratios(t: Array, lags: Array, correlation: float, ratios: Array) -> None:
    """Predict bit i from all that is known of bit i - lags[i]. Evidence builds up along the repeats."""
    posterior = np.zeros(len(t), np.float32)
    for i in range(len(t)):
        prior = correlation * posterior[i - lags[i]] if 0 < lags[i] <= i else 0.0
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
