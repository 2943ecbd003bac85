"""A stream of soft bits, prepared once for all the codes that are tried on it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.coding.reliability import expectations_for_rate, likeliest_esn0_db, unit_power
from blindrx.coding.uncoded import uncoded_gains

WINDOW = 1024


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
    def uncoded(self) -> tuple[Array, Array]:
        return uncoded_gains(self.expectations(0.75))

    def best_windows(self, count: int) -> "Stream":
        """From each of `count` parts of the stream, the window whose bits are surest and least repetitive."""
        if len(self.unit) < (count + 1) * WINDOW:
            return self
        windows = self.unit[: len(self.unit) // WINDOW * WINDOW].reshape(-1, WINDOW)
        t = np.clip(windows, -1, 1)
        repetition = np.abs([np.einsum("ij,ij->i", t[:, lag:], t[:, :-lag]) for lag in (1, 24, 32)])
        merit = np.einsum("ij,ij->i", t, t) - repetition.max(axis=0)
        chosen = [part[merit[part].argmax()] for part in np.array_split(np.arange(len(windows)), count)]
        return replace(self, unit=windows[chosen].ravel())
