"""The input of the bit chain: soft bits in bursts, under each labelling that is still open."""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from blindrx.arrays import SoftBits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.evidence import Fit
from blindrx.coding.convolutional.identify import MOST_SEARCHED, Finding, excerpt_ranges
from blindrx.coding.convolutional.stream import Stream
from blindrx.spool import Spool, release

_BLOCK_SYMBOLS = 2**18


@dataclass(frozen=True, eq=False)
class SoftStream:
    read: Callable[[int, int, int], SoftBits]
    """The soft bits under one labelling, from one symbol up to another."""
    edges: tuple[int, ...]
    """Where the bursts begin, and where the last ends, in symbols."""
    labellings: tuple[str, ...] = ("",)
    """Their names, the usual one first."""
    width: int = 1
    """Bits in a symbol."""
    modulation: str | None = None

    @classmethod
    def of(cls, soft_bits: SoftBits) -> "SoftStream":
        return cls(lambda _, start, stop: soft_bits[start:stop], (0, len(soft_bits)))

    @property
    def bit_edges(self) -> list[int]:
        return [edge * self.width for edge in self.edges]

    def burst_of(self, position: int) -> int:
        return min(max(bisect(self.edges, position / self.width) - 1, 0), len(self.edges) - 2)

    @cached_property
    def usual(self) -> SoftBits:
        if self.modulation is None:
            return self.read(0, 0, self.edges[-1])
        return self._joined([(0, 0, self.edges[-1])])

    def labelled(self, choice: Sequence[int]) -> SoftBits:
        """With this labelling for each burst."""
        if not any(choice):
            return self.usual
        return self._joined([(index, *span) for index, span in zip(choice, pairwise(self.edges), strict=True)])

    def excerpts(self) -> list[SoftBits]:
        """The same parts under each labelling, for the code search."""
        most = MOST_SEARCHED if self.modulation is None else MOST_SEARCHED // 2 // max(len(self.labellings) // 4, 1)
        ranges = excerpt_ranges(self.edges[-1], most)
        usual = np.concatenate([self.usual[start * self.width : stop * self.width] for start, stop in ranges])
        release(self.usual)
        return [usual, *(self._joined([(i, *span) for span in ranges]) for i in range(1, len(self.labellings)))]

    def choice_for(self, finding: Finding) -> list[int]:
        """Each burst has its own carrier phase. The code shows which rotation that left it in."""
        code = finding.code
        if len(self.edges) == 2 or len(self.labellings) == 1 or not isinstance(code, ConvolutionalCode):
            return [finding.source] * (len(self.edges) - 1)

        def gain(index: int, start: int, stop: int) -> float:
            stream = Stream.of(self.read(index, start, min(stop, start + 1024)))
            fit = Fit(code, replace(stream, differential=finding.differential))
            return fit.gain + 2 * fit.is_usual + (index == finding.source)

        indices = range(len(self.labellings))
        return [int(np.argmax([gain(index, *span) for index in indices])) for span in pairwise(self.edges)]

    def _joined(self, pieces: Sequence[tuple[int, int, int]]) -> SoftBits:
        spool = Spool(np.float32)
        for index, first, last in pieces:
            for start in range(first, last, _BLOCK_SYMBOLS):
                spool.append(self.read(index, start, min(start + _BLOCK_SYMBOLS, last)))
        return spool.array()
