"""The hypotheses that are tried on a waveform: first the quick ones, then those for a signal still in doubt."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from blindrx.demodulation.family import Hypothesis, Segment
from blindrx.demodulation.front_end import channel, remove_echoes, through_discriminator
from blindrx.demodulation.fsk import DISCRIMINATOR, LEVELS
from blindrx.demodulation.linear import LINEAR
from blindrx.demodulation.offset import OFFSET
from blindrx.dsp.filters import Waveform
from blindrx.dsp.spectrum import Spectrum
from blindrx.hints import Hints
from blindrx.modulation.constellations import UNIPOLAR
from blindrx.modulation.table import PI4
from blindrx.recognition.following import followed
from blindrx.recognition.options import FAMILIES, distinct_rates, likely_rates, modulations_for
from blindrx.recognition.thresholds import CONVINCING, LEAST_SCORE, SAME_RATE
from blindrx.recognition.trial import Trial, best_of, top_score, try_hypothesis
from blindrx.sync.rates import FEWEST_SYMBOLS, Line, propose_rates, weak_staggered_rates

_FINALISTS = 3
_RATES_IN_DOUBT, _OTHER_RATES = 16, 4
"""Of 211 searches in the accuracy benchmark, 210 were won within the first five rates, and one by the fifteenth."""
_THOROUGH_RATES = 2
"""This many of the strongest rates are also tried with rarer modulations, and with equalisers."""


@dataclass
class Search:
    waveform: Waveform
    hints: Hints
    outer: tuple[float, float] | None = None
    """The discriminator that `waveform` has come through, for a subcarrier on FM."""
    trials: list[Trial] = field(default_factory=list)

    def quick(self) -> list[Trial]:
        """Every hypothesis for each proposed rate, on the stretch where that rate shows best."""
        for rank, (line, features) in enumerate(likely_rates(self.waveform, self.hints, self.outer is not None)):
            excerpt = self.waveform.excerpt(line.start, line.stop)
            thorough = rank < _THOROUGH_RATES or self._divides_best(line.rate)
            if excerpt.duration * line.rate >= FEWEST_SYMBOLS and self._is_worth_trying(line, rank):
                read = partial(self._at_rate, line, features, thorough)
                if thorough and features - {"level"}:
                    self.trials += followed(excerpt, line.rate / (2 if features == {"square"} else 1), read)
                else:
                    self.trials += read(excerpt, False)
        return self.trials

    def deep(self) -> list[Trial]:
        """With the trials for a weak signal, for one behind echoes, and for a subcarrier."""
        waveform, hints = self.waveform, self.hints
        weak, in_iq = top_score(self.trials) < CONVINCING, not waveform.is_real
        if weak:
            # An excerpt can fall on a long preamble, and a weak signal needs all its symbols.
            partial_views = [t for t in self._finalists() if t.segment.waveform.duration < 0.8 * waveform.duration]
            self.trials += [whole for trial in partial_views for whole in self._on_everything(trial)]
        if in_iq and hints.symbol_rate is None:
            self.trials += self._weak_offset_keying() if weak else []
            self.trials += self._behind_echoes()
        if in_iq and hints.modulation in (None, "2FSK"):
            spectrum = Spectrum.of(waveform, waveform.rate / 256)
            outer = spectrum.center(spectrum.width), 0.8 * spectrum.width
            inner = Search(through_discriminator(waveform, outer), hints, outer)
            self.trials += inner.deep() if top_score(inner.quick()) else []
        return self.trials

    def _try(self, segment: Segment, hypothesis: Hypothesis, line: Line, start: float, thorough: bool) -> list[Trial]:
        hypothesis = replace(hypothesis, outer=self.outer, forced=self.hints.modulation is not None)
        return try_hypothesis(
            segment, hypothesis, modulations_for(segment, hypothesis, self.hints, thorough), line, start
        )

    def _at_rate(self, line: Line, features: set[str], thorough: bool, excerpt: Waveform, swept: bool) -> list[Trial]:
        # A sweep smears the lines in the square.
        segment, features = Segment(excerpt, line.rate), features | {"square"} if swept else features
        hypotheses = (hypothesis for family in FAMILIES for hypothesis in family.propose(segment, features))
        trials = [trial for one in hypotheses for trial in self._try(segment, one, line, line.start, thorough)]
        best = best_of(self.trials + trials)
        unrivalled = best is None or best.line is line or best.score < CONVINCING
        if thorough and unrivalled and not self.outer and features - {"level"}:
            trials += self._equalised(segment, line, trials)
        return trials

    def _equalised(self, segment: Segment, line: Line, plain: list[Trial]) -> list[Trial]:
        """A signal that is clear already is tried only as what it is, for the sake of its symbols."""
        best = best_of(plain)
        settled = best.fit if best and best.score > CONVINCING and best.is_clear else None
        # To an equaliser, levels are a constellation on a carrier at 0 Hz.
        if (best and best.score and best.hypothesis.family is LEVELS) or (settled and settled.modulation in UNIPOLAR):
            return []
        width = max(0.7 * segment.spectrum.width, 0.6 * line.rate)
        hypotheses = [_linear_behind_echoes(segment, [t for t in plain if t.hypothesis.family is LINEAR and t.score])]
        if not segment.waveform.is_real:
            hypotheses.append(
                Hypothesis(DISCRIMINATOR, line.rate, segment.spectrum.center(width), width, equalised=True)
            )
        trials = []
        for hypothesis in hypotheses:
            if not settled or (hypothesis.family is LINEAR and settled.hypothesis.family is not LINEAR):
                trials += self._try(segment, hypothesis, line, line.start, True)
            elif hypothesis.family is settled.hypothesis.family:
                forced = replace(hypothesis, forced=settled.hypothesis.forced)
                trials += try_hypothesis(segment, forced, [settled.modulation], line, line.start)
        return trials

    def _on_everything(self, trial: Trial) -> list[Trial]:
        hypothesis, line = trial.hypothesis, trial.line

        def read(whole: Waveform, _: bool) -> list[Trial]:
            return try_hypothesis(Segment(whole, hypothesis.rate), hypothesis, trial.contenders, line, 0)

        if not (hypothesis.family.coherent and trial.score):
            return read(self.waveform, False)
        return followed(self.waveform, hypothesis.width, read, (line.start + line.stop) / 2)

    def _weak_offset_keying(self) -> Iterator[Trial]:
        for line in weak_staggered_rates(self.waveform) if self.hints.modulation in (None, "OQPSK") else ():
            segment = Segment(self.waveform, line.rate)
            hypothesis = Hypothesis(OFFSET, line.rate, segment.spectrum.center(0.3 * line.rate))
            yield from self._try(segment, hypothesis, line, 0, False)

    def _behind_echoes(self) -> list[Trial]:
        """Echoes can hide the clock of FSK and offset keying altogether, but can be undone without it."""

        def read(waveform: Waveform, _: bool) -> list[Trial]:
            spectrum, trials = Spectrum.of(waveform, waveform.rate / 256), []
            center, width = spectrum.center(spectrum.width), spectrum.width
            lines = propose_rates(remove_echoes(channel(waveform, center, width)))
            for family, feature in ((DISCRIMINATOR, "frequency"), (OFFSET, "square")):
                for line, _features in distinct_rates([line for line in lines if line.feature == feature])[:1]:
                    half_width = max(0.7 * width, 0.6 * line.rate) * (family is DISCRIMINATOR)
                    hypothesis = Hypothesis(family, line.rate, center, half_width, equalised=True)
                    trials += self._try(Segment(waveform, line.rate), hypothesis, line, 0, True)
            return trials

        start = self.waveform.excerpt(0, 2**15 / self.waveform.rate)
        return followed(start, Spectrum.of(start, start.rate / 256).width, read)

    def _is_worth_trying(self, line: Line, rank: int) -> bool:
        """Once a trial convinces, only its submultiples can do better. A strong line at other moments gets its turn."""
        best = best_of(self.trials)
        if best is None or best.score < CONVINCING:
            return rank < _RATES_IN_DOUBT or self._divides_best(line.rate)
        first, last = best.telling_times[[0, -1]]
        is_elsewhere = rank < _OTHER_RATES and not self.waveform.is_real and (line.stop < first or last < line.start)
        return is_elsewhere or (rank < _THOROUGH_RATES and not best.is_clear) or self._divides_best(line.rate)

    def _divides_best(self, rate: float) -> bool:
        """Sharp pulses fit at multiples of their rate too, and often show those better."""
        best = best_of(self.trials)
        ratio = best.line.rate / rate if best and best.score >= LEAST_SCORE else 0
        return 1.5 < ratio < 8.5 and abs(ratio / round(ratio) - 1) < SAME_RATE

    def _finalists(self) -> list[Trial]:
        """The best few, and each family's for the strongest line and for the best one's submultiples."""
        strongest = max((trial.line for trial in self.trials), key=lambda line: line.strength, default=None)
        best: dict[object, Trial] = {}
        for trial in sorted(self.trials, key=lambda trial: (-trial.score, -trial.fit.eye.log_likelihood_ratio)):
            if trial.fit.eye.log_likelihood_ratio > 0:
                best.setdefault((trial.hypothesis.family, trial.line), trial)
        return [
            trial
            for rank, trial in enumerate(best.values())
            if (rank < _FINALISTS and trial.score) or trial.line is strongest or self._divides_best(trial.line.rate)
        ]


def _linear_behind_echoes(segment: Segment, plain: list[Trial]) -> Hypothesis:
    hypothesis = plain[0].hypothesis if plain else next(LINEAR.propose(segment, {"envelope"}))
    if hypothesis.centred:
        return replace(hypothesis, equalised=True)
    # A tilted spectrum makes pi/4-DQPSK of QPSK, and so a wrong carrier.
    known = [t.fit.frequency for t in plain if t.fit.modulation != PI4 and abs(t.fit.spectral_offset) < 0.07]
    center = known[0] if known else segment.cyclic_center
    return Hypothesis(LINEAR, segment.rate, center, equalised=True)
