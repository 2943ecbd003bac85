"""The files that `--out` writes."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import soundfile

from blindrx.arrays import Array
from blindrx.coding.match import CodeMatch
from blindrx.errors import InputError, naming
from blindrx.files import atomic, refuse_existing, write_json, write_text
from blindrx.framing.frame import Frame
from blindrx.framing.kiss import kiss
from blindrx.report.documents import RESULT_FORMAT, Document
from blindrx.results import Analysis

_RESULT, _REPORT, _UNFINISHED = "result.json", "report.html", ".blindrx-unfinished"
_OURS = re.compile(
    r"result\.json|report\.html|annotated\.sigmf-(meta|data)"
    r"|(signal-\d+\.)?(symbols\.cf32|soft\.f32|data\.u8|data\.bin|frames\.kiss)|signal-\d+\.audio\.wav"
)


def finished_result(folder: Path, run: Document) -> Document | None:
    """What an earlier run on the same input with the same options wrote here."""
    with suppress(OSError, ValueError, AttributeError):
        document = json.loads((folder / _RESULT).read_bytes())
        if document.get("format_version") == RESULT_FORMAT and document.get("run") == run:
            return dict(document)
    return None


def check_folder(folder: Path, source: Path, overwrite: bool) -> None:
    """Refuse to replace earlier results unasked, or the input at all. What an interrupted run left may go."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, not a folder")
    for path in _earlier_results(folder):
        # A link of ours may point at the input, and can be replaced without harm.
        if folder.resolve() / path.name in (source.resolve(), source.parent.resolve() / source.name):
            raise InputError(f"{source}: writing to {folder} would replace this input; choose another folder")
        refuse_existing(path, overwrite or (folder / _UNFINISHED).exists())


def write_analysis(folder: Path, document: Document, analysis: Analysis, effort: int, *, link: bool = True) -> None:
    from blindrx.report.annotations import write_annotations
    from blindrx.report.html import render_report

    with _writing(folder, document) as written:
        for number, signal in enumerate(analysis.signals, 1):
            arrays = {
                "symbols.cf32": signal.symbols,
                "soft.f32": signal.soft_bits,
                **_data_arrays(signal.code, signal.frames),
            }
            written += _write_arrays(folder, {f"signal-{number}.{name}": values for name, values in arrays.items()})
            if signal.audio is not None:
                written.append(f"signal-{number}.audio.wav")
                with atomic(folder / written[-1]) as partial, partial.open("wb") as file:
                    soundfile.write(file, signal.audio[0], max(round(signal.audio[1]), 1), "PCM_16", format="WAV")
        written += [*write_annotations(folder, analysis, link=link), _REPORT]
        write_text(folder / _REPORT, render_report(Path(document["file"]).name, analysis, effort))


def write_code(folder: Path, document: Document, match: CodeMatch | None, frames: Sequence[Frame]) -> None:
    with _writing(folder, document) as written:
        written += _write_arrays(folder, _data_arrays(match, frames))


@contextmanager
def _writing(folder: Path, document: Document) -> Iterator[list[str]]:
    """`result.json` comes last, so a folder that has it is complete. Earlier results that were not replaced go."""
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _UNFINISHED).touch()
        (folder / _RESULT).unlink(missing_ok=True)
    written: list[str] = []
    yield written
    with naming(folder):
        for path in _earlier_results(folder):
            if path.name not in written:
                path.unlink(missing_ok=True)
    write_json(folder / _RESULT, document)
    (folder / _UNFINISHED).unlink(missing_ok=True)


def _data_arrays(match: CodeMatch | None, frames: Sequence[Frame]) -> dict[str, Array | None]:
    """The data with one bit to a byte, the same packed with the first bit highest, and the frames."""
    bits = None if match is None else match.decoded_bits
    return {
        "data.u8": bits,
        "data.bin": None if bits is None else np.packbits(bits),
        "frames.kiss": np.frombuffer(kiss(frame.data for frame in frames), np.uint8) if frames else None,
    }


def _write_arrays(folder: Path, arrays: dict[str, Array | None]) -> list[str]:
    for name, values in arrays.items():
        if values is not None:
            with atomic(folder / name) as partial:
                partial.write_bytes(np.ascontiguousarray(values).data)
    return [name for name, values in arrays.items() if values is not None]


def _earlier_results(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*")) if _OURS.fullmatch(path.name)]
