"""What comes before a detector: a channel filter, a discriminator, and the removal of echoes."""

from blindrx.dsp.filters import Waveform, flat_top
from blindrx.sync.equaliser import blind_equaliser
from blindrx.sync.rates import discriminate


def through_discriminator(waveform: Waveform, band: tuple[float, float] | None) -> Waveform:
    """`band` is a centre and a half-width. Without one, the waveform is returned as it is."""
    return waveform if band is None else discriminate(channel(waveform, *band))


def channel(waveform: Waveform, center: float, half_width: float, rate: float = 0) -> Waveform:
    return waveform.band(center, 1.4 * half_width, flat_top(half_width, 0.4 * half_width), max(3 * half_width, rate))


def remove_echoes(band: Waveform) -> Waveform:
    """An echo makes the envelope of FM ripple, so the filter that levels it again undoes the echo."""
    equaliser, taps, _ = blind_equaliser(band.samples, 1)
    return Waveform(equaliser.filtered(taps.weights), band.rate)
