"""The heads of packets in an unknown framing: where they are, and which of their bits are the sync word."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.layer import Layer, Packet
from blindrx.dsp.segmentation import runs
from blindrx.framing.parts import Header
from blindrx.framing.preambles import preamble_ends
from blindrx.framing.sync_words import SyncWord
from blindrx.framing.windows import near, windows
from blindrx.protocols.inference.origins import Aligned, Origin
from blindrx.protocols.inference.structure import idle

_MOST_PACKETS, _LONGEST_PACKET = 32, 2**14 + 2**8
_MOST_ANCHORS, _BEFORE, _AFTER = 12, 16, 176
_SHORT_STREAM = 3 * 2**10
_LONGEST_HEADER = 104


class Heads(NamedTuple):
    packets: Aligned
    starts: Array
    inverted: Array

    def placed(self, origin: Origin, packet: int = 0) -> Origin:
        """With its start and polarity in the stream."""
        inverted = bool(self.inverted[packet]) != origin.inverted
        return origin._replace(start=int(self.starts[packet]) + origin.start, inverted=inverted, cost=0)


def find_heads(stream: Packet, word: SyncWord | None, edges: Sequence[int]) -> Heads | None:
    """At a word that keeps coming back, or else behind the preambles that the same bits follow."""
    soft = stream.soft
    groups: dict[bytes, list[int]] = defaultdict(list)
    for end in preamble_ends(stream).tolist():
        groups[(soft[end : end + 12] * soft[end] < 0).tobytes()] += [end] * (end + 48 < len(soft))
    starts = np.array(max(groups.values(), key=lambda own: (len(own), _clarity(soft, own).sum()), default=[]), int)
    inverted = soft[starts] < 0
    # What repeats most may lie in the data.
    if word and (word.preamble or len(starts) < 2):
        hits = word.find(stream)
        starts, inverted = hits.starts[hits.evidence > 0], hits.inverted[hits.evidence > 0]
    if not len(starts):
        return None
    # Most packets stay the way up that they came, which is the likelier one where nothing shows it.
    inverted = inverted ^ (inverted.mean() > 0.5)
    borders = np.union1d(starts, [*edges, len(soft)])
    room = np.minimum(
        borders[np.searchsorted(borders, starts + 32).clip(max=len(borders) - 1)] - starts, _LONGEST_PACKET
    )
    order = np.lexsort((-_clarity(soft, starts, room), room < np.median(room) / 2))[:_MOST_PACKETS]
    places = np.arange(room[order].max())
    rows = soft.take(starts[order, None] + places, mode="clip") * (places < room[order, None])
    packets = Aligned(rows * (1 - 2 * inverted[order, None]).astype(np.float32) + np.float32(0), room[order])
    return Heads(packets, starts[order], inverted[order])


def _clarity(soft: Array, starts: Sequence[int] | Array, room: Array | None = None) -> Array:
    """How far the weakest bits of the packet from each start stay from the decision."""
    sizes = np.full(len(starts), 256) if room is None else np.minimum(room, 1024)
    parts = (np.abs(soft[start : start + max(size, 1)]) for start, size in zip(starts, sizes, strict=True))
    return np.array([-np.exp(-8 * part / (part[:96].mean() + 1e-30)).mean() for part in parts])


def likely_starts(stream: Packet, heads: Heads | None, edges: Sequence[int]) -> Array:
    """The bits at which a packet's data may begin: shortly after a sync word, an idle pattern or a burst's start."""
    count = len(stream.soft)
    if count <= _SHORT_STREAM:
        return np.arange(count)
    others = np.unique([*(stop for _, stop in runs(idle(stream.bits) - 1)), *preamble_ends(stream), *edges]).astype(int)
    others = others[others < count - 128]
    others = others[np.argsort(-_clarity(stream.soft, others[:256]), kind="stable")]
    anchors = [*(heads.starts[: _MOST_ANCHORS // 2] if heads else ()), *others][:_MOST_ANCHORS]
    return np.unique((np.array(anchors, int)[:, None] + np.arange(-_BEFORE, _AFTER)).clip(0, count - 1))


def framing_before(stream: Packet, start: int, inverted: bool, longest: int) -> tuple[tuple[Layer, ...], bool] | None:
    """A sync word and any header for data that begins at this bit, and whether anything shows that it is the word.

    The word is what comes back most often. Among equals it is the one that follows a preamble, or else the first.
    """
    words, bits, options = windows(stream), stream.bits ^ np.uint8(inverted), []
    for header in range(0, min(_LONGEST_HEADER, start - 16) + 1, 8):
        end = start - header
        mask = np.uint64(2 ** min(32, end) - 1)
        places = near(words, words[end - 1], ~words[end - 1], mask, 2)
        count = np.count_nonzero(np.diff(places, prepend=-64) >= 64)
        for size in (32, 24, 16):
            word, before = bits[max(end - size, 0) : end], bits[max(end - size - 16, 0) : max(end - size, 0)]
            if len(word) == size and min(np.count_nonzero(word[lag:] != word[:-lag]) for lag in (1, 2, 4)) > size / 6:
                follows = len(before) == 16 and (before[4:] == before[:-4]).all() and (word[:8] != before[:8]).any()
                options += [(count, bool(follows), size, header, places)] * (size == 32 or bool(follows))
    if not options:
        return None
    most = max(option[0] for option in options)
    common = [option for option in options if option[0] >= 0.7 * most]
    # With nothing to go by, it is the bits just before the data.
    sign = 1 if most > 1 or any(option[1] for option in common) else -1
    count, follows, size, header, places = max(common, key=lambda one: (one[1], sign * (one[2] + one[3]), one[2]))
    # The repeats outvote an error in this one.
    repeats = bits[(places[places >= size - 1, None] + np.arange(1 - size, 1))]
    own = bits[start - header - size : start - header]
    repeats = repeats ^ ((repeats != own).mean(axis=1, keepdims=True) > 0.5)
    digits = np.packbits(repeats.mean(axis=0) + 0.01 * (own - 0.5) > 0.5).tobytes().hex()
    preamble = np.packbits(bits[start - header - size - 16 :][:16]).tobytes().hex() if follows else ""
    sync = SyncWord(digits, preamble=preamble, longest=header + longest)
    return (sync, Header(header)) if header else (sync,), bool(follows or count > 1)
