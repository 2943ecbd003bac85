"""Keeping a filter on a signal whose frequency moves."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.filters import Waveform, flat_top, phasor, smooth, spectrogram

_FRAME_SYMBOLS = 256


@dataclass(frozen=True, eq=False)
class Track:
    """A carrier's phase in cycles at some times in seconds."""

    times: Array
    cycles: Array


def tuning(waveform: Waveform, center: float, track: Track | None, times: Array) -> Array:
    """The carrier phase, in cycles, that the receiver takes off before its filter."""
    fixed = waveform.nearest_bin(center)
    moving = 0 if track is None else np.interp(times, track.times, track.cycles - fixed * track.times)
    return np.asarray(fixed * times + moving)


def retuned(waveform: Waveform, center: float, reach: float, track: Track | None) -> tuple[Waveform, float]:
    """The waveform with the track taken off a band that extends `reach` each way, and where the signal then lies."""
    if track is None:
        return waveform, center
    reach += float(np.abs(np.diff(track.cycles) / np.maximum(np.diff(track.times), 1e-12) - center).max(initial=0))
    reach = min(reach, waveform.rate)
    wide = waveform.band(center, 1.2 * reach, flat_top(1.1 * reach, 0.1 * reach), 3 * reach)
    times = np.arange(len(wide.samples)) / wide.rate
    moving = tuning(waveform, center, track, times) - tuning(waveform, center, None, times)
    return Waveform(wide.samples * phasor(-moving), wide.rate), 0.0


def ridge(waveform: Waveform, center: float, width: float, centred: bool) -> Track | None:
    """Where a band of this width is strongest at each time, or None if that stays near `center`.

    Beside a carrier known to be `centred`, a ridge that holds still is only a tilt of the spectrum.
    """
    size = 1 << int(np.clip(np.log2(16 * waveform.rate / width), 4, 16))
    frames = max(round(_FRAME_SYMBOLS * waveform.rate / width / size), 1)
    if len(waveform.samples) < 4 * frames * size:
        return None
    spectra = spectrogram(waveform.samples[: len(waveform.samples) // (frames * size) * frames * size], size, size)
    image = spectra.reshape(-1, frames, spectra.shape[1]).mean(axis=1)
    frequencies = fft.rfftfreq(size, 1 / waveform.rate)
    if not waveform.is_real:
        image, frequencies = fft.fftshift(image, axes=1), fft.fftshift(fft.fftfreq(size, 1 / waveform.rate))
    reach = max(round(0.8 * width * size / waveform.rate), 2)
    padded = np.pad(image, ((0, 0), (reach, reach)))
    level = smooth(padded.ravel(), reach).reshape(padded.shape)[:, reach:-reach]
    # Only frames in which the band stands well above the rest of the spectrum say where it is.
    near = np.abs(frequencies - center) < 6 * width
    peaks, heights = frequencies[near][level[:, near].argmax(axis=1)], level[:, near].max(axis=1)
    clear = (heights > 1.6 * np.median(level[:, near], axis=1)) & (heights > heights.max() / 300)
    if not clear.any() or np.quantile(np.abs(peaks[clear] - center), 0.95) < 0.2 * width:
        return None
    weights = (heights / heights.max() + np.float32(1e-3)) * (clear + np.float32(1e-6))
    followed = (smooth(peaks * weights, 4) / smooth(weights, 4))[clear]
    if centred and np.ptp(followed) < 0.2 * width and abs(followed[0] - center) < width / 2:
        return None
    # Fine steps, since a carrier tracker cannot follow jumps in frequency.
    edges = np.linspace(0, waveform.duration, 16 * len(peaks) + 1)
    path = np.interp(edges[1:], (np.flatnonzero(clear) + 0.5) * frames * size / waveform.rate, followed)
    return Track(edges, np.concatenate([[0], np.cumsum(path * np.diff(edges))]))
