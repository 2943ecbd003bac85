"""Decoding a stream whose code is known, but not where its packets begin or which way up they are."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.evidence import Fit, Stretch
from blindrx.coding.convolutional.joins import LONGEST_CONSTRAINT, decode_packets, find_joins
from blindrx.coding.convolutional.match import CodedSpan, CodeMatch
from blindrx.coding.convolutional.paths import depunctured, word_gains
from blindrx.coding.convolutional.stream import Stream
from blindrx.coding.convolutional.viterbi import viterbi
from blindrx.progress import tracked
from blindrx.spool import Spool, release

BLOCK_BITS = 2**20
_REACH = 512
"""Soft bits beyond a stretch that are decoded with it, since its ends are uncertain in a weak signal."""
_SEAM = 4
"""Neighbouring stretches overlap by this many constraint lengths, so that neither loses its last bits."""


def decode_stream(
    code: ConvolutionalCode, soft_bits: Array, differential: bool = False, least_esn0_db: float = -np.inf
) -> CodeMatch | None:
    """Decode every stretch at its own alignment and polarity, in blocks. The match's evidence is left at 0."""
    trellis, length = code.trellis, len(soft_bits)
    block = BLOCK_BITS // trellis.period * trellis.period

    def prepared(start: int, stop: int) -> Stream:
        stream = Stream.of(np.asarray(soft_bits[start:stop], np.float32))
        release(soft_bits)
        return replace(stream, esn0_db=max(stream.esn0_db, least_esn0_db), differential=differential)

    def likelihoods(start: int, stop: int) -> Array:
        if not differential:
            return np.asarray(soft_bits[start:stop], np.float32)
        return np.arctanh(prepared(max(start - 1, 0), stop).expectations(float(code.rate))[min(start, 1) :])

    stretches = [
        replace(stretch, start=start + stretch.start, stop=start + stretch.stop)
        for start in tracked(range(0, length, block), "Finding the code's alignment")
        for stretch in Fit(code, prepared(start, start + block)).stretches
    ]
    if not stretches:
        return None
    codes = {stretch.inversion: code.with_inversion(stretch.inversion) for stretch in stretches}
    # A piece is decoded with this much before and after it. Before a span it is erasures, from which the
    # decoder gives the register's contents at the span's start.
    margin = trellis.period * int(10 * code.constraint_length / (1 - code.rate) / trellis.period_steps + 1)
    data, corrected, spans, counts = Spool(np.uint8), Spool(np.int8), [], np.zeros(2)
    termination = None

    def expected(start: int, stop: int) -> Array:
        return prepared(start, stop).expectations(float(code.rate))

    seam = round(_SEAM * code.constraint_length / code.rate)
    for wide, (left, right) in _widened(stretches, length, seam):
        own = codes[wide.inversion]
        wide = _trimmed(own, wide, (left, right), seam, expected)
        left, right, offset = max(left, wide.start), min(right, wide.stop), (wide.offset + wide.start) % trellis.period
        corrected.append(np.zeros(left - len(corrected), np.int8))
        # For each packet: where its soft bits and its data begin, and its register.
        packets: list[tuple[int, int, Array]] = []
        for first in range(wide.start - offset, wide.stop, block):
            low, high = max(first - margin, wide.start), min(first + block + margin, wide.stop)
            soft = np.pad(likelihoods(low, high), (low - first + margin, 0))
            bits, signs, registers, rule = _decode_block(own, soft)
            termination = rule or termination
            begin = trellis.step_of(margin + max(wide.start - first, 0))
            end = trellis.step_of(margin + block) if first + block < wide.stop else len(bits)
            packets = packets or [(wide.start, len(data), bits[begin - code.constraint_length + 1 : begin])]
            packets += [
                (first - margin + trellis.position_of(step), len(data) + step - begin, register)
                for step, register in registers.items()
                if begin <= step < end and len(data) + step - begin > packets[0][1]
            ]
            data.append(bits[begin:end])
            mine = slice(margin + max(left - first, 0), margin + max(min(right - first, block), 0))
            counts += _disagreements(soft[mine] * signs[mine], len(corrected), stretches)
            corrected.append(signs[mine])
        for (start, data_start, register), (stop, data_stop, _) in pairwise([*packets, (wide.stop, len(data), bits)]):
            place = (start, stop, (wide.offset + start) % trellis.period)
            spans.append(CodedSpan(*place, own.inverted, data_start, data_stop, tuple(register.tolist())))
    corrected.append(np.zeros(length - len(corrected), np.int8))

    errors = float(counts[0] / max(counts[1], 1))
    if differential:
        errors = (1 - max(1 - 2 * errors, 0) ** 0.5) / 2
    usual = max(codes, key=lambda mask: sum(s.stop - s.start for s in stretches if s.inversion == mask))
    arrays = data.array(), corrected.array()
    return CodeMatch(codes[usual], differential, 0.0, errors, (), tuple(spans), *arrays, termination=termination)


