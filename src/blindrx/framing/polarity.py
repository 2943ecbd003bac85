"""Turning bits the right way up, where a checked frame shows which way that is."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.match import CodedSpan, CodeMatch
from blindrx.framing.frame import Frame

_SYNC_BITS = 32
"""A frame's position comes after its sync word, which has its polarity."""
_SAME_BORDER = 128
"""Soft bits."""


@dataclass(frozen=True)
class Upright:
    match: CodeMatch | None
    frames: tuple[Frame, ...]
    notes: tuple[str, ...]
    """What is left to say about polarity. Without frames, nothing was learnt."""


def set_upright(
    soft_bits: Array, match: CodeMatch | None, frames: Sequence[Frame], bursts: Sequence[int] = ()
) -> Upright:
    """Invert the data wherever its frames were found inverted. With no code, that is done to `soft_bits`, in place.

    Each burst has its own polarity, and so has each span of the code. `bursts` are their starts in `soft_bits`.
    """
    proofs = [frame for frame in frames if frame.inverted is not None]
    if not proofs:
        note = "The bits may be inverted, which the frames' line code does not notice."
        return Upright(match and replace(match, frames_checked=bool(frames)), tuple(frames), (note,) * bool(frames))
    coded = match if match and match.decoded_bits is not None else None
    borders = _borders(coded) if coded else []
    # The code may begin a new span in the noise between two bursts. That is one border, not two.
    starts = [0, *bursts, len(soft_bits)]
    apart = (b for b in borders if min(abs(b - s) for s in starts[max(bisect(starts, b) - 1, 0) :][:2]) > _SAME_BORDER)
    edges = sorted({*starts, *apart})
    pieces = list(_polarities(edges, proofs, round(_SYNC_BITS / (coded.rate if coded else 1))))
    flips = [(start, stop) for start, stop, inverted in pieces if inverted]
    notes = []
    if coded:
        match = _with_inverted_data(coded, flips)
        turned = any(a != b for span in match.spans for a, b in zip(span.inverted, match.inverted, strict=True))
        if turned and not match.differential:
            notes.append("The channel bits are inverted, at least in part. The data bits are as they were sent.")
    else:
        for start, stop in flips:
            np.negative(soft_bits[start:stop], out=soft_bits[start:stop])
    notes += ["Bursts without a checked frame may be inverted."] * any(inverted is None for *_, inverted in pieces)
    upright = tuple(replace(f, inverted=False, recipe=f.upright_recipe) if f.inverted else f for f in frames)
    return Upright(match and replace(match, frames_checked=True), upright, tuple(notes))


def _borders(match: CodeMatch) -> list[int]:
    """Where the code's alignment breaks. Packets that merely join without a tail keep it, and their polarity too."""
    period = match.encoder.trellis.period
    return [
        (a.stop + b.start) // 2
        for a, b in pairwise(match.spans)
        if (a.stop, (a.offset + a.stop - a.start) % period, a.inverted) != (b.start, b.offset, b.inverted)
    ]


def _polarities(edges: list[int], proofs: list[Frame], lead: int) -> Iterator[tuple[int, int, bool | None]]:
    """Start, stop and whether inverted, or None where no frame says. A slip is put just before the frame after it."""
    positions = [frame.position for frame in proofs]
    for start, stop in pairwise(edges):
        inverted = None
        for frame in proofs[bisect(positions, start - 1) : bisect(positions, stop - 1)]:
            if inverted is not None and frame.inverted != inverted:
                yield start, max(frame.position - lead, start), inverted
                start = max(frame.position - lead, start)
            inverted = frame.inverted
        yield start, stop, inverted


def _with_inverted_data(match: CodeMatch, flips: list[tuple[int, int]]) -> CodeMatch:
    """Inverting the data inverts each output that has an odd number of taps."""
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
