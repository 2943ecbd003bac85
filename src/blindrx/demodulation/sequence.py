"""Noncoherent sequence detection of binary FSK with a continuous phase (Osborne and Luntz, 1974).

Each bit is decided from the five symbols around it: by how much the strongest correlation with a waveform that has a
0 there exceeds the strongest with a 1. That needs no carrier phase, has no clicks, and gains 2 to 4 dB on a
discriminator.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import ndtr

from blindrx.arrays import Array
from blindrx.demodulation.eye import Eye, normalised
from blindrx.demodulation.family import Fit
from blindrx.demodulation.front_end import channel
from blindrx.dsp.filters import Waveform, phase, phasor, smooth
from blindrx.jit import kernel
from blindrx.sync.timing import interpolate
from blindrx.sync.tuning import Track, retuned

_POINTS = 4
"""Samples in a symbol."""
_INDICES = np.arange(0.3, 1.6, 0.025)
_EDGE_SPREADS = (0.02, 0.265, 0.44)
"""Of the frequency's steps, in symbols: rectangular, and Gaussian with BT = 0.5 and 0.3."""
_FITTED_SYMBOLS = 1024
_LEAST_COHERENCE = 0.75
"""Of the phase over four symbols, relative to that over one. Switched oscillators and echoes leave less."""
_CONTEXTS = np.array(list(product((-1, 1), repeat=3)))


def sequence_detected(source: Waveform, fit: Fit) -> Fit | None:
    """With better symbols than the discriminator's. None if no continuous phase explains the clearest of those."""
    rate, eye = fit.hypothesis.rate, fit.eye
    tuned, center = retuned(source, fit.hypothesis.center, 2 * rate, Track(fit.times, fit.carrier))
    band = channel(tuned, center, 1.4 * rate, 6 * rate)
    # The discriminator's output lags by half of one of its samples.
    times = fit.times[:, None] + ((np.arange(_POINTS) + 0.5) / _POINTS - 0.5 - 1 / 8) / rate
    samples = interpolate(band.samples, np.clip(times * band.rate, 0, len(band.samples) - 1).ravel())
    samples = samples.reshape(-1, _POINTS)
    if (cycles := _fitted_phases(samples, eye)) is None:
        return None
    templates, advances = phasor(-cycles[:, :-1]).T, phasor(cycles[:, -1])
    soft = _soft_symbols(samples @ templates, advances)
    # The decisions show what is left of the carrier's offset.
    contexts = _contexts(soft)
    turns = _turns((samples @ templates)[np.arange(len(soft)), contexts], advances[contexts], 1)
    offset = np.cumsum(np.append(0, phase(smooth(turns, 96))), dtype=np.float64)
    soft = _soft_symbols(samples @ templates * phasor(-offset)[:, None], advances)
    values = np.column_stack([soft, (soft + np.roll(soft, -1)) / 2]).ravel()
    return replace(fit, eye=Eye.fit(*normalised(values, eye.points), eye.points))


def _fitted_phases(samples: Array, eye: Eye) -> Array | None:
    """(contexts, points and the symbol's end), for the index and pulse under which the phase runs on best."""
    merit = np.repeat(eye.contrast(1) * (eye.novelty + 0.05), 16)[: len(samples)]
    middle = int(smooth(merit, _FITTED_SYMBOLS // 2).argmax())
    part = slice(max(middle - _FITTED_SYMBOLS // 2, 0), middle + _FITTED_SYMBOLS // 2)
    contexts, weights = _contexts(eye.symbols[part]), eye.active[part]
    cycles = np.concatenate([_INDICES[:, None, None] * _unit_phases(spread) for spread in _EDGE_SPREADS])
    correlations = np.einsum("kp,mkp->mk", samples[part] * weights[:, None], phasor(-cycles[..., :-1])[:, contexts])
    advances = phasor(cycles[..., -1])[:, contexts]
    near, far = (_turns(correlations, advances, lag).real.sum(axis=1) for lag in (1, 4))
    best = int((near + far).argmax())
    return cycles[best] if far[best] > _LEAST_COHERENCE * near[best] > 0 else None


def _unit_phases(spread: float) -> Array:
    """In cycles from the symbol's start, for an index of 1. Each step in frequency is smoothed by a Gaussian."""
    times = np.append((np.arange(_POINTS) + 0.5) / _POINTS, 1)

    def ramp(t: Array | float) -> Array:
        return np.asarray(t * ndtr(t / spread) + spread * np.exp(-0.5 * (t / spread) ** 2) / np.sqrt(2 * np.pi))

    steps = np.stack([times, ramp(times) - ramp(0), ramp(times - 1) - ramp(-1)])
    return np.asarray(np.diff(_CONTEXTS, prepend=0) @ steps / 2)


def _contexts(symbols: Array) -> Array:
    """Each decision with its two neighbours, as a row of `_CONTEXTS`."""
    bits = (symbols > 0).astype(np.intp)
    return np.asarray(4 * np.roll(bits, 1) + 2 * bits + np.roll(bits, -1))


def _turns(correlations: Array, advances: Array, lag: int) -> Array:
    """How the phase turns over so many symbols, beyond what their bits account for."""
    carried = correlations[..., :-lag]
    for step in range(lag):
        carried = carried * advances[..., step : step - lag]
    return np.asarray(correlations[..., lag:] * np.conj(carried))


def _soft_symbols(correlations: Array, advances: Array) -> Array:
    soft = np.empty(len(correlations), np.float32)
    _compare_sequences(np.pad(correlations, ((2, 2), (0, 0))), advances, soft)
    return soft


@kernel
def _compare_sequences(correlations: Array, advances: Array, soft: Array) -> None:
    """The two symbols on each side are summed for all their bits first. Bits are numbered with the latest lowest."""
    before, after = np.empty(16, np.complex64), np.empty(16, np.complex64)
    for k in range(len(soft)):
        for bits in range(16):
            first, second = bits >> 1, bits & 7
            before[bits] = (correlations[k, first] * advances[first] + correlations[k + 1, second]) * advances[second]
            after[bits] = correlations[k + 3, first] + correlations[k + 4, second] * np.conj(advances[first])
        low = high = np.float32(0)
        for context in range(8):
            best = np.float32(0)
            for earlier in range(4):
                head = (before[earlier << 2 | context >> 1] + correlations[k + 2, context]) * advances[context]
                for later in range(4):
                    total = head + after[(context & 3) << 2 | later]
                    best = max(best, total.real * total.real + total.imag * total.imag)
            low, high = (low, max(high, best)) if context & 2 else (max(low, best), high)
        soft[k] = np.sqrt(high) - np.sqrt(low)
