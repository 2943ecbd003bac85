"""The input of the bit chain: soft bits in bursts, under each labelling that is still open."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from blindrx.arrays import SoftBits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.evidence import Fit
from blindrx.coding.convolutional.identify import MOST_SEARCHED, Finding, excerpt_ranges
from blindrx.coding.convolutional.standards import standard_inversions
from blindrx.coding.convolutional.stream import Stream
from blindrx.spool import Spool, release

_BLOCK_SYMBOLS, _FITTED_SYMBOLS = 2**18, 2**16
_EDGE_SLACK = 144
"""Symbols by which a code can seem to run on past its burst, through the margins of noise."""
_MOST_OVERLAP = 512
Choice = list[tuple[int, int, int]]
"""A labelling for each range of symbols: its index, start and stop."""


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
    def of(cls, soft_bits: SoftBits, edges: tuple[int, ...] = ()) -> "SoftStream":
        return cls(lambda _, start, stop: soft_bits[start:stop], edges or (0, len(soft_bits)))

    @property
    def bit_edges(self) -> list[int]:
        return [edge * self.width for edge in self.edges]

    def whole(self, index: int) -> Choice:
        return [(index, 0, self.edges[-1])]

    def filled(self, claims: Choice) -> Choice:
        """From ranges that are sure of their labelling, the best first, to one for all the symbols.

        Between two that differ, it changes at a burst's edge if there is one, and otherwise halfway.
        """
        kept: Choice = []
        for index, first, last in claims:
            place = bisect(kept, (first + last) // 2, key=lambda claim: (claim[1] + claim[2]) // 2)
            start = max(first, kept[place - 1][2] if place else 0)
            stop = min(last, kept[place][1] if place < len(kept) else last)
            # Both neighbours run on through the noise between them. A claim that is mostly another's is false.
            if stop - start >= max(_EDGE_SLACK / 3, (last - first) / 3) or not kept:
                kept.insert(place, (index, max(first, start - _MOST_OVERLAP), min(last, stop + _MOST_OVERLAP)))
        cuts, indices = [0], [kept[0][0]]
        for (before, _, stop), (after, start, _) in pairwise(kept):
            if before != after:
                middle, place = (stop + start) // 2, bisect(self.edges, (stop + start) // 2)
                edge = min(self.edges[max(place - 1, 0) : place + 1], key=lambda edge: abs(edge - middle))
                cuts.append(
                    max(edge if abs(edge - middle) <= _EDGE_SLACK + abs(start - stop) / 2 else middle, cuts[-1])
                )
                indices.append(after)
        return [(index, *span) for index, span in zip(indices, pairwise([*cuts, self.edges[-1]]), strict=True)]

    @cached_property
    def usual(self) -> SoftBits:
        if self.modulation is None:
            return self.read(0, 0, self.edges[-1])
        return self._joined([(0, 0, self.edges[-1])])

    def labelled(self, choice: Choice) -> SoftBits:
        return self._joined(choice) if any(index for index, *_ in choice) else self.usual

    def excerpts(self) -> list[SoftBits]:
        """The same parts under each labelling, for the code search."""
        most = MOST_SEARCHED if self.modulation is None else MOST_SEARCHED // 2 // max(len(self.labellings) // 4, 1)
        ranges = excerpt_ranges(self.edges[-1], most)
        usual = np.concatenate([self.usual[start * self.width : stop * self.width] for start, stop in ranges])
        release(self.usual)
        return [usual, *(self._joined([(i, *span) for span in ranges]) for i in range(1, len(self.labellings)))]

    def rotations_of(self, index: int) -> list[int]:
        """The labellings that differ from this one only by the carrier's phase, itself first."""
        mappings = [name.partition(", turned")[0] for name in self.labellings]
        return sorted((i for i, name in enumerate(mappings) if name == mappings[index]), key=lambda i: i != index)

    def choice_for(self, finding: Finding) -> Choice:
        """Each burst has its own carrier phase, and so has what follows a slip. The code shows which it is."""
        code, rotations = finding.code, self.rotations_of(finding.source)
        if len(rotations) == 1 or not isinstance(code, ConvolutionalCode):
            return self.whole(finding.source)
        usual = {*standard_inversions(code), 0, (1 << len(code.generators)) - 1}
        claims = []
        for first, index in product(range(0, self.edges[-1], _FITTED_SYMBOLS), rotations):
            stream = Stream.of(self.read(index, first, min(first + _FITTED_SYMBOLS, self.edges[-1])))
            stream = replace(
                stream, differential=finding.differential, esn0_db=max(stream.esn0_db, finding.least_esn0_db)
            )
            for stretch in Fit(code, stream).stretches:
                start, stop = (first + position // self.width for position in (stretch.start, stretch.stop))
                # A wrong rotation can pass for inverted outputs, and then spoils the data.
                merit = (stop - start) * (1 + (stretch.inversion in usual) / 2 + (index == finding.source) / 8)
                claims.append((merit, (index, start, stop)))
        return self.filled([claim for _, claim in sorted(claims, reverse=True)] or self.whole(finding.source))

    def _joined(self, pieces: Choice) -> SoftBits:
        spool = Spool(np.float32)
        for index, first, last in pieces:
            for start in range(first, last, _BLOCK_SYMBOLS):
                spool.append(self.read(index, start, min(start + _BLOCK_SYMBOLS, last)))
        return spool.array()
