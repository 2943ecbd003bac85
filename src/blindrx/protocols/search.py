"""Trying protocols on a stream of soft bits, block by block.

Protocols that begin alike share that work. A protocol's choices are tried on one packet at a time, the clearest
first, and those that pass are then used on all its packets.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from blindrx.arrays import Array
from blindrx.coding.layer import Packet, signs, undo_all
from blindrx.framing.preambles import guessed_word, packets_behind_preambles
from blindrx.framing.sync_words import SyncWord
from blindrx.progress import tracked
from blindrx.protocols.matches import Catch, Match
from blindrx.protocols.protocol import Choices, Protocol, Stack, variants
from blindrx.protocols.significance import FOR_ONE_FRAME, believed
from blindrx.spool import release

BLOCK_BITS = 2**19
_USUAL_MARGINS = (2**11, 2**16 + 2**11)
_WEAKEST_PROBE = -6
"""Net evidence of a sync word. About eight false ones in a stream are as strong."""
_PROBED_STACKS, _FEWEST_PROBES, _WEAK_PROBES = 256, 8, 2
"""A protocol is given up after this many stacks have failed, but not before that many packets, or weak ones, have."""
_CLOSE_EVIDENCE = 8
_DECISIVE_EVIDENCE = 64
"""A packet with this much is not offered to later protocols."""
_LARGEST_SOFT_BIT = 1e30
_IDLE_SHARE = 0.9


def find_matches(bits: Array, protocols: Sequence[Protocol], given: bool) -> list[Match]:
    """Those that are believed, the best first. `bits` are soft, or hard if their type is uint8."""
    framed = [protocol for protocol in protocols if protocol.framing]
    guessing = [protocol for protocol in framed if protocol.is_last_resort]
    for group in ([protocol for protocol in framed if protocol not in guessing], guessing):
        if found := believed(list(_all_matches(bits, group, given)), len(framed), given):
            return found
    return []


def read_stream(bits: Array, start: int, stop: int) -> Packet:
    """NaN is an erasure."""
    soft = signs(bits[start:stop]) if bits.dtype == np.uint8 else np.asarray(bits[start:stop])
    if not max(soft.max(initial=0), -soft.min(initial=0)) < _LARGEST_SOFT_BIT:
        soft = np.clip(np.nan_to_num(soft), -_LARGEST_SOFT_BIT, _LARGEST_SOFT_BIT)
    return Packet(soft, position=start, memo={})


def _all_matches(bits: Array, protocols: Sequence[Protocol], given: bool) -> Iterator[Match]:
    def margins(protocol: Protocol) -> tuple[int, int]:
        return max(protocol.margins[0], _USUAL_MARGINS[0]), max(protocol.margins[1], _USUAL_MARGINS[1])

    for (before, after), group in groupby(sorted(protocols, key=margins), margins):
        # An interleaver that is longer than the stream leaves more gaps than bits.
        members = [protocol for protocol in group if protocol.margins[0] < 2 * max(len(bits), _USUAL_MARGINS[0])]
        matches: dict[tuple[Protocol, Stack], Match] = {}
        size = max(BLOCK_BITS, 2 * before)
        for start in tracked(range(0, len(bits) if members else 0, size), "Looking for frames"):
            block = _Block(read_stream(bits, max(start - before, 0), start + size + after), start, start + size, given)
            for protocol in members:
                block.search(protocol, matches)
            release(bits)
        yield from (match for match in matches.values() if match.catches)


class _Block:
    """Owns the packets whose sync words begin from `start` to `stop`."""

    def __init__(self, stream: Packet, start: int, stop: int, given: bool) -> None:
        self._fronts: dict[Stack, list[Packet]] = {(): [stream]}
        self._start, self._stop, self._given = start, stop, given
        self._settled: set[float] = set()

    def search(self, protocol: Protocol, matches: dict[tuple[Protocol, Stack], Match]) -> None:
        for front, cost, fitted in self._framings(protocol):
            packets = [packet for packet in self._through(front) if packet.origin not in self._settled]
            earlier = [
                stack[len(front) :]
                for (owner, stack), match in matches.items()
                if owner is protocol
                and stack[: len(front)] == front
                and any(c.sync_evidence > 0 for c in match.catches)
            ]
            for rest, results in self._outcomes(protocol, packets, earlier) if packets else ():
                self._settled.update(p.origin for p in results if p.check_evidence > _DECISIVE_EVIDENCE)
                sources = {packet.origin: packet for packet in packets}
                passed = {result.origin for result in results}
                own = [p for p in filter(self._owns, results) if p.sync_evidence >= 0 or not _is_idle(p, sources)]
                failed = [p for p in filter(self._owns, packets) if p.origin not in passed and _is_clear(p)]
                match = matches.setdefault((protocol, front + rest), Match(protocol, [], cost, fitted))
                match.catches.extend(Catch.of(packet, len(results)) for packet in own)
                # A packet may pass its checks and still have no content, as an idle batch of POCSAG does.
                if not rest or rest[-1].kind != "content":
                    match.failures.extend(Catch.of(packet, 1) for packet in failed)

    def _owns(self, packet: Packet) -> bool:
        return self._start <= max(packet.origin, 0) < self._stop

    def _framings(self, protocol: Protocol) -> Iterator[tuple[Stack, float, int]]:
        """The ways to cut the stream into packets, with the cost and the length of any sync word that was guessed."""
        stacks: list[Stack] = [()]
        for options in protocol.front:
            alive = filter(self._through, stacks)
            stacks = [stack if layer is None else (*stack, layer) for stack in alive for layer in options]
        for stack in stacks:
            if not isinstance(layer := stack[-1], SyncWord) or not layer.is_any:
                yield stack, 0, 0
                continue
            costs: dict[SyncWord, float] = {}
            for stream in self._through(stack[:-1]):
                guesses = [replace(p, origin=n) for n, p in enumerate(packets_behind_preambles(layer, stream))]
                for _, results in descend(protocol.rest, guesses):
                    for guess in (guesses[int(result.origin)] for result in results if result.check_evidence > 0):
                        costs.setdefault(guessed_word(layer, guess), -guess.check_evidence)
            yield from (((*stack[:-1], word), cost, len(word.pattern)) for word, cost in costs.items())

    def _through(self, stack: Stack) -> list[Packet]:
        if (packets := self._fronts.get(stack)) is None:
            packets = stack[-1].undo(self._through(stack[:-1]))
            packets = self._fronts[stack] = [replace(p, memo={}) if p.extent == "stream" else p for p in packets]
        return packets

    def _outcomes(
        self, protocol: Protocol, packets: list[Packet], earlier: list[Stack]
    ) -> Iterator[tuple[Stack, list[Packet]]]:
        """Each stack that passes on some packet, with all that it makes of them."""
        if not protocol.has_checks:
            if self._given or sum(packet.exact_sync for packet in packets) > 1:
                yield from descend(protocol.rest, packets)
            return
        count = variants(protocol.rest)
        budget, used, explained = float(max(_PROBED_STACKS // count, _FEWEST_PROBES)), set[Stack](), set[float]()
        weak_cost, new = budget / _WEAK_PROBES, earlier
        for probe in [*sorted(packets, key=lambda packet: -packet.sync_evidence), None]:
            for stack in new:
                results = undo_all(stack, packets)
                used.add(stack)
                explained.update(result.origin for result in results)
                yield stack, results
            new = []
            if probe is None or len(used) == count or budget <= 0:
                return
            # A search for the length is not worth its time on what is probably no packet.
            if probe.sync_evidence < (_WEAKEST_PROBE if protocol.has_length else 0) and not self._given:
                return
            if probe.origin not in explained:
                new = [stack for stack in _best_stacks(protocol.rest, probe, self._given) if stack not in used]
                # Once a stack is known, the packets that it fails on are most likely damaged.
                budget -= 0 if new else weak_cost if used or (probe.sync_evidence < 0 and not self._given) else 1


def _best_stacks(choices: tuple[Choices, ...], probe: Packet, given: bool) -> list[Stack]:
    floor = -np.inf if given else _WEAKEST_PROBE
    scores = {stack: max(p.check_evidence for p in results) for stack, results in descend(choices, [probe], floor)}
    least = max(max(scores.values(), default=0) - _CLOSE_EVIDENCE, FOR_ONE_FRAME / 2)
    return [stack for stack, score in scores.items() if score > least]


def descend(
    choices: tuple[Choices, ...], packets: list[Packet], floor: float = -np.inf, stack: Stack = ()
) -> Iterator[tuple[Stack, list[Packet]]]:
    """Every stack that some packet gets through. A packet is dropped once its headers put it below `floor`."""
    if not (packets := [packet for packet in packets if packet.sync_evidence >= floor]):
        return
    if not choices:
        yield stack, packets
        return
    for layer in choices[0]:
        if layer is None:
            yield from descend(choices[1:], packets, floor, stack)
        else:
            yield from descend(choices[1:], layer.undo(packets), floor, (*stack, layer))


def _is_clear(packet: Packet) -> bool:
    """Whether a packet surely begins here, with a word that is no part of its own bits."""
    layer = packet.steps[-1].layer
    return packet.sync_evidence > FOR_ONE_FRAME and isinstance(layer, SyncWord) and not layer.inside


def _is_idle(result: Packet, sources: dict[float, Packet]) -> bool:
    """Whether a frame was made from bits that just repeat, as follow a false sync word at a packet's end."""
    if (source := sources.get(result.origin)) is None or source.extent != "open":
        return False
    stop = result.position + result.stride * len(result.soft)
    bits = source.bits[: max(round((stop - source.position) / source.stride), 64)]
    return len(bits) > 8 and bool((bits[8:] == bits[:-8]).mean() > _IDLE_SHARE)
