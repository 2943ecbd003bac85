"""Layered belief propagation with the exact sum-product rule, on many words side by side.

Beliefs are odds, P(1) / P(0), so the rule needs no logarithm. A bit whose odds are q tells a check
t = (1 - q) / (1 + q). A check answers each bit with (1 - p) / (1 + p), where p is the product of the other bits' t.
"""

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.iterative import in_lanes, lanes_for
from blindrx.coding.ldpc.matrix import CheckMatrix
from blindrx.jit import aligned_zeros, kernel

_MOST_ITERATIONS = 100
_PATIENCE = 12
"""Iterations without fewer failing checks, after which a word is given up."""
_CERTAINTY, _LARGEST_ODDS = 0.9999, 1e24
"""These keep the odds within float32."""


def decode(matrix: CheckMatrix, llrs: Array) -> tuple[Array, Array]:
    """The hard bits of (words, length) log-likelihood ratios, and for each word whether all its checks hold."""
    words, solved = np.zeros(llrs.shape, np.uint8), np.zeros(len(llrs), bool)
    lanes = lanes_for(llrs)
    answers = aligned_zeros((len(matrix.columns) * lanes,), np.float32)
    scratch = [aligned_zeros((size * lanes,), np.float32) for size in (*[int(np.diff(matrix.starts).max())] * 2, 1)]
    for batch, odds in in_lanes(llrs):
        answers[:] = 1
        count, failing = batch.stop - batch.start, np.zeros(lanes, np.int32)
        fewest, since = np.full(count, matrix.checks + 1), np.zeros(count, int)
        for iteration in range(_MOST_ITERATIONS):
            _update_layers(matrix.starts, matrix.columns, odds.ravel(), answers, *scratch)
            _count_failing(matrix.starts, matrix.columns, odds.ravel(), failing)
            if len(new := np.flatnonzero((failing[:count] == 0) & ~solved[batch])):
                words[batch.start + new], solved[batch.start + new] = (odds[:, new] > 1).T, True
            since[failing[:count] < 0.98 * fewest] = iteration
            fewest = np.minimum(fewest, failing[:count])
            if (solved[batch] | (iteration - since >= _PATIENCE)).all():
                break
    return words, solved


@kernel
def _update_layers(
    starts: Array, columns: Array, odds: Array, answers: Array, told: Array, before: Array, after: Array
) -> None:
    """Each check in turn takes its last answers out of its bits' odds, and puts new ones in."""
    lanes, one = np.uint64(len(after)), np.float32(1)
    least, most = np.float32(1 / _LARGEST_ODDS), np.float32(_LARGEST_ODDS)
    for check in range(len(starts) - 1):
        first, count = np.uint64(starts[check]), np.uint64(starts[check + 1] - starts[check])
        for lane in range(lanes):
            after[lane] = _CERTAINTY
        for i in range(count):
            bit, edge, own = columns[first + i] * lanes, (first + i) * lanes, i * lanes
            for lane in range(lanes):
                q = odds[bit + lane] / answers[edge + lane]
                t = (one - q) / (one + q)
                odds[bit + lane], told[own + lane], before[own + lane] = q, t, after[lane]
                after[lane] *= t
        for lane in range(lanes):
            after[lane] = one
        for back in range(count):
            j = count - np.uint64(1) - back
            bit, edge, own = columns[first + j] * lanes, (first + j) * lanes, j * lanes
            for lane in range(lanes):
                p = before[own + lane] * after[lane]
                answer = (one - p) / (one + p)
                answers[edge + lane] = answer
                odds[bit + lane] = min(max(odds[bit + lane] * answer, least), most)
                after[lane] *= told[own + lane]


@kernel
def _count_failing(starts: Array, columns: Array, odds: Array, failing: Array) -> None:
    lanes, parity = np.uint64(len(failing)), np.empty_like(failing)
    failing[:] = 0
    for check in range(len(starts) - 1):
        for lane in range(lanes):
            parity[lane] = 0
        for edge in range(np.uint64(starts[check]), np.uint64(starts[check + 1])):
            bit = columns[edge] * lanes
            for lane in range(lanes):
                parity[lane] ^= np.int32(odds[bit + lane] > np.float32(1))
        for lane in range(lanes):
            failing[lane] += parity[lane]
