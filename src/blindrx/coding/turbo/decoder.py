"""Turbo decoding by the exact BCJR algorithm, on many words side by side.

It works on probabilities, not their logarithms, so each step is a multiplication and an addition. Beliefs are odds,
P(1) / P(0). The words are the innermost axis of every array.
"""

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.iterative import in_lanes, lanes_for
from blindrx.coding.turbo import code
from blindrx.jit import aligned_zeros, kernel

_STATES = 2**code.TAIL
_LABELS = (code.OUTPUTS @ (1 << np.arange(4))).astype(np.uint64)
"""For each content of the register, its outputs, with output j in bit j."""
_MOST_ITERATIONS = 30
_SURE_ODDS = 500.0
"""Of the least sure bit, at which a word has converged."""
_LEAST_PROGRESS = 0.002
"""In the mean certainty of the bits, over one iteration. A word that gains less is stuck."""
_FLOOR, _LARGEST_ODDS = 1e-16, 1e6
"""These keep the products within float32."""


def decode(llrs: Array, data_bits: int, rate: code.Rate) -> tuple[Array, Array]:
    """The data of (words, length) log-likelihood ratios, and for each word whether it converged."""
    data, converged = np.zeros((len(llrs), data_bits), np.uint8), np.zeros(len(llrs), bool)
    steps, lanes = data_bits + code.TAIL, lanes_for(llrs)
    # One more bit without information stands for all that are not sent.
    where, llrs = code.places(data_bits, rate) % (llrs.shape[1] + 1), np.pad(llrs, ((0, 0), (0, 1)))
    orders = np.arange(steps), np.append(code.permutation(data_bits), np.arange(data_bits, steps))
    extrinsic, systematic = aligned_zeros((2, steps * lanes), np.float32), where[0, :data_bits, 0].copy()
    forward = aligned_zeros(((steps + 1) * _STATES * lanes,), np.float32)
    for batch, odds in in_lanes(llrs):
        extrinsic[:] = 1
        count, certainty, least = batch.stop - batch.start, *np.zeros((2, lanes), np.float32)
        for iteration in range(_MOST_ITERATIONS):
            before = certainty.copy()
            for own, order in enumerate(orders):
                inputs = lanes, odds.ravel(), where[own], extrinsic[1 - own], order, _LABELS
                _forward(*inputs, forward, np.zeros(0))
                _backward(*inputs, forward, extrinsic[own])
            _certainties(lanes, odds.ravel(), systematic, extrinsic[0], extrinsic[1], certainty, least)
            if len(new := np.flatnonzero((least[:count] > _SURE_ODDS) & ~converged[batch])):
                beliefs = extrinsic.reshape(2, steps, lanes)[:, :data_bits, new].prod(axis=0)
                data[batch.start + new] = (beliefs * odds[systematic[:, None], new] > 1).T
                converged[batch.start + new] = True
            is_stuck = (np.abs(certainty - before) < _LEAST_PROGRESS) & ((certainty < 0.9) | (iteration > 12))
            if (converged[batch] | is_stuck[:count]).all():
                break
    return data, converged


def log_likelihoods(llrs: Array) -> Array:
    """Of one encoder that starts at rest, over random signs, in nats. `llrs` is (cases, steps, outputs)."""
    (count, steps, outputs), lanes = llrs.shape, lanes_for(llrs)
    flat, where = llrs.reshape(count, -1), np.arange(steps * outputs).reshape(steps, outputs)
    forward, logs = aligned_zeros(((steps + 1) * _STATES * lanes,), np.float32), np.zeros(count + lanes)
    no_priors = np.ones(lanes, np.float32), np.zeros(steps, np.int64)
    for batch, odds in in_lanes(flat):
        _forward(lanes, odds.ravel(), where, *no_priors, _LABELS, forward, logs[batch.start :][:lanes])
    return np.asarray(logs[:count] - steps * np.log(2) - np.log(0.5 + 0.5 * np.exp(-flat)).sum(axis=1))


@kernel
def _branch_odds(
    count: int, odds: Array, where: Array, priors: Array, order: Array, step: int, branches: Array
) -> None:
    """For each label, the product of the odds of its ones."""
    lanes = np.uint64(count)
    a, prior = np.uint64(where[step, 0] * count), np.uint64(order[step] * count)
    for lane in range(lanes):
        branches[lane] = 1
        branches[lanes + lane] = odds[a + lane] * priors[prior + lane]
    for output in range(1, 4):
        bit, known = np.uint64(where[step, output] * count), lanes << np.uint64(output)
        for label in range(np.uint64(1 << output)):
            for lane in range(lanes):
                branches[known + label * lanes + lane] = branches[label * lanes + lane] * odds[bit + lane]


