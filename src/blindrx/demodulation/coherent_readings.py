"""Symbols on a carrier whose phase is recovered: constellations, and staggered I and Q."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import BLOCK, Eye, block_sums, levelled, symbol_gains
from blindrx.demodulation.readings import Demodulation, Reading
from blindrx.demodulation.steady_fit import best_fit
from blindrx.dsp.filters import Waveform, flat_top, level_out, phasor, power, smooth, spectrogram
from blindrx.dsp.segmentation import best_regimes
from blindrx.dsp.tones import Tone, track_tone
from blindrx.modulation.constellations import CONSTELLATIONS, FSK_LEVELS
from blindrx.modulation.pulses import root_raised_cosine
from blindrx.modulation.table import PI4
from blindrx.sync import timing
from blindrx.sync.carrier import harmonic, recover_carrier
from blindrx.sync.equaliser import blind_equaliser
from blindrx.sync.timing import OVERSAMPLING, interpolate, recover_clock

_ROLLOFF = 0.35
_OPEN_ROLLOFF = 0.5
"""Before an equaliser, which finds the true pulse itself."""


def read_linear(
    tuned_in: Waveform, center: float, reading: Reading, modulations: Sequence[str]
) -> Iterator[Demodulation]:
    samples, times = _half_symbols(_matched(tuned_in, center, reading.rate), reading.rate)
    for name in _constellations(modulations):
        points = CONSTELLATIONS[name]
        symbols, between = levelled(samples, points)
        carrier = recover_carrier(symbols, name)
        turn = phasor(-carrier.cycles)
        turn *= _orientation(symbols * turn, name)
        halfway = turn * phasor(-np.gradient(carrier.trend) / 2)
        eye = Eye.fit(symbols * turn, between * halfway, points)
        yield Demodulation(reading, name, eye, times, carrier.trend, jitter=carrier.cycles - carrier.trend)


def read_equalised(
    tuned_in: Waveform, center: float, reading: Reading, modulations: Sequence[str], on_trial: bool
) -> Iterator[Demodulation]:
    samples, times = _half_symbols(_matched(tuned_in, center, reading.rate, _OPEN_ROLLOFF), reading.rate)
    # A tone is less Gaussian than any data, so a blind equaliser would keep the carrier of OOK and nothing else.
    carrier = _strong_carrier(samples)
    equaliser, taps, drop = blind_equaliser(samples - carrier, 2)
    # With only one modulation on trial, there is nothing to gain unless the equaliser helps.
    if len(modulations) == 1 and on_trial and drop < 0.02 + 3 / np.sqrt(len(times)):
        return
    fit = best_fit(equaliser, taps, _constellations(["BPSK" if name == "OOK" else name for name in modulations]))
    samples, name, deficits = equaliser.filtered(fit.weights) * fit.turn, next(iter(fit.deficits)), fit.deficits
    if carrier.any():
        carrier = np.convolve(carrier, fit.weights[::-1], "same") * fit.turn
    offset = carrier.real.mean() / np.sqrt(power(samples[::2]).mean() + 1e-30)
    if name == "BPSK" and "OOK" in modulations and (abs(offset) > 0.5 or "BPSK" not in modulations):
        samples, name = (samples + carrier) * np.float32(-1 if offset < 0 else 1), "OOK"
    elif name == "BPSK" and carrier.any() and abs(carrier.mean()) < 0.3 * np.abs(carrier).mean():
        return  # Without its two tones, FSK of index 1 is BPSK.
    eye = Eye.fit(*levelled(samples, CONSTELLATIONS[name]), CONSTELLATIONS[name])
    yield Demodulation(reading, name, eye, times, fit.trend, {name: 0, **dict(list(deficits.items())[1:])})


def _strong_carrier(samples: Array) -> Array:
    """The strongest tone, if it holds a good share of the power. Otherwise zeros."""
    turn = phasor(np.arange(len(samples)) * spectrogram(samples, 1024, 1024).sum(axis=0).argmax() / 1024)
    carrier = turn * smooth(samples * np.conj(turn), 256)
    return np.asarray(carrier * (power(carrier).sum() > 0.12 * power(samples).sum()))


def _half_symbols(filtered: Waveform, rate: float) -> tuple[Array, Array]:
    """The symbols and the midpoints after them in turn, and the symbols' times."""
    positions = recover_clock(filtered, rate, in_bursts=True)
    return interpolate(filtered.samples, positions), positions[::2] / filtered.rate


def _constellations(modulations: Sequence[str]) -> list[str]:
    return list(dict.fromkeys("QPSK" if name == PI4 else name for name in modulations))


