"""Symbol rate and timing of short frames, which are too short for tracking and need none."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.dsp.filters import flat_top, power
from blindrx.jit import kernel
from blindrx.modulation.pulses import root_raised_cosine
from blindrx.modulation.table import SAMPLES_PER_SYMBOL
from blindrx.sync.timing import interpolate

_RATE_RANGE = 1.55
"""Rates are sought up to this factor away from the expected one."""
_EXPECTED_BONUS = 3.0
"""In nats, for the rate that frames usually have."""
_EDGE_SYMBOLS = 4
"""Dropped at each end, where the filter runs off the frame."""
_ROLLOFF = 0.3
_SIDE_LOBE = 0.012
"""A rectangle's first side lobe averages 0.03 of its peak density. Shaped pulses have none."""


@dataclass(frozen=True)
class FrameSymbols:
    samples: Array
    """(frames, filters, 2·symbols): each symbol and the midpoint after it, at unit symbol power. Zero past the end."""
    counts: Array
    """Symbols in each frame."""
    offset: Array
    """A rough carrier offset, in cycles per symbol."""
    noise: Array
    """Noise power in a symbol, from the spectrum outside the signal."""


def frame_symbols(frames: Array) -> FrameSymbols:
    """From (N, L) unit-power frames of linear modulations."""
    count, length = frames.shape
    size = 2 * fft.next_fast_len(length)
    spectra, frequencies = fft.fft(frames, size), fft.fftfreq(size).astype(np.float32)
    lag = SAMPLES_PER_SYMBOL // 2
    center = np.angle(np.vecdot(frames[:, :-lag], frames[:, lag:])) / (2 * np.pi * lag)
    # The estimate's own error would do more harm than a small offset does.
    center = np.where(np.abs(center) > 0.1 / SAMPLES_PER_SYMBOL, center, 0).astype(np.float32)
    rate, phase = _clock(fft.fftshift(spectra, axes=1), center)

    first = np.ceil(_EDGE_SYMBOLS + phase)
    counts = (np.floor((length - 1) * rate + phase) - _EDGE_SYMBOLS - first).astype(int)
    halves = np.arange(2 * counts.max()) / 2
    inside = halves < counts[:, None]
    # The filtered frames come out at half the sample rate, laid end to end.
    positions = (first[:, None] + halves * inside - phase[:, None]) / (2 * rate[:, None])
    positions += size // 2 * np.arange(count)[:, None]
    low = np.r_[: size // 4, size // 4 - size // 2 : 0]
    offsets = (frequencies[low] - center[:, None]) / rate[:, None].astype(np.float32)
    floor = np.median(power(spectra[:, size * 3 // 8 : size * 5 // 8 : 4]), axis=1) / (np.log(2) * length)
    lobe = (np.abs(offsets) > 1.2) & (np.abs(offsets) < 1.8)
    side = np.vecdot(power(spectra[:, low]), lobe) / np.maximum(lobe.sum(axis=1), 1) / length - 1.3 * floor
    # A root-raised-cosine pulse needs its matched filter, and so does a rectangle. A pulse that is free of
    # interference already needs a flat one, and one that has been through a tight filter needs its edges lifted.
    flat = flat_top(0.72, 0.1)(offsets)
    other = np.where((side * rate > _SIDE_LOBE)[:, None], np.sinc(0.62 * offsets), flat)
    samples = np.stack(
        [
            interpolate(fft.ifft(spectra[:, low] * response).ravel(), positions.ravel()).reshape(count, -1)
            for response in (
                root_raised_cosine(offsets, _ROLLOFF),
                other,
                flat * (1.6 - 0.6 * flat_top(0.5, 0.17)(offsets)),
            )
        ],
        axis=1,
    )
    samples *= inside[:, None]
    levels = power(samples[:, :, ::2]).sum(axis=2) / counts[:, None] + 1e-12
    samples /= np.sqrt(levels).astype(np.float32)[:, :, None]
    return FrameSymbols(samples, counts, center / rate, np.clip(floor * rate / np.maximum(1 - floor, 0.01), 1e-5, 1))


def _clock(spectra: Array, center: Array) -> tuple[Array, Array]:
    """Symbols per sample, and the clock's phase in symbols at the first sample.

    The two edges of a linear signal's spectrum are copies of each other, one symbol rate apart. Their
    correlation is the clock line that `timing` follows in long signals.
    """
    count, size = spectra.shape
    expected = size / SAMPLES_PER_SYMBOL
    shifts = np.arange(int(expected / _RATE_RANGE), int(expected * _RATE_RANGE))
    lines, (spreads, levels) = (
        np.empty((count, len(shifts)), np.complex64),
        np.empty((2, count, len(shifts)), np.float32),
    )
    middles = np.rint((center + 0.5) * size).astype(np.int64)
    real, imaginary = np.ascontiguousarray(spectra.real), np.ascontiguousarray(spectra.imag)
    _correlate_edges(real, imaginary, middles, shifts, lines, spreads, levels)
    # At the true rate the edges are correlated, and lie about halfway down from the density inside the band.
    inner = np.arange(round(0.08 * expected), round(0.3 * expected))
    inside = power(np.take_along_axis(spectra, middles[:, None] + np.r_[-inner, inner], axis=1)).mean(axis=1)
    depth = np.log((levels + 1e-20) / (0.45 * inside[:, None] + 1e-20))
    near = np.abs(shifts - expected) <= 0.75
    scores = power(lines) / (1.4 * spreads + 1e-30) - (depth / 0.3) ** 2 / 2 + _EXPECTED_BONUS * near
    peak = scores[:, 1:-1].argmax(axis=1) + 1
    rows = np.arange(count)
    left, middle, right = (np.abs(lines[rows, peak + step]) for step in (-1, 0, 1))
    fine = np.clip((right - left) / np.maximum(2 * (2 * middle - left - right), 1e-9), -0.6, 0.6)
    fine = np.where(near[peak] & (np.abs(shifts[peak] + fine - expected) < 0.4), expected - shifts[peak], fine)
    # The line's phase is exact in the middle of the frame, which is a quarter of the padded length in.
    return (shifts[peak] + fine) / size, np.angle(lines[rows, peak]) / (2 * np.pi) - fine / 4


@kernel
def _correlate_edges(
    real: Array, imaginary: Array, middles: Array, shifts: Array, lines: Array, spreads: Array, levels: Array
) -> None:
    """For each shift: the edges' correlation, its variance if they were unrelated, and their mean density."""
    for frame in range(len(real)):
        for index, shift in enumerate(shifts):
            half = int(0.2 * shift)
            lowest, scale = middles[frame] - shift // 2 - half, np.float32(1 / half)
            x = y = spread = level = np.float32(0)
            for i in range(2 * half + 1):
                a, b = np.uint64(lowest + i), np.uint64(lowest + i + shift)
                u = np.float32(np.int32(i - half)) * scale
                weight = np.float32(1) - u * u
                p, q, r, s = real[frame, a], imaginary[frame, a], real[frame, b], imaginary[frame, b]
                x += weight * (r * p + s * q)
                y += weight * (s * p - r * q)
                spread += weight * weight * (p * p + q * q) * (r * r + s * s)
                level += weight * (p * p + q * q + r * r + s * s)
            lines[frame, index] = complex(x, y)
            spreads[frame, index], levels[frame, index] = spread, level * 3 / (8 * half)
