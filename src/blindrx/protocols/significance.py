"""Deciding which matches are more than luck. Among enough tries, any 16-bit CRC passes.

All figures are bits of evidence, -log2 of a chance.
"""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from blindrx.framing.sync_words import PLAUSIBLE, SyncWord
from blindrx.protocols.matches import Catch, Match
from blindrx.protocols.protocol import variants

AGAINST_NOISE = 20
"""Random bits then give a protocol less than once in a million searches."""
AGAINST_OTHER_PACKETS = 8
"""Real packets of another protocol have true sync words, so there the checks alone have to show this much."""
FOR_ONE_FRAME = 6
"""Under a protocol that is believed."""
_MOST_MISSED_PERIODS = 8
_FILL_PERIODS = (8, 8 * 15, 8 * 17, 255)
"""In bits."""
_CLEARLY_MORE_ORDERLY = 5
"""Standard deviations."""


def believed(matches: Sequence[Match], protocols_tried: int, given: bool) -> list[Match]:
    """The best first, each without the packets that a better one explains. A `given` protocol needs no proof."""
    kept = [replace(match, catches=_credible(match)) for match in _without_twins(matches)]
    taken: list[tuple[int, int]] = []
    result: list[Match] = []
    for match in sorted(kept, key=lambda match: (not match.protocol.has_checks, -_against_noise(match))):
        if match.protocol.has_checks:
            match = replace(match, catches=[c for c in match.catches if not _is_taken(c, taken)])
        elif result:
            continue
        if not _telling(match):
            continue
        prior = math.log2(protocols_tried * variants(match.protocol.choices))
        proven = _against_noise(match) - prior > AGAINST_NOISE and _against_other_packets(match) > AGAINST_OTHER_PACKETS
        if proven or (given and not result):
            result.append(match)
            taken = sorted([*taken, *(catch.extent for catch in match.catches)])
    return result


