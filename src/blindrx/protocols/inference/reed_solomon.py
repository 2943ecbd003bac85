"""Reed-Solomon codes over bytes, from one word without errors.

A word c is zero at alpha^j for the j of an arithmetic progression. The running sum of c[k]·alpha^(-jk) is zero there
too, whatever the word's length, so one pass tries all lengths.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from blindrx.arrays import Array, Bits, SoftBits
from blindrx.coding.layer import Packet, undo_all
from blindrx.coding.reed_solomon.codec import field_powers
from blindrx.coding.reed_solomon.layer import FROM_DUAL, ReedSolomon
from blindrx.framing.windows import sliding_bytes
from blindrx.jit import kernel
from blindrx.protocols.inference.origins import REVERSED_BYTES, USUAL_SCRAMBLERS, Aligned, Origin
from blindrx.protocols.inference.structure import plainness

FEWEST_ROOTS = 8
"""Random words have at most 4 in a progression."""
DEPTHS = (1, 2, 3, 4, 5, 8)
_STEPS = np.array([step for step in range(1, 128) if math.gcd(step, 255) == 1])
_SCRAMBLERS = (None, *USUAL_SCRAMBLERS)
_MOST_HITS = 64
_LEAD, _FIRST_BIT = 10, 9
"""How many symbols are tried as a word's first, from which bit after the preamble on."""


class _Family(NamedTuple):
    """Codes that share four roots."""

    field: int
    roots: tuple[int, ...]
    basis: Literal["conventional", "dual"]
    lsb_first: bool
    depths: tuple[int, ...]


_CCSDS_ROOTS = tuple(11 * root for root in range(126, 130))
_USUAL = (
    _Family(0x187, _CCSDS_ROOTS, "conventional", False, DEPTHS),
    _Family(0x187, _CCSDS_ROOTS, "dual", False, DEPTHS),
    _Family(0x11D, (1, 2, 3, 4), "conventional", False, (1, 2, 4)),
    _Family(0x187, _CCSDS_ROOTS, "conventional", True, (1,)),
    _Family(0x187, _CCSDS_ROOTS, "dual", True, (1,)),
    _Family(0x11D, (1, 2, 3, 4), "conventional", True, (1,)),
)


_COMMONEST = (
    *(ReedSolomon(32, depth=depth, basis=basis) for depth in (1, 2, 4) for basis in ("conventional", "dual")),
    ReedSolomon(16, first_root=120),
    *(ReedSolomon(parity, 0x11D, first_root, 1) for parity in (32, 16) for first_root in (0, 1)),
)
_LEAST_DAMAGED_EVIDENCE = 40


class Word(NamedTuple):
    origin: Origin
    codes: tuple[ReedSolomon, ...]
    """Those that fit, the likeliest first. One word in a hundred has a further root by chance."""
    packet: int = 0


