"""Binary linear block codes, such as Hamming, Golay and BCH, decoded from soft bits by ordered statistics."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import Layer, Packet, agreement, calibrated, rows, signs, unpacked, whole_rows
from blindrx.jit import kernel

MOST_CHECKS = 62


class BlockCode(Layer, frozen=True, tag="block code"):
    """A systematic binary code: the data bits of each word, and their parity bits."""

    kind = "block code"
    on_streams = True
    data_bits: Annotated[int, Meta(ge=1, le=255)]
    generator: Annotated[int, Meta(ge=0)] = 0
    """Of a cyclic code, shortened or not. The parity bits are the remainder, highest power first."""
    masks: tuple[Annotated[int, Meta(ge=0)], ...] = ()
    """Instead: for each parity bit, the data bits that it adds up, with the first data bit highest."""
    extended: bool = False
    """Whether a last bit makes the word's weight even."""
    parity_first: bool = False
    name: str = ""

    def __post_init__(self) -> None:
        if (self.generator > 1) == bool(self.masks):
            raise ValueError("a block code needs either a `generator` or `masks`")
        if max(self.generator.bit_length() - 1, len(self.masks)) + self.extended > MOST_CHECKS:
            raise ValueError(f"a block code can have {MOST_CHECKS} parity bits at most")
        if any(mask >> self.data_bits for mask in self.masks):
            raise ValueError(f"one of the `masks` is wider than the {self.data_bits} data bits")

    @property
    def label(self) -> str:
        return f"{self.name or 'block code'} ({self.length},{self.data_bits})"

    @property
    def check(self) -> str:
        return self.label

    @property
    def length(self) -> int:
        return self.data_bits + int(self._parity.shape[1])

    @property
    def block_bits(self) -> int:
        return self.data_bits

    @cached_property
    def _parity(self) -> Array:
        """P in the generator matrix [I | P]."""
        if self.masks:
            matrix = np.array([[mask >> i & 1 for mask in self.masks] for i in reversed(range(self.data_bits))])
        else:
            degree = self.generator.bit_length() - 1
            remainders = [self.generator ^ 1 << degree]
            while len(remainders) < self.data_bits:
                remainders.append(min(remainders[-1] << 1, remainders[-1] << 1 ^ self.generator))
            matrix = rows(unpacked(np.array(remainders[::-1]), degree), degree)
        return np.column_stack([matrix, *[(1 + matrix.sum(axis=1)) % 2] * self.extended]).astype(np.int64)

    @cached_property
    def syndromes(self) -> Array:
        """The syndrome of an error in each place."""
        units = 1 << np.arange(self._parity.shape[1])
        return np.concatenate([self._parity @ units, units][:: -1 if self.parity_first else 1])

    def encode(self, bits: Bits) -> Array:
        data = whole_rows(bits, self.data_bits)
        return np.hstack([data, data @ self._parity % 2][:: -1 if self.parity_first else 1]).ravel()

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        if not len(received := rows(packet.soft, self.length)):
            return
        checks, words = self.length - self.data_bits, (received < 0).view(np.uint8)
        _correct(words, np.abs(received), np.argsort(np.abs(received)), self.syndromes)
        evidence = agreement(calibrated(received.ravel()) * signs(words.ravel())).sum() - len(words) * self.data_bits
        data = words[:, checks:] if self.parity_first else words[:, :-checks]
        # A dead channel is a word of every linear code.
        credit = float(evidence) if words.min() < words.max() else min(float(evidence), 0)
        yield packet.after(self, signs(data.ravel()), credit, stride=packet.stride * self.length / self.data_bits)


@kernel
def _correct(words: Array, weights: Array, orders: Array, columns: Array) -> None:
    """Ordered-statistics decoding of order 3 (Fossorier and Lin, 1995), on the syndrome.

    The least reliable independent places absorb whatever syndrome is left after up to three of the others are
    flipped. The lightest such error pattern is taken off each word.
    """
    length = len(columns)
    reduced, pivots = np.empty(length + 1, np.int64), np.zeros(64, np.int64)
    free, costs = np.empty(length + 3, np.int64), np.zeros(length + 3, np.float32)
    for w in range(len(words)):
        syndrome = 0
        for i in range(length):
            reduced[i] = columns[i]
            syndrome ^= columns[i] * words[w, i]
        if not syndrome:
            continue
        reduced[length] = syndrome
        # Three places that cost and change nothing let one loop cover the patterns of up to three flips.
        used, count = 0, 3
        for place in orders[w]:
            column = reduced[place]
            if column & ~used:
                row = 0
                while not (column & ~used) >> row & 1:
                    row += 1
                used |= 1 << row
                pivots[row] = place
                for i in range(length + 1):
                    reduced[i] ^= (column ^ 1 << row) * (reduced[i] >> row & 1)
            else:
                free[count], costs[count] = place, weights[w, place]
                count += 1
        least, best = np.inf, (0, 0, 0, 0)
        for a in range(2, count):
            for b in range(1, a):
                for c in range(b):
                    cost = costs[a] + costs[b] + costs[c]
                    if cost >= least:
                        break
                    rest = reduced[length]
                    for index in (a, b, c):
                        rest ^= reduced[free[index]] if index > 2 else 0
                    row = 0
                    while rest >> row and cost < least:
                        cost += weights[w, pivots[row]] * np.float32(rest >> row & 1)
                        row += 1
                    if cost < least:
                        least, best = cost, (a, b, c, rest)
        for index in best[:3]:
            if index > 2:
                words[w, free[index]] ^= 1
        for row in range(MOST_CHECKS):
            words[w, pivots[row]] ^= best[3] >> row & 1
