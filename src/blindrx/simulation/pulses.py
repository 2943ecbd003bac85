"""Sensors and remotes: rows of bits as pulses, repeated, with a cheap oscillator's timing."""

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.dsp.filters import phasor
from blindrx.errors import InputError
from blindrx.framing.pulses.codes import (
    ManchesterPulses,
    NrzPulses,
    PulseCode,
    PulseDistance,
    PulseWidth,
    ReturnToZero,
)

LINE_CODES = ("pulse-width", "pulse-distance", "manchester", "differential-manchester", "return-to-zero", "nrz")
_ROW_GAP = 1.6
"""Between the repeats of a row, in the longest gaps that a row can hold."""


def usual_code(name: str, slot: float) -> PulseCode:
    """With common proportions, from its shortest element in microseconds."""
    if name not in LINE_CODES:
        raise InputError(f"unknown line code {name!r}; choose from {', '.join(LINE_CODES)}")
    return (
        PulseWidth(short=slot, long=3 * slot, gap_of_short=3 * slot, gap_of_long=slot, gap=5 * slot),
        PulseDistance(pulse=slot, short=2 * slot, long=4 * slot, gap=5 * slot),
        ManchesterPulses(slot=slot, gap=5 * slot),
        ManchesterPulses(slot=slot, gap=5 * slot, differential=True),
        ReturnToZero(pulse=slot, period=2 * slot, gap=96 * slot),
        NrzPulses(slot=slot, gap=48 * slot),
    )[LINE_CODES.index(name)]


def pulse_edges(code: PulseCode, row: Bits, repeats: int, jitter: float, rng: np.random.Generator) -> Array:
    """(repeats, edges) in microseconds. Each edge is off by `jitter` of the shortest element, RMS."""
    widths = code.widths(row).ravel()
    if not len(widths):
        raise InputError("a row of zeros has no pulses in this line code; send more bits")
    edges = np.cumsum(np.append(0, widths[:-1]))
    edges = edges + (edges[-1] + _ROW_GAP * code.gap) * np.arange(repeats)[:, None] + code.shortest
    return np.asarray(np.sort(edges + rng.normal(0, jitter * code.shortest, edges.shape).clip(-code.shortest)))


def keyed(edges: Array, count: int, tone_spacing: float) -> Array:
    """So many samples, from (repeats, edges) in samples. With no spacing, in cycles per sample, it is OOK."""

    def on(spans: Array) -> Array:
        """The share of each sample that lies in them."""
        totals = np.cumsum(np.append(0, np.diff(spans.ravel()) * (np.arange(spans.size - 1) % 2 == 0)))
        return np.asarray(np.diff(np.interp(np.arange(count + 1), spans.ravel(), totals)))

    if not tone_spacing:
        return np.asarray(np.sqrt(2) * on(edges), np.complex64)
    return np.asarray(on(edges[:, [0, -1]]) * phasor(np.cumsum((on(edges) - 0.5) * tone_spacing)), np.complex64)
