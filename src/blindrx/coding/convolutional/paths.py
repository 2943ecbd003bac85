"""The best paths through a trellis up to each step and on from it, which show where a code word breaks."""

from dataclasses import dataclass

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.trellis import Trellis
from blindrx.jit import kernel

_MOST_METRICS = 2**22
"""Steps times states that are held at once."""
_WARM_UP = 16
"""Constraint lengths after which a recursion has forgotten where it began."""


@dataclass(frozen=True)
class Breaks:
    """For the boundary before each step, if the words on its two sides need not share a state."""

    gain: Array
    """Nats that this freedom gains: max(F) + max(B) - max(F + B), for forward and backward metrics F and B."""
    before: Array
    """The state in which the word before it ends."""
    after: Array
    """The state in which the word after it begins."""


def depunctured(trellis: Trellis, soft_bits: Array) -> Array:
    """(steps, outputs) of a stream that begins a puncturing period, with zeros where nothing was sent."""
    periods = -(-len(soft_bits) // trellis.period)
    steps = np.zeros((periods, trellis.keep.size), np.float32)
    steps[:, trellis.keep.ravel()] = np.pad(soft_bits, (0, -len(soft_bits) % trellis.period)).reshape(periods, -1)
    return steps.reshape(-1, trellis.outputs)[: trellis.step_of(len(soft_bits) - 1) + 1]


def punctured(trellis: Trellis, steps: Array) -> Array:
    return np.asarray(steps[np.resize(trellis.keep, steps.shape)])


def most_steps(trellis: Trellis) -> int:
    return _MOST_METRICS // trellis.states


def breaks(trellis: Trellis, llrs: Array) -> Breaks:
    """`llrs` is (steps, outputs)."""
    size, lead = most_steps(trellis), _WARM_UP * trellis.states.bit_length()
    parts = []
    for start in range(0, len(llrs), size):
        first = max(start - lead, 0)
        table = _recursions(trellis, llrs[first : start + size + lead])
        parts.append(table[:3, start - first :][:, :size])
    gain, before, after = np.concatenate(parts, axis=1)
    return Breaks(gain, before.astype(np.int64), after.astype(np.int64))


def word_gains(trellis: Trellis, t: Array) -> tuple[Array, Array]:
    """What the best word gains in each step over uncoded bits, as it grows forwards, and as it grows backwards.

    `t` is (steps, outputs) of expectations. A word c of N steps gains sum(log(1 + t·(1 - 2c))) - N·log 2.
    """
    common = np.log1p(-t * t).sum(axis=1) / 2 - np.log(2)
    forwards, backwards = _recursions(trellis, 2 * np.arctanh(t))[3:] + common
    return forwards, backwards


def _recursions(trellis: Trellis, llrs: Array) -> Array:
    signs = 0.5 - (np.arange(1 << trellis.outputs) >> np.arange(trellis.outputs)[:, None] & 1)
    table = np.empty((5, len(llrs)), np.float32)
    metrics = np.einsum("so,ol->sl", llrs, signs.astype(np.float32), dtype=np.float32, casting="same_kind", order="C")
    _max_log(metrics, trellis.labels, np.zeros((len(llrs) + 1, trellis.states), np.float32), table)
    return table


@kernel
def _max_log(metrics: Array, labels: Array, forward: Array, table: Array) -> None:
    """Rows of `table`: the three of `Breaks`, then the growth of the best forward and backward metric.

    State s comes from s >> 1 and from that plus half the states.
    """
    states, half = len(labels), len(labels) // 2
    for step in range(len(metrics)):
        best, lowered = np.float32(-1e30), table[3, step - 1] if step else np.float32(0)
        for s in range(states):
            low = forward[step, s >> 1] + metrics[step, labels[s, 0]]
            high = forward[step, (s >> 1) + half] + metrics[step, labels[s, 1]]
            forward[step + 1, s] = max(low, high) - lowered
            best = max(best, forward[step + 1, s])
        table[3, step] = best
    backward, best = np.zeros((2, states), np.float32), np.float32(0)
    for step in range(len(metrics) - 1, -1, -1):
        lowered, now = best, step & 1
        best = joint = top = np.float32(-1e30)
        for s in range(states):
            edge, target = np.int64(s >= half), 2 * s & states - 1
            zero = backward[1 - now, target] + metrics[step, labels[target, edge]]
            one = backward[1 - now, target + 1] + metrics[step, labels[target + 1, edge]]
            value = backward[now, s] = max(zero, one) - lowered
            joint = max(joint, forward[step, s] + value)
            if forward[step, s] > top:
                top, table[1, step] = forward[step, s], s
            if value > best:
                best, table[2, step] = value, s
        table[0, step], table[4, step] = top + best - joint, best
