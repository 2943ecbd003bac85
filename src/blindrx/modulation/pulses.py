"""Pulse shapes, as frequency responses. Frequencies are in units of the symbol rate."""

import numpy as np

from blindrx.arrays import Array
from blindrx.dsp.filters import flat_top


def root_raised_cosine(frequency: Array, rolloff: float) -> Array:
    return np.asarray(np.sqrt(np.maximum(flat_top(0.5, rolloff / 2)(frequency), 0)))


def gaussian(frequency: Array, bandwidth_time: float) -> Array:
    """The smoothing filter of GFSK and GMSK, 3 dB down at `bandwidth_time`."""
    return np.asarray(np.exp2(-0.5 * (frequency / bandwidth_time) ** 2))
