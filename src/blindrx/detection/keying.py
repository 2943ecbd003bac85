"""What a keyed transmitter does to the rest of a recording: splatter, and the harmonics and images of clipping."""

from dataclasses import dataclass

import numpy as np

from blindrx.arrays import Array
from blindrx.detection.band import Band
from blindrx.dsp.spectrum import mean_spectrum, window_within
from blindrx.recording.recording import Recording

_IN_STEP = 1.6
"""A band's power changes by this factor with the keying. Noise in 30 windows stays below it."""
_MOST_LEFT = 0.15
"""Of its power over the floor, that an image of the pulses keeps in their gaps."""
_MOST_SHARED = 0.5
"""Of its power, that one tone of FSK has while the other is sent."""
CLIPPED_SHARE = 0.02


def clipped_share(samples: Array) -> float:
    """Of the real and imaginary parts, those that lie at the highest or the lowest value, whichever are more."""
    values = samples.view(np.float32)
    low, high = values.min(initial=0), values.max(initial=0)
    return float(max(np.mean(values == high), np.mean(values == low))) if low < 0 < high else 0.0


@dataclass(frozen=True, eq=False)
class Keying:
    """The whole recording's spectrum while a transmitter is on, and while it is off."""

    on: Array
    off: Array
    is_clipped: bool

    @classmethod
    def of(cls, recording: Recording, scale: float, on: Array, off: Array) -> "Keying":
        """`on` and `off` are spans of samples."""
        size = window_within(on, off)

        def read(start: int, stop: int) -> Array:
            return np.asarray(recording.read(start, stop) * np.float32(scale))

        start, stop = on[np.diff(on).argmax()].astype(int).tolist()
        is_clipped = clipped_share(read(start, min(stop, start + 2**12))) > CLIPPED_SHARE
        return cls(mean_spectrum(read, on, size), mean_spectrum(read, off, size), is_clipped)

    def other_tone(self, width: float) -> float | None:
        """Where the power goes in the gaps, if it only moves to another band this wide, as in FSK."""
        change, size = self.off - self.on, len(self.on)
        reach = round(width * size / 2) + 1
        bins = (change.argmax() + np.arange(-reach, reach + 1)) % size
        moved, lost = change[bins].clip(0).sum(), -change.clip(max=0).sum()
        # Another transmitter can be stronger in the gaps by chance, but it is there during the pulses too.
        is_keyed = (self.on[bins] - np.median(self.on)).sum() < _MOST_SHARED * moved
        return float(change.argmax() / size - 0.5) if lost / 2 < moved < 2 * lost and is_keyed else None

    @property
    def adds_power(self) -> bool:
        """Clipping pushes all else down during a pulse, which keys a steady carrier the other way round."""
        return bool(self.on.sum() > self.off.sum())

    def changes(self, band: Band) -> bool:
        size = len(self.on)
        bins = np.arange(round((band.low + 0.5) * size), round((band.high + 0.5) * size) + 1) % size
        on, off = self.on[bins].sum(), self.off[bins].sum()
        floor = np.median(self.off) * len(bins)
        # Another transmitter can be stronger during the pulses by chance, but it does not fall silent between them.
        is_keyed = self.is_clipped or off - floor < _MOST_LEFT * (on - floor)
        return bool(max(on, off) > _IN_STEP * min(on, off) and is_keyed)
