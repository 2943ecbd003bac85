"""Samples without a header, and the names that recorders give their types."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from blindrx.arrays import Array
from blindrx.errors import InputError, naming
from blindrx.recording.recording import Recording, from_channels
from blindrx.spool import release

DATATYPES = {
    **dict.fromkeys(("cf32", "fc32", "cfile", "complex"), "cf32_le"),
    **dict.fromkeys(("cf64", "fc64"), "cf64_le"),
    **dict.fromkeys(("cs32", "ci32", "sc32"), "ci32_le"),
    **dict.fromkeys(("cs16", "ci16", "sc16", "c16", "complex32s"), "ci16_le"),
    **dict.fromkeys(("cs8", "ci8", "sc8", "c8", "complex16s"), "ci8"),
    **dict.fromkeys(("cu16", "complex32u"), "cu16_le"),
    **dict.fromkeys(("cu8", "uc8", "complex16u"), "cu8"),
    "rf32": "rf32_le",
    "rs16": "ri16_le",
}
"""File endings and format names, with their SigMF datatypes."""
SATDUMP_FORMATS = {"f32": "cf32", "s16": "cs16", "s8": "cs8", "u8": "cu8"}
"""Endings of SatDump's older basebands. Other programs use them for audio and for soft bits."""


@dataclass(frozen=True)
class RawSamples:
    """A reader of (samples, channels). The samples lie in runs, between which there may be headers."""

    data: Path | Array
    """A file, or its bytes."""
    datatype: str
    runs: tuple[tuple[int, int], ...]
    """The byte offset and the number of samples of each."""
    channels: int = 1

    def __call__(self, start: int, stop: int) -> Array:
        component, width = layout(self.datatype, self.channels)
        parts = [np.zeros(0, component)]
        for offset, count in self.runs:
            if start < count and stop > 0:
                first = max(start, 0)
                parts.append(
                    self._read(
                        component, (min(stop, count) - first) * width, offset + first * width * component.itemsize
                    )
                )
            start, stop = start - count, stop - count
        with np.errstate(over="ignore", invalid="ignore"):
            values = (parts[1] if len(parts) == 2 else np.concatenate(parts)).astype(np.float32, copy=False)
        if component.kind == "u":
            # The RTL2832's zero lies a little below the middle. Elsewhere the difference does not matter.
            values -= np.float32(2 ** (8 * component.itemsize - 1) - 0.6)
        return (values.view(np.complex64) if self.datatype[0] == "c" else values).reshape(-1, self.channels)

    def _read(self, component: np.dtype[np.generic], count: int, offset: int) -> Array:
        if not isinstance(self.data, Path):
            values = np.frombuffer(self.data, component, count, offset).copy()
            release(self.data)
            return values
        with naming(self.data):
            values = np.fromfile(self.data, component, count, offset=offset)
            if len(values) < count:
                raise InputError("the file became shorter while it was read")
        return values


def open_raw(path: Path, datatype: str, channel: int | None, header_bytes: int = 0) -> Recording:
    length = (path.stat().st_size - header_bytes) // sample_bytes(datatype)
    recording = from_channels(RawSamples(path, datatype, ((header_bytes, length),)), length, channel)
    return replace(recording, plain_file=None if header_bytes else (path, datatype))


def datatype_of(format: str) -> str:
    """From a name that `--format` takes."""
    layout(datatype := DATATYPES.get(format.lower(), format.lower()))
    return datatype


def layout(datatype: str, channels: int = 1) -> tuple[np.dtype[np.generic], int]:
    """The type of one number, and how many numbers make a sample of all channels."""
    parsed = re.fullmatch(r"([cr])(f32|f64|[iu](?:8|16|32))(_le|_be)?", datatype)
    if parsed is None:
        raise InputError(f"{datatype!r} is not a SigMF datatype, such as cf32_le or ci16_be")
    kind, number, order = parsed.groups()
    component = np.dtype(f"{'>' if order == '_be' else '<'}{number[0]}{int(number[1:]) // 8}")
    return component, channels * (2 if kind == "c" else 1)


def sample_bytes(datatype: str, channels: int = 1) -> int:
    component, width = layout(datatype, channels)
    return component.itemsize * width
