"""POCSAG's pages: an address word and the message words after it (ITU-R M.584)."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from blindrx.arrays import Bits
from blindrx.coding.layer import DoesNotFit, Layer, Message, Packet, bits_of, packed, rows, signs, unpacked

_IDLE = bits_of("7a89c197")[:21]
_BATCH_WORDS = 16
_CUT_SHORT = "The page may be cut short: the word after it was not received."
_SURE_WORD_BITS = 4
"""One confident error leaves a word this much evidence."""
_UNSURE_WORD = "One of its words needed so much correction that it may be wrong."


class Pages(Layer, frozen=True, tag="pages"):
    """Words of 21 bits are joined into pages: three bytes of address * 4 + function, then 20 bits from each word."""

    kind = "content"
    transforms = False

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        words: list[Bits] = []
        for message in messages:
            if len(message.bits) < 24 or (len(message.bits) - 24) % 40:
                raise DoesNotFit
            # The address's lowest three bits say in which pair of a batch's words it is sent.
            words += [_IDLE] * ((2 * int(packed(message.bits[19:22], 3)[0]) - len(words)) % _BATCH_WORDS)
            words += [np.concatenate([[0], message.bits[1:19], message.bits[22:24]])]
            words += [np.append(1, part) for part in rows(message.bits[24:], 20)]
        words += [_IDLE] * (_BATCH_WORDS - len(words) % _BATCH_WORDS)
        return [Message(word.astype(np.uint8), edits={0: 0}) for word in words]

    def undo(self, packets: Sequence[Packet]) -> list[Packet]:
        words = [packet for packet in packets if len(packet.soft) == len(_IDLE) and packet.check_evidence > 0]
        # The words behind a false sync word would lie among the true ones.
        starts = sorted({(word.origin, word.sync_evidence) for word in words})
        reach = _BATCH_WORDS * _span(words[0]) if words else 0
        false = {a if one < other else b for (a, one), (b, other) in pairwise(starts) if b - a < reach}
        words = [word for word in words if word.origin not in false]
        return [self._page(*run) for run in _runs(sorted(words, key=lambda word: word.position))]

    def _page(self, words: list[Packet], is_whole: bool) -> Packet:
        first = words[0]
        pair = (round((first.position - first.origin) / _span(first)) - 1) // 2
        address = int(packed(first.bits[1:19], 18)[0]) << 3 | pair
        bits = np.concatenate([unpacked(address, 22), first.bits[19:], *(word.bits[1:] for word in words[1:])])
        unsure = min(word.check_evidence for word in words) < _SURE_WORD_BITS
        return first.after(
            self,
            signs(bits),
            sum(word.check_evidence for word in words[1:]),
            stride=(words[-1].position + _span(first) - first.position) / len(bits),
            addresses=str(address),
            doubts=first.doubts + (_CUT_SHORT,) * (not is_whole) + (_UNSURE_WORD,) * unsure,
        )


def _span(word: Packet) -> float:
    return word.stride * len(_IDLE)


def _runs(words: list[Packet]) -> Iterator[tuple[list[Packet], bool]]:
    """Each address word with its message words, and whether an address or idle word ended them."""
    run: list[Packet] = []
    for word in words:
        # A sync word lies between two batches.
        adjacent = bool(run) and round((word.position - run[-1].position) / _span(word)) == 1 + (
            word.origin != run[-1].origin
        )
        if word.bits[0] and adjacent:
            run.append(word)
            continue
        if run:
            yield run, adjacent
        run = [] if word.bits[0] or (word.bits == _IDLE).all() else [word]
    if run:
        yield run, False
