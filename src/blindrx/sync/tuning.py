"""Keeping a filter on a signal whose frequency moves."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.dsp.filters import Waveform, flat_top, phasor


@dataclass(frozen=True, eq=False)
class Track:
    """A carrier's phase in cycles at some times in seconds."""

    times: Array
    cycles: Array

    @classmethod
    def through(cls, times: Array, frequencies: Array, duration: float, frames: int) -> "Track":
        """In fine steps, since a carrier tracker cannot follow jumps in frequency."""
        edges = np.linspace(0, duration, 16 * frames + 1)
        path = np.interp((edges[1:] + edges[:-1]) / 2, times, frequencies)
        return cls(edges, np.concatenate([[0], np.cumsum(path * np.diff(edges))]))

    @property
    def frequencies(self) -> Array:
        """From each time to the next."""
        return np.asarray(np.diff(self.cycles) / np.maximum(np.diff(self.times), 1e-12))

    def moved(self, offset: float) -> "Track":
        return Track(self.times, self.cycles + offset * self.times)

    def frequency_at(self, time: float) -> float:
        return float(np.interp(time, self.times[1:], self.frequencies))

    def at(self, times: Array) -> Array:
        return np.asarray(np.interp(times, self.times, self.cycles))


def tuning(waveform: Waveform, center: float, track: Track | None, times: Array) -> Array:
    """The carrier phase, in cycles, that the receiver takes off before its filter."""
    fixed = waveform.nearest_bin(center)
    moving = 0 if track is None else track.moved(-fixed).at(times)
    return np.asarray(fixed * times + moving)


def retuned(waveform: Waveform, center: float, reach: float, track: Track | None) -> tuple[Waveform, float]:
    """The waveform with the track taken off a band that extends `reach` each way, and where the signal then lies."""
    if track is None:
        return waveform, center
    reach += float(np.abs(track.frequencies - center).max(initial=0))
    reach = min(reach, waveform.rate)
    wide = waveform.band(center, 1.2 * reach, flat_top(1.1 * reach, 0.1 * reach), 3 * reach)
    times = np.arange(len(wide.samples)) / wide.rate
    moving = tuning(waveform, center, track, times) - tuning(waveform, center, None, times)
    return Waveform(wide.samples * phasor(-moving), wide.rate), 0.0


def remove_doppler(waveform: Waveform, track: Track) -> Waveform:
    """The whole waveform with the track taken off. Audio stays audio."""
    count = len(waveform.samples)
    turn = phasor(-track.at(np.arange(count) / waveform.rate))
    if not waveform.is_real:
        return Waveform(waveform.samples * turn, waveform.rate)
    size = fft.next_fast_len(count)
    analytic = fft.ifft(2 * fft.rfft(waveform.samples, size), size)[:count]
    return Waveform(np.ascontiguousarray((analytic * turn).real), waveform.rate)
