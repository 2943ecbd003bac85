"""Undoing an amplifier's distortion from the spectrum alone."""

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.dsp.filters import Waveform, power, smooth

_EXPONENTS = (0.0, -0.33, -0.66, 1.0)
"""The gain is a sum of these powers of the magnitude."""
_BINS, _MOST_FRAMES = 128, 256
_FLOOR = 0.02
"""Density, as a share of the mean, below which nothing counts: a later filter's stop band cannot be kept empty."""
_LEAST_GAIN = 0.12
"""In the mean log density: half a decibel."""


def linearised(waveform: Waveform) -> Waveform:
    """Behind the memoryless curve that leaves the spectrum least flat, or unchanged if none clearly helps.

    Distortion spills a signal's power into the frequencies beside it, and the inverse curve gathers it again.
    For fixed weights on the frequencies that is an eigenvalue problem, so the two are solved in turn.
    """
    samples = waveform.samples
    if waveform.is_real or len(samples) < 16 * _BINS:
        return waveform
    magnitudes = np.abs(samples) / np.sqrt(np.abs(smooth(power(samples), 4000)) + np.float32(1e-30)) + np.float32(0.03)
    terms = np.array([samples * magnitudes**exponent for exponent in _EXPONENTS])
    frames = terms[:, : len(samples) // _BINS * _BINS].reshape(len(terms), -1, _BINS)
    spectra = fft.fft(frames[:, :: frames.shape[1] // _MOST_FRAMES + 1] * np.hanning(_BINS)).transpose(2, 0, 1)
    products = spectra.conj() @ spectra.transpose(0, 2, 1)
    total = products.sum(axis=0)
    whitening = np.linalg.inv(np.linalg.cholesky(total + (1e-7 * np.trace(total).real + 1e-30) * np.eye(len(total))))

    def density(mix: Array) -> Array:
        powers = (products @ mix @ mix.conj()).real.clip(0) + 1e-30
        return np.asarray(powers / powers.mean() + _FLOOR)

    mix = plain = np.eye(len(total))[0]
    for _ in range(8):
        weighted = whitening @ np.tensordot(1 / density(mix), products, 1) @ whitening.conj().T
        mix = whitening.conj().T @ np.linalg.eigh(weighted)[1][:, 0]
    if np.log(density(plain) / density(mix)).mean() < _LEAST_GAIN:
        return Waveform(_compressed(samples, magnitudes), waveform.rate)
    return Waveform((mix / np.abs(mix).max()).astype(np.complex64) @ terms, waveform.rate)


def _compressed(samples: Array, magnitudes: Array) -> Array:
    """No keyed signal has higher peaks than noise has, so those are distortion or clicks, and are pressed down."""

    def kurtosis(exponent: float) -> float:
        powers = magnitudes ** np.float32(2 * exponent)
        return float(np.median(smooth(powers**2, 1000)[::100] / smooth(powers, 1000)[::100] ** 2))

    if kurtosis(1) < 2.3:
        return samples
    exponent = next((e for e in 0.85 ** np.arange(1, 10) if kurtosis(e) < 1.75), 0.2)
    return np.asarray(samples * magnitudes ** np.float32(exponent - 1))
