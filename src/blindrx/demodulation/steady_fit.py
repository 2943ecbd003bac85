"""Fitting constellations to a signal whose channel holds still, each with its own long equaliser.

One noise power serves the whole stretch, so the fits can be compared to within a few nats.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import symbol_ratios
from blindrx.dsp.filters import phase, phasor, power, smooth, unit_power
from blindrx.dsp.tones import Tone
from blindrx.modulation.constellations import CONSTELLATIONS, FSK_LEVELS
from blindrx.modulation.mixture import posterior
from blindrx.sync.carrier import harmonic, steady_carrier
from blindrx.sync.equaliser import Equaliser, Taps

_FINALISTS = 5
_ROUNDS = 5
_MOST_ECHO = 0.6
"""Longer steps than this allows overshoot, and by more for some constellations than for others."""
_PHASE_WINDOW = 1000
_FIRST_VARIANCES = 0.5 / 3.0 ** np.arange(7)
_FIRST_SYMBOLS = 1500


@dataclass(frozen=True, eq=False)
class _Fit:
    name: str
    taps: Taps
    carrier: Tone
    turn: Array
    """What takes the carrier off, at the equaliser's positions."""
    variance: float
    gain: float


@dataclass(frozen=True, eq=False)
class SteadyFit:
    weights: Array
    turn: Array
    """What takes the carrier off the filtered samples."""
    trend: Array
    """The carrier's smooth phase at each symbol, in cycles."""
    deficits: dict[str, float]
    """By how many nats each finalist fell short of the best, which is first."""


def best_fit(equaliser: Equaliser, taps: Taps, names: Sequence[str]) -> SteadyFit:
    """From blind taps at two samples per symbol."""
    samples, rows = equaliser.filtered(taps.weights), equaliser.positions // 2
    symbols = samples[::2] / np.sqrt(power(samples[equaliser.positions]).mean() + np.float32(1e-30))
    fits = sorted((_first_fit(symbols, rows, taps, name) for name in names), key=lambda f: -f.gain)
    # To a blind equaliser, BPSK with an echo in quadrature is as good as BPSK, so that may start far behind.
    fits = [fit for rank, fit in enumerate(fits) if rank < _FINALISTS or fit.name == "BPSK"]
    fits = sorted((_improved(equaliser, fit) for fit in fits), key=lambda fit: -fit.gain)
    # A filter can make QPSK of BPSK, but not the reverse.
    if any(fit.name == "BPSK" and fit.gain > max(0.6 * fits[0].gain, len(fit.turn)) for fit in fits):
        fits = [fit for fit in fits if fit.name == "BPSK"]
    best, turn = fits[0], np.ones(1, np.float32)
    if np.iscomplexobj(samples):
        rest = np.unwrap(phase(best.turn * phasor(best.carrier.cycles[rows])), period=1)
        cycles = best.carrier.cycles - np.interp(np.arange(len(symbols)), rows, rest)
        turn = phasor(-np.column_stack([cycles, cycles + np.gradient(best.carrier.trend) / 2]).ravel())
    deficits = {fit.name: best.gain - fit.gain for fit in fits}
    return SteadyFit(best.taps.weights, turn, best.carrier.trend, deficits)


def _points(name: str) -> Array:
    return FSK_LEVELS[name] if name in FSK_LEVELS else CONSTELLATIONS[name]


def _first_fit(symbols: Array, rows: Array, taps: Taps, name: str) -> _Fit:
    carrier, turn = Tone(np.zeros(len(symbols)), np.zeros(len(symbols))), np.ones(len(rows), np.float32)
    few = slice(None, None, len(rows) // _FIRST_SYMBOLS + 1)
    if np.iscomplexobj(symbols):
        carrier, chosen = steady_carrier(symbols, rows, name), harmonic(name)
        if len(chosen.rotations) > 1:
            # The harmonic leaves open a step of its own size, both at the start and from each symbol to the next.
            some = rows[few][::3]
            still, reach = symbols[some] * phasor(-carrier.cycles[some]), chosen.order // 5
            step, way = max(
                product(np.arange(-reach, reach + 1) / chosen.order, chosen.rotations),
                key=lambda pair: _gain(still * phasor(-pair[0] * some) * pair[1], name, 2 * chosen.variance),
            )
            steps = step * np.arange(len(symbols))
            carrier, turn = Tone(carrier.cycles + steps, carrier.trend + steps), turn * way
        turn = turn * phasor(-carrier.cycles[rows])
    return _Fit(name, taps, carrier, turn, *_likeliest((symbols[rows] * turn)[few], name, _FIRST_VARIANCES))


def _improved(equaliser: Equaliser, fit: _Fit) -> _Fit:
    """Newton steps towards the likeliest taps, as FastICA takes them, with the posterior mean as nonlinearity.

    Aiming at that mean itself would hardly move the taps while the eye is closed, since it then echoes its input.
    """
    taps, turn, variance = fit.taps, fit.turn, fit.variance
    symbols = equaliser.inputs @ taps.weights * turn
    for _ in range(_ROUNDS):
        symbols = unit_power(symbols)
        sent = posterior(symbols, _points(fit.name) * np.float32(np.sqrt(1 - variance)), variance)
        doubt = float((sent.power - power(sent.mean)).mean())
        echo = np.float32(min(doubt / variance, _MOST_ECHO))
        target = (sent.mean - echo * symbols) / (1 - echo)
        expected = float(power(symbols - sent.mean).mean()) + doubt
        taps = equaliser.toward(target * np.conj(turn), symbols * np.conj(turn), taps)
        symbols = equaliser.inputs @ taps.weights * turn
        if np.iscomplexobj(symbols):
            wander = phasor(phase(smooth(target * np.conj(symbols), _PHASE_WINDOW, exclude_self=True)))
            turn, symbols = turn * wander, symbols * wander
        variance = _likeliest(symbols, fit.name, expected * np.array([1.2, 0.8, 0.8**2 / 1.2]))[0]
    variance, gain = _likeliest(symbols, fit.name, variance * 1.2 ** np.arange(2.0, -3, -1))
    # Each free tap earns a nat from noise alone, so the constellation that bends most would win.
    return replace(fit, taps=taps, turn=turn, variance=variance, gain=gain - equaliser.freedom(taps))


def _gain(symbols: Array, name: str, variance: float) -> float:
    variance = float(np.clip(variance, 1e-4, 0.9))
    return float(symbol_ratios(symbols, _points(name) * np.float32(np.sqrt(1 - variance)), variance, 1.0).sum())


def _likeliest(symbols: Array, name: str, variances: Array) -> tuple[float, float]:
    """The noise's share of the power, and the gain with it, from a parabola through a geometric series of shares."""
    symbols = unit_power(symbols)
    gains = np.array([_gain(symbols, name, variance) for variance in variances])
    best = int(gains.argmax())
    step = rise = 0.0
    if 0 < best < len(gains) - 1:
        left, right = gains[best] - gains[[best - 1, best + 1]]
        step = (left - right) / (2 * (left + right) + 1e-9)
        rise = step * (left - right) / 4
    return float(np.clip(variances[best] * (variances[1] / variances[0]) ** step, 1e-4, 0.9)), float(gains[best] + rise)
