"""Demodulate a whole signal under its best reading, and cut it into bursts of soft bits."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from blindrx.arrays import Array, SoftBits
from blindrx.filters import Waveform, flat_top, power
from blindrx.modulation.constellations import bits_per_symbol
from blindrx.modulation.mixture import soft_bits
from blindrx.receiver.eye import BLOCK, Eye
from blindrx.receiver.readings import Demodulation, demodulate
from blindrx.receiver.search import Trial, rank_readings
from blindrx.receiver.spectrum import Spectrum
from blindrx.receiver.timing import interpolate
from blindrx.regimes import best_regimes, runs

_LEAST_SCORE = 40.0
_MARGIN_BLOCKS = 3
"""Kept on both sides of a burst, since its edges are uncertain."""
_BURST_COST = 12.0
_AUDIO_NOTES = {
    "level": "The audio was read as an FM discriminator's output.",
    "linear": "The audio was read as a passband, as an SSB receiver gives.",
    **dict.fromkeys(("frequency", "staggered"), "The audio was read as a passband: from SSB, or a subcarrier on FM."),
}


@dataclass(frozen=True, eq=False)
class Reception:
    modulation: str
    confidence: float
    symbol_rate: float
    frequency: float
    bandwidth: float
    esn0_db: float
    symbols: Array
    soft_bits: tuple[SoftBits, ...]
    """Under each labelling that the receiver cannot rule out, the usual one first."""
    bursts: tuple[tuple[float, float, int], ...]
    """Start and stop in seconds, and the number of soft bits."""
    notes: tuple[str, ...]


def receive(waveform: Waveform, model: str | Path) -> Reception | None:
    """None when no reading explains the waveform better than noise does."""
    waveform = _dithered(waveform)
    trials = rank_readings(waveform, model)
    if not trials or trials[0].score < _LEAST_SCORE:
        return None
    result = _demodulate_all(waveform, trials[0].result)
    spans = _burst_spans(result.eye) if result else []
    if result is None or not spans:
        return None
    eye, times, reading = result.eye, result.times, result.reading
    kept = np.concatenate([np.arange(*span) for span in spans])
    sure = kept[eye.active[kept]][:-1]
    interval = float(np.mean(times[sure + 1] - times[sure]))
    frequency = result.frequency
    longest = max(spans, key=lambda span: span[1] - span[0])
    busiest = waveform.excerpt(times[longest[0]], times[min(longest[1] - 1, longest[0] + 2**14)])
    modulation, symbols, labellings = _labelled(waveform, result, kept)
    pairs = 2 if modulation == "OQPSK" else 1
    noise = float(np.median(eye.variance[sure])) * (1 if reading.kind == "linear" else 2 / pairs)
    return Reception(
        modulation=modulation,
        confidence=_confidence(trials),
        symbol_rate=1 / (interval * pairs),
        frequency=frequency,
        bandwidth=Spectrum.of(busiest, reading.rate / 64).occupied(
            frequency, max(reading.half_width, reading.rate / 2) / pairs
        ),
        esn0_db=float(-10 * np.log10(noise)),
        symbols=symbols.astype(np.complex64),
        soft_bits=labellings,
        bursts=tuple((times[a], times[b - 1] + interval, (b - a) * bits_per_symbol(eye.points)) for a, b in spans),
        notes=(*([_AUDIO_NOTES[reading.kind]] if waveform.is_real else []), _ambiguity(modulation)),
    )


def _dithered(waveform: Waveform) -> Waveform:
    """At unit power, over fixed noise 80 dB down, so that digital silence is merely more noise."""
    samples = waveform.samples
    level = np.sqrt(power(samples).mean(dtype=np.float64)) or 1.0
    noise = np.random.default_rng(0).random(len(samples.view(np.float32)), np.float32) - np.float32(0.5)
    return Waveform(samples / np.float32(level) + np.float32(3e-4) * noise.view(samples.dtype), waveform.rate)


def _demodulate_all(waveform: Waveform, trial: Demodulation) -> Demodulation | None:
    """A carrier is followed in two passes: the second one's filter moves with the first one's track."""
    result = next(demodulate(waveform, trial.reading, [trial.modulation]), None)
    if result and trial.reading.kind in ("linear", "staggered") and result.eye.active.sum() > 1:
        shift = np.diff(result.carrier)[result.eye.active[1:]] - trial.reading.center / trial.reading.rate
        if np.quantile(np.abs(shift), 0.95) > 0.02 / len(result.eye.points):
            again = next(demodulate(waveform, trial.reading, [trial.modulation], result))
            result = max(result, again, key=lambda option: option.eye.gain)
    return result and replace(result, eye=result.eye.refined())


def _burst_spans(eye: Eye) -> list[tuple[int, int]]:
    """Ranges of symbols, each a whole number of I/Q pairs."""
    path, _ = best_regimes(eye.contrast(0.7)[None], _BURST_COST)
    strict = eye.contrast(1.2)
    for start, stop in runs(path):
        if best_regimes(strict[None, start:stop], _BURST_COST)[1] <= 0:
            path[start:stop] = -1
    padded = np.convolve(path >= 0, np.ones(2 * _MARGIN_BLOCKS + 1))[_MARGIN_BLOCKS:-_MARGIN_BLOCKS] > 0
    return [(a * BLOCK, min(b * BLOCK, len(eye.symbols) // 2 * 2)) for a, b in runs(padded - 1)]


def _labelled(waveform: Waveform, result: Demodulation, kept: Array) -> tuple[str, Array, tuple[SoftBits, ...]]:
    """The modulation's name, its symbols, and its soft bits under each labelling."""
    eye, name = result.eye, result.modulation
    symbols, variance = eye.symbols[kept], eye.variance[kept]
    soft = soft_bits(symbols, eye.points, variance)
    alternate = np.resize(np.array([1, -1], np.float32), len(soft))
    if result.reading.kind == "staggered":
        if _envelope_swing(waveform, result) > 0.35:
            return name, symbols[::2] + 1j * symbols[1::2], (soft, soft * alternate)
        # MSK's frequency is the product of neighbouring I and Q symbols. A precoder sends those as data.
        keyed = 2 * np.arctanh(np.tanh(soft / 2) * np.tanh(np.roll(soft, 1) / 2) * np.float32(1 - 1e-6))
        quarter_turns = np.resize(np.array([1, 1, -1, -1], np.float32), len(soft))
        precoded = (soft, soft * alternate, soft * quarter_turns, soft * quarter_turns * alternate)
        return "2FSK" if waveform.is_real else "GMSK", symbols, (keyed * alternate, *precoded)
    if name in ("QPSK", "pi/4-DQPSK"):
        swapped = soft.reshape(-1, 2)[:, ::-1].ravel()
        return name, symbols, (soft, swapped * alternate, soft * alternate, swapped)
    return name, symbols, (soft,)


