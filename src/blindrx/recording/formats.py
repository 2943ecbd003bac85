"""Opening whatever an SDR user has: an array, a file of any usual format, or a pipe."""

import math
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import ArrayLike

from blindrx.arrays import Array
from blindrx.errors import InputError, naming
from blindrx.recording import audio
from blindrx.recording.captures import Capture
from blindrx.recording.names import SATDUMP, NameFacts, read_name
from blindrx.recording.precedence import with_name, with_options
from blindrx.recording.raw import DATATYPES, SATDUMP_FORMATS, datatype_of, open_raw
from blindrx.recording.recording import BLOCK_SAMPLES, Recording, from_channels
from blindrx.recording.sdriq import open_sdriq
from blindrx.recording.sigmf_containers import ARCHIVES, COLLECTION, DATA, META, partner, recording_names
from blindrx.recording.sigmf_files import open_sigmf

Source = str | os.PathLike[str] | ArrayLike
_SIGMF = (META, DATA, *ARCHIVES)
_FORMAT_HINT = "pass --format with cf32, cf64, cs16, cs8, cu8, or rf32 or rs16 for audio"


def open_recording(
    source: Source,
    sample_rate: float | None = None,
    *,
    center_frequency: float | None = None,
    format: str | None = None,
    channel: int | None = None,
    iq: bool | None = None,
    name: str | None = None,
) -> Recording:
    """Options override a file's metadata, and that overrides its name. `channel` counts from 0.

    `iq` says whether two channels are I and Q, or audio. `name` is one of `recordings_in(source)`.
    """
    if name is not None and not (
        isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith((*ARCHIVES, COLLECTION))
    ):
        raise InputError(f"recording={name!r} needs a SigMF archive or collection")
    if not isinstance(source, str | os.PathLike):
        return _checked(with_options(_from_array(np.asarray(source), channel, iq), sample_rate, center_frequency))
    path = Path(source)
    with naming(source, soundfile.LibsndfileError):
        facts = read_name(path.stem if name is None else Path(name).name)
        if format is None and path.name.lower().endswith((*_SIGMF, COLLECTION)):
            recording = open_sigmf(path, name, channel, iq)
        else:
            recording = _from_file(path, format, channel, facts if iq is None else replace(facts, iq=iq))
        given = {"rate_given": sample_rate is not None, "center_given": center_frequency is not None}
        return _checked(with_options(with_name(recording, facts, **given), sample_rate, center_frequency))


def recordings_in(path: str | os.PathLike[str]) -> list[str]:
    """The names of the recordings in a SigMF archive or collection, for `analyze`. Other files have none."""
    with naming(path):
        return recording_names(Path(path))


def is_recording(path: Path) -> bool:
    """Whether a file in a folder is one to analyse. Of a SigMF pair, only the metadata is."""
    if path.suffix.lower() == DATA:
        return not partner(path).exists()
    endings = (*DATATYPES, *audio.SUFFIXES, "npy", "raw", "iq", "sdriq")
    return path.name.lower().endswith(_SIGMF) or path.suffix[1:].lower() in endings or is_satdump_baseband(path)


def is_satdump_baseband(path: Path) -> bool:
    """Its ending alone could be that of audio or of soft bits."""
    return path.suffix[1:].lower() in SATDUMP_FORMATS and re.search(SATDUMP, path.stem.lower()) is not None


def _from_file(path: Path, format: str | None, channel: int | None, facts: NameFacts) -> Recording:
    with path.open("rb") as file:
        head = file.read(12)
    if not head:
        raise InputError("the file is empty")
    suffix = path.suffix[1:].lower()
    if (format or suffix).lower() == "sdriq":
        return open_sdriq(path, channel)
    if format is None:
        if suffix == "npy":
            return _from_array(load_npy(path), channel, facts.iq)
        if suffix in audio.SUFFIXES or head[8:] == b"WAVE" or head[:4] in (b"fLaC", b"OggS"):
            recording = audio.open_audio(path, channel, facts.iq)
            note = f"The file has an audio header, so it was not read as raw .{suffix}."
            return replace(recording, notes=(*recording.notes, note)) if suffix in DATATYPES else recording
        format = suffix if suffix in DATATYPES else facts.format or _unnamed_format(path, suffix)
    return open_raw(path, datatype_of(format), channel)


def _unnamed_format(path: Path, suffix: str) -> str:
    if is_satdump_baseband(path):
        return SATDUMP_FORMATS[suffix]
    if suffix in SATDUMP_FORMATS:
        raise InputError(
            f"a .{suffix} file may hold IQ, audio or soft bits; pass --format {SATDUMP_FORMATS[suffix]} for IQ, "
            "rf32 or rs16 for audio, or use `blindrx code` for soft bits"
        )
    if suffix == "soft":
        raise InputError("holds soft bits, not samples; use `blindrx code`")
    raise InputError(f"the sample format cannot be told from this name; {_FORMAT_HINT}")


def load_npy(path: Path) -> Array:
    """Mapped, not read, and never unpickled."""
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except (ValueError, OverflowError) as error:
        raise InputError(f"not a NumPy array of numbers: {error}") from error


def _from_array(samples: Array, channel: int | None, iq: bool | None) -> Recording:
    """One column, or two for I and Q. A single row or two rows will do as well."""
    table = samples[:, None] if samples.ndim == 1 else samples.T if samples.ndim == 2 and len(samples) <= 2 else samples
    if table.ndim != 2 or table.shape[1] > 2 or samples.dtype.kind not in "iufc":
        raise InputError(f"samples must be numbers of shape (N,) or (N, 2), not {samples.dtype} {samples.shape}")
    return from_channels(partial(_rows, table), len(table), channel, iq)


def as_samples(block: ArrayLike) -> Array:
    """A copy of one block of a stream, in single precision. Two columns are I and Q."""
    samples = np.asarray(block)
    if samples.shape[1:] not in ((), (1,), (2,)) or not samples.ndim or samples.dtype.kind not in "iufc":
        raise InputError(f"samples must be numbers of shape (N,) or (N, 2), not {samples.dtype} {samples.shape}")
    table = samples[:, None] if samples.ndim == 1 else samples
    return from_channels(partial(_rows, table), len(table), None, iq=True).read(0, len(table))


def _rows(table: Array, start: int, stop: int) -> Array:
    rows = table[start:stop]
    return rows - np.float32(np.iinfo(rows.dtype).max / 2) if rows.dtype.kind == "u" else rows


def check_sample_rate(sample_rate: float) -> None:
    if not 1e-6 < sample_rate < 1e13:
        raise InputError(f"the sample rate must be a positive number of Hz, not {sample_rate}")


def _checked(recording: Recording) -> Recording:
    for part in (Capture(0, recording.sample_rate, recording.center_frequency), *recording.captures):
        if part.sample_rate is not None:
            check_sample_rate(part.sample_rate)
        if not math.isfinite(part.center_frequency or 0):
            raise InputError("the centre frequency must be a finite number of Hz")
    starts = range(0, recording.length, BLOCK_SAMPLES)
    if not starts:
        raise InputError("there are no samples")
    if not any(np.isfinite(recording.source(s, min(s + BLOCK_SAMPLES, recording.length))).any() for s in starts):
        raise InputError("every sample is NaN or infinite")
    note = "The sample rate is unknown, so times are in samples and rates per sample. Pass --sample-rate."
    return recording if recording.sample_rate else replace(recording, notes=(*recording.notes, note))
