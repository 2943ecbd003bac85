"""Layers on a whole stream, which has no sync word to show where their blocks begin."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.coding.layer import rows
from blindrx.dsp.segmentation import best_regimes, runs
from blindrx.protocols.link import FoundLayer
from blindrx.protocols.soft_stream import SoftStream

_MOST_OFFSETS = 256


@dataclass(frozen=True, eq=False)
class Peeled:
    """A stream with some layers undone."""

    layers: tuple[FoundLayer, ...]
    soft: SoftBits
    places: Array
    """(2, N): places in `soft` at which its pieces begin and end, and those places in the stream."""

    @classmethod
    def of(cls, layers: Sequence[FoundLayer], pieces: Sequence[SoftBits], spans: Sequence[tuple[int, int]]) -> "Peeled":
        ends = np.cumsum([len(piece) for piece in pieces])
        inner = np.column_stack([np.append(0, ends[:-1]), ends - 1]).ravel()
        return cls(tuple(layers), np.concatenate(pieces), np.array([inner, np.ravel(spans)]))

    @property
    def stream(self) -> SoftStream:
        return SoftStream.of(self.soft, (*self.places[0, ::2].tolist(), len(self.soft)))

    def is_unbroken(self, length: int) -> bool:
        """Whether one piece takes up most of a stream of this length."""
        return bool(np.diff(self.places[1])[::2].max() > 0.6 * length)

    def position(self, inner: int) -> int:
        return max(round(np.interp(inner, *self.places)), 0)


def aligned_spans(gains: Array, period: int) -> tuple[list[tuple[int, int]], float]:
    """Runs of blocks, and their evidence in nats. `gains` is the log-likelihood ratio of a block from each place on.

    Each run pays for its offset, so the runs follow slips and bursts and leave out what lies between them.
    """
    blocks = rows(np.pad(gains, (0, -len(gains) % period), constant_values=-1e6), period)
    likely = np.argsort(-np.maximum(blocks, 0).sum(axis=0))[:_MOST_OFFSETS]
    cost = float(np.log(len(gains) + 1)) + 6
    # Two offsets hold different bits in a row of blocks, so their gains differ by chance, the more the larger they are.
    path, _ = best_regimes(blocks[:, likely].T, cost + max(float(np.median(blocks.max(axis=1))), 0) / 4)
    spans: list[list[int]] = []
    for first, last in runs(path):
        start, stop = (row * period + int(likely[path[first]]) for row in (first, last))
        # Of two blocks that mostly hold the same bits, the better one stays.
        if spans and spans[-1][1] - start > period / 4:
            if gains[spans[-1][1] - period] < gains[start]:
                spans[-1][1] -= period
            else:
                start += period
        spans += [[start, stop]] * (start < stop)
    kept = [(start, stop) for start, stop in spans if start < stop]
    return kept, float(sum(gains[start:stop:period].sum() - cost for start, stop in kept))
