"""What frames hold, where that tells protocols with the same framing apart."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from blindrx.coding.layer import DoesNotFit, Layer, Message, Packet, Size, bits_of, packed, unpacked

_CALL_SIGN = re.compile(r"[A-Za-z0-9 /-]{6}")
_EXAMPLE_HEADER = "86a240404040e09c60868298986303f0"
"""N0CALL-1>CQ, as an unnumbered frame."""
_ADDRESS_BITS = 20
"""Twelve random bytes spell two call signs less than once in 2^20 times."""
_LENGTH_BITS = 4
"""What one particular length of frame is worth."""


class CallSigns(Layer, frozen=True, tag="call signs"):
    """Frames begin with AX.25's addresses. One that does not is kept, and counts against the protocol's name."""

    kind = "content"
    transforms = False

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        header = dict(enumerate(bits_of(_EXAMPLE_HEADER).tolist()))
        if any(len(message.bits) < len(header) for message in messages):
            raise DoesNotFit
        return [message.holding(message.bits, edits=message.edits | header) for message in messages]

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        called = addresses(np.packbits(packet.bits).tobytes())
        yield packet.after(self, packet.soft, _ADDRESS_BITS if called else -1, addresses=called)


class MessageTypes(Layer, frozen=True, tag="message types"):
    """Frames begin with one of these types, and then have its size in bits. Others count against the name."""

    kind = "content"
    transforms = False
    width: Annotated[int, Meta(ge=1, le=16)]
    types: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(min_length=1)]
    sizes: tuple[Size, ...]

    def __post_init__(self) -> None:
        if len(self.types) != len(self.sizes):
            raise ValueError("there must be as many `sizes` as types")

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        if any(len(message.bits) not in self.sizes for message in messages):
            raise DoesNotFit
        fields = (unpacked(self.types[self.sizes.index(len(message.bits))], self.width) for message in messages)
        return [
            message.holding(message.bits, edits=message.edits | dict(enumerate(field.tolist())))
            for message, field in zip(messages, fields, strict=True)
        ]

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        fitting = [kind for kind, size in zip(self.types, self.sizes, strict=True) if size == len(packet.soft)]
        known = fitting and packed(packet.bits[: self.width], self.width)[0] in fitting
        yield packet.after(self, packet.soft, self.width - math.log2(len(fitting)) + _LENGTH_BITS if known else -3)


def addresses(data: bytes) -> str | None:
    """AX.25 sends each character shifted up by one bit, and marks the last address in the bit below.

    >>> addresses(bytes.fromhex("86a240404040e09c6086829898 63 03f0"))
    'N0CALL-1>CQ'
    """
    names = []
    for start in range(0, min(len(data) - 6, 70), 7):
        field, tail = data[start : start + 6], data[start + 6]
        text = bytes(byte >> 1 for byte in field).decode()
        if any(byte & 1 for byte in field) or not _CALL_SIGN.fullmatch(text):
            break
        names.append(text.strip() + (f"-{tail >> 1 & 15}" if tail & 30 else ""))
        # Some satellites mark the wrong address, or none.
        if tail & 1 and len(names) > 1:
            break
    return ",".join([f"{names[1]}>{names[0]}", *names[2:]]) if len(names) > 1 else None
