"""CRCs and sums. Each covers the packet up to its own place at the end."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import anycrc
import numpy as np
from msgspec import Meta

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import BitCount, DoesNotFit, Layer, Packet, packed, rows, unpacked, whole_rows
from blindrx.jit import kernel

Register = Annotated[int, Meta(ge=0)]
_SHORTEST_DATA = 8


class Checksum(Layer, frozen=True, kw_only=True):
    """What CRCs and sums share. In a packet of unknown length, the place of the check is found from all packets."""

    kind = "checksum"
    transforms = False
    byte_order: Literal["big", "little"] = "big"
    skip: BitCount = 0
    """Bits at the start that it does not cover."""

    @property
    def size(self) -> int:
        raise NotImplementedError

    @property
    def step(self) -> int:
        """The bits in a unit of the data."""
        return 8

    @property
    def check(self) -> str:
        return self.label

    def field(self, bits: Bits) -> Bits:
        """The check of these bits, as it is sent."""
        raise NotImplementedError

    def passing(self, packets: Array) -> Array:
        """For each row of bits and each count of units, whether that many are followed by their check."""
        raise NotImplementedError

    def passing_lengths(self, bits: Bits) -> list[int]:
        lengths = self.step * np.flatnonzero(self.passing(bits[None])[0])
        return [length for length in lengths.tolist() if length >= _SHORTEST_DATA]

    def in_order(self, field: Array) -> Array:
        return rows(field, 8)[::-1].ravel() if self.byte_order == "little" else field

    def encode(self, bits: Bits) -> Array:
        if len(bits) < self.skip + _SHORTEST_DATA:
            raise DoesNotFit
        return np.concatenate([bits, self.field(bits[self.skip :])])

    def undo(self, packets: Sequence[Packet]) -> list[Packet]:
        if packets and packets[0].extent == "open":
            return self._undo_open(packets)
        results = []
        for packet in packets:
            bits, length = packet.bits, len(packet.soft) - self.size
            if length >= self.skip + _SHORTEST_DATA and self._holds(bits[self.skip :]):
                results += self._checked(packet, length, self.size)
        return results

    def _holds(self, bits: Bits) -> bool:
        return self.field(bits[: -self.size]).tobytes() == bits[-self.size :].tobytes()

    def _undo_open(self, packets: Sequence[Packet]) -> list[Packet]:
        """A length is believed where distinct packets share it, or where the next sync word follows at once."""
        found = []
        for packet in packets:
            room = (packet.next_origin - packet.position) / packet.stride
            bits = packet.bits[self.skip : int(min(room, len(packet.soft)))]
            found.append((packet, bits, room - self.skip - self.size, self.passing_lengths(bits)))
        votes = Counter(n for n, _ in {(n, bits[:n].tobytes()) for _, bits, _, lengths in found for n in lengths})
        results = []
        for packet, bits, room, lengths in found:
            if ranked := sorted(lengths, key=lambda n: (-votes[n] - (n == room), n)):
                best, support = ranked[0], [votes[n] + (n == room) for n in ranked[:2]]
                # Choosing the length is paid for once, and all packets of that length share the cost.
                cost = 0 if best == room else math.log2(len(bits) / 8) / votes[best]
                doubts = [f"Its checksum also fits a length of {n // 8} bytes." for n in ranked[1:2]]
                results += self._checked(packet, self.skip + best, self.size - cost, doubts * (len({*support}) == 1))
        return results

    def _checked(self, packet: Packet, length: int, evidence: float, doubts: Sequence[str] = ()) -> list[Packet]:
        """Constant bits pass many checks, and prove nothing."""
        bits = packet.bits[: length + self.size]
        if bits.min() == bits.max():
            return []
        changes = {"extent": "known", "trailer": np.append(bits[length:], packet.trailer)}
        return [packet.after(self, packet.soft[:length], evidence, doubts=(*packet.doubts, *doubts), **changes)]


class CrcModel(NamedTuple):
    """For the kernels. `final` and `places` are in the register's order, from its highest bit down."""

    width: int
    polynomial: int
    init: int
    reflected: bool
    final: int
    places: Array
    """Where in the field each bit of the register is sent."""


