"""Filtering, resampling and smoothing of whole arrays, with no delay."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.jit import kernel

Response = Callable[[Array], Array]
"""A filter's gain at offsets in Hz from its centre."""
_GUARD = 0.02
"""Zeros added before a transform, as a share of the length, so that the end does not wrap onto the start."""


@dataclass(frozen=True, eq=False)
class Waveform:
    """Real or complex samples. Sample 0 is at time 0, in this waveform and in those derived from it."""

    samples: Array
    rate: float

    @property
    def is_real(self) -> bool:
        return not np.iscomplexobj(self.samples)

    @property
    def duration(self) -> float:
        return len(self.samples) / self.rate

    def excerpt(self, start: float, stop: float) -> "Waveform":
        return Waveform(self.samples[max(round(start * self.rate), 0) : round(stop * self.rate)], self.rate)

    @cached_property
    def _size(self) -> int:
        return int(2 * fft.next_fast_len(int(len(self.samples) * (1 + _GUARD)) // 2 + 1, real=True))

    @cached_property
    def _spectrum(self) -> Array:
        """From the lowest frequency up: 0 for a real waveform, minus half the rate for a complex one."""
        if self.is_real:
            return np.asarray(fft.rfft(self.samples, self._size, norm="forward"))
        return np.asarray(fft.fftshift(fft.fft(self.samples, self._size, norm="forward")))

    def nearest_bin(self, frequency: float) -> float:
        """The frequency that `band` really shifts by."""
        return round(frequency * self._size / self.rate) * self.rate / self._size

    def band(self, center: float, reach: float, response: Response, rate: float) -> "Waveform":
        """Complex samples of the band within `reach` of `center`, moved to 0 Hz, at `rate` or a little more."""
        size, step = self._output_size(rate), self.rate / self._size
        middle = round(center / step) + (0 if self.is_real else self._size // 2)
        half = min(int(reach / step), (size - 1) // 2)
        # What lies beyond the waveform's own band is zero.
        low, high = max(-half, -middle), min(half + 1, len(self._spectrum) - middle)
        bins = np.zeros(size, np.complex64)
        if low < high:
            kept = self._spectrum[middle + low : middle + high] * response(
                np.arange(low, high, dtype=np.float32) * step
            )
            below = min(max(-low, 0), len(kept))
            bins[size + low :][:below], bins[max(low, 0) : max(high, 0)] = kept[:below], kept[below:]
        return self._resampled(fft.ifft(bins, norm="forward", overwrite_x=True))

    def lowpass(self, reach: float, response: Response, rate: float) -> "Waveform":
        """The same around 0 Hz for a real waveform, which stays real."""
        size, step = self._output_size(rate), self.rate / self._size
        kept = self._spectrum[: min(int(reach / step), size // 2) + 1]
        bins = kept * response(np.arange(len(kept), dtype=np.float32) * step)
        return self._resampled(fft.irfft(bins, size, norm="forward"))

    def _output_size(self, rate: float) -> int:
        return int(2 * fft.next_fast_len(max(int(np.ceil(self._size * rate / self.rate / 2)), 1), real=True))

    def _resampled(self, samples: Array) -> "Waveform":
        return Waveform(
            samples[: len(self.samples) * len(samples) // self._size], self.rate * len(samples) / self._size
        )


def flat_top(edge: float, taper: float) -> Response:
    """Gain 1 up to `edge - taper`, falling as a raised cosine through 1/2 at `edge`."""

    def response(offset: Array) -> Array:
        ramp = np.clip((np.abs(offset) - np.float32(edge)) / np.float32(taper), -1, 1)
        return np.asarray(0.5 - 0.5 * np.sin(np.float32(np.pi / 2) * ramp))

    return response


def power(samples: Array) -> Array:
    return np.asarray(samples.real**2 + samples.imag**2 if np.iscomplexobj(samples) else samples**2)


def unit_power(values: Array) -> Array:
    return np.asarray(values / np.sqrt(power(values).mean() + np.float32(1e-30)))


def phasor(cycles: Array) -> Array:
    """exp(2·pi·j·cycles) as complex64. Whole cycles are dropped first, while the precision is there."""
    angle = np.float32(2 * np.pi) * (cycles - np.rint(cycles)).astype(np.float32)
    result = np.empty(angle.shape, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


def phase(samples: Array) -> Array:
    """The inverse of `phasor`, within 1e-6 cycles. Without AVX-512, `np.angle` is many times slower."""
    cycles = np.empty(samples.shape, np.float32)
    _arctangents(np.asarray(samples, np.complex64).ravel(), cycles.ravel())
    return cycles


def spectrogram(samples: Array, size: int, hop: int, padding: int = 1) -> Array:
    return power(short_spectra(samples, size, hop, padding))


def short_spectra(samples: Array, size: int, hop: int, padding: int = 1) -> Array:
    """Of Hann windows, (windows, bins), in the FFT's order. A short input is one window."""
    if len(samples) < size:
        samples = np.pad(samples, ((size - len(samples)) // 2, (size - len(samples) + 1) // 2))
    windows = np.lib.stride_tricks.sliding_window_view(samples, size)[::hop] * _hann(size, samples.dtype)
    return np.asarray((fft.fft if np.iscomplexobj(samples) else fft.rfft)(windows, size * padding, overwrite_x=True))


@lru_cache(64)
def _hann(size: int, dtype: np.dtype[np.generic]) -> Array:
    """In the samples' own type, since a product of real and complex arrays is several times slower."""
    return np.hanning(size).astype(dtype)


def smooth(values: Array, window: int, *, exclude_self: bool = False) -> Array:
    """The mean under a triangle that has the noise gain of about 1.5·`window` equal weights.

    With `exclude_self`, no value has a say in its own mean, so an estimate cannot fit that value's noise.
    """
    dtype = np.complex64 if np.iscomplexobj(values) else np.float32
    pairs = np.ascontiguousarray(values, dtype).view(np.float32).reshape(len(values), np.dtype(dtype).itemsize // 4)
    result = np.empty_like(pairs)
    _triangle(pairs, max(min(int(window), len(values)), 2), float(exclude_self), result)
    return result.view(dtype).ravel()


def agc(samples: Array, window: int) -> Array:
    """Automatic gain control to unit power. Silence stays silent."""
    return np.asarray(samples * agc_gain(smooth(power(samples), window)))


def agc_gain(powers: Array) -> Array:
    """What brings each of these powers to 1, but lifts none by more than 90 dB beyond the loudest."""
    return np.asarray(1 / np.sqrt(np.maximum(powers, 1e-9 * powers.max(initial=0) + 1e-30)))


@kernel
def _arctangents(samples: Array, cycles: Array) -> None:
    """The angle from the nearer real half-axis is halved twice, after which six terms of the Taylor series do."""
    for i in range(len(samples)):
        x, y = np.float64(samples[i].real), np.float64(samples[i].imag)
        half = np.sqrt(x * x + y * y) + abs(x)
        tangent = y / (np.sqrt(half * half + y * y) + half + 1e-300)
        series = 0.0
        for k in range(11, 0, -2):
            series = 1 / k - tangent * tangent * series
        turn = tangent * series * (2 / np.pi)
        cycles[i] = turn if x >= 0 else (0.5 if y >= 0 else -0.5) - turn


@kernel
def _triangle(values: Array, window: int, excluded: float, result: Array) -> None:
    """The weighted sum changes by the sum of the window ahead less the sum of the window behind.

    The sums start afresh now and then, or the rounding left by a loud stretch would swamp a quiet one.
    """
    count, stretch, whole = len(values), 32 * window, window * (window - excluded)
    bends = np.empty(min(stretch, count))
    piece = np.empty(len(bends) + 2 * window)
    behind, own, ahead = piece, piece[window:], piece[2 * window :]
    for part in range(values.shape[1]):
        for start in range(0, count, stretch):
            for i in range(len(piece)):
                at = start - window + i
                piece[i] = values[np.uint64(at), part] if 0 <= at < count else 0.0
            total = slope = 0.0
            for i in range(window):
                total += i * behind[i] + (window - i) * own[i]
                slope += own[i] - behind[i]
            # Apart from the loop below, whose every step waits for the one before.
            for i in range(len(bends)):
                bends[i] = ahead[i] - 2 * own[i] + behind[i]
            for i in range(min(stretch, count - start)):
                result[np.uint64(start + i), part] = (total - excluded * window * own[i]) * (1 / whole)
                slope += bends[i]
                total += slope
        # Near the ends, part of the triangle is missing.
        for edge in range(min(2 * window, count)):
            i = edge if edge < window else count - 1 - (edge - window)
            left, right = max(window - 1 - i, 0), max(window - count + i, 0)
            result[i, part] *= whole / max(whole - (left * (left + 1) + right * (right + 1)) / 2, 1.0)
