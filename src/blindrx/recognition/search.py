"""Choose the reading, rate and modulation that explain a waveform best."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from blindrx.demodulation.readings import Reading
from blindrx.demodulation.symbols import channel, through_discriminator, without_echoes
from blindrx.dsp.filters import Waveform
from blindrx.dsp.spectrum import Spectrum, cyclic_center
from blindrx.hints import Hints
from blindrx.modulation.constellations import UNIPOLAR
from blindrx.modulation.table import PI4
from blindrx.recognition.following import followed
from blindrx.recognition.options import (
    SAME_RATE,
    USUAL,
    distinct_rates,
    likely_rates,
    linear_reading,
    modulations_for,
    readings_of,
)
from blindrx.recognition.trial import Trial, best_of, top_score, try_reading
from blindrx.sync.rates import FEWEST_SYMBOLS, Line, propose_rates, weak_staggered_rates

CONVINCING = 600.0
"""A score in nats that an excerpt of noise, idle pattern or wrongly read signal was not seen to reach."""
_FINALISTS = 3
_THOROUGH_RATES = 2
"""This many of the strongest rates are also tried with rarer modulations."""


def rank_readings(waveform: Waveform, hints: Hints) -> list[Trial]:
    """Try every reading of each proposed rate on the stretch where that rate shows best. Best first."""
    trials = _ranked(waveform, hints, None)
    doubtful = not trials or trials[0].score < CONVINCING or trials[0].result.reading.kind == "frequency"
    if not waveform.is_real and doubtful and hints.modulation in (None, "2FSK"):
        spectrum = Spectrum.of(waveform, waveform.rate / 256)
        # The signal may be FM whose audio carries the keying on a subcarrier.
        trials += _ranked(waveform, hints, (spectrum.center(spectrum.width), 0.8 * spectrum.width))
    trials.sort(key=lambda trial: -trial.score)
    if trials and (better := next((trial for trial in trials[1:] if _explains_away(trial, trials[0])), None)):
        return [better, *(trial for trial in trials[1:] if trial is not better)]
    return trials


def _explains_away(trial: Trial, best: Trial) -> bool:
    """Whether the best reading is only a view of what this one really is."""
    mine, theirs = trial.result.reading, best.result.reading
    if (mine.kind, theirs.kind) == ("frequency", "level"):
        # Tones an octave apart look like Manchester levels at twice the rate. But true levels fit far better.
        return abs(2 * mine.rate / theirs.rate - 1) < 0.01 and trial.score > 0.7 * best.score
    if abs(mine.rate / theirs.rate - 1) >= 0.01:
        return False
    if (trial.result.modulation, theirs.kind) == ("BPSK", "frequency"):
        # Each reversal of BPSK is a spike behind a discriminator, which makes two levels.
        return trial.result.eye.gain > best.result.eye.gain and trial.score > 0.1 * best.score
    if (mine.kind, theirs.kind) == ("frequency", "envelope"):
        # A channel that favours one tone keys the envelope too.
        return trial.score > 0.3 * best.score
    # Any coherent keying of the amplitude has a keyed envelope.
    coherent = mine.kind == "linear" and trial.result.modulation in UNIPOLAR and trial.score > 0.2 * best.score
    return theirs.kind == "envelope" and coherent


def _ranked(waveform: Waveform, hints: Hints, outer: tuple[float, float] | None) -> list[Trial]:
    source = through_discriminator(waveform, outer)
    trials: list[Trial] = []
    for rank, (line, features) in enumerate(likely_rates(source, hints, outer is not None)):
        if not _worth_trying(line.rate, rank, trials):
            continue
        excerpt = source.excerpt(line.start, line.stop)
        if excerpt.duration * line.rate >= FEWEST_SYMBOLS:
            thorough, subcarrier = rank < _THOROUGH_RATES, outer is not None
            read = partial(_read, line, features, hints, thorough, subcarrier, trials)
            if thorough and features - {"level"}:
                trials += followed(excerpt, line.rate / (2 if features == {"square"} else 1), read)
            else:
                trials += read(excerpt, False)
    if top_score(trials) < CONVINCING:
        # An excerpt can fall on a long preamble, and a weak signal needs all its symbols.
        trials = [whole for trial in _finalists(trials) for whole in _on_everything(source, trial)]
    unhinted = hints.symbol_rate is None and hints.modulation in (None, "OQPSK")
    if unhinted and not (outer or source.is_real) and top_score(trials) < CONVINCING:
        for line in weak_staggered_rates(source):
            reading = Reading("staggered", line.rate, Spectrum.of(source, line.rate / 32).center(0.3 * line.rate))
            trials += filter(None, [try_reading(source, reading, USUAL["staggered"], line, 0)])
    if not (outer or source.is_real or hints.symbol_rate) and top_score(trials) < CONVINCING / 3:
        trials += _behind_echoes(source, hints)
    return sorted((trial.behind(outer) for trial in trials), key=lambda trial: -trial.score)


def _read(
    line: Line,
    features: set[str],
    hints: Hints,
    thorough: bool,
    subcarrier: bool,
    others: list[Trial],
    excerpt: Waveform,
    swept: bool,
) -> list[Trial]:
    """The trials of one rate."""
    trials: list[Trial] = []
    # A sweep smears the lines in the square.
    for reading in readings_of(excerpt, line.rate, features | {"square"} if swept else features):
        if names := modulations_for(excerpt, reading, hints, thorough, subcarrier):
            trials += filter(None, [try_reading(excerpt, reading, names, line, line.start)])
    if thorough and not subcarrier and features - {"level"} and _worth_equalising(line, others + trials):
        return _with_equalisers(excerpt, line, trials, hints)
    return trials


def _on_everything(waveform: Waveform, trial: Trial) -> list[Trial]:
    reading, line = trial.result.reading, trial.line

    def read(whole: Waveform, _: bool) -> list[Trial]:
        return list(filter(None, [try_reading(whole, reading, trial.contenders, line, 0)]))

    if not (reading.is_coherent and trial.score):
        return read(waveform, False)
    return followed(waveform, reading.width, read, (line.start + line.stop) / 2)


def _behind_echoes(waveform: Waveform, hints: Hints) -> Iterator[Trial]:
    """Echoes can hide the clock of FSK altogether, but can be undone without it."""
    waveform = waveform.excerpt(0, 2**15 / waveform.rate)
    spectrum = Spectrum.of(waveform, waveform.rate / 256)
    center, width = spectrum.center(spectrum.width), spectrum.width
    lines = propose_rates(without_echoes(channel(waveform, center, width)))
    for line, _ in distinct_rates([line for line in lines if line.feature == "frequency"])[:1]:
        reading = Reading("frequency", line.rate, center, max(0.7 * width, 0.6 * line.rate), equalised=True)
        if names := modulations_for(waveform, reading, hints, True, False):
            yield from filter(None, [try_reading(waveform, reading, names, line, 0)])


def _worth_equalising(line: Line, trials: list[Trial]) -> bool:
    """Unless another rate is convincing already."""
    best = best_of(trials)
    return best is None or best.line is line or best.score < CONVINCING


def _with_equalisers(excerpt: Waveform, line: Line, trials: list[Trial], hints: Hints) -> list[Trial]:
    """The trials of one rate, and the equalised readings that do better than they."""
    best = best_of(trials)
    if best and best.score and best.result.reading.kind == "level":
        return trials  # To an equaliser, levels are a constellation on a carrier at 0 Hz.
    settled = best.result if best and best.score > CONVINCING and best.is_clear else None
    if settled and settled.modulation in UNIPOLAR:
        return trials
    spectrum = Spectrum.of(excerpt, line.rate / 32)
    for kind in ("linear", "frequency"):
        plain = [other for other in trials if other.result.reading.kind == kind and other.score]
        if kind == "linear":
            reading = _linear_behind_echoes(excerpt, line.rate, spectrum, plain)
        else:
            width = max(0.7 * spectrum.width, 0.6 * line.rate)
            reading = Reading("frequency", line.rate, spectrum.center(width), width, equalised=True)
        names = modulations_for(excerpt, reading, hints, True, False)
        if settled and (kind == "frequency" or settled.reading.kind == "linear"):
            names = (settled.modulation,) if names and settled.reading.kind == kind else ()
        if not names or (excerpt.is_real and kind == "frequency"):
            continue
        trial = try_reading(excerpt, reading, names, line, line.start)
        if trial and trial.score and all(_improves(trial, other) for other in plain):
            trials = [trial, *(other for other in trials if other.result.reading.kind != kind)]
    return trials


def _linear_behind_echoes(excerpt: Waveform, rate: float, spectrum: Spectrum, plain: list[Trial]) -> Reading:
    reading = plain[0].result.reading if plain else linear_reading(excerpt, rate, spectrum.center(0.5 * rate))
    if reading.centred:
        return replace(reading, equalised=True)
    # A tilted spectrum makes pi/4-DQPSK of QPSK, and so a wrong carrier.
    known = [other.result.frequency for other in plain if other.result.modulation != PI4]
    return Reading("linear", rate, known[0] if known else cyclic_center(excerpt, rate, spectrum), equalised=True)


def _improves(equalised: Trial, plain: Trial) -> bool:
    """A still channel is the narrower assumption, but it tells dense constellations apart far better."""
    mine, theirs = equalised.result, plain.result
    settled = plain.lead > (CONVINCING / 3 if mine.modulation == theirs.modulation else 40 + 2 * equalised.lead)
    margin = 1.2 if len(mine.eye.points) <= 4 else 1.1 if settled else 0.97
    return mine.eye.gain > margin * theirs.eye.gain and mine.eye.score > 0.8 * theirs.eye.score


def _worth_trying(rate: float, rank: int, trials: list[Trial]) -> bool:
    """The better the best so far, the fewer further rates. Its own submultiples always get their turn."""
    best = best_of(trials)
    if best is None or best.score < CONVINCING or rank < (4 if best.score > 2 * CONVINCING else 8):
        return True
    ratio = best.line.rate / rate
    return 1.5 < ratio < 4.5 and abs(ratio / round(ratio) - 1) < SAME_RATE


def _finalists(trials: list[Trial]) -> list[Trial]:
    """The best few, and each kind of reading of the strongest line."""
    strongest = max((trial.line for trial in trials), key=lambda line: line.strength, default=None)
    best: dict[tuple[str, Line], Trial] = {}
    for trial in sorted(trials, key=lambda trial: (-trial.score, -trial.result.eye.gain)):
        if trial.result.eye.gain > 0:
            best.setdefault((trial.result.reading.kind, trial.line), trial)
    return [t for rank, t in enumerate(best.values()) if (rank < _FINALISTS and t.score) or t.line is strongest]
