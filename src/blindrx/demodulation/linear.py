"""Linear modulations: a constellation on a carrier whose phase is recovered."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import SYMBOLS_PER_GROUP, Eye, group_sums, normalised, symbol_ratios
from blindrx.demodulation.family import Demodulator, Fit, Hypothesis, Segment
from blindrx.demodulation.steady_fit import best_fit
from blindrx.dsp.filters import Waveform, phasor, power, smooth, spectrogram
from blindrx.dsp.segmentation import best_regimes
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.pulses import root_raised_cosine
from blindrx.modulation.table import PI4
from blindrx.sync.band_edges import marked_center
from blindrx.sync.carrier import harmonic, recover_carrier
from blindrx.sync.equaliser import blind_equaliser
from blindrx.sync.linearity import linearised
from blindrx.sync.timing import OVERSAMPLING, interpolate, recover_clock

_ROLLOFF = 0.35
_OPEN_ROLLOFF = 0.5
"""Before an equaliser, which finds the true pulse itself."""


class Linear(Demodulator):
    name = "linear"
    modulations = (*CONSTELLATIONS, PI4)
    usual = ("BPSK", "QPSK")
    coherent = True
    audio_source = "a passband, as an SSB receiver gives"

    def propose(self, segment: Segment, features: set[str]) -> Iterator[Hypothesis]:
        """On the carrier that the pulse's edges mark, or else on the spectrum's middle."""
        if features & {"envelope", "frequency"}:
            marked = marked_center(segment.waveform, segment.rate, segment.center)
            yield Hypothesis(
                self, segment.rate, segment.center if marked is None else marked, centred=marked is not None
            )

    def prepared(self, waveform: Waveform, hypothesis: Hypothesis) -> Waveform:
        return linearised(waveform) if hypothesis.equalised else waveform

    def fit(self, source: Waveform, center: float, hypothesis: Hypothesis, names: Sequence[str]) -> Iterator[Fit]:
        for fit in (_equalised if hypothesis.equalised else _plain)(source, center, hypothesis, names):
            yield _turned(fit, PI4 in names if hypothesis.forced else None)


LINEAR = Linear()


def _plain(tuned_in: Waveform, center: float, hypothesis: Hypothesis, modulations: Sequence[str]) -> Iterator[Fit]:
    samples, times = _half_symbols(matched(tuned_in, center, hypothesis.rate), hypothesis.rate)
    for name in _constellations(modulations):
        points = CONSTELLATIONS[name]
        symbols, between = normalised(samples, points)
        carrier = recover_carrier(symbols, name)
        turn = phasor(-carrier.cycles)
        turn *= _orientation(symbols * turn, name)
        halfway = turn * phasor(-np.gradient(carrier.trend) / 2)
        eye = Eye.fit(symbols * turn, between * halfway, points)
        yield Fit(hypothesis, name, eye, times, carrier.trend, jitter=carrier.cycles - carrier.trend)


def _equalised(tuned_in: Waveform, center: float, hypothesis: Hypothesis, modulations: Sequence[str]) -> Iterator[Fit]:
    samples, times = _half_symbols(matched(tuned_in, center, hypothesis.rate, _OPEN_ROLLOFF), hypothesis.rate)
    # A tone is less Gaussian than any data, so a blind equaliser would keep the carrier of OOK and nothing else.
    carrier = _strong_carrier(samples)
    equaliser, taps, drop = blind_equaliser(samples - carrier, 2)
    # With only one modulation on trial, there is nothing to gain unless the equaliser helps.
    if len(modulations) == 1 and not hypothesis.forced and drop < 0.02 + 3 / np.sqrt(len(times)):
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
    eye = Eye.fit(*normalised(samples, CONSTELLATIONS[name]), CONSTELLATIONS[name])
    # With the carrier set aside, OOK and BPSK have the same symbols.
    twins = {
        twin: next(iter(deficits.values())) for twin in ("BPSK", "OOK") if twin in modulations and len(eye.points) == 2
    }
    yield Fit(hypothesis, name, eye, times, fit.trend, {name: 0, **twins, **dict(list(deficits.items())[1:])})


def _strong_carrier(samples: Array) -> Array:
    """The strongest tone, if it holds a good share of the power. Otherwise zeros."""
    turn = phasor(np.arange(len(samples)) * spectrogram(samples, 1024, 1024).sum(axis=0).argmax() / 1024)
    carrier = turn * smooth(samples * np.conj(turn), 256)
    return np.asarray(carrier * (power(carrier).sum() > 0.12 * power(samples).sum()))


def _half_symbols(filtered: Waveform, rate: float) -> tuple[Array, Array]:
    """The symbols and the midpoints after them in turn, and the symbols' times."""
    positions = recover_clock(filtered, rate, filtered)
    return interpolate(filtered.samples, positions), positions[::2] / filtered.rate


def _constellations(modulations: Sequence[str]) -> list[str]:
    return list(dict.fromkeys("QPSK" if name == PI4 else name for name in modulations))


def _turned(result: Fit, turning: bool | None) -> Fit:
    """pi/4-DQPSK is QPSK on a carrier an eighth of the rate to either side. It is always given as the upper."""
    if result.modulation != "QPSK" or not (abs(result.spectral_offset) > 1 / 16 if turning is None else turning):
        return result
    eye, count = result.eye, np.arange(len(result.times))
    deficits = result.deficits and {PI4 if name == "QPSK" else name: gap for name, gap in result.deficits.items()}
    renamed = replace(result, modulation=PI4, deficits=deficits)
    if result.spectral_offset < 0:
        return replace(renamed, carrier=result.carrier - count / 8)
    eye = replace(eye, symbols=eye.symbols * phasor(-count / 4), between=eye.between * phasor(-(count + 0.5) / 4))
    return replace(renamed, eye=eye, carrier=result.carrier + count / 8)


def matched(waveform: Waveform, center: float, rate: float, rolloff: float = _ROLLOFF) -> Waveform:
    reach = rate * (1 + rolloff) / 2
    return waveform.band(center, reach, lambda f: root_raised_cosine(f / rate, rolloff), OVERSAMPLING * rate)


def _orientation(symbols: Array, name: str) -> Array:
    """For each symbol, the rotation that its carrier harmonic left open."""
    chosen = harmonic(name)
    if len(chosen.rotations) == 1:
        return np.ones(1, np.complex64)
    gains = np.array(
        [
            group_sums(symbol_ratios(symbols * turn, CONSTELLATIONS[name], chosen.variance, 1.0))
            for turn in chosen.rotations
        ]
    )
    path, _ = best_regimes(gains - gains.min(axis=0) + 1, 0, 12)
    return np.repeat(chosen.rotations[path], SYMBOLS_PER_GROUP)[: len(symbols)]
