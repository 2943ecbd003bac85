"""How much better a given code explains a stream than anything without a code does."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.checks import inversion_signatures
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.dull_data import dull_data_evidence
from blindrx.coding.convolutional.likelihood import segment_bits, stream_gains
from blindrx.coding.convolutional.standards import standard_inversions
from blindrx.coding.convolutional.stream import Stream
from blindrx.dsp.segmentation import best_regimes, runs

_MOST_READING_STATES = 2**18
"""Where alignments · inversions · states is larger, only the standards' own inversions are tried."""


@dataclass(frozen=True)
class Stretch:
    """Soft bits `start` to `stop` follow the code, as if the stream's first bit were `offset` into a period."""

    start: int
    stop: int
    offset: int
    inversion: int


@lru_cache(maxsize=1024)
def readings(code: ConvolutionalCode) -> tuple[Array, Array]:
    """Every distinguishable (offset, inversion). Of equivalent inversions the more usual one is kept."""
    outputs, trellis = len(code.generators), code.trellis
    masks = standard_inversions(code)
    if not masks or trellis.period * trellis.states << outputs <= _MOST_READING_STATES:
        masks += [
            0,
            (1 << outputs) - 1,
            *sorted(range(1 << outputs), key=lambda mask: (mask.bit_count(), -mask)),
        ]
    signatures = inversion_signatures(code)
    distinct: dict[int, int] = {}
    for mask in masks:
        distinct.setdefault(signatures[mask], mask)
    return np.tile(np.arange(trellis.period), len(distinct)), np.repeat(list(distinct.values()), trellis.period)


class Fit:
    """One code, without inversions, tried on one stream at every alignment and inversion.

    Packets restart the code, slips move it and headers interrupt it. So the stream is cut into stretches,
    each with its own reading or none, and every stretch pays for describing where it is and how it is read.
    """

    def __init__(self, code: ConvolutionalCode, stream: Stream) -> None:
        self.code, self.stream = code, stream
        self._offsets, self._inversions = readings(code)
        self.t = stream.expectations(float(code.rate))
        self._gains = stream_gains(code.trellis, self.t, self._offsets, self._inversions)
        self._edges = np.arange(self._gains.shape[1] + 1) * segment_bits(code.trellis)
        self._entry_cost = float(np.log(self._gains.size)) + 2
        self._path, self.gain = self._best_path(self._gains)

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Where the stream is made of code words, whether or not their data is dull."""
        return [
            Stretch(
                round(self._edges[start]),
                min(round(self._edges[stop]), len(self.t)),
                int(self._offsets[self._path[start]]),
                int(self._inversions[self._path[start]]),
            )
            for start, stop in runs(self._path)
        ]

    def evidence(self, uncoded: tuple[Array, Array]) -> float:
        """Log-likelihood ratio in nats against the best model without a code; 0 where the code is no help."""
        if self.gain <= 0:
            return 0.0
        excess = self._gains - np.diff(np.interp(self._edges, *uncoded))
        path, gain = self._best_path(excess)
        # A shift-register sequence that fits at one alignment fits at all of them. Coded data does not.
        elsewhere = (self._offsets[:, None] != self._offsets[path]) & (path >= 0)
        gain -= 1.5 * best_regimes(np.where(elsewhere, excess, -self._entry_cost), self._entry_cost)[1]
        return gain if gain > 0 and self._every_output_helps(path) else 0.0

    def evidence_with_dull_data(self) -> float:
        """The same for data that is nearly all idle. Idle words fit every alignment, so the rest must fit only one."""
        total = 0.0
        for (start, stop), stretch in zip(runs(self._path), self.stretches, strict=True):
            gains = self._gains[:, start:stop].sum(axis=1)
            lead = gains[self._path[start]] - gains[self._offsets != stretch.offset].max()
            if lead > 2 * self._entry_cost:
                t = self.stream.uncoded_expectations[stretch.start : stretch.stop]
                offset = (stretch.offset + stretch.start) % self.code.trellis.period
                credited = dull_data_evidence(self.code.with_inversion(stretch.inversion), t, offset)
                total += max(min(lead, credited) - self._entry_cost, 0)
        return total if total and self._every_output_helps(self._path) else 0.0

    def longest_stretch(self) -> float:
        """In constraint lengths."""
        bits = max((stretch.stop - stretch.start for stretch in self.stretches), default=0)
        return bits * float(self.code.rate) / self.code.constraint_length

    def _best_path(self, gains: Array) -> tuple[Array, float]:
        """One reading for the whole stream needs no description of where it is, which counts in short streams."""
        path, gain = best_regimes(gains, self._entry_cost)
        totals = gains.sum(axis=1) - np.log(2 * len(gains))
        return (np.full_like(path, totals.argmax()), float(totals.max())) if totals.max() > gain else (path, gain)

    @property
    def is_usual(self) -> bool:
        """Whether the outputs are inverted as a standard has them, or all alike.

        A wrong rotation of QPSK can pass for other inversions, and then spoils the data.
        """
        usual = [*standard_inversions(self.code), 0, (1 << len(self.code.generators)) - 1]
        return bool(self.gain > 0 and self._inversions[np.bincount(self._path[self._path >= 0]).argmax()] in usual)

    def _every_output_helps(self, path: Array) -> bool:
        """A code that shares only some generators with the true one fits better without the others."""
        trellis = self.code.trellis
        if trellis.outputs < 3:
            return True
        reading = np.bincount(path[path >= 0]).argmax()
        offset, inversion, inside = self._offsets[[reading]], self._inversions[[reading]], path == reading
        outputs = np.resize(np.roll(np.nonzero(trellis.keep)[1], -offset[0]), len(self.t))
        return all(
            stream_gains(trellis, self.t * (outputs != j), offset, inversion)[0, inside].sum()
            < self._gains[reading, inside].sum()
            for j in range(trellis.outputs)
        )
