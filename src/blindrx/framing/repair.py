"""Guessing which few bits of a frame are wrong, from the channel's soft bits, for a CRC to confirm."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from blindrx.arrays import SoftBits

LEAST_PROBABILITY = 1 / 400
"""Of a guess. A wrong one passes a 16-bit CRC once in 2^15, so even the last to pass is right 99 times in 100."""
_WEAKEST, _MOST_ERRORS = 10, 3
_GUESSES = np.array([row for row in product((0.0, 1.0), repeat=_WEAKEST) if 0 < sum(row) <= _MOST_ERRORS])
"""A row for each set of the weakest bits."""


def likely_errors(channel: SoftBits) -> Iterator[tuple[int, ...]]:
    """Sets of places, the likeliest first, for as long as they are likely enough. The noise is taken to be Gaussian."""
    magnitudes = np.abs(channel).astype(np.float64)
    mean = magnitudes.mean() + 1e-30
    # Only the weak half of the bits shows the noise that makes errors.
    variance = 2 * np.mean(np.minimum(magnitudes / mean - 1, 0) ** 2) + 1e-3
    llrs = 2 * magnitudes / mean / variance
    # The frame is known to be wrong, so the chance that it is right is shared out among the guesses.
    right = np.exp(-np.log1p(np.exp(-llrs)).sum())
    weakest = np.argsort(llrs)[:_WEAKEST]
    # Clicks and fades make errors of strong bits too.
    chances = right / (1.1 - right) * np.exp(-(_GUESSES @ llrs[weakest]))
    for guess in np.argsort(-chances, kind="stable")[: np.count_nonzero(chances >= LEAST_PROBABILITY)]:
        yield tuple(weakest[_GUESSES[guess] > 0].tolist())
