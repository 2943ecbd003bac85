"""Where a packet ends: at a fixed length, or at one that the packet gives."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import (
    BitCount,
    DoesNotFit,
    Hex,
    Layer,
    Message,
    Packet,
    Size,
    agreement,
    bits_of,
    calibrated,
    filler,
    packed,
    signs,
    unpacked,
    whole_rows,
)

_MOST_MISSING = 1 / 8
"""Of a packet that the stream ends in. A code may still make up for that much."""


def _cut(layer: Layer, packet: Packet, length: int, skipped: int = 0, **changes: object) -> Iterator[Packet]:
    soft = packet.soft[skipped : skipped + length]
    if 0 < length * (1 - _MOST_MISSING) <= len(soft):
        whole = soft if len(soft) == length else np.concatenate([soft, np.zeros(length - len(soft), np.float32)])
        yield packet.after(layer, whole, **{"extent": "known", **changes})  # type: ignore[arg-type]


class FixedLength(Layer, frozen=True, tag="fixed length"):
    """Every packet has this many bits."""

    kind = "length"
    transforms = False
    bits: Size

    @property
    def label(self) -> str:
        return f"{self.bits} bits"

    def encode(self, bits: Bits) -> Array:
        """Less than a byte of fill is added."""
        if not 0 <= self.bits - len(bits) < 8:
            raise DoesNotFit
        return np.concatenate([bits, filler(self.bits - len(bits))])

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        return _cut(self, packet, self.bits)


class LengthField(Layer, frozen=True, tag="length field"):
    """The packet has (field + add) bytes. The field is in the packet itself, or in the header before it."""

    kind = "length"
    transforms = False
    start: BitCount = 0
    """In bits."""
    width: Annotated[int, Meta(ge=1, le=16)] = 8
    step: Size = 1
    """From one of the field's bits to the next."""
    add: Annotated[int, Meta(ge=-1024, le=1024)] = 0
    in_header: bool = False
    counts_data: bool = False
    """Whether the checks of the blocks that follow come on top."""
    counts_padding: bool = False
    """Whether the field instead counts bytes to drop from the end."""

    @property
    def label(self) -> str:
        return "padding count" if self.counts_padding else "length byte" if self.width == 8 else "length field"

    @property
    def _places(self) -> range:
        return range(self.start, self.start + self.width * self.step, self.step)

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        results = []
        for message in messages:
            count, rest = divmod(message.data_bits if self.counts_data else len(message.bits), 8)
            value = 0 if self.counts_padding else count - self.add
            if rest or not 0 <= value < 2**self.width:
                raise DoesNotFit
            field = dict(zip(self._places, unpacked(value, self.width).tolist(), strict=True))
            changes = {"header": field} if self.in_header else {"edits": message.edits | field}
            results.append(message.holding(message.bits, **changes))
        return results

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        places = slice(self.start, self._places.stop, self.step)
        source = packet.header if self.in_header else packet.soft[: places.stop] < 0
        if source is None or len(field := source[places]) < self.width:
            return
        length = 8 * (int(packed(field, self.width)[0]) + self.add)
        if self.counts_data:
            yield packet.after(self, packet.soft, data_bits=length)
        elif self.counts_padding:
            yield from _cut(self, packet, len(packet.soft) - length)
        else:
            protected = self.in_header and packet.steps[-1].evidence > 0
            yield from _cut(self, packet, length, extent="known" if protected else "claimed")


class SizeTag(Layer, frozen=True, tag="size tag"):
    """One of these words comes first, and stands for the size in bits of what follows it."""

    kind = "length"
    transforms = False
    tags: tuple[Annotated[Hex, Meta(min_length=1)], ...]
    sizes: tuple[Size, ...]

    def __post_init__(self) -> None:
        if len(self.tags) != len(self.sizes) or len({len(tag) for tag in self.tags}) != 1:
            raise ValueError("the `tags` must be equally long, and as many as the sizes")

    @cached_property
    def _words(self) -> Array:
        return np.stack([bits_of(tag) for tag in self.tags])

    def encode(self, bits: Bits) -> Array:
        if len(bits) not in self.sizes:
            raise DoesNotFit
        return np.concatenate([self._words[self.sizes.index(len(bits))], bits])

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        """Every tag that is nearly as likely as the best is tried."""
        if len(packet.soft) > (width := self._words.shape[1]):
            scores = agreement(calibrated(packet.soft[:width]) * signs(self._words)).sum(axis=1)
            for index in np.flatnonzero(scores > scores.max() - 12).tolist():
                evidence = float(scores[index]) - math.log2(len(scores))
                yield from _cut(
                    self,
                    packet,
                    self.sizes[index],
                    width,
                    evidence=evidence,
                    sync_evidence=packet.sync_evidence + evidence,
                    position=packet.position + width * packet.stride,
                    lead=np.concatenate([packet.lead, self._words[index]]),
                )


class EndByte(Layer, frozen=True, tag="end byte"):
    """The packet ends before this byte. Data may hold it too, so each place is tried."""

    kind = "length"
    transforms = False
    value: Annotated[int, Meta(ge=0, le=255)]

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        """A few more of the byte fill up what an outer layer may ask for."""
        return [m.holding(np.append(whole_rows(m.bits, 8), unpacked(np.full(2, self.value), 8))) for m in messages]

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        matches = packed(packet.bits, 8) == self.value
        # Only the first few of a run can end the data. The rest are fill.
        ends = np.flatnonzero(matches[3:] & ~(matches[2:-1] & matches[1:-2] & matches[:-3])) + 3
        for end in ends.tolist():
            yield from _cut(self, packet, 8 * end, check_evidence=packet.check_evidence - math.log2(len(ends)))