def _decode_block(code: ConvolutionalCode, soft_bits: Array) -> tuple[Bits, Array, dict[int, Bits], str | None]:
    """The data, the signs of its code word, the register at each step where packets join, and how they do."""
    bits = viterbi(code.trellis, soft_bits, 0)
    signs = 1 - 2 * code.encode(bits)[: len(soft_bits)].astype(np.int8)
    if (joins := find_joins(code, soft_bits, signs)) is None:
        return bits, signs, {}, None
    bits, signs, registers = decode_packets(code, soft_bits, joins)
    return bits, signs, dict(zip(joins.steps, registers, strict=True)), joins.termination


def _trimmed(
    code: ConvolutionalCode, wide: Stretch, own: tuple[int, int], seam: int, expected: Callable[[int, int], Array]
) -> Stretch:
    """Where a stretch runs into its neighbour, end it where its word does. The bits beyond would spoil its last."""
    trellis, start, stop = code.trellis, wide.start, wide.stop
    if code.constraint_length > LONGEST_CONSTRAINT or own[1] - own[0] < seam:
        return wide

    def gains(low: int, high: int) -> tuple[int, Array, Array]:
        offset = (wide.offset + low) % trellis.period
        return low - offset, *word_gains(trellis, depunctured(trellis, np.pad(expected(low, high), (offset, 0))))

    def longest(steps: Array) -> int:
        """How many steps to keep. An end that is nearly as good is taken, since an extra bit does less harm."""
        total = np.cumsum(steps)
        return int(np.flatnonzero(total > total.max() - 1)[-1]) + 1

    if stop > own[1]:
        origin, forwards, _ = gains(max(own[1] - 3 * seam, own[0]), stop)
        stop = min(max(origin + trellis.position_of(longest(forwards)), own[1] - seam // 2), stop)
    if start < own[0]:
        origin, _, backwards = gains(start, min(own[0] + 3 * seam, own[1]))
        skipped = len(backwards) - longest(backwards[::-1])
        start = max(min(origin + trellis.position_of(skipped), own[0] + seam // 2 - 1), start)
    return replace(wide, start=start, stop=stop)


def _disagreements(agreement: Array, first: int, stretches: list[Stretch]) -> Array:
    """How many soft bits disagree with the code word, and how many there are, where the code really holds."""
    near = stretches[
        bisect(stretches, first, key=lambda s: s.stop) : bisect(
            stretches, first + len(agreement), key=lambda s: s.start
        )
    ]
    parts = [agreement[max(s.start - first, 0) : s.stop - first] for s in near]
    return np.array([sum(np.count_nonzero(p < 0) for p in parts), sum(np.count_nonzero(np.abs(p) > 0) for p in parts)])


def _widened(stretches: list[Stretch], length: int, seam: int) -> list[tuple[Stretch, tuple[int, int]]]:
    """Join stretches that continue each other across a fade, and extend the rest into the gaps around them.

    Each comes with the range that it does not share with a neighbour.
    """
    joined = stretches[:1]
    for stretch in stretches[1:]:
        last = joined[-1]
        continues = (stretch.offset, stretch.inversion) == (last.offset, last.inversion)
        if continues and stretch.start - last.stop < 4 * _REACH:
            joined[-1] = replace(last, stop=stretch.stop)
        else:
            joined.append(stretch)
    borders = [0, *((left.stop + right.start) // 2 for left, right in pairwise(joined)), length]
    result = []
    for stretch, (before, after) in zip(joined, pairwise(borders), strict=True):
        start, stop = max(stretch.start - _REACH, before - seam, 0), min(stretch.stop + _REACH, after + seam, length)
        result.append((replace(stretch, start=start, stop=stop), (max(start, before), min(stop, after))))
    return result
