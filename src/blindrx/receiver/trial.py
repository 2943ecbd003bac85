"""The best modulation under one reading of one stretch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindrx.arrays import Array
from blindrx.filters import Waveform
from blindrx.modulation.constellations import UNIPOLAR
from blindrx.receiver.eye import BLOCK
from blindrx.receiver.rates import Line
from blindrx.receiver.readings import Demodulation, Reading, demodulate
from blindrx.receiver.spectrum import Spectrum
from blindrx.receiver.timing import RATE_TOLERANCE

_MOST_LOPSIDED = 0.07
_FAINTEST_EYE = 0.25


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
        # MSK can be read both ways. A discriminator cannot slip, so the coherent reading has to be clearly better.
        # A blind equaliser has to earn its freedom too, and an envelope's limiter flatters its eye.
        reading = self.result.reading
        return self.result.eye.score / {"staggered": 1.5, "envelope": 2.0}.get(
            reading.kind, 1.2 if reading.equalised else 1
        )

    @property
    def contenders(self) -> list[str]:
        return list(self.deficits)[:3]

    @property
    def telling_times(self) -> Array:
        """When the symbols were that earned the score."""
        return np.asarray(self.start + self.result.times[::BLOCK][self.result.eye.clocked])

    def behind(self, outer: tuple[float, float] | None) -> "Trial":
        return replace(self, result=replace(self.result, reading=replace(self.result.reading, outer=outer)))


def try_reading(waveform: Waveform, reading: Reading, names: Sequence[str], line: Line, start: float) -> Trial | None:
    trial = _best_modulation(waveform, reading, names, line, start)
    if trial and reading.kind == "frequency" and trial.score:
        # Any keyed signal leaves a faint eye behind a discriminator. FSK leaves an open one, or is of no use.
        eye, clocked = trial.result.eye, trial.result.eye.clocked
        return trial if clocked.any() and np.quantile(eye.variance[::BLOCK][clocked], 0.25) < _FAINTEST_EYE else None
    if trial and reading.kind == "staggered" and trial.score:
        # Drift smears the two lines that gave the rate. The clock may then have been followed only in part.
        rate = 1 / float(np.median(np.diff(trial.result.times)[trial.result.eye.active[1:]]))
        if abs(rate / reading.rate - 1) > RATE_TOLERANCE / 2:
            again = _best_modulation(waveform, replace(reading, rate=rate), names, line, start)
            return again if again and again.score > trial.score else trial
    if trial is None or reading.kind != "linear" or not trial.score:
        return trial
    if abs(trial.result.lopsidedness) > _MOST_LOPSIDED / 2:
        # Either the filter was off centre, which a second try corrects, or this is no linear signal.
        center = trial.result.frequency + trial.result.lopsidedness * reading.rate / 2
        trial = _best_modulation(waveform, replace(reading, center=center), trial.contenders, line, start)
    if trial is None or abs(trial.result.lopsidedness) > _MOST_LOPSIDED:
        return None
    # One tone of FSK is a keyed carrier too, but leaves the other tones unexplained.
    if trial.result.modulation in UNIPOLAR:
        share = Spectrum.of(waveform, reading.rate / 16).share(trial.result.frequency, 0.6 * reading.rate)
        return trial if share > 0.7 else None
    return trial


def _best_modulation(
    waveform: Waveform, reading: Reading, names: Sequence[str], line: Line, start: float
) -> Trial | None:
    results = list(demodulate(waveform, reading, names))
    most = max((result.eye.gain for result in results), default=0)
    close = [result for result in results if result.eye.gain > most / 3] or results[:1]
    if len(close) < 2:
        return Trial(close[0], {close[0].modulation: 0}, line, start) if close else None
    # Dense constellations can be told apart only once the eye is equalised.
    results = [replace(result, eye=result.eye.refined()) for result in close]
    # An idle pattern fits OOK as well as BPSK, so only unpredictable stretches have a say.
    weights = np.min([result.eye.novelty + (result.eye.gains == 0) for result in results], axis=0).clip(0.01, 1)
    gains = {result: float(result.eye.gains @ weights / weights.max()) for result in results}
    ranked = sorted(results, key=lambda result: -gains[result])
    return Trial(ranked[0], {result.modulation: gains[ranked[0]] - gains[result] for result in ranked}, line, start)
