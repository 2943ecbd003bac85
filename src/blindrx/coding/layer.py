"""What all layers of a protocol share: the packets that pass through them, in both directions."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import xor
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from blindrx.arrays import Array, Bits, SoftBits

MOST_PACKET_BITS = 2**20
BitCount = Annotated[int, Meta(ge=0, le=MOST_PACKET_BITS)]
Size = Annotated[int, Meta(ge=1, le=MOST_PACKET_BITS)]
Hex = Annotated[str, Meta(pattern=r"^[0-9a-fA-F]*\Z")]
Binary = Annotated[str, Meta(pattern=r"^[01]*\Z")]
NO_BITS = np.zeros(0, np.uint8)

_TYPICAL_LLR, _LARGEST_LLR = 3.5, 4.5
"""A typical soft bit is trusted as at an Es/N0 of 0 dB. One click then costs 5.5 bits of evidence at most."""


class Step(NamedTuple):
    """A layer that was undone, and the evidence that it gave, in bits."""

    layer: "Layer"
    evidence: float


class Packet(Struct, frozen=True, eq=False):
    """Soft bits on their way inwards. A stream is one long packet, until a sync word cuts it up.

    Evidence is in bits: random input gets as far with a probability of at most 2^-evidence.
    """

    soft: SoftBits
    position: float = 0.0
    """Of `soft[0]` in the stream that is searched."""
    stride: float = 1.0
    """Bits of that stream for each of these."""
    extent: Literal["stream", "open", "claimed", "known"] = "stream"
    """Whether the end is unknown, read from an unprotected field, or sure."""
    inverted: bool | None = False
    """Whether the stream is upside down here. None behind a line code that works either way up."""
    origin: float = 0.0
    """Where its sync word begins."""
    next_origin: float = np.inf
    """Where the next clear sync word does."""
    exact_sync: bool = False
    sync_evidence: float = 0.0
    """That a packet begins here, net of all the places that were tried."""
    check_evidence: float = 0.0
    """That its bits are right."""
    rivals: int = 1
    """How many packets that look real were cut from the same stream."""
    header: Bits | None = None
    """Set aside for a length to read."""
    data_bits: int | None = None
    """A length that does not count the checks, which a later layer applies."""
    lead: Bits = NO_BITS
    """The sync word and headers."""
    prefix: Bits = NO_BITS
    """A header that belongs to the frame."""
    trailer: Bits = NO_BITS
    """The checksum."""
    steps: tuple[Step, ...] = ()
    doubts: tuple[str, ...] = ()
    addresses: str | None = None
    memo: dict[Any, Any] | None = None
    """Arrays derived from a stream, which all sync words share."""
    channel: tuple[SoftBits, frozenset[int]] | None = None
    """Behind NRZI or a self-synchronising scrambler: their input, and the lags at which one error in it comes out."""

    @property
    def bits(self) -> Bits:
        return (self.soft < 0).view(np.uint8)

    def after(self, layer: "Layer", soft: SoftBits, evidence: float = 0.0, **changes: Any) -> "Packet":
        """With one more layer undone. Its evidence is that of a check, unless `sync_evidence` is among the changes."""
        if evidence and "sync_evidence" not in changes:
            changes["check_evidence"] = self.check_evidence + evidence
        changes.setdefault("channel", None)
        return replace(self, soft=soft, steps=(*self.steps, Step(layer, evidence)), memo=None, **changes)

    def spread_by(self, lags: Sequence[int]) -> tuple[SoftBits, frozenset[int]]:
        """`channel`, once each bit has had those at these lags added."""
        channel, spread = self.channel or (self.soft, frozenset([0]))
        return channel, reduce(xor, (frozenset(place + lag for place in spread) for lag in lags), spread)


class Message(Struct, frozen=True, eq=False):
    """Hard bits on their way outwards. Fields map the places of bits to their values."""

    bits: Bits
    header: dict[int, int] = {}
    """What the next header has to hold."""
    edits: dict[int, int] = {}
    """What the frame itself has to hold, such as its length. The sender writes it in and starts again."""
    data_bits: int = 0
    prefix: Bits = NO_BITS

    def holding(self, bits: Array, **changes: Any) -> Self:
        return replace(self, bits=bits.astype(np.uint8, copy=False), **changes)


class DoesNotFit(Exception):
    """A layer cannot send a message of this size."""


class Layer(
    Struct, frozen=True, dict=True, cache_hash=True, tag_field="type", forbid_unknown_fields=True, omit_defaults=True
):
    """One step between the channel and the data. Its fields are its parameters, as a protocol file gives them."""

    kind: ClassVar[str]
    on_streams: ClassVar[bool] = False
    """Whether it can be undone from any starting point, and so may come before the sync word."""
    transforms: ClassVar[bool] = True
    """Whether it changes bits, as opposed to delimiting or checking them."""

    @property
    def label(self) -> str:
        """A few words for a recipe."""
        return str(self.__struct_config__.tag)

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(msgspec.json.decode(msgspec.json.encode(self)))

    @property
    def check(self) -> str | None:
        """The name of what it verifies in a frame."""
        return None

    @property
    def reach(self) -> int:
        """How far to both sides of a bit it looks in a stream."""
        return 0

    @property
    def block_bits(self) -> int:
        """It sends a stream in multiples of this many bits."""
        return 1

    def undo(self, packets: Sequence[Packet]) -> list[Packet]:
        """Packets that fail are left out, and one packet may become several."""
        return [result for packet in packets for result in self.undo_one(packet)]

    def undo_one(self, packet: Packet) -> Iterable[Packet]:
        raise NotImplementedError

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        return [message.holding(self.encode(message.bits)) for message in messages]

    def encode(self, bits: Bits) -> Array:
        raise NotImplementedError


def undo_all(layers: Iterable[Layer], packets: list[Packet]) -> list[Packet]:
    for layer in layers:
        packets = packets and layer.undo(packets)
    return packets


def apply_all(layers: Sequence[Layer], messages: list[Message]) -> list[Message]:
    for layer in reversed(layers):
        messages = layer.apply(messages)
    return messages


def signs(bits: Array) -> SoftBits:
    """Hard bits as soft bits."""
    return np.asarray(1 - 2 * bits.astype(np.float32))


def bits_of(digits: str, base: int = 16) -> Bits:
    """Hex or binary digits, most significant bit first.

    >>> bits_of("9c").tolist()
    [1, 0, 0, 1, 1, 1, 0, 0]
    """
    return unpacked(np.array([int(digit, base) for digit in digits], np.int64), base.bit_length() - 1)


def unpacked(values: Array | int, width: int) -> Bits:
    """Each value as `width` bits, the highest first."""
    if width == 8:
        return np.unpackbits(np.asarray(values).astype(np.uint8, copy=False).ravel())
    return np.asarray(np.asarray(values)[..., None] >> np.arange(width - 1, -1, -1) & 1, np.uint8).ravel()


def packed(bits: Array, width: int) -> Array:
    """The values of whole groups of `width` bits, the highest first."""
    whole = rows(bits, width)
    return np.packbits(whole.ravel()) if width == 8 else np.asarray(whole @ (1 << np.arange(width - 1, -1, -1)))


def rows(values: Array, width: int) -> Array:
    """Whole rows of this width."""
    return values[: len(values) // width * width].reshape(-1, width)


def whole_rows(bits: Bits, width: int) -> Array:
    if len(bits) % width:
        raise DoesNotFit
    return rows(bits, width)


def filler(count: int) -> Bits:
    """Bits that mean nothing and keep a receiver's clock locked."""
    return np.random.default_rng(count).integers(2, size=count, dtype=np.uint8)


def calibrated(soft: Array) -> Array:
    """Cautious log-likelihood ratios, from each row's own mean magnitude."""
    scale = np.abs(soft).sum(axis=-1, keepdims=True) / np.float32(_TYPICAL_LLR * soft.shape[-1]) + np.float32(1e-30)
    return np.asarray(np.minimum(np.maximum(soft / scale, -_LARGEST_LLR), _LARGEST_LLR))


def agreement(llrs: Array) -> Array:
    """log2(2·P(bit is 0)). Over bits that should be 0 it sums to a log-likelihood ratio against random signs.

    That ratio has a mean of 1 on random signs whatever the calibration, so Markov's inequality makes it evidence.
    """
    return np.asarray(1 - np.log2(1 + np.exp(-llrs)))
