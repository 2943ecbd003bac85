"""Line codes, and the order and polarity of bits."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import Binary, Layer, Packet, bits_of, packed, rows, signs, unpacked, whole_rows
from blindrx.framing.scramblers import divided, multiplied

_THREE_OF_SIX = rows(unpacked(np.frombuffer(bytes.fromhex("160d0e0b1c191a132c25262334313229"), np.uint8), 6), 6)
"""EN 13757-4's words for the nibbles 0 to f."""
_NIBBLES = rows(unpacked(np.arange(16), 4), 4)
_MANCHESTER_PAIRS, _MANCHESTER_OPPOSITES = 48, 44
"""Random bits have this many opposite pairs once in 10^9 times."""


class Nrzi(Layer, frozen=True, tag="NRZI"):
    """Differential coding: each bit is the change from one level to the next."""

    kind = "line code"
    on_streams = True
    times: Literal[1, 2] = 1
    change: Literal[0, 1] = 0
    """The bit that a change of level stands for."""

    @property
    def label(self) -> str:
        return "NRZI" if self.times == 1 else "NRZI twice"

    def encode(self, bits: Bits) -> Array:
        return divided(bits ^ np.uint8(1 - self.change), (self.times,))

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        inverted = None if packet.extent == "stream" else packet.inverted
        soft = multiplied(packet.soft, (self.times,), not self.change)
        yield packet.after(self, soft, inverted=inverted, channel=packet.spread_by((self.times,)))


class Manchester(Layer, frozen=True, tag="Manchester"):
    """Each bit is followed by its complement."""

    kind = "line code"
    on_streams = True

    def encode(self, bits: Bits) -> Array:
        return np.column_stack([bits, 1 - bits]).ravel()

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        in_stream = packet.extent == "stream"
        for phase in self._phases(packet) if in_stream else [0]:
            pairs = rows(packet.soft[phase:], 2)
            yield packet.after(
                self,
                pairs[:, 0] - pairs[:, 1],
                position=packet.position + phase * packet.stride,
                stride=2 * packet.stride,
                inverted=None if in_stream else packet.inverted,
            )

    @staticmethod
    def _phases(packet: Packet) -> list[int]:
        """Those at which some stretch has opposite pairs, and does not just alternate."""
        bits = packet.bits
        opposite = rows((bits[1:] ^ bits[:-1]), 2 * _MANCHESTER_PAIRS)
        counts = [opposite[:, phase::2].sum(axis=1, dtype=np.uint8) for phase in (0, 1)]
        return [p for p in (0, 1) if ((counts[p] >= _MANCHESTER_OPPOSITES) & (counts[1 - p] < counts[p] - 4)).any()]


class ThreeOfSix(Layer, frozen=True, tag="3 of 6"):
    """Wireless M-Bus sends each nibble as six bits, of which three are ones."""

    kind = "line code"

    def encode(self, bits: Bits) -> Array:
        return np.asarray(_THREE_OF_SIX[packed(whole_rows(bits, 4).ravel(), 4)].ravel())

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        likeliest = (rows(packet.soft, 6) @ signs(_THREE_OF_SIX).T).argmax(axis=1)
        yield packet.after(self, signs(_NIBBLES[likeliest].ravel()), stride=1.5 * packet.stride)


class LsbFirst(Layer, frozen=True, tag="LSB first"):
    """Each byte is sent with its least significant bit first."""

    kind = "line code"

    def encode(self, bits: Bits) -> Array:
        return whole_rows(bits, 8)[:, ::-1].ravel()

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        yield packet.after(self, rows(packet.soft, 8)[:, ::-1].ravel())


class Inversion(Layer, frozen=True, tag="inversion"):
    """The bits are inverted where this repeating pattern has ones. "01" mirrors the spectrum of QPSK."""

    kind = "labelling"
    on_streams = True
    pattern: Annotated[Binary, Meta(min_length=1)]

    @property
    def label(self) -> str:
        return f"inversion {self.pattern}"

    def encode(self, bits: Bits) -> Array:
        return np.asarray(bits ^ np.resize(bits_of(self.pattern, 2), len(bits)))

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        first = round(packet.position / packet.stride) if packet.extent == "stream" else 0
        yield packet.after(self, inverted_by(packet.soft, self.pattern, -first))


def inverted_by(soft: Array, pattern: str, start: int) -> Array:
    """Soft bits inverted where a repeating pattern has ones. One of its repetitions begins at `start`."""
    result = soft.copy()
    for offset in np.flatnonzero(bits_of(pattern, 2)).tolist():
        result[(start + offset) % len(pattern) :: len(pattern)] *= -1
    return result
