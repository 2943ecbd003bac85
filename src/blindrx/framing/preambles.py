"""Guessing the sync word of packets from where their preambles end."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from blindrx.arrays import Array
from blindrx.coding.layer import Packet, packed
from blindrx.framing.sync_words import SyncWord
from blindrx.framing.windows import near, windows

_SHORTEST_PREAMBLE = 20
_MOST_PREAMBLES = 5
_WORD_LENGTHS = (16, 24, 32)


def preamble_ends(stream: Packet) -> Array:
    """The first bits that do not continue a long run of alternating ones."""
    alternating = int("01" * (_SHORTEST_PREAMBLE // 2) + "1", 2)
    mask = 2 ** (_SHORTEST_PREAMBLE + 1) - 1
    return near(windows(stream), np.uint64(alternating), np.uint64(alternating ^ mask), np.uint64(mask), 0)


def packets_behind_preambles(layer: SyncWord, stream: Packet) -> Iterator[Packet]:
    """A packet for each way in which a word could follow one of the best preambles.

    Its `check_evidence` starts at log2 of that guess's prior. Each bit by which the word continues the preamble
    halves it, and a word that is sent twice, as many radios do, is taken to be right.
    """
    soft, words = stream.soft, windows(stream)
    ends = [end for end in preamble_ends(stream).tolist() if 32 <= end + 8 < len(soft) - 48]
    following = {end: min(bits := int(words[end + 8]) & 511, bits ^ 511) for end in ends}
    counts = Counter(following.values())
    ends.sort(key=lambda end: (-counts[following[end]], -float(np.abs(soft[end : end + 256]).mean())))
    for end in (ends := ends[:_MOST_PREAMBLES]):
        upright = soft[end - 16 : end + 32 + layer.longest]
        for inverted, near_end in enumerate((upright, -upright)):
            for start in range(9, 17):
                for length in _WORD_LENGTHS:
                    word = np.packbits(near_end[start : start + length] < 0).tobytes()
                    prior = -1 if word[:2] == word[2:] else start - 18 - math.log2(len(_WORD_LENGTHS))
                    yield replace(
                        stream,
                        soft=near_end[start + length :],
                        extent="open",
                        inverted=bool(inverted),
                        check_evidence=prior - 1 - math.log2(len(ends)),
                        lead=(near_end[start - 2 : start + length] < 0).view(np.uint8),
                        memo=None,
                    )


def guessed_word(layer: SyncWord, packet: Packet) -> SyncWord:
    """The layer with the word that one of `packets_behind_preambles` stands for."""
    word = packed(packet.lead[2:], 8).tobytes().hex()
    return replace(layer, word=word, preamble=("5" if packet.lead[1] else "a") * 16)
