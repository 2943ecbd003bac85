"""The checksum of aligned packets: a CRC from the catalogue, a CRC of any polynomial, a sum, or a parity.

Evidence is in bits, net of every origin, checksum and length that was tried. Repeats of a packet count once.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import anycrc
import numpy as np
from msgspec.structs import replace

from blindrx.arrays import Array
from blindrx.coding.layer import Layer, packed
from blindrx.framing.checksums import Checksum, Crc, Sum
from blindrx.framing.lengths import FixedLength, LengthField
from blindrx.protocols.inference.algebra import as_integer
from blindrx.protocols.inference.crc_polynomial import Divisor, common_divisors, order_count
from blindrx.protocols.inference.origins import Aligned, Origin, likely_origins

_POPULAR = "CRC16-CMS CRC16-X-25 CRC16-IBM-3740 CRC16-XMODEM CRC16-KERMIT CRC16-ARC CRC16-MODBUS CRC16-SPI-FUJITSU"
_POPULAR += " CRC16-EN-13757 CRC32-ISO-HDLC CRC32-ISCSI CRC8-SMBUS CRC8-MAXIM-DOW CRC8-NRSC-5"
"""Those of common radio chips and sensors. They share four fifths of the prior."""
_USUAL_NAMES = {anycrc.aliases.get(name, name): name for name in _POPULAR.split()}
_MOST_PACKETS, _MOST_ORIGINS, _SOLVED_ORIGINS = 16, 16, 256
_LONGEST_BITS, _ANY_PHASE_BITS = 2304, 1024
_SHORTEST_BITS = 24
_MOST_LENGTHS = 12
_END_SLACK = 8
"""Bits that may follow the check in a row."""


class Check(NamedTuple):
    origin: Origin
    length: Layer | None
    """None leaves it to the checksum."""
    checksum: Checksum
    evidence: float
    distinct: int
    """How many different packets pass."""
    is_settled: bool = True
    """Whether the checksum's constants show the origin, where another would give other bytes."""
    is_usual: bool = True
    """Whether those constants are zeros, ones or in the catalogue."""

    @property
    def layers(self) -> tuple[Layer, ...]:
        return (*self.origin.layers, *filter(None, [self.length]), self.checksum)


def find_check(packets: Aligned, origins: Sequence[Origin], effort: int) -> Check | None:
    """The one with most evidence, which may still be too little."""
    bits, room = packets.bits[:_MOST_PACKETS, : _LONGEST_BITS * effort], packets.room[:_MOST_PACKETS]
    packets = Aligned(packets.soft[: len(bits), : bits.shape[1]], np.minimum(room, bits.shape[1]), packets.is_rows)
    phases = {(origin.start % 8, origin.lsb_first): origin for origin in reversed(origins) if not origin.scrambler}
    likeliest = origins[: _MOST_ORIGINS * effort]
    found = [*_catalogued(packets, likeliest), *_sums(packets, list(dict.fromkeys([*likeliest, *phases.values()])))]
    # A short CRC also passes where its polynomial is a factor of a longer one.
    if len(bits) >= 3 and origins and not any(check.evidence > 48 and check.checksum.size > 8 for check in found):
        found += _any_crc(packets, origins, effort)
    return max(found, key=lambda check: check.evidence, default=None)


def check_of_rows(rows: Sequence[Array], effort: int) -> Check | None:
    """Of soft bits that end where their check does, or nearly. Rows of the commonest length are compared."""
    lengths = Counter(len(row) for row in rows)
    usual = max(lengths, key=lambda length: (lengths[length], length), default=0)
    if usual < _SHORTEST_BITS:
        return None
    alike = {(row[:usual] < 0).tobytes(): row[:usual] for row in rows if 0 <= len(row) - usual <= 2}
    packets = Aligned(np.stack([*alike.values()]), np.full(len(alike), usual), is_rows=True)
    return find_check(packets, likely_origins(packets, effort), effort)


@cache
def _catalogue() -> dict[Crc, float]:
    """Each with -log2 of its prior. The usual byte order of a reflected CRC is little, and of others big."""
    crcs = [
        Crc(_USUAL_NAMES.get(name, name)) for name, model in anycrc.models.items() if model.width in (8, 16, 24, 32)
    ]
    shares = {crc: 0.8 / len(_USUAL_NAMES) if crc.name in _POPULAR.split() else 0.15 / len(crcs) for crc in crcs}
    shares[Crc(width=8, polynomial=0x31)] = 0.05
    return {
        replace(crc, byte_order=order): -math.log2(share * (0.25 + 0.5 * ((order == "little") == crc.model.reflected)))
        if crc.size > 8
        else -math.log2(share)
        for crc, share in shares.items()
        for order in ("big", "little")[: 1 + (crc.size > 8)]
    }


