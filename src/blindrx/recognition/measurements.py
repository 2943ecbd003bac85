"""What is measured and pictured of a signal once it is named."""

from typing import NamedTuple

import numpy as np

from blindrx.demodulation.analogue import demodulate_audio
from blindrx.demodulation.family import Fit
from blindrx.demodulation.front_end import channel, through_discriminator
from blindrx.demodulation.fsk import DISCRIMINATOR
from blindrx.demodulation.ofdm import cyclic_prefix
from blindrx.dsp.filters import Waveform, phase
from blindrx.dsp.spectrum import Spectrum
from blindrx.modulation.pulses import root_raised_cosine
from blindrx.recognition.displays import Displays

Parameters = dict[str, float]
_ROLLOFFS = np.arange(0.05, 1.005, 0.01)
_MOST_MISFIT = 0.02
"""Mean squared error of a raised cosine of height 1, beyond the spectrum's own noise."""


class Measured(NamedTuple):
    symbols: int
    bandwidth: float
    parameters: Parameters
    displays: Displays


def measure_burst(waveform: Waveform, fit: Fit, modulation: str, start: int, stop: int) -> Measured:
    hypothesis, eye, outer = fit.hypothesis, fit.eye, fit.hypothesis.outer
    burst = waveform.excerpt(fit.times[start], fit.times[stop - 1])
    spectrum = Spectrum.of(burst, hypothesis.rate / 64)
    center = float(np.diff(fit.carrier[[start, stop - 1]])[0] / max(burst.duration, 1e-12))
    bandwidth = spectrum.occupied(center, hypothesis.width / 2)
    middle = slice(max((start + stop) // 2 - 200, start), min((start + stop) // 2 + 200, stop))
    is_levels = not (np.iscomplexobj(eye.symbols) or eye.staggered)
    displays = Displays(
        spectrum.around(*((outer[0], 3 * outer[1]) if outer else (center, 1.5 * bandwidth))),
        eye=np.column_stack([eye.symbols, eye.between])[middle].ravel() if is_levels else None,
        levels=eye.points if is_levels else None,
    )
    parameters: Parameters = {}
    if hypothesis.family is DISCRIMINATOR:
        parameters = _deviation(through_discriminator(burst, outer), fit, center, start, stop)
    elif modulation == "GMSK" and eye.staggered:
        parameters = {"deviation": hypothesis.rate / 4, "index": 0.5}
    elif hypothesis.family.coherent:
        parameters = _rolloff(spectrum, center, hypothesis.width, (stop - start) / hypothesis.family.branches)
    return Measured(stop - start, bandwidth, parameters, displays)


def _deviation(burst: Waveform, fit: Fit, center: float, start: int, stop: int) -> Parameters:
    """Of the outer tones, from the phase's advance in each symbol.

    The advance is regressed on five neighbouring symbols. Their weights add up to the advance in a long run, which
    no pulse shape changes.
    """
    rate, points = fit.hypothesis.rate, np.sort(fit.eye.points)
    band = channel(burst, center, max(1.3 * fit.hypothesis.half_width, rate), 4 * rate)
    cycles = np.cumsum(phase(band.samples * np.conj(np.roll(band.samples, 1))), dtype=np.float64)
    borders = (fit.times[start:stop] - fit.times[start] + [[-0.5 / rate], [0.5 / rate]]) * band.rate
    advance = np.diff(np.interp(borders, np.arange(len(cycles)), cycles), axis=0)[0]
    decided = points[np.abs(fit.eye.symbols[start:stop, None] - points).argmin(axis=1)] / points[-1]
    inputs = np.column_stack([*(np.roll(decided, lag) for lag in range(-2, 3)), np.ones(len(decided))])
    used = fit.eye.active[start:stop].copy()
    for _ in range(2):
        weights = np.linalg.lstsq(inputs[used], advance[used], rcond=1e-3)[0]
        # A click adds a whole cycle.
        used &= np.abs(advance - inputs @ weights) < 0.5
    outermost = abs(float(weights[:-1].sum()))
    return {"deviation": outermost * rate, "index": 2 * outermost / (len(points) - 1)} if used.sum() > 32 else {}


def _rolloff(spectrum: Spectrum, center: float, rate: float, symbols: float) -> Parameters:
    """Of the raised cosine that fits the spectrum best, by least squares. Nothing if none fits."""
    near = np.abs(spectrum.frequencies - center) < rate
    if near.sum() < 32 or symbols < 512:
        return {}
    offsets, density = (spectrum.frequencies[near] - center) / rate, spectrum.density[near]
    # A carrier's line is no part of the pulse.
    offsets, density = offsets[kept := np.abs(offsets) > 0.05], density[kept]
    shapes = np.array([root_raised_cosine(offsets, rolloff) ** 2 for rolloff in _ROLLOFFS])
    shapes, centred = shapes - shapes.mean(axis=1, keepdims=True), density - density.mean()
    heights = shapes @ centred / (shapes**2).sum(axis=1)
    misfits = ((centred - heights[:, None] * shapes) ** 2).mean(axis=1)
    best = int(misfits.argmin())
    noise = (np.diff(density, 2) ** 2).mean() / 2
    fits = heights[best] > 0 and misfits[best] - noise < _MOST_MISFIT * heights[best] ** 2 and _ROLLOFFS[best] < 0.85
    return {"rolloff": round(float(_ROLLOFFS[best]), 2)} if fits else {}


def unkeyed_parameters(waveform: Waveform, spectrum: Spectrum, modulation: str, sample_rate: float) -> Parameters:
    """Peaks are those that one sample in a thousand exceeds. `sample_rate` is the recording's."""
    if modulation == "OFDM" and (found := cyclic_prefix(waveform, spectrum.width)):
        return {
            "fft_size": round(found.useful * sample_rate),
            "subcarrier_spacing": 1 / found.useful,
            "prefix": round(found.prefix * sample_rate),
        }
    if modulation not in ("FM", "AM-DSB-WC") or waveform.is_real:
        return {}
    audio = np.abs(demodulate_audio(waveform, modulation))
    peak = float(np.quantile(audio, 0.999))
    if modulation == "FM":
        hertz = waveform.rate / (2 * np.pi)
        return {"deviation": peak * hertz, "rms_deviation": float(np.sqrt(np.mean(audio**2))) * hertz}
    return {"depth": peak / float(np.abs(waveform.samples).mean())}
