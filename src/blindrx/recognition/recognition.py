"""Recognising one waveform: search, decide, and search deeper only while the answer is in doubt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log

from blindrx.demodulation.fsk import DISCRIMINATOR
from blindrx.demodulation.offset import OFFSET
from blindrx.dsp.filters import Waveform
from blindrx.hints import Hints
from blindrx.recognition.candidates import stages
from blindrx.recognition.decision import Answer, answer_class, decide
from blindrx.recognition.displays import RunnerUp
from blindrx.recognition.evidence import Candidate
from blindrx.recognition.thresholds import EQUALISER_MARGINS, SETTLED
from blindrx.recognition.trial import Trial, best_of, try_hypothesis

_MOST_RUNNERS_UP = 4


@dataclass(frozen=True, eq=False)
class Recognition:
    winner: Candidate | None
    """Of those with the likeliest answer, the one that gives the best symbols."""
    probability: float
    runners_up: tuple[RunnerUp, ...]
    elsewhere: list[Trial]
    """Trials about other moments, which may be another emitter's."""

    @property
    def score(self) -> float:
        return self.winner.trial.score if self.winner and self.winner.trial else 0


def recognise(waveform: Waveform, hints: Hints, *, deep: bool = True) -> Recognition:
    answers: list[Answer] = []
    elsewhere: list[Trial] = []
    for candidates, elsewhere in stages(waveform, hints):  # noqa: B007 (the last stage's is kept)
        answers = decide(candidates)
        if not deep or (answers and answers[0].probability >= SETTLED):
            break
    best = next((one for one in answers if not hints.modulation or _is_of_class(one, hints.modulation)), None)
    if best is None:
        return Recognition(None, 0, (), elsewhere)
    rivals = [
        (a.candidates[0].modulation, a.candidates[0].symbol_rate, a.probability) for a in answers if a is not best
    ]
    rivals.append(("none of these", None, 1 - sum(answer.probability for answer in answers)))
    runners_up = tuple(
        RunnerUp(name, rate, log(max(best.probability, 1e-12) / max(chance, 1e-12)), max(chance, 0))
        for name, rate, chance in sorted(rivals, key=lambda rival: -rival[2])[:_MOST_RUNNERS_UP]
    )
    return Recognition(max([*best.candidates, *_as_msk(best)], key=_merit), best.probability, runners_up, elsewhere)


def _is_of_class(answer: Answer, modulation: str) -> bool:
    return answer_class(answer.candidates[0].modulation) == answer_class(modulation)


def _as_msk(answer: Answer) -> Iterator[Candidate]:
    """Short bursts show no lines in their square, but if they are MSK a coherent fit still has the better symbols."""
    trials = [one.trial for one in answer.candidates if one.trial and one.modulation in ("2FSK", "GMSK")]
    best = best_of(trials)
    if best and best.hypothesis.family is DISCRIMINATOR and all(t.hypothesis.family is not OFFSET for t in trials):
        hypothesis = replace(best.hypothesis, family=OFFSET, half_width=0, equalised=False)
        for trial in try_hypothesis(best.segment, hypothesis, ["GMSK"], best.line, best.start):
            yield Candidate("GMSK", {}, trial)


def _merit(candidate: Candidate) -> float:
    """How good its symbols are. An equaliser assumes that the channel holds still, so it has to be clearly better."""
    if (trial := candidate.trial) is None:
        return 0
    margin = EQUALISER_MARGINS[len(trial.fit.eye.points) > 4] if trial.hypothesis.equalised else 1
    # A radio's audio stages bend the phase, so only in IQ does coherent MSK compete without its handicap.
    if trial.hypothesis.family is OFFSET and not (trial.segment.waveform.is_real or trial.hypothesis.outer):
        margin /= OFFSET.handicap
    return max(trial.score - trial.deficits.get(candidate.modulation, 0), 1e-3 * trial.score) / (
        margin + bool(candidate.step)
    )
