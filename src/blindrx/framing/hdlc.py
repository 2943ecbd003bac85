"""HDLC: frames between flags, with a zero stuffed in after five ones, and bytes sent lowest bit first."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import Layer, Packet, bits_of, signs, whole_rows
from blindrx.framing.checksums import Crc, CrcModel, crc_holds
from blindrx.framing.windows import weight, windows
from blindrx.jit import kernel

LONGEST_BITS = 2**16
_SHORTEST_BITS = 48
_FLAG = bits_of("7e")
_LONGEST_LEAD = 24
"""Repeated flags or a training sequence before a frame count as evidence up to this many bits."""
_PLAUSIBLE_LEAD = 8


class Hdlc(Layer, frozen=True, tag="HDLC"):
    """Frames lie between flags and end in a CRC, lowest byte first."""

    kind = "hdlc"
    crc: str = "CRC16-X-25"

    def __post_init__(self) -> None:
        try:
            self._crc  # noqa: B018 (building it checks the name)
        except ValueError:
            raise ValueError(f"the `crc` {self.crc!r} is not a catalogued CRC of whole bytes") from None

    @cached_property
    def _crc(self) -> Crc:
        return Crc(self.crc, byte_order="little")

    def encode(self, bits: Bits) -> Array:
        sent = whole_rows(self._crc.encode(bits), 8)[:, ::-1].ravel()
        stuffed = "".join(map(str, sent.tolist())).replace("11111", "111110")
        return bits_of("01111110" * 16 + stuffed + "01111110" * 4, 2)

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        in_stream, size = packet.extent == "stream", self._crc.size
        for inverted in (False, True)[: 1 + in_stream]:
            data, found = np.empty(len(packet.soft), np.uint8), np.empty((len(packet.soft) // _SHORTEST_BITS, 5), int)
            count, tried, plausible = _frames(windows(packet), 255 * inverted, self._crc.model, data, found)
            for position, end, start, stop, lead in found[:count].tolist():
                # Random bits seldom run on for long without seven ones or a flag.
                evidence = lead - 1 + (stop - start) / 100 - math.log2(tried)
                if len(set(np.packbits(data[start : stop - size]).tolist())) == 1:
                    continue
                yield packet.after(
                    self,
                    signs(data[start : stop - size]),
                    evidence + size,
                    position=packet.position + position * packet.stride,
                    stride=packet.stride * (end - position) / (stop - start),
                    origin=packet.position + (position - 8) * packet.stride,
                    extent="known",
                    inverted=None if packet.inverted is None else packet.inverted != inverted,
                    sync_evidence=packet.sync_evidence + evidence,
                    check_evidence=packet.check_evidence + size,
                    rivals=max(plausible, packet.rivals),
                    lead=_FLAG,
                    trailer=data[stop - size : stop].copy(),
                )

    @property
    def check(self) -> str:
        return self._crc.label


@kernel
def _lead(word: np.uint64) -> int:
    """For how many bits the window that ends in a flag repeats it, or alternates or stays level before it."""
    one, flags, earlier = np.uint64(1), word ^ word >> np.uint64(8), word >> np.uint64(8)
    training = earlier ^ earlier >> np.uint64(2)
    return min(np.int64(max(weight(~flags & flags - one), weight(~training & training - one))), _LONGEST_LEAD)  # type: ignore[return-value]


@kernel
def _frames(words: Array, inversion: int, model: CrcModel, data: Bits, found: Array) -> tuple[int, int, int]:
    """Unstuff the frames that pass their CRC into `data`. Gives their number, the candidates, and those with a lead.

    Rows of `found`: start and stop in the stream, the same in `data`, and the lead.
    """
    count = tried = plausible = size = 0
    opened = -1
    for i in range(len(words)):
        last = np.int64(words[i] & np.uint64(255)) ^ inversion
        if last | 1 != 0x7F:
            continue
        if last == 0x7E and opened >= 0 and _SHORTEST_BITS <= i - 8 - opened <= LONGEST_BITS:
            length = ones = 0
            for j in range(opened + 1, i - 7):
                bit = int((np.int64(words[j] & np.uint64(1)) ^ inversion) & 1)
                data[size + (length ^ 7)] = bit
                length += ones != 5
                ones = (ones + 1) * bit
            if length % 8 == 0 and length >= _SHORTEST_BITS:
                lead = _lead(words[opened])
                tried, plausible = tried + 1, plausible + (lead >= _PLAUSIBLE_LEAD)
                if crc_holds(data[size : size + length], model):
                    for column, value in enumerate((opened + 1, i - 7, size, size + length, lead)):
                        found[count, column] = value
                    count, size = count + 1, size + length
        opened = i if last == 0x7E else -1
    return count, tried, plausible
