"""One narrow waveform for each band, made block by block."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.detection.band import Band
from blindrx.dsp.filters import Waveform, flat_top
from blindrx.progress import tracked
from blindrx.recording.recording import BLOCK_SAMPLES, Recording

SAMPLES_PER_BLOCK = 2**20
"""Samples that the receiver takes at a time. It needs about 150 bytes for each."""
FEWEST_SAMPLES = 256


@dataclass(frozen=True)
class Block:
    waveform: Waveform
    start: float
    """Of the waveform, in seconds."""
    stop: float
    """Where the next block takes over. The waveform goes on beyond it."""


def unit_scale(recording: Recording) -> float | None:
    """A factor that brings the samples near 1, so that their powers neither overflow nor vanish. None for silence."""
    starts = np.linspace(0, recording.length, 33).astype(int).tolist()[:-1]
    sampled = (recording.read(start, start + 4096) for start in starts)
    peak = max(float(np.abs(block.view(np.float32)).max()) for block in sampled)
    peak = peak or max(float(np.abs(block.view(np.float32)).max()) for block in recording.blocks())
    return 1 / peak if peak >= np.finfo(np.float32).tiny else None


@dataclass(frozen=True)
class Baseband:
    """A band of a recording, or the whole of it as it is."""

    recording: Recording
    sample_rate: float
    scale: float
    band: Band | None = None
    offset: complex = 0j
    """What is taken off the scaled samples."""

    @cached_property
    def _size(self) -> int:
        """Of the transforms. A sixteenth of it holds the response of the band's filter, and short ones are faster."""
        needed = max(2**13 << int(np.log2(1 / self.band.width)) if self.band else 0, 2**15)
        return min(BLOCK_SAMPLES, needed, max(4 << int(np.log2(self.recording.length)), 1024))

    @cached_property
    def _reach(self) -> float:
        """Only a signal's crest may have been detected, so up to twice its width is kept, if no neighbour is there."""
        return 0.5 if self.band is None else self.band.width / 2 + min(self.band.width / 2, self.band.room / 2)

    @cached_property
    def _decimation(self) -> int:
        width = 1 if self.band is None else self.band.width
        return min(1 << int(np.log2(max(0.4 / width, 1))), self._size // 1024)

    @cached_property
    def _shift(self) -> int:
        """A multiple of 8 bins turns a whole number of times between transforms, which keeps the phase."""
        return 0 if self.band is None else 8 * round(self.band.center * self._size / 8)

    @property
    def rate(self) -> float:
        return self.sample_rate / self._decimation

    @property
    def frequency(self) -> float:
        """Where the waveform's 0 Hz lies in the recording."""
        return self._shift / self._size * self.sample_rate

    def ranges(self) -> list[tuple[int, int, int]]:
        """For each block, in samples of the waveform: start, where the next takes over, and stop."""
        length, overlap = self.recording.length // self._decimation, SAMPLES_PER_BLOCK // 8
        spans: list[list[int]] = []
        for start, stop in self.band.spans if self.band else [(0, self.recording.length)]:
            margin = 256 + min((stop - start) // self._decimation // 4, overlap)
            start, stop = max(start // self._decimation - margin, 0), min(stop // self._decimation + margin, length)
            if spans and start - spans[-1][1] < overlap:
                spans[-1][1] = stop
            else:
                spans.append([start, stop])
        result = []
        for start, stop in spans:
            edges = np.linspace(start, stop, max(round((stop - start) / SAMPLES_PER_BLOCK), 1) + 1).astype(int).tolist()
            result += [(max(a - overlap // 2, start), b, min(b + overlap // 2, stop)) for a, b in pairwise(edges)]
        return [edges for edges in result if edges[2] - edges[0] >= FEWEST_SAMPLES // 4]

    def blocks(self, every: int = 1) -> Iterator[Block]:
        for start, handover, stop in tracked(self.ranges()[::every], "Demodulating"):
            yield Block(Waveform(self._read(start, stop), self.rate), start / self.rate, handover / self.rate)

    def _scaled(self, start: int, stop: int) -> Array:
        samples: Array = self.recording.read(start, stop) * np.float32(self.scale)
        if self.offset:
            samples[max(-start, 0) : self.recording.length - start] -= np.complex64(self.offset)
        return samples

    def _read(self, start: int, stop: int) -> Array:
        """Shift, filter and decimate by overlap-save."""
        if self.band is None:
            return self._scaled(start, stop)
        size, decimation = self._size, self._decimation
        guard, offsets = size // 16, fft.fftfreq(size // decimation, decimation / size).round().astype(int)
        frequencies = (self._shift + offsets) / size - self.band.center
        response = flat_top(1.05 * self._reach, 0.05 * self._reach)(frequencies).astype(np.float32)
        if self.recording.is_real:
            response *= (self._shift + offsets >= 0) & (self._shift + offsets <= size // 2)
        hop = size - 2 * guard
        first, parts = start * decimation // hop * hop, []
        for at in range(first, stop * decimation, hop):
            spectrum = fft.fft(self._scaled(at - guard, at - guard + size), norm="forward")
            narrow = fft.ifft(spectrum[(self._shift + offsets) % size] * response, norm="forward")
            parts.append(narrow[guard // decimation : -guard // decimation])
        return np.concatenate(parts)[start - first // decimation : stop - first // decimation]
