"""Rows that a device sends again and again."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from blindrx.coding.layer import Packet

_DOUBTFUL = 0.5
"""A width that lies halfway from its nominal one to the decision."""


def voted(rows: Sequence[Packet]) -> list[Packet]:
    """Doubtful bits take the sum over the rows that agree in all clear bits.

    Clear bits are never outvoted, since repeats may differ in a counter or a flag.
    """
    by_length = defaultdict(list)
    for row in rows:
        by_length[len(row.soft)].append(row.soft)
    stacks = {length: np.stack(alike) for length, alike in by_length.items()}
    results = []
    for row in rows:
        if (doubtful := np.abs(row.soft) < _DOUBTFUL).any():
            others = stacks[len(row.soft)]
            repeats = others[~((others * row.soft < 0) & (np.abs(others) >= _DOUBTFUL) & ~doubtful).any(axis=1)]
            row = replace(row, soft=np.where(doubtful, repeats.mean(axis=0), row.soft))
        results.append(row)
    return results


def distinct(rows: Sequence[Packet]) -> list[tuple[Packet, int]]:
    """The first of each and its count, the commonest first. A piece of a commoner row is left out."""
    counts = Counter(row.bits.tobytes() for row in rows)
    firsts = {row.bits.tobytes(): row for row in reversed(rows)}
    repeated = [(bits, count) for bits, count in counts.most_common(64) if count > 1]
    whole = [bits for bits in counts if not any(bits in other and n > counts[bits] for other, n in repeated)]
    return [(firsts[bits], counts[bits]) for bits in sorted(whole, key=lambda bits: (-counts[bits], -len(bits)))]
