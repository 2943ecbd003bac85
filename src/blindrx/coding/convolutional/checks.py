"""Parity checks: sets of coded bits whose sum is zero for every message."""

from functools import lru_cache

import numpy as np

from blindrx.arrays import Array
from blindrx.coding import gf2
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.matrix import MatrixCode

Code = ConvolutionalCode | MatrixCode
_MOST_ENUMERATED = 14
"""Dual spaces up to this dimension are searched whole for light checks."""


@lru_cache(maxsize=1024)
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
        implied: gf2.Basis = {}
        for word in sorted({*words[1:], *dual}, key=lambda word: (word.bit_count(), word)):
            if word % (1 << trellis.period) and gf2.reduce(word, implied):
                chosen.append(word)
                gf2.insert((word << s for s in range(0, width - word.bit_length() + 1, trellis.period)), implied)
            if len(chosen) == wanted:
                return tuple(map(gf2.set_bits, chosen))


@lru_cache(maxsize=1024)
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
    return gf2.dependencies([int.from_bytes(np.packbits(column).tobytes()) for column in columns])
