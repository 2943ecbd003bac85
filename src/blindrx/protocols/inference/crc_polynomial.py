"""The polynomial of an unknown CRC, from packets of one length.

The XOR of two packets has lost the CRC's start value, its final XOR and any additive scrambler, and is a multiple
of the polynomial. So the polynomial divides the greatest common divisor of such differences.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from blindrx.arrays import Array
from blindrx.coding import gf2
from blindrx.jit import kernel
from blindrx.protocols.inference.algebra import as_integer, divide, gcd

NARROWEST, WIDEST = 8, 32
_ORDERS = tuple(product((0, 1), (0, 2, 4, 3)))
"""Whether each byte is taken from its last bit, and how many bytes at the end are taken last first."""
_LEAST_DATA = 16


class Divisor(NamedTuple):
    polynomial: int
    """With its highest term."""
    end: int
    reflected: bool
    swapped: bool
    """Whether the CRC's bytes are sent in the opposite order to its bits."""
    spare_packets: int
    """How many independent differences it divides, beyond the one that could have been its own."""
    evidence: float
    """In bits, net of the choice of those among all the packets."""


def order_count(effort: int) -> int:
    return len(_orders(effort))


def _orders(effort: int) -> Array:
    return np.array([order for order in _ORDERS if effort > 1 or order[1] != 3])


def common_divisors(bits: Array, rooms: Array, first: int, ends: Array, effort: int) -> Iterator[Divisor]:
    """For (packets, bits), counted from the column `first`. Three packets screen each end, and all of them judge it."""
    orders, seen = _orders(effort), set()
    for triple in ([0, 1, 2], [3, 4, 5])[: len(bits) // 3]:
        differences, degrees = bits[triple[1:]] ^ bits[triple[0]], np.empty((len(ends), len(orders)), np.int64)
        differences[:, :first] = 0
        _gcd_degrees(differences, ends, orders, degrees)
        # Identical stretches leave divisors of any degree, and so does a lone counter.
        for end, order in np.argwhere((degrees >= NARROWEST) & (degrees <= WIDEST + 12)).tolist()[-96:]:
            reaching = bits[(rooms >= ends[end]) | (np.arange(len(bits)) <= triple[-1])]
            found = _judged(reaching, triple, first, int(ends[end]), *orders[order].tolist())
            if found and found not in seen and 2 * found.spare_packets + 4 >= min(len(reaching), 12):
                seen.add(found)
                yield found
        if any(found.spare_packets > 2 for found in seen):
            return


def _judged(bits: Array, triple: list[int], first: int, end: int, reflected: int, swapped: int) -> Divisor | None:
    differences = np.pad(bits[:16, first:end] ^ bits[triple[0], first:end], ((0, 0), (-(end - first) % 8, 0)))
    data = np.packbits(differences, axis=1, bitorder="little" if reflected else "big")
    data[:, data.shape[1] - swapped :] = data[:, data.shape[1] - swapped :][:, ::-1].copy()
    words = [as_integer(np.unpackbits(row)) for row in data]
    common, passed, failures = gcd(words[triple[1]], words[triple[2]]), gf2.Basis(), 0
    common //= common & -common
    for word in filter(None, words):
        if (narrower := gcd(common, divide(word, common)[1])) >> NARROWEST:
            common = narrower
            gf2.insert([word], passed)
        elif (failures := failures + 1) > len(passed) + 1:
            return None
    # Few differences share a small factor by chance.
    degree = common.bit_length() - 1
    wanted = 8 * swapped or (degree // 8 * 8 if len(passed) < 6 else degree)
    extras = range(1 << degree - wanted, 2 << degree - wanted) if 0 <= degree - wanted < 8 else ()
    polynomial = next((parts[0] for extra in extras if not (parts := divide(common, extra))[1]), 0)
    if not polynomial or wanted > WIDEST or (reflected and wanted % 8) or end - wanted < _LEAST_DATA:
        return None
    # Bits that hardly change are no check, whatever divides them.
    varying = np.count_nonzero(differences[:, -wanted:].any(axis=0)) + wanted / 2 ** len(passed)
    evidence = min(wanted, varying + 1) * (len(passed) - 1) - 2 * math.log2(math.comb(len(words), failures))
    return Divisor(polynomial, end, bool(reflected), bool(swapped), len(passed) - 1, evidence)


@kernel
def _degree(limbs: Array, degree: int) -> int:
    """The highest bit that is set at or below `degree`, or -1."""
    while degree >= 0 and not limbs[degree >> 6] >> np.uint64(degree & 63) & np.uint64(1):
        degree -= 1
    return degree


@kernel
def _gcd_degrees(differences: Array, ends: Array, orders: Array, degrees: Array) -> None:
    """Euclid's algorithm for each end and order. Factors of x do not count."""
    pair = np.empty((2, differences.shape[1] // 64 + 3), np.uint64)
    for e in range(len(ends)):
        end = ends[e]
        for o in range(len(orders)):
            pair[:] = 0
            for which in range(2):
                for power in range(end):
                    place = power ^ 7 * orders[o, 0]
                    if place < 8 * orders[o, 1]:
                        place = 8 * (orders[o, 1] - 1 - (place >> 3)) + (place & 7)
                    pair[which, place >> 6] |= np.uint64(differences[which, end - 1 - power]) << np.uint64(place & 63)
            a, high, low = 0, _degree(pair[0], end + 32), _degree(pair[1], end + 32)
            while low >= 0:
                while high >= low:
                    whole, part, carry = (high - low) >> 6, np.uint64((high - low) & 63), np.uint64(0)
                    for i in range((low >> 6) + 2):
                        limb = pair[1 - a, i]
                        pair[a, i + whole] ^= limb << part | carry
                        carry = limb >> np.uint64(1) >> np.uint64(63) - part
                    high = _degree(pair[a], high)
                a, high, low = 1 - a, low, high
            zeros = 0
            while zeros < high and not pair[a, zeros >> 6] >> np.uint64(zeros & 63) & np.uint64(1):
                zeros += 1
            degrees[e, o] = high - zeros
