"""Scramblers. A polynomial is given by its lags: (12, 17) is 1 + x^12 + x^17."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from blindrx.arrays import Array, Bits, SoftBits
from blindrx.coding.layer import Hex, Layer, Packet, bits_of, rows, signs
from blindrx.jit import kernel

Lags = Annotated[tuple[Annotated[int, Meta(ge=1, le=64)], ...], Meta(max_length=64)]


class ShiftRegister(NamedTuple):
    lags: tuple[int, ...]
    first_bytes: str
    lsb_first: bool = False


SEQUENCES = {
    "CCSDS": ShiftRegister((1, 3, 5, 8), "ff"),
    "CCSDS long": ShiftRegister((3, 17), "1c71b9"),
    "PN9": ShiftRegister((4, 9), "ffe1", lsb_first=True),
    "PN9-Semtech": ShiftRegister((4, 9), "ff87"),
    "PN9-Si": ShiftRegister((4, 9), "87b8"),
    "Mobitex": ShiftRegister((5, 9), "ff83"),
    "Aero": ShiftRegister((1, 15), "131b"),
}
"""PN9 alone is Texas Instruments' form."""


class AdditiveScrambler(Layer, frozen=True, tag="additive scrambler"):
    """A sequence is added, afresh in each packet if there are any: a named one, or s[n] = the sum of s[n - lag]."""

    kind = "scrambler"
    on_streams = True
    name: str = ""
    lags: Lags = ()
    first_bytes: Hex = ""
    """How the sequence begins. Without lags, these repeat."""
    lsb_first: bool = False
    """Whether the sequence fills each byte from its least significant bit."""

    def __post_init__(self) -> None:
        if self.name and (self.name not in SEQUENCES or self.lags or self.first_bytes):
            raise ValueError(f"the `name` must stand alone and be one of {', '.join(SEQUENCES)}")
        if not self.name and (len(self.first_bytes) % 2 or 4 * len(self.first_bytes) < max(self.lags, default=8)):
            raise ValueError("a scrambler needs a `name`, or whole `first_bytes` that fill its register")

    @property
    def register(self) -> ShiftRegister:
        return SEQUENCES[self.name] if self.name else ShiftRegister(self.lags, self.first_bytes, self.lsb_first)

    @property
    def label(self) -> str:
        if self.name.startswith("CCSDS"):
            return f"{self.name} randomiser"
        own = ", ".join(map(str, self.lags)) or self.first_bytes[:8]
        return f"{self.name} scrambler" if self.name else f"additive scrambler {own}"

    def _signs(self, count: int) -> SoftBits:
        return _sequence(self.register, max(count.bit_length(), 15))[:count]

    def sequence(self, count: int) -> Bits:
        return (self._signs(count) < 0).view(np.uint8)

    def encode(self, bits: Bits) -> Array:
        return np.asarray(bits ^ self.sequence(len(bits)))

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        yield packet.after(self, packet.soft * self._signs(len(packet.soft)))


class SelfSynchronisingScrambler(Layer, frozen=True, tag="self-synchronising scrambler"):
    """The receiver adds to each bit those that it received these lags earlier."""

    kind = "scrambler"
    on_streams = True
    lags: Annotated[tuple[Annotated[int, Meta(ge=1, le=64)], ...], Meta(min_length=1, max_length=64)]
    added: Hex = ""
    """What a register that is not empty adds to a packet's first bits."""
    inverted: bool = False
    name: str = ""

    @property
    def label(self) -> str:
        return self.name or f"self-synchronising scrambler {', '.join(map(str, self.lags))}"

    def encode(self, bits: Bits) -> Array:
        start, plain = bits_of(self.added)[: len(bits)], bits ^ np.uint8(self.inverted)
        plain[: len(start)] ^= start
        return divided(plain, self.lags)

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        soft = multiplied(packet.soft, self.lags, self.inverted)
        if self.added:
            start = signs(bits_of(self.added))[: len(soft)]
            soft[: len(start)] *= start
        # An even number of terms cancels an inversion.
        hidden = len(self.lags) % 2 and packet.extent == "stream"
        yield packet.after(
            self, soft, inverted=None if hidden else packet.inverted, channel=packet.spread_by(self.lags)
        )


@lru_cache(32)
def _sequence(register: ShiftRegister, log_length: int) -> SoftBits:
    """2^log_length signs.

    >>> np.packbits(_sequence(SEQUENCES["CCSDS"], 6) < 0)[:5].tobytes().hex()
    'ff480ec09a'
    """
    order: Any = np.s_[:, :: -1 if register.lsb_first else 1]
    start = rows(bits_of(register.first_bytes), 8)[order].ravel()
    bits = continued(start, register.lags, 1 << log_length) if register.lags else np.resize(start, 1 << log_length)
    return signs(rows(bits, 8)[order].ravel())


def continued(start: Bits, lags: tuple[int, ...], count: int) -> Bits:
    """So many bits of s[n] = the sum of s[n - lag], from a register that `start` fills."""
    bits = np.zeros(count, np.uint8)
    bits[: max(lags)] = start[: max(lags)]
    _feed_back(bits, np.array(lags), max(lags))
    return bits


def divided(bits: Bits, lags: tuple[int, ...]) -> Bits:
    """out[n] = bits[n] + the sum of out[n - lag], from an empty register."""
    result = bits.astype(np.uint8)
    _feed_back(result, np.array(lags), 0)
    return result


def multiplied(soft: SoftBits, lags: tuple[int, ...], inverted: bool) -> SoftBits:
    """The soft form of bits[n] + the sum of bits[n - lag]: the product of the signs, with the least magnitude."""
    result = -soft if inverted else soft.copy()
    for lag in lags:
        _soft_xor(result[lag:].view(np.int32), soft[:-lag].view(np.int32))
    return result


@kernel
def _feed_back(bits: Bits, lags: Array, start: int) -> None:
    for n in range(start, len(bits)):
        for lag in lags:
            bits[n] ^= bits[n - lag] if n >= lag else 0


@kernel
def _soft_xor(total: Array, other: Array) -> None:
    """On the floats' bit patterns, whose magnitudes are in the same order as the floats'."""
    for i in range(len(total)):
        total[i] = (total[i] ^ other[i]) & -(2**31) | min(total[i] & (2**31 - 1), other[i] & (2**31 - 1))
