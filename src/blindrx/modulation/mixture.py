"""The likelihood of symbols under a constellation in Gaussian noise, and their soft bits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.jit import kernel
from blindrx.modulation.constellations import bits_per_symbol

_BLOCK = 512


@dataclass(frozen=True, eq=False)
class Posterior:
    """For each symbol y: log p(y), and the mean and mean power of the point that was sent."""

    _sums: Array
    _sharpness: Array
    _count: int
    _is_complex: bool

    @cached_property
    def log_density(self) -> Array:
        return np.asarray(np.log(self._height) - self._sums[0] * self._sharpness)

    def ratio(self, log_density: Array) -> Array:
        """p(y) over another density, up to about e^20."""
        return np.asarray(self._height * np.exp(np.minimum(self._sums[0] * -self._sharpness - log_density, 20)))

    @property
    def _height(self) -> Array:
        """p(y) without the factor for the distance to the nearest point."""
        peak = self._sharpness / np.float32(np.pi)
        return np.asarray(self._sums[1] * ((peak if self._is_complex else np.sqrt(peak)) / self._count))

    @cached_property
    def mean(self) -> Array:
        parts = np.stack(self._sums[2 : 3 + self._is_complex] / self._sums[1], axis=1)
        return (parts.view(np.complex64) if self._is_complex else parts).ravel()

    @cached_property
    def power(self) -> Array:
        return np.asarray(self._sums[4] / self._sums[1])


def posterior(symbols: Array, points: Array, variance: Array | float) -> Posterior:
    """`variance` is the whole noise power. Real symbols have one dimension, complex symbols two."""
    is_complex = np.iscomplexobj(symbols)
    sharpness = np.asarray((1 if is_complex else 0.5) / variance, np.float32)
    sums = np.empty((5, len(symbols)), np.float32)
    _accumulate(
        np.ascontiguousarray(symbols, np.complex64), points.astype(np.complex64), np.full(len(symbols), sharpness), sums
    )
    return Posterior(sums, sharpness, len(points), is_complex)


def gaussian_log_density(symbols: Array, variance: Array | float) -> Array:
    """The same for symbols that are nothing but noise."""
    half = np.float32(1 if np.iscomplexobj(symbols) else 0.5)
    return np.asarray(half * (np.log(half / np.float32(np.pi) / variance) - np.abs(symbols) ** 2 / variance))


def soft_bits(symbols: Array, points: Array, variance: Array) -> SoftBits:
    """Log-likelihood ratios of each symbol's bits in turn, positive for 0."""
    width = bits_per_symbol(points)
    ones = np.arange(len(points))[:, None] >> np.arange(width)[::-1] & 1 == 1
    zero, one = (
        np.stack([posterior(symbols, points[chosen], variance).log_density for chosen in subsets.T], axis=1)
        for subsets in (~ones, ones)
    )
    return np.asarray((zero - one).ravel(), np.float32)


@kernel
def _accumulate(symbols: Array, points: Array, sharpness: Array, sums: Array) -> None:
    """Per symbol: the squared distance to the nearest point, then weights and weighted sums over all points."""
    work = np.empty((8, _BLOCK), np.float32)
    x, y, sharp, nearest = work[0], work[1], work[2], work[3]
    total, real, imaginary, power = work[4], work[5], work[6], work[7]
    for start in range(0, len(symbols), _BLOCK):
        count = min(_BLOCK, len(symbols) - start)
        for i in range(count):
            at = np.uint64(start + i)
            x[i], y[i], sharp[i] = symbols[at].real, symbols[at].imag, sharpness[at]
        _weigh_points(points, x[:count], y, sharp, nearest, total, real, imaginary, power)
        for row in range(5):
            for i in range(count):
                sums[row, np.uint64(start + i)] = work[3 + row, i]


@kernel
def _weigh_points(
    points: Array,
    x: Array,
    y: Array,
    sharp: Array,
    nearest: Array,
    total: Array,
    real: Array,
    imaginary: Array,
    power: Array,
) -> None:
    for i in range(len(x)):
        nearest[i], total[i], real[i], imaginary[i], power[i] = 1e30, 0, 0, 0, 0
    for point in points:
        for i in range(len(x)):
            dx, dy = x[i] - point.real, y[i] - point.imag
            nearest[i] = min(nearest[i], dx * dx + dy * dy)
    for point in points:
        energy = point.real * point.real + point.imag * point.imag
        for i in range(len(x)):
            dx, dy = x[i] - point.real, y[i] - point.imag
            # exp(-e) as (1 - u + u²/2)^32 with u = e / 32: within 0.001, and it vectorises.
            u = min((dx * dx + dy * dy - nearest[i]) * sharp[i] * np.float32(1 / 32), np.float32(1))
            weight = np.float32(1) - u + np.float32(0.5) * u * u
            for _ in range(5):
                weight *= weight
            total[i] += weight
            real[i] += weight * point.real
            imaginary[i] += weight * point.imag
            power[i] += weight * energy
