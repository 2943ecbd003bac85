"""The parts that bytes play across packets: fixed, counting, giving the length, or checking."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindrx.arrays import Array
from blindrx.dsp.segmentation import runs
from blindrx.framing.checksums import Checksum
from blindrx.framing.frame import Field
from blindrx.protocols.link import Link

_FEWEST_PACKETS, _MOST_PACKETS = 3, 256
_USUAL_SHARE = 0.8
"""Of the packets, where some may be damaged or missed."""


def with_fields(link: Link) -> Link:
    """Of its frames, or else of its rows or packets."""
    last = link.layers[-1].layer if link.layers else None
    check = (last.label, -(-last.size // 8)) if link.frames and isinstance(last, Checksum) else None
    rows = [row.data for row in sorted(link.rows, key=lambda row: row.position)]
    packets = [frame.data for frame in link.frames] or rows or (link.packets.packets if link.packets else ())
    return replace(link, fields=find_fields(packets, check, bool(link.frames)))


def find_fields(packets: Sequence[bytes], check: tuple[str, int] | None, is_checked: bool) -> tuple[Field, ...]:
    """From packets in the order sent, without their check. `check` is its name and size in bytes."""
    distinct = list(dict.fromkeys(packets))[:_MOST_PACKETS]
    lengths = np.array([len(packet) for packet in distinct])
    fields: list[Field] = []
    if len(distinct) >= _FEWEST_PACKETS and lengths.min():
        columns = np.array([np.frombuffer(packet[: lengths.min()], np.uint8) for packet in distinct], np.int64).T
        usual = np.median(columns, axis=1).astype(int)
        fixed = (columns == usual[:, None]).mean(axis=1) >= (1 if is_checked else _USUAL_SHARE)
        for field in (*(_lengths(columns, lengths) if is_checked else ()), *_counters(columns)):
            if not any(
                abs(other.start - field.start) < 2 and other.start + other.size > field.start for other in fields
            ):
                fields.append(field)
                fixed[field.start : field.start + field.size] = False
        fields += [Field("fixed", a, b - a, usual[a:b].astype(np.uint8).tobytes().hex()) for a, b in runs(fixed - 1)]
    if check and len(distinct):
        fields.append(Field("check", -check[1] if np.ptp(lengths) else int(lengths[0]), check[1], check[0]))
    return tuple(sorted(fields, key=lambda field: (field.start < 0, field.start)))


def _lengths(columns: Array, lengths: Array) -> Iterator[Field]:
    extras = lengths - columns
    for start in np.flatnonzero((np.ptp(extras, axis=1) == 0) & (np.ptp(lengths) > 0)).tolist():
        yield Field("length", start, 1, f"the packet has this many bytes {extras[start, 0]:+d}")


def _counters(columns: Array) -> Iterator[Field]:
    """A byte that mostly goes up by one step. It has a high byte if a neighbour takes its carry, and only that."""
    steps = np.diff(columns) % 256
    usual = np.median(steps, axis=1).astype(int)
    agreeing = np.count_nonzero(steps == usual[:, None], axis=1)
    counting = (usual > 0) & (agreeing >= 0.6 * steps.shape[1]) & (agreeing >= np.where(usual == 1, 3, 5))
    for low in np.flatnonzero(counting & (steps > 0).all(axis=1)).tolist():
        carries = np.diff(columns[low]) < 0
        highs = [i for i in (low - 1, low + 1) if 0 <= i < len(steps) and carries.any() and (steps[i] == carries).all()]
        order = "" if not highs else ", high byte first" if highs[0] < low else ", low byte first"
        yield Field("counter", min([low, *highs[:1]]), 1 + bool(highs), f"in steps of {usual[low]}{order}")
