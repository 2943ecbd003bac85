"""How a signal moves in frequency, as a spectrogram shows it."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre
from scipy import fft

from blindrx.arrays import Array
from blindrx.filters import Waveform, smooth, spectrogram
from blindrx.receiver.tuning import Track

_FRAME_SYMBOLS = 256
_STEPS_PER_FRAME = 16
_LEAST_SWEEP, _LEAST_WANDER, _MOST_SCATTER = 0.03, 0.2, 0.04
"""In widths of the band."""
_HIGHEST_DEGREE = 12


@dataclass(frozen=True, eq=False)
class Ridge:
    """The middle of a band, in each frame where it stands well above the rest of the spectrum."""

    times: Array
    frequencies: Array
    heights: Array
    clear: Array
    width: float
    duration: float

    @classmethod
    def of(cls, waveform: Waveform, center: float, width: float) -> "Ridge | None":
        size = 1 << int(np.clip(np.log2(16 * waveform.rate / width), 4, 16))
        frames = max(round(_FRAME_SYMBOLS * waveform.rate / width / size), 1)
        if len(waveform.samples) < 4 * frames * size:
            return None
        spectra = spectrogram(waveform.samples[: len(waveform.samples) // (frames * size) * frames * size], size, size)
        image = spectra.reshape(-1, frames, spectra.shape[1]).mean(axis=1)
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
            (np.arange(len(image)) + 0.5) * frames / step,
            bins[around[:, 0]] + step * (0.5 + _zero_crossings(np.take_along_axis(slopes, around, axis=1))),
            heights,
            clear,
            width,
            waveform.duration,
        )

    def sweep(self) -> Track | None:
        """A smooth curve, as Doppler draws, if one fits and is not level. Its degree is the least that will do."""
        times, frequencies = self.times[self.clear], self.frequencies[self.clear]
        if len(times) < 4:
            return None
        frame = self.times[1] - self.times[0]
        knots = np.unique(np.concatenate([times - frame / 2, times + frame / 2]))
        degree = min(len(times) // 4, _HIGHEST_DEGREE)
        basis, at_knots = (legendre.legvander(np.interp(t, knots[[0, -1]], [-1, 1]), degree) for t in (times, knots))
        weights = np.ones(len(times))
        for _ in range(3):
            terms, scale = np.linalg.qr(basis * weights[:, None])
            parts = (frequencies * weights) @ terms
            misfits = np.sum((frequencies * weights) ** 2) - np.cumsum(parts**2) + len(times) * (1e-3 * self.width) ** 2
            used = 1 + int(np.argmin(len(times) * np.log(misfits) + 10 * np.arange(degree + 1)))
            factors = np.linalg.solve(scale[:used, :used], parts[:used])
            errors = np.abs(frequencies - basis[:, :used] @ factors)
            # A frame that holds a burst's end or a preamble can be far off.
            weights = 1 / np.hypot(1, errors / (4 * np.median(errors) + 1e-3 * self.width))
        curve = at_knots[:, :used] @ factors
        if np.ptp(curve) < _LEAST_SWEEP * self.width or np.quantile(errors, 0.8) > _MOST_SCATTER * self.width:
            return None
        return self._track(knots, curve)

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
        return self._track(self.times[self.clear], followed)

    def _track(self, times: Array, frequencies: Array) -> Track:
        return Track.through(times, frequencies, self.duration, _STEPS_PER_FRAME * len(self.times))


def _blurred(image: Array, reach: int) -> Array:
    padded = np.pad(image, ((0, 0), (reach, reach)))
    return smooth(padded.ravel(), reach).reshape(padded.shape)[:, reach:-reach]


def _zero_crossings(rows: Array) -> Array:
    """Where each falling row passes through zero, as a fractional index."""
    before, after = rows[:, :-1], rows[:, 1:]
    return np.asarray((np.maximum(before, 0) / (np.maximum(before, 0) - np.minimum(after, 0) + 1e-30)).sum(axis=1))
