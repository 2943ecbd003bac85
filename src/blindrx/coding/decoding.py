"""Decoding a stream whose code is known, but not where its packets begin or which way up they are."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from blindrx.coding.code import ConvolutionalCode
from blindrx.coding.evidence import Fit, Stretch
from blindrx.coding.match import CodedSpan, CodeMatch
from blindrx.coding.stream import Stream
from blindrx.coding.viterbi import viterbi

_REACH = 512
"""Soft bits beyond a stretch that are decoded with it, since its ends are uncertain in a weak signal."""
_SEAM = 4
"""Neighbouring stretches overlap by this many constraint lengths, so that neither loses its last bits."""


def decode_stream(code: ConvolutionalCode, stream: Stream) -> CodeMatch | None:
    """Decode every stretch at its own alignment and polarity. The match's evidence is left at 0."""
    fit, trellis = Fit(code, stream), code.trellis
    if not fit.stretches:
        return None
    # The decoder wants log-likelihood ratios, which tanh would have flattened.
    soft = np.arctanh(fit.t) if stream.differential else stream.unit
    codes = {stretch.inversion: code.with_inversion(stretch.inversion) for stretch in fit.stretches}
    # Erasures before a span make the decoder also give the register's contents at its start.
    lead = -(-code.constraint_length // trellis.period_steps)
    corrected = np.zeros(len(soft), np.int8)
    spans: list[CodedSpan] = []
    parts = []
    seam = round(_SEAM * code.constraint_length / code.rate)
    for wide, (left, right) in _widened(fit.stretches, len(soft), seam):
        own, offset = codes[wide.inversion], (wide.offset + wide.start) % trellis.period
        skipped = lead * trellis.period + offset
        data = viterbi(own.trellis, np.pad(soft[wide.start : wide.stop], (skipped, 0)), 0)
        coded = own.encode(data)[skipped + left - wide.start :][: right - left]
        corrected[left:right] = 1 - 2 * coded.astype(np.int8)
        before, done = trellis.step_of(skipped), spans[-1].data_stop if spans else 0
        register = tuple(data[before - code.constraint_length + 1 : before].tolist())
        spans.append(CodedSpan(wide.start, wide.stop, offset, own.inverted, done, done + len(data) - before, register))
        parts.append(data[before:])

    agreement = np.concatenate([soft[s.start : s.stop] * corrected[s.start : s.stop] for s in fit.stretches])
    errors = float(np.count_nonzero(agreement < 0) / max(int(np.count_nonzero(agreement)), 1))
    if stream.differential:
        errors = (1 - max(1 - 2 * errors, 0) ** 0.5) / 2
    usual = max(codes, key=lambda mask: sum(s.stop - s.start for s in fit.stretches if s.inversion == mask))
    return CodeMatch(codes[usual], stream.differential, 0.0, errors, (), tuple(spans), np.concatenate(parts), corrected)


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
