"""A recording that is read in blocks, wherever its samples are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from blindrx.arrays import Array

BLOCK_SAMPLES = 2**20


@dataclass(frozen=True)
class Recording:
    source: Callable[[int, int], Array]
    """Samples from a start to a stop within the recording: real for mono audio, otherwise complex."""
    length: int
    sample_rate: float | None
    center_frequency: float | None = None
    start_time: datetime | None = None

    @property
    def is_real(self) -> bool:
        return not np.iscomplexobj(self.source(0, 1))

    def read(self, start: int, stop: int) -> Array:
        """Single-precision samples. Those that are not finite, or lie outside the recording, are zero."""
        first, last = min(max(start, 0), self.length), min(max(stop, 0), self.length)
        values = self.source(first, last)
        result = np.zeros(stop - start, np.complex64 if np.iscomplexobj(values) else np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            result[first - start :][: len(values)] = values
        result[~np.isfinite(result)] = 0
        return result

    def blocks(self) -> Iterator[Array]:
        for start in range(0, self.length, BLOCK_SAMPLES):
            yield self.read(start, min(start + BLOCK_SAMPLES, self.length))
