"""WAV, FLAC, Ogg and whatever else libsndfile reads, including the WAV files of crashed recorders."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from blindrx.arrays import Array
from blindrx.errors import naming
from blindrx.recording.recording import Recording, from_channels

SUFFIXES = ("wav", "wave", "rf64", "w64", "flac", "ogg", "oga", "opus", "mp3", "aiff", "aif")
_SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_MOST_CHUNKS = 256


@dataclass(frozen=True)
class _Frames:
    path: Path
    offset: int = 0
    """Where the samples begin, if the header is not to be believed."""
    raw: dict[str, Any] | None = None

    def __call__(self, start: int, stop: int) -> Array:
        with naming(self.path, soundfile.LibsndfileError), _Tail(self.path, self.offset) as file:
            source = file if self.raw else file.fileno()
            options = self.raw or {"closefd": False}
            return np.asarray(
                soundfile.read(source, start=start, stop=stop, dtype="float32", always_2d=True, **options)[0]
            )


class _Tail(io.FileIO):
    """A file that seems to begin at `offset`."""

    def __init__(self, path: Path, offset: int) -> None:
        super().__init__(path)
        self._offset = offset
        self.seek(0)

    def seek(self, position: int, whence: int = 0, /) -> int:
        return super().seek(position + self._offset * (whence == 0), whence) - self._offset

    def tell(self) -> int:
        return super().tell() - self._offset


def open_audio(path: Path, channel: int | None, iq: bool | None) -> Recording:
    with path.open("rb", buffering=0) as file:
        with soundfile.SoundFile(file.fileno(), closefd=False) as info:
            length, rate, channels, subtype = info.frames, info.samplerate, info.channels, info.subtype
        frames, notes, center, time = _Frames(path), (), None, None
        file.seek(0)
        chunks = {name: start for name, start, _ in _chunks(file, 12)} if file.read(4) in (b"RIFF", b"RF64") else {}
        if b"data" in chunks and subtype in _SAMPLE_BYTES:
            start, step, size = chunks[b"data"], channels * _SAMPLE_BYTES[subtype], path.stat().st_size
            end = start + length * step
            after = list(_chunks(file, end + end % 2))
            if size - end > step and not (after and after[-1][1] + after[-1][2] <= size):
                layout = {
                    "format": "RAW",
                    "subtype": subtype,
                    "samplerate": rate,
                    "channels": channels,
                    "endian": "LITTLE",
                }
                frames, length = _Frames(path, start, layout), (size - start) // step
                notes = ("The WAV header states too short a length, so the file was read to its end.",)  # type: ignore[assignment]
        if b"auxi" in chunks:
            file.seek(chunks[b"auxi"])
            center, time = _auxi(file.read(36))
    recording = from_channels(frames, length, channel, iq)
    return replace(recording, sample_rate=rate, center_frequency=center, start_time=time, notes=notes + recording.notes)


def _chunks(file: BinaryIO, position: int) -> Iterator[tuple[bytes, int, int]]:
    """Name, start and length of successive RIFF chunks, for as long as they look like chunks."""
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        header = file.read(8)
        if len(header) < 8 or not header[:4].replace(b" ", b"").replace(b"_", b"").isalnum():
            return
        length = int.from_bytes(header[4:], "little")
        yield header[:4], position + 8, length
        position += 8 + length + length % 2


def _auxi(chunk: bytes) -> tuple[float | None, datetime | None]:
    """SpectraVue's layout: start and stop as Windows SYSTEMTIMEs, then the centre frequency.

    SDR Console puts XML in a chunk of the same name, which makes no valid date.
    """
    with suppress(struct.error, ValueError):
        year, month, _, day, hour, minute, second, millisecond, frequency = struct.unpack("<8H16xI", chunk)
        time = datetime(year, month, day, hour, minute, second, 1000 * millisecond) if year else None
        return float(frequency) or None, time
    return None, None
