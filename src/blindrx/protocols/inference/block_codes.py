"""Binary block codes of up to 128 bits, interleaved or not, by the rank of their words."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.coding import gf2
from blindrx.coding.block import MOST_CHECKS, BlockCode
from blindrx.coding.interleaving import BlockInterleaver
from blindrx.coding.layer import Layer, Packet, undo_all
from blindrx.jit import kernel
from blindrx.protocols.inference.algebra import WIDEST, as_integer, constant_sums, deficiencies, divide, is_irreducible
from blindrx.protocols.inference.alignment import Peeled, aligned_spans
from blindrx.protocols.inference.structure import clearest, without_idle
from blindrx.protocols.link import FoundLayer

ASSUMED = "The message comes first in each word, as it was sent."
LONGEST_INTERLEAVED = 32
_SHORTEST, _FEWEST_CHECKS = 5, 3
_SPARE_WORDS = 16
_CHOICE = 4
"""The words of a rank test are the clearest of this many times as many."""
_SEARCHED_BITS = 2**17
_LEAST_BIAS = 0.42
"""Of a sum of bits that counts as constant."""
_LEAST_EVIDENCE = 60.0
"""In nats."""


class Found(NamedTuple):
    code: BlockCode
    depth: int

    @property
    def layers(self) -> tuple[Layer, ...]:
        return (*[BlockInterleaver(self.code.length, self.depth)] * (self.depth > 1), self.code)


def deepest(effort: int) -> int:
    return 12 + 12 * effort


def stream_block_code(soft: SoftBits, effort: int) -> Peeled | None:
    """A window of two words holds a whole one wherever it begins, so most lengths need a single rank test."""
    part = soft[clearest(soft, _SEARCHED_BITS * effort)]
    words, suspects = _Words(part, without_idle(part)), []
    for length in range(_SHORTEST, WIDEST + 1):
        width = min(2 * length - 1, WIDEST)
        ways = [
            (offset, 1, 1) for offset in range(0, length, max(width - length + 1, 4) if width == WIDEST else length)
        ]
        # One half of an interleaver's rows lies within one block, wherever that begins.
        for depth in range(2, deepest(effort) + 1) if length <= LONGEST_INTERLEAVED else ():
            ways += [(0, depth, depth // 2), (depth // 2, depth, depth // 2)]
        # Each wrong word takes one from the count, and long words are often wrong.
        lacking, least = words.deficiencies(length, width, ways), _FEWEST_CHECKS - (length > WIDEST // 2)
        suspects += [(-count / width, length, *ways[i]) for i, count in enumerate(lacking.tolist()) if count >= least]
    # Structure that shows at most lengths is a shift register's or a convolutional code's.
    if len({length for _, length, _, depth, _ in suspects if depth == 1}) > WIDEST // 2:
        return None
    for _, length, first, depth, group in _simplest(suspects)[: 3 * effort]:
        ways = [(first + depth * offset, depth, group) for offset in range(length)]
        for index in np.argsort(-words.deficiencies(length, length, ways), kind="stable")[:3].tolist():
            code = code_of(words.clearest(length, ways[index]))
            if code and (peeled := undo_block_code(soft, Found(code, depth))):
                return peeled
    return None


def _simplest(suspects: Sequence[tuple[float, int, int, int, int]]) -> list[tuple[float, int, int, int, int]]:
    """The most redundant first. Several words in a row are a word too, so multiples of a length are left out."""
    best = {(one[1], one[3]): one for one in sorted(suspects, reverse=True)}
    return sorted(
        one
        for (length, depth), one in best.items()
        if not any(
            n < length and not length % n and d == depth and other[0] < 0.45 * one[0] for (n, d), other in best.items()
        )
    )


def packet_block_code(soft: SoftBits, effort: int) -> Found | None:
    """Of a packet whose first block begins with its first bit."""
    words, suspects = _Words(soft, (soft < 0).view(np.uint8)), []
    depths = np.arange(1, deepest(effort) + 1)
    for length in range(_SHORTEST, LONGEST_INTERLEAVED + 1):
        count = 2 * (length + _SPARE_WORDS)
        starts = words.starts(length, length, [(0, depth, depth) for depth in depths.tolist()], _CHOICE * count)
        if not (enough := starts[:, count - 1] >= 0).any():
            break
        chosen = words.chosen(starts[enough], depths[enough], length, count)
        lacking = deficiencies(words.bits, chosen, depths[enough], length)
        own = zip(depths[enough].tolist(), chosen, lacking, strict=True)
        suspects += [
            (length * depth, depth, starts, length) for depth, starts, checks in own if checks >= _FEWEST_CHECKS
        ]
    for _, depth, starts, length in sorted(suspects, key=lambda one: (one[0], -one[1]))[: 8 * effort]:
        if code := code_of(words.bits[starts[:, None] + depth * np.arange(length)]):
            return Found(code, depth)
    return None


class _Words(NamedTuple):
    """Ways to cut words from a stream are (first bit, depth, how many neighbouring rows of each block)."""

    soft: SoftBits
    bits: Array

    def starts(self, length: int, width: int, ways: Sequence[tuple[int, int, int]], count: int) -> Array:
        first, depth, group = np.array(ways).T[..., None]
        number = np.arange(count)
        starts = first + number // group * length * depth + number % group
        return np.where(starts + width * depth <= len(self.bits), starts, -1)

    def chosen(self, starts: Array, spacings: Array, width: int, count: int) -> Array:
        """From each row of `starts` so many, whose weakest bits are strongest. -1 is no word."""
        weakest = np.empty(starts.shape, np.float32)
        _weakest(self.soft, starts, np.ascontiguousarray(spacings), width, weakest)
        return np.take_along_axis(starts, np.argsort(-weakest, axis=1, kind="stable")[:, :count], axis=1).clip(0)

    def deficiencies(self, length: int, width: int, ways: Sequence[tuple[int, int, int]]) -> Array:
        count, lacking = width + _SPARE_WORDS // 2, np.zeros(len(ways), int)
        starts, spacings = self.starts(length, width, ways, _CHOICE * count), np.array(ways)[:, 1]
        if (enough := starts[:, count - 1] >= 0).any():
            chosen = self.chosen(starts[enough], spacings[enough], width, count)
            lacking[enough] = deficiencies(self.bits, chosen, spacings[enough], width)
        return lacking

    def clearest(self, length: int, way: tuple[int, int, int]) -> Array:
        starts = self.starts(length, length, [way], 8 * (length + _SPARE_WORDS))
        present = int(np.count_nonzero(starts >= 0))
        count = max(present // 2, min(length + _SPARE_WORDS, present))
        return np.asarray(
            self.bits[self.chosen(starts, np.array(way[1:2]), length, count).T + way[1] * np.arange(length)]
        )


def code_of(words: Array) -> BlockCode | None:
    """From words that are mostly right, the clearest first. None unless it could correct an error.

    Text, fixed fields and repeated bytes have parity checks too, but leave some bits unchecked or checked alike.
    """
    if not len(words) or np.abs(words.mean(axis=0) - 0.5).max() > _LEAST_BIAS:
        return None
    length, rng, basis = words.shape[1], np.random.default_rng(0), gf2.Basis()
    count = min(length + _SPARE_WORDS, len(words))
    for attempt in range(12):
        for check in constant_sums(words[rng.permutation(len(words))[:count] if attempt else slice(count)]):
            if (
                gf2.reduce(check, basis)
                and abs(np.mean(words[:, gf2.set_bits(check)].sum(axis=1) % 2) - 0.5) > _LEAST_BIAS
            ):
                gf2.insert([check], basis)
                # Each check that is known weeds out half of the wrong words, which hide the other checks.
                sums = words[:, gf2.set_bits(check)].sum(axis=1) % 2
                words = words[sums == np.median(sums)]
    checks, size = len(basis), length - len(basis)
    if not _FEWEST_CHECKS <= checks <= MOST_CHECKS or size < 2 or min(basis) != size + 1:
        return None
    # Each check is left with one parity bit.
    for top in sorted(basis):
        basis |= {later: row ^ basis[top] for later, row in basis.items() if later > top and row >> top - 1 & 1}
    parity = np.array([[basis[top] >> bit & 1 for top in sorted(basis)] for bit in range(size)], np.uint8)
    if parity.sum(axis=1).min() < 2 or parity.sum(axis=0).min() < 2 or len(np.unique(parity, axis=0)) < size:
        return None
    # Two shorter words side by side fall apart into two sets of bits with checks of their own.
    if not np.linalg.matrix_power(parity.T.astype(float) @ parity > 0, checks).all():
        return None
    # Where the data is nearly constant, nearly any sum of its bits is.
    if len(np.unique(words[:, :size], axis=0)) < min(size + _SPARE_WORDS, 0.75 * 2**size):
        return None
    return _named(parity)


def _named(parity: Array) -> BlockCode:
    """As a cyclic code, shortened or extended, if it is one. The last message bit's parity is then its generator."""
    size, checks = parity.shape
    for extended in (False, True):
        generator = 1 << checks - extended | as_integer(parity[-1, : checks - extended])
        code = BlockCode(size, generator, extended=extended)
        if (code.encode(np.eye(size, dtype=np.uint8).ravel()).reshape(size, -1)[:, size:] == parity).all():
            name = _cyclic_name(generator, size + checks - extended)
            return BlockCode(size, generator, extended=extended, name=name and "extended " * extended + name)
    return BlockCode(
        size, masks=tuple(map(as_integer, parity.T)), name="Hamming" * (2 ** (checks - 1) <= size + checks)
    )


