"""Guesses at what follows the sync word of a stream's packets: scrambler, codes and check."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blindrx.coding.layer import Layer, Packet, undo_all
from blindrx.framing.checksums import Crc
from blindrx.framing.lengths import FixedLength
from blindrx.framing.parts import Split
from blindrx.framing.repeats import find_sync_word
from blindrx.protocols.inference import block_codes
from blindrx.protocols.inference.checksums import Check, check_of_rows, find_check
from blindrx.protocols.inference.heads import Heads, find_heads, framing_before, likely_starts
from blindrx.protocols.inference.origins import USUAL_SCRAMBLERS, Origin, likely_origins
from blindrx.protocols.inference.reed_solomon import Word, any_words, damaged_words, usual_words
from blindrx.protocols.inference.structure import plainness
from blindrx.protocols.inference.verdicts import advice_on, doubt_of, is_believed, is_made_by_descrambling
from blindrx.protocols.inference.whitening import whitened_origins
from blindrx.protocols.protocol import Choices, Protocol, Stack
from blindrx.protocols.significance import AGAINST_NOISE

_MOST_BLOCKS, _LONGEST_CODED, _LONGEST_CHECKED = 64, 2**13, 8 * 272
_REED_SOLOMON_TRIES = 2**14 * 16 * 255 * 64 * 255
"""Starts and scramblers, fields, first roots, steps and lengths."""
_WHITENING_TRIES = 40
"""In bits: the origins, and an unlisted register with its state."""
_PLAIN = "The data is mostly zeros, small numbers or text. No check has confirmed that."
_START = "Bytes that all packets share just after it may belong to it, or its last bytes to them."
_FULL_LENGTH = "The data has more zeros than ones. At full length the inverse of a word is a word too."
_UNCHECKED = "Only its block code has passed, which a word with many errors can do too."


class Guess(NamedTuple):
    """From one packet, whose data begins at `start`."""

    start: int
    inverted: bool
    choices: tuple[Choices, ...]
    longest: int
    evidence: float
    """In bits, net of all that was tried."""
    doubt: str | None = None
    assumed: tuple[tuple[str, str], ...] = ()
    """By the kind of layer."""


@dataclass
class PacketSearch:
    """Of one stream behind one front end. What falls short of belief is kept as advice."""

    front: Stack
    stream: Packet
    edges: Sequence[int]
    effort: int
    advice: list[str] = field(default_factory=list)

    @cached_property
    def _heads(self) -> Heads | None:
        return find_heads(self.stream, find_sync_word(self.stream, ()), self.edges)

    @cached_property
    def _origins(self) -> list[Origin]:
        return likely_origins(self._heads.packets, self.effort) if self._heads else []

    def guesses(self) -> Iterator[Guess]:
        """The cheap and the strong first."""
        bits, heads = self.stream.bits, self._heads
        starts = likely_starts(self.stream, heads, self.edges)
        for word in usual_words(bits, starts):
            yield from _of_word(word, word.origin)
        origins = self._origins
        check = find_check(heads.packets, origins, self.effort) if heads and origins else None
        check = None if check and self._is_made_by_front(check) else check
        if not (check and check.evidence > AGAINST_NOISE):
            packets = range(min(len(heads.starts), 2) if heads else 0)
            placed = [
                heads.placed(origin, packet) for packet in packets for origin in origins[: 2 * self.effort] if heads
            ]
            placed = list(dict.fromkeys([*whitened_origins(self.stream, starts)[: 8 * self.effort], *placed]))
            for word in damaged_words(self.stream.soft, placed):
                yield from _of_word(word, word.origin)
            for origin in placed:
                yield from self._block_coded(origin)
            for word in any_words(heads.packets, origins, self.effort) if heads and origins else ():
                yield from _of_word(word, heads.placed(word.origin, word.packet) if heads else word.origin)
        if heads:
            yield from self._checked(heads, check)

    def whitening(self) -> Guess | None:
        """With no check, a scrambler has to make the data plain. Constant bytes may be mere padding."""
        if not (heads := self._heads) or not self._origins or not (origin := self._origins[0]).scrambler:
            return None
        gains, room = [0.0, 0.0], heads.packets.room - origin.start
        for index, way in enumerate((origin._replace(scrambler=None), origin)):
            packets = {
                np.packbits(bits[:size]).tobytes()
                for bits, size in zip(way.data(heads.packets.bits), room, strict=True)
            }
            for packet in (
                np.frombuffer(re.sub(rb"(.)\1{3,}", b"", packet, flags=re.DOTALL), np.uint8) for packet in packets
            ):
                gains[index] += plainness(packet[None])[0]
        if (evidence := gains[1] - gains[0] - _WHITENING_TRIES) < AGAINST_NOISE:
            return None
        origin, assumed = heads.placed(origin), (("sync word", _START), ("scrambler", _PLAIN))
        return Guess(origin.start, origin.inverted, _each(origin.layers), int(room.max()), evidence, None, assumed)

    def protocol(self, guess: Guess) -> tuple[Protocol, bool] | None:
        """With whether its sync word is more than the bits that happen to come before the data."""
        if (framing := framing_before(self.stream, guess.start, guess.inverted, guess.longest)) is None:
            return None
        return Protocol(None, (*_each((*self.front, *framing[0])), *guess.choices)), framing[1]

    def _is_made_by_front(self, check: Check) -> bool:
        """Undoing a scrambler that is not there multiplies the bits by its polynomial, as a CRC would."""
        is_odd = bool(self.front) and isinstance(check.checksum, Crc) and not check.is_usual
        return is_odd or is_made_by_descrambling((*self.front, check.checksum))

    def _checked(self, heads: Heads, check: Check | None) -> Iterator[Guess]:
        if check and is_believed(check):
            origin, assumed = heads.placed(check.origin), (("sync word", _START),)
            size = check.length.bits if isinstance(check.length, FixedLength) else _LONGEST_CHECKED
            yield Guess(
                origin.start, origin.inverted, _each(check.layers), size, check.evidence, doubt_of(check), assumed
            )
        else:
            self.advice.append(advice_on(check, len(np.unique(heads.packets.bits[:, :512], axis=0)), "packet"))

    def _block_coded(self, origin: Origin) -> Iterator[Guess]:
        """Each block of an interleaver is a frame of its own if it has a checksum."""
        received = self.stream.soft[origin.start :][:_LONGEST_CODED] * np.float32(1 - 2 * origin.inverted)
        (packet,) = undo_all(origin.layers, [Packet(received, extent="open")])
        if not (found := block_codes.packet_block_code(packet.soft, self.effort)):
            return
        size = found.code.length * found.depth
        blocks = undo_all([Split(size, min(len(received) // size, 1024)), *found.layers], [packet])
        count = int(np.cumsum([block.check_evidence for block in blocks]).argmax()) + 1
        for cut in (Split(size, _MOST_BLOCKS), FixedLength(size * count))[found.depth == 1 :]:
            frames = [
                frame for frame in undo_all([cut, *found.layers], [packet]) if frame.check_evidence > AGAINST_NOISE
            ]
            check = check_of_rows([frame.soft for frame in frames], self.effort)
            check = check if check and is_believed(check) and not check.origin.start else None
            evidence = sum(frame.check_evidence for frame in frames) - found.code.length**2 / 4 - 20
            if evidence > AGAINST_NOISE and (check or isinstance(cut, FixedLength)):
                stack = (*origin.layers, cut, *found.layers, *(check.layers if check else ()))
                inverted = origin.inverted != bool(check and check.origin.inverted)
                doubt, assumed = doubt_of(check) if check else _UNCHECKED, (("block code", block_codes.ASSUMED),)
                longest, evidence = size * max(count, _MOST_BLOCKS), check.evidence if check else evidence
                yield Guess(origin.start, inverted, _each(stack), longest, evidence, doubt, assumed)


def _each(layers: Sequence[Layer]) -> tuple[Choices, ...]:
    return tuple((layer,) for layer in layers)


def _of_word(word: Word, origin: Origin) -> Iterator[Guess]:
    for code in word.codes:
        outer, is_full = _each(origin.layers), code.length == 255
        # At full length, CCSDS's randomiser is itself a word.
        if is_full and code.field == 0x187 and origin.layers in ((), USUAL_SCRAMBLERS[:1]):
            outer = ((USUAL_SCRAMBLERS[0], None),)
        evidence, assumed = 8 * code.parity - math.log2(_REED_SOLOMON_TRIES), (("block code", _FULL_LENGTH),) * is_full
        yield Guess(origin.start, origin.inverted, (*outer, (code,)), 8 * 256 * code.depth, evidence, None, assumed)
