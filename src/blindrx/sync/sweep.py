"""The smooth curve that Doppler or a warming oscillator draws, fitted to a spectrum's ridge or to a carrier."""

import numpy as np
from numpy.polynomial import legendre

from blindrx.arrays import Array
from blindrx.sync.ridge import Ridge
from blindrx.sync.tuning import Track

_LEAST_SWEEP, _MOST_SCATTER = 0.03, 0.06
"""Of a ridge, in widths of its band."""
_HIGHEST_DEGREE = 14
_TERM_COST = 10.0
"""A further term has to lower the squared misfit as far as chance does once in 600 times."""


def ridge_sweep(ridge: Ridge | None) -> Track | None:
    """None unless a smooth curve fits the ridge and is not level."""
    if ridge is None:
        return None
    # Between bursts, the band's own filter makes a ridge of the noise.
    loud = ridge.heights > min(2 * np.quantile(ridge.heights, 0.05), ridge.heights.max() / 3)
    sweep, scatter = fit_sweep(ridge.edges, ridge.frequencies, ridge.clear & loud)
    moves = sweep and np.ptp(sweep.frequencies) > _LEAST_SWEEP * ridge.width
    return sweep if moves and scatter < _MOST_SCATTER * ridge.width else None


def fit_sweep(edges: Array, frequencies: Array, known: Array, duration: float = 0) -> tuple[Track | None, float]:
    """The polynomial of least degree through the `known` frames between `edges`, and how far most lie from it."""
    times, frequencies = ((edges[1:] + edges[:-1]) / 2)[known], frequencies[known]
    if len(times) < 4 or not np.ptp(frequencies):
        return None, np.inf
    # Across a gap, where a polynomial could go anywhere, the track is straight.
    knots = np.unique([edges[1:][known], edges[:-1][known]])
    degree, middle = min(len(times) // 4, _HIGHEST_DEGREE), frequencies.mean()
    basis, at_knots = (legendre.legvander(np.interp(t, knots[[0, -1]], [-1, 1]), degree) for t in (times, knots))
    weights, values, least = np.ones(len(times)), frequencies - middle, 1e-5 * np.ptp(frequencies)
    for _ in range(3):
        terms, scale = np.linalg.qr(basis * weights[:, None])
        parts = (values * weights) @ terms
        misfits = np.sum((values * weights) ** 2) - np.cumsum(parts**2) + len(times) * least**2
        used = 1 + int(np.argmin(len(times) * np.log(misfits) + _TERM_COST * np.arange(degree + 1)))
        factors = np.linalg.solve(scale[:used, :used], parts[:used])
        errors = np.abs(values - basis[:, :used] @ factors)
        # A frame that holds a burst's end or a preamble can be far off.
        weights = 1 / np.hypot(1, errors / (4 * np.median(errors) + least))
    curve = middle + at_knots[:, :used] @ factors
    return Track.through(knots, curve, max(duration, edges[-1]), len(edges)), float(np.quantile(errors, 0.8))