class Crc(Checksum, frozen=True, tag="CRC"):
    """A name from the CRC catalogue, such as CRC16-X-25, or the parameters as the catalogue gives them."""

    name: str = ""
    width: Annotated[int, Meta(ge=0, le=62)] = 0
    polynomial: Register = 0
    init: Register = 0
    reflected: bool = False
    xorout: Register = 0

    def __post_init__(self) -> None:
        if self.name and (self.width or self.polynomial or self.init or self.xorout or self.reflected):
            raise ValueError("a CRC has either a `name` or its parameters")
        model = self._catalogued
        if model is None or model.width > 62:
            raise ValueError(f"the `name` {self.name!r} is not a catalogued CRC of up to 62 bits, such as CRC16-X-25")
        if not model.poly or max(model.poly, model.init, model.xorout) >> model.width:
            raise ValueError("a CRC needs a `polynomial` without its highest term, and values within its `width`")
        if model.width % 8 and self.byte_order == "little":
            raise ValueError("the `byte_order` needs a CRC of whole bytes")

    @property
    def _catalogued(self) -> Any:
        if self.name:
            return anycrc.models.get(anycrc.aliases.get(self.name, self.name))
        model = type(anycrc.models["CRC16-ARC"])
        return model(self.width, self.polynomial, self.init, self.reflected, self.reflected, self.xorout, None)

    @cached_property
    def model(self) -> CrcModel:
        given = self._catalogued
        order = slice(None, None, -1 if given.refout else 1)
        final = int(f"{given.xorout:0{given.width}b}"[order], 2)
        places = self.in_order(np.arange(given.width))[order].copy()
        return CrcModel(given.width, given.poly, given.init, given.refin, final, places)

    @property
    def size(self) -> int:
        return self.model.width

    @property
    def label(self) -> str:
        known = self.name.partition("-")[2].replace("X-25", "X.25") if self.name.startswith("CRC") else self.name
        return f"CRC-{self.size} ({known or self.name or f'polynomial {self.polynomial:x}'})"

    def field(self, bits: Bits) -> Bits:
        if self.model.reflected:
            whole_rows(bits, 8)
        field = np.empty(self.size, np.uint8)
        field[self.model.places] = unpacked(_register(bits, self.model.init, self.model) ^ self.model.final, self.size)
        return field

    def _holds(self, bits: Bits) -> bool:
        return crc_holds(bits, self.model)

    def passing(self, packets: Array) -> Array:
        marks = np.zeros((len(packets), packets.shape[1] // 8 + 1), np.bool_)
        _mark_passing(np.ascontiguousarray(packets), self.model, marks)
        return marks


class Sum(Checksum, frozen=True, tag="sum"):
    """The bytes, or smaller units, are added up or XORed onto `init`. A parity bit is the XOR of single bits."""

    method: Literal["add", "subtract", "xor"] = "add"
    width: Literal[1, 4, 8, 16] = 8
    init: Annotated[int, Meta(ge=0, le=0xFFFF)] = 0
    unit: Literal[1, 4, 8] = 8

    def __post_init__(self) -> None:
        if self.width < self.unit or (self.width < 8 and self.byte_order == "little"):
            raise ValueError("the `width` must hold a `unit`, and whole bytes if there is a `byte_order`")

    @property
    def size(self) -> int:
        return self.width

    @property
    def step(self) -> int:
        return self.unit

    @property
    def label(self) -> str:
        name = f"{self.width}-bit {'XOR' if self.method == 'xor' else 'sum'}{' of nibbles' * (self.unit == 4)}"
        return "parity bit" if self.width == 1 else name

    def _totals(self, packets: Array) -> Array:
        """For each row of bits, after each count of units from 0 on."""
        whole = packets[:, : packets.shape[1] // self.unit * self.unit]
        data = np.zeros((len(packets), whole.shape[1] // self.unit + 1), np.int64)
        data[:, 1:] = packed(whole.ravel(), self.unit).reshape(len(packets), -1)
        if self.method == "xor":
            return np.bitwise_xor.accumulate(data, axis=1)
        return np.asarray(np.cumsum(data, axis=1) * (1 if self.method == "add" else -1))

    def constants(self, packets: Array) -> Array:
        """For each row of bits and each count of units, the `init` with which the check would follow them."""
        count = max((packets.shape[1] - self.width) // self.unit + 1, 0)
        fields = np.zeros((len(packets), count), np.int64)
        for place in self.in_order(np.arange(self.width)).tolist():
            fields = fields << 1 | packets[:, place :: self.unit][:, :count]
        totals = self._totals(packets)[:, :count]
        return np.asarray((fields ^ totals if self.method == "xor" else fields - totals) % 2**self.width)

    def field(self, bits: Bits) -> Bits:
        total = int(self._totals(whole_rows(bits, self.unit).reshape(1, -1))[0, -1])
        return self.in_order(unpacked(total ^ self.init if self.method == "xor" else total + self.init, self.width))

    def _holds(self, bits: Bits) -> bool:
        return (len(bits) - self.width) % self.unit == 0 and super()._holds(bits)

    def passing(self, packets: Array) -> Array:
        return np.asarray(self.constants(packets) == self.init % 2**self.width)


@kernel
def _register(bits: Bits, register: int, model: CrcModel) -> int:
    """After these bits. A reflected CRC takes each byte from its lowest bit."""
    flip, top, mask = 7 * model.reflected, model.width - 1, (1 << model.width) - 1
    for i in range(len(bits)):
        register = register << 1 & mask ^ model.polynomial & -(register >> top ^ bits[i ^ flip])
    return register


@kernel
def _matches(field: Bits, register: int, model: CrcModel) -> bool:
    sent = 0
    for place in model.places:
        sent = sent << 1 | field[place]
    return sent == register ^ model.final


@kernel
def crc_holds(bits: Bits, model: CrcModel) -> bool:
    """Whether these bits end in their CRC."""
    length = len(bits) - model.width
    if length < 0 or (model.reflected and length % 8):
        return False
    return _matches(bits[length:], _register(bits[:length], model.init, model), model)


@kernel
def _mark_passing(packets: Array, model: CrcModel, marks: Array) -> None:
    for row in range(len(packets)):
        register, bits = model.init, packets[row]
        for count in range(1, (len(bits) - model.width) // 8 + 1):
            register = _register(bits[8 * count - 8 : 8 * count], register, model)
            marks[row, count] = _matches(bits[8 * count :], register, model)
