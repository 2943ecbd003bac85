"""Choosing the pulse code that describes a train of widths in the fewest bits."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np
from msgspec.structs import replace

from blindrx.arrays import Array
from blindrx.dsp.segmentation import best_regimes
from blindrx.framing.pulses.codes import (
    ManchesterPulses,
    NrzPulses,
    PulseCode,
    PulseDistance,
    PulseWidth,
    ReturnToZero,
)

_LOG_DENSITY = 0.4
"""Of ln(width) under no code. Widths that noise makes are exponential, and peak at 0.37."""
_ODD_SHARE = 0.05
"""Of the widths: sync pulses, gaps between rows and glitches."""
_RELATIVE_SPREAD = 0.03
"""Cheap oscillators wander by this much."""
_MOST_JITTER = 0.12
"""Of the code's spacing. Widths that are spread evenly then count against it."""
_STRETCH_COST, _TIME_COST = 12.0, 6.0
"""In bits, for each stretch of the train that a code takes up, and for each time that is fitted."""
_BINS_PER_NEPER, _LEAST_RATIO = 50, 1.25
_MOST_FITTED = 1024
_PREAMBLE_PULSES = 4
_LONGEST_ZEROS = 48
"""In slots. A longer silence in OOK is taken for the end of a row."""


@dataclass(frozen=True, eq=False)
class PulseFit:
    code: PulseCode
    evidence: float
    """In bits, against widths that follow no code."""
    explained: Array
    """For each pulse and gap in turn, whether it lies in a stretch that fits."""
    errors: Array
    """Of each from its nominal width."""


