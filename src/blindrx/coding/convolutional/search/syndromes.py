"""Which proposed parity checks really hold, and at which phase."""

from dataclasses import dataclass

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.checks import check_products
from blindrx.coding.gf2 import set_bits
from blindrx.dsp.segmentation import best_regimes, runs

STRONG = 5.5
"""Standard deviations that chance does not reach among a million masks."""
_WEAK = 3.5


@dataclass(frozen=True)
class Syndromes:
    """Checks, shifted to their phases, with their significance in standard deviations. Strongest first."""

    significance: dict[int, float]
    region: slice
    """Where the strongest holds at one phase. It begins at a multiple of the period."""

    @property
    def strong(self) -> list[int]:
        return [check for check, z in self.significance.items() if z > STRONG]

    @property
    def weak(self) -> list[int]:
        return [check for check, z in self.significance.items() if z <= STRONG]


def syndromes(t: Array, masks: list[int], period: int) -> Syndromes:
    """Phases are comparable only within one packet, so all masks are judged where the best one holds."""
    tables = {mask: by_phase(t, mask, period) for mask in masks if mask.bit_length() + 8 * period < len(t)}
    lead, rows = 0.0, slice(0, None)
    for mask, table in tables.items():
        for stretch in _stretches(table):
            # A mask was fitted to as many rows as it has bits, and those prove nothing.
            z = _significance(table[stretch])
            if (merit := z.max() ** 2 - (mask.bit_length() if stretch.stop else 0)) > lead and _has_phase(z):
                lead, rows = merit, stretch
    found: dict[int, float] = {}
    for mask, table in tables.items():
        z = _significance(table[rows])
        if _has_phase(z):
            found |= {mask << int(phase): float(z[phase]) for phase in np.flatnonzero(z > max(_WEAK, z.max() / 2))}
    region = slice(rows.start * period, rows.stop and rows.stop * period + max(masks).bit_length())
    return Syndromes(dict(sorted(found.items(), key=lambda item: -item[1])), region)


def by_phase(t: Array, mask: int, period: int) -> Array:
    """The product of the expectations under a mask, (periods, phases)."""
    products = check_products(t, set_bits(mask))
    return products[: len(products) // period * period].reshape(-1, period)


def _significance(table: Array) -> Array:
    return np.asarray(np.abs(np.einsum("ij->j", table)) / np.sqrt(np.einsum("ij,ij->j", table, table) + 1e-30))


def _has_phase(z: Array) -> bool:
    """What holds at every phase belongs to an idle pattern or a scrambler, not to a code."""
    return bool(z.min() < 0.3 * z.max() + 1)


def _stretches(table: Array) -> list[slice]:
    """The whole stream, and the best stretch in which the check keeps one phase and sign."""
    blocks = table[: len(table) // 8 * 8].reshape(-1, 8, table.shape[1])
    sums, energies = np.einsum("ijk->ki", blocks), np.einsum("ijk,ijk->ki", blocks, blocks)
    gains = np.concatenate([sums - energies / 2, -sums - energies / 2])
    path, _ = best_regimes(gains, 10)
    best = max(runs(path), key=lambda run: gains[path[run[0]], run[0] : run[1]].sum(), default=None)
    return [slice(0, None), *([] if best is None else [slice(8 * best[0], 8 * best[1])])]
