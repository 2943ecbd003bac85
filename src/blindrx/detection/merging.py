"""Which bands are parts of one signal: its side lobes, what lies between fading's nulls, or the tones of FSK."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.detection.band import Band
from blindrx.dsp.filters import power, smooth
from blindrx.recording.recording import BLOCK_SAMPLES, Recording

_BINS = 4096
"""The wider band of a pair is looked at for about this many of its own samples."""
_FEWEST_BINS = 64
_FARTHEST = 3
"""Parts of a signal that carry the same data may be up to this many bands apart."""
_LEAST_LINE = 30.0
"""Over the mean of exponential noise, which reaches it once in 10^13 bins."""

Spectra = Callable[[int, int], Array]


def merge_bands(bands: list[Band], recording: Recording, scale: float) -> list[Band]:
    """One band for each signal, in the order of their first parts."""

    @cache
    def spectrum(start: int, size: int) -> Array:
        return np.asarray(fft.fftshift(fft.fft(recording.read(start, start + size) * np.float32(scale))))

    ordered = sorted(bands, key=lambda band: band.low)
    groups = np.arange(len(ordered))
    for first in range(len(ordered)):
        for last in range(first + 1, min(first + 1 + _FARTHEST, len(ordered))):
            if groups[first] != groups[last] and _related(ordered[first : last + 1], spectrum):
                groups[first : last + 1] = groups[first]
    result: dict[int, Band] = {}
    for band in bands:
        group = groups[ordered.index(band)]
        if group not in result:
            parts = [ordered[i] for i in np.flatnonzero(groups == group)]
            room = band.room if len(parts) == 1 else _gap(parts, ordered)
            result[group] = Band(parts[0].low, parts[-1].high, band.spans, room)
    return list(result.values())


def _gap(parts: list[Band], ordered: list[Band]) -> float:
    return min((max(b.low - parts[-1].high, parts[0].low - b.high) for b in ordered if b not in parts), default=1.0)


def _related(row: list[Band], spectrum: Spectra) -> bool:
    """Whether the first and last of these neighbours belong together."""
    lower, upper = row[0], row[-1]
    one, other = (np.array(band.spans) for band in (lower, upper))
    one, other = (spans[np.argsort(spans[:, 0] - spans[:, 1])[:32]] for spans in (one, other))
    starts, stops = np.maximum.outer(one[:, 0], other[:, 0]).ravel(), np.minimum.outer(one[:, 1], other[:, 1]).ravel()
    best = int((stops - starts).argmax())
    widest = max(lower.width, upper.width)
    size = min(int(stops[best] - starts[best]), 1 << int(np.log2(_BINS / widest)), BLOCK_SAMPLES)
    if size * widest < _FEWEST_BINS:
        return False
    size = fft.prev_fast_len(size)
    bins = spectrum(int(starts[best] + stops[best] - size) // 2, size)
    a, b = (
        bins.take(np.arange(round((band.low + 0.5) * size), round((band.high + 0.5) * size) + 1), mode="wrap")
        for band in (lower, upper)
    )
    close = upper.high - lower.low < 2 * sum(band.width for band in row)
    return (close and _share_data(a, b)) or (len(row) == 2 and _take_turns(a, b))


def _share_data(a: Array, b: Array) -> bool:
    """In a keyed signal, frequencies one symbol rate apart are copies, so their product has a line at that rate.

    Only phases are used, or two carriers would make such a line too.
    """
    size = fft.next_fast_len(2 * (len(a) + len(b)))
    one, other = (fft.ifft(part / (np.abs(part) + np.float32(1e-30)), size) for part in (a, b))
    lines = power(fft.fft(one * np.conj(other)))
    lines = np.roll(lines, len(b))[: len(a) + len(b)]
    around = np.exp(smooth(np.log(lines + 1e-3 * lines.mean() + 1e-37), 64) + np.euler_gamma)
    return bool((lines > _LEAST_LINE * np.maximum(around, lines.mean() / 2)).any())


def _take_turns(a: Array, b: Array) -> bool:
    """Whether, from moment to moment, one has power when the other has none."""
    size = fft.next_fast_len(2 * max(len(a), len(b)))
    one, other = (np.abs(fft.ifft(part, size)) for part in (a, b))
    one, other = one - smooth(one, 128), other - smooth(other, 128)
    correlation = one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-37)
    return bool(correlation < -max(0.15, 5 / np.sqrt(min(len(a), len(b)))))
