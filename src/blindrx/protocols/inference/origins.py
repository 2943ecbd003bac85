"""Where the data of aligned packets begins, and its scrambler, polarity and bit order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import Layer
from blindrx.framing.line_codes import LsbFirst
from blindrx.framing.scramblers import SEQUENCES, AdditiveScrambler
from blindrx.protocols.inference.recurrences import biased_recurrences, idle_recurrences, sequence_in
from blindrx.protocols.inference.structure import plainness

USUAL_SCRAMBLERS = tuple(AdditiveScrambler(name) for name in SEQUENCES)
REVERSED_BYTES = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")
_HEAD_SHARES = {
    16: 0.25,
    24: 0.1,
    32: 0.35,
    **dict.fromkeys(range(40, 72, 8), 0.05),
    **dict.fromkeys(range(72, 136, 8), 0.012),
}
"""How often a sync word and any header before the data have this many bits."""
_JUDGED_BYTES = 160
_INFERRED_SCRAMBLER_BITS = 2
"""Its polynomial and state have already beaten chance, but a register's sequence may be only padding."""


@dataclass(frozen=True, eq=False)
class Aligned:
    """Packets from their first bit after any preamble, the clearest first."""

    soft: Array
    """(packets, bits), with zeros beyond each one's room."""
    room: Array
    """How many bits each can have."""
    is_rows: bool = False
    """Whether they are rows of a pulse code, which have no sync word and end where their room does."""

    @cached_property
    def bits(self) -> Array:
        return (self.soft < 0).view(np.uint8)


class Origin(NamedTuple):
    start: int
    scrambler: AdditiveScrambler | None
    inverted: bool
    lsb_first: bool
    cost: float
    """-log2 of its probability, given how plain it makes the data look."""

    @property
    def layers(self) -> tuple[Layer, ...]:
        return (*filter(None, [self.scrambler]), *[LsbFirst()] * self.lsb_first)

    def data(self, bits: Array) -> Array:
        """(packets, bits) from the start on."""
        data = bits[:, self.start :] ^ np.uint8(self.inverted)
        if self.scrambler:
            data ^= self.scrambler.sequence(data.shape[1])
        if self.lsb_first:
            data = np.unpackbits(np.packbits(data, axis=1), axis=1, bitorder="little")
        return np.asarray(data)


def likely_origins(packets: Aligned, effort: int) -> list[Origin]:
    """The likeliest first. The prior keeps a share, since compressed or encrypted data does not look plain."""
    bits, room = packets.bits[0], int(packets.room[0])
    size = min(_JUDGED_BYTES, room // 8)
    keystream = None if packets.is_rows else _own_keystream(bits[:room], effort)
    usual = [None, *(() if packets.is_rows else USUAL_SCRAMBLERS)]
    keys = [np.packbits(one.sequence(8 * size)) if one else np.zeros(size, np.uint8) for one in usual]
    shares = [0.5, *[0.5 / len(USUAL_SCRAMBLERS)] * (len(usual) - 1)] if len(usual) > 1 else [1]
    ways: list[tuple[int, AdditiveScrambler | None]] = []
    priors, plains = [], []
    padded = np.concatenate([bits[:room], np.random.default_rng(0).integers(2, size=8 * size + 256, dtype=np.uint8)])
    for start, share in _starts(packets):
        options = list(zip(usual, keys, shares, strict=True))
        if keystream and not any((np.packbits(keystream[1][start:][:64]) == key[:8]).all() for key in keys):
            first = np.packbits(keystream[1][start:][: 8 * size])
            own = AdditiveScrambler(lags=keystream[0], first_bytes=first[: (keystream[0][-1] + 7) // 8].tobytes().hex())
            options.append((own, first, 2.0**-_INFERRED_SCRAMBLER_BITS))
        received = np.packbits(padded[start : start + 8 * size])
        for scrambler, key, scrambler_share in options:
            ways.append((start, scrambler))
            priors.append(share * scrambler_share)
            plains.append(received ^ key)
    if not ways:
        return []
    upright = np.stack(plains)
    forms = np.stack([upright, ~upright, REVERSED_BYTES[upright], REVERSED_BYTES[~upright]], axis=1)
    prior = np.outer(priors, [0.45, 0.25, 0.2, 0.1]).ravel()
    gains = plainness(forms.reshape(-1, size))
    # Bytes before the start are not judged. They count as sync word or header, which look random.
    weights = prior * np.exp2(gains - gains.max())
    costs = -np.log2(0.8 * weights / weights.sum() + 0.2 * prior * 2 ** -min(gains.max() / 4, 12))
    return [
        Origin(start, scrambler, bool(index & 1), bool(index & 2), float(costs[index]))
        for index in np.argsort(costs).tolist()
        for start, scrambler in [ways[index // 4]]
    ]


def _starts(packets: Aligned) -> Iterator[tuple[int, float]]:
    """With their probabilities. Each bit by which a sync word continues its preamble halves that."""
    if packets.is_rows:
        starts = [(start, (0.5 if start % 4 else 1) / (start + 1.5) ** 1.5) for start in range(48)]
    else:
        starts = [(head - lost, share / 2 ** (lost + 1)) for head, share in _HEAD_SHARES.items() for lost in range(8)]
    total = math.fsum(share for _, share in starts)
    return ((start, share / total) for start, share in starts if start + 16 <= packets.room[0])


def _own_keystream(bits: Bits, effort: int) -> tuple[tuple[int, ...], Bits] | None:
    """An unlisted register's lags and its sequence along the packet, from constant data or from text."""
    count = len(bits) + 8 * _JUDGED_BYTES + 256
    for lags, place in idle_recurrences(bits, effort):
        first = max(place - lags[-1], 0)
        if (sequence := sequence_in(bits[first : place + 56], lags, (0,), 1, 0, first, count)) is not None:
            return lags, sequence
    for lags, phase in biased_recurrences(bits, 8, 8, effort):
        if (sequence := sequence_in(bits, lags, (0,), 8, phase, 0, count)) is not None:
            return lags, sequence
    return None
