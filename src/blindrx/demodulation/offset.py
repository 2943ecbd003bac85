"""Offset keying, in which I and Q change in turn: OQPSK, and MSK, which is OQPSK with half-sine pulses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import Eye, normalised
from blindrx.demodulation.family import Demodulator, Fit, Hypothesis, Segment
from blindrx.demodulation.front_end import channel, remove_echoes
from blindrx.demodulation.linear import matched
from blindrx.dsp.filters import Waveform, agc, flat_top, phasor, smooth
from blindrx.dsp.tones import Tone, track_tone
from blindrx.modulation.constellations import FSK_LEVELS
from blindrx.sync import timing
from blindrx.sync.timing import OVERSAMPLING, interpolate


class OffsetKeying(Demodulator):
    name = "offset"
    modulations = ("OQPSK", "GMSK")
    usual = ("OQPSK",)
    coherent = True
    branches = 2
    # MSK can be read both ways. A discriminator cannot slip, so the coherent fit has to be clearly better.
    handicap = 1.5

    def propose(self, segment: Segment, features: set[str]) -> Iterator[Hypothesis]:
        if "square" in features:
            yield Hypothesis(self, segment.rate, segment.center)

    def fit(self, source: Waveform, center: float, hypothesis: Hypothesis, names: Sequence[str]) -> Iterator[Fit]:
        if hypothesis.equalised:
            source, center = remove_echoes(channel(source, center, 0.45 * hypothesis.rate)), 0
        yield replace(_staggered(source, center, hypothesis), modulation=names[0])

    def alike(self, name: str) -> tuple[str, ...]:
        return self.modulations


OFFSET = OffsetKeying()


def _staggered(tuned_in: Waveform, center: float, hypothesis: Hypothesis) -> Fit:
    """The squared signal has a line on either side of twice the carrier.

    The sum of their phases gives the carrier and their difference the clock. A small roll-off leaves them
    too weak to follow, and then the carrier is taken from the fourth power first.
    """
    pair_rate = hypothesis.rate / 2
    filtered = matched(tuned_in, center, pair_rate)
    # The lines come from the band's edges, which a matched filter weakens.
    wide = tuned_in.band(center, pair_rate, flat_top(0.75 * pair_rate, 0.2 * pair_rate), OVERSAMPLING * pair_rate)
    squared, step = agc(wide.samples, 32 * OVERSAMPLING) ** 2, pair_rate / filtered.rate
    upper, lower = (timing.line_samples(squared, sign * step) for sign in (1, -1))
    # Both lines move with the carrier, so their phase difference is steady, and then lets them be added.
    rough = track_tone(upper, 0.3, 15, 16).cycles
    clock = track_tone(lower * phasor(-rough), 2 * timing.RATE_TOLERANCE, 100, 128, steady=True).cycles
    both = track_tone(upper + lower * phasor(-clock), 0.3, 60, 16)
    carrier = Tone(both.cycles / 2 + clock / 4, both.trend / 2 + clock / 4)
    by_lines = _staggered_symbols(filtered, hypothesis, carrier, -clock / 2)
    # The lines of MSK, and of a wide roll-off, are strong enough.
    if abs(np.mean(upper * phasor(-both.cycles))) > 0.2 * OVERSAMPLING:
        return by_lines
    carrier = timing.quadrature_carrier(filtered.samples)
    still = phasor(-2 * carrier.cycles)
    clock = track_tone(upper * still + np.conj(lower * still), timing.RATE_TOLERANCE, 100, 128, steady=True).cycles
    return max(
        by_lines,
        _staggered_symbols(filtered, hypothesis, carrier, clock),
        key=lambda result: result.eye.log_likelihood_ratio,
    )


def _staggered_symbols(filtered: Waveform, hypothesis: Hypothesis, carrier: Tone, clock: Array) -> Fit:
    positions = timing.half_symbol_positions(clock, hypothesis.rate / 2 / filtered.rate)
    centers = timing.block_centers(len(clock))
    samples = interpolate(filtered.samples, positions) * phasor(-np.interp(positions, centers, carrier.cycles))
    samples[1::2] *= -1j
    # The lines carry the data's own noise, which decisions do not.
    for _ in range(3):
        steady = smooth(samples * np.tanh(2 * agc(samples, 64).real), 48)
        samples *= np.conj(steady) / (np.abs(steady) + np.float32(1e-30))
    times = positions / filtered.rate
    # Across the axis that holds a symbol lies the other branch, halfway between its own two symbols.
    eye = Eye.fit(*normalised(samples.view(np.float32), FSK_LEVELS["2FSK"]), FSK_LEVELS["2FSK"])
    trend = np.interp(positions, centers, carrier.trend)
    return Fit(hypothesis, "OQPSK", replace(eye, staggered=True), times, trend)
