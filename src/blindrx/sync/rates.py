"""Proposals for the symbol rate, from spectral lines in nonlinear features of the signal.

The signal is viewed through one filter for each octave of rates. Each feature's spectrum is taken in
short windows and whitened, because the largest raw line is often a preamble's or a frame's.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from blindrx.arrays import Array
from blindrx.dsp.filters import Waveform, agc, flat_top, phase, phasor, power, spectrogram
from blindrx.dsp.spectrum import Spectrum
from blindrx.sync import timing

FEWEST_SYMBOLS = 100
EXCERPT_SYMBOLS = 4096
_WINDOW_SYMBOLS = (512, 4096)
_OCTAVE = (0.68, 1.42)
"""Rates sought behind a filter, as multiples of its half-width."""
_LINES_PER_VIEW = 5
_THRESHOLD = 7.0
_SIDE = 24
_LEVEL_BIAS = 0.42
"""Gives whitened noise a mean of 1."""


@dataclass(frozen=True)
class Line:
    rate: float
    strength: float
    feature: str
    start: float
    stop: float
    """The stretch, in seconds, where the line is best seen."""


def discriminate(waveform: Waveform) -> Waveform:
    """Instantaneous frequency in radians per sample."""
    samples = waveform.samples
    return Waveform(np.float32(2 * np.pi) * phase(samples * np.conj(np.roll(samples, 1))), waveform.rate)


def propose_rates(waveform: Waveform, near: float | None = None) -> list[Line]:
    """Lines from all views of the waveform, strongest first. With `near`, only from the view of that rate."""
    lines: list[Line] = []
    for name, width, feature in _views(waveform, Spectrum.of(waveform, waveform.rate / 4096), near):
        if name == "square":
            lines += _line_pairs(feature, width)
        else:
            lines += _lines(
                name,
                feature,
                _OCTAVE[0] * width,
                min(_OCTAVE[1] * width, waveform.rate / (2.05 if waveform.is_real else 1.6)),
            )
    return sorted(lines, key=lambda line: -line.strength)


def weak_staggered_rates(waveform: Waveform) -> list[Line]:
    """Once the carrier is taken off, the two lines of OQPSK's square stand still and add up."""
    spectrum = Spectrum.of(waveform, waveform.rate / 256)
    rate, response = spectrum.width, flat_top(0.55 * spectrum.width, 0.15 * spectrum.width)
    if rate * waveform.duration < _WINDOW_SYMBOLS[0]:
        return []
    band = waveform.band(spectrum.center(0.6 * rate), rate, response, timing.OVERSAMPLING * rate)
    cycles = timing.quadrature_carrier(band.samples).cycles
    still = agc(band.samples, 128) * phasor(
        -np.interp(np.arange(len(band.samples)), timing.block_centers(len(cycles)), cycles)
    )
    lines = _lines("square", Waveform((still**2).real, band.rate), 0.6 * rate, 1.5 * rate)
    return [replace(line, rate=2 * line.rate) for line in sorted(lines, key=lambda line: -line.strength)[:1]]


def _views(waveform: Waveform, spectrum: Spectrum, near: float | None) -> Iterator[tuple[str, float, Waveform]]:
    """(feature's name, filter's half-width, feature)."""
    widest: Waveform | None = None
    width = waveform.rate / 2 / _OCTAVE[1] if near is None else min(near, waveform.rate / 2.5)
    # Only a signal that fills much of the recording can have two samples per symbol, or fewer.
    width *= 2 if near is None and not waveform.is_real and spectrum.width > waveform.rate / 4 else 1
    while width * _OCTAVE[1] * waveform.duration >= FEWEST_SYMBOLS and width > (near or 0) * 0.6:
        if waveform.is_real:
            yield "level", width, _squared(waveform, width)
        if not waveform.is_real or width < waveform.rate / 4:
            center = spectrum.center(0.7 * width)
            band = waveform.band(center, 1.1 * width, flat_top(0.8 * width, 0.3 * width), 3 * width)
            level = agc(band.samples, 96)
            yield "envelope", width, Waveform(power(level) - 1, band.rate)
            yield "square", width, Waveform(level**2, band.rate)
            frequency = discriminate(band)
            yield "frequency", width, _squared(frequency, width)
            # A wide deviation needs a filter much wider than its rate.
            if widest is not None:
                yield "frequency", width, _squared(widest, width)
            if widest is None or width > spectrum.width / 2 or waveform.is_real:
                widest = frequency
        width /= 2


