"""One waveform for each signal, narrow enough to hold in memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from blindrx.detection.bands import Band, find_bands
from blindrx.errors import InputError
from blindrx.filters import Waveform, flat_top
from blindrx.recording.recording import BLOCK_SAMPLES, Recording

MOST_SAMPLES = 2**26
"""In one signal's waveform. The receiver needs about 100 bytes for each."""
FEWEST_SAMPLES = 256


@dataclass(frozen=True)
class Baseband:
    waveform: Waveform
    frequency: float
    """Where the waveform's 0 Hz lies in the recording."""
    start: float
    band: Band | None
    """None when nothing stood out, and the waveform is the whole recording."""


def basebands(recording: Recording, sample_rate: float) -> Iterator[Baseband]:
    """Mono audio is one channel already. So is an IQ recording in which no band stands out."""
    if recording.is_real:
        _check_length(recording.length)
    peak = max(float(np.abs(block.view(np.float32)).max()) for block in recording.blocks())
    if recording.length < FEWEST_SAMPLES or peak < 1e-36:
        return
    bands = [] if recording.is_real else find_bands(recording, 1 / peak)
    for band in bands:
        yield _extract(recording, sample_rate, band, 1 / peak)
    if not bands and recording.length <= MOST_SAMPLES:
        yield Baseband(
            Waveform(recording.read(0, recording.length) * np.float32(1 / peak), sample_rate), 0.0, 0.0, None
        )


def _check_length(samples: int) -> None:
    if samples > MOST_SAMPLES:
        raise InputError(f"a signal of {samples:,} samples is beyond the limit of {MOST_SAMPLES:,}; cut the recording")


def _extract(recording: Recording, sample_rate: float, band: Band, scale: float) -> Baseband:
    """Shift, filter and decimate by overlap-save.

    Only a signal's crest may have been detected, so twice its width is kept.
    """
    size = min(BLOCK_SAMPLES, 1 << int(np.log2(recording.length)) + 2)
    decimation = min(1 << int(np.log2(max(0.45 / band.width, 1))), size // 1024)
    margin = 256 * decimation + (band.stop - band.start) // 8
    start, stop = max(band.start - margin, 0), min(band.stop + margin, recording.length)
    _check_length((stop - start) // decimation)
    guard = size // 16
    # A shift by a multiple of 8 bins turns a whole number of times between blocks, which keeps the phase.
    shift = 8 * round(band.center * size / 8)
    offsets = fft.fftfreq(size // decimation, decimation / size).round().astype(int)
    response = flat_top(min(1.05 * band.width, 0.6), 0.05 * band.width)(offsets / size).astype(np.float32)
    parts = []
    for first in range(start, stop, size - 2 * guard):
        spectrum = fft.fft(recording.read(first - guard, first - guard + size) * np.float32(scale), norm="forward")
        narrow = fft.ifft(spectrum[(shift + offsets) % size] * response, norm="forward")
        parts.append(narrow[guard // decimation : -guard // decimation])
    samples = np.concatenate(parts)[: (stop - start) // decimation]
    return Baseband(Waveform(samples, sample_rate / decimation), shift / size * sample_rate, start / sample_rate, band)
