"""The noise floor of a spectrogram: a receiver's passband, with its slope, its edges and its ripple."""

from itertools import combinations

import numpy as np
from scipy.special import gammainccinv

from blindrx.arrays import Array
from blindrx.dsp.filters import smooth

LEAST_RISE = 1.3
"""A signal stands at least this far above the floor. What is lower, and always there, is the floor's ripple."""
_ANCHORS = 24
_RIPPLE_ROWS = 256
_SKIRT_BINS = 8


def noise_floor(image: Array, frames: int) -> Array:
    """Mean noise power in each bin of (rows, bins), where a row is the mean of that many spectra."""
    floor = np.maximum(_smooth_floor(image, frames), 1e-12 * image.max())
    return np.asarray(floor * _ripple(image[:: len(image) // _RIPPLE_ROWS + 1] / floor, frames), np.float32)


def _ripple(levels: Array, frames: int) -> Array:
    """Each bin's median over time, as far as it differs from 1 by more than chance and is no signal.

    A long recording averages its noise so well that a tenth of a dB would otherwise count as power.
    """
    steady = np.median(levels, axis=0) * frames / gammainccinv(frames, 0.5)
    # The median of n unit exponentials has a standard deviation of 1 / (ln 2 · sqrt(n)).
    chance = 3 / np.log(2) / np.sqrt(frames * len(levels))
    ripple = steady - np.clip(steady - 1, -chance, chance)
    near_signal = np.convolve(steady > LEAST_RISE, np.ones(2 * _SKIRT_BINS + 1), "same") > 0
    return np.asarray(np.where(near_signal | (steady < 1 / LEAST_RISE), 1, ripple))


def _smooth_floor(image: Array, frames: int) -> Array:
    """The noise level at each frequency: the gentle parabola, in dB, that most of the spectrum lies on.

    Signals may lie above it anywhere. Only the edges, where a receiver's filter falls off, may lie below.
    """
    count = min(_ANCHORS, image.shape[1] // 4)
    levels = np.log([np.median(part[:: len(part) // 256 + 1]) + 1e-37 for part in np.array_split(image, count, axis=1)])
    x = np.linspace(-1, 1, 2 * count + 1)[1::2]
    triples = np.array(list(combinations(range(count), 3)))
    curves = np.linalg.solve(x[triples][:, :, None] ** np.arange(3), levels[triples][:, :, None])[:, :, 0]
    flat = np.column_stack([levels, np.zeros((count, 2))])
    curves = np.concatenate([flat, curves[(np.abs(curves[:, 1]) < 2) & (np.abs(curves[:, 2]) < 1)]])
    errors = levels - curves @ x ** np.arange(3)[:, None]
    tolerance = 0.12 + 4 / np.sqrt(frames * image.size / count)
    on = np.abs(errors) < tolerance
    merit = (
        on.sum(axis=1)
        - 3 * (errors < -2 * tolerance)[:, np.abs(x) < 0.8].sum(axis=1)
        - np.abs(curves[:, 1:]).sum(axis=1)
    )
    best = int(merit.argmax())
    # Where the spectrum lies near the parabola, or leaves it only gently, it is the floor itself.
    near, bins = np.abs(errors[best]) < 0.3 + tolerance, np.linspace(-1, 1, image.shape[1])
    for step in (1, -1):
        gentle = np.min([np.abs(v - np.roll(v, step)) for v in (errors[best], levels)], axis=0) < 0.15 + tolerance / 2
        for _ in range(count):
            near |= gentle & np.roll(near, step)
    # Smoothing may not lower the floor, and the two edges of a sampled spectrum meet.
    rest = np.maximum(smooth(errors[best, near], 2), errors[best, near])
    fit = np.polynomial.polynomial.polyval(bins, curves[best]) + np.interp(bins, x[near], rest)
    ends = np.interp(x[[0, -1]], bins, fit)
    fit = np.where(np.abs(bins) > x[-1], np.maximum(fit, np.interp(bins, x[[0, -1]], ends, period=2)), fit)
    # A median lies below the mean, and a floor measured on few samples may be too low by chance.
    return np.asarray(
        np.exp(fit) * frames / gammainccinv(frames, 0.5) * (1 + 5 / np.sqrt(frames * image.size)), np.float32
    )
