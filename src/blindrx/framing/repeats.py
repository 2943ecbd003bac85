"""Finding an unknown sync word: the bits that keep coming back at the start of packets."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import MOST_PACKET_BITS, Packet, packed
from blindrx.framing.sync_words import SyncWord
from blindrx.framing.windows import windows

_SHORTEST_PREAMBLE = 24
_MOST_ROWS, _REACH = 64, 512
"""Packets that are compared, and how many bits to each side of the repeated word."""
_SHORTEST_WORD, _LONGEST_WORD = 16, 128
_LONGEST_PACKET = 2**16


class _Repeats(NamedTuple):
    """The 32-bit words that occur more than once, either way up."""

    values: Array
    counts: Array
    gaps: Array
    """The median distance from one to the next."""
    places: Array
    owners: Array
    """Which of the words is at each of the places."""


def find_sync_word(stream: Packet, known: Iterable[SyncWord]) -> SyncWord | None:
    """From the commonest 32 bits that are neither idle nor fill. Random bits have none.

    Fixed fields cannot be told from the word, so one of the `known` words among them says where it is.
    """
    bits, words = stream.bits, windows(stream)[31:].astype(np.uint32)
    repeats = _repeats(np.minimum(words, ~words))
    if not (wanted := _candidates(repeats)).any():
        return None
    # Of the common words, the one that reaches furthest back into a preamble shows where the packets begin.
    runs = alternation(bits)[repeats.places + 8]
    preceded = wanted * np.bincount(
        repeats.owners, np.minimum(runs, 2 * _SHORTEST_PREAMBLE) * (runs >= _SHORTEST_PREAMBLE)
    )
    best = np.lexsort((repeats.counts, preceded, wanted))[-1]
    errors = np.bitwise_count(words ^ words[repeats.places[repeats.owners == best][0]])
    hits = np.flatnonzero((errors <= 2) | (errors >= 30))
    hits = hits[np.diff(hits, prepend=-64) >= 64]
    if len(hits) < (2 if preceded.any() else 4):
        return None
    taken = hits[:_MOST_ROWS]
    rows = np.pad(bits, (_REACH, 2 * _REACH))[taken[:, None] + np.arange(3 * _REACH)] ^ (errors[taken, None] > 16)
    preamble, word = _shared_start(rows, known)
    period = period_of(hits) or 0
    return SyncWord(
        word="" if len(word) % 4 else _digits(word, 4),
        bits=_digits(word) if len(word) % 4 else "",
        preamble=_digits(preamble[len(preamble) % 4 :], 4),
        period=period * (period <= MOST_PACKET_BITS),
        longest=min(period or _LONGEST_PACKET, MOST_PACKET_BITS),
    )


def period_of(positions: Array) -> int | None:
    """The distance of which most gaps are a multiple, give or take a slip. Some words may have been missed.

    >>> period_of(np.array([0, 100, 300, 401, 701, 801])), period_of(np.array([0, 100, 250, 480]))
    (100, None)
    """
    gaps = np.diff(positions)
    values, counts = np.unique(gaps, return_counts=True)
    for period in values[np.argsort(-counts, kind="stable")][:4].tolist() if len(gaps) > 1 else ():
        off = np.abs(gaps - np.maximum(np.rint(gaps / max(period, 1)), 1) * period)
        if period > 16 and (off <= 2).mean() > 0.6 and np.count_nonzero(np.abs(gaps - period) <= 2) > 1:
            return int(period)
    return None


def alternation(bits: Bits) -> Array:
    """For each position, how many bits up to it alternate."""
    index = np.arange(len(bits), dtype=np.int32)
    return np.asarray(index + 1 - np.maximum.accumulate(index * (bits == np.roll(bits, 1))))


def _digits(bits: Array, width: int = 1) -> str:
    return "".join(f"{digit:x}" for digit in packed(bits, width).tolist())


def _repeats(words: Array) -> _Repeats:
    keys = np.sort(words.astype(np.uint64) << np.uint64(32) | np.arange(len(words), dtype=np.uint64))
    same = keys[1:] ^ keys[:-1] < 2**32
    keys = keys[np.append(same, False) | np.append(False, same)] if same.any() else keys[:0]
    ordered, places = (keys >> np.uint64(32)).astype(np.uint32), keys.astype(np.uint32).astype(np.int64)
    firsts = np.flatnonzero(np.diff(ordered.astype(np.int64), prepend=-1))
    counts = np.diff(firsts, append=len(keys))
    owners, gaps = np.repeat(np.arange(len(firsts)), counts), np.diff(places, prepend=0)
    gaps[firsts] = 0
    medians = np.sort(owners << 32 | gaps)[firsts + counts // 2] & 2**32 - 1
    return _Repeats(ordered[firsts], counts, medians, places, owners)


def _candidates(repeats: _Repeats) -> Array:
    """Which words could be a sync word's.

    Fill is a sequence that repeats whole: nearly all of its period's words come back at that period. It is passed
    over if another word comes at a steady distance of its own. Otherwise it is packets that are all alike.
    """
    values, counts, gaps = repeats.values, repeats.counts, repeats.gaps
    shifts = [np.bitwise_count((values ^ values >> lag) << lag) + lag // 4 for lag in (1, 2, 3, 8, 16)]
    usable = np.min(shifts, axis=0) > 5
    periods, members = np.unique(gaps[usable & (counts >= 0.3 * counts[usable].max(initial=0))], return_counts=True)
    if len(fills := periods[members >= 0.8 * periods]):
        on_time = np.bincount(repeats.owners, np.diff(repeats.places, prepend=0) == gaps[repeats.owners])
        others = usable & (gaps[:, None] % fills > 0).all(axis=1) & (on_time >= np.maximum(0.5 * counts, 3))
        usable = others if others.any() else usable
    return np.asarray(usable & (counts >= 0.6 * counts[usable].max(initial=0)))


def _shared_start(rows: Array, known: Iterable[SyncWord]) -> tuple[Array, Array]:
    """The preamble and the sync word of packets that are aligned at `_REACH`.

    The word begins where the preamble ends, or else where the packets begin to agree, and ends where they stop.
    """
    usual = (rows.mean(axis=0) >= 0.5).astype(np.uint8)
    differing = np.flatnonzero((rows != usual).mean(axis=0) > 0.2)
    first = int(differing[differing < _REACH].max(initial=-1)) + 1
    last = int(differing[differing >= _REACH + 32].min(initial=3 * _REACH))
    runs = alternation(usual)
    for layer in known:
        for inversion in (0, 1):
            if (start := usual.tobytes().find((layer.pattern ^ inversion).tobytes(), first, last)) >= 0:
                run = int(runs[start - 1]) if start and runs[start - 1] >= _SHORTEST_WORD else 0
                return usual[start - run : start] ^ inversion, layer.pattern
    ends = np.flatnonzero(runs[first : _REACH + 32] >= _SHORTEST_WORD)
    start = first + int(ends.max(initial=-1)) + 1
    length = int(np.clip(last - start, _SHORTEST_WORD, _LONGEST_WORD))
    # A few packets agree in a bit or two by chance.
    length -= length % 8 if length % 8 * (len(rows) - 1) < 12 else 0
    return usual[start - (runs[start - 1] if len(ends) else 0) : start], usual[start : start + length]
