"""Choose the reading, rate and modulation that explain a waveform best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from blindrx.filters import Waveform
from blindrx.modulation.constellations import FSK_LEVELS
from blindrx.receiver.proposals import proposed_constellations
from blindrx.receiver.rates import FEWEST_SYMBOLS, Line, propose_rates
from blindrx.receiver.readings import Demodulation, Reading, demodulate
from blindrx.receiver.spectrum import Spectrum

_MOST_RATES = 10
_SAME_RATE = 0.003
_CONVINCING = 600.0
"""A score in nats that an excerpt of noise, idle pattern or wrongly read signal was not seen to reach."""
_FINALISTS = 3
_MOST_LOPSIDED = 0.07
_DISCRIMINATOR_WIDTHS = (0.6, 1.0, 1.8)
"""Half-widths of the filter before a discriminator, in symbol rates."""
_USUAL: dict[str, tuple[str, ...]] = {"level": ("2FSK",), "frequency": ("2FSK",), "linear": ("BPSK", "QPSK"), "staggered": ("OQPSK",)}
_THOROUGH_RATES = 2
"""This many of the strongest rates are also tried with rarer modulations."""


@dataclass(frozen=True, eq=False)
class Trial:
    """The best modulation under one reading."""

    result: Demodulation
    lead: float
    """Its gain over the next modulation under that reading, in nats."""
    contenders: tuple[str, ...]
    """The best three modulations."""
    line: Line

    @property
    def score(self) -> float:
        # MSK can be read both ways. A discriminator cannot slip, so the coherent reading has to be clearly better.
        return self.result.eye.score / (1.5 if self.result.reading.kind == "staggered" else 1)


def rank_readings(waveform: Waveform, model: str | Path) -> list[Trial]:
    """Try every reading of each proposed rate on the stretch where that rate shows best. Best first."""
    trials: list[Trial] = []
    for rank, (line, features) in enumerate(_distinct(propose_rates(waveform))[:_MOST_RATES]):
        excerpt = waveform.excerpt(line.start, line.stop)
        if excerpt.duration * line.rate >= FEWEST_SYMBOLS:
            for reading in _readings(excerpt, line.rate, features):
                modulations = _USUAL[reading.kind]
                if rank < _THOROUGH_RATES and reading.kind == "linear":
                    modulations = tuple(dict.fromkeys(modulations + proposed_constellations(excerpt, reading, model)))
                elif rank < _THOROUGH_RATES and reading.kind != "staggered":
                    modulations = tuple(FSK_LEVELS)
                trials += filter(None, [_trial(excerpt, reading, line, modulations)])
    if max((trial.score for trial in trials), default=0) < _CONVINCING:
        # An excerpt can fall on a long preamble, and a weak signal needs all its symbols.
        trials = list(
            filter(None, (_trial(waveform, t.result.reading, t.line, t.contenders) for t in _finalists(trials)))
        )
    return sorted(trials, key=lambda trial: -trial.score)


def _finalists(trials: list[Trial]) -> list[Trial]:
    """The best few, and each kind of reading of the strongest line."""
    strongest = max((trial.line for trial in trials), key=lambda line: line.strength, default=None)
    best: dict[tuple[str, Line], Trial] = {}
    for trial in sorted(trials, key=lambda trial: (-trial.score, -trial.result.eye.gain)):
        if trial.result.eye.gain > 0:
            best.setdefault((trial.result.reading.kind, trial.line), trial)
    return [t for rank, t in enumerate(best.values()) if (rank < _FINALISTS and t.score) or t.line is strongest]


def _trial(waveform: Waveform, reading: Reading, line: Line, modulations: Sequence[str]) -> Trial | None:
    trial = _best_modulation(waveform, reading, line, modulations)
    if reading.kind != "linear" or abs(trial.result.lopsidedness) < _MOST_LOPSIDED / 2 or not trial.score:
        return trial
    # Either the filter was off centre, which a second try corrects, or this is no linear signal.
    center = trial.result.frequency + trial.result.lopsidedness * reading.rate / 2
    trial = _best_modulation(waveform, replace(reading, center=center), line, modulations)
    return trial if abs(trial.result.lopsidedness) < _MOST_LOPSIDED else None


def _best_modulation(waveform: Waveform, reading: Reading, line: Line, modulations: Sequence[str]) -> Trial:
    results = list(demodulate(waveform, reading, modulations))
    # Dense constellations can be told apart only once the eye is equalised.
    close = [result for result in results if result.eye.gain > max(r.eye.gain for r in results) / 3]
    if len(close) == 1:
        return Trial(close[0], close[0].eye.gain, (close[0].modulation,), line)
    results = [replace(result, eye=result.eye.refined()) for result in close or results]
    # An idle pattern fits OOK as well as BPSK, so only unpredictable stretches have a say.
    weights = np.min([result.eye.novelty + (result.eye.gains == 0) for result in results], axis=0).clip(0.01, 1)
    gains = {result: float(result.eye.gains @ weights / weights.max()) for result in results}
    best, *others = sorted(results, key=lambda result: -gains[result])
    lead = gains[best] - max((gains[other] for other in others), default=0)
    return Trial(best, lead, tuple(result.modulation for result in [best, *others][:3]), line)


def _distinct(lines: list[Line]) -> list[tuple[Line, set[str]]]:
    """The strongest line at each rate, with all the features that show that rate."""
    kept: list[tuple[Line, set[str]]] = []
    for line in lines:
        for first, features in kept:
            if abs(line.rate / first.rate - 1) < _SAME_RATE:
                features.add(line.feature)
                break
        else:
            kept.append((line, {line.feature}))
    rates, strengths = np.array([[line.rate, line.strength] for line, _ in kept]).reshape(-1, 2).T
    # Sharp pulses have lines at many multiples of their rate, often stronger than the first.
    ratios = rates / rates[:, None]
    multiples = (np.abs(ratios / np.maximum(np.rint(ratios), 1) - 1) < _SAME_RATE / 2) & (ratios < 16.5)
    pooled = np.minimum(multiples @ strengths, 8 * strengths) + strengths
    return [kept[index] for index in np.argsort(-pooled, kind="stable")]


def _readings(excerpt: Waveform, rate: float, features: set[str]) -> Iterator[Reading]:
    if "level" in features:
        yield Reading("level", rate)
    if features == {"level"}:
        return
    spectrum = Spectrum.of(excerpt, rate / 32)
    center = spectrum.center(0.5 * rate)
    if "square" in features:
        yield Reading("staggered", rate, center)
    if features & {"envelope", "frequency"}:
        yield Reading("linear", rate, center)
        widths = np.multiply(_DISCRIMINATOR_WIDTHS, rate).tolist()
        if not excerpt.is_real and spectrum.width > 2 * widths[-1]:
            widths.append(0.7 * spectrum.width)
        for width in widths:
            yield Reading("frequency", rate, spectrum.center(width), width)
