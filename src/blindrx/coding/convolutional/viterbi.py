"""Soft Viterbi decoding for any rate 1/n code, punctured or not.

The stream is cut into overlapping blocks, and the blocks are the innermost axis of every array
("lanes"), so add-compare-select compiles to vector instructions on 16-bit metrics.

Two habits keep the loops vectorised. Hot indices are unsigned, which spares the test for a negative
index. And a short loop over the lanes alone gets a length unknown at compile time, because LLVM would
otherwise unroll it into scalar code.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from blindrx.arrays import Array, Bits, SoftBits
from blindrx.coding.convolutional.trellis import Trellis
from blindrx.jit import aligned_zeros, core_count, kernel

_TYPICAL_LEVEL = 32
"""What a soft bit of typical size is quantised to."""
_OVERLAP = 5
"""Blocks overlap by this many times K / (1 - rate) steps, twice the usual traceback depth."""
_BLOCK_OVERLAPS = 32
"""Longest block, in overlaps: the overlap then costs 6% of the time."""
_LANES = 32
_WORK_PER_THREAD = 1024
"""Rounds times states that repay starting a thread: about a million bits at K=7."""
_CHUNK = 8
"""Steps whose branch costs are computed together, and after which the metrics are re-centred."""


def viterbi(trellis: Trellis, soft_bits: SoftBits, offset: int) -> Bits:
    """The likeliest data bit for every step that `soft_bits` touches.

    The first soft bit is number `offset` in the puncturing period. Both end states are unknown.
    NaN and zero are erasures.
    """
    if not len(soft_bits):
        return np.zeros(0, np.uint8)
    first, last = trellis.step_of(offset), trellis.step_of(offset + len(soft_bits) - 1)
    length = trellis.states.bit_length()
    # Blocks and overlaps are counted in puncturing periods.
    periods = last // trellis.period_steps + 1
    redundancy = trellis.period - trellis.period_steps
    overlap = -(-_OVERLAP * length * trellis.period // (redundancy * trellis.period_steps))
    rounds = -(-periods // (_LANES * overlap * _BLOCK_OVERLAPS))
    block = -(-periods // (_LANES * rounds))
    chunks = -(-(block + 2 * overlap) * trellis.period_steps // _CHUNK)
    # Metrics stay within (K + chunk)·n·limit of zero, which has to fit 16 bits.
    limit = 32_000 // ((length + _CHUNK) * trellis.outputs)

    step, output = np.nonzero(trellis.keep[np.arange(chunks * _CHUNK) % len(trellis.keep)])
    places = (((step // _CHUNK * trellis.outputs + output) * _CHUNK + step % _CHUNK) * _LANES).astype(np.uint32)
    # Before the stream, a faint all-zero message breaks ties towards an encoder that started at rest.
    at_rest = 1 - 2 * (int(trellis.labels[0, 0]) >> output & 1)
    bits = np.empty((rounds, _LANES, block * trellis.period_steps), np.uint8)

    def decode(indices: range) -> None:
        levels = aligned_zeros((chunks, trellis.outputs, _CHUNK * _LANES), np.int16)
        old, new = aligned_zeros((2, trellis.states * _LANES), np.int16)
        costs = aligned_zeros((_CHUNK * _LANES << trellis.outputs,), np.int16)
        decisions = aligned_zeros((chunks * _CHUNK, max(trellis.states // 16, 1) * _LANES), np.uint16)
        for index in indices:
            start = (index * _LANES * block - overlap) * trellis.period - offset
            _fill_lanes(soft_bits, start, block * trellis.period, at_rest, limit, places, levels.ravel())
            _select_paths(levels, trellis.labels, old, new, costs, decisions)
            _trace_back(decisions, trellis.states, overlap * trellis.period_steps, bits[index])

    threads = min(core_count(), rounds * trellis.states // _WORK_PER_THREAD, rounds)
    if threads > 1:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(decode, (range(first, rounds, threads) for first in range(threads))))
    else:
        decode(range(rounds))
    return bits.ravel()[first : last + 1]


@kernel
def _fill_lanes(
    soft: SoftBits, first: int, stride: int, at_rest: Array, limit: int, places: Array, levels: Array
) -> None:
    """Quantise one block for each lane. Soft bit `i` of a block goes to `levels[places[i] + lane]`."""
    rows = np.empty((_LANES, len(places)), np.int16)
    for lane in range(_LANES):
        start = first + lane * stride
        before = min(max(-start, 0), len(places))
        inside = soft[start + before : max(start + len(places), 0)]
        for i in range(before):
            rows[lane, i] = at_rest[i]
        _quantise(inside, limit, rows[lane, before:])
        rows[lane, before + len(inside) :] = 0
    for i in range(len(places)):
        for lane in range(_LANES):
            levels[np.uint64(places[i] + lane)] = rows[lane, i]


@kernel
def _quantise(soft: SoftBits, limit: int, levels: Array) -> None:
    """Scale by the geometric mean of the magnitudes, which outliers barely move.

    The logarithms are read from the floats' exponent fields.
    """
    patterns = soft.view(np.int32)
    total, count = np.int32(0), np.int32(0)
    for i in range(len(soft)):
        field = np.int32(patterns[i] >> 23 & 255)
        usable = np.int32((field > 0) & (field < 255))
        total, count = np.int32(total + field * usable), np.int32(count + usable)
    exponent = total / count - 126.5 if count else 0.0
    scale, bound = np.float32(_TYPICAL_LEVEL * 2.0 ** -max(exponent, -120.0)), np.float32(limit)
    for i in range(len(soft)):
        value = soft[i] * scale if soft[i] == soft[i] else np.float32(0)
        levels[i] = np.int32(np.rint(min(max(value, -bound), bound)))


@kernel
def _select_paths(levels: Array, labels: Array, old: Array, new: Array, costs: Array, decisions: Array) -> None:
    """Two steps at a time, since swapping arrays costs more than a small trellis step."""
    old[:] = 0
    for chunk in range(len(levels)):
        _branch_costs(levels, chunk, old, costs)
        for step in range(chunk * _CHUNK, (chunk + 1) * _CHUNK, 2):
            _add_compare_select(old, costs, labels, new, decisions, step)
            _add_compare_select(new, costs, labels, old, decisions, step + 1)


@kernel
def _branch_costs(levels: Array, chunk: int, metrics: Array, costs: Array) -> None:
    """The cost of a label is the sum of the levels where it has a 1. Axes: label, step, lane."""
    width = levels.shape[2]
    for label in range(len(costs) // width):
        row = np.uint64(label * width)
        for i in range(width):
            costs[row + np.uint64(i)] = 0
        for j in range(levels.shape[1]):
            if label >> j & 1:
                for i in range(width):
                    costs[row + np.uint64(i)] += levels[chunk, j, i]
        # Taking state 0's metric off every branch of the first step re-centres all metrics.
        for lane in range(width // _CHUNK):
            costs[row + np.uint64(lane)] -= metrics[lane]


@kernel
def _add_compare_select(old: Array, costs: Array, labels: Array, new: Array, decisions: Array, step: int) -> None:
    """States 2b and 2b + 1 both come from b and b + states / 2.

    Each word of `decisions` collects the choices of 16 states, the first in its highest bit.
    """
    half, lanes, width = len(labels) // 2, np.uint64(_LANES), np.uint64(_CHUNK * _LANES)
    now = np.uint64(step % _CHUNK * _LANES)
    for b in range(half):
        even0, even1 = labels[2 * b, 0] * width + now, labels[2 * b, 1] * width + now
        odd0, odd1 = labels[2 * b + 1, 0] * width + now, labels[2 * b + 1, 1] * width + now
        low, high = np.uint64(b * _LANES), np.uint64((b + half) * _LANES)
        target, word = np.uint64(2 * b * _LANES), np.uint64((b >> 3) * _LANES)
        for lane in range(lanes):
            x, y = old[low + lane], old[high + lane]
            e0, e1 = np.int16(x + costs[even0 + lane]), np.int16(y + costs[even1 + lane])
            o0, o1 = np.int16(x + costs[odd0 + lane]), np.int16(y + costs[odd1 + lane])
            new[target + lane] = min(e0, e1)
            new[target + lanes + lane] = min(o0, o1)
            choices = np.uint16(e1 < e0) << 1 | np.uint16(o1 < o0)
            decisions[step, word + lane] = np.uint16(decisions[step, word + lane] << 2) | np.uint16(choices)


@kernel
def _trace_back(decisions: Array, states: int, overlap: int, bits: Bits) -> None:
    """Begin anywhere: within the overlap, all paths merge into the best one.

    Writing straight into `bits` keeps this loop scalar, which is faster than a vector gather.
    """
    one, top, last = np.uint64(1), np.uint64(round(np.log2(states)) - 1), np.uint64(min(states, 16) - 1)
    path = np.zeros(_LANES, np.uint64)
    for step in range(len(decisions) - 1, overlap - 1, -1):
        # The bits of the overlap land on the block's last, which overwrites them.
        row, at = np.uint64(step), np.uint64(min(step - overlap, bits.shape[1] - 1))
        for lane in range(np.uint64(_LANES)):
            state = path[lane]
            bits[lane, at] = state & one
            word = np.uint64(decisions[row, (state >> np.uint64(4)) * np.uint64(_LANES) + lane])
            path[lane] = state >> one | (word >> (~state & last) & one) << top
