"""The posterior probability of each code in a table, given one frame: the yardstick for the networks."""

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.classifier.table import CodeTable
from blindrx.coding.convolutional.likelihood import lane_gains, segment_bits
from blindrx.coding.reliability import ESN0_GRID_DB, esn0_posterior, expectations, unit_power

_STRATA = np.array([0.6, 0.3, 0.1])
"""The Es/N0 that a frame's magnitudes allow is integrated over in these shares of its probability,
lowest first. The top is sampled more finely, because that is where codes can be told apart."""
_SUREST = 0.999
_BATCH = 256


def code_posterior(frames: Array, table: CodeTable) -> Array:
    """(N, codes), with alignment and Es/N0 unknown and all codes equally likely beforehand."""
    result = np.empty((len(frames), len(table.codes)))
    for start in range(0, len(frames), _BATCH):
        scores = _log_likelihoods(unit_power(frames[start : start + _BATCH]), table)
        result[start : start + _BATCH] = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
    return result


def _log_likelihoods(frames: Array, table: CodeTable) -> Array:
    count, length = frames.shape
    cumulative = np.cumsum(esn0_posterior(frames), axis=1)
    middles = np.cumsum(_STRATA) - _STRATA / 2
    levels = (cumulative[:, None, :] < middles[:, None]).sum(axis=2)
    # A clean frame has the same Es/N0 in every stratum, and is then run only once.
    pairs, reading = np.unique(np.arange(count)[:, None] * len(ESN0_GRID_DB) + levels, return_inverse=True)
    rows, level = np.divmod(pairs, len(ESN0_GRID_DB))
    # Erasures between the frames keep each lane from reading its neighbour.
    gap = max(2 * code.trellis.period + int(segment_bits(code.trellis)) + 1 for code in table.codes)
    t = np.zeros((len(rows), length + gap), np.float32)
    t[:, :length] = _SUREST * expectations(frames[rows], ESN0_GRID_DB[level, None])

    scores = np.empty((len(rows), len(table.codes)))
    for column, code in enumerate(table.codes):
        trellis = code.trellis
        starts = (np.arange(len(rows))[:, None] * (length + gap) - np.arange(trellis.period)).ravel()
        segments = int(np.ceil((length + trellis.period - 1) / segment_bits(trellis)))
        gains = lane_gains(trellis, t.ravel(), starts, np.zeros_like(starts), segments).sum(axis=1)
        scores[:, column] = np.logaddexp.reduce(gains.reshape(len(rows), -1), axis=1) - np.log(trellis.period)
    weighted = scores[reading.reshape(levels.shape)] + np.log(_STRATA)[:, None]
    return np.asarray(np.logaddexp.reduce(weighted, axis=1))
