"""From symbols to soft bits, under each mapping that a receiver cannot rule out."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.modulation.constellations import CONSTELLATIONS, FSK_LEVELS, bits_per_symbol
from blindrx.modulation.mixture import soft_bits
from blindrx.modulation.table import PI4


@dataclass(frozen=True, eq=False)
class Labelling:
    """Point `i` stands for the bits of `i`."""

    points: Array
    name: str = "Gray"
    differential: bool = False
    """Whether the points are steps from one symbol to the next."""
    signs: tuple[int, ...] = (1,)
    """Multiplies the soft bits, over and over."""

    def __call__(self, symbols: Array, variance: Array, first: int = 0) -> SoftBits:
        """`first` is the number of the first symbol, which matters to `signs`."""
        received = symbols if np.iscomplexobj(self.points) else symbols.real
        soft = self._steps(received, variance) if self.differential else soft_bits(received, self.points, variance)
        signs = np.roll(np.array(self.signs, np.float32), -first * self.width)
        return soft if len(signs) == 1 else soft * np.tile(signs, len(soft) // len(signs) + 1)[: len(soft)]

    @property
    def width(self) -> int:
        return bits_per_symbol(self.points)

    def _steps(self, symbols: Array, variance: Array) -> SoftBits:
        """Exact for PSK: the chance of a step is summed over the point that it starts from."""
        count, real = len(self.points), not np.iscomplexobj(self.points)
        grid = self.points[np.argsort(np.angle(self.points) % (2 * np.pi))]
        exponents = -(np.abs(symbols[:, None] - grid) ** 2) / ((1 + real) * variance[:, None])
        chances = np.exp(np.maximum(exponents - exponents.max(axis=1, keepdims=True), -25))
        before = np.concatenate([np.ones_like(chances[:1]), chances[:-1]])
        turns = np.floor(np.angle(self.points) / (2 * np.pi) * count + 0.01).astype(int)
        steps = np.column_stack([np.vecdot(before, np.roll(chances, -turn, axis=1)) for turn in turns])
        ones = (np.arange(count)[:, None] >> np.arange(self.width)[::-1] & 1).astype(np.float32)
        return np.asarray(np.log(steps @ (1 - ones) / (steps @ ones)).ravel(), np.float32)


@cache
def labellings(modulation: str, staggered: bool) -> tuple[Labelling, ...]:
    """The usual one first. Reversed polarity and differential binary coding are left to the code search."""
    binary = FSK_LEVELS["2FSK"]
    if staggered:
        plain = [Labelling(binary, "I and Q"), Labelling(binary, "I and Q, turned by 90 degrees", signs=(1, -1))]
        if modulation == "OQPSK":
            return tuple(plain)
        # MSK's frequency is the product of neighbouring I and Q symbols. A precoder sends those as data.
        turns = {"precoded": (1, 1, -1, -1), "precoded, turned by 90 degrees": (1, -1, -1, 1)}
        turning = [Labelling(binary, name, signs=signs) for name, signs in turns.items()]
        return Labelling(binary, "frequency", differential=True, signs=(1, -1)), *plain, *turning
    if modulation in FSK_LEVELS:
        points = FSK_LEVELS[modulation]
        # DMR, P25 and M17 label their inner levels with a second bit of 0, and a mirrored spectrum flips the first.
        return (
            (Labelling(points),) if len(points) == 2 else (Labelling(points[[1, 0, 3, 2]], "C4FM"), Labelling(points))
        )
    points = CONSTELLATIONS["QPSK" if modulation == PI4 else modulation]
    steps = Labelling(points, "differential", differential=True)
    if modulation == PI4:
        # P25 and TETRA turn by +45 degrees for 00 and by +135 for 01.
        mappings = {"differential": points, "differential, as in P25": points[[0, 2, 1, 3]]}
        return tuple(replace(labelling, differential=True) for labelling in _turned(mappings, 4, 1))
    if modulation == "QPSK":
        # Without pi/4's offset, a mirror leaves the zero step alone and swaps the two quarter turns.
        return *_turned({"Gray": points}, 4, 2), steps, _mirrored(steps, 1j)
    if modulation == "8PSK":
        dvb_s2 = points[0] * np.exp(2j * np.pi / 8 * np.array([1, 0, 4, 5, 2, 7, 3, 6], np.float32))
        return *_turned({"Gray": points, "DVB-S2": dvb_s2}, 8, 8), steps, _mirrored(steps, points[0] ** 2)
    if modulation == "16QAM":
        # Both bits of I first, as in 802.11, or I and Q in turn, as in DVB-T; the inner levels 1 or 0.
        index = np.arange(16)
        in_turn = points[index & 9 | (index & 4) >> 1 | (index & 2) << 1]
        mappings = {"Gray": points, "Gray, levels inverted": points[index ^ 5], "I and Q in turn": in_turn}
        return tuple(_turned(mappings | {"I and Q in turn, levels inverted": in_turn[index ^ 3]}, 4, 4))
    return (Labelling(points),)


def _mirrored(labelling: Labelling, turn: complex = 1) -> Labelling:
    return replace(labelling, points=labelling.points.conj() * turn, name=f"{labelling.name}, mirrored")


def _turned(mappings: dict[str, Array], symmetry: int, count: int) -> list[Labelling]:
    """Each mapping at its first `count` rotations, and mirrored."""
    turns = np.exp(2j * np.pi * np.arange(count) / symmetry).astype(np.complex64)
    upright = [Labelling(points, name) for name, points in mappings.items()]
    return [
        Labelling(form.points * turn, form.name + f", turned by {360 * step // symmetry} degrees" * bool(step))
        for labelling in upright
        for form in (labelling, _mirrored(labelling))
        for step, turn in enumerate(turns)
    ]
