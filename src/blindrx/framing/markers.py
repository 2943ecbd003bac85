"""Short markers between the bits of a stream, which show where its rows begin and which way round I and Q are."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import Annotated

import numpy as np
from msgspec import Meta

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import Hex, Layer, Packet, bits_of, filler, rows, signs

_ROWS = 32
"""Rows that are summed for one decision."""
_LEAST_MATCH = 0.4
"""The mean sign of the weakest marker bit. Random bits reach it in all eight once in 10^15 times."""
_PAIRINGS = tuple(product((0, 1), (1, -1), (1, -1), (0, -1, 1)))
"""How a QPSK receiver may deliver I and Q: swapped, each inverted, and one of them a symbol early or late."""


class Markers(Layer, frozen=True, tag="markers"):
    """This word is sent at the start of every period, and is taken out."""

    kind = "sync word"
    on_streams = True
    transforms = False
    word: Annotated[Hex, Meta(min_length=2, max_length=8)]
    period: Annotated[int, Meta(ge=16, le=4096, multiple_of=2)]

    def __post_init__(self) -> None:
        if self.period <= 4 * len(self.word):
            raise ValueError("the `period` must be longer than the word")

    @property
    def label(self) -> str:
        return f"marker {self.word} every {self.period} bits"

    @cached_property
    def _layouts(self) -> tuple[Array, Array]:
        """For each pairing, where each bit of a row arrives, and with which sign."""
        index = np.arange(self.period)
        places = [(index ^ swap) + 2 * lag * (index % 2) for swap, _, _, lag in _PAIRINGS]
        return np.array(places), np.array([np.where(index % 2, q, i) for _, i, q, _ in _PAIRINGS], np.float32)

    def encode(self, bits: Bits) -> Array:
        width = self.period - 4 * len(self.word)
        data = rows(np.concatenate([bits, filler(-len(bits) % width)]), width)
        return np.hstack([np.tile(bits_of(self.word), (len(data), 1)), data]).ravel()

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        """The stream is folded in chunks, so that slips and turns of the carrier are followed."""
        period, word, soft = self.period, signs(bits_of(self.word)), packet.soft
        negative = rows(packet.bits, _ROWS * period).reshape(-1, _ROWS, period).sum(axis=1, dtype=np.uint8)
        means = 1 - negative * np.float32(2 / _ROWS)
        marked = np.flatnonzero(np.count_nonzero(np.abs(means) > _LEAST_MATCH, axis=1) >= len(word))
        if 4 * len(marked) <= len(means):
            return
        places, turns = self._layouts
        # Axes: chunk, pairing, phase.
        shifts = (places[:, None, : len(word)] + np.arange(period)[:, None]) % period
        templates = np.zeros((*shifts.shape[:2], period), np.float32)
        np.put_along_axis(templates, shifts, (turns[:, : len(word)] * word)[:, None], axis=2)
        scores = means[marked] @ templates.reshape(-1, period).T
        # Two pairings may fit one marker alike, and then the one with I and Q in step is likelier.
        best = (scores - 1e-3 * np.repeat([abs(lag) for *_, lag in _PAIRINGS], period)).argmax(axis=1)
        pairing, phase = np.divmod(best, period)
        weakest = (means[marked[:, None], shifts[pairing, phase]] * turns[pairing, : len(word)] * word).min(axis=1)
        if 4 * np.count_nonzero(sure := weakest > _LEAST_MATCH / 2) <= len(means):
            return
        marked, pairing, phase = marked[sure], pairing[sure], np.unwrap(phase[sure], period=period)
        data = np.empty((len(soft) // period, period - len(word)), np.float32)
        changes = np.flatnonzero(np.diff(pairing, prepend=-1) | np.diff(phase, prepend=0))
        borders = [0, *(marked[changes[1:]] * _ROWS), len(data)]
        for first, last, change in zip(borders[:-1], borders[1:], changes, strict=True):
            row_starts = np.arange(first, last)[:, None] * period + phase[change]
            received = soft.take(row_starts + places[pairing[change], len(word) :], mode="clip")
            data[first:last] = received * turns[pairing[change], len(word) :]
        yield packet.after(self, data.ravel(), stride=packet.stride * period / data.shape[1], inverted=None)