def best_fit(widths: Array, codes: Iterable[PulseCode] | None = None) -> PulseFit | None:
    """Among `codes`, whose times are adjusted, or else among all. None if the widths carry no data."""
    sample = widths[max(len(widths) - _MOST_FITTED, 0) // 2 :][:_MOST_FITTED]
    refined = [_refined(code, sample) for code in (_proposals(sample) if codes is None else codes)]
    fits = [fit for code in refined if code and (fit := judged(code, sample))]
    best = max(fits, key=lambda fit: fit.evidence, default=None)
    return best and judged(best.code if codes else _with_gap(best.code, widths), widths)


def judged(code: PulseCode, widths: Array) -> PulseFit | None:
    """Each width gains log2 of its density under the code, a Gaussian about the nominal one, over that under none."""
    design, cost, penalty = code.expected(widths)
    nominal = design @ code.times
    errors, close = _errors(code, widths, nominal)
    jitter = np.sqrt(np.mean(errors[close] ** 2)) if close.any() else 0
    spread = np.hypot(min(jitter, _MOST_JITTER * code.spacing), _RELATIVE_SPREAD * nominal)
    ratio = np.exp(-0.5 * (errors / spread) ** 2) * nominal / (np.sqrt(2 * np.pi) * spread * _LOG_DENSITY)
    # A preamble is foreseeable under every code, and must not favour the one that happens to send it in fewest bits.
    repeats = np.convolve((np.diff(nominal, axis=0, prepend=0) == 0).all(axis=1), np.ones(_PREAMBLE_PULSES))
    cost = cost * (repeats[: len(cost), None] < _PREAMBLE_PULSES)
    gains = np.log2((1 - _ODD_SHARE) * ratio * np.exp2(-np.minimum(cost, 64)) + _ODD_SHARE) - penalty
    path, evidence = best_regimes(gains.reshape(1, -1), _STRETCH_COST)
    used = (path >= 0).reshape(-1, 2) & close
    # One width of pulse and one of gap are a tone, and carry nothing.
    if len(np.unique(nominal[:, 0][used[:, 0]])) + len(np.unique(nominal[:, 1][used[:, 1]])) < 3:
        return None
    return PulseFit(code, evidence - _TIME_COST * len(code.TIMES), path >= 0, errors.ravel())


def on_a_grid(code: PulseCode, widths: Array) -> tuple[float, float]:
    """The slot of which most widths are multiples, and by how much pulses are longer. Else the shortest element."""
    if isinstance(code, NrzPulses | ManchesterPulses):
        return code.slot, code.stretch
    design = code.expected(widths[:_MOST_FITTED]).design
    nominal = np.unique(np.column_stack([(design @ code.times).ravel(), np.tile([1, -1], len(design))]), axis=0)
    times, sides = nominal[nominal[:, 0] <= max(code.gap, code.times.max()), :].T
    pulse, gap = times[sides > 0].min(), times[sides < 0].min()
    for on, off in ((1, 1), (1, 2), (2, 1), (1, 3), (1, 4)):
        slot = (pulse + gap) / (on + off)
        slots = (times - sides * (pulse - on * slot)) / slot
        if abs(pulse - on * slot) < 0.25 * slot and np.abs(slots - np.rint(slots)).max() < 0.15:
            return slot, pulse - on * slot
    return code.shortest, 0


def _errors(code: PulseCode, widths: Array, nominal: Array) -> tuple[Array, Array]:
    errors = np.minimum(widths - nominal, 1e3 * code.spacing)
    return errors, np.abs(errors) < np.minimum(0.35 * code.spacing, 0.5 * nominal)


def _refined(code: PulseCode, widths: Array) -> PulseCode | None:
    """Least squares over the widths that are close to a nominal one, twice."""
    try:
        for _ in range(2):
            design = code.expected(widths).design
            errors, close = _errors(code, widths, design @ code.times)
            times = code.times + np.linalg.lstsq(design[close], errors[close])[0]
            code = replace(code, **{name: _rounded(time, code) for name, time in zip(code.TIMES, times, strict=True)})
            code.__post_init__()
    except ValueError:
        return None
    return code


def _rounded(time: float, code: PulseCode) -> float:
    """To a thousandth of the spacing or finer."""
    return round(float(time), 3 - int(np.floor(np.log10(code.spacing))))


def _with_gap(code: PulseCode, widths: Array) -> PulseCode:
    """The limit lies a little beyond the longest gap that carries data. FSK's rows end only with their bursts."""
    if isinstance(code, PulseWidth):
        gap = 1.5 * max(code.gap_of_short, code.gap_of_long, code.short)
    elif isinstance(code, PulseDistance):
        gap = code.long + code.spacing / 2
    elif isinstance(code, ManchesterPulses):
        gap = 2.5 * code.slot - min(code.stretch, 0)
    else:
        gap = code.spacing * _LONGEST_ZEROS * (64 if (widths[:, 0] == 0).any() else 1)
    return replace(code, gap=float(f"{gap:.3g}"))


def _proposals(widths: Array) -> Iterator[PulseCode]:
    pulses, gaps = (common_widths(column) for column in widths.T)
    makers: list[Callable[..., PulseCode]] = []
    for pulse, (short, long) in product(pulses[:2], map(sorted, combinations(gaps, 2))):
        makers.append(partial(PulseDistance, pulse=pulse, short=short, long=long))
    for (short, long), gap_first in product(map(sorted, combinations(pulses, 2)), (False, True)):
        own = np.roll(widths[:, 1], gap_first)
        beside = [common_widths(own[np.abs(widths[:, 0] / pulse - 1) < 0.15])[:1] for pulse in (short, long)]
        for one, other in product(*beside):
            make = partial(PulseWidth, short=short, long=long, gap_first=gap_first)
            makers.append(partial(make, gap_of_short=one, gap_of_long=other))
    # The commonest pulse and gap need not be the shortest, and the shortest need not be one slot each.
    for pulse, gap in {(pulses[0], gaps[0]), (min(pulses), min(gaps))} if pulses and gaps else ():
        makers.append(partial(ReturnToZero, pulse=pulse, period=pulse + gap))
        for on, off in ((1, 1), (1, 2), (2, 1)):
            slot = (pulse + gap) / (on + off)
            makers += [partial(kind, slot=slot, stretch=pulse - on * slot) for kind in (NrzPulses, ManchesterPulses)]
    for maker in makers:
        with suppress(ValueError):
            yield maker(gap=max(pulses + gaps))


def common_widths(widths: Array) -> list[float]:
    """The three highest peaks of a smoothed histogram of log(width), the highest first."""
    logs = np.log(widths[(widths > 0) & (widths < np.inf)])
    peaks: list[float] = []
    while len(logs) and len(peaks) < 3:
        counts = np.bincount(((logs - logs.min()) * _BINS_PER_NEPER).astype(int))
        peak = logs.min() + (np.convolve(counts, np.hanning(13)).argmax() - 5.5) / _BINS_PER_NEPER
        peak = np.median(logs[np.abs(logs - peak) < np.log(_LEAST_RATIO) * 0.7])
        peaks.append(float(np.exp(peak)))
        logs = logs[np.abs(logs - peak) > np.log(_LEAST_RATIO)]
    return peaks
