"""Evidence for a code whose data is nearly all idle.

The code's own likelihood takes every message to be equally likely, so it loses to any model that predicts the idle
word. Here the code is credited with predicting its data as well.
"""

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.uncoded import uncoded_gains
from blindrx.coding.convolutional.viterbi import viterbi

_IDLE_PERIOD = 8
"""Data bits after which an idle pattern repeats."""


def dull_data_evidence(code: ConvolutionalCode, t: Array, offset: int) -> float:
    """Nats for "these data, then this code" over the best description of the expectations `t` without a code."""
    trellis = code.trellis
    t = np.pad(t, (offset, 0))
    data = viterbi(trellis, np.arctanh(t), 0)
    word = np.log1p(t * (1 - 2.0 * code.encode(data)[: len(t)])).sum()
    signs = 1 - 2.0 * data
    described = np.log1p(_pattern(signs, _IDLE_PERIOD) * signs).sum() - len(data) * np.log(2)
    period = int(np.lcm(_IDLE_PERIOD, trellis.period_steps)) // trellis.period_steps * trellis.period
    pattern = _pattern(t, period)
    edges, collected = uncoded_gains(t)
    idle = [np.add.reduceat(np.log1p(p * t), edges[:-1]) for p in (pattern, np.sign(pattern))]
    rival = np.maximum(max(idle, key=np.sum), np.diff(collected))
    return float(word + described - rival.sum())


def _pattern(t: Array, period: int) -> Array:
    """Each bit's expectation, if the stream is one pattern of this period with independent exceptions."""
    phases = np.arange(len(t)) % period
    return np.asarray((np.bincount(phases, t, period) / (np.bincount(phases, np.abs(t), period) + 1))[phases])
