"""A convolutional code as one layer of a protocol."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta

from blindrx.arrays import Array, Bits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.viterbi import viterbi
from blindrx.coding.layer import Layer, Packet, signs

_CERTAIN = 8
"""A bit that is known, against the packet's mean magnitude."""


class Convolutional(Layer, frozen=True, tag="convolutional code"):
    """Octal generators in the order sent, newest bit highest; ~ inverts one, and a keep-mask follows a colon."""

    kind = "convolutional code"
    on_streams = True
    code: str
    tail: Annotated[int, Meta(ge=0, le=64)] = 0
    """Zero bits that end a packet."""
    from_rest: bool = True
    """Whether the register is empty at a packet's start."""
    systematic: Annotated[int, Meta(ge=0, le=8)] = 0
    """For a recursive code on a whole stream: the output that is its data, counted from 1."""

    def __post_init__(self) -> None:
        if self.encoder.is_catastrophic or self.systematic > len(self.encoder.generators):
            raise ValueError(f"the `code` {self.code} is catastrophic, or has no output {self.systematic}")

    @cached_property
    def encoder(self) -> ConvolutionalCode:
        return ConvolutionalCode.parse(self.code)

    @property
    def label(self) -> str:
        return f"code {self.code}"

    @property
    def reach(self) -> int:
        return 256

    def encode(self, bits: Bits) -> Array:
        return self.encoder.encode(np.concatenate([bits, np.zeros(self.tail, np.uint8)]))

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        """An empty register is made known to the decoder by the outputs of more zeros, before and after."""
        code, soft = self.encoder, packet.soft
        trellis, length = code.trellis, code.constraint_length
        if (steps := trellis.step_of(max(len(soft) - 1, 0)) + 1) <= self.tail or not len(soft):
            return
        before = length * (self.from_rest and packet.extent != "stream")
        after = length * (self.tail >= length - 1 and packet.extent in ("known", "claimed"))
        if before or after:
            known = signs(code.encode(np.zeros((before + after) * trellis.period_steps + steps, np.uint8)))
            known *= _CERTAIN * np.abs(soft).mean()
            known[before * trellis.period :][: len(soft)] = soft
            soft = known
        data = viterbi(trellis, soft, 0)[before * trellis.period_steps :][: steps - self.tail]
        yield packet.after(self, signs(data), stride=packet.stride / float(code.rate))
