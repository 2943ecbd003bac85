"""Signals that are in none of the classes. Widths are in cycles per sample."""

import numpy as np

from blindrx.arrays import Array
from blindrx.dsp.filters import phasor, smooth, unit_power
from blindrx.simulation.analogue import speech
from blindrx.simulation.channel import band_limited, shifted, white_noise
from blindrx.simulation.digital import Modulator


def spoken(count: int, bandwidth: float, rng: np.random.Generator) -> Array:
    """`speech` in syllables of 80 to 300 ms, each with its own pitch and formants, and with pauses between some."""
    parts: list[Array] = []
    while sum(map(len, parts)) < count:
        length = int(rng.uniform(0.08, 0.3) * 3400 / bandwidth) + 16
        loudness = rng.uniform(0.2, 1) * (rng.random() < 0.8 or not parts)
        parts.append(speech(length, bandwidth, rng) * np.sin(np.linspace(0, np.pi, length)) ** 0.5 * loudness)
    return unit_power(np.nan_to_num(np.concatenate(parts)[:count])).astype(np.complex64)


def many_tones(count: int, width: float, rng: np.random.Generator) -> Array:
    """FSK with 8 to 32 tones."""
    tones = int(rng.choice([8, 8, 8, 16, 32]))
    step = width / tones / rng.uniform(0.4, 1.3)
    sent = rng.integers(tones, size=int(count * step) + 1)[(np.arange(count) * step).astype(int)]
    return phasor(np.cumsum(((sent + 0.5) / tones - 0.5) * width))


def chirps(count: int, width: float, rng: np.random.Generator) -> Array:
    """LoRa's: a preamble of plain ones, then cyclic shifts."""
    chips = 2 ** rng.integers(5, 11)
    time = np.arange(count) * width / chips
    shifts = rng.integers(chips, size=int(time[-1]) + 1) / chips
    shifts[:8] = 0
    return phasor(np.cumsum(((time + shifts[time.astype(int)]) % 1 - 0.5) * width))


def video(count: int, width: float, rng: np.random.Generator) -> Array:
    """FM with sync pulses, and lines that resemble their neighbours."""
    line = int(rng.uniform(60, 400) / width)
    picture = smooth(rng.normal(size=line), int(rng.uniform(3, 20) / width)) + np.zeros((count // line + 1, 1))
    picture = np.tanh(
        unit_power(picture)
        + 0.4 * unit_power(smooth(rng.normal(size=picture.size), int(4 / width))).reshape(picture.shape)
    )
    picture[:, : line // 6], picture[:, line // 40 : line // 10] = -1, -1.8
    return phasor(np.cumsum(picture.ravel()[:count] * width / 4))


def narrow_stations(count: int, width: float, rng: np.random.Generator) -> Array:
    """A busy channel of slow signals, as FT8 and Morse make."""
    total = np.zeros(count, np.complex64)
    for _ in range(rng.integers(3, 30)):
        own = many_tones(count, width / rng.uniform(25, 70), rng) * np.float32(10 ** rng.uniform(-2, 0))
        total += shifted(own, width * rng.uniform(-0.5, 0.5), 0, rng.random())
    return total


def overlapping_stations(count: int, width: float, rng: np.random.Generator) -> Array:
    """Three or four of about one strength."""
    total = np.zeros(count, np.complex64)
    for name in rng.choice(["BPSK", "QPSK", "GMSK", "2FSK"], rng.integers(3, 5)):
        modulator, step = Modulator(str(name)), width * rng.uniform(0.4, 0.7)
        symbols = rng.choice(modulator.points, int(count * step) + 2)
        total += shifted(modulator.waveform(symbols, np.arange(count) * step), width * rng.uniform(-0.1, 0.1))
    return total


def hiss(count: int, width: float, rng: np.random.Generator) -> Array:
    """Noise in a band, with hum and clicks, as from a power supply."""
    hum = 1 + rng.random() * rng.integers(2) * np.cos(np.arange(count) * width * rng.uniform(0.003, 0.1))
    clicks = 1 + 30 * rng.integers(2) * (rng.random(count) < 1e-3)
    return band_limited(white_noise(count, 1, rng) * hum * clicks, width / 2, width * rng.uniform(0.02, 0.3))


SIGNALS = (many_tones, many_tones, chirps, video, narrow_stations, narrow_stations, overlapping_stations, hiss)
