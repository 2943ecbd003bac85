"""From parity checks to the shortest encoders that obey them.

A check is a mask over the stream, with bit 0 at a position that is a multiple of the period.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from blindrx.coding import gf2
from blindrx.coding.convolutional.checks import check_products, parity_checks
from blindrx.coding.convolutional.code import MAX_CONSTRAINT_LENGTH, ConvolutionalCode

SHORTEST = 3
"""Anything with less memory is a line code."""
MOST_OUTPUTS = 6


def independent_checks(checks: Sequence[int], period: int) -> list[int]:
    """The shortest checks that imply all of these: one for each place in the period where a check can end."""
    width = max(checks, default=0).bit_length() + 4 * period
    basis: gf2.Basis = {}
    gf2.insert((check << s for check in checks for s in range(0, width - check.bit_length() + 1, period)), basis)
    shortest = {top % period: word for top, word in sorted(basis.items(), reverse=True)}
    return sorted(shortest.values())


def degree(check: int, period: int) -> int:
    """How many periods a check reaches back: the memory that it needs."""
    return (check.bit_length() - (check & -check).bit_length()) // period


def encoders(checks: Sequence[int], period: int) -> list[ConvolutionalCode]:
    """The shortest forms of the code with these independent checks: rate 1/n, or a punctured rate 1/2."""
    if len(checks) == period - 1 and period <= MOST_OUTPUTS:
        masks, outputs, longest = ["1" * period], period, MAX_CONSTRAINT_LENGTH
    elif len(checks) == 1:
        # One step sends both outputs, and each of the others sends one.
        masks, outputs = ["11" + "".join(rest) for rest in product(("10", "01"), repeat=period - 2)], 2
        longest = min(degree(checks[0], period) + 2, MAX_CONSTRAINT_LENGTH)
    else:
        return []
    found = {code for mask in masks for code in _solutions(checks, mask, outputs, longest)}
    ranked = sorted(found, key=lambda code: (code.constraint_length, -end_taps(code), str(code)))
    sound = [c for c in ranked if c.constraint_length == ranked[0].constraint_length and not c.is_catastrophic]
    # Unpunctured forms of one code differ only in where a step begins, and give the same data.
    return [c for c in sound if end_taps(c) == end_taps(sound[0])][: 3 if len(masks) > 1 else 1]


def end_taps(code: ConvolutionalCode) -> int:
    """How many generators have the newest tap, plus how many have the oldest. Good codes have all."""
    return sum((g >> (code.constraint_length - 1)) + (g & 1) for g in code.generators)


def shortest_half_rate(first: int, second: int) -> ConvolutionalCode | None:
    """The rate-1/2 code with these generators, whose newest bit is their lowest."""
    length = max(first, second).bit_length()
    check = sum(((second >> d & 1) | (first >> d & 1) << 1) << 2 * (length - 1 - d) for d in range(length))
    return next(iter(encoders([check], 2)), None)


def same_code(one: ConvolutionalCode, other: ConvolutionalCode) -> bool:
    """Whether two encoders emit the same sequences, whatever their form."""
    if one.rate != other.rate:
        return False
    t = 1.0 - 2 * other.with_inversion(0).encode(np.random.default_rng(0).integers(2, size=600))
    products, period = [check_products(t, taps) for taps in parity_checks(one)], one.trellis.period
    return any(all((p[phase::period] > 0).all() for p in products) for phase in range(period))


def _solutions(checks: Sequence[int], mask: str, outputs: int, longest: int) -> Iterator[ConvolutionalCode]:
    """For each alignment of the mask, the generators that end earliest among those that obey the checks.

    A data bit's contribution to a check is linear in the generators' taps, and has to be zero.
    """
    kept = [i for i, c in enumerate(mask) if c == "1"]
    taps = [gf2.set_bits(check) for check in checks]
    room = (max(checks).bit_length() // len(kept) + 2) * len(mask) // outputs + longest
    for offset in range(len(kept)):
        steps = [0] * outputs
        for number, positions in enumerate(taps):
            for position in positions:
                periods, rest = divmod(position + offset, len(kept))
                step, output = divmod(periods * len(mask) + kept[rest], outputs)
                steps[output] |= 1 << (step + number * room)
        for solution in gf2.dependencies([word << (longest - 1 - d) for d in range(longest) for word in steps])[:1]:
            length = -(-solution.bit_length() // outputs)
            generators = [
                sum((solution >> (d * outputs + j) & 1) << (length - 1 - d) for d in range(length))
                for j in range(outputs)
            ]
            # A long register with hardly any taps is a scrambler's or an interleaver's trace, and corrects nothing.
            if (
                min(generators)
                and max(generators).bit_length() >= SHORTEST
                and solution.bit_count() >= min(length + 1, 5)
            ):
                yield ConvolutionalCode(generators, mask)
