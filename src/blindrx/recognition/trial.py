"""One modulation, fitted under one hypothesis to one segment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import SYMBOLS_PER_GROUP
from blindrx.demodulation.family import Fit, Hypothesis, Segment
from blindrx.demodulation.linear import LINEAR
from blindrx.demodulation.offset import OFFSET
from blindrx.recognition.thresholds import MOST_SPECTRAL_OFFSET
from blindrx.sync.equaliser import blind_reach
from blindrx.sync.rates import Line
from blindrx.sync.timing import RATE_TOLERANCE

_MOST_RIVALS = 3


@dataclass(frozen=True, eq=False)
class Trial:
    fit: Fit
    """The best one of its hypothesis."""
    deficits: dict[str, float]
    """By how many nats each modulation that is still in question fell short of the best, which is first."""
    segment: Segment
    line: Line
    start: float
    """Where the segment begins, in seconds."""

    @property
    def hypothesis(self) -> Hypothesis:
        return self.fit.hypothesis

    @property
    def score(self) -> float:
        """The eye's log-likelihood ratio of clocked, unpredictable symbols, less what an equaliser earns anyway."""
        earned = self.hypothesis.equalised * (25 + blind_reach(len(self.fit.times)))
        return max(self.fit.eye.score - earned, 0) / self.hypothesis.family.handicap

    @property
    def is_clear(self) -> bool:
        """Whether it has few points, and an eye too open for a denser constellation or an echo to have left."""
        eye = self.fit.eye
        is_open = eye.log_likelihood_ratio > 0.5 * eye.active.sum() and eye.novel_share > 0.5
        return len(eye.points) <= 4 and (self.fit.modulation == "BPSK" or is_open)

    @property
    def lead(self) -> float:
        """Over the next modulation, in nats."""
        return min(list(self.deficits.values())[1:], default=np.inf)

    @property
    def contenders(self) -> list[str]:
        return list(self.deficits)[:_MOST_RIVALS]

    @property
    def telling_times(self) -> Array:
        """When the symbols were that earned the score, or else all that were fitted."""
        eye, times = self.fit.eye, self.start + self.fit.times[::SYMBOLS_PER_GROUP]
        return np.asarray(times[eye.clocked] if eye.clocked.any() else times[eye.active[::SYMBOLS_PER_GROUP]])


def best_of(trials: Sequence[Trial]) -> Trial | None:
    return max(trials, key=lambda trial: trial.score, default=None)


def top_score(trials: Sequence[Trial]) -> float:
    return max((trial.score for trial in trials), default=0)


def try_hypothesis(
    segment: Segment, hypothesis: Hypothesis, names: Sequence[str], line: Line, start: float
) -> list[Trial]:
    """At most one trial. Where the first fit shows a better rate or centre, it is made again with that."""

    def attempt(way: Hypothesis, among: Sequence[str]) -> list[Trial]:
        fits = list(way.demodulate(segment.waveform, among)) if among else []
        return [Trial(*_compared(fits), segment, line, start)] if fits else []

    trials = attempt(hypothesis, names)
    if not top_score(trials):
        return trials
    fit = trials[0].fit
    if hypothesis.family is OFFSET:
        # Drift smears the two lines that gave the rate. The clock may then have been followed only in part.
        rate = 1 / float(np.median(np.diff(fit.times)[fit.eye.active[1:]]))
        if abs(rate / hypothesis.rate - 1) > RATE_TOLERANCE / 2:
            return max(trials, attempt(replace(hypothesis, rate=rate), names), key=top_score)
    guessed = hypothesis.family is LINEAR and not (hypothesis.equalised or hypothesis.centred)
    if guessed and abs(fit.spectral_offset) > MOST_SPECTRAL_OFFSET:
        center = fit.frequency + fit.spectral_offset * hypothesis.rate / 2
        return attempt(replace(hypothesis, center=center), list(trials[0].deficits))
    return trials


def _compared(fits: list[Fit]) -> tuple[Fit, dict[str, float]]:
    """The likeliest, and the deficits of its nearest rivals and of the binary ones, which an echo can hide."""
    if fits[0].deficits:
        return replace(fits[0], eye=fits[0].eye.refined(1)), fits[0].deficits
    ratios = {fit.modulation: fit.eye.log_likelihood_ratio for fit in fits}
    most = max(ratios.values())
    close = [fit for fit in fits if ratios[fit.modulation] > most / 3] or fits[:1]
    deficits = {
        fit.modulation: most - ratios[fit.modulation]
        for fit in fits
        if len(fit.eye.points) == 2 or fit.hypothesis.forced
    }
    if len(close) < 2:
        return close[0], {close[0].modulation: 0, **deficits}
    # Dense constellations can be told apart only once the eye is equalised.
    close = [replace(fit, eye=fit.eye.refined()) for fit in close]
    # An equaliser can make QPSK of BPSK and its echo, but not unpredictable QPSK.
    least = max(fit.eye.novel_share for fit in close) / 4
    close = [fit for fit in close if len(fit.eye.points) < 4 or fit.eye.novel_share >= least]
    # An idle pattern fits OOK as well as BPSK, so only unpredictable stretches have a say.
    weights = np.min([fit.eye.novelty + (fit.eye.group_ratios == 0) for fit in close], axis=0).clip(0.01, 1)
    ratios = {fit.modulation: float(fit.eye.group_ratios @ weights / weights.max()) for fit in close}
    ranked = sorted(close, key=lambda fit: -ratios[fit.modulation])
    near = {fit.modulation: max(ratios.values()) - ratios[fit.modulation] for fit in ranked}
    kept = {
        name: deficit for rank, (name, deficit) in enumerate(near.items()) if rank <= _MOST_RIVALS or name in deficits
    }
    return ranked[0], kept | {name: deficit for name, deficit in deficits.items() if name not in kept}
