"""How a signal moves in frequency, as a spectrogram shows it."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.dsp.filters import Waveform, smooth, spectrogram
from blindrx.sync.tuning import Track

_FRAME_SYMBOLS = 256
_LEAST_WANDER = 0.2
"""In widths of the band."""


@dataclass(frozen=True, eq=False)
class Ridge:
    """The middle of a band, in each frame where it stands well above the rest of the spectrum."""

    edges: Array
    """Of the frames, in seconds. The last frame takes in what is left."""
    frequencies: Array
    heights: Array
    clear: Array
    width: float

    @classmethod
    def of(cls, waveform: Waveform, center: float, width: float) -> "Ridge | None":
        size = 1 << int(np.clip(np.log2(16 * waveform.rate / width), 4, 16))
        frames = max(round(_FRAME_SYMBOLS * waveform.rate / width / size), 1)
        if len(waveform.samples) < 4 * frames * size:
            return None
        # Overlapping windows waste no samples, which matters where frames are few.
        overlap, count = 2 if len(waveform.samples) < 2**18 else 1, len(waveform.samples) // (frames * size)
        spectra = spectrogram(np.pad(waveform.samples, size // 4), size, size // overlap)[: count * frames * overlap]
        image = spectra.reshape(count, -1, spectra.shape[1]).mean(axis=1)
        bins = fft.rfftfreq(size, 1 / waveform.rate)
        if not waveform.is_real:
            image, bins = fft.fftshift(image, axes=1), fft.fftshift(fft.fftfreq(size, 1 / waveform.rate))
        step, near = waveform.rate / size, np.flatnonzero(np.abs(bins - center) < 6 * width)
        reach = max(round(0.8 * width / step), 2)
        level = _blurred(image, reach)[:, near]
        peaks, heights = near[level.argmax(axis=1)], level.max(axis=1)
        clear = (heights > 1.6 * np.median(level, axis=1)) & (heights > heights.max() / 300)
        if not clear.any():
            return None
        # A limiter flattens the top, which is noisy and may be tilted, and leaves the edges to place the band.
        slopes = np.diff(_blurred(np.tanh(image / (0.4 * heights[:, None] + np.float32(1e-30))), reach), axis=1)
        around = np.clip(peaks[:, None] + np.arange(-(reach // 3) - 1, reach // 3 + 1), 0, slopes.shape[1] - 1)
        return cls(
            np.append(np.arange(len(image)) * frames / step, waveform.duration),
            bins[around[:, 0]] + step * (0.5 + _zero_crossings(np.take_along_axis(slopes, around, axis=1))),
            heights,
            clear,
            width,
        )

    def wander(self, center: float, centred: bool) -> Track | None:
        """The ridge with all its turns and steps, unless it stays near `center`.

        Beside a carrier known to be `centred`, a ridge that holds still is only a tilt of the spectrum.
        """
        if np.quantile(np.abs(self.frequencies[self.clear] - center), 0.95) < _LEAST_WANDER * self.width:
            return None
        weights = (self.heights / self.heights.max() + np.float32(1e-3)) * (self.clear + np.float32(1e-6))
        followed = (smooth(self.frequencies * weights, 4) / smooth(weights, 4))[self.clear]
        if centred and np.ptp(followed) < _LEAST_WANDER * self.width and abs(followed[0] - center) < self.width / 2:
            return None
        times = (self.edges[1:] + self.edges[:-1]) / 2
        return Track.through(times[self.clear], followed, self.edges[-1], len(times))


def _blurred(image: Array, reach: int) -> Array:
    padded = np.pad(image, ((0, 0), (reach, reach)))
    return smooth(padded.ravel(), reach).reshape(padded.shape)[:, reach:-reach]


def _zero_crossings(rows: Array) -> Array:
    """Where each falling row passes through zero, as a fractional index."""
    before, after = rows[:, :-1], rows[:, 1:]
    return np.asarray((np.maximum(before, 0) / (np.maximum(before, 0) - np.minimum(after, 0) + 1e-30)).sum(axis=1))
