"""A stream of soft bits, prepared once for all the codes that are tried on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.coding.convolutional.uncoded import uncoded_gains
from blindrx.coding.reliability import expectations_for_rate, likeliest_esn0_db, unit_power

WINDOW = 840
"""A multiple of every period up to 8, so that excerpts keep the alignment of a continuous stream."""


@dataclass(frozen=True)
class Stream:
    unit: Array
    """The soft bits at unit power."""
    esn0_db: float
    differential: bool = False
    """Whether each coded bit is read as the difference of two channel bits."""

    @classmethod
    def of(cls, soft_bits: SoftBits) -> "Stream":
        unit = unit_power(soft_bits)
        return cls(unit, float(likeliest_esn0_db(unit[None, :: len(unit) // 2**16 | 1])[0]))

    def expectations(self, rate: float) -> Array:
        """t = E[1 - 2·bit] for each coded bit, if the stream carries a code of this rate."""
        t = expectations_for_rate(self.unit, self.esn0_db, rate)
        return np.concatenate([np.zeros(1, np.float32), t[1:] * t[:-1]]) if self.differential else t

    @cached_property
    def uncoded_expectations(self) -> Array:
        """Those on which the models without a code are judged."""
        return self.expectations(0.75)

    @cached_property
    def uncoded(self) -> tuple[Array, Array]:
        return uncoded_gains(self.uncoded_expectations)

    @cached_property
    def predictable(self) -> tuple[Array, Array]:
        """`uncoded`, with shift-register sequences too. Some unlisted code always contains such a sequence."""
        return uncoded_gains(self.uncoded_expectations, recurrences=True)

    @cached_property
    def is_clean(self) -> bool:
        """Whether a good part has so few errors that any code would show in a rank test. Hard bits cannot tell."""
        size = min(max(len(self.unit), 1), WINDOW // 2)
        magnitudes = np.abs(self.unit[: len(self.unit) // size * size].reshape(-1, size))
        # A mean of three standard deviations is an Es/N0 of 6.5 dB.
        spreads = magnitudes.std(axis=1) / (magnitudes.mean(axis=1) + 1e-20)
        return bool(((spreads > 0.01) & (spreads < 1 / 3)).mean() >= 0.25)

    def best_windows(self, count: int, size: int = WINDOW) -> "Stream":
        """From each of `count` parts of the stream, the window whose bits are surest and least repetitive."""
        if len(self.unit) < (count + 1) * size:
            return self
        if (count, size) not in self._excerpts:
            merit = np.convolve(self._merits, np.ones(size // WINDOW), "valid")
            parts = np.array_split(np.arange(len(self._merits)), count)
            starts = [part[0] + merit[part[0] : part[-1] + 2 - size // WINDOW].argmax() for part in parts]
            windows = np.stack([self.unit[start * WINDOW :][:size] for start in starts])
            windows[:-1, -1] = 0  # No check may span a join.
            self._excerpts[count, size] = replace(self, unit=windows.ravel())
        return self._excerpts[count, size]

    @cached_property
    def _excerpts(self) -> dict[tuple[int, int], "Stream"]:
        return {}

    @cached_property
    def _merits(self) -> Array:
        t = np.clip(self.unit[: len(self.unit) // WINDOW * WINDOW].reshape(-1, WINDOW), -1, 1)
        repetition = np.abs([np.einsum("ij,ij->i", t[:, lag:], t[:, :-lag]) for lag in (1, 24, 32)])
        return np.asarray(np.einsum("ij,ij->i", t, t) - repetition.max(axis=0))
