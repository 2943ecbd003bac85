"""How sure a choice of modulation and rate is, and what else it could have been."""

from math import sqrt

import numpy as np
from scipy.special import ndtr

from blindrx.demodulation.readings import Demodulation
from blindrx.modulation.table import PI4
from blindrx.recognition.search import CONVINCING
from blindrx.recognition.trial import Trial
from blindrx.recognition.views import RunnerUp
from blindrx.sync.pulse_marks import FEWEST_MARKED_SYMBOLS

_TWINS = {"QPSK": PI4, PI4: "QPSK"}
"""Each is the other on a carrier an eighth of the rate away, with exactly the same likelihood."""
_TWIN_CONFIDENCE = 0.5
_MARKED_VARIANCE = 0.05
"""With less noise than this, 13 dB down, a shaped pulse without an echo shows its edges."""


def _is_view(trial: Trial, best: Trial) -> bool:
    """Whether a trial outscored the winner and was set aside, as another view of the same signal."""
    return trial.score > best.score


def standing(best: Trial, rivals: list[Trial], is_audio: bool) -> tuple[float, tuple[RunnerUp, ...]]:
    """How clearly the winner beats every other answer, and noise, as a normal score; and those answers."""

    def answer(trial: Trial, name: str) -> tuple[str, float]:
        return "2FSK" if trial.result.reading.kind == "staggered" else name, trial.result.reading.rate

    own = answer(best, best.result.modulation)
    others = [RunnerUp(name, own[1], deficit) for name, deficit in list(best.deficits.items())[1:]]
    for trial in rivals:
        name, rate = answer(trial, trial.result.modulation)
        known = [own, *((other.modulation, other.symbol_rate or 0) for other in others)]
        if (
            trial.score > 0
            and not _is_view(trial, best)
            and not any(name == n and abs(rate / r - 1) < 0.01 for n, r in known)
        ):
            others.append(RunnerUp(name, rate, max(best.score - trial.score, 0)))
    others = sorted([*others, RunnerUp("no signal", None, best.score)], key=lambda other: other.deficit)[:4]

    def lead(other: RunnerUp) -> float:
        # Steady fits share their symbols, so only what tells them apart is noisy, and their equalisers by 12 nats.
        if best.result.deficits and other.deficit == best.deficits.get(other.modulation):
            return other.deficit / (2 * sqrt(other.deficit) + 12)
        return other.deficit / (2 * sqrt(max(best.score, 1)))

    confidence = float(2 * ndtr(min(*map(lead, others), _lead_over_the_untried(best))) - 1)
    if own[0] in _TWINS and _has_doubtful_carrier(best.result, is_audio):
        return min(confidence, _TWIN_CONFIDENCE), (RunnerUp(_TWINS[own[0]], own[1], 0), *others[:3])
    return confidence, tuple(others)


def _has_doubtful_carrier(result: Demodulation, is_audio: bool) -> bool:
    """Whether the spectrum's middle was only guessed, and an echo may have moved it."""
    reading, eye = result.reading, result.eye
    could_be_marked = not (is_audio or reading.outer) and eye.active.sum() >= FEWEST_MARKED_SYMBOLS
    should_be_marked = could_be_marked and np.median(eye.variance[eye.active]) < _MARKED_VARIANCE
    return not reading.centred and bool(reading.equalised or should_be_marked)


def _lead_over_the_untried(best: Trial) -> float:
    """A wrong reading of a strong signal fits widely, but little of that fit is clocked and unpredictable."""
    return 5 * best.score / max(best.result.eye.gain, 1) + best.score / CONVINCING
