"""What happens to a signal between transmitter and recording."""

import numpy as np
from scipy import fft

from blindrx.arrays import Array, Samples
from blindrx.dsp.filters import flat_top, phasor


def white_noise(count: int, noise_power: float, rng: np.random.Generator) -> Samples:
    noise = rng.standard_normal(2 * count, np.float32) * np.float32(np.sqrt(noise_power / 2))
    return noise.view(np.complex64)


def shifted(samples: Array, offset: float, drift: float = 0.0, phase: float = 0.0) -> Samples:
    """`offset` is in cycles per sample at the start, `drift` in that per sample, and `phase` in cycles."""
    n = np.arange(len(samples))
    return np.asarray(samples * phasor(phase + n * (offset + drift / 2 * n)), np.complex64)


def clipped(samples: Array, level: float) -> Samples:
    """As by a converter, which limits I and Q each on its own."""
    return np.clip(samples.astype(np.complex64).view(np.float32), -level, level).view(np.complex64)


def echoed(samples: Array, delay: int, gain: complex) -> Samples:
    """Multipath: the signal plus one copy, `delay` samples later. The first `delay` samples are dropped."""
    return np.asarray(samples[delay:] + np.complex64(gain) * samples[:-delay])


def band_limited(samples: Array, edge: float, taper: float) -> Samples:
    """A channel filter, 6 dB down at `edge` cycles per sample. The ends wrap round, so leave some to spare."""
    size = fft.next_fast_len(len(samples))
    response = flat_top(edge, taper)(fft.fftfreq(size).astype(np.float32))
    return np.asarray(fft.ifft(fft.fft(samples, size) * response)[: len(samples)], np.complex64)


def rippled(samples: Array, ripple_db: float, cycles: float) -> Samples:
    """A tuner's passband, whose gain swings by `ripple_db` each way, that many times across the sampled band."""
    gain = 10 ** (ripple_db / 20 * np.sin(2 * np.pi * cycles * fft.fftfreq(len(samples)).astype(np.float32)))
    return np.asarray(fft.ifft(fft.fft(samples) * gain), np.complex64)


def wandering(samples: Array, step: float, rng: np.random.Generator) -> Samples:
    """Phase noise: a random walk of `step` radians RMS per sample."""
    walk = np.cumsum(rng.standard_normal(len(samples), np.float32))
    return np.asarray(samples * phasor(walk * np.float32(step / (2 * np.pi))))
