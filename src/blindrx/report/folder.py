"""The files that `--out` writes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile

from blindrx.arrays import Array
from blindrx.coding.convolutional.alignment import aligned_bits
from blindrx.files import atomic, write_text
from blindrx.framing.kiss import kiss
from blindrx.modulation.table import UNKNOWN
from blindrx.protocols.files import protocol_text
from blindrx.protocols.link import Link
from blindrx.report.advice import Run
from blindrx.report.documents import Document, label
from blindrx.report.ownership import Destination
from blindrx.results import Analysis
from blindrx.spool import release

REPORT = "report.html"
_BLOCK_BITS = 2**20
Parts = Iterable[Array | bytes]
"""A file's content."""


def write_analysis(out: Destination, document: Document, analysis: Analysis, run: Run, *, link: bool = True) -> None:
    from blindrx.report.annotations import annotation_files, write_annotations
    from blindrx.report.html import render_report

    contents: dict[str, Parts] = {}
    sounds: dict[str, tuple[Array, float]] = {}
    for number, signal in enumerate(analysis.signals, 1):
        if signal.symbols is not None and signal.soft_bits is not None:
            # A rate per sample would be wrong for the next recording.
            rate = signal.symbol_rate if analysis.sample_rate else None
            own = _link_files(signal, [burst.bit_start for burst in signal.bursts], signal.modulation, rate)
            own = {"symbols.cf32": [signal.symbols], "soft.f32": [signal.soft_bits], **own}
            contents |= {f"signal-{number}.{name}": parts for name, parts in own.items()}
        sounds |= {} if signal.audio is None else {f"signal-{number}.audio.wav": signal.audio}
    with out.replacing(document, [*contents, *sounds, *annotation_files(analysis.recording, link), REPORT]):
        _write(out.folder, contents)
        for name, (samples, rate) in sounds.items():
            with atomic(out.folder / name) as partial, partial.open("wb") as file:
                soundfile.write(file, samples, max(round(rate), 1), "PCM_16", format="WAV")
        write_annotations(out.folder, analysis, link=link)
        title = label(document | {"file": Path(document["file"]).name})
        write_text(out.folder / REPORT, render_report(title, analysis, document, run))


def write_link(out: Destination, document: Document, link: Link) -> None:
    contents = _link_files(link, [0], UNKNOWN, None)
    with out.replacing(document, contents):
        _write(out.folder, contents)


def _write(folder: Path, contents: dict[str, Parts]) -> None:
    for name, parts in contents.items():
        with atomic(folder / name) as partial, partial.open("wb") as file:
            file.writelines(part if isinstance(part, bytes) else np.ascontiguousarray(part).data for part in parts)


def protocol_file(link: Link, modulation: str, symbol_rate: float | None) -> str:
    """An unknown modulation is no hint, and a pulse code has its own times."""
    layers = [found.layer for found in link.layers if found.layer]
    remarks = [
        f"Left out, since a file cannot hold it: {x.description}."
        for x in link.layers
        if x.kind != "labelling" and not x.layer
    ]
    hints = None if modulation == UNKNOWN else modulation, None if link.rows else symbol_rate
    return protocol_text(link.protocol, layers, *hints, remarks)


def _link_files(link: Link, starts: Sequence[int], modulation: str, symbol_rate: float | None) -> dict[str, Parts]:
    """`starts` are those of the bursts, in the soft bits."""
    assert link.soft_bits is not None
    files: dict[str, Parts] = {"protocol.toml": [protocol_file(link, modulation, symbol_rate).encode()]}
    if link.code and (bits := link.decoded_bits) is not None:
        aligned = aligned_bits(link.code, link.soft_bits)
        files |= {"aligned.f32": [aligned], "data.u8": [bits], "data.bin": [np.packbits(bits)]}
    else:
        files["bits.txt"] = _lines_of_bits(link.soft_bits, starts)
    if link.undone_bits is not None:
        files["payload.bin"] = [np.packbits(link.undone_bits)]
    if link.rows:
        files["rows.txt"] = [f"{row.bits}\n".encode() for row in link.rows]
    if link.frames:
        files["frames.kiss"] = [kiss(frame.data for frame in link.frames)]
    return files


def _lines_of_bits(soft_bits: Array, starts: Sequence[int]) -> Iterator[Array | bytes]:
    """A line of 0 and 1 for each burst, which Universal Radio Hacker opens as plain bits."""
    for first, last in pairwise([*starts, len(soft_bits)]):
        for start in range(first, last, _BLOCK_BITS):
            yield (soft_bits[start : min(start + _BLOCK_BITS, last)] < 0) + np.uint8(ord("0"))
            release(soft_bits)
        yield b"\n"
