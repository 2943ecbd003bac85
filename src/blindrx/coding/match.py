"""An identified code, and the data decoded with it."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from blindrx.arrays import Bits
from blindrx.coding.checks import inversion_signatures
from blindrx.coding.code import ConvolutionalCode
from blindrx.coding.evidence import Fit, Stretch
from blindrx.coding.standards import systems_using
from blindrx.coding.viterbi import viterbi

_REACH = 512
"""Soft bits beyond a stretch that are decoded with it, since its ends are uncertain in a weak signal."""
_SEAM = 4
"""Neighbouring stretches overlap by this many constraint lengths, so that neither loses its last bits."""


@dataclass(frozen=True)
class CodedSpan:
    """`soft_bits[start:stop]` was decoded at one alignment, into `decoded_bits[data_start:data_stop]`."""

    start: int
    stop: int
    offset: int
    """How many bits into a puncturing period `soft_bits[start]` is."""
    inverted: tuple[bool, ...]
    data_start: int
    data_stop: int


@dataclass(frozen=True)
class Alternative:
    """Another code that explains the bits about as well."""

    code: ConvolutionalCode
    evidence: float


@dataclass(frozen=True, eq=False)
class CodeMatch:
    code: ConvolutionalCode
    differential: bool
    """Whether the channel bits were differentially coded after the encoder."""
    evidence: float
    """Log-likelihood ratio in nats against the best model without a code, on the bits that were searched."""
    channel_error_rate: float
    """Share of hard decisions that disagree with the re-encoded data. Too low when decoding itself fails."""
    alternatives: tuple[Alternative, ...]
    spans: tuple[CodedSpan, ...] = field(repr=False)
    decoded_bits: Bits = field(repr=False)

    @property
    def rate(self) -> Fraction:
        return self.code.rate

    @property
    def constraint_length(self) -> int:
        return self.code.constraint_length

    @property
    def generators(self) -> tuple[int, ...]:
        return self.code.generators

    @property
    def inverted(self) -> tuple[bool, ...]:
        return self.code.inverted

    @property
    def puncturing(self) -> str | None:
        return self.code.puncturing

    @property
    def standards(self) -> tuple[str, ...]:
        return systems_using(self.code)

    @property
    def ambiguities(self) -> tuple[str, ...]:
        """What the coded bits cannot tell about the data."""
        if all(generator.bit_count() % 2 for generator in self.generators):
            return ("The data may be inverted, or may have been differentially coded before the encoder.",)
        if inversion_signatures(self.code)[-1] == 0:
            return ("If the receiver's polarity is reversed, a periodic pattern is added to the data.",)
        return ("The data may be inverted, if the outputs are inverted differently from what is shown.",)


def decode_fit(fit: Fit, evidence: float, alternatives: tuple[Alternative, ...]) -> CodeMatch:
    """Decode every stretch of the stream at its own alignment and polarity."""
    trellis, memory, differential = fit.code.trellis, fit.code.constraint_length - 1, fit.stream.differential
    # The decoder wants log-likelihood ratios, which tanh would have flattened.
    t = np.arctanh(fit.t) if differential else fit.stream.unit
    codes = {inversion: fit.code.with_inversion(inversion) for inversion in {s.inversion for s in fit.stretches}}
    reencoded = np.zeros(len(t), np.int8)
    spans: list[CodedSpan] = []
    parts = []
    for wide in _widened(fit.stretches, len(t), round(_SEAM * (memory + 1) / fit.code.rate)):
        code, offset = codes[wide.inversion], (wide.offset + wide.start) % trellis.period
        data = viterbi(code.trellis, t[wide.start : wide.stop], offset)
        done = spans[-1].data_stop if spans else 0
        spans.append(CodedSpan(wide.start, wide.stop, offset, code.inverted, done, done + len(data)))
        parts.append(data)
        # The first coded bits also depend on data from before the span, and are left out of the count.
        unknown = round((memory + 1) / code.rate) + 1
        coded = code.encode(np.pad(data, (trellis.step_of(offset), 0)))[offset:][: wide.stop - wide.start]
        reencoded[wide.start + unknown : wide.stop] = 1 - 2 * coded[unknown:].astype(np.int8)

    agreement = np.concatenate([(t[s.start : s.stop] * reencoded[s.start : s.stop]) for s in fit.stretches])
    errors = np.count_nonzero(agreement < 0) / max(int(np.count_nonzero(agreement)), 1)
    if differential:
        errors = (1 - np.sqrt(max(1 - 2 * errors, 0))) / 2
    usual = max(codes, key=lambda mask: sum(s.stop - s.start for s in fit.stretches if s.inversion == mask))
    return CodeMatch(
        codes[usual], differential, evidence, float(errors), alternatives, tuple(spans), np.concatenate(parts)
    )


def _widened(stretches: list[Stretch], length: int, seam: int) -> list[Stretch]:
    """Join stretches that continue each other across a fade, and extend the rest into the gaps around them."""
    joined = stretches[:1]
    for stretch in stretches[1:]:
        last = joined[-1]
        if (stretch.offset, stretch.inversion) == (
            last.offset,
            last.inversion,
        ) and stretch.start - last.stop < 4 * _REACH:
            joined[-1] = replace(last, stop=stretch.stop)
        else:
            joined.append(stretch)
    borders = [0, *((left.stop + right.start) // 2 for left, right in pairwise(joined)), length]
    return [
        replace(s, start=max(s.start - _REACH, before - seam, 0), stop=min(s.stop + _REACH, after + seam, length))
        for s, (before, after) in zip(joined, pairwise(borders), strict=True)
    ]
