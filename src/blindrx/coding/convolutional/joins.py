"""Packets that follow each other without a tail: where they join, and decoding each on its own.

Decoded as one word, such a stream has errors at every join. A burst of channel errors breaks a word in much the same
way, but Viterbi's algorithm corrects it. So joins are believed only if the states around them follow one of two rules.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import fft

from blindrx.arrays import Array, Bits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.paths import Breaks, breaks, depunctured, most_steps, punctured
from blindrx.coding.convolutional.stream import Stream
from blindrx.coding.convolutional.viterbi import viterbi
from blindrx.coding.reliability import llr_scale

TAIL_BITING, RESTARTED = "tail-biting", "restarted"
LONGEST_CONSTRAINT = 10
_LEAST_EVIDENCE = 5.0
"""Nats for a rule. A join that obeys it gives about 3 at K=7, and one that does not takes 2."""
_STRAYS = 0.1
"""Share of breaks that need not obey the rule: bursts of errors, and states misjudged in noise."""
_MOST_PLACES = 12


@dataclass(frozen=True)
class Joins:
    steps: list[int]
    """The first step of every packet but the first."""
    state: int | None
    """The state in which each packet begins. None for tail-biting, where that is the one in which it ends."""

    @property
    def termination(self) -> str:
        return TAIL_BITING if self.state is None else RESTARTED


def find_joins(code: ConvolutionalCode, soft_bits: Array, signs: Array) -> Joins | None:
    """`soft_bits` begin a puncturing period, and `signs` is the one word that fits them best."""
    trellis, size = code.trellis, most_steps(code.trellis) // 4
    wrong = np.flatnonzero(soft_bits * signs < 0)
    # A join leaves two errors or more, close together. No rule can be told from fewer than three joins.
    close = np.diff(wrong) < 2 * code.constraint_length / float(code.rate)
    if np.count_nonzero(np.diff(close.astype(int), prepend=0) > 0) < 3 or code.constraint_length > LONGEST_CONSTRAINT:
        return None
    # Most streams have no joins, so the part with most errors is examined first.
    periods = size // trellis.period_steps
    first = int(np.bincount(wrong // (periods * trellis.period)).argmax()) * periods * trellis.period
    part = slice(max(min(first, (len(soft_bits) // trellis.period - periods) * trellis.period), 0), None)
    sample = soft_bits[part][: (periods + 1) * trellis.period]
    found = _joins(code, sample, signs[part][: len(sample)])
    return found if found is None or len(sample) == len(soft_bits) else _joins(code, soft_bits, signs)


def decode_packets(code: ConvolutionalCode, soft_bits: Array, joins: Joins) -> tuple[Bits, Array, list[Bits]]:
    """Data, the signs of its code words, and the register with which each packet after the first begins.

    One run of the decoder serves all packets. Erased steps part them, and each gets the surroundings that its
    rule gives: its own ends, wrapped round, or the bits that lead to its first state.
    """
    trellis, length = code.trellis, code.constraint_length
    steps = depunctured(trellis, soft_bits)
    margin = trellis.period_steps * int(4 * length / (1 - code.rate) / trellis.period_steps + 1)
    history = np.zeros(margin, np.uint8)
    history[-length:] = (joins.state or 0) >> np.arange(length)[::-1] & 1
    whole = ConvolutionalCode(code.generators, inverted=code.inverted)
    lead = (1 - 2.0 * whole.encode(history).reshape(margin, -1)) * 3 * np.abs(soft_bits[np.isfinite(soft_bits)]).mean()
    source = np.concatenate([steps, lead.astype(np.float32), np.zeros((1, trellis.outputs), np.float32)])
    erased, edges = np.full(margin, len(source) - 1), [0, *joins.steps, len(steps)]
    usual, rows = int(np.median(np.diff(joins.steps))) if len(joins.steps) > 1 else 0, []
    for start, stop in pairwise(edges):
        before, after = np.arange(margin) + len(steps) if start and joins.state is not None else erased, erased
        # The first and the last packet may be cut short.
        if joins.state is None and ((start > 0 and stop < len(steps)) or stop - start == usual):
            before, after = start + np.arange(-margin, 0) % (stop - start), start + np.arange(margin) % (stop - start)
        rows += [before, np.arange(start, stop), after, erased]
    bits = viterbi(trellis, punctured(trellis, source[np.concatenate(rows)]), 0)
    places = np.arange(len(steps)) + margin * (1 + 3 * np.repeat(np.arange(len(edges) - 1), np.diff(edges)))
    signs = 1 - 2 * whole.encode(bits).reshape(len(bits), -1)[places].astype(np.int8)
    registers = [bits[place - length + 1 : place] for place in places[joins.steps].tolist()]
    return bits[places], punctured(trellis, signs)[: len(soft_bits)], registers


def _joins(code: ConvolutionalCode, soft_bits: Array, signs: Array) -> Joins | None:
    """The best of both rules, on an even grid, which pools weak evidence, and at the breaks that stand out."""
    found = breaks(code.trellis, depunctured(code.trellis, _llrs(soft_bits, signs)))
    shares = (np.bincount(found.after, minlength=code.trellis.states) + 4) / (
        len(found.after) + 4 * code.trellis.states
    )
    clusters, grid = _clusters(found, code.constraint_length), _grid(found, code.constraint_length)
    options = [
        (*rule(found, places, shares), places is not clusters)
        for places in ([np.array([step]) for step in grid], clusters)
        for rule in (_restarts, _tail_biting)
        if len(places) > 1
    ]
    if not options:
        return None
    evidence, joins, regular = max(options, key=lambda option: option[0])
    if evidence < _LEAST_EVIDENCE or not joins.steps:
        return None
    if not regular:
        return joins
    # A weak signal hides some joins, but the grid does not reach far beyond those that show.
    reach = 4 * (grid[1] - grid[0])
    return Joins([step for step in grid if joins.steps[0] - reach <= step <= joins.steps[-1] + reach], joins.state)


def _llrs(soft_bits: Array, signs: Array) -> Array:
    """No bit counts for more than the errors among the strong bits allow, which is all that hard bits can tell."""
    stream = Stream.of(soft_bits)
    strong = np.abs(stream.unit) >= 0.99
    errors = (np.count_nonzero(strong & (stream.unit * signs < 0)) + 1) / (np.count_nonzero(strong) + 4)
    most = max(np.log((1 - errors) / errors), 1) + 2
    return np.asarray(np.clip(stream.unit * llr_scale(max(stream.esn0_db, 0)), -most, most), np.float32)


def _clusters(found: Breaks, length: int) -> list[Array]:
    """The likely steps of each break that chance, which offers 2^(K - 1) states, seldom gives."""
    steps = np.flatnonzero(found.gain > (length - 1) * np.log(2) + 3)
    groups = np.split(steps, np.flatnonzero(np.diff(steps) > length) + 1) if len(steps) else []
    best = (group[np.argsort(-found.gain[group], kind="stable")[:_MOST_PLACES]] for group in groups)
    return [group[found.gain[group] > found.gain[group[0]] - 8] for group in best]


def _grid(found: Breaks, length: int) -> list[int]:
    """The evenly spaced steps at which breaks gain most."""
    excess = found.gain - found.gain.mean()
    size = fft.next_fast_len(2 * len(excess), real=True)
    similarity = fft.irfft(np.abs(fft.rfft(excess, size)) ** 2, size)[: len(excess) // 2 + 1]
    similarity[: 2 * length] = 0
    peaks = np.argsort(-similarity)[:4].tolist()
    periods = {p // k for p in peaks for k in range(1, 17) if p % k == 0 and p // k >= 2 * length}

    def fold(period: int) -> tuple[float, int, int]:
        sums = np.bincount(np.arange(len(excess)) % period, excess)
        return float(sums.max()) * period**0.5, period, int(sums.argmax())

    _, period, phase = max(map(fold, sorted(periods)), default=(0, len(excess), 0))
    return list(range(phase or period, len(excess), period))


def _weights(found: Breaks, steps: Array) -> Array:
    weights = np.exp(found.gain[steps] - found.gain[steps].max())
    return np.asarray(weights / weights.sum())


def _odds(obeys: Array, share: Array | float) -> Array:
    """Likelihood ratio of a rule. Idle data obeys any by staying in one state, which is then no surprise."""
    return np.asarray(_STRAYS + (1 - _STRAYS) * obeys * np.maximum(1 / share - 4, 1))


def _restarts(found: Breaks, places: list[Array], shares: Array) -> tuple[float, Joins]:
    """Every packet begins in one state: all zeros, which inverted outputs can make look like ones or 0101."""
    steps, owners = np.concatenate(places), np.repeat(np.arange(len(places)), list(map(len, places)))
    weights = np.concatenate([_weights(found, group) for group in places])
    # Where the two words happen to share a state, a join is no evidence.
    broken = weights * (found.before[steps] != found.after[steps])
    ones = len(shares) - 1
    state = max((0, ones, ones // 3, ones - ones // 3), key=lambda state: broken @ (found.after[steps] == state))
    obeys = found.after[steps] == state
    odds = np.where(obeys & (broken == 0), 1, _odds(obeys, shares[state]))
    evidence = np.log(np.bincount(owners, weights * odds)).sum()
    # Zeros at a packet's start can pass for the end of the one before. Packets of whole bytes settle that.
    votes = np.bincount(steps % 8, weights * obeys, 8)
    fitting = (group[found.after[group] == state] for group in places)
    chosen = [int(g[(found.gain[g] + np.log(votes[g % 8] + 0.1)).argmax()]) for g in fitting if len(g)]
    return float(evidence - np.log(4)), Joins(chosen, state)


def _tail_biting(found: Breaks, places: list[Array], shares: Array) -> tuple[float, Joins]:
    """Every packet ends in the state in which it began. Each place depends on the last, so the best chain is taken."""
    scores, pointers = np.log(_weights(found, places[0])), []
    for starts, stops in pairwise(places):
        first = found.after[starts][:, None]
        odds = np.log(_odds(first == found.before[stops], shares[first]))
        # An unbroken word says nothing, though periodic data makes it look tail-biting.
        broken = (found.before[starts][:, None] != first) | (found.before[stops] != found.after[stops])
        table = scores[:, None] + odds * broken + np.log(_weights(found, stops))
        scores = table.max(axis=0)
        pointers.append(table.argmax(axis=0))
    chain = [int(scores.argmax())]
    for pointer in pointers[::-1]:
        chain.append(int(pointer[chain[-1]]))
    steps = np.array([group[index] for group, index in zip(places, chain[::-1], strict=True)])
    closed = found.after[steps[:-1]] == found.before[steps[1:]]
    # Where the last packet before a join is cut or has an error, the next one still vouches for it, and the reverse.
    return float(scores.max()), Joins(steps[np.append(closed, False) | np.append(False, closed)].tolist(), None)
