"""Constellations at unit mean power, for transmitter and receiver alike.

Point `i` carries the bits of `i`, most significant first. Levels, PSK and square QAM are Gray coded, with
bit 0 on the positive side. APSK and cross QAM have no one usual labelling, and are simply numbered.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import Array

APSK_RINGS = {
    "16APSK": ((4, 12), (1, 2.75)),
    "32APSK": ((4, 12, 16), (1, 2.7, 4.8)),
    "64APSK": ((4, 12, 20, 28), (1, 2.2, 3.6, 5.2)),
    "128APSK": ((8, 16, 24, 32, 48), (1, 2, 3, 4, 5.2)),
}
"""Points on each ring, and typical radii. Radii vary with the code rate, so receivers estimate them."""


def _normalised(points: Array) -> Array:
    scaled = points / np.sqrt(np.mean(np.abs(points) ** 2))
    return np.asarray(scaled, np.complex64 if np.iscomplexobj(points) else np.float32)


def _gray(ordered: Array) -> Array:
    """Relabel points in a row, so that neighbours differ in one bit."""
    index = np.arange(len(ordered))
    return ordered[np.argsort(index ^ index >> 1)]


def levels(count: int) -> Array:
    """Evenly spaced real levels around zero: what FSK looks like after a discriminator."""
    return _normalised(_gray(np.arange(count - 1, -count, -2.0)))


def rings(counts: Sequence[int], radii: ArrayLike, turned: ArrayLike = 0.5) -> Array:
    """`turned` is where each ring's first point lies, in steps between its points."""
    sizes, turns = np.broadcast_arrays(radii, turned)
    circles = [r * np.exp(2j * np.pi * (np.arange(n) + t) / n) for n, r, t in zip(counts, sizes, turns, strict=True)]
    return _normalised(np.concatenate(circles))


def _square(side: int) -> Array:
    return _normalised((levels(side)[:, None] + 1j * levels(side)).ravel())


def _cross(side: int) -> Array:
    i, q = np.meshgrid(*[np.arange(1 - side, side, 2)] * 2)
    return _normalised((i + 1j * q)[np.minimum(abs(i), abs(q)) < 2 * side // 3])


CONSTELLATIONS: dict[str, Array] = {
    **{name: _normalised(_gray(np.arange(n) + 0j)) for name, n in {"OOK": 2, "4ASK": 4, "8ASK": 8}.items()},
    "BPSK": levels(2).astype(np.complex64),
    "QPSK": _square(2),
    **{f"{n}PSK": _gray(rings([n], [1])) for n in (8, 16, 32)},
    **{name: rings(*layout) for name, layout in APSK_RINGS.items()},
    **{f"{side**2}QAM": _square(side) for side in (4, 8, 16)},
    "32QAM": _cross(6),
    "128QAM": _cross(12),
}
UNIPOLAR = ("OOK", "4ASK", "8ASK")
FSK_LEVELS: dict[str, Array] = {"2FSK": levels(2), "4FSK": levels(4)}


def bits_per_symbol(points: Array) -> int:
    return len(points).bit_length() - 1
