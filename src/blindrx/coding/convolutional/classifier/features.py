"""A network's input: 256 numbers for each frame, statistics first and soft bits after them.

Trained models depend on these definitions. A changed definition needs a new name.
"""

from functools import cache

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.checks import check_products, parity_checks
from blindrx.coding.convolutional.classifier.table import FRAME_BITS, CodeTable
from blindrx.coding.reliability import expectations, likeliest_esn0_db, unit_power
from blindrx.errors import InputError

INPUTS = ("raw", "paper", "syndrome")
_BATCH = 256


def network_input(frames: Array, kind: str, table: CodeTable) -> Array:
    """(N, 256) soft bits of any scale to (N, 256) float32 input of a kind in `INPUTS`."""
    if kind not in INPUTS:
        raise InputError(f"unknown input {kind!r}; choose from {', '.join(INPUTS)}")
    result = np.empty((len(frames), FRAME_BITS), np.float32)
    for start in range(0, len(frames), _BATCH):
        unit = unit_power(frames[start : start + _BATCH])
        if kind != "raw":
            leading = paper_statistics(unit) if kind == "paper" else syndrome_statistics(unit, table)
            unit = np.concatenate([leading, unit], axis=1)
        result[start : start + _BATCH] = unit[:, :FRAME_BITS]
    return result


def paper_statistics(frames: Array) -> Array:
    """The 26 statistics of the paper's section 3.2, (N, 26).

    Autocorrelation at lags 1 to 9 and its 8 differences. Then, of the Walsh-Hadamard spectrum: mean,
    standard deviation, maximum, minimum, both quartiles, L1 and L2 norm, and the share of energy in the
    upper half of the sequencies.
    """
    lags = np.stack([(frames[:, lag:] * frames[:, :-lag]).mean(axis=1) for lag in range(1, 10)], axis=1)
    spectrum = frames @ _walsh_matrix()
    energy = np.square(spectrum)
    total = energy.sum(axis=1)
    return np.column_stack(
        [
            lags,
            np.diff(lags, axis=1),
            spectrum.mean(axis=1),
            spectrum.std(axis=1),
            spectrum.max(axis=1),
            spectrum.min(axis=1),
            *np.quantile(spectrum, [0.25, 0.75], axis=1),
            np.abs(spectrum).sum(axis=1),
            np.sqrt(total),
            energy[:, FRAME_BITS // 2 :].sum(axis=1) / np.maximum(total, 1e-12),
        ]
    )


def syndrome_statistics(frames: Array, table: CodeTable) -> Array:
    """How well each code's parity checks hold at their best alignment, (N, codes).

    Every check adds log(1 + 0.9·product of its expectations). The sum spans a fraction of a nat in noise
    to a hundred in a clean frame, so asinh compresses it.
    """
    # Below -4 dB the magnitudes hardly tell the SNR, and a guess of "pure noise" would hide any code.
    t = np.ascontiguousarray(expectations(frames.T, np.maximum(likeliest_esn0_db(frames), -4)))
    result = np.empty((len(frames), len(table.codes)), np.float32)
    for column, code in enumerate(table.codes):
        period = code.trellis.period
        sums = np.zeros((period, len(frames)), np.float32)
        for taps in parity_checks(code):
            terms = np.log(1 + np.float32(0.9) * check_products(t, taps))
            for alignment in range(period):
                sums[alignment] += terms[alignment::period].sum(axis=0)
        result[:, column] = np.arcsinh(sums.max(axis=0))
    return result


@cache
def _walsh_matrix() -> Array:
    """Orthonormal Walsh functions as columns, in order of their number of sign changes."""
    index = np.arange(FRAME_BITS)
    hadamard = 1 - 2.0 * (np.bitwise_count(index[:, None] & index) & 1)
    order = np.argsort(np.count_nonzero(np.diff(hadamard, axis=0), axis=0))
    return np.asarray(hadamard[:, order] / np.sqrt(FRAME_BITS), np.float32)
