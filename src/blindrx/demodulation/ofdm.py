"""Measuring OFDM by its cyclic prefix."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.dsp.filters import Waveform, agc, power, spectrogram

_MOST_SAMPLES = 2**18
_SYMBOLS_IN_WINDOW = 16


class CyclicPrefix(NamedTuple):
    useful: float
    """A symbol without its prefix, in seconds."""
    prefix: float


def cyclic_prefix(waveform: Waveform, bandwidth: float) -> CyclicPrefix | None:
    """Part of every symbol repeats at a fixed lag, and the symbols follow each other a little less often than that.

    A repeated frame or preamble of a single carrier comes back at exactly its lag, or all the time.
    """
    samples = agc(waveform.samples[:_MOST_SAMPLES], 4096)
    shortest, longest = round(10 * waveform.rate / bandwidth), len(samples) // (2 * _SYMBOLS_IN_WINDOW)
    if waveform.is_real or longest <= shortest + 4 or np.mean(power(samples) ** 2) < 1.7 * np.mean(power(samples)) ** 2:
        return None
    correlation = np.abs(fft.ifft(power(fft.fft(samples, 2 * len(samples))))[shortest:longest]) / len(samples)
    usual = np.median(correlation)
    for _ in range(3):
        peak = int(correlation.argmax())
        if not 5 * usual < correlation[peak] < 0.4:
            return None
        lag, size = shortest + peak, fft.next_fast_len((shortest + peak) * _SYMBOLS_IN_WINDOW)
        spectrum = spectrogram(samples[lag:] * np.conj(samples[:-lag]), size, size // 2, 2).mean(axis=0)
        # Prefixes run from a thirty-second of a symbol to a half, and gate the product on both sides of 0 Hz.
        bins = np.arange(round(2 * size / lag / 1.55), round(2 * size / lag / 1.02))
        around = np.median(spectrum[bins[0] // 2 : 2 * bins[-1]])
        lines = np.minimum(spectrum[bins], spectrum[-bins])
        if lines.max() > around * (1.5 + 6 * np.sqrt(size / len(samples))):
            period = 2 * size / _vertex(spectrum, int(bins[lines.argmax()]))
            useful = shortest + _vertex(correlation, peak)
            return CyclicPrefix(useful / waveform.rate, (period - useful) / waveform.rate)
        correlation[max(peak - shortest // 4, 0) : peak + shortest // 4 + 1] = 0
    return None


def _vertex(values: Array, peak: int) -> float:
    """Of the parabola through the logarithms around a peak."""
    left, top, right = np.log(values.take([peak - 1, peak, peak + 1], mode="clip") + 1e-30)
    return peak + float(np.clip((right - left) / max(2 * (2 * top - left - right), 1e-9), -0.5, 0.5))
