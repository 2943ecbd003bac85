"""Symbols that are the levels of a real waveform: FSK behind a discriminator, and OOK's envelope."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import Eye, levelled
from blindrx.demodulation.readings import Demodulation, Reading
from blindrx.demodulation.steady_fit import best_fit
from blindrx.dsp.filters import Waveform, flat_top, power, smooth
from blindrx.modulation.constellations import FSK_LEVELS
from blindrx.sync.equaliser import blind_equaliser
from blindrx.sync.timing import OVERSAMPLING, interpolate, recover_clock


def read_levels(waveform: Waveform, reading: Reading, modulations: Sequence[str]) -> Iterator[Demodulation]:
    rate = reading.rate
    filtered = waveform.lowpass(rate, flat_top(reading.cutoff * rate, 0.35 * rate), OVERSAMPLING * rate)
    samples = filtered.samples
    # Quiet stretches set the offset, so that loud noise before a burst does not leak into it.
    swing = np.abs(smooth(power(np.diff(samples, prepend=samples[:1])), 16 * OVERSAMPLING)) + 1e-30
    weights = np.minimum(2 * np.exp(smooth(np.log(swing), 128 * OVERSAMPLING)) / swing, 1)
    offset = smooth(samples * weights, 128 * OVERSAMPLING) / smooth(weights, 128 * OVERSAMPLING)
    positions = recover_clock(Waveform(samples - offset, filtered.rate), rate)
    times, nearest = positions[::2] / filtered.rate, positions[::2].astype(int)
    values = interpolate(samples, positions)
    midpoint = _midpoint(values[::2], weights[nearest])
    values -= np.repeat(midpoint, 2)
    # Behind the receiver's own discriminator, the midpoint is the carrier, in radians per sample.
    cycles_per_level = (reading.kind == "frequency") * waveform.rate / (2 * np.pi * rate)
    carrier = np.cumsum(midpoint, dtype=np.float64) * cycles_per_level
    deficits = None
    if reading.equalised:
        equaliser, taps, _ = blind_equaliser(values, 2)
        fit = best_fit(equaliser, taps, modulations)
        values, modulations, deficits = equaliser.filtered(fit.weights), list(fit.deficits)[:1], fit.deficits
    for name in modulations:
        points = FSK_LEVELS[name]
        eye = Eye.fit(*levelled(values, points), points)
        yield Demodulation(reading, name, eye, times, carrier, deficits)


def read_envelope(envelope: Waveform, reading: Reading) -> Demodulation:
    """On and off are judged against the nearest peaks, since cheap transmitters do not hold their power."""
    rate = reading.rate
    filtered = envelope.lowpass(rate, flat_top(reading.cutoff * rate, 0.35 * rate), OVERSAMPLING * rate)
    off = max(float(np.quantile(filtered.samples, 0.2)), 0)
    span = 12 * OVERSAMPLING
    peaks = np.maximum.reduceat(filtered.samples, np.arange(0, len(filtered.samples), span))
    peaks = np.repeat(np.max([np.roll(peaks, step) for step in (-1, 0, 1)], axis=0), span)[: len(filtered.samples)]
    levels = np.tanh(2 * (2 * (filtered.samples - off) / np.maximum(0.9 * peaks - off, 1.5 * off + 1e-9) - 1))
    positions = recover_clock(Waveform(levels, filtered.rate), rate)
    eye = Eye.fit(*levelled(interpolate(levels, positions), FSK_LEVELS["2FSK"]), FSK_LEVELS["2FSK"])
    on_air = peaks[positions[::2].astype(int)] > 2 * off
    return Demodulation(
        reading, "OOK", replace(eye, active=eye.active & on_air), positions[::2] / filtered.rate, np.zeros(len(on_air))
    )


def _midpoint(symbols: Array, weights: Array) -> Array:
    """Halfway between two levels, however unevenly they are used: the mean plus half the skew times the spread."""
    rough = smooth(symbols, 96)
    first, second, third = (smooth((symbols - rough) ** k * weights, 96) / smooth(weights, 96) for k in (1, 2, 3))
    return np.asarray(rough + (third - first * second) / (2 * np.maximum(second - first**2, 1e-30)))
