"""Opening whatever an SDR user has: an array, a file of any usual format, or a pipe."""

import math
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import ArrayLike

from blindrx.arrays import Array
from blindrx.errors import InputError, naming
from blindrx.recording import audio, sigmf_files
from blindrx.recording.names import NameFacts, read_name
from blindrx.recording.raw import DATATYPES, RawSamples, sample_bytes
from blindrx.recording.recording import BLOCK_SAMPLES, Recording, from_channels

Source = str | os.PathLike[str] | ArrayLike
_SIGMF = (".sigmf-meta", ".sigmf-data", *sigmf_files.ARCHIVES)
_FORMAT_HINT = "pass --format with cf32, cf64, cs16, cs8, cu8, or rf32 or rs16 for audio"


def open_recording(
    source: Source,
    sample_rate: float | None = None,
    *,
    center_frequency: float | None = None,
    format: str | None = None,
    channel: int | None = None,
    iq: bool | None = None,
) -> Recording:
    """Options override a file's metadata, and that overrides its name. `channel` counts from 0.

    `iq` says whether two channels are I and Q, or audio.
    """
    if not isinstance(source, str | os.PathLike):
        return _checked(_from_array(np.asarray(source), channel, iq), sample_rate, center_frequency)
    path = Path(source)
    with naming(source, soundfile.LibsndfileError):
        facts = read_name(path.stem)
        facts = facts if iq is None else replace(facts, iq=iq)
        recording = _from_file(path, format, channel, facts)
        if facts.sample_rate and not (sample_rate or recording.sample_rate):
            note = "The sample rate was taken from the file's name."
            recording = replace(recording, sample_rate=facts.sample_rate, notes=(*recording.notes, note))
        if recording.center_frequency is None and not recording.retunings:
            recording = replace(recording, center_frequency=facts.center_frequency)
        return _checked(
            replace(recording, start_time=recording.start_time or facts.start_time), sample_rate, center_frequency
        )


def is_recording(path: Path) -> bool:
    """Whether a file in a folder is one to analyse. Of a SigMF pair, only the metadata is."""
    if path.suffix.lower() == ".sigmf-data":
        return not sigmf_files.partner(path).exists()
    return path.name.lower().endswith(_SIGMF) or path.suffix[1:].lower() in (
        *DATATYPES,
        *audio.SUFFIXES,
        "npy",
        "raw",
        "iq",
    )


def _from_file(path: Path, format: str | None, channel: int | None, facts: NameFacts) -> Recording:
    with path.open("rb") as file:
        head = file.read(12)
    if not head:
        raise InputError("the file is empty")
    suffix = path.suffix[1:].lower()
    if format is None:
        if path.name.lower().endswith(_SIGMF):
            return sigmf_files.open_sigmf(path, channel)
        if suffix == "npy":
            return _from_array(load_npy(path), channel, facts.iq)
        if suffix in audio.SUFFIXES or head[8:] == b"WAVE" or head[:4] in (b"fLaC", b"OggS"):
            return audio.open_audio(path, channel, facts.iq)
        format = suffix if suffix in DATATYPES else facts.format
        if format is None:
            raise InputError(f"the sample format cannot be told from this name; {_FORMAT_HINT}")
    datatype = DATATYPES.get(format.lower(), format.lower())
    length = path.stat().st_size // sample_bytes(datatype)
    return replace(
        from_channels(RawSamples(path, datatype, ((0, length),)), length, channel), plain_file=(path, datatype)
    )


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


def _rows(table: Array, start: int, stop: int) -> Array:
    rows = table[start:stop]
    return rows - np.float32(np.iinfo(rows.dtype).max / 2) if rows.dtype.kind == "u" else rows


def _checked(recording: Recording, sample_rate: float | None, center_frequency: float | None) -> Recording:
    rate = recording.sample_rate if sample_rate is None else sample_rate
    if rate is not None and not 1e-6 < rate < 1e13:
        raise InputError(f"the sample rate must be a positive number of Hz, not {rate}")
    if center_frequency is not None:
        moved = center_frequency - (recording.center_frequency or 0)
        retunings = tuple((start, center + moved) for start, center in recording.retunings)
        recording = replace(recording, center_frequency=center_frequency, retunings=retunings)
    if not all(
        math.isfinite(center) for center in (recording.center_frequency or 0, *dict(recording.retunings).values())
    ):
        raise InputError("the centre frequency must be a finite number of Hz")
    starts = range(0, recording.length, BLOCK_SAMPLES)
    if not starts:
        raise InputError("there are no samples")
    if not any(np.isfinite(recording.source(s, min(s + BLOCK_SAMPLES, recording.length))).any() for s in starts):
        raise InputError("every sample is NaN or infinite")
    notes = (
        ()
        if rate
        else ("The sample rate is unknown, so times are in samples and rates per sample. Pass --sample-rate.",)
    )
    return replace(recording, sample_rate=rate, notes=recording.notes + notes)
