"""Systematic encoding from the parity-check matrix alone, by Richardson and Urbanke's triangulation.

A check with one unknown bit gives that bit. Where there is none, a bit is set free. The few checks that are left
over then fix the free bits.
"""

from functools import lru_cache

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding import gf2
from blindrx.coding.layer import DoesNotFit
from blindrx.coding.ldpc.matrix import CheckMatrix
from blindrx.jit import kernel


def completed(matrix: CheckMatrix, data: Bits) -> Bits:
    """A code word that begins with `data`."""
    steps, free, basis = _plan(matrix, len(data))
    word = np.zeros((matrix.length, 1), np.uint8)
    word[: len(data), 0] = data
    _substitute(matrix.starts, matrix.columns, steps, word)
    # Each vector of the basis carries in its lowest bits the free bits that make it.
    rest = gf2.reduce(_as_integer(matrix.syndromes(word)) << len(free), basis)
    if rest >> len(free):
        raise DoesNotFit
    word[free[list(gf2.set_bits(rest))]] = 1
    _substitute(matrix.starts, matrix.columns, steps, word)
    return word.ravel()


def _as_integer(bits: Array) -> int:
    return int.from_bytes(np.packbits(bits.ravel()).tobytes())


@lru_cache(4)
def _plan(matrix: CheckMatrix, known: int) -> tuple[Array, Array, gf2.Basis]:
    """(check, bit) in the order of solving, the free bits, and what those add to the syndrome."""
    unknown = [{bit for bit in row.tolist() if bit >= known} for row in np.split(matrix.columns, matrix.starts[1:-1])]
    checks_of: dict[int, list[int]] = {}
    for check, bits in enumerate(unknown):
        for bit in bits:
            checks_of.setdefault(bit, []).append(check)
    counts, steps, free = np.array([len(bits) or matrix.length for bits in unknown]), [], []
    ready = np.flatnonzero(counts == 1).tolist()
    while checks_of:
        if not unknown[check := ready.pop() if ready else int(counts.argmin())]:
            continue
        bit = max(unknown[check], key=lambda bit: len(checks_of[bit]))
        if len(unknown[check]) == 1:
            steps.append((check, bit))
        else:
            free.append(bit)
        for other in checks_of.pop(bit):
            unknown[other].remove(bit)
            counts[other] = len(unknown[other]) or matrix.length
            ready += [other] * (len(unknown[other]) == 1)
    order, words = np.array(steps, np.int64).reshape(-1, 2), np.zeros((matrix.length, -(-len(free) // 8)), np.uint8)
    words[free] = np.packbits(np.eye(len(free), dtype=np.uint8), axis=1)
    _substitute(matrix.starts, matrix.columns, order, words)
    effects, basis = np.unpackbits(matrix.syndromes(words), axis=1, count=len(free)).T, gf2.Basis()
    gf2.insert((_as_integer(effect) << len(free) | 1 << index for index, effect in enumerate(effects)), basis)
    return order, np.array(free, np.int64), {top: word for top, word in basis.items() if top > len(free)}


@kernel
def _substitute(starts: Array, columns: Array, steps: Array, words: Array) -> None:
    for step in range(len(steps)):
        check, bit = steps[step, 0], steps[step, 1]
        for lane in range(words.shape[1]):
            total = words[bit, lane]
            for edge in range(starts[check], starts[check + 1]):
                total ^= words[columns[edge], lane]
            words[bit, lane] = total
