"""The one bit chain: the table of protocols first, and then whatever layers the bits themselves show."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.layer import signs, undo_all
from blindrx.framing.repeats import find_sync_word
from blindrx.framing.sync_words import SyncWord
from blindrx.protocols.assembly import Reading, assemble
from blindrx.protocols.inference import streams
from blindrx.protocols.inference.alignment import Peeled
from blindrx.protocols.inference.fields import with_fields
from blindrx.protocols.inference.frames import infer_frames
from blindrx.protocols.inference.verdicts import is_made_by_descrambling
from blindrx.protocols.link import FoundLayer, Link
from blindrx.protocols.matches import Match
from blindrx.protocols.protocol import Protocol
from blindrx.protocols.readings import best_reading, code_within_packets
from blindrx.protocols.request import Request
from blindrx.protocols.search import BLOCK_BITS, find_matches, read_stream
from blindrx.protocols.soft_stream import SoftStream

_MOST_PEELINGS = 3
_LEAST_OWN_CODE_NATS = 50
_LONGEST_PEELED = 2**24
"""Layers of the stream are undone in memory."""


def decode_link(stream: SoftStream, request: Request) -> Link:
    if request.given and request.protocols[0].unaligned is not None:
        return _through_given_layers(stream, request.protocols[0], request)
    return _completed(stream, best_reading(stream, request), request, _MOST_PEELINGS)


def _completed(stream: SoftStream, reading: Reading, request: Request, peelings: int) -> Link:
    if reading.matches or request.given:
        return _link(stream, reading, request)
    advice: tuple[str, ...] = ()
    if request.inference:
        inferred, advice = infer_frames(stream, reading, request.inference)
        # A scrambler's period, or a code word that comes back, can pass for a sync word.
        if peelings and not (inferred and inferred.needs_packets):
            link = _through_inferred_layers(stream, reading, request, peelings, only_unbroken=inferred is not None)
            if link:
                return link
        if inferred:
            return with_fields(replace(inferred.annotated(_link(stream, inferred.reading, request)), advice=advice))
    link = _link(stream, replace(reading, matches=_unknown_framing(reading.bits, request)), request)
    return with_fields(replace(link, advice=advice))


def _link(stream: SoftStream, reading: Reading, request: Request) -> Link:
    link = assemble(stream, reading, request)
    if link.frames and not link.code and link.soft_bits is not None:
        link = replace(link, code=code_within_packets(link.soft_bits, reading.matches[0], request))
    return replace(link, notes=(*link.notes, *(link.code.ambiguities if link.code else ())))


def _through_inferred_layers(
    stream: SoftStream, reading: Reading, request: Request, peelings: int, *, only_unbroken: bool
) -> Link | None:
    """Each layer that is found gives a new stream, which goes through the whole chain again."""
    if not 0 < len(reading.bits) <= _LONGEST_PEELED:
        return None
    # A scrambled code or a block code can pass for a convolutional code that no standard has.
    bare, is_open = replace(reading, code=None, behind_code=False), not (reading.code and reading.code.standards)
    for peeled in streams.covers(_soft(bare.bits), request.inference) if is_open and request.codes is None else ():
        behind = best_reading(uncovered := peeled.stream, request)
        if behind.checked or (behind.code and (behind.code.standards or (not reading.code and _is_own_code(behind)))):
            inner = _completed(uncovered, behind, request, peelings - 1)
            return _joined(_link(stream, bare, request), peeled, inner, bare.soft_position)
    for outer in [bare] * is_open + [reading] * reading.behind_code:
        found = streams.self_evident(_soft(outer.bits), request.inference)
        if found and (not only_unbroken or found.is_unbroken(len(outer.bits))):
            # Bits that a code has decoded are under no further convolutional code.
            is_decoded = outer.behind_code or found.layers[-1].kind == "block code"
            asked, peeled_stream = replace(request, codes=[], effort=0) if is_decoded else request, found.stream
            inner = _completed(peeled_stream, behind := best_reading(peeled_stream, asked), asked, peelings - 1)
            if is_made_by_descrambling([layer.layer for layer in (*found.layers, *inner.layers)]):
                inner = _completed(peeled_stream, behind, replace(asked, inference=0), 0)
            return _joined(_link(stream, outer, request), found, inner, outer.soft_position)
    return None


def _is_own_code(behind: Reading) -> bool:
    """Some unlisted code fits a part of any stream with enough structure, so it has to fit most of this one."""
    if (code := behind.code) is None or code.rate != Fraction(1, 2):
        return False
    covered = sum(span.stop - span.start for span in code.spans)
    return code.evidence > _LEAST_OWN_CODE_NATS and covered > 0.7 * len(behind.soft_bits)


def _through_given_layers(stream: SoftStream, protocol: Protocol, request: Request) -> Link:
    """Up to the first layer that has to find its own start, that layer, and then the rest."""
    place = protocol.unaligned or 0
    head = replace(protocol, choices=protocol.choices[:place])
    reading = best_reading(stream, first := Request.only((head,), request.systematic))
    stack = head.behind_code.usual
    undone = undo_all(stack, [read_stream(reading.bits, 0, len(reading.bits))])[:1]
    peeled = streams.undo_given(undone[0].soft, protocol.usual[place:]) if undone and len(undone[0].soft) > 64 else None
    if peeled is None or (head.needs_stream_code and not reading.behind_code):
        return Link(soft_bits=reading.soft_bits, notes=(f"Nothing fits the protocol {protocol.name}.",))
    rest = replace(protocol, choices=protocol.choices[place + len(peeled.layers) :])
    inner = decode_link(peeled.stream, Request.only((rest,), request.systematic))
    outer = _link(stream, reading, first)
    return _joined(outer, peeled, inner, lambda at: reading.soft_position(round(at * undone[0].stride)))


def _joined(outer: Link, peeled: Peeled, inner: Link, soft_position: Callable[[int], int]) -> Link:
    """The soft bits and the code stay those of the channel."""

    def moved(position: int) -> int:
        return soft_position(peeled.position(position))

    frames = tuple(replace(frame, position=moved(frame.position)) for frame in inner.frames)
    layers: tuple[FoundLayer, ...] = (*outer.layers, *peeled.layers, *inner.layers)
    notes = tuple(dict.fromkeys((*outer.notes, *inner.notes)))
    channel = {"soft_bits": outer.soft_bits, "code": outer.code, "undone_bits": inner.payload_bits}
    return replace(inner, layers=layers, frames=frames, notes=notes, **channel)  # type: ignore[arg-type]


def _soft(bits: Array) -> Array:
    return signs(bits) if bits.dtype == np.uint8 else read_stream(bits, 0, len(bits)).soft


def _unknown_framing(bits: Array, request: Request) -> list[Match]:
    known = [p.framing for p in request.protocols if isinstance(p.framing, SyncWord) and p.framing.spacing == 1]
    word = find_sync_word(
        read_stream(bits, 0, BLOCK_BITS), [w for w in known if len(w.pattern) >= 32 and w.mirror == "1"]
    )
    return [] if word is None else find_matches(bits, [Protocol.of(None, (word,))], given=True)
