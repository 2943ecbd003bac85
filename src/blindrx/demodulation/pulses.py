"""Slicing a waveform into pulses and gaps with no clock: OOK by its envelope, and wide FSK by its frequency."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import Array
from blindrx.demodulation.front_end import channel
from blindrx.dsp.filters import Waveform, phase
from blindrx.dsp.spectrum import Spectrum
from blindrx.jit import kernel

FEWEST_PULSES = 6
_MOST_SCATTER = 0.13
"""The median distance from the nearer level, over the levels' distance. Noise has 0.26, and so have four levels."""
_MOST_OFF_LEVEL = 0.7
_HYSTERESIS = 0.12
_LEVEL_SAMPLES = 2**14
_FEWEST_POINTS = 64
_WIDEST_CORE = 0.08
"""Of the sample rate, with 60% of the power. A band that was cut to its signal has a wider one."""


@dataclass(frozen=True, eq=False)
class PulseTrain:
    """Pulses and gaps in turn. Between bursts of FSK lies a silent gap, with an empty pulse on each side."""

    modulation: str
    edges: Array
    """Where each begins and where the last ends, in seconds."""
    levels: Array
    """The mean of each, from 0 for off to 1 for on. NaN for silence."""
    tones: tuple[float, float] | None = None
    """Of FSK, in Hz."""
    pause_level: float | None = None
    """Of OOK, the mean level of its longest gap, if that is far longer than most."""

    zero_level: float = 0.0
    """Of OOK, the level of no power at all."""

    @property
    def noise_level(self) -> float:
        return self.zero_level if self.pause_level is None else self.pause_level

    @cached_property
    def widths(self) -> Array:
        """(pulses, 2), in microseconds. Silence is infinite."""
        return np.asarray(np.where(np.isnan(self.levels), np.inf, 1e6 * np.diff(self.edges)).reshape(-1, 2))


def pulse_trains(waveform: Waveform) -> list[PulseTrain]:
    """Of the whole band or else, since clipping spreads a band far beyond its signal, of its core."""
    if trains := list(_trains(waveform)):
        return trains
    low, high, _ = Spectrum.of(waveform.excerpt(0, 2**18 / waveform.rate), waveform.rate / 512).edges(0.2)
    if high - low > _WIDEST_CORE * waveform.rate:
        return []
    center = (low + high) / 2
    trains = list(_trains(channel(waveform, center, 1.5 * (high - low) + waveform.rate / 256)))
    return [replace(one, tones=one.tones and (one.tones[0] + center, one.tones[1] + center)) for one in trains]


def _trains(waveform: Waveform) -> Iterator[PulseTrain]:
    """One for each smoothing, in steps of four, at which the envelope or a burst's frequency has two clear levels."""
    bursts = None
    for step, envelope in _smoothings(np.abs(waveform.samples)):
        for low, high in _level_pairs(envelope):
            edges, levels = _sliced(envelope, low, high)
            edges = (edges + 0.5) * step - 0.5
            if len(levels) >= 2 * FEWEST_PULSES:
                pause = _pause_level(np.append(0, edges) / step, (envelope - low) / (high - low))
                levels = np.append(levels[:-1], np.nan)
                yield PulseTrain("OOK", edges / waveform.rate, levels, None, pause, low / (low - high))
            spans = edges[:-1].reshape(-1, 2)
            if len(spans) and (bursts is None or step <= 16):
                bursts = spans[np.diff(spans)[:, 0] > 8 * FEWEST_PULSES]
    if bursts is not None and len(bursts):
        yield from _frequency_trains(waveform, np.rint(bursts).astype(int).clip(0, len(waveform.samples)))


def _pause_level(edges: Array, levels: Array) -> float | None:
    """`edges` begin with the gap before the first pulse."""
    widths = np.diff(edges)
    start, stop = edges[2 * widths[::2].argmax() :][:2].astype(int).tolist()
    return float(np.median(levels[start:stop])) if stop - start > 12 * np.median(widths) else None


def _smoothings(values: Array) -> Iterator[tuple[int, Array]]:
    """Means over 1, 4, 16... samples, each smoothed over three of its own."""
    step = 1
    while len(values) >= _FEWEST_POINTS:
        smoothed = values.copy()
        smoothed[1:-1] += (values[:-2] + values[2:] - 2 * values[1:-1]) * np.float32(0.3)
        yield step, smoothed
        count = len(values) // 4 * 4
        values, step = np.asarray(sum(values[i:count:4] for i in range(4)) / np.float32(4)), 4 * step


