"""Rate 1/n convolutional codes, with puncturing and inverted outputs."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import Array, Bits, SoftBits
from blindrx.coding.convolutional.likelihood import stream_gains
from blindrx.coding.convolutional.stream import Stream
from blindrx.coding.convolutional.trellis import Trellis
from blindrx.coding.convolutional.viterbi import viterbi
from blindrx.coding.reliability import as_soft_bits
from blindrx.errors import InputError

MAX_CONSTRAINT_LENGTH = 16
MAX_OUTPUTS = 8


def as_bits(values: ArrayLike) -> Bits:
    array = np.asarray(values)
    if array.ndim == 0 or not ((array == 0) | (array == 1)).all():
        raise InputError("bits must be an array of 0 and 1")
    return array.astype(np.uint8)


def convolve_bits(bits: Bits, generator: int, length: int) -> Bits:
    """Filter the last axis, modulo 2, with `length` taps that have the newest bit in the MSB."""
    result = np.zeros_like(bits)
    for delay in range(min(length, bits.shape[-1])):
        if generator >> (length - 1 - delay) & 1:
            result[..., delay:] ^= bits[..., : bits.shape[-1] - delay]
    return result


def parse_octal(text: str) -> int:
    try:
        return int(text, 8)
    except ValueError:
        raise InputError(f"generator {text!r} is not an octal number such as 171") from None


@dataclass(frozen=True, init=False, repr=False)
class ConvolutionalCode:
    """A feed-forward code with one input.

    `generators` are in transmit order, with the newest bit in the MSB. `puncturing` is a keep-mask over
    the serial output. `inverted` marks the outputs that are complemented.

    >>> code = ConvolutionalCode((0o7, 0o5))
    >>> code.encode([1, 0, 1, 1])
    array([1, 1, 1, 0, 0, 0, 0, 1], dtype=uint8)
    >>> code.decode([-1.0, -0.9, -1.1, 0.8, 1.2, 1.0, 0.7, -1.0])
    array([1, 0, 1, 1], dtype=uint8)
    """

    generators: tuple[int, ...]
    puncturing: str | None
    inverted: tuple[bool, ...]

    def __init__(
        self,
        generators: Sequence[int],
        puncturing: str | None = None,
        *,
        inverted: Sequence[bool] | None = None,
    ) -> None:
        taps = tuple(map(operator.index, generators))
        flips = (False,) * len(taps) if inverted is None else tuple(map(bool, inverted))
        if not 2 <= len(taps) <= MAX_OUTPUTS or min(taps) < 1:
            raise InputError(f"a code needs 2 to {MAX_OUTPUTS} positive generators, not {taps}")
        if not 2 <= max(taps).bit_length() <= MAX_CONSTRAINT_LENGTH:
            raise InputError(f"constraint length {max(taps).bit_length()} is outside 2 to {MAX_CONSTRAINT_LENGTH}")
        if len(flips) != len(taps):
            raise InputError(f"inverted has {len(flips)} entries for {len(taps)} generators")
        if puncturing is not None:
            steps, rest = divmod(len(puncturing), len(taps))
            if rest or set(puncturing) - {"0", "1"} or puncturing.count("1") <= steps:
                raise InputError(
                    f"puncturing {puncturing!r} must be a string of 0 and 1, a multiple of {len(taps)} long, "
                    "that keeps more bits than the encoder takes in"
                )
        object.__setattr__(self, "generators", taps)
        object.__setattr__(self, "puncturing", puncturing if puncturing and "0" in puncturing else None)
        object.__setattr__(self, "inverted", flips)

    @classmethod
    def parse(cls, text: str) -> "ConvolutionalCode":
        """Read the notation that `str` writes: octal generators, `~` for inversion, then a mask.

        >>> ConvolutionalCode.parse("171,~133:1101").rate
        Fraction(2, 3)
        """
        generators, _, mask = text.partition(":")
        words = [word.strip() for word in generators.split(",")]
        return cls(
            [parse_octal(word.removeprefix("~")) for word in words],
            mask.strip() or None,
            inverted=[word.startswith("~") for word in words],
        )

    def __str__(self) -> str:
        words = (f"{'~' * flip}{g:o}" for g, flip in zip(self.generators, self.inverted, strict=True))
        return ",".join(words) + (f":{self.puncturing}" if self.puncturing else "")

    def __repr__(self) -> str:
        return f"ConvolutionalCode.parse('{self}')"

    @property
    def constraint_length(self) -> int:
        return max(self.generators).bit_length()

    @property
    def rate(self) -> Fraction:
        return self.trellis.rate

    @property
    def inversion(self) -> int:
        """`inverted` as a mask, with output `j` in bit `j`."""
        return sum(flip << j for j, flip in enumerate(self.inverted))

    def with_inversion(self, mask: int) -> "ConvolutionalCode":
        flips = [bool(mask >> j & 1) for j in range(len(self.generators))]
        return ConvolutionalCode(self.generators, self.puncturing, inverted=flips)

    @property
    def is_catastrophic(self) -> bool:
        """Whether different endless messages can share all but a few of their coded bits."""
        return self.trellis.is_catastrophic

    @cached_property
    def trellis(self) -> Trellis:
        """A state holds the last K - 1 data bits, the newest in its lowest bit."""
        length = self.constraint_length
        states = 1 << (length - 1)
        registers = np.arange(states)[:, None] + np.array([0, states])
        labels = np.zeros_like(registers)
        for j, (generator, flip) in enumerate(zip(self.generators, self.inverted, strict=True)):
            newest_last = int(f"{generator:0{length}b}"[::-1], 2)
            labels |= (np.bitwise_count(registers & newest_last) + flip & 1) << j
        outputs = len(self.generators)
        mask = self.puncturing or "1" * outputs
        period = next(p for p in range(outputs, len(mask) + 1, outputs) if mask == mask[p:] + mask[:p])
        keep = np.array([c == "1" for c in mask[:period]]).reshape(-1, outputs)
        return Trellis((registers >> 1).astype(np.uint32), labels.astype(np.uint32), keep)

    def encode(self, bits: ArrayLike) -> Bits:
        """Encode the last axis, starting at rest. No tail is added: append K - 1 zeros for one."""
        data = as_bits(bits)
        outputs = np.stack([convolve_bits(data, g, self.constraint_length) for g in self.generators], axis=-1)
        outputs ^= np.array(self.inverted, np.uint8)
        serial = outputs.reshape(*data.shape[:-1], data.shape[-1] * len(self.generators))
        if not self.puncturing:
            return serial
        keep = self.trellis.keep.ravel()
        return serial[..., np.tile(keep, serial.shape[-1] // len(keep) + 1)[: serial.shape[-1]]]

    def decode(self, soft_bits: ArrayLike, *, offset: int | None = None) -> Bits:
        """Viterbi-decode a stream entered at any point: one data bit for each encoder step in it.

        Soft bits are positive for 0, at any scale. `offset` is the number of coded bits that were sent
        before the first one, modulo the puncturing period. By default it is found from the stream.
        """
        if self.is_catastrophic:
            raise InputError(f"code {self} is catastrophic: its coded bits do not determine the data")
        soft = as_soft_bits(soft_bits)
        offset = self._likeliest_offset(soft) if offset is None else offset % self.trellis.period
        return viterbi(self.trellis, soft, offset)

    def _likeliest_offset(self, soft: SoftBits) -> int:
        """Zero, unless another offset is clearly likelier. Looks further only while in doubt."""
        offsets = np.arange(self.trellis.period)
        margin = 8.0
        totals: Array = np.where(offsets == 0, margin, 0.0)
        start, size = 0, 256 * len(offsets)
        while start < len(soft):
            t = Stream.of(soft[start : start + size]).expectations(float(self.rate))
            gains = stream_gains(self.trellis, t, offsets, np.zeros_like(offsets)).sum(axis=1)
            # A stretch of noise fits every offset badly, and must not vote.
            totals += np.logaddexp(gains, -margin / 2)
            if np.diff(np.sort(totals)[-2:])[0] > 4 * margin:
                break
            start, size = start + size, min(2 * size, 2**14 * len(offsets))
        return int(totals.argmax())
