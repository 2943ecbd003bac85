"""Checked frames and unchecked packets, as users get them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Frame:
    """A frame that passed its check."""

    data: bytes
    """Without the check symbols."""
    check: str
    recipe: str
    """The steps from the bits to the bytes."""
    position: int
    """Where it begins in the bits that were searched."""
    time: float | None = None
    addresses: str | None = None
    """AX.25's call signs, as SOURCE>DESTINATION,VIA."""
    inverted: bool | None = None
    """False where the frame shows which way up the bits are. None if its line code works either way up."""
    protocol: str | None = None
    doubts: tuple[str, ...] = ()
    """What the check cannot settle, such as a scrambler or a length that fits as well."""
    checksum: bytes = b""
    """The CRC or sum that followed the data, as it was sent."""


@dataclass(frozen=True)
class Row:
    """What a sensor or remote sent between two sync pulses or pauses, once or many times."""

    bits: str
    count: int
    position: int
    """Of its first sending, in the channel bits."""
    time: float | None = None

    @property
    def data(self) -> bytes:
        """Zeros fill up the last byte."""
        return bytes.fromhex(self.hex + "0" * (len(self.hex) % 2))

    @property
    def hex(self) -> str:
        """Zeros fill up the last digit.

        >>> Row("110100001", 1, 0).hex
        'd08'
        """
        return f"{int(self.bits, 2) << -len(self.bits) % 4:0{(len(self.bits) + 3) // 4}x}"


@dataclass(frozen=True)
class Field:
    """Bytes that play one part in all the packets."""

    kind: Literal["fixed", "counter", "length", "check"]
    start: int
    size: int
    detail: str = ""


@dataclass(frozen=True)
class Packets:
    """Bits aligned on a word that keeps coming back. Nothing has been checked, so these are not frames."""

    sync_word: str
    """As bits. Where a preamble ends and the word begins can be off by the bits that fit both."""
    preamble_bits: int
    period: int | None
    """In bits, if the word comes at regular distances."""
    positions: tuple[int, ...]
    packets: tuple[bytes, ...]
    """From each sync word to the next packet or the burst's end, first bit highest and the word the same way up."""