def _level_pairs(envelope: Array) -> Iterator[tuple[float, float]]:
    """Off and on of the strongest transmitter, and of one that lies below its threshold."""
    values = np.sort(envelope[:: len(envelope) // _LEVEL_SAMPLES + 1])
    for _ in range(2):
        if len(values) < _FEWEST_POINTS // 2:
            return
        cut, low, high, is_clear = _two_levels(values)
        if is_clear and low < _MOST_OFF_LEVEL * high:
            yield low, high
        values = values[:cut]


def _two_levels(ordered: Array) -> tuple[int, float, float, bool]:
    """Otsu's split of sorted values, the two medians, and whether the values keep close to them."""
    sums, counts = np.cumsum(ordered - ordered.mean(), dtype=np.float64)[:-1], np.arange(1, len(ordered))
    cut = int((sums**2 / (counts * counts[::-1])).argmax()) + 1
    quartiles = [part[np.array([1, 2, 3]) * len(part) // 4].tolist() for part in (ordered[:cut], ordered[cut:])]
    low, high = quartiles[0][1], quartiles[1][1]
    return cut, low, high, max(q[2] - q[0] for q in quartiles) / 2 < _MOST_SCATTER * (high - low)


def _sliced(values: Array, low: float, high: float) -> tuple[Array, Array]:
    """Edges in samples, from the first rise to the end, and the mean level between each two."""
    scaled, edges = (values - np.float32(low)) / np.float32(high - low), np.empty(len(values) + 2)
    count = _crossings(scaled, _HYSTERESIS, edges)
    edges = np.append(edges[:count], [len(values) - 0.5] * (1 + count % 2))
    totals = np.append(0, np.cumsum(scaled, dtype=np.float64))
    places = np.rint(edges + 0.5).astype(int)
    return edges, np.diff(totals[places]) / np.maximum(np.diff(places), 1)


def _frequency_trains(waveform: Waveform, bursts: Array) -> Iterator[PulseTrain]:
    """The bursts are sliced end to end, about their mean frequency."""
    samples = np.concatenate([waveform.samples[start:stop] for start, stop in bursts.tolist()])
    turns, ends = samples[1:] * np.conj(samples[:-1]), np.cumsum(np.append(0, np.diff(bursts)))
    center = turns[:: len(turns) // _LEVEL_SAMPLES + 1].mean() + np.complex64(1e-30)
    for step, smoothed in _smoothings(turns * np.conj(center)):
        frequency = phase(smoothed)
        _, low, high, is_clear = _two_levels(np.sort(frequency[:: len(frequency) // _LEVEL_SAMPLES + 1]))
        if not is_clear:
            continue
        all_edges, all_levels = list[ArrayLike](), list[ArrayLike]()
        for (start, stop), first, last in zip(bursts, ends[:-1] // step, ends[1:] // step, strict=True):
            edges, levels = _sliced(frequency[first:last], low, high)
            if len(levels) >= 2 * FEWEST_PULSES:
                inner = np.clip((edges[:-1] + 0.5) * step + start, start, stop)
                all_edges += [[start, start], inner, [stop, stop]]
                all_levels += [[1, 0], levels, [1, np.nan]]
        if all_edges:
            tones = (np.array([low, high]) + np.angle(center) / (2 * np.pi)) * waveform.rate
            edges = np.concatenate([*all_edges, [len(waveform.samples)]]) / waveform.rate
            yield PulseTrain("2FSK", edges, np.concatenate(all_levels), (float(tones[0]), float(tones[1])))


@kernel
def _crossings(values: Array, hysteresis: float, edges: Array) -> int:
    """A Schmitt trigger about 1/2 that begins off. Each edge is placed where the values last crossed 1/2."""
    count, crossing = 0, -0.5
    for i in range(len(values)):
        if i and (values[i] > 0.5) != (values[i - 1] > 0.5):
            crossing = i - (values[i] - 0.5) / (values[i] - values[i - 1])
        if (values[i] - 0.5) * (1 - 2 * (count % 2)) > hysteresis:
            edges[count] = crossing
            count += 1
    return count
