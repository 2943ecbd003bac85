"""On-off keying, read from the envelope whatever the phase does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindrx.demodulation.eye import Eye, normalised
from blindrx.demodulation.family import Demodulator, Fit, Hypothesis, Segment
from blindrx.demodulation.front_end import channel
from blindrx.dsp.filters import Waveform, flat_top
from blindrx.modulation.constellations import FSK_LEVELS
from blindrx.modulation.labelling import Labelling, labellings
from blindrx.sync.timing import OVERSAMPLING, interpolate, recover_clock


class Envelope(Demodulator):
    name = "envelope"
    modulations = usual = ("OOK",)
    # The limiter in `fit` opens the eye further than the signal's own noise would leave it.
    handicap = 2.0

    def propose(self, segment: Segment, features: set[str]) -> Iterator[Hypothesis]:
        """The filter takes in the whole signal, or one tone of FSK would pass for a keyed carrier."""
        if "envelope" in features and not segment.waveform.is_real:
            width = max(segment.rate, 0.7 * segment.spectrum.width)
            yield Hypothesis(self, segment.rate, segment.spectrum.center(width), width)

    def fit(self, source: Waveform, center: float, hypothesis: Hypothesis, names: Sequence[str]) -> Iterator[Fit]:
        """On and off are judged against the nearest peaks, since cheap transmitters do not hold their power."""
        rate = hypothesis.rate
        band = channel(source, center, hypothesis.half_width, OVERSAMPLING * rate)
        envelope = Waveform(np.abs(band.samples), band.rate)
        filtered = envelope.lowpass(rate, flat_top(hypothesis.cutoff * rate, 0.35 * rate), OVERSAMPLING * rate)
        off = max(float(np.quantile(filtered.samples, 0.2)), 0)
        span = 12 * OVERSAMPLING
        peaks = np.maximum.reduceat(filtered.samples, np.arange(0, len(filtered.samples), span))
        peaks = np.repeat(np.max([np.roll(peaks, step) for step in (-1, 0, 1)], axis=0), span)[: len(filtered.samples)]
        levels = np.tanh(2 * (2 * (filtered.samples - off) / np.maximum(0.9 * peaks - off, 1.5 * off + 1e-9) - 1))
        positions = recover_clock(Waveform(levels, filtered.rate), rate)
        eye = Eye.fit(*normalised(interpolate(levels, positions), FSK_LEVELS["2FSK"]), FSK_LEVELS["2FSK"])
        on_air = peaks[positions[::2].astype(int)] > 2 * off
        yield Fit(
            hypothesis,
            "OOK",
            replace(eye, active=eye.active & on_air),
            positions[::2] / filtered.rate,
            np.zeros(len(on_air)),
        )

    def labellings(self, name: str) -> tuple[Labelling, ...]:
        return (replace(labellings("2FSK", False)[0], signs=(-1,)),)


ENVELOPE = Envelope()
