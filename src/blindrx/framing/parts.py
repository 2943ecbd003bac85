"""Layers that divide a packet: into a header and the rest, into blocks of one frame, or into several frames."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from blindrx.coding.block import BlockCode
from blindrx.coding.convolutional.layer import Convolutional
from blindrx.coding.interleaving import BlockInterleaver
from blindrx.coding.layer import BitCount, DoesNotFit, Layer, Message, Packet, Size, apply_all, filler, undo_all
from blindrx.coding.reed_solomon.layer import ReedSolomon
from blindrx.framing.checksums import Crc, Sum
from blindrx.framing.line_codes import Inversion, LsbFirst, Manchester, ThreeOfSix
from blindrx.framing.scramblers import AdditiveScrambler, SelfSynchronisingScrambler

InnerLayer = (
    AdditiveScrambler
    | BlockCode
    | BlockInterleaver
    | Convolutional
    | Crc
    | Inversion
    | LsbFirst
    | Manchester
    | ReedSolomon
    | SelfSynchronisingScrambler
    | Sum
    | ThreeOfSix
)
"""The layers that a header or a block can have of its own."""
_SURE_HEADER_BITS = 8
_UNSURE_HEADER = "Its header has too weak a check to be sure of, and is part of its bytes."
InnerLayers = Annotated[tuple[InnerLayer, ...], Meta(max_length=8)]


class Header(Layer, frozen=True, tag="header"):
    """The packet begins with this many bits, once the header's own layers are undone."""

    kind = "header"
    transforms = False
    bits: Size
    layers: InnerLayers = ()
    keep: bool = False
    """Whether it is part of the frame."""
    value: Annotated[str, Meta(pattern="^([0-9a-fA-F]{2})*$")] = ""
    """How it begins when it is sent. A receiver takes any."""

    def __post_init__(self) -> None:
        if _sent_length(self.layers, self.bits) is None:
            raise ValueError(f"the header's `layers` cannot send {self.bits} bits")

    @property
    def label(self) -> str:
        return " in ".join([f"{self.bits}-bit header", *(layer.label for layer in self.layers[:1])])

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        results = []
        for message in messages:
            header, start = filler(self.bits), np.unpackbits(np.frombuffer(bytes.fromhex(self.value), np.uint8))
            header[: len(start)] = start[: self.bits]
            if max(message.header, default=0) >= self.bits:
                raise DoesNotFit
            header[list(message.header)] = list(message.header.values())
            sent = np.concatenate([apply_all(self.layers, [Message(header)])[0].bits, message.bits])
            results.append(message.holding(sent, header={}, prefix=header if self.keep else message.prefix))
        return results

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        """The header's checks show that a packet is there, and say nothing of the bits after it."""
        length = _sent_length(self.layers, self.bits) or 0
        own = [Packet(packet.soft[:length], extent="known")] if len(packet.soft) >= length else []
        for header in undo_all(self.layers, own):
            yield packet.after(
                self,
                packet.soft[length:],
                header.check_evidence,
                position=packet.position + length * packet.stride,
                sync_evidence=packet.sync_evidence + header.check_evidence,
                header=header.bits,
                lead=packet.lead if self.keep else np.concatenate([packet.lead, header.bits, header.trailer]),
                prefix=header.bits if self.keep else packet.prefix,
                doubts=packet.doubts + (_UNSURE_HEADER,) * (self.keep and header.check_evidence < _SURE_HEADER_BITS),
            )


class Blocks(Layer, frozen=True, tag="blocks"):
    """One frame is sent as blocks of up to this many data bytes, each through these layers."""

    kind = "blocks"
    size: Size
    layers: InnerLayers
    first: BitCount = 0
    """The first block's size, if it differs."""
    even: bool = False
    """Whether the blocks are as equal as they can be, the larger ones first."""

    @property
    def label(self) -> str:
        return f"blocks of {self.size} bytes"

    @property
    def check(self) -> str | None:
        checks = [layer.check for layer in self.layers if layer.check]
        return f"{checks[-1]} on each block" if checks else None

    def _sizes(self, bits: int) -> list[int]:
        """In bits."""
        first = min(self.first, bits // 8)
        rest = bits // 8 - first
        count = -(-rest // self.size)
        if self.even:
            sizes = [rest // count + (index < rest % count) for index in range(count)]
        else:
            sizes = [min(self.size, rest - index * self.size) for index in range(count)]
        return [8 * size for size in (first, *sizes) if size]

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        results = []
        for message in messages:
            blocks = np.split(message.bits, np.cumsum(self._sizes(len(message.bits)))[:-1])
            sent = apply_all(self.layers, [Message(block) for block in blocks])
            results.append(message.holding(np.concatenate([block.bits for block in sent]), data_bits=len(message.bits)))
        return results

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        blocks, start = list[Packet](), 0
        for size in self._sizes(packet.data_bits or 0):
            stop = start + (_sent_length(self.layers, size) or 0)
            if not start < stop <= len(packet.soft):
                return
            if not (block := undo_all(self.layers, [Packet(packet.soft[start:stop], extent="known")])):
                return
            blocks, start = [*blocks, block[0]], stop
        soft = np.concatenate([packet.soft[:0], *(block.soft for block in blocks)])
        # With no blocks, the frame is the header that was kept, and stands on that header's check.
        evidence = (
            sum(block.check_evidence for block in blocks) if blocks else max(s.evidence for s in packet.steps[-2:])
        )
        if blocks or len(packet.prefix):
            yield packet.after(self, soft, evidence, extent="known", stride=packet.stride * start / max(len(soft), 1))


class Split(Layer, frozen=True, tag="split"):
    """A packet holds up to `count` frames of this many bits. Each goes through the later layers alone."""

    kind = "length"
    transforms = False
    bits: Size
    count: Annotated[int, Meta(ge=1, le=1024)]

    @property
    def label(self) -> str:
        return f"frames of {self.bits} bits"

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        if any(len(message.bits) != self.bits for message in messages):
            raise DoesNotFit
        groups = (messages[start : start + self.count] for start in range(0, len(messages), self.count))
        return [group[0].holding(np.concatenate([message.bits for message in group])) for group in groups]

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        whole = packet.after(
            self, packet.soft, extent="known", sync_evidence=packet.sync_evidence - math.log2(self.count)
        )
        for start in range(0, min(len(packet.soft) // self.bits, self.count) * self.bits, self.bits):
            position = packet.position + start * packet.stride
            lead = packet.lead[: 0 if start else None]
            yield replace(whole, soft=packet.soft[start : start + self.bits], position=position, lead=lead)


@lru_cache(1024)
def _sent_length(layers: tuple[Layer, ...], bits: int) -> int | None:
    try:
        return len(apply_all(layers, [Message(np.zeros(bits, np.uint8))])[0].bits)
    except DoesNotFit:
        return None
