"""Opening recordings, and writing the simulator's."""

import math
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import ArrayLike

from blindrx.arrays import Array
from blindrx.errors import InputError, naming
from blindrx.files import atomic
from blindrx.recording.recording import BLOCK_SAMPLES, Recording

Source = str | os.PathLike[str] | ArrayLike
_RAW_SUFFIXES = (".cf32", ".cfile", ".fc32", ".complex")


def open_recording(source: Source, sample_rate: float | None = None) -> Recording:
    """A file or a 1-D array. `sample_rate` overrides what the file says."""
    if sample_rate is not None and not 0 < sample_rate < math.inf:
        raise InputError(f"the sample rate must be a positive number of Hz, not {sample_rate}")
    if not isinstance(source, str | os.PathLike):
        return _checked(_from_array(np.asarray(source)), sample_rate)
    path = Path(source)
    with naming(source, soundfile.LibsndfileError):
        with path.open("rb") as file:
            if not file.read(1):
                raise InputError("the file is empty")
        if path.suffix.lower() in _RAW_SUFFIXES:
            return _checked(_from_raw(path), sample_rate)
        return _checked(_from_audio(path), sample_rate)


def _checked(recording: Recording, sample_rate: float | None) -> Recording:
    starts = range(0, recording.length, BLOCK_SAMPLES)
    if not starts:
        raise InputError("there are no samples")
    if not any(np.isfinite(recording.source(s, min(s + BLOCK_SAMPLES, recording.length))).any() for s in starts):
        raise InputError("every sample is NaN or infinite")
    return replace(recording, sample_rate=sample_rate or recording.sample_rate)


def _from_array(samples: Array) -> Recording:
    if samples.ndim != 1 or samples.dtype.kind not in "iufc":
        raise InputError(f"samples must be a 1-D real or complex array, not {samples.dtype} {samples.shape}")
    return Recording(lambda start, stop: samples[start:stop], len(samples), None)


def _from_raw(path: Path) -> Recording:
    return Recording(
        lambda start, stop: np.fromfile(path, "<c8", stop - start, offset=8 * start),
        path.stat().st_size // 8,
        None,
    )


def _from_audio(path: Path) -> Recording:
    info = soundfile.info(path)
    if info.channels > 2:
        raise InputError(f"has {info.channels} channels; a recording has one (audio) or two (I and Q)")

    def read(start: int, stop: int) -> Array:
        with naming(path, soundfile.LibsndfileError):
            frames = soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)[0]
        return np.asarray(frames.view(np.complex64 if info.channels == 2 else np.float32)[:, 0])

    return Recording(read, info.frames, info.samplerate)


def write_recording(path: Path, samples: Array, sample_rate: float) -> None:
    """Complex samples as cf32, or as a two-channel float WAV; real samples as a mono WAV."""
    suffix = path.suffix.lower()
    with atomic(path) as partial:
        if suffix in _RAW_SUFFIXES and np.iscomplexobj(samples):
            samples.astype("<c8").tofile(partial)
        elif suffix != ".wav":
            raise InputError("the name must end in .wav, or in .cf32 for IQ samples")
        elif sample_rate != round(sample_rate) or sample_rate >= 2**31:
            raise InputError(f"a WAV file cannot state the sample rate {sample_rate}")
        else:
            frames = np.column_stack([samples.real, samples.imag]) if np.iscomplexobj(samples) else samples
            with partial.open("wb") as file:
                soundfile.write(file, frames / (1.01 * np.abs(frames).max()), round(sample_rate), "FLOAT", format="WAV")
