"""Interleavers, which spread a burst of errors over many code words."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import MOST_PACKET_BITS, Layer, Packet, Size, filler, rows, whole_rows

_LONGEST_DELAY = 2**23


class BlockInterleaver(Layer, frozen=True, tag="block interleaver"):
    """Written along the rows and sent by columns: unit i goes to rows * (i mod columns) + i div columns."""

    kind = "interleaver"
    on_streams = True
    columns: Size
    rows: Size
    unit: Size = 1
    """Bits that stay together."""
    column_step: Size = 1
    """Column c is sent in place c·column_step mod columns."""
    backwards: bool = False
    """Whether the block's units are sent last first."""

    def __post_init__(self) -> None:
        if self.columns * self.rows * self.unit > MOST_PACKET_BITS:
            raise ValueError(f"a block can have {MOST_PACKET_BITS:,} bits at most")
        if math.gcd(self.column_step, self.columns) != 1:
            raise ValueError("the `column_step` must share no factor with the columns")

    @property
    def label(self) -> str:
        return f"{self.columns} x {self.rows} interleaver"

    @cached_property
    def _places(self) -> Array:
        """Where each bit of a block is sent."""
        row, column = np.divmod(np.arange(self.columns * self.rows), self.columns)
        units = self.rows * (column * self.column_step % self.columns) + row
        units = len(units) - 1 - units if self.backwards else units
        return np.asarray((units[:, None] * self.unit + np.arange(self.unit)).ravel())

    @property
    def block_bits(self) -> int:
        return self.columns * self.rows * self.unit

    def sent_at(self, index: Array) -> Array:
        """For bits that are counted from a block's start, on through those after it."""
        within = index % self.block_bits
        return np.asarray(index - within + self._places[within])

    def encode(self, bits: Bits) -> Array:
        """A short block is filled up, where that wastes less than two bytes."""
        missing = -len(bits) % len(self._places)
        padded = np.concatenate([bits, np.zeros(missing * (missing <= 16), np.uint8)])
        return whole_rows(padded, len(self._places))[:, np.argsort(self._places)].ravel()

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        yield packet.after(self, rows(packet.soft, len(self._places)).take(self._places, axis=1).ravel())


class ConvolutionalInterleaver(Layer, frozen=True, tag="convolutional interleaver"):
    """Forney's: bit i is sent at i + delay * branches * (i mod branches). Markers or a code show branch 0."""

    kind = "interleaver"
    on_streams = True
    branches: Annotated[int, Meta(ge=2, le=1024)]
    delay: Size
    """What each branch adds to the one before it, in its own turns."""

    def __post_init__(self) -> None:
        if 2 * self.reach > _LONGEST_DELAY:
            raise ValueError(f"the last branch can lag by {_LONGEST_DELAY:,} bits at most")

    @property
    def label(self) -> str:
        return f"convolutional interleaver of {self.branches} branches"

    @property
    def reach(self) -> int:
        return self.delay * (self.branches - 1) // 4 * 2 * self.branches

    @property
    def block_bits(self) -> int:
        return self.branches

    def sent_at(self, index: Array) -> Array:
        return np.asarray(index + self.delay * self.branches * (index % self.branches))

    def encode(self, bits: Bits) -> Array:
        turns = -(-len(bits) // self.branches)
        data = rows(np.concatenate([bits, filler(turns * self.branches - len(bits))]), self.branches)
        sent = rows(filler((turns + self.delay * (self.branches - 1)) * self.branches), self.branches)
        for branch in range(self.branches):
            sent[branch * self.delay :][:turns, branch] = data[:, branch]
        return sent.ravel()

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        """Each bit of a stream comes out at the mean of the times at which its neighbours were sent."""
        received = rows(packet.soft, self.branches)
        early = self.reach // self.branches if packet.extent == "stream" else 0
        if len(received) > early:
            data = np.zeros_like(received)
            for branch in range(self.branches):
                lag = branch * self.delay - early
                part = received[max(lag, 0) :][: max(len(data) + min(lag, 0), 0), branch]
                data[max(-lag, 0) :][: len(part), branch] = part
            yield packet.after(self, data.ravel())
