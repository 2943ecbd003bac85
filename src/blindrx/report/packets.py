"""A link's packets, one under another: as bytes with the part that each plays, and as a raster of bits."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from blindrx.arrays import Array
from blindrx.framing.frame import Field
from blindrx.protocols.inference.fields import find_fields
from blindrx.protocols.link import Link

MOST_LINES, MOST_BYTES = 100, 256
_MOST_RASTER_ROWS, _MOST_RASTER_BYTES = 512, 2048


class Line(NamedTuple):
    time: float | None
    runs: list[tuple[str, str]]
    """Bytes in hex, after the kind of field that they lie in, or an empty string."""
    text: str
    remark: str


class Listing(NamedTuple):
    title: str
    total: int
    fields: Sequence[Field]
    lines: list[Line]


def listings(link: Link) -> list[Listing]:
    """Checked frames, rows, and unchecked packets. The link's own fields are those of the first of them."""
    found = []
    if link.frames:
        first = link.frames[0]
        check = (first.check, len(first.checksum)) if first.checksum else None
        fields = link.fields or find_fields([frame.data for frame in link.frames], check, True)
        remarks = ((frame.addresses, "in doubt" * bool(frame.doubts)) for frame in link.frames)
        lines = [
            _line(frame.time, frame.data, fields, ", ".join(filter(None, remark)), frame.checksum)
            for frame, remark in zip(link.frames[:MOST_LINES], remarks, strict=False)
        ]
        found.append(Listing("Checked frames", len(link.frames), fields, lines))
    if link.rows:
        fields, rows = () if found else link.fields, sorted(link.rows[:MOST_LINES], key=lambda row: row.position)
        lines = [
            _line(row.time, row.data, fields, f"{len(row.bits)} bits, x{row.count}")._replace(
                text=row.bits[: 8 * MOST_BYTES]
            )
            for row in rows
        ]
        found.append(Listing("Rows", len(link.rows), fields, lines))
    if link.packets and (packets := link.packets.packets):
        fields = (link.fields if not found else ()) or find_fields(packets, None, False)
        lines = [_line(None, packet, fields, "") for packet in packets[:MOST_LINES]]
        found.append(Listing("Unchecked packets", len(packets), fields, lines))
    return found


def _line(time: float | None, data: bytes, fields: Sequence[Field], remark: str, checksum: bytes = b"") -> Line:
    kinds = [""] * len(shown := data[:MOST_BYTES])
    for field in fields:
        if field.kind != "check":
            kinds[field.start : field.start + field.size] = [field.kind] * len(kinds[field.start :][: field.size])
    pairs = [*zip(kinds, shown, strict=True), *(("check", value) for value in checksum * (shown == data))]
    runs = [(kind, bytes(value for _, value in own).hex(" ")) for kind, own in groupby(pairs, lambda pair: pair[0])]
    return Line(time, runs + [("", "...")] * (shown != data), as_text(shown), remark)


def as_text(data: bytes) -> str:
    return "".join(chr(value) if 32 <= value < 127 else "." for value in data)


def aligned_raster(link: Link) -> Array | None:
    """A row of bits for each packet, with NaN after its end. None with too few to compare."""
    packets = [frame.data + frame.checksum for frame in link.frames] or (link.packets.packets if link.packets else ())
    packets = packets or [row.data for row in sorted(link.rows, key=lambda row: row.position)]
    if len(packets := packets[:_MOST_RASTER_ROWS]) < 3:
        return None
    width = min(max(int(np.quantile([len(packet) for packet in packets], 0.9)), 1), _MOST_RASTER_BYTES)
    raster = np.full((len(packets), 8 * width), np.nan, np.float32)
    for row, packet in zip(raster, packets, strict=True):
        row[: 8 * len(packet)] = np.unpackbits(np.frombuffer(packet[:width], np.uint8))
    return raster
