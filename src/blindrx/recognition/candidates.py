"""The candidates for one waveform, in groups that are about the same moments, and in stages of effort."""

from collections.abc import Iterator, Sequence

from blindrx.dsp.filters import Waveform
from blindrx.hints import Hints
from blindrx.modulation.table import WITHOUT_SYMBOLS
from blindrx.recognition.evidence import Candidate, candidates_of, candidates_without_symbols
from blindrx.recognition.search import Search
from blindrx.recognition.trial import Trial

_MOST_TRIALS = 10
_FEWEST_SYMBOLS = 32


def stages(waveform: Waveform, hints: Hints) -> Iterator[tuple[list[Candidate], list[Trial]]]:
    """The rivals of the best trial, and the trials that are about other moments. Each stage takes longer."""
    search, measured = Search(waveform, hints), dict[Trial, list[Candidate]]()

    def grouped(trials: Sequence[Trial]) -> tuple[list[Candidate], list[Trial]]:
        usable = [trial for trial in trials if trial.fit.eye.active.sum() >= _FEWEST_SYMBOLS]
        usable.sort(key=lambda trial: (-trial.score, -trial.fit.eye.log_likelihood_ratio))
        rivals = [trial for trial in usable if _coincide(trial, usable[0])]
        for trial in rivals[:_MOST_TRIALS]:
            measured[trial] = measured.get(trial) or list(candidates_of(trial, waveform.is_real))
        return [c for trial in rivals[:_MOST_TRIALS] for c in measured[trial]], [t for t in usable if t not in rivals]

    keyed = hints.modulation not in WITHOUT_SYMBOLS
    if keyed:
        yield grouped(search.quick())
    candidates, elsewhere = grouped(search.deep() if keyed else [])
    if hints.symbol_rate is None and hints.modulation in (None, *WITHOUT_SYMBOLS):
        candidates += candidates_without_symbols(waveform, hints.model, hints.modulation)
    yield candidates, elsewhere


def _coincide(one: Trial, other: Trial) -> bool:
    """Whether they are about the same moments. A trial with hardly any score is about none in particular."""
    mine, theirs = one.telling_times, other.telling_times
    if not len(mine) or not len(theirs) or one.score < other.score / 10:
        return True
    return bool(mine[0] <= theirs[-1] and theirs[0] <= mine[-1])