@kernel
def _forward(
    count: int, odds: Array, where: Array, priors: Array, order: Array, labels: Array, forward: Array, logs: Array
) -> None:
    """The probability of each state after each step. Any `logs` get the logarithm of the sum over all paths added."""
    lanes, row = np.uint64(count), np.uint64(_STATES * count)
    branches, sums = np.empty(16 * count, np.float32), np.empty(_STATES * count, np.float32)
    total, product = np.empty(count, np.float32), np.ones(count)
    forward[:row] = 0
    forward[:lanes] = 1
    for step in range(len(where)):
        _branch_odds(count, odds, where, priors, order, step, branches)
        now = np.uint64(step) * row
        for lane in range(lanes):
            total[lane] = 0
        for state in range(_STATES):
            source, target = now + np.uint64(2 * state % _STATES * count), np.uint64(state * count)
            even, odd = labels[2 * state] * lanes, labels[2 * state + 1] * lanes
            for lane in range(lanes):
                value = forward[source + lane] * branches[even + lane]
                value += forward[source + lanes + lane] * branches[odd + lane]
                sums[target + lane] = value
                total[lane] += value
        for lane in range(len(logs)):
            product[lane] *= total[lane]
        for lane in range(lanes):
            total[lane] = np.float32(1) / total[lane]
        for state in range(_STATES):
            target = np.uint64(state * count)
            for lane in range(lanes):
                forward[now + row + target + lane] = sums[target + lane] * total[lane] + np.float32(_FLOOR)
        if len(logs) and (step % 16 == 15 or step == len(where) - 1):
            for lane in range(lanes):
                logs[lane] += np.log(product[lane])
                product[lane] = 1


@kernel
def _backward(
    count: int, odds: Array, where: Array, priors: Array, order: Array, labels: Array, forward: Array, extrinsic: Array
) -> None:
    """From the state of rest at the end. Each data bit gets the odds that all other bits give it."""
    lanes, row = np.uint64(count), np.uint64(_STATES * count)
    branches, earlier = np.empty(16 * count, np.float32), np.empty(_STATES * count, np.float32)
    later, total = np.zeros(_STATES * count, np.float32), np.empty(count, np.float32)
    zeros, ones = np.empty(count, np.float32), np.empty(count, np.float32)
    later[:lanes] = 1
    for step in range(len(where) - 1, -1, -1):
        _branch_odds(count, odds, where, priors, order, step, branches)
        now = np.uint64(step) * row
        for lane in range(lanes):
            total[lane], zeros[lane], ones[lane] = 0, 1e-35, 1e-35
        for state in range(_STATES):
            # The register's input for a data bit of 0 is the feedback.
            register = state | (np.int64(labels[state]) & 1) * _STATES
            own, with_zero, with_one = np.uint64(state * count), labels[register], labels[register ^ _STATES]
            to_zero, to_one = np.uint64(register // 2 * count), np.uint64((register ^ _STATES) // 2 * count)
            for lane in range(lanes):
                zero = later[to_zero + lane] * branches[with_zero * lanes + lane]
                one = later[to_one + lane] * branches[with_one * lanes + lane]
                earlier[own + lane] = zero + one
                total[lane] += zero + one
                zeros[lane] += zero * forward[now + own + lane]
                ones[lane] += one * forward[now + own + lane]
        target = np.uint64(order[step] * count)
        for lane in range(lanes):
            value = ones[lane] / zeros[lane] / branches[lanes + lane]
            extrinsic[target + lane] = min(max(value, np.float32(1 / _LARGEST_ODDS)), np.float32(_LARGEST_ODDS))
            total[lane] = np.float32(1) / total[lane]
        for state in range(_STATES):
            own = np.uint64(state * count)
            for lane in range(lanes):
                later[own + lane] = earlier[own + lane] * total[lane] + np.float32(_FLOOR)
    # The tails hold no data, and differ between the encoders.
    extrinsic[(len(where) - code.TAIL) * count :] = 1


@kernel
def _certainties(count: int, odds: Array, where: Array, first: Array, second: Array, mean: Array, least: Array) -> None:
    """For each word, the mean of |P(0) - P(1)| over its data, and the odds on its least sure bit."""
    lanes, one = np.uint64(count), np.float32(1)
    mean[:], least[:] = 0, np.inf
    for step in range(len(where)):
        own, bit = np.uint64(step * count), np.uint64(where[step] * count)
        for lane in range(lanes):
            belief = odds[bit + lane] * first[own + lane] * second[own + lane]
            mean[lane] += abs(one - belief) / (one + belief)
            least[lane] = min(least[lane], max(belief, one / belief))
    mean /= len(where)
