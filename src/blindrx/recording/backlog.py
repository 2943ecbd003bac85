"""The latest samples of a stream."""

from functools import partial

import numpy as np

from blindrx.arrays import Array
from blindrx.recording.recording import Recording


class Backlog:
    """Holds the samples from `start` to `stop`, counted from the stream's first."""

    def __init__(self) -> None:
        self.start = self.stop = 0
        self.is_real: bool | None = None
        self._held: Array = np.zeros(0, np.float32)
        self._new: list[Array] = []

    def append(self, samples: Array) -> None:
        """They are kept as they are, and not copied."""
        self._new.append(samples)
        self.stop, self.is_real = self.stop + len(samples), not np.iscomplexobj(samples)

    def drop_before(self, place: int) -> None:
        """A place beyond `stop` leaves a gap in the stream."""
        self._held = self._joined()[place - self.start :]
        self.start, self.stop = place, max(self.stop, place)

    def recording(self, stop: int) -> Recording:
        return Recording(partial(_between, self._joined()), stop - self.start)

    def _joined(self) -> Array:
        if self._new:
            self._held, self._new = np.concatenate([self._held, *self._new]), []
        return self._held


def _between(samples: Array, start: int, stop: int) -> Array:
    return samples[start:stop]