def _overlap(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether they share more than half of the shorter."""
    return 2 * (min(one[1], other[1]) - max(one[0], other[0])) > min(one[1] - one[0], other[1] - other[0])


def _is_taken(catch: Catch, taken: list[tuple[int, int]]) -> bool:
    index = bisect(taken, ((catch.position + catch.stop) // 2, 0))
    return any(_overlap(extent, catch.extent) for extent in taken[max(index - 1, 0) : index + 1])


def _credible(match: Match) -> list[Catch]:
    """In order, and each once. A weak sync word may be chance, and the checks then have to make up for it."""
    catches = sorted(match.catches, key=lambda catch: catch.position)
    if not match.protocol.has_checks:
        return _unchecked(match, catches)
    company = math.log2(max(len(catches), 1))
    catches = [c for c in catches if c.check and c.check_evidence + min(c.sync_evidence + company, 0) > FOR_ONE_FRAME]
    # A false sync word near a true one can give a frame too, since a shift of a cyclic code's word is a word.
    kept: list[Catch] = []
    for catch in catches:
        if kept and _overlap(kept[-1].extent, catch.extent):
            kept[-1] = max(kept[-1], catch, key=lambda one: one.evidence)
        else:
            kept.append(catch)
    return kept


def _unchecked(match: Match, catches: list[Catch]) -> list[Catch]:
    """Those with a clear sync word, or with a neighbour at a multiple of the period."""
    period = match.protocol.framing.period if isinstance(match.protocol.framing, SyncWord) else 0
    places = {
        (catch.origin, catch.inverted) for catch in catches if catch.exact_sync or catch.sync_evidence > PLAUSIBLE
    }
    steps = [sign * count * period for count in (1, 2) for sign in (1, -1) if period]
    return [
        catch
        for catch in catches
        if catch.sync_evidence > FOR_ONE_FRAME or any((catch.origin + step, catch.inverted) in places for step in steps)
    ]


def _telling(match: Match) -> list[Catch]:
    """Repeats of one frame are one piece of evidence, and fill passes too many checks to be any."""
    if not match.protocol.has_checks:
        return match.catches
    best = {catch.data: catch for catch in sorted(match.catches, key=lambda catch: catch.evidence)}
    return [catch for data, catch in best.items() if not _is_fill(data)]


@lru_cache(2**14)
def _is_fill(data: bytes) -> bool:
    """Constant bytes, or a sequence whose period makes it a Reed-Solomon word, as the CCSDS randomiser is."""
    value, length = int.from_bytes(data), 8 * len(data)
    periods = (period for period in _FILL_PERIODS if length >= period + min(period, 64))
    return any(value >> period == value & (1 << length - period) - 1 for period in periods)


def _against_noise(match: Match) -> float:
    if not match.protocol.has_checks:
        return sum(_repeated_words(match))
    catches = _telling(match)
    syncs = {catch.origin: catch.sync_evidence for catch in catches}
    return sum(c.check_evidence for c in catches) + sum(syncs.values()) - match.guess_cost - match.fitted_bits


def _against_other_packets(match: Match) -> float:
    if not match.protocol.has_checks:
        return math.inf
    checks = sum(max(c.check_evidence - math.log2(c.failures_per_pass), 0) for c in _telling(match))
    return checks - match.guess_cost - math.log2(variants(match.protocol.rest))


def _repeated_words(match: Match) -> Iterator[float]:
    """Real data comes near a word far more often than noise does, so only exact words count, from the second on.

    With a period, a word counts only at a multiple of it from the one before.
    """
    layer = match.protocol.framing
    exact = [catch for catch in match.catches if catch.exact_sync]
    for before, catch in pairwise(exact if isinstance(layer, SyncWord) else ()):
        assert isinstance(layer, SyncWord)
        periods, rest = divmod(catch.origin - before.origin, layer.period or 1)
        if not layer.period:
            yield max(catch.sync_evidence, 0)
        elif not rest and 0 < periods <= _MOST_MISSED_PERIODS and catch.inverted == before.inverted:
            # The first of a run could have been anywhere.
            yield len(layer.pattern) - 2 * math.log2(periods + 1) + min(before.sync_evidence, 0)


def _without_twins(matches: Sequence[Match]) -> list[Match]:
    """Where two stacks of one protocol pass alike on the same packets, the more orderly bytes decide for all.

    The CCSDS randomiser is itself a Reed-Solomon word, so a full-length block passes with or without it.
    """
    groups: dict[object, list[Match]] = {}
    for match in matches:
        outcome = tuple((catch.origin, round(catch.check_evidence)) for catch in match.catches)
        groups.setdefault((match.protocol, outcome), []).append(match)
    result = []
    for usual, *others in groups.values():
        others = [other for other in others if [c.data for c in other.catches] != [c.data for c in usual.catches]]
        if not others:
            result.append(usual)
            continue
        rival = max(others, key=_orderliness)
        lead = _orderliness(usual) - _orderliness(rival)
        if abs(lead) > _CLEARLY_MORE_ORDERLY:
            result.append(usual if lead > 0 else rival)
            continue
        mine, theirs = ({step.layer.label for step in match.steps} for match in (usual, rival))
        other = (
            f"with the {min(theirs - mine)}" if theirs - mine else f"without the {min(mine - theirs, default='layer')}"
        )
        doubt = f"The check passes as well {other}, which gives other bytes."
        result.append(replace(usual, catches=[replace(c, doubts=(*c.doubts, doubt)) for c in usual.catches]))
    return result


def _orderliness(match: Match) -> float:
    """How much more often two bytes of a frame are equal than in random bytes, in standard deviations."""
    counts = [np.bincount(np.frombuffer(data, np.uint8)) for data in {catch.data for catch in match.catches}]
    expected = sum(int(count.sum()) * (int(count.sum()) - 1) / 512 for count in counts)
    return float(sum(count @ (count - 1) / 2 for count in counts) - expected) / math.sqrt(expected + 1)
