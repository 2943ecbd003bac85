"""Reed-Solomon encoding and errors-and-erasures decoding over GF(2^m), for m up to 8.

A word's first symbol is its highest power and its parity comes last. Shortening drops leading zeros.
"""

import math
from functools import cache, lru_cache

import numpy as np

from blindrx.arrays import Array
from blindrx.jit import kernel

_LOG_OF_ZERO = 512
"""Beyond any sum of two real logarithms, where the table of powers holds zeros. Products then need no test."""
_NO_ERASURES = np.zeros(0, np.int64)


def field_powers(field: int) -> list[int]:
    """All the powers of x modulo a primitive polynomial."""
    powers = [1]
    while len(powers) < 2 ** (field.bit_length() - 1) - 1:
        powers.append(min(powers[-1] << 1, powers[-1] << 1 ^ field))
    if len({*powers} - {0}) < len(powers) or not field & 1:
        raise ValueError(f"the `field` polynomial {field:#x} is not primitive")
    return powers


class Codec:
    """The code whose roots are alpha^(step·(first_root + i)) for i below `parity`, with alpha = x modulo `field`.

    >>> codec = Codec(0x11D, 0, 1, 10)  # A QR code of version 1-M that says 01234567, from ISO/IEC 18004.
    >>> data = np.frombuffer(bytes.fromhex("10200c566180ec11ec11ec11ec11ec11"), np.uint8)
    >>> codec.encode(data)[16:].tobytes().hex()
    'a524d4c1ed36c7872c55'
    """

    def __init__(self, field: int, first_root: int, step: int, parity: int) -> None:
        self.width = field.bit_length() - 1
        self.longest = order = (1 << self.width) - 1
        self.parity, self._first = parity, first_root % order
        powers = field_powers(field)
        if math.gcd(step, order) != 1 or parity >= order:
            raise ValueError(f"the `step` must share no factor with {order}, and the `parity` must be less than that")
        # Logarithms are to the base alpha^step, which makes the roots consecutive powers.
        self._exp = np.zeros(2 * _LOG_OF_ZERO + 1, np.int64)
        self._exp[: 2 * order] = np.array(powers)[step * np.arange(2 * order) % order]
        self._log = np.full(256, _LOG_OF_ZERO)
        self._log[self._exp[:order]] = np.arange(order)
        roots = (self._first + np.arange(parity)) % order
        self._times_root = self._exp[roots[:, None] + self._log].astype(np.uint8)

    def encode(self, data: Array) -> Array:
        """The parity symbols are erasures to be filled in."""
        word = np.concatenate([data, np.zeros(self.parity, np.uint8)]).astype(np.uint8)
        self.correct(word, np.arange(len(data), len(word)))
        return word

    def correct(self, word: Array, erased: Array = _NO_ERASURES) -> int:
        """Correct a contiguous uint8 word in place. Gives the errors outside `erased`, or -1 if it cannot."""
        return _correct(word, erased, self._times_root, self._log, self._exp, self._first, self.longest)

    def errors_by_length(self, symbols: Array, tried: Array) -> Array:
        """For each of these rising lengths, the fewest errors that could make so much of `symbols` a code word."""
        errors = np.empty(len(tried), np.int64)
        _complexities(symbols, tried, self._times_root, self._log, self._exp, self.longest, errors)
        return errors

    def evidence(self, length: int, errors: int, erasures: int = 0) -> float:
        """-log2 of the chance that a random word lies this close to a code word."""
        return self.width * (self.parity - erasures) - _log_volume(length - erasures, errors, self.longest)


codec_for = lru_cache(64)(Codec)


@cache
def _log_volume(length: int, errors: int, values: int) -> float:
    return math.log2(sum(math.comb(length, count) * values**count for count in range(errors + 1)))


@kernel
def _take_in(syndromes: Array, symbols: Array, times_root: Array) -> None:
    """Horner's rule at every root."""
    for symbol in symbols:
        for j in range(len(syndromes)):
            syndromes[j] = times_root[j, syndromes[j]] ^ symbol


@kernel
def _locator(syndromes: Array, erasures: int, log: Array, exp: Array, order: int, current: Array) -> int:
    """Berlekamp and Massey's algorithm. `current` grows from the erasure locator into the errata locator.

    Gives the length of its register.
    """
    count = len(syndromes)
    earlier, spare = current.copy(), current.copy()
    size, earlier_size, last, gap = erasures, erasures, 1, 1
    for n in range(erasures, count):
        miss = 0
        for i in range(min(size, n) + 1):
            miss ^= exp[log[current[i]] + log[syndromes[n - i]]]
        if miss:
            for i in range(size + 1):
                spare[i] = current[i]
            factor = (log[miss] - log[last] + order) % order
            for i in range(min(earlier_size, count - gap) + 1):
                current[i + gap] ^= exp[factor + log[earlier[i]]]
            if 2 * size <= n + erasures:
                for i in range(size + 1):
                    earlier[i] = spare[i]
                size, earlier_size, last, gap = n + 1 + erasures - size, size, miss, 0
        gap += 1
    return size


@kernel
def _complexities(
    symbols: Array, tried: Array, times_root: Array, log: Array, exp: Array, order: int, out: Array
) -> None:
    syndromes, done = np.zeros(len(times_root), np.uint8), 0
    for index in range(len(tried)):
        _take_in(syndromes, symbols[done : tried[index]], times_root)
        locator = np.zeros(len(syndromes) + 1, np.int64)
        locator[0], done = 1, tried[index]
        out[index] = _locator(syndromes, np.int64(0), log, exp, order, locator)  # type: ignore[arg-type]


@kernel
def _value(polynomial: Array, power: int, log: Array, exp: Array) -> int:
    """At the field's element with this logarithm. The lowest coefficient comes first."""
    total = 0
    for i in range(len(polynomial) - 1, -1, -1):
        total = exp[log[total] + power] ^ polynomial[i]
    return total


@kernel
def _correct(word: Array, erased: Array, times_root: Array, log: Array, exp: Array, first: int, order: int) -> int:
    """Chien's search for the places, and Forney's formula for the values."""
    count, length = len(times_root), len(word)
    syndromes = np.zeros(count, np.uint8)
    _take_in(syndromes, word, times_root)
    locator = np.zeros(count + 1, np.int64)
    locator[0] = 1
    for place in erased:
        for i in range(count, 0, -1):
            locator[i] ^= exp[log[locator[i - 1]] + length - 1 - place]
    size = _locator(syndromes, len(erased), log, exp, order, locator)
    if 2 * size - len(erased) > count:
        return -1
    powers, found = np.empty(length, np.int64), 0
    for power in range(length if size else 0):
        powers[found] = power
        found += _value(locator[: size + 1], order - power, log, exp) == 0
    if found != size:
        return -1
    evaluator, derivative = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for i in range(size):
        derivative[i] = locator[i + 1] * (1 - i % 2)
        for j in range(i + 1):
            evaluator[i] ^= exp[log[locator[j]] + log[syndromes[i - j]]]
    for power in powers[:size]:
        above, below = _value(evaluator, order - power, log, exp), _value(derivative, order - power, log, exp)
        word[length - 1 - power] ^= exp[log[above] + (power * (1 - first) - log[below]) % order]
    return size - len(erased)
