"""Interleaved, shortened Reed-Solomon blocks, of a given length or of one that is found from all the packets."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import DoesNotFit, Layer, Packet, packed, rows, signs, unpacked, whole_rows
from blindrx.coding.reed_solomon.codec import Codec, codec_for

_DUAL = np.bitwise_xor.reduce(
    rows(unpacked(np.arange(256), 8), 8) * np.frombuffer(bytes.fromhex("8defec86fa99af7b"), np.uint8), axis=1
)
"""CCSDS 131.0-B's matrix from the conventional basis to Berlekamp's, for the bits from the highest down."""
FROM_DUAL = np.argsort(_DUAL).astype(np.uint8)
_ERASED_SHARES = (1 / 8, 1 / 4, 3 / 8)
"""Of the parity symbols, spent on the least reliable symbols of a word that failed."""
_LEAST_EVIDENCE_WITH_ERASURES = 28
_LENGTH_STEP = 4
"""A word followed by a few other symbols decodes too, so only every fourth length need be tried."""
_MISMATCH_BITS = 12
"""-log2(p / 255), the odds that an error gave a zero symbol its value, for a symbol error rate p of 6%."""
_SURE_BITS = 6


class _Block(NamedTuple):
    """Symbols are in the conventional basis, as (length, depth)."""

    received: Array
    """With what follows the block, as far as it could reach."""
    corrected: Array
    erasures: tuple[int, ...]

    @property
    def shortest(self) -> int:
        """Its length without the zeros at the end."""
        return len(self.corrected) - int(np.argmax(self.corrected[::-1].any(axis=1)))

    @property
    def mismatches(self) -> Array:
        return np.asarray(self.received[: len(self.corrected)] != self.corrected)


class ReedSolomon(Layer, frozen=True, tag="Reed-Solomon", omit_defaults=False):
    """Symbol i belongs to word i mod depth. The roots are alpha^(step * (first_root + j)) for j below the parity."""

    kind = "block code"
    parity: Annotated[int, Meta(ge=1, le=254)]
    """Symbols in each word."""
    field: Annotated[int, Meta(ge=0xB, le=0x1FF)] = 0x187
    first_root: Annotated[int, Meta(ge=0, le=254)] = 112
    step: Annotated[int, Meta(ge=1, le=254)] = 11
    depth: Annotated[int, Meta(ge=1, le=64)] = 1
    basis: Literal["conventional", "dual"] = "conventional"
    length: Annotated[int, Meta(ge=0, le=255)] = 0
    """The usual length of a word, to try first where no earlier layer gives one."""
    skip: Annotated[int, Meta(ge=0, le=255)] = 0
    """Symbols in front of the block, which it does not protect."""

    def __post_init__(self) -> None:
        if self.length and not self.parity < self.length <= self._codec.longest:
            raise ValueError(f"the `length` must be above the parity, and {self._codec.longest} at most")
        if self._codec.width != 8 and self.basis == "dual":
            raise ValueError("the dual `basis` is defined only for symbols of 8 bits")

    @cached_property
    def _codec(self) -> Codec:
        return codec_for(self.field, self.first_root, self.step, self.parity)

    @property
    def label(self) -> str:
        size = f" ({self.length},{self.length - self.parity})" if self.length else ""
        depth = f", depth {self.depth}" if self.depth > 1 else ""
        skipped = f", after {self.skip} unprotected bytes" if self.skip else ""
        return f"Reed-Solomon{size}, {self.basis} basis{depth}{skipped}"

    @property
    def check(self) -> str:
        return self.label

    def encode(self, bits: Bits) -> Array:
        codec = self._codec
        data = self._symbols(whole_rows(bits, codec.width * self.depth).ravel())
        if not 0 < len(data) <= codec.longest - self.parity or self.length not in (0, len(data) + self.parity):
            raise DoesNotFit
        block = np.column_stack([codec.encode(word) for word in data.T])
        return np.concatenate([np.ones(self.skip * codec.width, np.uint8), self._bits(block)])

    def undo(self, packets: Sequence[Packet]) -> list[Packet]:
        if packets and packets[0].extent == "open":
            return self._undo_open(packets)
        results = []
        for packet in packets:
            length = (len(packet.soft) // self._codec.width - self.skip) // self.depth
            if block := self._decode(packet, [length]):
                # A length field that an error has raised still decodes, to a word with zeros at its end.
                end = _likeliest_end(block, {length: 1}) if packet.extent == "claimed" else (length, ())
                results.append(self._result(packet, block, *end))
        return results

    def _undo_open(self, packets: Sequence[Packet]) -> list[Packet]:
        """Shifts of a word are words too, so one packet may fit several starts and lengths. All of them decide."""
        blocks = self._find_blocks(packets)
        layer, doubts = self, tuple[str, ...]()
        leads = [_corrected_lead(block) for block in blocks.values()]
        if 2 * np.count_nonzero(leads) > len(leads):
            shifted = replace(
                self, skip=self.skip + max(filter(None, leads), key=lambda n: (leads.count(n), n)), length=0
            )
            others = shifted._find_blocks(packets)
            saved = sum(_errors(block) - _errors(others[p]) for p, block in blocks.items() if p in others)
            if saved > 0 and len(others) >= len(blocks):
                layer, blocks = shifted, others
                doubts = (f"It may begin with {shifted.skip} more bytes of zeros, received in error.",) * (saved < 3)
        lengths = Counter(block.shortest for block in blocks.values())
        results = []
        for packet, block in blocks.items():
            votes: dict[int, float] = {**lengths, block.shortest: lengths[block.shortest] - 1}
            for length, weight in ((self.length, 1), (layer._room(packet), 1), (self._codec.longest, 1 / 16)):
                votes[length] = votes.get(length, 0) + weight
            length, more = _likeliest_end(block, votes)
            results.append(layer._result(packet, block, length, doubts + more, math.log2(self._codec.longest)))
        return results

    def _find_blocks(self, packets: Sequence[Packet]) -> dict[Packet, _Block]:
        lengths: list[int] = [self.length] if self.length else []
        found: dict[Packet, _Block | None] = {}
        for packet in packets:
            block = found[packet] = self._decode(packet, lengths) or self._decode(packet, self._propose(packet))
            if block and block.shortest not in lengths:
                lengths = [block.shortest, *lengths[:7]]
        # A packet with many errors is found only at exactly its length, which a later one may have shown.
        again = ((packet, block or self._decode(packet, lengths)) for packet, block in found.items())
        return {packet: block for packet, block in again if block}

    def _room(self, packet: Packet) -> int:
        """The length at which the block would end at the next sync word."""
        bits = min((packet.next_origin - packet.position) / packet.stride, len(packet.soft))
        return (int(bits) // self._codec.width - self.skip) // self.depth

    def _propose(self, packet: Packet) -> list[int]:
        """The lengths at which the first word needs fewest errors."""
        longest = min(self._room(packet), self._codec.longest)
        if longest <= self.parity:
            return []
        tried = np.arange(longest, self.parity, -_LENGTH_STEP)[::-1].copy()
        errors = self._codec.errors_by_length(self._received(packet)[:, 0].copy(), tried)
        return [int(tried[i]) for i in np.lexsort((-tried, errors))[:3] if 2 * errors[i] < self.parity]

    def _received(self, packet: Packet) -> Array:
        codec = self._codec
        return self._symbols(packet.soft[self.skip * codec.width :][: codec.longest * self.depth * codec.width] < 0)

    def _decode(self, packet: Packet, lengths: Iterable[int]) -> _Block | None:
        """At the first of these lengths that works."""
        for length in lengths:
            received = self._received(packet)
            if not self.parity < length <= len(received):
                continue
            words, erasures = received[:length].T.copy(), []
            for index, word in enumerate(words):
                erased = 0 if self._codec.correct(word) >= 0 else self._correct_with_erasures(packet, word, index)
                if erased is None:
                    break
                erasures.append(erased)
            # Zeros are a word at every length, and so cannot show their own.
            is_clear = packet.extent == "known" or length == self._codec.longest
            if len(erasures) == self.depth and (is_clear or words.any()):
                return _Block(received, words.T, tuple(erasures))
        return None

    def _correct_with_erasures(self, packet: Packet, word: Array, index: int) -> int | None:
        """Generalised minimum-distance decoding (Forney, 1966). Gives how many erasures it took."""
        codec = self._codec
        magnitudes = rows(packet.soft, codec.width)[self.skip + index :: self.depth][: len(word)]
        reliability = np.abs(magnitudes).min(axis=1)
        order = np.argsort(reliability)
        for share in _ERASED_SHARES if reliability[order[0]] < reliability[order[-1]] else ():
            count, trial = int(share * self.parity) // 2 * 2, word.copy()
            errors = codec.correct(trial, order[:count])
            if errors >= 0 and codec.evidence(len(word), errors, count) >= _LEAST_EVIDENCE_WITH_ERASURES:
                word[:] = trial
                return count
        return None

    def _result(self, packet: Packet, block: _Block, length: int, doubts: tuple[str, ...], cost: float = 0) -> Packet:
        codec, words = self._codec, np.zeros((length, self.depth), np.uint8)
        words[: len(block.corrected)] = block.corrected[:length]
        counts = np.count_nonzero(words != block.received[:length], axis=0).tolist()
        evidence = sum(
            codec.evidence(length, min(count, (self.parity - erased) // 2), erased)
            for count, erased in zip(counts, block.erasures, strict=True)
        )
        return packet.after(
            _with_length(self, length),
            signs(self._bits(words[: -self.parity])),
            evidence - cost,
            extent="known",
            position=packet.position + packet.stride * self.skip * codec.width,
            stride=packet.stride * length / (length - self.parity),
            lead=np.concatenate([packet.lead, packet.soft[: self.skip * codec.width] < 0]),
            doubts=packet.doubts + doubts,
        )

    def _symbols(self, bits: Array) -> Array:
        symbols = rows(packed(bits, self._codec.width).astype(np.uint8, copy=False), self.depth)
        return FROM_DUAL[symbols] if self.basis == "dual" else symbols

    def _bits(self, symbols: Array) -> Bits:
        return unpacked(_DUAL[symbols] if self.basis == "dual" else symbols, self._codec.width)


@lru_cache(1024)
def _with_length(layer: ReedSolomon, length: int) -> ReedSolomon:
    return replace(layer, length=length)


def _errors(block: _Block) -> int:
    return int(np.count_nonzero(block.mismatches[: block.shortest]))


def _corrected_lead(block: _Block) -> int:
    """How many symbols at the start were mostly "corrected", as a header outside the word is."""
    excess = np.cumsum(block.mismatches.ravel() - 0.5)
    return int(len(excess) - excess[::-1].argmax()) if excess.max() > 0 else 0


def _likeliest_end(block: _Block, votes: Mapping[int, float]) -> tuple[int, tuple[str, ...]]:
    """The most probable length, and a doubt if another comes close.

    The prior of a length is its votes, or 1/256 without any. Each symbol that it adds to the shortest is a
    parity symbol of zero, which is as likely as a following zero that is not part of the word.
    """
    shortest = block.shortest
    beyond = np.count_nonzero(block.received[shortest:], axis=1)
    # Three zeros in a row are idle fill, so that more zeros are no coincidence.
    zero_cost = 8 if len(beyond) >= 3 and not beyond[:3].any() else 0.5
    costs = np.concatenate([[0], np.cumsum(np.where(beyond[:8] > 0, _MISMATCH_BITS * beyond[:8], zero_cost))])
    scores = [math.log2(votes.get(shortest + i, 0) + 1 / 256) - cost for i, cost in enumerate(costs.tolist())]
    best, *others = sorted(range(len(scores)), key=lambda i: -scores[i])
    if others and scores[best] - scores[others[0]] < _SURE_BITS:
        return shortest + best, (f"Its Reed-Solomon words may be {shortest + others[0]} symbols long instead.",)
    return shortest + best, ()
