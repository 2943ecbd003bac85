"""Linear algebra modulo 2, on vectors held in Python integers."""

from collections.abc import Iterable, Sequence

Basis = dict[int, int]
"""Independent vectors, keyed by their bit length."""


def reduce(word: int, basis: Basis) -> int:
    """Gaussian elimination. The result is 0 for a word in the basis's span."""
    while word.bit_length() in basis:
        word ^= basis[word.bit_length()]
    return word


def insert(words: Iterable[int], basis: Basis) -> None:
    for word in words:
        if rest := reduce(word, basis):
            basis[rest.bit_length()] = rest


def dependencies(vectors: Sequence[int]) -> list[int]:
    """A basis of the subsets that sum to zero, as masks, the one that ends earliest first."""
    count = len(vectors)
    # Each vector carries its own index along, so one that cancels leaves its subset behind.
    basis: Basis = {}
    insert((vector << count | 1 << i for i, vector in enumerate(vectors)), basis)
    return sorted(word for top, word in basis.items() if top <= count)


def set_bits(word: int) -> tuple[int, ...]:
    return tuple(i for i in range(word.bit_length()) if word >> i & 1)
