"""From soft bits of unknown scale and SNR to calibrated expectations t = tanh(LLR / 2)."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import Array, SoftBits
from blindrx.errors import InputError

ESN0_GRID_DB = np.arange(-20.0, 20.5, 1.0)
_BINS, _LARGEST = 128, 4.0


def as_soft_bits(values: ArrayLike) -> SoftBits:
    """Check a stream and give it the kernels' type. Booleans, and integers that are all 0 or 1, are hard bits."""
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise InputError(f"soft bits must be a 1-D array of real numbers, not {array.dtype} {array.shape}")
    if array.dtype.kind != "f" and array.size and array.min() >= 0 and array.max() <= 1:
        return 1 - 2 * array.astype(np.float32)
    return np.require(array, np.float32, ["C", "W"])


def unit_power(soft_bits: Array) -> Array:
    """Scale the last axis to unit power. Zeros and NaNs are erasures and do not count; outliers are clipped."""
    values = np.nan_to_num(soft_bits)
    magnitudes = np.abs(values)
    present = np.maximum(np.count_nonzero(values, axis=-1, keepdims=True), 1)
    logarithms = np.log(magnitudes, out=np.zeros_like(magnitudes), where=magnitudes > 0)
    typical = np.exp(logarithms.sum(axis=-1, keepdims=True, dtype=np.float64) / present)
    values = np.clip(values / typical, -16, 16)
    power = np.square(values).sum(axis=-1, keepdims=True) / present
    return np.asarray(values / np.sqrt(np.where(power > 0, power, 1)), np.float32)


def llr_scale(esn0_db: ArrayLike) -> Array:
    """LLR per unit of a unit-power soft bit: 2·amplitude / variance, with variance = 1 / (1 + 2·Es/N0)."""
    ratio = 2 * 10 ** (np.asarray(esn0_db) / 10)
    return np.asarray(2 * np.sqrt(ratio * (1 + ratio)), np.float32)


@cache
def _magnitude_densities() -> Array:
    """Log density of a unit-power soft bit's magnitude, (bins, Es/N0 grid), with 0.1% outliers."""
    magnitude = ((np.arange(_BINS) + 0.5) * _LARGEST / _BINS)[:, None]
    variance = 1 / (1 + 2 * 10 ** (ESN0_GRID_DB / 10))
    humps = sum(np.exp(-((magnitude + s * np.sqrt(1 - variance)) ** 2) / (2 * variance)) for s in (-1, 1))
    outliers = 1e-3 * 2 * np.exp(-(magnitude**2) / 2)
    return np.asarray(np.log(humps / np.sqrt(variance) + outliers))


def esn0_posterior(frames: Array) -> Array:
    """Probability of each Es/N0 in `ESN0_GRID_DB`, (N, grid), from the magnitudes of (N, L) unit-power bits."""
    bins = np.minimum(np.abs(frames) * (_BINS / _LARGEST), _BINS - 1).astype(np.intp)
    bins += _BINS * np.arange(len(frames))[:, None]
    counts = np.bincount(bins[frames != 0], minlength=_BINS * len(frames)).reshape(-1, _BINS)
    scores = counts @ _magnitude_densities()
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def likeliest_esn0_db(frames: Array) -> Array:
    return np.asarray(ESN0_GRID_DB[esn0_posterior(frames).argmax(axis=1)])


def expectations(unit: Array, esn0_db: ArrayLike) -> Array:
    return np.asarray(np.tanh(unit * (llr_scale(esn0_db) / 2)))


@cache
def _correctable_error_rate(rate: float) -> float:
    """The error rate at which a binary symmetric channel's capacity equals `rate`."""
    p = np.geomspace(1e-5, 0.5, 200)
    return float(np.interp(1 - rate, -p * np.log2(p) - (1 - p) * np.log2(1 - p), p))


def expectations_for_rate(unit: Array, esn0_db: float, rate: float) -> Array:
    """t for unit-power soft bits that are to be tried against a code of this rate.

    Magnitudes can make a stream look too weak, as the soft bits of fading or dense QAM do. No code is
    usable within 1.5 dB of Shannon's limit, so at least that Es/N0 is assumed. They can also make it look
    too clean, as hard bits do. So the stream is taken to have at least 30% of the errors that a code of
    this rate could ever correct, and every bit at least 2% of them.
    """
    t = expectations(unit, max(esn0_db, 10 * np.log10((4**rate - 1) / 2) + 1.5))
    limit = _correctable_error_rate(rate)
    certainty = float(np.abs(t).sum()) / max(int(np.count_nonzero(t)), 1)
    return t * np.float32(min(1 - 0.04 * limit, (1 - 0.6 * limit) / max(certainty, 1e-9)))
