"""A frame classifier's answer for a whole stream, which may carry none of its codes."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import Array, SoftBits
from blindrx.coding.convolutional.classifier.frames import head_probabilities, model_table
from blindrx.coding.convolutional.classifier.table import FRAME_BITS
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.identify import identify_code
from blindrx.coding.convolutional.match import CodedSpan
from blindrx.coding.reliability import as_soft_bits
from blindrx.errors import InputError

_MOST_FRAMES = 256
_MOST_REORDERED_OUTPUTS = 4


@dataclass(frozen=True)
class StreamClass:
    """What `model` says of a stream. `rate` and `constraint_length` are None for "none of its codes"."""

    model: str
    rate: Fraction | None = None
    rate_probability: float | None = None
    constraint_length: int | None = None
    length_probability: float | None = None
    frames: int = 0
    """How many frames the probabilities are the mean of."""


def classify_stream(soft_bits: ArrayLike, model: str | Path = "hmt-net") -> StreamClass:
    """The rate and constraint length that a frame classifier gives a stream, pooled over its frames.

    A classifier has seen its codes in one output order, never inverted, and it names one of them whatever
    it is shown. So the trellis likelihood first looks for an order and inversion under which any of those
    codes fits. If there is one, the stream is rearranged to it, and the classifier gives its own answer.
    """
    soft, table = as_soft_bits(soft_bits), model_table(model)
    orders: dict[ConvolutionalCode, tuple[int, ...]] = {}
    for code in table.codes:
        if not isinstance(code, ConvolutionalCode):
            raise InputError(f"{model}: its table has k/n matrix codes, which only classify_code can be asked about")
        outputs = tuple(range(len(code.generators)))
        for order in permutations(outputs) if len(outputs) <= _MOST_REORDERED_OUTPUTS else [outputs]:
            orders.setdefault(_reordered(code, order), order)
    match = identify_code(soft, effort=0, codes=list(orders))
    if match is None or match.differential:
        return StreamClass(str(model))
    spans, plain = match.spans, match.encoder.with_inversion(0)
    frames = np.concatenate([_frames(soft, span, plain, orders[plain]) for span in spans])
    frames = frames[:: len(frames) // _MOST_FRAMES + 1]
    pooled = {task: p.mean(axis=0) for task, p in head_probabilities(frames, model, table).items()}
    rate, length = pooled.get("rate"), pooled.get("length")
    return StreamClass(
        str(model),
        None if rate is None else table.rates[rate.argmax()],
        None if rate is None else float(rate.max()),
        None if length is None else table.lengths[length.argmax()],
        None if length is None else float(length.max()),
        len(frames),
    )


def _reordered(code: ConvolutionalCode, order: tuple[int, ...]) -> ConvolutionalCode:
    mask = "".join("01"[int(kept)] for kept in code.trellis.keep[:, order].ravel())
    return ConvolutionalCode([code.generators[j] for j in order], mask)


def _frames(soft: SoftBits, span: CodedSpan, code: ConvolutionalCode, order: tuple[int, ...]) -> Array:
    """A span's bits with the outputs upright and back in the table's order, cut into frames."""
    keep = code.trellis.keep
    bits = soft[span.start : span.stop]
    periods = np.pad(bits, (span.offset, -(span.offset + len(bits)) % keep.sum())).reshape(-1, keep.sum())
    step, output = np.nonzero(keep)
    upright = periods * np.where(np.array(span.inverted)[output], -1, 1).astype(np.float32)
    serial = upright[:, np.lexsort((np.array(order)[output], step))].ravel()
    # A span shorter than a frame is filled up with erasures.
    return np.resize(np.pad(serial, (0, FRAME_BITS)), (max(len(serial) // FRAME_BITS, 1), FRAME_BITS))
