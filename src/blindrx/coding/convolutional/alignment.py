"""Soft bits laid out for a decoder that is told the code, and cannot search for anything."""

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.decoding import BLOCK_BITS
from blindrx.coding.convolutional.match import CodeMatch
from blindrx.coding.reliability import unit_power
from blindrx.spool import Spool, release

FLUSH_STEPS = 4096
"""Erasures at the end, so that a decoder that works in frames of up to this many bits gives all the data."""


def aligned_bits(match: CodeMatch, soft_bits: Array) -> Array:
    """The words of `match.code` as GNU Radio's decoder takes them: positive for 1, and about 1 in size.

    Every span begins a puncturing period and has the code's own inversions, and any differential coding is undone.
    Erasures fill the first period, and part each span from the next by a constraint length.
    """
    code, spool = match.encoder, Spool(np.float32)
    trellis = code.trellis
    outputs = np.nonzero(trellis.keep)[1]
    for span in match.spans:
        spool.append(np.zeros(span.offset, np.float32))
        signs = np.where(np.array(span.inverted) == code.inverted, -1, 1).astype(np.float32)[outputs]
        for start in range(span.start, span.stop, BLOCK_BITS):
            first = max(start - 1, 0)
            unit = unit_power(np.asarray(soft_bits[first : min(start + BLOCK_BITS, span.stop)]))
            release(soft_bits)
            if match.differential:
                # The min-sum rule for the sum of two bits.
                before = np.append(np.float32(0), unit[:-1])
                unit = np.sign(before * unit) * np.minimum(np.abs(before), np.abs(unit))
            unit = unit[start - first :]
            spool.append(unit * np.resize(np.roll(signs, -len(spool)), len(unit)))
        steps = FLUSH_STEPS + code.constraint_length if span is match.spans[-1] else code.constraint_length
        periods = -(-steps // trellis.period_steps)
        spool.append(np.zeros(-len(spool) % trellis.period + periods * trellis.period, np.float32))
    return spool.array()
