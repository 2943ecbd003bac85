"""From a waveform to symbols, under one reading."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindrx.demodulation.coherent_readings import read_equalised, read_linear, read_staggered, turned
from blindrx.demodulation.eye import BLOCK
from blindrx.demodulation.level_readings import read_envelope, read_levels
from blindrx.demodulation.readings import Demodulation, Reading
from blindrx.dsp.filters import Waveform, flat_top
from blindrx.sync.equaliser import FEWEST_SYMBOLS, blind_equaliser
from blindrx.sync.linearity import linearised
from blindrx.sync.rates import discriminate
from blindrx.sync.timing import OVERSAMPLING
from blindrx.sync.tuning import Track, retuned, tuning


def through_discriminator(waveform: Waveform, band: tuple[float, float] | None) -> Waveform:
    """`band` is a centre and a half-width. Without one, the waveform is returned as it is."""
    return waveform if band is None else discriminate(channel(waveform, *band))


def channel(waveform: Waveform, center: float, half_width: float, rate: float = 0) -> Waveform:
    return waveform.band(center, 1.4 * half_width, flat_top(half_width, 0.4 * half_width), max(3 * half_width, rate))


def without_echoes(band: Waveform) -> Waveform:
    """An echo makes the envelope of FM ripple, so the filter that levels it again undoes the echo."""
    equaliser, taps, _ = blind_equaliser(band.samples, 1)
    return Waveform(equaliser.filtered(taps.weights), band.rate)


def demodulate(
    waveform: Waveform,
    reading: Reading,
    modulations: Sequence[str],
    track: Track | None = None,
    *,
    turning: bool | None = None,
) -> Iterator[Demodulation]:
    """One result for each modulation, or only the best from an equalised reading. The filter follows a `track`.

    `turning` says whether QPSK is really pi/4-DQPSK. By default its spectrum decides.
    """
    if waveform.duration * reading.rate < (FEWEST_SYMBOLS if reading.equalised else 4 * BLOCK):
        return
    reach = max(1.4 * reading.half_width, reading.rate)
    restored = linearised(waveform) if reading.equalised and reading.kind == "linear" else waveform
    source, center = retuned(restored, reading.center, reach, track)
    results: Iterator[Demodulation]
    if reading.kind == "level":
        results = read_levels(waveform, reading, modulations)
    elif reading.kind == "frequency":
        band = channel(source, center, reading.half_width, OVERSAMPLING * reading.rate)
        results = read_levels(discriminate(without_echoes(band) if reading.equalised else band), reading, modulations)
    elif reading.kind == "envelope":
        band = channel(source, center, reading.half_width, OVERSAMPLING * reading.rate)
        results = iter([read_envelope(Waveform(np.abs(band.samples), band.rate), reading)])
    elif reading.kind == "linear" and reading.equalised:
        results = read_equalised(source, center, reading, modulations, turning is None)
    elif reading.kind == "linear":
        results = read_linear(source, center, reading, modulations)
    else:
        results = iter([read_staggered(source, center, reading)])
    for result in results:
        tuned = tuning(waveform, reading.center, track, result.times)
        yield turned(replace(result, carrier=result.carrier + tuned, tuning=tuned), turning)
