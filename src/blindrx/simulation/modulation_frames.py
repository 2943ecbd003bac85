"""Labelled IQ frames of every modulation, each with its own transmitter and channel."""

from collections.abc import Sequence

import numpy as np

from blindrx.arrays import Array, Samples
from blindrx.modulation.constellations import APSK_RINGS, rings
from blindrx.modulation.table import ANALOGUE, NOISE, SAMPLES_PER_SYMBOL
from blindrx.simulation.analogue import modulate_audio, ofdm, speech
from blindrx.simulation.channel import band_limited, echoed, shifted, wandering, white_noise
from blindrx.simulation.digital import FREQUENCY_KEYED, Modulator
from blindrx.simulation.shaping import HALF_SPAN

_LONGEST_ECHO = 12
_SPARE = 48
"""Samples on each side of a frame, for echoes and filters to settle in."""
_OTHER_LAYOUTS: dict[str, list[tuple[tuple[int, ...], tuple[float, ...]]]] = {
    "64APSK": [
        ((8, 16, 20, 20), (1, 2.2, 3.6, 5.2)),
        ((16, 16, 16, 16), (1, 1.9, 2.7, 4)),
        ((4, 12, 16, 32), (1, 2.6, 4.3, 6.3)),
    ],
    "128APSK": [((16, 16, 16, 32, 48), (1, 1.7, 2.2, 2.8, 3.8)), ((4, 12, 20, 28, 64), (1, 2.6, 4.2, 5.8, 7.8))],
}
"""Systems differ in how they fill the rings of the large orders."""
_RADIUS_SPREAD = {"16APSK": 0.13, "32APSK": 0.1, "64APSK": 0.04, "128APSK": 0.03}


def modulation_frames(names: Sequence[str], snr_db: Array, length: int, rng: np.random.Generator) -> Samples:
    """One frame for each name, (N, length), with unit signal power and that SNR per sample."""
    frames = white_noise(len(names) * length, 1, rng).reshape(len(names), length)
    frames *= (10 ** (-np.asarray(snr_db) / 20)).astype(np.float32)[:, None]
    for frame, name in zip(frames, names, strict=True):
        if name != NOISE:
            signal = _impaired(clean_frame(name, length + 2 * _SPARE, rng), rng)
            signal = signal[_SPARE - _LONGEST_ECHO :][:length]
            frame += signal / np.sqrt(np.vdot(signal, signal).real / length + 1e-30)
        if rng.random() < 0.15:
            # A receiver that cuts one signal out of a wide capture filters the noise too.
            frame[:] = band_limited(frame, rng.uniform(0.2, 0.45), 0.04)
    return frames


def clean_frame(name: str, length: int, rng: np.random.Generator) -> Samples:
    if name == "CW":
        return np.ones(length, np.complex64)
    if name == "OFDM":
        return ofdm(length, int(2 ** rng.uniform(4, 8)), rng.uniform(0.08, 0.3), 2.0 ** -rng.integers(2, 5), rng)
    if name in ANALOGUE:
        bandwidth = 0.03 * 4 ** rng.random()
        audio = speech(length, bandwidth, rng)
        depth = bandwidth * rng.uniform(0.1, 0.6) if name == "FM" else rng.uniform(0.35, 1)
        return modulate_audio(name, audio if rng.random() < 0.5 else audio.conj(), depth)
    modulator = _modulator(name, rng)
    # Most frames are at the nominal rate but for a clock error, as a receiver delivers them.
    spread = rng.normal(0, 2e-4) if rng.random() < 0.7 else rng.uniform(-0.4, 0.4)
    times = HALF_SPAN + rng.random() + np.arange(length) * (np.exp(spread) / SAMPLES_PER_SYMBOL)
    points = _apsk(name, rng) if name in APSK_RINGS else modulator.points
    signal = modulator.waveform(points[rng.integers(len(points), size=int(times[-1]) + HALF_SPAN)], times)
    if rng.random() < 0.65:
        return signal
    # A tight filter leaves interference between symbols, and ripples the envelope of FSK.
    tones = modulator.tone_spacing * (len(points) - 1) / 2 if name in FREQUENCY_KEYED else 0
    edge = (times[1] - times[0]) * (max(0.5, tones + 0.22) + 0.02 + 0.3 * rng.random() ** 2)
    return band_limited(signal, edge, 0.3 * edge)


def _modulator(name: str, rng: np.random.Generator) -> Modulator:
    """Pulse parameters are rounded, so that their tables can be cached."""
    kind, amount, index, loose = rng.random(4).tolist()
    # Transmitters set their deviation and their stagger only roughly, so some frames are off the nominal 0.5.
    half = 0.5 if loose < 0.6 else 0.36 + 0.31 * index
    if name == "GMSK":
        return Modulator(name, "gaussian", round(0.25 + 0.25 * amount, 2), max(half, 0.43))
    if name in FREQUENCY_KEYED:
        index = 0.7 + 1.1 * index if name == "2FSK" else 0.25 + 0.75 * index
        return Modulator(name, "gaussian" if kind < 0.5 else "rectangular", round(0.35 + 0.65 * amount, 2), index)
    if kind < 0.55:
        return Modulator(name, "rrc", round(0.15 + 0.35 * amount, 2), stagger=half)
    return Modulator(name, "sinc" if kind < 0.88 else "rectangular", round(0.12 + 0.25 * amount, 2), stagger=half)


def _apsk(name: str, rng: np.random.Generator) -> Array:
    others = _OTHER_LAYOUTS.get(name, [])
    counts, radii = others[rng.integers(len(others))] if others and rng.random() < 0.3 else APSK_RINGS[name]
    turned = (
        0.5 if rng.random() < 0.7 else np.where(np.arange(len(counts)) < 2, 0.5, rng.integers(2, size=len(counts)) / 2)
    )
    return rings(counts, radii * (1 + _RADIUS_SPREAD[name] * rng.uniform(-1, 1, len(radii))), turned)


def _impaired(signal: Samples, rng: np.random.Generator) -> Samples:
    echo, strength, angle, wander, detuned, phase = rng.random(6).tolist()
    if echo < 0.4:
        delay = int(_LONGEST_ECHO ** (echo / 0.4)) + 1
        signal = echoed(signal, delay, 0.5 / delay * strength * np.exp(2j * np.pi * angle))
    if wander < 0.5:
        signal = wandering(signal, 2e-3 * wander, rng)
    offset = rng.normal(0, 2e-4) if detuned < 0.7 else rng.normal(0, 3e-3)
    return shifted(signal, offset, phase=phase)
