"""The best modulation under one reading of one stretch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import BLOCK
from blindrx.demodulation.readings import Demodulation, Reading
from blindrx.demodulation.symbols import demodulate
from blindrx.dsp.filters import Waveform
from blindrx.recognition.impostors import MOST_LOPSIDED, is_genuine
from blindrx.sync.equaliser import blind_reach
from blindrx.sync.rates import Line
from blindrx.sync.timing import RATE_TOLERANCE


@dataclass(frozen=True, eq=False)
class Trial:
    result: Demodulation
    deficits: dict[str, float]
    """By how many nats each modulation that came close fell short of the best, which is first."""
    line: Line
    start: float
    """Where the stretch begins, in seconds."""

    @property
    def score(self) -> float:
        reading = self.result.reading
        # What an equaliser earns from noise alone.
        score = max(self.result.eye.score - reading.equalised * (25 + blind_reach(len(self.result.times))), 0)
        # MSK can be read both ways. A discriminator cannot slip, so the coherent reading has to be clearly better.
        # An envelope's limiter flatters its eye.
        return score / {"staggered": 1.5, "envelope": 2.0}.get(reading.kind, 1)

    @property
    def is_clear(self) -> bool:
        """Whether it has few points, and an eye too open for a denser constellation or an echo to have left."""
        eye = self.result.eye
        return len(eye.points) <= 4 and (self.result.modulation == "BPSK" or eye.gain > 0.5 * eye.active.sum())

    @property
    def lead(self) -> float:
        """Over the next modulation, in nats."""
        return min(list(self.deficits.values())[1:], default=np.inf)

    @property
    def contenders(self) -> list[str]:
        return list(self.deficits)[:3]

    @property
    def telling_times(self) -> Array:
        """When the symbols were that earned the score."""
        return np.asarray(self.start + self.result.times[::BLOCK][self.result.eye.clocked])

    def behind(self, outer: tuple[float, float] | None) -> "Trial":
        return replace(self, result=replace(self.result, reading=replace(self.result.reading, outer=outer)))


def best_of(trials: list[Trial]) -> Trial | None:
    return max(trials, key=lambda trial: trial.score, default=None)


def top_score(trials: list[Trial]) -> float:
    return max((trial.score for trial in trials), default=0)


def try_reading(waveform: Waveform, reading: Reading, names: Sequence[str], line: Line, start: float) -> Trial | None:
    """None if the waveform is too short, or if its eye is one that another kind of signal leaves."""
    trial = _best_modulation(waveform, reading, names, line, start)
    if trial is None or not trial.score:
        return trial
    if reading.kind == "staggered":
        # Drift smears the two lines that gave the rate. The clock may then have been followed only in part.
        rate = 1 / float(np.median(np.diff(trial.result.times)[trial.result.eye.active[1:]]))
        if abs(rate / reading.rate - 1) > RATE_TOLERANCE / 2:
            again = _best_modulation(waveform, replace(reading, rate=rate), names, line, start)
            return again if again and again.score > trial.score else trial
    guessed = reading.kind == "linear" and not (reading.equalised or reading.centred)
    if guessed and abs(trial.result.lopsidedness) > MOST_LOPSIDED / 2:
        # Either the filter was off centre, which a second try corrects, or this is no linear signal.
        center = trial.result.frequency + trial.result.lopsidedness * reading.rate / 2
        trial = _best_modulation(waveform, replace(reading, center=center), trial.contenders, line, start)
    return trial if trial and is_genuine(waveform, trial.result) else None


def _best_modulation(
    waveform: Waveform, reading: Reading, names: Sequence[str], line: Line, start: float
) -> Trial | None:
    results = list(demodulate(waveform, reading, names))
    if results and results[0].deficits:
        return Trial(replace(results[0], eye=results[0].eye.refined(1)), results[0].deficits, line, start)
    most = max((result.eye.gain for result in results), default=0)
    close = [result for result in results if result.eye.gain > most / 3] or results[:1]
    if len(close) < 2:
        return Trial(close[0], {close[0].modulation: 0}, line, start) if close else None
    # Dense constellations can be told apart only once the eye is equalised.
    results = [replace(result, eye=result.eye.refined()) for result in close]
    # An equaliser can make QPSK of BPSK and its echo, but not unpredictable QPSK.
    least = max(result.eye.novel_share for result in results) / 4
    results = [result for result in results if len(result.eye.points) < 4 or result.eye.novel_share >= least]
    # An idle pattern fits OOK as well as BPSK, so only unpredictable stretches have a say.
    weights = np.min([result.eye.novelty + (result.eye.gains == 0) for result in results], axis=0).clip(0.01, 1)
    gains = {result: float(result.eye.gains @ weights / weights.max()) for result in results}
    ranked = sorted(results, key=lambda result: -gains[result])
    return Trial(ranked[0], {result.modulation: gains[ranked[0]] - gains[result] for result in ranked}, line, start)