def _cyclic_name(generator: int, length: int) -> str:
    """A BCH code's generator has for its roots a primitive element's first powers, their conjugates, and no others."""
    if generator in (0o5343, 0o6165):
        return "Golay" if length == 23 else "shortened Golay"
    for degree in range(length.bit_length(), 9):
        order = 2**degree - 1
        for field in range(order + 2, 2 * order + 2, 2):
            if divide(generator, field)[1] or not is_irreducible(field):
                continue
            exponents: set[int] = set()
            for power in range(1, order):
                if divide(sum(1 << power * i for i in gf2.set_bits(generator)), field)[1]:
                    break
                exponents |= {(power << i) % order for i in range(degree)}
            if len(exponents) == generator.bit_length() - 1:
                return f"{'shortened ' * (length < order)}{'Hamming' if field == generator else 'BCH'}"
    return ""


def undo_block_code(soft: SoftBits, found: Found, is_given: bool = False) -> Peeled | None:
    """Where words pass their checks, either way up. One with a single error still counts for something."""
    code, depth = found
    length, checks, columns = code.length, code.length - code.data_bits, code.syndromes
    count, size = len(soft) - (length - 1) * depth, length * depth
    if len(soft) < size:
        return None
    syndromes, bits = np.zeros(count, np.int64), without_idle(soft)
    for place, column in enumerate(columns.tolist()):
        syndromes ^= bits[place * depth :][:count] * np.int64(column)
    options = []
    for constant, sign in {int(np.bitwise_xor.reduce(columns)): -1, 0: 1}.items():
        chances = 0.5 * (syndromes == constant) + 0.3 / length * np.isin(syndromes ^ constant, columns)
        totals = np.cumsum(np.append(0, np.log(chances * 2.0**checks + 0.2)))
        options.append((*aligned_spans(totals[depth:] - totals[:-depth], size), sign))
    # Where the two polarities differ, each has bursts of its own.
    spans = sorted((*span, sign) for own, _, sign in options for span in _joined(own, size, soft))
    evidence = sum(option[1] for option in options) - code.data_bits * checks * math.log(2) * (not is_given)
    if not spans or (evidence < _LEAST_EVIDENCE and not is_given):
        return None
    decoded = undo_all(found.layers, [Packet(sign * soft[start:stop], extent="known") for start, stop, sign in spans])
    layers = [FoundLayer.of(layer, 0) for layer in found.layers[:-1]]
    layers.append(FoundLayer.of(code, evidence / math.log(2), ASSUMED))
    return Peeled.of(layers, [packet.soft for packet in decoded], [span[:2] for span in spans])


def _joined(spans: list[tuple[int, int]], size: int, soft: SoftBits) -> Iterator[tuple[int, int]]:
    """Idle data counts for no offset, so two runs in step are one if what lies between them is as clear as they are."""
    joined: list[tuple[int, int]] = []
    for start, stop in spans:
        between = soft[joined[-1][1] : start] if joined else soft[:0]
        in_step = len(between) and not len(between) % size
        if in_step and np.abs(between).mean() > 0.8 * np.abs(soft[start:stop]).mean():
            start = joined.pop()[0]
        joined.append((start, stop))
    return ((start, stop) for start, stop in joined if stop <= len(soft))


@kernel
def _weakest(soft: SoftBits, starts: Array, spacings: Array, width: int, result: Array) -> None:
    for batch in range(len(starts)):
        for row in range(starts.shape[1]):
            start = starts[batch, row]
            least = np.float32(np.inf if start >= 0 else -1)
            for i in range(width if start >= 0 else 0):
                least = min(least, abs(soft[start + i * spacings[batch]]))
            result[batch, row] = least
