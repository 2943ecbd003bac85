"""True rate k/n codes, given by a generator matrix."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import Bits
from blindrx.coding.convolutional.code import MAX_CONSTRAINT_LENGTH, MAX_OUTPUTS, as_bits, convolve_bits, parse_octal
from blindrx.coding.convolutional.trellis import Trellis
from blindrx.errors import InputError


@dataclass(frozen=True)
class MatrixCode:
    """A feed-forward code with one row of generators for each input, as in MATLAB's `poly2trellis`.

    A row's register is as long as its longest generator, whose MSB is the newest bit.

    >>> MatrixCode.parse("3,1,3; 1,2,2").rate
    Fraction(2, 3)
    """

    rows: tuple[tuple[int, ...], ...]

    def __post_init__(self) -> None:
        outputs = {len(row) for row in self.rows}
        if len(outputs) != 1 or not len(self.rows) < min(outputs) <= MAX_OUTPUTS:
            raise InputError(f"a generator matrix needs k rows of n generators, k < n <= {MAX_OUTPUTS}")
        if any(min(row) < 0 or max(row) < 1 for row in self.rows):
            raise InputError("generators cannot be negative, and every row needs one above zero")
        if sum(self._lengths) > MAX_CONSTRAINT_LENGTH:
            raise InputError(f"the rows' lengths add up to more than {MAX_CONSTRAINT_LENGTH}")

    @classmethod
    def parse(cls, text: str) -> "MatrixCode":
        """Octal generators, with commas inside a row and semicolons between rows."""
        return cls(tuple(tuple(map(parse_octal, row.split(","))) for row in text.split(";")))

    def __str__(self) -> str:
        return ";".join(",".join(f"{g:o}" for g in row) for row in self.rows)

    @property
    def _lengths(self) -> list[int]:
        return [max(row).bit_length() for row in self.rows]

    @property
    def constraint_length(self) -> int:
        """Total memory plus one, so that codes of equal length have equally many states."""
        return sum(self._lengths) - len(self.rows) + 1

    @property
    def rate(self) -> Fraction:
        return Fraction(len(self.rows), len(self.rows[0]))

    @cached_property
    def trellis(self) -> Trellis:
        """An edge is the content of all registers; its newest bits are the state that it leads to."""
        edges = np.arange(1 << sum(self._lengths))
        source, target, labels = np.zeros((3, len(edges)), np.int64)
        rest = edges
        for row, length in zip(self.rows, self._lengths, strict=True):
            rest, register = np.divmod(rest, 1 << length)
            source = source << (length - 1) | register % (1 << (length - 1))
            target = target << (length - 1) | register >> 1
            for j, generator in enumerate(row):
                labels ^= (np.bitwise_count(register & generator) & 1) << j
        order = np.argsort(target, kind="stable").reshape(-1, 1 << len(self.rows))
        keep = np.ones((1, len(self.rows[0])), bool)
        return Trellis(source[order].astype(np.uint32), labels[order].astype(np.uint32), keep)

    def encode(self, bits: ArrayLike) -> Bits:
        """Encode the last axis, k bits at a time, starting at rest. A last, partial group is dropped."""
        data = as_bits(bits)
        steps, inputs = data.shape[-1] // len(self.rows), len(self.rows)
        outputs = np.zeros((*data.shape[:-1], steps, len(self.rows[0])), np.uint8)
        for i, (row, length) in enumerate(zip(self.rows, self._lengths, strict=True)):
            for j, generator in enumerate(row):
                outputs[..., j] ^= convolve_bits(data[..., i : steps * inputs : inputs], generator, length)
        return outputs.reshape(*data.shape[:-1], -1)
