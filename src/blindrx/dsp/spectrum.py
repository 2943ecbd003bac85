"""Where a waveform's power lies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.dsp.filters import Waveform, phasor, power, short_spectra, smooth, spectrogram


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A mean spectrum in which every moment counts alike, so that loud noise does not drown quiet bursts."""

    frequencies: Array
    density: Array

    @classmethod
    def of(cls, waveform: Waveform, resolution: float) -> "Spectrum":
        size = 1 << int(np.clip(np.log2(min(waveform.rate / resolution, len(waveform.samples))), 5, 16))
        spectra = spectrogram(waveform.samples, size, size // 2 if len(waveform.samples) < 2**18 else size)
        totals = spectra.sum(axis=1)
        density = (1 / (totals + 1e-6 * totals.mean() + 1e-30)) @ spectra + 1e-20
        if waveform.is_real:
            return cls(np.fft.rfftfreq(size, 1 / waveform.rate), density)
        return cls(np.fft.fftshift(np.fft.fftfreq(size, 1 / waveform.rate)), np.fft.fftshift(density))

    @property
    def _step(self) -> float:
        return float(self.frequencies[1] - self.frequencies[0])

    def center(self, half_width: float) -> float:
        """The middle of the band of this half-width that holds the most power."""
        reach = max(round(half_width / self._step), 1)
        padded = np.pad(self.density, 2 * reach)
        middle = int(np.clip(smooth(padded, round(1.4 * reach)).argmax() - 2 * reach, 0, len(self.density) - 1))
        center = float(self.frequencies[middle])
        for _ in range(3):
            inside = np.abs(self.frequencies - center) <= 1.3 * reach * self._step
            excess = self.density[inside] - self.density[inside].min() + 1e-25
            center = float(excess @ self.frequencies[inside] / excess.sum())
        return center

    @cached_property
    def _excess(self) -> Array:
        return np.asarray(np.maximum(self.density - 1.2 * np.quantile(self.density, 0.25), 1e-25))

    def edges(self, share: float) -> tuple[float, float, float]:
        """Below and above which lies this share of the power that stands above the floor, and its median."""
        total = np.cumsum(self._excess)
        low, high, middle = self.frequencies[np.searchsorted(total, np.array([share, 1 - share, 0.5]) * total[-1])]
        return float(low - self._step / 2), float(high + self._step / 2), float(middle)

    @cached_property
    def width(self) -> float:
        """Of the band with the middle 90% of that power."""
        low, high, _ = self.edges(0.05)
        return high - low

    def share(self, center: float, half_width: float) -> float:
        """How much of that power lies in a band."""
        return float(self._excess[np.abs(self.frequencies - center) <= half_width].sum() / self._excess.sum())

    def around(self, center: float, half_width: float) -> Array:
        """Frequencies and densities in dB, at most about 500 of them, for a picture."""
        inside = np.flatnonzero(np.abs(self.frequencies - center) <= max(half_width, 8 * self._step))
        step = len(inside) // 500 + 1
        return np.array([self.frequencies, 10 * np.log10(np.abs(smooth(self.density, step)) + 1e-20)])[
            :, inside[::step]
        ]

    def occupied(self, center: float, half_width: float) -> float:
        """The width around `center` down to 20 dB below the mean within `half_width`, or down to the noise."""
        distance = np.abs(self.frequencies - center)
        density = smooth(self.density, round(half_width / self._step / 8))
        level = density[distance <= max(half_width, self._step)].mean()
        floor = np.quantile(density[distance <= 4 * half_width + self._step], 0.15)
        # A filter's stop band lies below the noise, which then shows as a shelf beside the signal.
        shelf = density[(distance <= 4 * half_width) & (density > level / 300) & (density < level / 2)]
        if len(shelf) * self._step > 1.5 * half_width:
            floor = np.median(shelf)
        quiet = (density < max(level / 100, floor + 0.05 * min(level - floor, 5 * floor))) & (distance > half_width / 2)
        below, above = (
            self.frequencies[quiet & side] for side in (self.frequencies < center, self.frequencies > center)
        )
        return float(above.min(initial=self.frequencies[-1]) - below.max(initial=self.frequencies[0]))


def window_within(*spans: Array) -> int:
    """A size that fits into a quarter of each set of spans, clear of their edges."""
    shortest = min(np.quantile(np.diff(one), 0.75) for one in spans)
    return 1 << int(np.clip(np.log2(max(0.8 * shortest, 1)), 2, 10))


def mean_spectrum(read: Callable[[int, int], Array], spans: Array, size: int) -> Array:
    """Power per bin from the lowest frequency up, over up to 128 windows that lie within these spans of samples."""
    counts = np.maximum(np.diff(spans)[:, 0].astype(int) // size, 0)
    chosen = np.linspace(0, counts.sum(), min(counts.sum(), 128), endpoint=False).astype(int)
    if not len(chosen):
        return np.zeros(size)
    owners = np.searchsorted(np.cumsum(counts), chosen, "right")
    starts = spans[owners].mean(axis=1) + size * (chosen - np.cumsum(counts)[owners] + counts[owners] / 2)
    windows = np.concatenate([read(start, start + size) for start in starts.clip(0).astype(int).tolist()])
    return np.asarray(fft.fftshift(spectrogram(windows, size, size).mean(axis=0, dtype=np.float64)))


def cyclic_center(waveform: Waveform, rate: float, spectrum: Spectrum) -> float:
    """The middle of a linear signal, however multipath has tilted its spectrum.

    Frequencies one symbol rate apart carry the same data. The middle lies between the pairs that agree best.
    """
    size, rough = round(32 * waveform.rate / rate), spectrum.center(0.5 * rate)
    if waveform.is_real or rate > waveform.rate or len(waveform.samples) < 4 * size:
        return rough
    shift, hop = phasor(np.arange(len(waveform.samples)) * (rate / 2 / waveform.rate)), size // 4
    upper, lower = (short_spectra(waveform.samples * turn, size, hop) for turn in (np.conj(shift), shift))
    weights = 1 / (power(upper).mean(axis=1) + np.float32(1e-9))
    levels = (weights @ power(upper)) * (weights @ power(lower)) + 1e-30
    # The rate is known only roughly, so the products are summed along each nearby one.
    sums = fft.fft(upper * np.conj(lower) * weights[:, None], 4 * fft.next_fast_len(len(upper)), axis=0)
    coherence = np.maximum(power(sums[np.abs(fft.fftfreq(len(sums))) < 0.03]) / levels - 8 / len(upper), 1e-9)
    information = -np.log(1 - 0.98 * coherence[coherence.sum(axis=1).argmax()]) * levels**0.4
    # In a stop band, the ends of a burst agree with themselves at every frequency.
    information *= np.abs(fft.fftfreq(size, 1 / waveform.rate) - rough) < 0.8 * rate + waveform.rate / size
    return float(np.angle(information @ phasor(np.arange(size) / size))) / (2 * np.pi) * waveform.rate
