"""Where a linear signal's carrier is, by the marks that its pulse leaves on both sides of the spectrum.

The symbols fix the carrier only to a step of the rate over the constellation's symmetry. An echo tilts and
notches the spectrum, which moves its centre of gravity, but hardly moves the marks.

Distances here are in steps of 1/64 of the symbol rate, and levels in dB. `sides` holds the levels below and above
each candidate for the carrier, by their distance from it: (2, candidates, distances).
"""

from itertools import pairwise

import numpy as np

from blindrx.arrays import Array
from blindrx.dsp.filters import Waveform
from blindrx.dsp.spectrum import Spectrum

_STEPS = 64
_SEARCHED, _FARTHEST = 32, 76
_EDGES = (33, 36, 38, 41)
"""How far from the carrier the edge may lie, for roll-offs up to about a half."""
_LEAST_EDGE, _LEAST_NULL = 7.0, 3.0
_RIVAL_DISTANCE = 8
_FLAT_TOP, _LINE = 2.0, 10.0
FEWEST_MARKED_SYMBOLS = 512
"""With fewer, the spectrum is too rough."""


def marked_center(waveform: Waveform, rate: float, near: float) -> float | None:
    """Halfway between the two edges of a shaped pulse or the two nulls of a rectangular one, if these are plain."""
    # The edges in audio are as likely to be a receiver's filter.
    if waveform.is_real or waveform.duration * rate < FEWEST_MARKED_SYMBOLS:
        return None
    levels, step = _levels_around(Spectrum.of(waveform, rate / _STEPS), rate, near), rate / _STEPS
    if (levels[4:-4] - np.maximum(levels[:-8], levels[8:])).max() > _LINE:
        return None  # Around one tone of FSK, the spectrum can look like a pulse's.
    edges, nulls = _depths(sides := _sides(levels))
    if (best := _plain_peak(edges, _LEAST_EDGE)) is not None:
        return near + (best - _SEARCHED + _edges_middle(sides[:, best])) * step
    best = _plain_peak(nulls, _LEAST_NULL)
    return None if best is None else near + (best - _SEARCHED) * step


def marks(spectrum: Spectrum, rate: float, carrier: float, shifts: Array) -> Array:
    """For carriers this many symbol rates away, up to a half: how well each fits the spectrum, in four ways, in dB.

    They are the depths of its edges and of its nulls, the mean level within the symbol rate, and the drop beyond.
    """
    sides = _sides(_levels_around(spectrum, rate, carrier))[:, _SEARCHED + np.rint(shifts * _STEPS).astype(int)]
    inside, _, outside = _levels(sides, 0, 32, 42, 54)
    return np.array([*_depths(sides), inside.mean(axis=0), inside.mean(axis=0) - outside.max(axis=0)])


def _levels_around(spectrum: Spectrum, rate: float, near: float) -> Array:
    offsets = np.arange(-_SEARCHED - _FARTHEST, _SEARCHED + _FARTHEST + 1) * rate / _STEPS
    return np.asarray(10 * np.interp(near + offsets, spectrum.frequencies, np.log10(spectrum.density)))


def _sides(levels: Array) -> Array:
    around = np.lib.stride_tricks.sliding_window_view(levels, 2 * _FARTHEST + 1)
    return np.stack([around[:, _FARTHEST::-1], around[:, _FARTHEST:]])


def _levels(sides: Array, *bounds: int) -> Array:
    """The mean between each two successive distances, along a new first axis."""
    return np.array([sides[..., first : last + 1].mean(axis=-1) for first, last in pairwise(bounds)])


def _depths(sides: Array) -> tuple[Array, Array]:
    """Of each candidate's edges and nulls. A notch of the channel's is on one side only, so the shallower counts."""
    # Notches that a long echo leaves at regular steps also come in pairs, but with more between or beyond them.
    inside = _levels(sides, *range(0, 25, 4)).min(axis=(0, 1))
    edges = [
        np.minimum(_levels(sides, at - 14, at - 8, at - 3).min(axis=0), inside + _LEAST_EDGE / 2)
        - _levels(sides, at + 3, at + 8, at + 19, at + 30).max(axis=0)
        for at in _EDGES
    ]
    before, _, null, _, beyond = _levels(sides, 52, 58, 63, 65, 70, 76)
    nulls = np.minimum(np.minimum(before, beyond), inside - _LEAST_NULL) - null
    return np.min(edges, axis=1).max(axis=0), nulls.min(axis=0)


def _plain_peak(depths: Array, least: float) -> int | None:
    best = int(depths.argmax())
    rival = depths[np.abs(np.arange(len(depths)) - best) >= _RIVAL_DISTANCE].max()
    return best if depths[best] > max(least, rival + least / 2) else None


def _edges_middle(sides: Array) -> float:
    """From one candidate. The edges' half-power points serve under a flat top, and their feet under a tilted one."""
    top = _levels(sides, 0, 10, 20)
    if np.ptp(top) < _FLAT_TOP:
        raised = sides[:, 22:42] > top.mean() - 3
    else:
        raised = sides[:, 24:48] > _levels(sides, 48, 52, 58, 70).max(axis=0)[:, None] + 3
    lower, upper = raised.sum(axis=1)
    return float(upper - lower) / 2
