"""What real bits do with no layer at all: idle patterns, text and fixed fields. An inferred layer has to beat them."""

import numpy as np
from scipy.special import gammaln

from blindrx.arrays import Array, Bits, SoftBits
from blindrx.coding.layer import filler, rows
from blindrx.jit import kernel

_IDLE_PERIODS, _IDLE_WINDOW, _IDLE_SHARE = (16, 24), 64, 0.88
"""Random bits repeat in that share of a window once in 10^9 times."""
_CHUNK = 512
_PLAIN_SHARE = 0.15
"""Of the bits, saved by compression. Text and telemetry save over 0.3."""
_CONTEXTS = ((8, ()), (8, (1, 2, 3, 4, 5, 6, 7, 8)), (1, tuple(range(1, 13))), (8, (1, 2, 8, 16, 24, 32)))
"""Each is a period, and the lags of the earlier bits that predict the next."""
_USUAL_BYTES = (
    0.4 * (np.arange(256) == 0)
    + 0.1 * (np.arange(256) == 255)
    + 0.3 / 15 * (np.abs(np.arange(256) - 8) < 8)
    + 0.2 / 95 * (np.abs(np.arange(256) - 79) < 48)
)
"""Zeros, ones, small numbers and ASCII."""


def idle(bits: Bits) -> Array:
    """For each bit, whether it lies in a pattern whose period divides 16 or 24."""
    mask = np.zeros(len(bits), bool)
    for period in _IDLE_PERIODS:
        totals = np.cumsum(bits[period:] == bits[:-period], dtype=np.int32)
        starts = np.flatnonzero(totals[_IDLE_WINDOW:] - totals[:-_IDLE_WINDOW] > _IDLE_SHARE * _IDLE_WINDOW)
        marks = np.zeros(len(bits) + 2, np.int32)
        marks[starts] += 1
        marks[starts + _IDLE_WINDOW + period] -= 1
        mask |= np.cumsum(marks)[: len(bits)] > 0
    return mask


def without_idle(soft: SoftBits) -> Bits:
    """Hard bits, with random ones in place of idle patterns and erasures, which pass any number of parity checks."""
    bits = (soft < 0).view(np.uint8)
    return np.where(idle(bits) | (soft == 0), filler(len(bits)), bits)


def clearest(soft: SoftBits, count: int) -> slice:
    """So many bits in a row, whose magnitudes are steadiest and whose signs change most like data."""
    if len(soft) <= count + _CHUNK:
        return slice(0, len(soft))
    chunks = rows(soft, _CHUNK)
    steadiness = np.abs(chunks).mean(axis=1) ** 2 / (np.square(chunks, dtype=np.float64).mean(axis=1) + 1e-30)
    repetition = np.abs(2 * ((chunks[:, 16:] < 0) == (chunks[:, :-16] < 0)).mean(axis=1) - 1)
    totals = np.cumsum(np.append(0, (steadiness - 0.6) * (1 - repetition)))
    first = _CHUNK * int((totals[count // _CHUNK :] - totals[: -(count // _CHUNK)]).argmax())
    return slice(first, first + count)


def compressibility(bits: Bits, counted: Array, models: int = len(_CONTEXTS)) -> float:
    """The bits that the best of a few context models saves on the `counted` ones, learning as it goes.

    The code lengths are those of Krichevsky and Trofimov's estimator.
    """
    best, places = 0.0, np.flatnonzero(counted[32:]) + 32
    for period, lags in _CONTEXTS[:models]:
        contexts = np.arange(len(bits)) % period
        for lag in (*lags, 0):
            contexts = contexts << 1 | np.roll(bits, lag)
        counts = rows(np.bincount(contexts[places], minlength=period << len(lags) + 1), 2)
        nats = gammaln(counts.sum(axis=1) + 1) - gammaln(counts + 0.5).sum(axis=1) + np.log(np.pi)
        best = max(best, len(places) - nats.sum() / np.log(2))
    return float(best)


def is_plain(soft: SoftBits) -> bool:
    """Whether it is text or telemetry as it stands. Scrambled and interleaved codes look random."""
    bits = (soft[clearest(soft, 2**14)] < 0).view(np.uint8)
    counted = ~idle(bits)
    return bool(compressibility(bits, counted) > _PLAIN_SHARE * np.count_nonzero(counted))


def plainness(packets: Array) -> Array:
    """For each row of bytes, log2 of how much likelier its start is as plain data than as random bytes."""
    gains = np.empty(len(packets))
    _plainness(np.ascontiguousarray(packets), _USUAL_BYTES, gains)
    return gains


@kernel
def _plainness(packets: Array, usual: Array, gains: Array) -> None:
    """A byte is random, one of the usual ones, or one that came before. The packet may end anywhere."""
    for index in range(len(packets)):
        counts, ratio, gain, best = np.zeros(256), 1.0, 0.0, 0.0
        for seen, value in enumerate(packets[index]):
            ratio *= 0.6 + 256 * (0.25 * usual[value] + 0.15 * (counts[value] + 1 / 256) / (seen + 1))
            counts[value] += 1
            if seen % 4 == 3:
                gain, ratio = gain + np.log2(ratio), 1.0
                best = max(best, gain - 2)
        gains[index] = best
