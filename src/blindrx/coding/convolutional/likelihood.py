"""The likelihood of soft bits under a code, by the forward algorithm.

Soft bits enter as expectations t = E[1 - 2·bit] = tanh(LLR / 2). Against independent, equally likely
bits, a code word c has the likelihood ratio prod(1 + t·(1 - 2c)), and a code the mean of that over its
words. Its logarithm is called the gain. For bits that are independent and equally likely, the ratio has
mean 1 however t was scaled, so a gain of g nats occurs by chance at most once in exp(g) tries.

The kernels use the lane layout of `viterbi`, and its habits for keeping loops vectorised.
"""

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.trellis import Trellis
from blindrx.jit import aligned_zeros, kernel

SEGMENT_STEPS = 8
"""Gains are reported for this many trellis steps at a time."""
_RESTART = 1e-5
"""Chance per segment that the encoder jumps to any state, as it does between packets."""
_LANES = 32


def lane_gains(trellis: Trellis, stream: Array, starts: Array, inversions: Array, segments: int) -> Array:
    """Gains in nats, (lanes, segments), of many readings of one stream of expectations.

    Lane `i` begins a puncturing period at `stream[starts[i]]`, in an unknown state, with output `j`
    inverted if bit `j` of `inversions[i]` is set. Positions outside the stream are erasures.
    """
    gains = np.empty((len(starts), segments), np.float32)
    old, new = aligned_zeros((2, trellis.states * _LANES), np.float32)
    _forward(
        np.ascontiguousarray(stream, np.float32),
        np.ascontiguousarray(starts, np.int64),
        np.ascontiguousarray(inversions, np.int64),
        trellis.previous,
        trellis.labels,
        trellis.keep,
        old,
        new,
        aligned_zeros((SEGMENT_STEPS * _LANES << trellis.outputs,), np.float32),
        gains,
    )
    return np.log(gains, out=gains)


def segment_bits(trellis: Trellis) -> float:
    """Mean number of transmitted bits in a segment."""
    return SEGMENT_STEPS * trellis.period / trellis.period_steps


def stream_gains(trellis: Trellis, stream: Array, offsets: Array, inversions: Array) -> Array:
    """Gains, (readings, segments), along a whole stream whose first bit is `offsets[i]` into a period.

    The stream is cut into blocks to fill the vector lanes. Each block starts early, to learn its state.
    """
    segments = int(np.ceil((len(stream) + trellis.period) / segment_bits(trellis)))
    # A block is a whole number both of segments and of puncturing periods.
    unit = int(np.lcm(SEGMENT_STEPS, trellis.period_steps)) // SEGMENT_STEPS
    lead = unit * int(np.ceil(trellis.states.bit_length() / float(1 - trellis.rate) / (4 * unit)))
    blocks = max(min(_LANES // np.gcd(_LANES, len(offsets)), segments // (2 * lead)), 1)
    if blocks == 1:
        return lane_gains(trellis, stream, -offsets, inversions, segments)
    size = unit * -(-segments // (blocks * unit))
    firsts = np.rint((np.arange(blocks) * size - lead) * segment_bits(trellis))
    starts = firsts[None, :] - offsets[:, None]
    gains = lane_gains(trellis, stream, starts.ravel(), np.repeat(inversions, blocks), lead + size)
    return gains[:, lead:].reshape(len(offsets), -1)[:, :segments]


@kernel
def _forward(
    stream: Array,
    starts: Array,
    inversions: Array,
    previous: Array,
    labels: Array,
    keep: Array,
    old: Array,
    new: Array,
    weights: Array,
    gains: Array,
) -> None:
    t = np.zeros((keep.shape[1], SEGMENT_STEPS * _LANES), np.float32)
    scales = np.empty(min(len(old), SEGMENT_STEPS * _LANES), np.float32)
    for first in range(0, len(starts), _LANES):
        used = min(_LANES, len(starts) - first)
        positions, flips = starts[first : first + used].copy(), inversions[first : first + used]
        old[:] = 1 / len(previous)
        for segment in range(gains.shape[1]):
            _gather(stream, positions, flips, keep, segment * SEGMENT_STEPS, t)
            _weigh(t, np.float32(1 / previous.shape[1]), weights)
            for step in range(0, SEGMENT_STEPS, 2):
                _advance(old, weights, previous, labels, new, step)
                _advance(new, weights, previous, labels, old, step + 1)
            _normalise(old, scales)
            for lane in range(used):
                gains[first + lane, segment] = 1 / scales[lane]


@kernel
def _gather(stream: Array, positions: Array, flips: Array, keep: Array, first_step: int, t: Array) -> None:
    """Read one segment for every lane, with zeros where bits were punctured, and move `positions` on."""
    read = 0
    for step in range(SEGMENT_STEPS):
        row = (first_step + step) % len(keep)
        for j in range(keep.shape[1]):
            if not keep[row, j]:
                for lane in range(len(positions)):
                    t[j, np.uint64(step * _LANES + lane)] = 0
                continue
            for lane in range(len(positions)):
                index = np.uint64(positions[lane] + read)
                value = stream[index] if index < np.uint64(len(stream)) else np.float32(0)
                t[j, np.uint64(step * _LANES + lane)] = value * np.float32(1 - 2 * (flips[lane] >> j & 1))
            read += 1
    for lane in range(len(positions)):
        positions[lane] += read


@kernel
def _weigh(t: Array, share: np.float32, weights: Array) -> None:
    """The likelihood ratio of every label, times the chance of taking an edge. Axes: label, step, lane."""
    outputs, width = t.shape
    for label in range(len(weights) // width):
        row = np.uint64(label * width)
        for i in range(width):
            weights[row + np.uint64(i)] = share
        for j in range(outputs):
            sign = np.float32(1 - 2 * (label >> j & 1))
            for i in range(width):
                weights[row + np.uint64(i)] *= np.float32(1) + sign * t[j, i]


@kernel
def _advance(old: Array, weights: Array, previous: Array, labels: Array, new: Array, step: int) -> None:
    """One trellis step, taking the edges into each state two at a time."""
    lanes, width, now = np.uint64(_LANES), np.uint64(SEGMENT_STEPS * _LANES), np.uint64(step * _LANES)
    for edge in range(0, previous.shape[1], 2):
        for s in range(len(previous)):
            p, q, row = previous[s, edge] * lanes, previous[s, edge + 1] * lanes, np.uint64(s) * lanes
            a, b = labels[s, edge] * width + now, labels[s, edge + 1] * width + now
            for lane in range(lanes):
                value = old[p + lane] * weights[a + lane] + old[q + lane] * weights[b + lane]
                new[row + lane] = value + new[row + lane] if edge else value


@kernel
def _normalise(alpha: Array, scales: Array) -> None:
    """Make each lane sum to 1, and leave the factor that did so in `scales`, which spans several states."""
    width, restart = len(scales), np.float32(_RESTART * _LANES / len(alpha))
    for i in range(width):
        scales[i] = 1e-35
    for row in range(0, len(alpha), width):
        for i in range(width):
            scales[i] += alpha[np.uint64(row + i)]
    for lane in range(_LANES):
        total = np.float32(0)
        for i in range(lane, width, _LANES):
            total += scales[np.uint64(i)]
        for i in range(lane, width, _LANES):
            scales[np.uint64(i)] = np.float32(1) / total
    for row in range(0, len(alpha), width):
        for i in range(width):
            alpha[np.uint64(row + i)] = alpha[np.uint64(row + i)] * scales[i] + restart
