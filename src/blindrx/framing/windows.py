"""A stream's hard bits as sliding 64-bit words, in which patterns are found by Hamming distance."""

from collections.abc import Callable, Hashable
from typing import TypeVar

import numpy as np

from blindrx.arrays import Array, Bits, SoftBits
from blindrx.coding.layer import Packet
from blindrx.jit import kernel

T = TypeVar("T")


def remembered(stream: Packet, key: Hashable, compute: Callable[[], T]) -> T:
    memo = {} if stream.memo is None else stream.memo
    if key not in memo:
        memo[key] = compute()
    result: T = memo[key]
    return result


def windows(stream: Packet, spacing: int = 1) -> Array:
    """For each bit, the 64 bits at this spacing that end with it, the newest lowest."""

    def compute() -> Array:
        words = np.empty(len(stream.soft), np.uint64)
        _slide(stream.soft, spacing, words)
        return words

    return remembered(stream, spacing, compute)


def sliding_bytes(bits: Array) -> Array:
    """For each bit but the last few, the byte that begins with it."""
    count = (len(bits) - 7) // 8 * 8
    return np.stack([np.packbits(bits[phase:][:count]) for phase in range(8)], axis=1).ravel()


def as_word(bits: Bits) -> np.uint64:
    """The last 64 bits, as a window that ends with them."""
    return np.uint64(int.from_bytes(np.packbits(bits[::-1][:64], bitorder="little").tobytes(), "little"))


def near(words: Array, one: np.uint64, other: np.uint64, mask: np.uint64, most_errors: int) -> Array:
    """The places of the words whose bits under `mask` are this close to either of two patterns."""
    marks = np.empty(len(words), np.bool_)
    _mark_near(words, one, other, mask, np.uint64(most_errors), marks)
    return marks.nonzero()[0]


@kernel
def _slide(soft: SoftBits, spacing: int, words: Array) -> None:
    word = np.uint64(0)
    for i in range(len(soft)):
        if spacing > 1:
            word = words[i - spacing] if i >= spacing else np.uint64(0)
        word = word << np.uint64(1) | np.uint64(soft[i] < 0)
        words[i] = word


@kernel
def weight(word: np.uint64) -> np.uint64:
    """The number of ones, in the form that LLVM turns into its own instruction."""
    word = word - (word >> np.uint64(1) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + (word >> np.uint64(2) & np.uint64(0x3333333333333333))
    word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return word * np.uint64(0x0101010101010101) >> np.uint64(56)


@kernel
def _mark_near(words: Array, one: np.uint64, other: np.uint64, mask: np.uint64, limit: np.uint64, marks: Array) -> None:
    for i in range(len(words)):
        marks[i] = min(weight((words[i] ^ one) & mask), weight((words[i] ^ other) & mask)) <= limit
