"""Turning bits the right way up, where a checked frame shows which way that is."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blindrx.arrays import SoftBits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.match import CodedSpan, CodeMatch
from blindrx.framing.line_codes import inverted_by
from blindrx.spool import Spool, release

_SAME_BORDER = 128
"""Soft bits."""
_BLOCK_BITS = 2**20


class Proof(NamedTuple):
    """A packet whose sync word begins at this soft bit was found this way up."""

    position: int
    inverted: bool


Piece = tuple[int, int, bool | None]
"""Start, stop and whether inverted, or None where nothing says."""


def polarities(proofs: Sequence[Proof], edges: Sequence[int], match: CodeMatch | None = None) -> list[Piece]:
    """Each burst between `edges` has its own polarity, and so has each span of a code."""
    # The code may begin a new span in the noise between two bursts. That is one border, not two.
    borders = _borders(match) if match else []
    apart = (b for b in borders if min(abs(b - s) for s in edges[max(bisect(edges, b) - 1, 0) :][:2]) > _SAME_BORDER)
    return list(_pieces(sorted({*edges, *apart}), sorted(proofs)))


def upright_bits(soft_bits: SoftBits, pieces: Sequence[Piece], mirror: str, origin: int) -> SoftBits:
    """With the inverted pieces turned over. The pattern `mirror`, which begins at `origin`, says in which bits."""
    if not any(inverted for *_, inverted in pieces):
        return soft_bits
    spool = Spool(np.float32)
    for first, last, inverted in pieces:
        for start in range(first, last, _BLOCK_BITS):
            block = soft_bits[start : min(start + _BLOCK_BITS, last)]
            spool.append(inverted_by(block, mirror, origin - start) if inverted else block)
            release(soft_bits)
    return spool.array()


def _borders(match: CodeMatch) -> list[int]:
    """Where the code's alignment breaks. Packets that merely join without a tail keep it, and their polarity too."""
    period = match.encoder.trellis.period
    return [
        (a.stop + b.start) // 2
        for a, b in pairwise(match.spans)
        if (a.stop, (a.offset + a.stop - a.start) % period, a.inverted) != (b.start, b.offset, b.inverted)
    ]


def _pieces(edges: list[int], proofs: list[Proof]) -> Iterator[Piece]:
    """A slip is put just before the packet after it."""
    positions = [proof.position for proof in proofs]
    for start, stop in pairwise(edges):
        inverted = None
        for proof in proofs[bisect(positions, start - 1) : bisect(positions, stop - 1)]:
            if inverted is not None and proof.inverted != inverted:
                yield start, proof.position, inverted
                start = proof.position
            inverted = proof.inverted
        yield start, stop, inverted


def upright_data(match: CodeMatch, pieces: Sequence[Piece]) -> CodeMatch:
    """With the data of inverted pieces turned over, in place. That inverts each output with an odd number of taps."""
    flips = [(start, stop) for start, stop, inverted in pieces if inverted]
    if not flips or match.decoded_bits is None:
        return match
    data, code = match.decoded_bits, match.encoder
    odd = [generator.bit_count() % 2 == 1 for generator in code.generators]
    cuts = [edge for flip in flips for edge in flip]
    spans = [piece for span in match.spans for piece in _cut(match, span, cuts)]
    for index, span in enumerate(spans):
        if bisect(cuts, (span.start + span.stop) // 2) % 2:
            data[span.data_start : span.data_stop] ^= 1
            if match.systematic_output is not None:
                continue
            inverted = tuple(flip != toggled for flip, toggled in zip(span.inverted, odd, strict=True))
            spans[index] = replace(span, inverted=inverted, register=tuple(1 - bit for bit in span.register))
    longest = max(spans, key=lambda span: span.stop - span.start).inverted
    # If every output is inverted, so is the channel, and the code keeps its name.
    named = code if all(odd) else ConvolutionalCode(code.generators, code.puncturing, inverted=longest)
    return replace(match, code=named, spans=tuple(spans))


def _cut(match: CodeMatch, span: CodedSpan, cuts: list[int]) -> Iterator[CodedSpan]:
    """Split a span at the steps where these soft bits lie, but not in its overlap with a neighbour."""
    assert match.decoded_bits is not None
    trellis, memory = match.encoder.trellis, match.constraint_length - 1
    edge = round(8 * match.constraint_length / match.rate)
    for cut in cuts[bisect(cuts, span.start) : bisect(cuts, span.stop - edge)]:
        if cut - span.start > edge:
            step = trellis.step_of(span.offset + cut - span.start)
            start = span.start - span.offset + trellis.position_of(step)
            data_start = span.data_start + step - trellis.step_of(span.offset)
            yield replace(span, stop=start, data_stop=data_start)
            register = tuple(match.decoded_bits[data_start - memory : data_start].tolist())
            offset = trellis.position_of(step) % trellis.period
            span = replace(span, start=start, offset=offset, data_start=data_start, register=register)
    yield span
