"""The ways of reading a waveform as symbols, and what each yields: an eye, which competes on one likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import Eye
from blindrx.dsp.filters import power
from blindrx.modulation.table import PI4
from blindrx.sync.tuning import Track


@dataclass(frozen=True)
class Reading:
    """`kind` is one of:

    - "level": the waveform is a discriminator's output, and its levels are the symbols.
    - "frequency": the band within `half_width` of `center` goes through a discriminator first.
    - "envelope": the same band's magnitude is keyed on and off, whatever its phase does.
    - "linear": a constellation on a carrier near `center`.
    - "staggered": I and Q change in turn, as in OQPSK and MSK. `rate` counts both.
    """

    kind: Literal["level", "frequency", "envelope", "linear", "staggered"]
    rate: float
    center: float = 0.0
    half_width: float = 0.0
    cutoff: float = 0.65
    """Of the low-pass filter on levels, in symbol rates."""
    equalised: bool = False
    """Whether the channel is taken to hold still, and is undone blindly first."""
    centred: bool = False
    """Whether `center` comes from the marks of the pulse, so that a true carrier has to lie there."""
    outer: tuple[float, float] | None = None
    """The centre and half-width of a discriminator that comes before all this, for a subcarrier on FM."""

    @property
    def width(self) -> float:
        """Of the band that holds the signal."""
        return max(2 * self.half_width, self.rate / (2 if self.kind == "staggered" else 1))

    @property
    def is_coherent(self) -> bool:
        return self.kind in ("linear", "staggered")


@dataclass(frozen=True, eq=False)
class Demodulation:
    reading: Reading
    modulation: str
    eye: Eye
    times: Array
    """Of each symbol, in seconds."""
    carrier: Array
    """The carrier's smooth phase at each symbol, in cycles."""
    deficits: dict[str, float] | None = None
    """From an equalised reading, which chooses among its modulations itself: as in `Trial`."""
    jitter: Array | float = 0.0
    """What the carrier's phase had besides."""
    tuning: Array | float = 0.0
    """The part of `carrier` that the receiver took off before its filter."""

    @property
    def detuning(self) -> Array:
        """How far the carrier lay above the filter's middle from each symbol to the next, in symbol rates."""
        return np.diff(self.carrier - self.tuning)

    def carried(self, track: Track) -> "Demodulation":
        """As it was before this track was taken off the waveform."""
        moved = track.at(self.times)
        return replace(self, carrier=self.carrier + moved, tuning=self.tuning + moved)

    @property
    def frequency(self) -> float:
        """The carrier's mean frequency where the signal is."""
        steps = np.diff(self.carrier) / np.diff(self.times)
        return float(np.average(steps, weights=self.eye.active[1:] + 1e-9))

    @cached_property
    def lopsidedness(self) -> float:
        """How far the middle of a linear signal's spectrum lies from its carrier, in symbol rates.

        It is 0 for a true constellation. MSK passes for BPSK on a carrier a quarter of its rate off
        centre, and pi/4-DQPSK for QPSK an eighth off. Multipath tilts a spectrum but does not move its
        edges, so the centre of gravity counts only as far as the edges agree with it. MSK has no
        such edges, so BPSK goes by the centre of gravity alone.
        """
        if self.reading.centred:
            return -float(np.average(self.detuning, weights=self.eye.active[1:] + 1e-9))
        eye, turn = self.eye, (self.modulation == PI4) / 8
        samples = (np.column_stack([eye.symbols, eye.between]) * eye.active[:, None])[: 2**14].ravel()
        gravity = float(np.angle(np.vdot(samples[:-1], samples[1:]))) / np.pi + turn
        if abs(gravity) < 0.03 or self.modulation == "BPSK" or len(samples) < 1024:
            return gravity
        # The two edges are copies of each other one rate apart, and their product peaks at the middle.
        spectra = np.fft.fft(samples[: len(samples) // 64 * 64].reshape(-1, 64) * np.hanning(64))
        offsets = np.arange(-13, 14)
        shared = np.abs(np.mean(spectra[:, offsets + 16] * np.conj(spectra[:, offsets - 16]), axis=0))
        coherence = shared / np.sqrt(
            np.prod([power(spectra[:, offsets + side]).mean(axis=0) for side in (16, -16)], axis=0) + 1e-30
        )
        weights = np.maximum(coherence - 2 / np.sqrt(len(spectra)), 0) ** 2 * shared
        return min(gravity, float(weights @ offsets / weights.sum()) / 32 + turn, key=abs) if weights.any() else gravity
