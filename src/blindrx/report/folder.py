"""The files that `--out` writes."""

import re
from pathlib import Path

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.match import CodeMatch
from blindrx.errors import InputError
from blindrx.files import atomic, refuse_existing, write_json
from blindrx.report.documents import Document
from blindrx.results import Analysis

_RESULT = "result.json"
_ARRAY_NAME = re.compile(r"(signal-\d+\.)?(symbols\.cf32|soft\.f32|data\.u8|data\.bin)")


def check_folder(folder: Path, source: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, to replace earlier results unasked, or the input at all."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, not a folder")
    for path in _earlier_results(folder):
        if source.exists() and path.samefile(source):
            raise InputError(f"{source}: writing to {folder} would replace this input; choose another folder")
        refuse_existing(path, overwrite)


def analysis_arrays(analysis: Analysis) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for number, signal in enumerate(analysis.signals, 1):
        own = {"symbols.cf32": signal.symbols, "soft.f32": signal.soft_bits, **code_arrays(signal.code)}
        arrays |= {f"signal-{number}.{name}": values for name, values in own.items() if values is not None}
    return arrays


def code_arrays(match: CodeMatch | None) -> dict[str, Array]:
    """The data with one bit to a byte, and packed with the first bit highest."""
    if match is None or match.decoded_bits is None:
        return {}
    return {"data.u8": match.decoded_bits, "data.bin": np.packbits(match.decoded_bits)}


def write_results(folder: Path, document: Document, arrays: dict[str, Array]) -> None:
    """`result.json` comes last, so a folder that has it is complete."""
    for name, values in arrays.items():
        with atomic(folder / name) as partial:
            (folder / _RESULT).unlink(missing_ok=True)
            partial.write_bytes(values.tobytes())
    for path in _earlier_results(folder):
        if path.name not in arrays:
            path.unlink()
    write_json(folder / _RESULT, document)


def _earlier_results(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*")) if path.name == _RESULT or _ARRAY_NAME.fullmatch(path.name)]
