"""Carrier recovery for any constellation, from the strongest harmonic of its phase distribution.

For PSK this is the M-th power method. For QAM and APSK each symbol is weighted by how much its radius
says about that harmonic, which is Viterbi and Viterbi's estimator with the best weighting.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.dsp.filters import phase, phasor, power
from blindrx.dsp.tones import Tone, steady_drift, track_tone
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.mixture import posterior

_RADII, _ANGLES, _LARGEST_RADIUS = 96, 128, 2.4
_LONGEST_STEADY = 2**14


@dataclass(frozen=True)
class Harmonic:
    order: int
    weights: Array
    """The mean of exp(-j·order·phase) at each radius."""
    symmetry: int
    """How many rotations map the constellation onto itself."""
    variance: float
    """The noise power at which neighbouring points just separate."""

    def tone(self, symbols: Array) -> Array:
        """Unit-power symbols with the modulation taken off: a tone at `order` times the carrier."""
        radii = np.minimum(np.abs(symbols) * (_RADII / _LARGEST_RADIUS), _RADII - 1).astype(np.intp)
        return np.asarray(self.weights[radii] * phasor(phase(symbols) * self.order))

    @property
    def rotations(self) -> Array:
        """The distinct orientations that the tone leaves open."""
        return phasor(np.arange(self.order // np.gcd(self.order, self.symmetry)) / self.order)


@cache
def harmonic(name: str) -> Harmonic:
    points = CONSTELLATIONS[name]
    distances = np.abs(points[:, None] - points)
    variance = min(float(distances[distances > 0].min() ** 2 / 10), 0.25)
    # The outline of a QAM shows through far more noise than its points do, and its fourth harmonic goes by that.
    blur = max(variance, 0.04) if name.endswith("QAM") else variance
    radii = (np.arange(_RADII) + 0.5) * _LARGEST_RADIUS / _RADII
    grid = radii[:, None] * phasor(np.arange(_ANGLES) / _ANGLES)
    log_density = posterior(grid.ravel(), points * np.sqrt(1 - blur), blur).log_density.reshape(grid.shape)
    peaks = log_density.max(axis=1, keepdims=True)
    moments = np.fft.fft(np.exp(log_density - peaks))[:, : _ANGLES // 2]
    means = moments / moments[:, :1]
    order = 1 + int(((radii * moments[:, 0].real * np.exp(peaks[:, 0])) @ np.abs(means[:, 1:]) ** 2).argmax())
    symmetry = next(
        turns
        for turns in (32, 16, 8, 4, 2, 1)
        if np.abs(points[:, None] * np.exp(2j * np.pi / turns) - points).min(axis=1).max() < 1e-3
    )
    return Harmonic(order, means[:, order].astype(np.complex64), symmetry, variance)


def recover_carrier(symbols: Array, name: str) -> Tone:
    """The carrier's phase in cycles, up to one of the harmonic's `rotations`."""
    return _followed(harmonic(name).tone(symbols), name)[0]


def _followed(z: Array, name: str) -> tuple[Tone, bool]:
    """The carrier of the harmonic `z`, and whether that was seen to drift."""
    chosen, size = harmonic(name), len(CONSTELLATIONS[name])
    # A faint harmonic shows only in long frames, which a drift smears.
    drift = steady_drift(z) if size > 16 else 0.0
    sweep = drift / 2 * (np.arange(len(z)) - len(z) / 2) ** 2 if drift else np.zeros(1)
    # The phase error is then a twentieth of the angle that the nearest points are apart.
    snr = max(40.0, 20 / (chosen.variance * chosen.order**2))
    tone = track_tone(z * phasor(-sweep) if drift else z, min(0.5, 0.3 * chosen.order), snr, 16, agile=size <= 4)
    return Tone((tone.cycles + sweep) / chosen.order, (tone.trend + sweep) / chosen.order), drift != 0


def steady_carrier(symbols: Array, rows: Array, name: str) -> Tone:
    """One frequency and phase for the symbols at `rows`, unless the carrier clearly moves.

    That finds a harmonic too faint to be followed, and cannot fit noise as a tracker does.
    """
    chosen = harmonic(name)
    everywhere = chosen.tone(symbols)
    moving, drifts = _followed(everywhere, name)
    if drifts or len(symbols) > _LONGEST_STEADY:
        return moving
    tone = np.zeros(len(symbols), np.complex64)
    tone[rows] = everywhere[rows]
    spectrum = fft.fft(tone, 8 * fft.next_fast_len(len(tone)))
    frequencies = fft.fftfreq(len(spectrum))
    peak = (power(spectrum) * (np.abs(frequencies) <= 0.3 * chosen.order)).argmax()
    followed = np.vdot(phasor(chosen.order * moving.cycles), tone).real
    # Following pure noise was seen to gather up to a thirtieth of the most that a tone could.
    if followed**2 > 1.2 * power(spectrum[peak]) + power(tone).sum() * len(rows) / 30:
        return moving
    trend = frequencies[peak] * np.arange(len(tone)) / chosen.order
    return Tone(trend + np.angle(spectrum[peak]) / (2 * np.pi * chosen.order), trend)
