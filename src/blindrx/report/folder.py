"""The files that `--out` writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from blindrx.arrays import Array
from blindrx.coding.convolutional.alignment import aligned_bits
from blindrx.coding.convolutional.match import CodeMatch
from blindrx.files import atomic, write_text
from blindrx.framing.frame import Frame
from blindrx.framing.kiss import kiss
from blindrx.report.documents import Document, label
from blindrx.report.ownership import Destination
from blindrx.results import Analysis

REPORT = "report.html"


def write_analysis(out: Destination, document: Document, analysis: Analysis, *, link: bool = True) -> None:
    from blindrx.report.annotations import annotation_files, write_annotations
    from blindrx.report.html import render_report

    arrays: dict[str, Array] = {}
    sounds: dict[str, tuple[Array, float]] = {}
    for number, signal in enumerate(analysis.signals, 1):
        own = {
            "symbols.cf32": signal.symbols,
            "soft.f32": signal.soft_bits,
            **_data_arrays(signal.soft_bits, signal.code, signal.frames),
        }
        arrays |= {f"signal-{number}.{name}": values for name, values in _present(own).items()}
        sounds |= {} if signal.audio is None else {f"signal-{number}.audio.wav": signal.audio}
    with out.replacing(document, [*arrays, *sounds, *annotation_files(analysis.recording, link), REPORT]):
        _write_arrays(out.folder, arrays)
        for name, (samples, rate) in sounds.items():
            with atomic(out.folder / name) as partial, partial.open("wb") as file:
                soundfile.write(file, samples, max(round(rate), 1), "PCM_16", format="WAV")
        write_annotations(out.folder, analysis, link=link)
        title = label(document | {"file": Path(document["file"]).name})
        write_text(out.folder / REPORT, render_report(title, analysis))


def write_code(
    out: Destination, document: Document, soft_bits: Array, match: CodeMatch | None, frames: Sequence[Frame]
) -> None:
    arrays = _present(_data_arrays(soft_bits, match, frames))
    with out.replacing(document, arrays):
        _write_arrays(out.folder, arrays)


def _present(arrays: dict[str, Array | None]) -> dict[str, Array]:
    return {name: values for name, values in arrays.items() if values is not None}


def _write_arrays(folder: Path, arrays: dict[str, Array]) -> None:
    for name, values in arrays.items():
        with atomic(folder / name) as partial:
            partial.write_bytes(np.ascontiguousarray(values).data)


def _data_arrays(soft_bits: Array | None, match: CodeMatch | None, frames: Sequence[Frame]) -> dict[str, Array | None]:
    """The code words for other decoders, the data with one bit to a byte and packed, and the frames."""
    bits = None if match is None else match.decoded_bits
    return {
        "aligned.f32": None if soft_bits is None or match is None or bits is None else aligned_bits(match, soft_bits),
        "data.u8": bits,
        "data.bin": None if bits is None else np.packbits(bits),
        "frames.kiss": np.frombuffer(kiss(frame.data for frame in frames), np.uint8) if frames else None,
    }
