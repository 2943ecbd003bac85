"""What is worth trying on a waveform: its likeliest rates, and the modulations under each hypothesis."""

import numpy as np

from blindrx.demodulation.family import Hypothesis, Segment
from blindrx.demodulation.fsk import DISCRIMINATOR, LEVELS
from blindrx.demodulation.linear import LINEAR
from blindrx.demodulation.offset import OFFSET
from blindrx.demodulation.ook import ENVELOPE
from blindrx.dsp.filters import Waveform
from blindrx.hints import Hints
from blindrx.modulation.constellations import CONSTELLATIONS, FSK_LEVELS, UNIPOLAR
from blindrx.recognition.proposals import proposed_constellations
from blindrx.recognition.thresholds import SAME_RATE
from blindrx.sync.rates import Line, propose_rates

FAMILIES = (LEVELS, OFFSET, LINEAR, DISCRIMINATOR, ENVELOPE)
_MOST_RATES = 24
_PARTS = {
    "4FSK": ("2FSK",),
    "QPSK": ("BPSK",),
    "8PSK": ("BPSK", "QPSK"),
    **dict.fromkeys(("16PSK", "32PSK", "16APSK", "32APSK", "64APSK", "128APSK"), ("BPSK", "QPSK", "8PSK")),
    **dict.fromkeys(("32QAM", "64QAM", "128QAM", "256QAM"), ("QPSK", "16QAM")),
    **dict.fromkeys(("4ASK", "8ASK"), ("OOK",)),
    "16QAM": ("QPSK",),
}


def likely_rates(waveform: Waveform, hints: Hints, subcarrier: bool) -> list[tuple[Line, set[str]]]:
    if hints.symbol_rate is None:
        lines = [line for line in propose_rates(waveform) if not subcarrier or line.feature != "level"]
        return distinct_rates(lines)[: 3 if subcarrier else _MOST_RATES]
    # Offset keying counts I and Q, so OQPSK's line is at twice its symbol rate.
    found = []
    for multiple in (2,) if hints.modulation == "OQPSK" else (1,) if hints.modulation else (1, 2):
        rate = multiple * hints.symbol_rate
        near = (line for line in propose_rates(waveform, rate) if abs(line.rate / rate - 1) < 0.015)
        features = {"square", *(["envelope", *["level"] * waveform.is_real] if multiple == 1 else [])}
        found.append((next(near, Line(rate, 0, "hint", 0, waveform.duration)), features))
    return found


def modulations_for(segment: Segment, hypothesis: Hypothesis, hints: Hints, thorough: bool) -> tuple[str, ...]:
    """Which to try. None, if the hints or a discriminator in front rule the hypothesis out."""
    family = hypothesis.family
    from_fm = hypothesis.outer or hints.input_kind == "fm"
    if (family is LEVELS and (hypothesis.outer or hints.input_kind == "ssb")) or (
        from_fm and family in (LINEAR, ENVELOPE)
    ):
        return ()
    if hints.modulation is not None:
        # A constellation also fits any part of itself, so only those parts can show that the hint is wrong.
        parts = _PARTS.get(hints.modulation, ()) if thorough else ()
        return (hints.modulation, *parts) if hints.modulation in family.modulations else ()
    if not thorough or family in (OFFSET, ENVELOPE):
        return family.usual
    if family is not LINEAR:
        return tuple(FSK_LEVELS)
    if hypothesis.equalised:
        return tuple(name for name in CONSTELLATIONS if name == "OOK" or name not in UNIPOLAR)
    return tuple(
        dict.fromkeys((*family.usual, "OOK", *proposed_constellations(segment.waveform, hypothesis, hints.model)))
    )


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
