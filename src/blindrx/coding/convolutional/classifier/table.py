"""The codes that a frame classifier chooses among."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.checks import Code
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.matrix import MatrixCode
from blindrx.errors import InputError, naming

FRAME_BITS = 256
MOST_CODES = 128


@dataclass(frozen=True)
class CodeTable:
    """Rates are classes in order of first appearance, and constraint lengths in rising order."""

    codes: tuple[Code, ...]

    def __post_init__(self) -> None:
        if not 2 <= len(self.codes) <= MOST_CODES:
            raise InputError(f"a code table needs 2 to {MOST_CODES} codes, not {len(self.codes)}")
        for index, code in enumerate(self.codes):
            if code in self.codes[:index]:
                raise InputError(f"code {code} is listed twice")
            if code.trellis.labels[0, 0]:
                raise InputError(f"code {code} has inverted outputs; list it without them")
            if code.trellis.is_catastrophic:
                raise InputError(f"code {code} is catastrophic")

    @classmethod
    def parse(cls, text: str) -> "CodeTable":
        """One code a line: `133,171`, `133,171:1110`, or a matrix such as `23,35,0; 0,5,13`. `#` comments."""
        codes: list[Code] = []
        for number, line in enumerate(text.splitlines(), 1):
            if entry := line.partition("#")[0].strip():
                with naming(f"line {number}"):
                    codes.append(MatrixCode.parse(entry) if ";" in entry else ConvolutionalCode.parse(entry))
        return cls(tuple(codes))

    @classmethod
    def read(cls, path: Path) -> "CodeTable":
        with naming(path):
            return cls.parse(path.read_text("utf-8-sig"))

    def __str__(self) -> str:
        return "\n".join(map(str, self.codes))

    @cached_property
    def rates(self) -> tuple[Fraction, ...]:
        return tuple(dict.fromkeys(code.rate for code in self.codes))

    @cached_property
    def lengths(self) -> tuple[int, ...]:
        return tuple(sorted({code.constraint_length for code in self.codes}))

    @cached_property
    def classes(self) -> dict[str, tuple[str, ...]]:
        """The names of each task's classes."""
        return {"rate": tuple(map(str, self.rates)), "length": tuple(map(str, self.lengths))}

    @cached_property
    def labels(self) -> dict[str, Array]:
        """Each code's class in each task."""
        return {
            "rate": np.array([self.rates.index(code.rate) for code in self.codes]),
            "length": np.array([self.lengths.index(code.constraint_length) for code in self.codes]),
        }


PAPER_TABLE = CodeTable.read(Path(__file__).with_name("paper_codes.txt"))