def _envelope_swing(waveform: Waveform, result: Demodulation) -> float:
    """How much more power there is at a symbol whose two neighbours agree: 0 in MSK, 0.7 in shaped OQPSK."""
    rate, eye = result.reading.rate, result.eye
    wide = waveform.band(result.reading.center, rate, flat_top(0.8 * rate, 0.2 * rate), 2 * rate)
    levels = power(interpolate(wide.samples, np.minimum(result.times * wide.rate, len(wide.samples) - 1)))[1:-1]
    agree, active = eye.symbols[:-2] * eye.symbols[2:] > 0, eye.active[1:-1]
    signal = levels[active].mean() / (1 + 1.6 * np.median(eye.variance[eye.active]))
    return float(
        (
            levels @ (active & agree) / max((active & agree).sum(), 1)
            - levels @ (active & ~agree) / max((active & ~agree).sum(), 1)
        )
        / signal
    )


def _confidence(trials: list[Trial]) -> float:
    """How clearly the winner beats every other answer, and noise: a normal score, as in Vuong's test."""
    best = trials[0]
    rivals = [trial.score for trial in trials if not _same_answer(trial.result, best.result)]
    lead = min(best.lead, best.score - max(rivals, default=0))
    return float(2 * ndtr(lead / np.sqrt(max(best.score, 1))) - 1)


def _same_answer(one: Demodulation, other: Demodulation) -> bool:
    families = [{"OQPSK": "2FSK"}.get(result.modulation, result.modulation) for result in (one, other)]
    return families[0] == families[1] and abs(one.reading.rate / other.reading.rate - 1) < 0.01


def _ambiguity(modulation: str) -> str:
    if modulation in ("BPSK", "2FSK", "GMSK"):
        return "The channel bits may be inverted."
    if modulation in ("QPSK", "OQPSK"):
        return "I and Q may be swapped or inverted, which changes the order and sign of the channel bits."
    return "The mapping from symbols to bits is an assumption, and so is the constellation's rotation."