def _catalogued(packets: Aligned, origins: Sequence[Origin]) -> Iterator[Check]:
    """Two packets screen each origin and CRC, and all of them judge those that pass."""
    data, width = [origin.data(packets.bits) for origin in origins], packets.bits.shape[1] + 8
    screened = np.array([np.pad(own[:2], ((0, 0), (0, width - own.shape[1]))) for own in data], np.uint8)
    for crc, cost in _catalogue().items() if origins else ():
        if crc.size == 8 and len(packets.bits) < 3 and not packets.is_rows:
            continue
        marks = crc.passing(screened.reshape(-1, width)).reshape(len(origins), -1, width // 8 + 1)
        # A byte's worth of check passes somewhere in any packet.
        hits = marks.sum(axis=1) >= (marks.shape[1] if crc.size == 8 and not packets.is_rows else 1)
        for index in np.flatnonzero(hits[:, 2:].any(axis=1)).tolist():
            yield from _weighed(packets, origins[index], data[index], crc, crc.passing(data[index]), cost)


def _sums(packets: Aligned, origins: Sequence[Origin]) -> Iterator[Check]:
    """With a constant of 0 or all ones, or with any that the packets share."""
    kinds = [Sum("add"), Sum("subtract"), Sum("xor"), Sum("add", 16), Sum("add", 16, byte_order="little")]
    kinds += [
        Sum("add", 4, unit=4),
        Sum("subtract", 4, unit=4),
        Sum("xor", 4, unit=4),
        Sum("xor", 1, unit=1),
    ] * packets.is_rows
    for origin in origins:
        data = origin.data(packets.bits)
        for kind in kinds:
            constants, ones = kind.constants(data), 2**kind.size - 1
            shared = np.count_nonzero(constants[:, None] == constants[:2], axis=0).max(axis=0, initial=0)
            lengths = np.arange(constants.shape[1]) * kind.unit + kind.size
            # Where the packets are still alike, any sum is shared.
            varied = np.maximum.accumulate((data != data[0]).any(axis=0))[lengths - kind.size - 1]
            ends = np.flatnonzero((2 * shared > len(data)) & (shared > 2) & varied)[-2:]
            fitted = {int(np.median(constants[:, end])) for end in ends.tolist()}
            plain = {0, ones} if packets.is_rows or np.ptp(packets.room) else set()
            for constant in fitted | plain:
                cost = math.log2(len(kinds)) + (2 if constant in (0, ones) else 1 + kind.size)
                yield from _weighed(packets, origin, data, replace(kind, init=constant), constants == constant, cost)


def _weighed(
    packets: Aligned, origin: Origin, data: Array, checksum: Checksum, marks: Array, cost: float
) -> Iterator[Check]:
    """`marks` is (packets, counts): whether the check follows that many of its units. The length has to be paid for."""
    ends = np.arange(marks.shape[1]) * checksum.step + checksum.size
    left = (packets.room - origin.start)[:, None] - ends
    marks = marks & (left >= 0) & (ends >= _SHORTEST_BITS) & ((left <= _END_SLACK) | (not packets.is_rows))
    # Zeros pass many checks at every length, before the data and after a check that passes.
    marks &= ends > (data != data[:, :1]).argmax(axis=1)[:, None] + 1
    marks[:, 1:] &= ~marks[:, :-1] | packets.is_rows | isinstance(checksum, Sum)
    passing = marks.any(axis=1)
    if 2 * np.count_nonzero(passing) < min(len(marks), _MOST_PACKETS // 2) or marks.sum(axis=1).min() > _MOST_LENGTHS:
        return
    anywhere = math.log2(max(packets.room.max() // 8, 2))
    prices = np.log2(2 * (left.clip(0) + 1) ** 1.5) if packets.is_rows else np.where(left < 32, 3, anywhere + 1)
    commonest, every = len(ends) - 1 - int(marks.sum(axis=0)[::-1].argmax()), np.arange(len(marks))
    own = np.where(marks, prices, np.inf).argmin(axis=1)
    options: list[tuple[Layer | None, Array, float]] = [
        (
            FixedLength(int(ends[commonest])),
            np.full(len(marks), commonest),
            prices[marks[:, commonest], commonest].min(),
        )
    ]
    if not packets.is_rows:
        options.append((None, own, prices[every, own][passing].sum()))
        for place, value in enumerate(np.packbits(data[:, :24], axis=1).T.astype(int)):
            for add in {
                int(ends[end]) // 8 - int(value[passing.argmax()])
                for end in np.flatnonzero(marks[passing.argmax()])[:_MOST_LENGTHS]
            }:
                if -1 <= add <= 8:
                    price = 2.5 if not place and add in (1, 1 + checksum.size // 8) else 6.5
                    counts = (value + add - checksum.size // 8).clip(0, len(ends) - 1)
                    options.append((LengthField(start=8 * place, add=add), counts, price))
    for length, counts, price in options:
        if 2 * np.count_nonzero(marks[every, counts]) < np.count_nonzero(passing):
            continue
        passed = [data[i, : ends[count]] for i, count in enumerate(counts.tolist()) if marks[i, count]]
        distinct = list(
            {packet.tobytes(): packet for packet in passed if packet[:-1].min() < packet[:-1].max()}.values()
        )
        choosing = math.log2(math.comb(len(marks), len(passed))) + 2 * (len(passed) < len(marks))
        evidence = len(distinct) * _unpredictable_bits(distinct, checksum) - cost - price - origin.cost - choosing
        yield Check(origin, length, checksum, float(evidence), len(distinct))


def _unpredictable_bits(packets: Sequence[Array], checksum: Checksum) -> float:
    """A slowly changing reading can pass for a sum, so a sum counts only as far as its values are spread."""
    if len(packets) < 3 or not isinstance(checksum, Sum):
        return checksum.size
    fields = np.stack([checksum.in_order(packet[-checksum.size :]) for packet in packets])
    values, size = np.sort(packed(fields.ravel(), checksum.size).astype(int)), 2**checksum.size
    spread = size - np.diff(values, append=values[0] + size).max()
    return float(min(checksum.size, math.log2(2 * spread + 1), np.ptp(fields, axis=0).sum() + 1))


def _any_crc(packets: Aligned, origins: Sequence[Origin], effort: int) -> Iterator[Check]:
    room = min(int(np.sort(packets.room)[-3]), int(np.median(packets.room)))
    distinct = np.sort(np.unique(np.packbits(packets.bits[:, :room], axis=1), axis=0, return_index=True)[1])
    distinct = distinct[np.argsort(packets.room[distinct] < room, kind="stable")]
    bits, rooms = packets.bits[distinct], packets.room[distinct]
    varied = np.flatnonzero((bits != bits[0]).mean(axis=0) > 0.2)
    if len(bits) < 3 or not len(varied):
        return
    ends = np.arange(room - _END_SLACK if packets.is_rows else varied[0] + 16, room + 1)
    ends = ends[(ends <= _ANY_PHASE_BITS * effort) | (ends > room - 64) | (ends % 8 == origins[0].start % 8)]
    # A header that the CRC does not cover may vary too.
    skips = (0, 8, 16, 32)[: 2 * effort - 1]
    tries = math.log2(max(len(ends), 1) * order_count(effort) * len(skips))
    for skip in skips:
        first = varied[0] + skip if skip else 0
        divisors = sorted(common_divisors(bits, rooms, int(first), ends, effort), key=lambda one: -one.evidence)
        for divisor in divisors[:4]:
            yield from _solved(packets, origins, divisor, int(first), tries)


def _solved(packets: Aligned, origins: Sequence[Origin], divisor: Divisor, first: int, tries: float) -> Iterator[Check]:
    """The origin under which the start value and final XOR are the usual ones. Any other needs constants of its own."""
    width, usual = divisor.polynomial.bit_length() - 1, packets.bits[packets.room >= divisor.end]
    ones, polynomial = 2**width - 1, divisor.polynomial ^ 1 << width
    listed = {
        (model.refin, model.init, model.xorout): _USUAL_NAMES.get(name, name)
        for name, model in anycrc.models.items()
        if (model.width, model.poly) == (width, polynomial) and model.refin == model.refout
    }
    first_change = int(((usual[:, : divisor.end] != usual[0, : divisor.end]).mean(axis=0) > 0.2).argmax())
    fitting = [
        origin
        for origin in origins
        if origin.start <= first_change
        and (
            not (divisor.end - width - origin.start) % 8
            or (packets.is_rows and not origin.lsb_first + divisor.reflected)
        )
        and not (origin.lsb_first and width % 8)
    ]
    scores: dict[tuple[Origin, Crc], float] = {}
    for origin in fitting[:_SOLVED_ORIGINS]:
        reflected, skip = divisor.reflected != origin.lsb_first, max(first - origin.start, 0) // 8 * 8
        data = origin.data(usual[:1])[0, skip : divisor.end - origin.start]
        order: Any = "little" if reflected != divisor.swapped and width > 8 else "big"
        # Behind a shorter message, any bits that are sums of its own would pass for a CRC.
        for init in {0, ones, *(init for _, init, _ in listed)} if len(data) >= 2 * width else ():
            crc = Crc("", width, polynomial, init, reflected, byte_order=order, skip=skip)
            xorout = as_integer(crc.in_order(crc.field(data[:-width]) ^ data[-width:]))
            name = listed.get((reflected, init, xorout))
            crc = Crc(name, byte_order=order, skip=skip) if name else replace(crc, xorout=xorout)
            scores[origin, crc] = origin.cost + (1 if name else 3 if {init, xorout} <= {0, ones} else width + 4)
    if scores:
        origin, crc = min(scores, key=scores.__getitem__)
        shares = {key: 2 ** (scores[origin, crc] - score) for key, score in scores.items()}
        alike = sum(share for (other, _), share in shares.items() if _same_bytes(origin, other))
        evidence = divisor.evidence - tries - min(scores[origin, crc] - width, 0) - 0.01 * scores[origin, crc]
        settled = alike > 0.9 * sum(shares.values())
        is_usual = scores[origin, crc] - origin.cost < width
        # Coded bits are multiples of polynomials too, which have any degree.
        if is_usual or width % 8 == 0:
            length = FixedLength(divisor.end - origin.start)
            yield Check(origin, length, crc, evidence, divisor.spare_packets + 2, settled, is_usual)


def _same_bytes(one: Origin, other: Origin) -> bool:
    """Apart from fixed ones at the start."""
    return one[1:4] == other[1:4] and (one.start == other.start or one.scrambler is None)
