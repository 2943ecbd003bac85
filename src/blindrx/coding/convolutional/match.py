"""An identified code, and the data decoded with it."""

from bisect import bisect
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.convolutional.checks import inversion_signatures, parity_checks
from blindrx.coding.convolutional.code import ConvolutionalCode, convolve_bits
from blindrx.coding.convolutional.parity_code import ParityCode
from blindrx.coding.convolutional.standards import systems_using
from blindrx.errors import InputError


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
    register: tuple[int, ...] = field(repr=False)
    """The K - 1 data bits before the span's first, oldest first."""


@dataclass(frozen=True)
class Alternative:
    """Another code that explains the bits about as well."""

    code: ConvolutionalCode
    evidence: float


@dataclass(frozen=True, eq=False)
class CodeMatch:
    code: ConvolutionalCode | ParityCode
    """A `ParityCode` is a true k/n code. Its data mapping cannot be known, so there are no decoded bits."""
    differential: bool
    """Whether the channel bits were differentially coded after the encoder."""
    evidence: float
    """Log-likelihood ratio in nats against the best model without a code, on the bits that were searched."""
    channel_error_rate: float | None = None
    """Share of hard decisions that disagree with the re-encoded data. Too low when decoding itself fails."""
    alternatives: tuple[Alternative, ...] = ()
    spans: tuple[CodedSpan, ...] = field(default=(), repr=False)
    decoded_bits: Bits | None = field(default=None, repr=False)
    corrected_bits: Array | None = field(default=None, repr=False)
    """The re-encoded data as +1 and -1 in the places of the soft bits, and 0 outside the spans."""
    systematic_output: int | None = None
    """Which output `decoded_bits` is, if the code is read as recursive systematic."""
    termination: str | None = None
    """"tail-biting" or "restarted", if packets join without a tail. Each packet is then a span."""
    frames_checked: bool = False
    """Whether checked frames have confirmed the data, which leaves the code no ambiguity."""

    @property
    def rate(self) -> Fraction:
        return self.code.rate

    @property
    def constraint_length(self) -> int:
        return self.code.constraint_length

    @property
    def encoder(self) -> ConvolutionalCode:
        if isinstance(self.code, ParityCode):
            raise AttributeError("this code is known only by its parity_checks, and has no generators or mask")
        return self.code

    @property
    def generators(self) -> tuple[int, ...]:
        return self.encoder.generators

    @property
    def inverted(self) -> tuple[bool, ...]:
        return self.encoder.inverted

    @property
    def puncturing(self) -> str | None:
        return self.encoder.puncturing

    @property
    def standards(self) -> tuple[str, ...]:
        return () if isinstance(self.code, ParityCode) else systems_using(self.code)

    @property
    def parity_checks(self) -> tuple[tuple[int, ...], ...]:
        """Positions, from the start of a period, whose bits have a constant sum."""
        return self.code.checks if isinstance(self.code, ParityCode) else parity_checks(self.code)

    @property
    def ambiguities(self) -> tuple[str, ...]:
        """What the coded bits cannot tell about the data."""
        if isinstance(self.code, ParityCode):
            return ("This code has no short punctured form. Which data its words stand for cannot be known.",)
        if self.frames_checked:
            return ()
        if self.systematic_output is not None:
            return (f"The data is output {self.systematic_output + 1} as received, and may be inverted.",)
        if all(generator.bit_count() % 2 for generator in self.generators):
            return ("The data may be inverted, or may have been differentially coded before the encoder.",)
        if inversion_signatures(self.code)[-1] == 0:
            return ("If the receiver's polarity is reversed, a periodic pattern is added to the data.",)
        return ("The data may be inverted, if the outputs are inverted differently from what is shown.",)

    def soft_position(self, data_position: int) -> int:
        """Where in the soft bits a decoded bit was sent."""
        span = self.spans[bisect(self.spans, data_position, key=lambda span: span.data_start) - 1]
        return span.start + round((data_position - span.data_start) / self.rate)

    def as_systematic(self, output: int = 0) -> "CodeMatch":
        """The same match, read as a recursive systematic code whose data is this output, counted from 0.

        The encoder (1, g2/g1) emits the same sequences as (g1, g2), so only the user can choose.
        """
        if self.decoded_bits is None or self.systematic_output is not None or output not in range(len(self.generators)):
            raise InputError(f"this code has no output {output + 1} that could be its data")
        length, generator = self.constraint_length, self.generators[output]
        parts = []
        for span in self.spans:
            data = np.concatenate(
                [np.array(span.register, np.uint8), self.decoded_bits[span.data_start : span.data_stop]]
            )
            parts.append(convolve_bits(data, generator, length)[length - 1 :] ^ span.inverted[output])
        return replace(self, decoded_bits=np.concatenate(parts), systematic_output=output)