def turned(result: Demodulation, turning: bool | None) -> Demodulation:
    """pi/4-DQPSK is QPSK on a carrier an eighth of the rate to either side. It is always given as the upper."""
    if result.modulation != "QPSK" or not (abs(result.lopsidedness) > 1 / 16 if turning is None else turning):
        return result
    eye, count = result.eye, np.arange(len(result.times))
    deficits = result.deficits and {PI4 if name == "QPSK" else name: gap for name, gap in result.deficits.items()}
    renamed = replace(result, modulation=PI4, deficits=deficits)
    if result.lopsidedness < 0:
        return replace(renamed, carrier=result.carrier - count / 8)
    eye = replace(eye, symbols=eye.symbols * phasor(-count / 4), between=eye.between * phasor(-(count + 0.5) / 4))
    return replace(renamed, eye=eye, carrier=result.carrier + count / 8)


def read_staggered(tuned_in: Waveform, center: float, reading: Reading) -> Demodulation:
    """The squared signal has a line on either side of twice the carrier.

    The sum of their phases gives the carrier and their difference the clock. A small roll-off leaves them
    too weak to follow, and then the carrier is taken from the fourth power first.
    """
    pair_rate = reading.rate / 2
    filtered = _matched(tuned_in, center, pair_rate)
    # The lines come from the band's edges, which a matched filter weakens.
    wide = tuned_in.band(center, pair_rate, flat_top(0.75 * pair_rate, 0.2 * pair_rate), OVERSAMPLING * pair_rate)
    squared, step = level_out(wide.samples, 32 * OVERSAMPLING) ** 2, pair_rate / filtered.rate
    upper, lower = (timing.line_samples(squared, sign * step) for sign in (1, -1))
    # Both lines move with the carrier, so their phase difference is steady, and then lets them be added.
    rough = track_tone(upper, 0.3, 15, 16).cycles
    clock = track_tone(lower * phasor(-rough), 2 * timing.RATE_TOLERANCE, 100, 128, steady=True).cycles
    both = track_tone(upper + lower * phasor(-clock), 0.3, 60, 16)
    carrier = Tone(both.cycles / 2 + clock / 4, both.trend / 2 + clock / 4)
    by_lines = _staggered_symbols(filtered, reading, carrier, -clock / 2)
    # The lines of MSK, and of a wide roll-off, are strong enough.
    if abs(np.mean(upper * phasor(-both.cycles))) > 0.2 * OVERSAMPLING:
        return by_lines
    carrier = timing.quadrature_carrier(filtered.samples)
    still = phasor(-2 * carrier.cycles)
    clock = track_tone(upper * still + np.conj(lower * still), timing.RATE_TOLERANCE, 100, 128, steady=True).cycles
    return max(by_lines, _staggered_symbols(filtered, reading, carrier, clock), key=lambda result: result.eye.gain)


def _staggered_symbols(filtered: Waveform, reading: Reading, carrier: Tone, clock: Array) -> Demodulation:
    positions = timing.half_symbol_positions(clock, reading.rate / 2 / filtered.rate)
    centers = timing.block_centers(len(clock))
    samples = interpolate(filtered.samples, positions) * phasor(-np.interp(positions, centers, carrier.cycles))
    samples[1::2] *= -1j
    # The lines carry the data's own noise, which decisions do not.
    for _ in range(3):
        steady = smooth(samples * np.tanh(2 * level_out(samples, 64).real), 48)
        samples *= np.conj(steady) / (np.abs(steady) + np.float32(1e-30))
    times = positions / filtered.rate
    # Across the axis that holds a symbol lies the other branch, halfway between its own two symbols.
    eye = Eye.fit(*levelled(samples.view(np.float32), FSK_LEVELS["2FSK"]), FSK_LEVELS["2FSK"])
    trend = np.interp(positions, centers, carrier.trend)
    return Demodulation(reading, "OQPSK", replace(eye, staggered=True), times, trend)


def _matched(waveform: Waveform, center: float, rate: float, rolloff: float = _ROLLOFF) -> Waveform:
    reach = rate * (1 + rolloff) / 2
    return waveform.band(center, reach, lambda f: root_raised_cosine(f / rate, rolloff), OVERSAMPLING * rate)


def _orientation(symbols: Array, name: str) -> Array:
    """For each symbol, the rotation that its carrier harmonic left open."""
    chosen = harmonic(name)
    if len(chosen.rotations) == 1:
        return np.ones(1, np.complex64)
    gains = np.array(
        [
            block_sums(symbol_gains(symbols * turn, CONSTELLATIONS[name], chosen.variance, 1.0))
            for turn in chosen.rotations
        ]
    )
    path, _ = best_regimes(gains - gains.min(axis=0) + 1, 0, 12)
    return np.repeat(chosen.rotations[path], BLOCK)[: len(symbols)]
