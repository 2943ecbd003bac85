"""The frequency sweep that a demodulator's recovered carrier shows."""

import numpy as np

from blindrx.demodulation.family import Fit
from blindrx.sync.sweep import fit_sweep
from blindrx.sync.tuning import Track

_CARRIER_FRAME = 128


def carrier_sweep(result: Fit, duration: float) -> Track | None:
    """Far more exact than a ridge. None unless the carrier is smooth, and moves enough to trouble its constellation."""
    marks = np.arange(0, len(result.times), _CARRIER_FRAME)
    times, tolerance = result.times[marks], result.hypothesis.rate / len(result.eye.points)
    if not result.hypothesis.family.coherent or len(marks) < 2:
        return None
    # Where the carrier was lost, a dense constellation still fits, as if in more noise.
    noise = np.maximum.reduceat(np.where(result.eye.active, result.eye.variance, np.inf), marks)[:-1]
    known = noise < 4 * np.quantile(noise, 0.6, method="lower")
    cycles = (result.carrier + result.jitter)[marks]
    sweep, scatter = fit_sweep(times, np.diff(cycles) / np.diff(times), known, duration)
    moves = sweep and np.ptp(sweep.frequencies) > max(0.05 * tolerance, 8 * scatter)
    return sweep if moves and scatter < 0.1 * tolerance else None


def confirms(result: Fit, sweep: Track) -> bool:
    """Whether the carrier holds still once a sweep is taken off. Fading moves a spectrum too, but not the carrier."""
    active = result.eye.active[1:]
    if not result.hypothesis.family.coherent or not active.any():
        return False
    left, taken = result.detuning[active], np.diff(sweep.at(result.times))[active]
    return bool(np.abs(left - np.median(left)).mean() < 0.5 * np.abs(taken - np.median(taken)).mean())
