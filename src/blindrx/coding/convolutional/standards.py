"""The table of codes that published systems use."""

import tomllib
from functools import cache
from pathlib import Path

from blindrx.coding.convolutional.checks import inversion_signatures
from blindrx.coding.convolutional.code import ConvolutionalCode


@cache
def standards() -> dict[ConvolutionalCode, tuple[str, ...]]:
    """Each code, with its inversions, and the systems that use it."""
    rows = tomllib.loads(Path(__file__).with_name("standards.toml").read_text("utf-8"))
    return {ConvolutionalCode.parse(text): tuple(systems) for text, systems in rows.items()}


@cache
def standard_codes() -> tuple[ConvolutionalCode, ...]:
    """The distinct codes, without inversions."""
    return tuple(dict.fromkeys(code.with_inversion(0) for code in standards()))


def standard_inversions(code: ConvolutionalCode) -> list[int]:
    """The inversions that systems use with these generators, then the same at the opposite polarity."""
    listed = [row.inversion for row in _rows(code)]
    return listed + [_opposite(inversion, code) for inversion in listed]


def systems_using(code: ConvolutionalCode) -> tuple[str, ...]:
    """The systems whose signal is this code's, at either polarity."""
    names: list[str] = []
    for row in _rows(code):
        signatures = inversion_signatures(row)
        if signatures[code.inversion] in (
            signatures[row.inversion],
            signatures[_opposite(row.inversion, code)],
        ):
            names += standards()[row]
    return tuple(dict.fromkeys(names))


def _rows(code: ConvolutionalCode) -> list[ConvolutionalCode]:
    return [row for row in standards() if (row.generators, row.puncturing) == (code.generators, code.puncturing)]


def _opposite(inversion: int, code: ConvolutionalCode) -> int:
    return inversion ^ ((1 << len(code.generators)) - 1)
