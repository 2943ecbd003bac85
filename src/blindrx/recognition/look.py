"""Measurements and pictures of one burst."""

from typing import NamedTuple

import numpy as np

from blindrx.demodulation.readings import Demodulation
from blindrx.demodulation.symbols import through_discriminator
from blindrx.dsp.filters import Waveform, flat_top, power
from blindrx.dsp.spectrum import Spectrum
from blindrx.recognition.views import Views
from blindrx.sync.timing import interpolate


class Look(NamedTuple):
    symbols: int
    bandwidth: float
    swing: float
    views: Views


def look_at(waveform: Waveform, result: Demodulation, start: int, stop: int) -> Look:
    reading, eye = result.reading, result.eye
    burst = waveform.excerpt(result.times[start], result.times[stop - 1])
    spectrum = Spectrum.of(burst, reading.rate / 64)
    center = float(np.diff(result.carrier[[start, stop - 1]])[0] / max(burst.duration, 1e-12))
    bandwidth = spectrum.occupied(center, max(reading.half_width, reading.rate / (4 if eye.staggered else 2)))
    middle = slice(max((start + stop) // 2 - 200, start), min((start + stop) // 2 + 200, stop))
    levels = (
        None
        if np.iscomplexobj(eye.symbols) or eye.staggered
        else np.column_stack([eye.symbols, eye.between])[middle].ravel()
    )
    views = Views(
        spectrum.around(
            reading.outer[0] if reading.outer else center, 1.5 * max(bandwidth, 2 * (reading.outer or (0, 0))[1])
        ),
        eye=levels,
    )
    swing = _envelope_swing(through_discriminator(waveform, reading.outer), result) if eye.staggered else 0.0
    return Look(stop - start, bandwidth, swing, views)


def _envelope_swing(waveform: Waveform, result: Demodulation) -> float:
    """How much more power there is at a symbol whose two neighbours agree: 0 in MSK, 0.7 in shaped OQPSK."""
    rate, eye = result.reading.rate, result.eye
    wide = waveform.band(result.frequency, rate, flat_top(0.8 * rate, 0.2 * rate), 2 * rate)
    levels = power(interpolate(wide.samples, np.minimum(result.times * wide.rate, len(wide.samples) - 1)))[1:-1]
    agree, active = eye.symbols[:-2] * eye.symbols[2:] > 0, eye.active[1:-1]
    steady, changing = (
        float(levels @ chosen) / max(int(chosen.sum()), 1) for chosen in (active & agree, active & ~agree)
    )
    return float((steady - changing) / ((steady + changing) / 2) * (1 + 1.6 * np.median(eye.variance[eye.active])))