def usual_words(bits: Bits, starts: Array) -> Iterator[Word]:
    """Those of CCSDS's codes and of DVB's field, under each usual scrambler, that begin at one of these bits."""
    padded = np.pad(bits, (0, 8 * 256 * max(DEPTHS)))
    sliding = sliding_bytes(padded)
    for family in _USUAL:
        for depth in family.depths:
            hits = np.zeros((_MOST_HITS, 3), np.int64)
            count = _scan(sliding, starts, 8 * depth, _terms(family), _keys(family, depth), hits)
            origins = [
                Origin(at, _SCRAMBLERS[key // 2], bool(key % 2), family.lsb_first, 0)
                for at, _, key in hits[:count].tolist()
            ]
            words = [
                np.packbits(origin.data(padded[None, : origin.start + 8 * depth * length]))[::depth]
                for origin, length in zip(origins, hits[:, 1].tolist(), strict=False)
            ]
            # A word of full length fits either way up, and one that begins or ends in zeros fits without them.
            for origin, word in sorted(
                zip(origins, words, strict=True), key=lambda hit: (-len(hit[1]), -plainness(hit[1][None])[0])
            )[:8]:
                start = origin.start
                codes = _codes(FROM_DUAL[word] if family.basis == "dual" else word, family.field, depth, family.basis)
                # Without a scrambler, the word may be any of the block's.
                earlier = range(start, max(start - 8 * depth, -1), -8) if origin.scrambler is None else [start]
                if codes and (best := _best_origin(padded, [origin._replace(start=s) for s in earlier], codes[0])):
                    yield Word(best, codes)


def damaged_words(soft: SoftBits, origins: Sequence[Origin]) -> Iterator[Word]:
    """Those of the commonest codes that begin at one of these origins, with as many errors as they can correct."""
    for origin in origins:
        received = soft[origin.start :][: 8 * 255 * max(DEPTHS)] * np.float32(1 - 2 * origin.inverted)
        packets = undo_all(origin.layers, [Packet(received, extent="open")])
        for result in (result for code in _COMMONEST for result in code.undo(packets)):
            code = result.steps[-1].layer
            if (
                isinstance(code, ReedSolomon)
                and result.check_evidence > _LEAST_DAMAGED_EVIDENCE
                and not (code.skip and origin.scrambler)
            ):
                # The corrected word may have more roots than the code that corrected it.
                word = np.packbits(code.encode(result.bits))[code.skip :: code.depth]
                if codes := _codes(
                    FROM_DUAL[word] if code.basis == "dual" else word, code.field, code.depth, code.basis
                ):
                    yield Word(origin._replace(start=origin.start + 8 * code.skip), codes)
                    break


def any_words(packets: Aligned, origins: Sequence[Origin], effort: int) -> Iterator[Word]:
    """In any field. The XOR of two packets is a word too, and has lost any additive scrambler."""
    if packets.room[0] < 8 * (FEWEST_ROOTS + 4):
        return
    soft = np.pad(packets.soft[:8], ((0, 0), (0, 8 * 270 * max(DEPTHS))))
    bits, ways = (soft < 0).view(np.uint8), [(phase, depth) for phase in range(8) for depth in DEPTHS]
    for rank in range(effort):
        picks = [_clearest_words(soft, packets.room, _FIRST_BIT + phase, depth, rank) for phase, depth in ways]
        words, others = (
            np.stack([np.packbits(bits[pick[which], pick.first :])[:: pick.depth][: 255 + _LEAD] for pick in picks])
            for which in (0, 1)
        )
        sizes = np.array([(packets.room[pick.packet] - pick.first) // (8 * pick.depth) + 1 for pick in picks])
        for source, lead in ((words, _LEAD), (~words, _LEAD), (words ^ others, 1))[: 2 + (len(bits) > 1)]:
            for field in _fields():
                hits = np.zeros((_MOST_HITS, 3), np.int64)
                for way, start, stop in hits[: _search(source, sizes, lead, field, _powers(field), hits)].tolist():
                    packet, _, first, depth = picks[way]
                    if codes := _codes(source[way, start:stop], field, depth, "conventional"):
                        yield from _placed(bits[packet], packet, origins, codes, first + 8 * depth * (stop - 1) + 8)


class _Pick(NamedTuple):
    packet: int
    other: int
    """The next clearest in the same word."""
    first: int
    depth: int


def _clearest_words(soft: Array, room: Array, first: int, depth: int, rank: int) -> _Pick:
    """Among the packets and their interleaved words, the one whose weakest bit is strongest, or the next."""
    magnitudes = np.abs(soft[:, first:][:, : 8 * 255 * depth])
    weakest = np.where(magnitudes > 0, magnitudes, np.inf).reshape(len(soft), 255, depth, 8).min(axis=(1, 3))
    weakest[(weakest == np.inf) | (room[: len(soft), None] < room[0] / 2)] = 0
    packet, word = divmod(int(np.argsort(-weakest.ravel(), kind="stable")[rank % weakest.size]), depth)
    others = np.argsort(-weakest[:, word], kind="stable")
    return _Pick(packet, int(np.append(others[others != packet], packet)[0]), first + 8 * word, depth)


def _placed(
    bits: Bits, packet: int, origins: Sequence[Origin], codes: tuple[ReedSolomon, ...], end: int
) -> Iterator[Word]:
    """With the origin from which the word that ends at this bit decodes best."""
    depth = codes[0].depth
    fitting = [origin for origin in origins if not (end - origin.start) % 8 and not origin.lsb_first][:256]
    if best := _best_origin(bits, fitting, codes[0], end):
        yield Word(best, tuple(replace(code, length=-((best.start - end) // (8 * depth))) for code in codes), packet)


def _best_origin(bits: Bits, origins: Sequence[Origin], code: ReedSolomon, end: int | None = None) -> Origin | None:
    scores = {}
    for origin in origins:
        size = 8 * code.depth * (code.length if end is None else -((origin.start - end) // (8 * code.depth)))
        data = origin.data(bits[None, : origin.start + max(size, 0)])[0]
        for result in code.undo([Packet(1 - 2 * data.astype(np.float32), extent="known")]):
            scores[origin] = result.check_evidence - origin.cost
    return max(scores, key=scores.__getitem__, default=None)


def _codes(word: Array, field: int, depth: int, basis: Literal["conventional", "dual"]) -> tuple[ReedSolomon, ...]:
    """From the longest progression among the word's roots. Words that just repeat have roots of their own."""
    powers, places = _powers(field), np.flatnonzero(word)
    if not FEWEST_ROOTS < len(word) <= 255 or len(np.unique(word)) < FEWEST_ROOTS:
        return ()
    logs = np.argsort(powers)[word[places] - 1]
    is_root = np.bitwise_xor.reduce(powers[(logs - np.outer(np.arange(255), places)) % 255], axis=1) == 0
    along = is_root[np.outer(_STEPS, np.arange(510)) % 255]
    lengths = np.arange(510) - np.maximum.accumulate(np.where(along, -1, np.arange(510)), axis=1)
    row, last = np.unravel_index(lengths.argmax(), lengths.shape)
    count, first = int(lengths[row, last]), int(last - lengths[row, last] + 1)
    if not FEWEST_ROOTS <= count < len(word) or is_root.sum() > count + 16:
        return ()
    options = [(first, count - 1), (first + 1, count - 1)] * (count % 2) + [(first, count)]
    options.sort(key=lambda option: (option[1] % 2, option[0] % 255 not in (0, 1, 112, 120)))
    step = int(_STEPS[row])
    return tuple(ReedSolomon(parity, field, root % 255, step, depth, basis, len(word)) for root, parity in options)


@cache
def _fields() -> list[int]:
    """The 16 primitive polynomials of degree 8."""
    fields = []
    for field in range(0x101, 0x200, 2):
        with suppress(ValueError):
            _powers(field)
            fields.append(field)
    return fields


@cache
def _powers(field: int) -> Array:
    return np.array(field_powers(field), np.uint8)


@cache
def _terms(family: _Family) -> Array:
    """(255, 256): what each received byte in each place adds to the sums at the four roots."""
    powers, symbols = _powers(family.field), REVERSED_BYTES if family.lsb_first else np.arange(256)
    symbols = FROM_DUAL[symbols] if family.basis == "dual" else symbols
    logs = np.argsort(powers)[symbols.astype(int) - 1]
    terms = (
        powers[(logs[:, None] - np.arange(255)[:, None, None] * np.array(family.roots)) % 255] * (symbols > 0)[:, None]
    )
    return np.ascontiguousarray(terms).view(np.uint32)[..., 0]


@cache
def _keys(family: _Family, depth: int) -> Array:
    """(255, scramblers x polarities): the sums that each leaves on a word of each length."""
    sequences = [
        np.packbits(one.sequence(8 * 255 * depth))[::depth] if one else np.zeros(255, np.uint8) for one in _SCRAMBLERS
    ]
    added = np.stack([form for sequence in sequences for form in (sequence, ~sequence)], axis=1)
    return np.bitwise_xor.accumulate(np.take_along_axis(_terms(family), added, axis=1))


@kernel
def _scan(sliding: Array, starts: Array, stride: int, terms: Array, keys: Array, hits: Array) -> int:
    """Rows of `hits`: start, length and key of the sums that have just become equal to a key."""
    sums, before, count = np.zeros(len(starts), np.uint32), np.empty(len(starts), np.uint32), 0
    for place in range(255):
        row = terms[place]
        for i in range(len(starts)):
            before[i] = sums[i]
            sums[i] ^= row[sliding[starts[i] + stride * place]]
        for key in range(keys.shape[1] if place > FEWEST_ROOTS else 0):
            wanted, earlier, found = keys[place, key], keys[place - 1, key], False
            for i in range(len(starts)):
                found |= (sums[i] == wanted) & (before[i] != earlier)
            for i in range(len(starts) if found else 0):
                if sums[i] == wanted and before[i] != earlier and count < len(hits):
                    hits[count, 0], hits[count, 1], hits[count, 2] = starts[i], place + 1, key
                    count += 1
    return count


@kernel
def _search(words: Array, sizes: Array, lead: int, field: int, powers: Array, hits: Array) -> int:
    """Rows of `hits`: word, start and stop of the parts that are zero at enough of the field's elements."""
    sums, count = np.zeros((len(words), lead + 1, 256), np.uint8), 0
    basis = np.zeros((8, 256), np.uint8)
    for place in range(words.shape[1]):
        exponent = 0
        for j in range(255):
            basis[0, j] = powers[exponent]
            exponent += 255 - place % 255
            exponent -= 255 * (exponent >= 255)
        for bit in range(1, 8):
            for j in range(256):
                basis[bit, j] = basis[bit - 1, j] << 1 ^ field * (basis[bit - 1, j] >> 7)
        for w in range(len(words)):
            value, total = words[w, place], sums[w, lead]
            if place < lead:
                sums[w, place] = total
            if place >= sizes[w] or not value:
                continue
            for bit in range(8):
                mask, term = np.uint8(255 * (value >> bit & 1)), basis[bit]
                for j in range(256):
                    total[j] ^= term[j] & mask
            for start in range(max(place - 254, 0), min(lead, place - FEWEST_ROOTS)):
                differing, earlier = np.uint8(0), sums[w, start]
                for j in range(256):
                    differing = np.uint8(differing + np.uint8(total[j] != earlier[j]))
                if 128 < differing <= 255 - FEWEST_ROOTS and count < len(hits):
                    hits[count, 0], hits[count, 1], hits[count, 2] = w, start, place + 1
                    count += 1
    return count