def _squared(waveform: Waveform, width: float) -> Waveform:
    """The clock line of a real waveform comes from frequencies near half its rate, so only they are kept."""
    response = flat_top(0.35 * width, 0.15 * width)
    band = waveform.lowpass(1.05 * width, lambda offset: response(offset - np.float32(0.55 * width)), 3 * width)
    return Waveform(power(agc(band.samples, 96)) - 1, band.rate)


def _line_pairs(square: Waveform, width: float) -> Iterator[Line]:
    """OQPSK has no clock line, but its square has two lines, as far apart as I and Q symbols are frequent."""
    lines = sorted(_lines("square", square, -1.3 * width, 1.3 * width), key=lambda line: -line.strength)
    # A drifting line is found more than once.
    for other in [line for line in lines if abs(line.rate - lines[0].rate) > width / 2][:2]:
        if other.strength > lines[0].strength / 4:
            yield replace(lines[0], rate=abs(other.rate - lines[0].rate), strength=other.strength)


def _lines(name: str, feature: Waveform, lowest: float, highest: float) -> Iterator[Line]:
    for symbols in _WINDOW_SYMBOLS:
        size = 3 * symbols
        hop = size // 2 if symbols == _WINDOW_SYMBOLS[0] else size
        if hop == size and len(feature.samples) < size // 2:
            return
        step = feature.rate / size
        first = int(lowest / step)
        count = int(highest / step) - first + 1
        padded = np.pad(feature.samples, (size // 4, size // 2))
        ratios = _whitened(
            spectrogram(padded, size, hop).take(np.arange(first - _SIDE, first + count + _SIDE), axis=1, mode="wrap")
        )
        # A window with a comb of lines, or one overwhelming line, holds a repeating pattern, not data.
        evidence = _evidence(ratios) / np.maximum(ratios.mean(axis=1, keepdims=True) / 2, 1)
        bursty = np.maximum(evidence - _THRESHOLD, 0).sum(axis=0) - 2 * np.exp(-_THRESHOLD) * len(ratios)
        steady = np.maximum((np.minimum(ratios, _THRESHOLD).mean(axis=0) - 1), 0) ** 2 * len(ratios) / 3 - 5
        strength = np.maximum(bursty, steady)
        # A line is narrow. A hump is not one.
        strength -= np.maximum(np.minimum(np.roll(strength, 4), np.roll(strength, -4)), 0) * 4
        for _ in range(_LINES_PER_VIEW):
            peak = int(strength.argmax())
            if strength[peak] < 2.5:
                break
            near = slice(max(peak - 2, 0), peak + 3)
            seen = evidence[:, near].max(axis=1)
            begin, end = _best_run(seen, max(round(EXCERPT_SYMBOLS * 3 / hop) - 1, 1))
            profile = np.maximum(seen[begin:end] @ ratios[begin:end, near] / seen[begin:end].sum() - 1, 1e-6) ** 2
            position = first + near.start + profile @ np.arange(len(profile)) / profile.sum()
            start, stop = (
                (begin * hop - size // 4) / feature.rate,
                ((end - 1) * hop + 3 * size // 4) / feature.rate,
            )
            yield Line(float(position * step), float(strength[peak]), name, max(start, 0), stop)
            strength[max(peak - 4, 0) : peak + 5] = 0


def _whitened(spectra: Array) -> Array:
    """Each bin over the level beside it. `_SIDE` bins are lost at each end.

    The level is a geometric mean, which lines hardly raise, on the higher side, so that a cliff is no line.
    """
    sums = np.cumsum(np.log(spectra + np.float32(1e-3)), axis=1)
    means = (sums[:, _SIDE - 3 :] - sums[:, : 3 - _SIDE]) / np.float32(_SIDE - 3)
    count = spectra.shape[1] - 2 * _SIDE
    levels = np.maximum(means[:, :count], means[:, _SIDE + 2 :][:, :count])
    return np.asarray(spectra[:, _SIDE:-_SIDE] * np.exp(-levels - np.float32(_LEVEL_BIAS)))


def _evidence(ratios: Array) -> Array:
    """Ratios, compressed above the threshold so that a line's duration counts for more than its height."""
    return np.asarray(np.minimum(ratios, np.float32(2 * _THRESHOLD) * np.log(1 + ratios / np.float32(_THRESHOLD / 2))))


def _best_run(seen: Array, longest: int) -> tuple[int, int]:
    """The windows, at most `longest` in a row, that show a line best, without empty ones at either end."""
    worth = np.where(seen > _THRESHOLD, seen, seen / 4)
    begin = int(np.convolve(worth, np.ones(min(longest, len(seen))), "valid").argmax())
    run = seen[begin : begin + longest]
    strong = np.flatnonzero(run > run.max() / 5)
    return begin + int(strong[0]), begin + int(strong[-1]) + 1
