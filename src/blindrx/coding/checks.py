"""Parity checks: sets of coded bits whose sum is zero for every message."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.code import ConvolutionalCode
from blindrx.coding.matrix import MatrixCode

Code = ConvolutionalCode | MatrixCode
_MOST_ENUMERATED = 14
"""Dual spaces up to this dimension are searched whole for light checks."""


@cache
def parity_checks(code: Code) -> tuple[tuple[int, ...], ...]:
    """The n - k lightest short checks of which none follows from shifts of the others.

    A check lists positions in the transmitted stream, counted from the start of any puncturing period.
    Inverted outputs may make its sum one instead of zero.

    >>> parity_checks(ConvolutionalCode((0o7, 0o5)))
    ((0, 1, 3, 4, 5),)
    """
    trellis = code.trellis
    wanted = trellis.period - trellis.period_inputs
    width = 0
    while True:
        width += trellis.period
        dual = _dual_basis(code, width)
        if len(dual) < min(3 * wanted, 12):
            continue
        words = [0]
        for vector in dual[:_MOST_ENUMERATED]:
            words += [word ^ vector for word in words]
        chosen: list[int] = []
        implied: dict[int, int] = {}
        for word in sorted({*words[1:], *dual}, key=lambda word: (word.bit_count(), word)):
            if word % (1 << trellis.period) and _reduce(word, implied):
                chosen.append(word)
                _insert((word << s for s in range(0, width - word.bit_length() + 1, trellis.period)), implied)
            if len(chosen) == wanted:
                return tuple(tuple(i for i in range(width) if word >> i & 1) for word in chosen)


@cache
def inversion_signatures(code: ConvolutionalCode) -> tuple[int, ...]:
    """For each mask of inverted outputs, which parity checks it flips.

    Masks with the same signature give the same set of coded sequences, so no receiver can tell them apart.
    """
    trellis = code.trellis
    periods = code.constraint_length + 1
    outputs = np.tile(np.nonzero(trellis.keep)[1], periods).tolist()
    dual = _dual_basis(code, len(outputs))
    signatures = [0]
    for j in range(trellis.outputs):
        positions = sum(1 << i for i, output in enumerate(outputs) if output == j)
        flipped = sum((check & positions).bit_count() % 2 << i for i, check in enumerate(dual))
        signatures += [signature ^ flipped for signature in signatures]
    return tuple(signatures)


def check_products(t: Array, taps: tuple[int, ...]) -> Array:
    """The product of expectations over a check, for every start along the first axis: E[1 - 2·sum]."""
    count = max(len(t) - taps[-1], 0)
    product = t[taps[0] : taps[0] + count].copy()
    for tap in taps[1:]:
        product *= t[tap : tap + count]
    return product


def _dual_basis(code: Code, width: int) -> list[int]:
    """Checks within `width` bits of a running stream, as integers with position `i` in bit `i`."""
    trellis = code.trellis
    lead = code.constraint_length
    inputs = (lead + width // trellis.period) * trellis.period_inputs
    responses = code.encode(np.eye(inputs, dtype=np.uint8)) ^ code.encode(np.zeros(inputs, np.uint8))
    columns = responses[:, lead * trellis.period :].T
    # Each column carries its own position along, so a column that cancels leaves a check behind.
    basis: dict[int, int] = {}
    _insert(
        (int.from_bytes(np.packbits(column).tobytes()) << width | 1 << i for i, column in enumerate(columns)),
        basis,
    )
    return sorted(word for top, word in basis.items() if top <= width)


def _reduce(word: int, basis: dict[int, int]) -> int:
    """Gaussian elimination modulo 2. `basis` is keyed by bit length; the result is 0 for a word in its span."""
    while word.bit_length() in basis:
        word ^= basis[word.bit_length()]
    return word


def _insert(words: Iterable[int], basis: dict[int, int]) -> None:
    for word in words:
        if rest := _reduce(word, basis):
            basis[rest.bit_length()] = rest
