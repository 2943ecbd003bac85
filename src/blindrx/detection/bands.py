"""Finding the bands of an IQ recording that hold more than noise."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainccinv

from blindrx.arrays import Array
from blindrx.filters import smooth, spectrogram
from blindrx.recording.recording import BLOCK_SAMPLES, Recording
from blindrx.regimes import runs

MOST_BANDS = 16
_FALSE_ALARM = 1e-3
"""Chance that white noise yields a band."""
_LEAST_RISE = 1.3
"""A band stands at least this far above the floor, so that ripple in a receiver's filter is not one."""
_MOST_ROWS = 2048
_TIME_SCALES = (1, 8, 64)
_FREQUENCY_SCALES = (1, 8, 32)


@dataclass(frozen=True)
class Band:
    """Frequencies are in cycles per sample, and times in samples."""

    low: float
    high: float
    start: int
    stop: int

    @property
    def center(self) -> float:
        return (self.low + self.high) / 2

    @property
    def width(self) -> float:
        return self.high - self.low


def find_bands(recording: Recording, scale: float) -> list[Band]:
    """Bands that rise above the median noise floor at some time, strongest first."""
    size = 1 << int(np.clip(np.log2(recording.length) / 2 + 1, 5, 13))
    image, frames = _image(recording, scale, size)
    live = image.any(axis=1)
    if not live.any():
        return []
    floor = np.median(image[live]) * frames / gammainccinv(frames, 0.5)
    # A floor measured on few samples may be too low by chance.
    image /= max(floor * (1 + 5 / np.sqrt(frames * image[live].size)), 1e-12 * image.max())
    rising = _rising(image, frames)
    # The spike that receivers leave at 0 Hz is no signal.
    edges = [(a, b) for a, b in _joined(runs(rising - 1)) if not (size // 2 - 3 <= a and b <= size // 2 + 4)]
    edges.sort(key=lambda edge: -image[:, edge[0] : edge[1]].sum() + len(image) * (edge[1] - edge[0]))
    bands = []
    for low, high in edges[:MOST_BANDS]:
        level = image[:, low:high].mean(axis=1)
        rows = np.flatnonzero(level >= min((1 + level.max()) / 2, _threshold(frames * (high - low) / 2, len(level))))
        rows = rows if len(rows) else np.arange(len(level))
        stop = min(int(rows[-1] + 1) * frames * size, recording.length)
        bands.append(Band((low - 0.5) / size - 0.5, (high - 0.5) / size - 0.5, int(rows[0]) * frames * size, stop))
    return bands


def _image(recording: Recording, scale: float, size: int) -> tuple[Array, int]:
    """Power by time and frequency, and how many spectra each row is the mean of. DC is taken off."""
    frames = max(recording.length // size // _MOST_ROWS + 1, min(4, recording.length // size))
    row = frames * size
    step = max(BLOCK_SAMPLES // row, 1) * row
    whole = recording.length // row * row
    ranges = [(start, min(start + step, whole)) for start in range(0, whole, step)]
    parts = []
    # The last, partial row overlaps the one before, because an abrupt end would splatter.
    for start, stop in ranges + [(recording.length - row, recording.length)] * (whole < recording.length):
        samples = recording.read(start, stop) * np.float32(scale)
        parts.append(spectrogram(samples - samples.mean(), size, size).reshape(-1, frames, size).mean(axis=1))
    return np.fft.fftshift(np.concatenate(parts), axes=1), frames


def _threshold(averaged: float, tries: int) -> float:
    """What the mean of that many unit exponentials rarely exceeds in that many tries."""
    return max(float(gammainccinv(max(averaged, 1), _FALSE_ALARM / tries / 12)) / max(averaged, 1), _LEAST_RISE)


def _rising(image: Array, frames: int) -> Array:
    """For each frequency, whether it rises above the noise over any of several durations and widths."""
    rows, bins = image.shape
    result = np.zeros(bins, bool)
    for duration in {min(scale, rows) for scale in (*_TIME_SCALES, rows)}:
        rest = np.add.reduceat(image, np.arange(0, rows, duration)) / duration
        for width in (scale for scale in _FREQUENCY_SCALES if scale <= bins // 8):
            if width == 1:
                level, averaged = rest, float(frames * duration)
            else:
                # Strong lines are clipped, or smoothing would smear them over their neighbours.
                averaged = 0.7 * width * frames * duration
                clipped = np.minimum(rest, _threshold(frames * duration, 1))
                level = smooth(clipped.ravel(), width).reshape(rest.shape)
            result |= (level > _threshold(averaged, rest.size)).any(axis=0)
    return result


def _joined(edges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Join bands that lie close for their width, as side lobes and the two tones of FSK do."""
    joined: list[tuple[int, int]] = []
    for low, high in edges:
        while joined and low - joined[-1][1] <= max(high - low, joined[-1][1] - joined[-1][0]) / 2:
            low = joined.pop()[0]
        joined.append((low, high))
    return joined
