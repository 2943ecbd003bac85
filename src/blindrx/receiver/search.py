"""Choose the reading, rate and modulation that explain a waveform best."""

from collections.abc import Iterator

import numpy as np

from blindrx.filters import Waveform
from blindrx.hints import Hints
from blindrx.modulation.constellations import CONSTELLATIONS, FSK_LEVELS, UNIPOLAR
from blindrx.modulation.table import PI4
from blindrx.receiver.proposals import proposed_constellations
from blindrx.receiver.rates import FEWEST_SYMBOLS, Line, propose_rates, weak_staggered_rates
from blindrx.receiver.readings import Reading, through_discriminator
from blindrx.receiver.spectrum import Spectrum
from blindrx.receiver.trial import Trial, try_reading

CONVINCING = 600.0
"""A score in nats that an excerpt of noise, idle pattern or wrongly read signal was not seen to reach."""
_MOST_RATES = 24
_SAME_RATE = 0.003
_FINALISTS = 3
_DISCRIMINATOR_WIDTHS = (0.6, 1.0, 1.8)
"""Half-widths of the filter before a discriminator, in symbol rates."""
_THOROUGH_RATES = 2
"""This many of the strongest rates are also tried with rarer modulations."""
_USUAL = {
    "level": ("2FSK",),
    "frequency": ("2FSK",),
    "envelope": ("OOK",),
    "linear": ("BPSK", "QPSK"),
    "staggered": ("OQPSK",),
}
_POSSIBLE = {
    **_USUAL,
    **dict.fromkeys(("level", "frequency"), (*FSK_LEVELS, "GMSK")),
    "linear": (*CONSTELLATIONS, PI4),
    "staggered": ("OQPSK", "GMSK"),
}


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
    # Any coherent keying of the amplitude has a keyed envelope.
    coherent = mine.kind == "linear" and trial.result.modulation in UNIPOLAR and trial.score > 0.2 * best.score
    return theirs.kind == "envelope" and coherent and abs(mine.rate / theirs.rate - 1) < 0.01


def _ranked(waveform: Waveform, hints: Hints, outer: tuple[float, float] | None) -> list[Trial]:
    source = through_discriminator(waveform, outer)
    trials: list[Trial] = []
    for rank, (line, features) in enumerate(_rates(source, hints, outer is not None)):
        if not _worth_trying(line.rate, rank, trials):
            continue
        excerpt = source.excerpt(line.start, line.stop)
        if excerpt.duration * line.rate >= FEWEST_SYMBOLS:
            for reading in _readings(excerpt, line.rate, features, rank < _THOROUGH_RATES):
                if names := _modulations(excerpt, reading, hints, rank < _THOROUGH_RATES, outer is not None):
                    trials += filter(None, [try_reading(excerpt, reading, names, line, line.start)])
    if max((trial.score for trial in trials), default=0) < CONVINCING:
        # An excerpt can fall on a long preamble, and a weak signal needs all its symbols.
        again = (try_reading(source, t.result.reading, t.contenders, t.line, 0) for t in _finalists(trials))
        trials = list(filter(None, again))
    unhinted = hints.symbol_rate is None and hints.modulation in (None, "OQPSK")
    if unhinted and not (outer or source.is_real) and max((trial.score for trial in trials), default=0) < CONVINCING:
        for line in weak_staggered_rates(source):
            reading = Reading("staggered", line.rate, Spectrum.of(source, line.rate / 32).center(0.3 * line.rate))
            trials += filter(None, [try_reading(source, reading, _USUAL["staggered"], line, 0)])
    return sorted((trial.behind(outer) for trial in trials), key=lambda trial: -trial.score)


def _worth_trying(rate: float, rank: int, trials: list[Trial]) -> bool:
    """The better the best so far, the fewer further rates. Its own submultiples always get their turn."""
    best = max(trials, key=lambda trial: trial.score, default=None)
    if best is None or best.score < CONVINCING or rank < (4 if best.score > 2 * CONVINCING else 8):
        return True
    ratio = best.line.rate / rate
    return 1.5 < ratio < 4.5 and abs(ratio / round(ratio) - 1) < _SAME_RATE


def _rates(waveform: Waveform, hints: Hints, subcarrier: bool) -> list[tuple[Line, set[str]]]:
    if hints.symbol_rate is None:
        lines = [line for line in propose_rates(waveform) if not subcarrier or line.feature != "level"]
        return _distinct(lines)[: 3 if subcarrier else _MOST_RATES]
    # A staggered reading counts I and Q, so OQPSK's line is at twice its symbol rate.
    found = []
    for multiple in (2,) if hints.modulation == "OQPSK" else (1,) if hints.modulation else (1, 2):
        rate = multiple * hints.symbol_rate
        near = (line for line in propose_rates(waveform, rate) if abs(line.rate / rate - 1) < 0.015)
        features = {"square", *(["envelope", *["level"] * waveform.is_real] if multiple == 1 else [])}
        found.append((next(near, Line(rate, 0, "hint", 0, waveform.duration)), features))
    return found


def _modulations(
    excerpt: Waveform, reading: Reading, hints: Hints, thorough: bool, subcarrier: bool
) -> tuple[str, ...]:
    """Which to try under this reading. None, if the hints rule the reading out."""
    kind, given = reading.kind, hints.modulation
    from_fm = subcarrier or hints.input_kind == "fm"
    if (kind == "level" and (subcarrier or hints.input_kind == "ssb")) or (from_fm and kind in ("linear", "envelope")):
        return ()
    if given is not None:
        stand_in = "OQPSK" if kind == "staggered" else {"GMSK": "2FSK", PI4: "QPSK"}.get(given, given)
        return (stand_in,) if given in _POSSIBLE[kind] else ()
    if thorough and kind == "linear":
        return tuple(dict.fromkeys(_USUAL[kind] + proposed_constellations(excerpt, reading, hints.model)))
    return tuple(FSK_LEVELS) if thorough and kind in ("level", "frequency") else _USUAL[kind]


def _finalists(trials: list[Trial]) -> list[Trial]:
    """The best few, and each kind of reading of the strongest line."""
    strongest = max((trial.line for trial in trials), key=lambda line: line.strength, default=None)
    best: dict[tuple[str, Line], Trial] = {}
    for trial in sorted(trials, key=lambda trial: (-trial.score, -trial.result.eye.gain)):
        if trial.result.eye.gain > 0:
            best.setdefault((trial.result.reading.kind, trial.line), trial)
    return [t for rank, t in enumerate(best.values()) if (rank < _FINALISTS and t.score) or t.line is strongest]


def _distinct(lines: list[Line]) -> list[tuple[Line, set[str]]]:
    """The strongest line at each rate, with all the features that show that rate. Likeliest first."""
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


def _readings(excerpt: Waveform, rate: float, features: set[str], thorough: bool) -> Iterator[Reading]:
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
        if thorough:
            yield Reading("linear", rate, center, equalised=True)
        widths = np.multiply(_DISCRIMINATOR_WIDTHS, rate).tolist()
        if not excerpt.is_real and spectrum.width > 2 * widths[-1]:
            widths.append(0.7 * spectrum.width)
        for width in widths:
            yield Reading("frequency", rate, spectrum.center(width), width)
    if "envelope" in features and not excerpt.is_real:
        # The filter takes in the whole signal, or one tone of FSK would pass for a keyed carrier.
        width = max(rate, 0.7 * spectrum.width)
        yield Reading("envelope", rate, spectrum.center(width), width)
