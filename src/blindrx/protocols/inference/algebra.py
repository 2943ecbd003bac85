"""Polynomials and ranks over GF(2). A polynomial is an integer with x^i in bit i."""

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding import gf2
from blindrx.jit import kernel

WIDEST = 128
"""The most bits in a row whose rank is taken."""


def divide(dividend: int, divisor: int) -> tuple[int, int]:
    """Quotient and remainder.

    >>> divide(0b10000001, 0b1011)  # x^7 + 1 = (x^3 + x + 1)(x^4 + x^2 + x + 1)
    (23, 0)
    """
    quotient = 0
    while (shift := dividend.bit_length() - divisor.bit_length()) >= 0:
        dividend, quotient = dividend ^ divisor << shift, quotient | 1 << shift
    return quotient, dividend


def gcd(a: int, b: int) -> int:
    while b:
        a, b = b, divide(a, b)[1]
    return a


def is_irreducible(polynomial: int) -> bool:
    """Ben-Or's test: x^(2^i) + x is the product of all irreducible polynomials whose degree divides i."""
    power = 2
    for _ in range((polynomial.bit_length() - 1) // 2):
        power = divide(int("0".join(f"{power:b}"), 2), polynomial)[1]
        if gcd(polynomial, power ^ 2) != 1:
            return False
    return polynomial > 1


def as_integer(bits: Bits) -> int:
    """The first bit highest."""
    return int.from_bytes(np.packbits(bits).tobytes()) >> -len(bits) % 8


def deficiencies(bits: Bits, starts: Array, spacing: int | Array, width: int) -> Array:
    """For each row of `starts`: how many independent sums are constant over the windows that begin there.

    A window is `width` bits, `spacing` apart. Random bits give 0 once there are some more windows than `width`.
    """
    ranks = np.empty(len(starts), np.int64)
    _ranks(bits, np.ascontiguousarray(starts, np.int64), np.full(len(starts), spacing), width, ranks)
    return width - ranks


def constant_sums(windows: Array) -> list[int]:
    """A basis of the sets of columns whose sum is the same in all rows, with column i in bit i, the narrowest first."""
    return gf2.dependencies([as_integer(column) for column in (windows[1:] ^ windows[0]).T])


def packed_words(bits: Array) -> Array:
    """The whole 64-bit words along the last axis."""
    return np.ascontiguousarray(np.packbits(bits[..., : bits.shape[-1] // 64 * 64], axis=-1)).view(np.uint64)


@kernel
def _ranks(bits: Bits, starts: Array, spacings: Array, width: int, ranks: Array) -> None:
    """Gaussian elimination on rows of two words, against the first row."""
    count, one = starts.shape[1], np.uint64(1)
    halves = np.empty((2, count), np.uint64)
    for batch in range(len(starts)):
        spacing = spacings[batch]
        for row in range(count):
            for half in range(2):
                word, first = np.uint64(0), starts[batch, row] + 64 * half * spacing
                for i in range(min(width - 64 * half, 64)):
                    word = word << one | np.uint64(bits[first + i * spacing])
                halves[half, row] = word ^ halves[half, 0] if row else word
        low, high, rank = halves[0], halves[1], 0
        for row in range(1, count):
            a, b = low[row], high[row]
            if a | b:
                rank += 1
                pivot_a, pivot_b = a & (~a + one), b & (~b + one) if not a else np.uint64(0)
                for later in range(row + 1, count):
                    hit = np.uint64((low[later] & pivot_a | high[later] & pivot_b) != 0)
                    low[later] ^= a * hit
                    high[later] ^= b * hit
        ranks[batch] = rank
