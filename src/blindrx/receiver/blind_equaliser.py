"""Undoing multipath before the carrier or the constellation is known."""

import numpy as np

from blindrx.arrays import Array
from blindrx.filters import level_out, power

_TAPS = 8
"""The equaliser reaches this many half symbols each way."""
_ROUNDS = 8


def blindly_equalised(samples: Array) -> Array | None:
    """Symbols and midpoints behind the filter that makes the symbols least Gaussian, or None if it barely helps.

    Interference between symbols raises their fourth moment towards a Gaussian's. This is Shalvi and
    Weinstein's super-exponential iteration, which lowers it again in a few least-squares steps.
    """
    level = np.pad(level_out(samples, 1024), _TAPS)
    windows = np.lib.stride_tricks.sliding_window_view(level, 2 * _TAPS + 1)[::2]
    inputs = np.ascontiguousarray(windows[:: len(windows) // 6000 + 1])
    adjoint = inputs.conj().T / len(inputs)
    gram = adjoint @ inputs
    inverse = np.linalg.inv(gram + 2e-3 * np.eye(len(gram), dtype=np.float32))
    taps = (np.arange(len(gram)) == _TAPS).astype(np.complex64)
    moments = []
    for _ in range(_ROUNDS):
        y = inputs @ taps
        y /= np.sqrt(power(y).mean())
        moments.append(float(np.mean(power(y) ** 2)))
        taps = -inverse @ (adjoint @ (y * (power(y) - 2)))
    if not moments[-1] < moments[0] - 0.02 - 3 / np.sqrt(len(inputs)):
        return None
    return np.asarray(np.convolve(level, taps[::-1], "valid"), np.complex64)
