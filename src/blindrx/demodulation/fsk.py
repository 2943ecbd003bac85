"""Frequency-shift keying: the levels behind a discriminator, the receiver's own or the one that made the audio."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import Eye, normalised
from blindrx.demodulation.family import Demodulator, Fit, Hypothesis, Segment
from blindrx.demodulation.front_end import channel, remove_echoes
from blindrx.demodulation.steady_fit import best_fit
from blindrx.dsp.filters import Waveform, flat_top, power, smooth
from blindrx.modulation.constellations import FSK_LEVELS
from blindrx.sync.equaliser import blind_equaliser
from blindrx.sync.rates import discriminate
from blindrx.sync.timing import OVERSAMPLING, interpolate, recover_clock

_DISCRIMINATOR_WIDTHS = (0.6, 1.0, 1.8)
"""Half-widths of the filter before a discriminator, in symbol rates."""


class Levels(Demodulator):
    """The waveform is a discriminator's output already."""

    name = "level"
    modulations = (*FSK_LEVELS, "GMSK")
    usual = ("2FSK",)
    tuned = False
    audio_source = "an FM discriminator's output"

    def propose(self, segment: Segment, features: set[str]) -> Iterator[Hypothesis]:
        if "level" in features:
            yield Hypothesis(self, segment.rate)

    def fit(self, source: Waveform, center: float, hypothesis: Hypothesis, names: Sequence[str]) -> Iterator[Fit]:
        return _levels(source, hypothesis, names)


class Discriminator(Demodulator):
    name = "frequency"
    modulations = Levels.modulations
    usual = Levels.usual

    def propose(self, segment: Segment, features: set[str]) -> Iterator[Hypothesis]:
        widths = (
            np.multiply(_DISCRIMINATOR_WIDTHS, segment.rate).tolist() if features & {"envelope", "frequency"} else []
        )
        if widths and not segment.waveform.is_real and segment.spectrum.width > 2 * widths[-1]:
            widths.append(0.7 * segment.spectrum.width)
        return (Hypothesis(self, segment.rate, segment.spectrum.center(width), width) for width in widths)

    def fit(self, source: Waveform, center: float, hypothesis: Hypothesis, names: Sequence[str]) -> Iterator[Fit]:
        band = channel(source, center, hypothesis.half_width, OVERSAMPLING * hypothesis.rate)
        return _levels(discriminate(remove_echoes(band) if hypothesis.equalised else band), hypothesis, names, band)


LEVELS, DISCRIMINATOR = Levels(), Discriminator()


def _levels(
    waveform: Waveform, hypothesis: Hypothesis, modulations: Sequence[str], band: Waveform | None = None
) -> Iterator[Fit]:
    """`band` is what the receiver's own discriminator was given."""
    rate = hypothesis.rate
    filtered = waveform.lowpass(rate, flat_top(hypothesis.cutoff * rate, 0.35 * rate), OVERSAMPLING * rate)
    samples = filtered.samples
    # Quiet stretches set the offset, so that loud noise before a burst does not leak into it.
    swing = np.abs(smooth(power(np.diff(samples, prepend=samples[:1])), 16 * OVERSAMPLING)) + 1e-30
    weights = np.minimum(2 * np.exp(smooth(np.log(swing), 128 * OVERSAMPLING)) / swing, 1)
    offset = smooth(samples * weights, 128 * OVERSAMPLING) / smooth(weights, 128 * OVERSAMPLING)
    positions = recover_clock(Waveform(samples - offset, filtered.rate), rate, band)
    times, nearest = positions[::2] / filtered.rate, positions[::2].astype(int)
    values = interpolate(samples, positions)
    midpoint = _midpoint(values[::2], weights[nearest], 96 * hypothesis.memory)
    values -= np.repeat(midpoint, 2)
    # Behind the receiver's own discriminator, the midpoint is the carrier, in radians per sample.
    cycles_per_level = hypothesis.family.tuned * waveform.rate / (2 * np.pi * rate)
    carrier = np.cumsum(midpoint, dtype=np.float64) * cycles_per_level
    modulations, deficits = ["2FSK" if name == "GMSK" else name for name in modulations], None
    if hypothesis.equalised:
        equaliser, taps, _ = blind_equaliser(values, 2)
        fit = best_fit(equaliser, taps, modulations)
        values, modulations, deficits = equaliser.filtered(fit.weights), list(fit.deficits)[:1], fit.deficits
    for name in modulations:
        points = FSK_LEVELS[name]
        eye = replace(Eye.fit(*normalised(values, points), points), memory=hypothesis.memory)
        yield Fit(hypothesis, name, eye, times, carrier, deficits)


def _midpoint(symbols: Array, weights: Array, window: int) -> Array:
    """Halfway between two levels, however unevenly they are used: the mean plus half the skew times the spread."""
    rough = smooth(symbols, window)
    first, second, third = (
        smooth((symbols - rough) ** k * weights, window) / smooth(weights, window) for k in (1, 2, 3)
    )
    return np.asarray(rough + (third - first * second) / (2 * np.maximum(second - first**2, 1e-30)))
