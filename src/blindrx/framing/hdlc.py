"""HDLC: frames between flags, with a zero stuffed in after five ones, and bytes sent lowest bit first."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import Layer, Packet, bits_of, signs, whole_rows
from blindrx.framing.checksums import Crc, CrcModel, crc_holds
from blindrx.framing.repair import likely_errors
from blindrx.framing.windows import weight, windows
from blindrx.jit import kernel

LONGEST_BITS = 2**16
_SHORTEST_BITS = 48
_FLAG = bits_of("7e")
_LONGEST_LEAD = 24
"""Repeated flags or a training sequence before a frame count as evidence up to this many bits."""
_PLAUSIBLE_LEAD = 8


_REPAIRED_LEAD, _REPAIRED_BITS = 16, (112, 4096)
"""A frame is repaired only behind this many bits of flags, and from the shortest of AX.25 to so many bits."""
_REPAIRED = "It passes its CRC only with up to three of its weakest bits inverted."


class _Frame(NamedTuple):
    position: int
    end: int
    bits: Bits
    lead: int


class _Scan(NamedTuple):
    frames: list[_Frame]
    flags: Array
    """For each: the place after it, and its lead."""
    tried: int
    plausible: int
    """Of the frames that were tried, those with a lead."""


def _unexplained(scan: _Scan) -> list[list[int]]:
    """The bits from a run of flags to the next flag, where no frame passed."""
    starts, leads = scan.flags.T
    ends = np.append(starts[1:] - 8, -1)
    lengths = ends - starts
    is_left = (leads >= _REPAIRED_LEAD) & (lengths >= _REPAIRED_BITS[0]) & (lengths <= _REPAIRED_BITS[1])
    is_left &= ~np.isin(starts, [frame.position for frame in scan.frames]) if is_left.any() else False
    return list(np.column_stack([starts, ends[: len(starts)]])[is_left].tolist())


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
        for inverted in (False, True)[: 1 + (packet.extent == "stream")]:
            scan = self._scan(windows(packet), inverted)
            for frame in scan.frames:
                yield from self._packet(packet, frame, inverted, scan, 0, 0)
            for start, stop in _unexplained(scan):
                yield from self._repaired(packet, start, stop, inverted, scan)

    def _scan(self, words: Array, inverted: bool) -> _Scan:
        data, found = np.empty(len(words), np.uint8), np.empty((len(words) // _SHORTEST_BITS + 1, 5), int)
        flags = np.empty((len(words) // 7 + 1, 2), int)
        count, flag_count, tried, plausible = _frames(words, 255 * inverted, self._crc.model, data, found, flags)
        frames = [
            _Frame(position, end, data[start:stop], lead) for position, end, start, stop, lead in found[:count].tolist()
        ]
        return _Scan(frames, flags[:flag_count], tried, plausible)

    def _repaired(self, packet: Packet, start: int, stop: int, inverted: bool, scan: _Scan) -> Iterator[Packet]:
        """The frame between two flags, if it passes once a few weak bits of the channel are inverted."""
        channel, spread = packet.spread_by(())
        first, lags = max(start - 64, 0), np.array([*spread])
        # An error shortly before the frame reaches into it.
        earliest = max(start - int(lags.max()), 0)
        for tries, errors in enumerate(likely_errors(channel[earliest:stop]), 1):
            soft = packet.soft[first : stop + 8].copy()
            for error in errors:
                places = earliest + error + lags
                soft[places[(places >= start) & (places < stop)] - first] *= -1
            for frame in self._scan(windows(Packet(soft)), inverted).frames:
                moved = frame._replace(position=frame.position + first, end=frame.end + first)
                yield from self._packet(packet, moved, inverted, scan, len(errors), math.log2(tries) + 1)
                return

    def _packet(
        self, packet: Packet, frame: _Frame, inverted: bool, scan: _Scan, errors: int, cost: float
    ) -> Iterator[Packet]:
        """`cost` is that of the tries, in bits."""
        (position, end, bits, lead), size = frame, self._crc.size
        # Random bits seldom run on for long without seven ones or a flag.
        evidence = lead - 1 + len(bits) / 100 - math.log2(max(scan.tried, 1))
        if len(set(np.packbits(bits[:-size]).tolist())) > 1:
            yield packet.after(
                self,
                signs(bits[:-size]),
                evidence + size - cost,
                position=packet.position + position * packet.stride,
                stride=packet.stride * (end - position) / len(bits),
                origin=packet.position + (position - 8) * packet.stride,
                extent="known",
                inverted=None if packet.inverted is None else packet.inverted != inverted,
                sync_evidence=packet.sync_evidence + evidence,
                check_evidence=packet.check_evidence + size - cost,
                rivals=max(scan.plausible, packet.rivals),
                lead=_FLAG,
                trailer=bits[-size:].copy(),
                doubts=packet.doubts + (_REPAIRED,) * bool(errors),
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
def _frames(
    words: Array, inversion: int, model: CrcModel, data: Bits, found: Array, flags: Array
) -> tuple[int, int, int, int]:
    """Unstuff the frames that pass their CRC into `data`. Counts them, the flags, the candidates and those with a lead.

    Rows of `found`: start and stop in the stream, the same in `data`, and the lead.
    """
    count = flag_count = tried = plausible = size = 0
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
        if opened >= 0:
            flags[flag_count, 0], flags[flag_count, 1] = i + 1, _lead(words[i])
            flag_count += 1
    return count, flag_count, tried, plausible
