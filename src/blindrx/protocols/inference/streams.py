"""Layers of the whole stream: which are tried, and how those of a protocol file are undone."""

from collections.abc import Iterator

from blindrx.arrays import SoftBits
from blindrx.coding.block import BlockCode
from blindrx.coding.convolutional.layer import Convolutional
from blindrx.coding.interleaving import BlockInterleaver, ConvolutionalInterleaver
from blindrx.coding.layer import Packet
from blindrx.framing.line_codes import Nrzi
from blindrx.framing.scramblers import AdditiveScrambler, SelfSynchronisingScrambler
from blindrx.protocols.inference import block_codes, interleavers, scramblers
from blindrx.protocols.inference.alignment import Peeled
from blindrx.protocols.inference.recurrences import MOST_DENSE_DEGREE, sparse_degree
from blindrx.protocols.inference.structure import is_plain
from blindrx.protocols.link import FoundLayer
from blindrx.protocols.protocol import Stack


def self_evident(soft: SoftBits, effort: int) -> Peeled | None:
    """A layer that has evidence of its own."""
    found = scramblers.find_manchester(soft) or block_codes.stream_block_code(soft, effort)
    return found or scramblers.find_scrambler(soft, effort)


def covers(soft: SoftBits, effort: int) -> Iterator[Peeled]:
    """Layers that may hide a convolutional code. Only finding that code confirms one."""
    if is_plain(soft):
        return
    yield from filter(None, [interleavers.find_interleaver(soft, effort)])
    yield from scramblers.find_scrambled_code(soft, effort)
    if found := interleavers.find_interleaver(Nrzi().undo([Packet(soft)])[0].soft, effort, is_thorough=effort > 1):
        yield Peeled((FoundLayer.of(Nrzi(), 0), *found.layers), found.soft, found.places)


def undo_given(soft: SoftBits, stack: Stack) -> Peeled | None:
    """The first of these layers, or an interleaver and its block code."""
    layer, behind = (*stack, None)[:2]
    check = interleavers.Check.of(behind.encoder) if isinstance(behind, Convolutional) else None
    if isinstance(layer, AdditiveScrambler):
        return scramblers.undo_additive(soft, tuple(sorted({*layer.register.lags})), check)
    if isinstance(layer, SelfSynchronisingScrambler):
        return scramblers.undo_self_synchronising(soft, layer)
    if isinstance(layer, BlockCode):
        return block_codes.undo_block_code(soft, block_codes.Found(layer, 1), is_given=True)
    if isinstance(behind, BlockCode) and layer == BlockInterleaver(behind.length, getattr(layer, "rows", 1)):
        return block_codes.undo_block_code(soft, block_codes.Found(behind, layer.rows), is_given=True)
    if check and isinstance(layer, BlockInterleaver | ConvolutionalInterleaver):
        return interleavers.undo_interleaver(soft, layer, check)
    return None


def describe_inference(effort: int) -> str | None:
    """What has been ruled out when no layer is found."""
    rows, degree = interleavers.most_rows(effort), sparse_degree(effort)
    kinds = (
        f"interleavers up to {rows} x {2 * rows} before a code of rate 1/2",
        f"scramblers to degree {degree}, or {MOST_DENSE_DEGREE} on text",
        "block codes to 128 bits",
        "and in packets, Reed-Solomon codes, CRCs and sums",
    )
    return "; ".join(kinds) if effort else None
