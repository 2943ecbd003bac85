"""Scramblers on a whole stream: in front of data that is not random, or in front of a convolutional code.

A self-synchronising scrambler's polynomial, applied to the stream, gives the data. An additive one's sequence shows
wherever the data is biased, and every 2nd or 8th bit of it follows the same polynomial. Behind a code, the parity
checks take the place of the biased data.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from blindrx.arrays import Array, Bits, SoftBits
from blindrx.coding.layer import Packet, signs
from blindrx.dsp.segmentation import best_regimes, runs
from blindrx.framing.line_codes import Manchester
from blindrx.framing.scramblers import AdditiveScrambler, SelfSynchronisingScrambler, multiplied
from blindrx.protocols.inference.alignment import Peeled
from blindrx.protocols.inference.interleavers import Check, standard_checks
from blindrx.protocols.inference.recurrences import Lags, biased_recurrences, sequence_in, sparse_degree
from blindrx.protocols.inference.structure import clearest, compressibility, idle, without_idle
from blindrx.protocols.link import FoundLayer

USUAL = (SelfSynchronisingScrambler((12, 17), name="G3RUH"), SelfSynchronisingScrambler((3, 20), name="V.35"))
POLARITY = "The data has more zeros than ones."
_SEARCHED_BITS = 2**15
_LEAST_GAIN = 40
"""In bits, beyond the cost of the polynomial and the state."""
_ECHO_SHARE = 0.08
_GROUP, _PIECE, _MOST_STATES = 256, 2**13, 16


def find_scrambler(soft: SoftBits, effort: int) -> Peeled | None:
    """It has to make the data clearly plainer than it was. Constant data does not count: it may be padding."""
    part = soft[clearest(soft, _SEARCHED_BITS * effort)]
    bits = (part < 0).view(np.uint8)
    if len(bits) < 1024:
        return None
    masked = without_idle(part)
    layers = [*USUAL, *(self_synchronising(lags) for lags, _ in biased_recurrences(masked, 8, 1, effort))]
    options: list[tuple[Bits, SelfSynchronisingScrambler | Lags]] = [
        ((multiplied(part, layer.lags, False) < 0).view(np.uint8), layer) for layer in dict.fromkeys(layers)
    ]
    for lags, phase in biased_recurrences(masked, 8, 8, effort):
        is_new = all(lags != known for _, known in options)
        if is_new and (sequence := sequence_in(bits, lags, (0,), 8, phase, 0, len(bits))) is not None:
            options.append((bits ^ sequence, lags))
    options = [(plain, way) for plain, way in options if isinstance(way, tuple) or not _echoes(plain, way.lags[-1])]
    gains = [_gain(bits, plain) - 2 * sparse_degree(effort) for plain, _ in options]
    if max(gains, default=0) < _LEAST_GAIN:
        return None
    plain, best = options[int(np.argmax(gains))]
    if isinstance(best, SelfSynchronisingScrambler):
        return undo_self_synchronising(
            soft, self_synchronising(best.lags, bool(plain.mean() > 0.5)), max(gains), POLARITY
        )
    return undo_additive(soft, best, None)


def self_synchronising(lags: Lags, inverted: bool = False) -> SelfSynchronisingScrambler:
    name = next((layer.name for layer in USUAL if layer.lags == lags), "")
    return SelfSynchronisingScrambler(lags, inverted=inverted, name=name)


def _echoes(plain: Bits, degree: int) -> bool:
    """Applied to an additive scrambler on sparse data, the polynomial leaves each one with echoes at its lags."""
    ones, lags = (
        plain ^ np.uint8(plain.mean() > 0.5),
        [degree + step for step in (0, -2, 2, -8, 8) if degree + step > 0],
    )
    repeats = [np.count_nonzero(ones[lag:] & ones[:-lag]) / (np.count_nonzero(ones) + 1) for lag in lags]
    return bool(repeats[0] > max(repeats[1:]) + _ECHO_SHARE)


def _gain(bits: Bits, plain: Bits) -> float:
    """Short patterns that repeat are compressible too, but data leans towards 0 or 1 in some place of its bytes."""
    counted = ~idle(plain)
    if not (lean := compressibility(plain, counted, models=1)):
        return 0
    return min(compressibility(plain, counted) - 1.5 * compressibility(bits, counted), 8 * lean - 100)


def find_scrambled_code(soft: SoftBits, effort: int) -> Iterator[Peeled]:
    """For the standard codes of rate 1/2. The code search has to confirm each."""
    bits = without_idle(soft[clearest(soft, _SEARCHED_BITS // 2)])
    for check in standard_checks()[: 2 if effort == 1 else None] if len(bits) > 1024 else ():
        syndrome = _sums(bits, check.taps)
        for lags, _ in biased_recurrences(syndrome, check.period, check.period, effort):
            yield from filter(None, [undo_additive(soft, lags, check)])
        for lags, _ in biased_recurrences(syndrome, check.period, 1, effort):
            yield undo_self_synchronising(soft, self_synchronising(lags))


def _sums(bits: Bits, taps: Sequence[int]) -> Bits:
    return np.asarray(np.bitwise_xor.reduce([bits[tap : len(bits) - taps[-1] + tap] for tap in taps]))


def undo_self_synchronising(
    soft: SoftBits, layer: SelfSynchronisingScrambler, evidence: float = 0, assumed: str | None = None
) -> Peeled:
    return Peeled.of(
        [FoundLayer.of(layer, evidence, assumed)], [layer.undo([Packet(soft)])[0].soft], [(0, len(soft) - 1)]
    )


def undo_additive(soft: SoftBits, lags: Lags, check: Check | None) -> Peeled | None:
    """The register's state is found again wherever the sequence stops fitting, as it does after a slip."""
    taps, stride = check or ((0,), 8)
    observed = _sums((soft < 0).view(np.uint8), taps)
    sequences: list[Bits] = []
    gains = np.zeros((0, len(observed) // _GROUP))
    for start in range(0, len(observed) - _GROUP, _PIECE):
        if (
            len(sequences) == _MOST_STATES
            or gains[:, start // _GROUP :][:, : _PIECE // _GROUP].sum(axis=1).max(initial=0) > 20
        ):
            continue
        piece = observed[start : start + 2 * _PIECE]
        states = (sequence_in(piece, lags, taps, stride, phase, start, len(soft)) for phase in range(stride))
        options = [
            (_bias_gains(observed ^ _sums(state, taps), stride, start), state) for state in states if state is not None
        ]
        if options:
            own, sequence = max(options, key=lambda option: np.maximum(option[0], 0).sum())
            sequences, gains = [*sequences, sequence], np.vstack([gains, own])
    path, evidence = best_regimes(gains, (lags[-1] + 16) * math.log(2)) if sequences else (np.zeros(0), 0)
    if not (found := runs(path)):
        return None
    # Random data between two runs shows nothing, and stays with the one before it.
    starts = [0, *(_GROUP * start for start, _ in found[1:])]
    spans = list(zip(starts, [*starts[1:], len(soft)], strict=True))
    pieces = [soft[a:b] * signs(sequences[path[run[0]]][a:b]) for (a, b), run in zip(spans, found, strict=True)]
    pieces = [piece if check or np.count_nonzero(piece < 0) <= len(piece) / 2 else -piece for piece in pieces]
    first = np.packbits(sequences[path[found[0][0]]][: -(-lags[-1] // 8) * 8]).tobytes().hex()
    layer = FoundLayer.of(
        AdditiveScrambler(lags=lags, first_bytes=first), evidence / math.log(2), None if check else POLARITY
    )
    return Peeled.of([layer], pieces, [(a, b - 1) for a, b in spans])


def _bias_gains(bits: Bits, stride: int, start: int) -> Array:
    """For each group of bits, in nats, if each phase keeps the bias that it has from `start` on."""
    groups = signs(bits[: len(bits) // _GROUP * _GROUP]).reshape(-1, _GROUP)
    phases = np.arange(groups.size).reshape(groups.shape) % stride
    near = slice(start // _GROUP, (start + _PIECE) // _GROUP)
    biases = 0.95 * np.bincount(phases[near].ravel(), groups[near].ravel()) / (groups[near].size / stride)
    return np.asarray(np.log1p(groups * biases[phases]).sum(axis=1))


def find_manchester(soft: SoftBits) -> Peeled | None:
    """Where nearly all pairs are opposite at one phase, and the data does not just alternate."""
    changes = (soft[1:] < 0) != (soft[:-1] < 0)
    counted = ~idle((soft < 0).view(np.uint8))[1:]
    shares = [changes[phase::2][counted[phase::2]].sum() / (counted[phase::2].sum() + 16) for phase in (0, 1)]
    if max(shares) < 0.9 or min(shares) > 0.75:
        return None
    first, pairs = int(np.argmax(shares)), counted.sum() / 2
    evidence = pairs * (1 + max(shares) * math.log2(max(shares)) + (1 - max(shares)) * math.log2(1 - max(shares)))
    (packet,) = Manchester().undo([Packet(soft[first:], extent="known")])
    return Peeled.of(
        [FoundLayer.of(Manchester(), evidence, "A 1 is sent as 10.")], [packet.soft], [(first, len(soft) - 1)]
    )
