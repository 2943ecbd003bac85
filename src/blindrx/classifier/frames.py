"""IQ frames as a network's input."""

import numpy as np

from blindrx.arrays import Array, Samples


def unit_frames(frames: Array) -> Samples:
    """(N, L) frames, each at unit power, since a frame's power must not give its class away. NaN becomes 0."""
    pairs = np.ascontiguousarray(frames, np.complex128).view(np.float64)
    pairs = np.where(np.isfinite(pairs), pairs, 0)
    power = np.einsum("ij,ij->i", pairs, pairs) / frames.shape[1]
    return (pairs / np.sqrt(np.where(power > 0, power, 1))[:, None]).astype(np.float32).view(np.complex64)


def network_input(frames: Array) -> Array:
    """(N, 2, L) float32: I, then Q."""
    unit = unit_frames(frames)
    return np.stack([unit.real, unit.imag], axis=1)
