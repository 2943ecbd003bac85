"""What is worth trying on a waveform: its likeliest rates, their readings, and the modulations under each."""

from collections.abc import Iterator

import numpy as np

from blindrx.demodulation.readings import Reading
from blindrx.dsp.filters import Waveform
from blindrx.dsp.spectrum import Spectrum
from blindrx.hints import Hints
from blindrx.modulation.constellations import CONSTELLATIONS, FSK_LEVELS, UNIPOLAR
from blindrx.modulation.table import PI4
from blindrx.recognition.proposals import proposed_constellations
from blindrx.sync.pulse_marks import marked_center
from blindrx.sync.rates import Line, propose_rates

_MOST_RATES = 24
SAME_RATE = 0.003
_DISCRIMINATOR_WIDTHS = (0.6, 1.0, 1.8)
"""Half-widths of the filter before a discriminator, in symbol rates."""
USUAL = {
    "level": ("2FSK",),
    "frequency": ("2FSK",),
    "envelope": ("OOK",),
    "linear": ("BPSK", "QPSK"),
    "staggered": ("OQPSK",),
}
_POSSIBLE = {
    **USUAL,
    **dict.fromkeys(("level", "frequency"), (*FSK_LEVELS, "GMSK")),
    "linear": (*CONSTELLATIONS, PI4),
    "staggered": ("OQPSK", "GMSK"),
}


def likely_rates(waveform: Waveform, hints: Hints, subcarrier: bool) -> list[tuple[Line, set[str]]]:
    if hints.symbol_rate is None:
        lines = [line for line in propose_rates(waveform) if not subcarrier or line.feature != "level"]
        return distinct_rates(lines)[: 3 if subcarrier else _MOST_RATES]
    # A staggered reading counts I and Q, so OQPSK's line is at twice its symbol rate.
    found = []
    for multiple in (2,) if hints.modulation == "OQPSK" else (1,) if hints.modulation else (1, 2):
        rate = multiple * hints.symbol_rate
        near = (line for line in propose_rates(waveform, rate) if abs(line.rate / rate - 1) < 0.015)
        features = {"square", *(["envelope", *["level"] * waveform.is_real] if multiple == 1 else [])}
        found.append((next(near, Line(rate, 0, "hint", 0, waveform.duration)), features))
    return found


def modulations_for(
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
    if reading.equalised and kind == "linear":
        return tuple(name for name in CONSTELLATIONS if name == "OOK" or name not in UNIPOLAR)
    if thorough and kind == "linear":
        return tuple(dict.fromkeys(USUAL[kind] + proposed_constellations(excerpt, reading, hints.model)))
    return tuple(FSK_LEVELS) if thorough and kind in ("level", "frequency") else USUAL[kind]


def distinct_rates(lines: list[Line]) -> list[tuple[Line, set[str]]]:
    """The strongest line at each rate, with all the features that show that rate. Likeliest first."""
    kept: list[tuple[Line, set[str]]] = []
    for line in lines:
        for first, features in kept:
            if abs(line.rate / first.rate - 1) < SAME_RATE:
                features.add(line.feature)
                break
        else:
            kept.append((line, {line.feature}))
    rates, strengths = np.array([[line.rate, line.strength] for line, _ in kept]).reshape(-1, 2).T
    # Sharp pulses have lines at many multiples of their rate, often stronger than the first.
    ratios = rates / rates[:, None]
    multiples = (np.abs(ratios / np.maximum(np.rint(ratios), 1) - 1) < SAME_RATE / 2) & (ratios < 16.5)
    pooled = np.minimum(multiples @ strengths, 8 * strengths) + strengths
    return [kept[index] for index in np.argsort(-pooled, kind="stable")]


def linear_reading(excerpt: Waveform, rate: float, middle: float) -> Reading:
    """On the carrier that the pulse marks, or else on the spectrum's `middle`."""
    marked = marked_center(excerpt, rate, middle)
    return Reading("linear", rate, middle if marked is None else marked, centred=marked is not None)


def readings_of(excerpt: Waveform, rate: float, features: set[str]) -> Iterator[Reading]:
    if "level" in features:
        yield Reading("level", rate)
    if features == {"level"}:
        return
    spectrum = Spectrum.of(excerpt, rate / 32)
    center = spectrum.center(0.5 * rate)
    if "square" in features:
        yield Reading("staggered", rate, center)
    if features & {"envelope", "frequency"}:
        yield linear_reading(excerpt, rate, center)
        widths = np.multiply(_DISCRIMINATOR_WIDTHS, rate).tolist()
        if not excerpt.is_real and spectrum.width > 2 * widths[-1]:
            widths.append(0.7 * spectrum.width)
        for width in widths:
            yield Reading("frequency", rate, spectrum.center(width), width)
    if "envelope" in features and not excerpt.is_real:
        # The filter takes in the whole signal, or one tone of FSK would pass for a keyed carrier.
        width = max(rate, 0.7 * spectrum.width)
        yield Reading("envelope", rate, spectrum.center(width), width)
