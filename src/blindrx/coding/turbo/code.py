"""The turbo code's structure: two recursive encoders of 16 states, an interleaver, and the outputs that are sent."""

from functools import cache, lru_cache
from typing import Literal, get_args

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.jit import kernel

Rate = Literal["1/2", "1/3", "1/4", "1/6"]
DataBits = Literal[1784, 3568, 7136, 8920]
RATES: tuple[Rate, ...] = get_args(Rate)
SIZES: tuple[DataBits, ...] = get_args(DataBits)
GENERATORS = (0b10011, 0b11011, 0b10101, 0b11111)
"""On the register's input and its four cells. The first is also the feedback, so output 0 is the data."""
TAIL = 4
OUTPUTS = np.array([[(register & g).bit_count() % 2 for g in GENERATORS] for register in range(32)], np.uint8)
_SENT = {"1/2": "0a 1a 0a 1b", "1/3": "0a 1a 1b", "1/4": "0a 2a 3a 1b", "1/6": "0a 1a 2a 3a 1b 3b"}
"""Output and encoder, over one step or two."""


def bits_per_step(rate: Rate) -> int:
    return int(rate[2])


def word_length(data_bits: int, rate: Rate) -> int:
    return (data_bits + TAIL) * bits_per_step(rate)


@cache
def permutation(data_bits: int) -> Array:
    """Which data bit the second encoder reads at each step.

    >>> permutation(1784)[:4].tolist()
    [3, 170, 299, 466]
    """
    columns = data_bits // 8
    pair, m = np.divmod(np.arange(data_bits), 2)
    i, j = np.divmod(pair, columns)
    t = (19 * i + 1) % 4
    return np.asarray(8 * ((np.array([31, 37, 43, 47])[t] * j + 21 * m) % columns) + 2 * t + 1 - m)


@lru_cache(32)
def places(data_bits: int, rate: Rate) -> Array:
    """(encoder, step, output): where in the word each is sent, or -1. Both encoders have the data as output 0."""
    pattern, at = _SENT[rate].split(), np.arange(word_length(data_bits, rate))
    result = np.full((2, data_bits + TAIL, len(GENERATORS)), -1)
    for index, (output, encoder) in enumerate(map(tuple, pattern)):
        own = at[index :: len(pattern)]
        result["ab".index(encoder), own // bits_per_step(rate), int(output)] = own
    result[1, :data_bits, 0] = result[0, permutation(data_bits), 0]
    return result


def first_encoder(rate: Rate) -> ConvolutionalCode:
    """The feedforward code with the same words as what is sent of the first encoder."""
    sent = places(SIZES[0], rate)[0, 0] >= 0
    generators = ",".join(f"{g:o}" for g, used in zip(GENERATORS, sent, strict=True) if used)
    return ConvolutionalCode.parse(generators + ":1110" * (rate == "1/2"))


def encode(data: Array, rate: Rate) -> Array:
    """(words, data bits) to (words, length)."""
    where, size = places(data.shape[1], rate), data.shape[1]
    words = np.zeros((len(data), word_length(size, rate) + 1), np.uint8)
    for bits, word in zip(data, words, strict=True):
        _run_encoder(bits[permutation(size)], where[1], OUTPUTS, word)
        _run_encoder(np.ascontiguousarray(bits), where[0], OUTPUTS, word)
    return words[:, :-1]


@kernel
def _run_encoder(data: Bits, where: Array, outputs: Array, word: Bits) -> None:
    """What is not sent lands on the last, spare bit. In the tail the register takes in zeros."""
    state = 0
    for step in range(len(where)):
        register = state | (data[step] ^ outputs[state, 0]) << TAIL if step < len(data) else state
        for output in range(where.shape[1]):
            word[where[step, output]] = outputs[register, output]
        state = register >> 1
