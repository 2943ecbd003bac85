"""The interface of a family of demodulators: what it proposes for a segment, and the symbols that it then fits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import SYMBOLS_PER_GROUP, Eye
from blindrx.dsp.filters import Waveform, power
from blindrx.dsp.spectrum import Spectrum, cyclic_center
from blindrx.modulation.labelling import Labelling, labellings
from blindrx.modulation.table import PI4
from blindrx.sync.equaliser import FEWEST_SYMBOLS
from blindrx.sync.tuning import Track, retuned, tuning


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of one band, and the symbol rate that is on trial there."""

    waveform: Waveform
    rate: float

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.waveform, self.rate / 32)

    @cached_property
    def fine_spectrum(self) -> Spectrum:
        return Spectrum.of(self.waveform, self.rate / 64)

    @cached_property
    def center(self) -> float:
        return self.spectrum.center(0.5 * self.rate)

    @cached_property
    def cyclic_center(self) -> float:
        return cyclic_center(self.waveform, self.rate, self.spectrum)


class Demodulator:
    name: str
    modulations: tuple[str, ...]
    """All that it can fit."""
    usual: tuple[str, ...]
    """Those that every rate is tried with."""
    coherent = False
    """Whether it recovers the carrier's phase."""
    tuned = True
    """Whether the signal has a frequency for a filter to follow."""
    branches = 1
    """Real symbols in one period of the pulse."""
    handicap = 1.0
    """What its score is divided by, to rank it against another family's for the same signal."""
    audio_source = "a passband: SSB, or a subcarrier on FM"

    def propose(self, segment: Segment, features: set[str]) -> Iterator["Hypothesis"]:
        """`features` are those of the signal that have a spectral line at the segment's rate."""
        raise NotImplementedError

    def fit(self, source: Waveform, center: float, hypothesis: "Hypothesis", names: Sequence[str]) -> Iterator["Fit"]:
        """One fit for each modulation, or only the best behind an equaliser. The signal lies at `center`."""
        raise NotImplementedError

    def prepared(self, waveform: Waveform, hypothesis: "Hypothesis") -> Waveform:
        """What has to be undone before any filter."""
        return waveform

    def alike(self, name: str) -> tuple[str, ...]:
        """The modulations that leave the same symbols as this one, itself first."""
        return (name,)

    def labellings(self, name: str) -> tuple[Labelling, ...]:
        return labellings(name, self.branches == 2)


@dataclass(frozen=True)
class Hypothesis:
    """A family, a rate, a carrier and a front end. Frequencies are in Hz."""

    family: Demodulator
    rate: float
    """Of the family's symbols, which for offset keying are those of I and Q together."""
    center: float = 0.0
    half_width: float = 0.0
    """Of the filter before a discriminator or an envelope detector."""
    cutoff: float = 0.65
    """Of the low-pass filter on levels, in symbol rates."""
    memory: int = 1
    """By this factor, the levels' offset and gain are followed more slowly than usual."""
    equalised: bool = False
    """Whether the channel is taken to hold still, and is undone blindly first."""
    centred: bool = False
    """Whether `center` comes from the edges of the pulse's spectrum, so that a true carrier has to lie there."""
    forced: bool = False
    """Whether the modulation has been chosen, so that no look-alike may take its place."""
    outer: tuple[float, float] | None = None
    """The centre and half-width of a discriminator that comes before all this, for a subcarrier on FM."""

    @property
    def width(self) -> float:
        """Of the band that holds the signal."""
        return max(2 * self.half_width, self.rate / self.family.branches)

    def symbol_rate(self, name: str) -> float:
        return self.rate / (2 if name == "OQPSK" else 1)

    def demodulate(self, waveform: Waveform, names: Sequence[str], track: Track | None = None) -> Iterator["Fit"]:
        """Nothing from a waveform that is too short. The filter follows a `track`."""
        if waveform.duration * self.rate < (FEWEST_SYMBOLS if self.equalised else 4 * SYMBOLS_PER_GROUP):
            return
        reach = max(1.4 * self.half_width, self.rate)
        source, center = retuned(self.family.prepared(waveform, self), self.center, reach, track)
        for fit in self.family.fit(source, center, self, names):
            tuned = tuning(waveform, self.center, track, fit.times)
            yield replace(fit, carrier=fit.carrier + tuned, tuning=tuned)


@dataclass(frozen=True, eq=False)
class Fit:
    hypothesis: Hypothesis
    modulation: str
    eye: Eye
    times: Array
    """Of each symbol, in seconds."""
    carrier: Array
    """The carrier's smooth phase at each symbol, in cycles."""
    deficits: dict[str, float] | None = None
    """Behind an equaliser: by how many nats each modulation that came close fell short, this one first."""
    jitter: Array | float = 0.0
    """What the carrier's phase had besides."""
    tuning: Array | float = 0.0
    """The part of `carrier` that the receiver took off before its filter."""

    @property
    def detuning(self) -> Array:
        """How far the carrier lay above the filter's middle from each symbol to the next, in symbol rates."""
        return np.diff(self.carrier - self.tuning)

    def carried(self, track: Track) -> "Fit":
        """As it was before this track was taken off the waveform."""
        moved = track.at(self.times)
        return replace(self, carrier=self.carrier + moved, tuning=self.tuning + moved)

    @property
    def frequency(self) -> float:
        """The carrier's mean frequency where the signal is."""
        steps = np.diff(self.carrier) / np.diff(self.times)
        return float(np.average(steps, weights=self.eye.active[1:] + 1e-9))

    @cached_property
    def spectral_offset(self) -> float:
        """How far the middle of a linear signal's spectrum lies from its carrier, in symbol rates.

        It is 0 for a true constellation. MSK passes for BPSK on a carrier a quarter of its rate off
        centre, and pi/4-DQPSK for QPSK an eighth off. Multipath tilts a spectrum but does not move its
        edges, so the centre of gravity counts only as far as the edges agree with it. MSK has no
        such edges, so BPSK goes by the centre of gravity alone.
        """
        if self.hypothesis.centred:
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
