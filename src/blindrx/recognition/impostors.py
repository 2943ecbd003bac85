"""An open eye does not prove a reading: each kind of signal also leaves one under some wrong readings."""

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import BLOCK
from blindrx.demodulation.readings import Demodulation
from blindrx.demodulation.symbols import channel, without_echoes
from blindrx.dsp.filters import Waveform, level_out, power
from blindrx.dsp.spectrum import Spectrum
from blindrx.modulation.constellations import UNIPOLAR

MOST_LOPSIDED = 0.07
_FAINT_SCORE = 350.0
_FAINTEST_EYE, _OPEN_EYE = 0.25, 0.08
_MOST_RIPPLE = 0.3
"""What noise 7 dB down leaves on a constant envelope. Below that a discriminator is of no use."""


def is_genuine(waveform: Waveform, result: Demodulation) -> bool:
    reading, eye = result.reading, result.eye
    clocked = np.repeat(eye.clocked, BLOCK)[: len(result.times)]
    if reading.kind == "frequency":
        # Any keyed signal leaves a faint eye behind a discriminator. FSK leaves an open one, or is of no use.
        variance = np.quantile(eye.variance[::BLOCK][eye.clocked], 0.25) if clocked.any() else np.inf
        if variance >= _FAINTEST_EYE or variance < _OPEN_EYE / (len(eye.points) - 1) or waveform.is_real:
            return bool(variance < _FAINTEST_EYE)
        band = channel(waveform, reading.center, reading.half_width)
        return _ripple(without_echoes(band) if reading.equalised else band, result, clocked) < _MOST_RIPPLE
    if result.modulation in UNIPOLAR and eye.score < min(0.1 * eye.gain, _FAINT_SCORE):
        return False  # Whatever fits so well is nearly all unclocked or predictable.
    if reading.kind == "envelope":
        # The rings of a constellation make two levels behind a limiter. A keyed carrier is steady while it is on.
        band = channel(waveform, reading.center, reading.half_width)
        return _ripple(band, result, clocked & (eye.symbols > 0)) < _MOST_RIPPLE
    if reading.kind != "linear":
        return True
    if reading.equalised:
        return _is_genuine_behind_equaliser(waveform, result, clocked)
    # One tone of FSK is a keyed carrier too, but leaves the other tones unexplained.
    alone = result.modulation not in UNIPOLAR or _is_whole(waveform, result, 0.6)
    return alone and abs(result.lopsidedness) <= MOST_LOPSIDED


def _is_whole(waveform: Waveform, result: Demodulation, half_width: float) -> bool:
    """Whether most of the waveform's power lies within this many symbol rates of the carrier."""
    rate = result.reading.rate
    return Spectrum.of(waveform, rate / 16).share(result.frequency, half_width * rate) > 0.7


def _is_genuine_behind_equaliser(waveform: Waveform, result: Demodulation, clocked: Array) -> bool:
    """Binary FSK is nearly BPSK through a filter. Multipath leaves any spectrum lopsided, so that cannot tell."""
    reading = result.reading
    if len(result.eye.points) > 2:
        # With its own echo it makes more points, but predictable ones.
        return result.eye.novel_share > 0.35
    # The carrier of that BPSK lies aside, and no echo would leave the envelope constant.
    return (
        abs(result.frequency - reading.center) < 0.14 * reading.rate
        and _is_whole(waveform, result, 1)
        and _ripple(channel(waveform, reading.center, reading.rate), result, clocked, (0, 0.5)) > _MOST_RIPPLE / 2
    )


def _ripple(band: Waveform, result: Demodulation, chosen: Array, phases: tuple[float, ...] = (0,)) -> float:
    """The relative variance of a band's power, at these fractions of a symbol after the chosen symbols."""
    times = result.times[chosen, None] + np.divide(phases, result.reading.rate)
    powers = power(level_out(band.samples, round(4 * BLOCK * band.rate / result.reading.rate)))
    powers = powers[np.minimum(times * band.rate, len(powers) - 1).astype(int)]
    return float(np.var(powers) / (powers.mean() ** 2 + 1e-30)) if len(powers) else np.inf
