"""Speech-like audio, the analogue modulations that carry it, and OFDM."""

import numpy as np
from scipy import fft

from blindrx.arrays import Array, Samples
from blindrx.dsp.filters import phasor
from blindrx.modulation.constellations import CONSTELLATIONS


def speech(count: int, bandwidth: float, rng: np.random.Generator) -> Samples:
    """Analytic audio whose real part has unit power, reaching `bandwidth` cycles per sample.

    A wavering pulse train and a hiss excite three formants, and the loudness swells like syllables.
    On the scale where `bandwidth` is 3.4 kHz, the pitch is 80 to 300 Hz and nothing lies below 250 Hz.
    """
    size = fft.next_fast_len(count, real=True)
    pitch, waver, voiced, swell, phase, *resonances = rng.random(8)
    n = np.arange(size, dtype=np.float32) * np.float32(bandwidth / 3400)
    cycles = (80 + 220 * pitch) * (n + 0.002 * np.sin(np.float32(20 + 30 * waver) * n)) + phase
    pulses = np.diff(np.floor(cycles), prepend=0) / np.sqrt(np.float32((80 + 220 * pitch) * bandwidth / 3400))
    excitation = pulses + np.float32(0.1 + 2 * voiced**3) * rng.standard_normal(size, np.float32)
    hertz = np.arange(int(bandwidth * size) + 1, dtype=np.float32) * np.float32(3400 / (bandwidth * size))
    formants = np.array([[300], [900], [2200]]) + np.array([[600], [1400], [1000]]) * np.array(resonances)[:, None]
    response = (np.array([[1], [0.7], [0.4]]) / (1 + 1j * (hertz - formants) / 150)).sum(axis=0) * (hertz > 250)
    spectrum = (fft.rfft(excitation.astype(np.float32))[: len(hertz)] * response).astype(np.complex64)
    audio = (fft.ifft(spectrum, size) * (1 + np.float32(0.7 * swell) * np.sin(25 * n + np.float32(6.3 * phase))))[
        :count
    ]
    return np.asarray(audio / np.sqrt(np.vdot(audio, audio).real / (2 * count) + 1e-30), np.complex64)


def modulate_audio(name: str, audio: Samples, depth: float) -> Samples:
    """`depth` is AM's index, SSB's audio-to-carrier amplitude, or FM's RMS deviation in cycles per sample."""
    result: Array
    if name == "FM":
        result = phasor(np.cumsum(audio.real * depth, dtype=np.float64))
    elif name == "AM-DSB-WC":
        result = 1 + depth * audio.real / np.abs(audio.real).max()
    elif name == "AM-SSB-WC":
        result = 1 + depth * audio / np.sqrt(2)
    else:
        result = audio.real if name == "AM-DSB-SC" else audio
    return result.astype(np.complex64)


def ofdm(count: int, carriers: int, bandwidth: float, prefix: float, rng: np.random.Generator) -> Samples:
    """QPSK or 16QAM on `carriers` that span `bandwidth` cycles per sample, with a cyclic prefix of that share."""
    size = fft.next_fast_len(round(carriers / bandwidth))
    guard = round(prefix * size)
    points = CONSTELLATIONS["16QAM" if rng.random() < 0.5 else "QPSK"]
    bins = np.zeros((count // (size + guard) + 2, size), np.complex64)
    bins[:, np.arange(carriers) - carriers // 2] = points[rng.integers(len(points), size=(len(bins), carriers))]
    blocks = fft.ifft(bins, norm="forward") / np.float32(np.sqrt(carriers))
    return np.concatenate([blocks[:, size - guard :], blocks], axis=1).ravel()[rng.integers(size + guard) :][:count]
