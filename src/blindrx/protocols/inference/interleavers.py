"""Block and convolutional interleavers in front of a convolutional code, from the code's parity checks.

An interleaver sends the bits of a check in a few fixed patterns. A pattern's parity is summed over all places, so no
alignment is needed until the size is known. Both kinds keep most neighbouring bits one stride apart.
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from blindrx.arrays import Array, Bits, SoftBits
from blindrx.coding import gf2
from blindrx.coding.convolutional.checks import check_products, parity_checks
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.standards import standard_codes
from blindrx.coding.convolutional.stream import Stream
from blindrx.coding.interleaving import BlockInterleaver, ConvolutionalInterleaver
from blindrx.coding.layer import MOST_PACKET_BITS, rows
from blindrx.dsp.segmentation import best_regimes, runs
from blindrx.framing.windows import weight
from blindrx.jit import kernel
from blindrx.protocols.inference.algebra import packed_words
from blindrx.protocols.inference.alignment import Peeled, aligned_spans
from blindrx.protocols.inference.structure import clearest, without_idle
from blindrx.protocols.link import FoundLayer

Interleaver = BlockInterleaver | ConvolutionalInterleaver
_SEARCHED_BITS, _CHUNK_WORDS = 3 * 2**14, 32
_WINDOW = 14
"""Bits in the check of an unknown code, which is enough for K=7 at rate 1/2."""
_SHORT_ROW = 16
"""Rows and turns of fewer bits hardly hold a whole check, so those interleavers are listed one by one."""
_SIGNIFICANT, _SIGNIFICANT_UNKNOWN = 5.3, 6.5
"""Standard deviations, for some 10^4 and 10^6 tries."""
_DOMINANCE = 1.5
"""Over the peaks behind it. Text and fixed fields raise many alike."""
_LEAST_EVIDENCE = 25.0


class Check(NamedTuple):
    taps: tuple[int, ...]
    period: int

    @classmethod
    def of(cls, code: ConvolutionalCode) -> "Check":
        taps = parity_checks(code)[0]
        return cls(tuple(tap - taps[0] for tap in taps), code.trellis.period)


@cache
def standard_checks() -> tuple[Check, ...]:
    """Of the standard codes of rate 1/2. Those of K=7 come first."""
    codes = [code for code in standard_codes() if code.trellis.period == 2 and 5 <= code.constraint_length <= 9]
    return tuple(dict.fromkeys(map(Check.of, sorted(codes, key=lambda code: code.constraint_length != 7))))


def most_rows(effort: int) -> int:
    return 64 << effort


def find_interleaver(soft: SoftBits, effort: int, is_thorough: bool = True) -> Peeled | None:
    """Unless it `is_thorough`, only long rows in front of a standard code are looked for."""
    part = soft[clearest(soft, _SEARCHED_BITS * effort)]
    if len(part) < 64 * _CHUNK_WORDS:
        return None
    bits, t = without_idle(part), Stream.of(part).expectations(0.5)
    shifted = packed_words(np.lib.stride_tricks.sliding_window_view(np.tile(bits, 2), 2 * len(bits) - 64)[:64])
    for suspects in [
        _by_stride(bits if is_thorough else None, shifted, t, effort),
        *[_listed(shifted, effort)] * is_thorough,
    ]:
        scores = {suspect: _spans(t, *suspect)[1] for suspect in suspects}
        while scores and scores[best := max(scores, key=scores.__getitem__)] > _LEAST_EVIDENCE:
            if not (untried := [(layer, best[1]) for layer in _neighbours(best[0]) if (layer, best[1]) not in scores]):
                return undo_interleaver(soft, *best)
            scores |= {suspect: _spans(t, *suspect)[1] for suspect in untried}
    return None


def _neighbours(layer: Interleaver) -> list[Interleaver]:
    """One block alone shows its length only roughly."""
    if isinstance(layer, ConvolutionalInterleaver) or layer.columns < _SHORT_ROW:
        return []
    return [BlockInterleaver(layer.columns + step, layer.rows) for step in (-2, -1, 1, 2)]


def undo_interleaver(soft: SoftBits, layer: Interleaver, check: Check) -> Peeled | None:
    spans, evidence = _spans(Stream.of(soft).expectations(0.5), layer, check)
    places = [start + layer.sent_at(np.arange(stop - start)) for start, stop in spans]
    pieces = [soft.take(own, mode="clip") * ((own >= 0) & (own < len(soft))) for own in places]
    return Peeled.of([FoundLayer.of(layer, evidence / math.log(2))], pieces, spans) if spans else None


def _by_stride(bits: Bits | None, shifted: Array, t: Array, effort: int) -> Iterator[tuple[Interleaver, Check]]:
    strides, checks = np.arange(2, 8 * most_rows(effort) + 2), standard_checks()
    scores = np.stack([_peaks(_parity_sums(shifted, np.outer(strides, check.taps))) for check in checks])
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    stride, check = int(strides[column]), checks[row]
    if not _stands_out(scores.max(axis=0), _SIGNIFICANT, 3):
        if bits is None:
            return
        masks, peaks = np.empty((2, most_rows(effort) + 1), np.int64)
        _best_masks(bits, masks, peaks)
        if not _stands_out(peaks[2:] / math.sqrt(len(bits)), _SIGNIFICANT_UNKNOWN, 3):
            return
        stride = int(peaks[2:].argmax()) + 2
        taps = gf2.set_bits(int(masks[stride]))
        check = Check(tuple(tap - taps[0] for tap in taps), 2)
    if len(products := check_products(t, tuple(stride * tap for tap in check.taps))) < 256:
        return
    for columns in _row_lengths(products * np.sign(products.sum()), stride, check.taps[-1], 2 * most_rows(effort)):
        if columns * stride <= MOST_PACKET_BITS:
            yield BlockInterleaver(columns, stride), check
    for branches in range(check.taps[-1], min(stride, 256)):
        if (stride - 1) % branches == 0:
            yield ConvolutionalInterleaver(branches, (stride - 1) // branches), check


def _stands_out(scores: Array, least: float, behind: int) -> bool:
    ordered = np.sort(scores)
    return bool(ordered[-1] > max(least, _DOMINANCE * ordered[-1 - behind]))


def _peaks(sums: Array) -> Array:
    """In standard deviations, over the whole stream or, less their own tries, over any two chunks."""
    bits = 64 * _CHUNK_WORDS
    pairs = np.abs(sums[:, 1:] + sums[:, :-1]).max(axis=1, initial=0) / math.sqrt(2 * bits) - 0.8
    return np.asarray(np.maximum(np.abs(sums.sum(axis=1)) / math.sqrt(max(sums.shape[1], 1) * bits), pairs))


def _row_lengths(products: Array, stride: int, span: int, longest: int) -> list[int]:
    """Checks hold along a block except in its last columns. That shows in a fold, or else in the length of each run."""
    totals, lengths = np.cumsum(products - products.mean(), dtype=np.float64), np.arange(span + 1, longest + 1)
    boxes, scores = totals[span * stride :] - totals[: -span * stride], np.zeros(len(lengths))
    for index, columns in enumerate(lengths.tolist()):
        if len(folded := rows(boxes, columns * stride)) > 1:
            scores[index] = -folded.sum(axis=0).min() / math.sqrt(len(folded) * (1 - span / columns))
    unit = products / (products.std() + 1e-9)
    mean = max(float(np.convolve(rows(unit, 256).mean(axis=1), np.ones(8) / 8).max()) * 0.8, 0.1)
    path, _ = best_regimes((mean * unit - mean**2 / 2)[None], 12.0)
    sizes = [round((stop - start) / stride) + span for start, stop in runs(path)]
    usual = sorted(sizes)[len(sizes) * 2 // 3] if sizes else 0
    return list(dict.fromkeys([*lengths[np.argsort(-scores)[:3]].tolist(), *[usual] * (span < usual <= longest)]))


def _listed(shifted: Array, effort: int) -> Iterator[tuple[Interleaver, Check]]:
    options = []
    for check in standard_checks()[: 2 if effort == 1 else None]:
        layers, patterns, firsts = _short_rowed(check, effort)
        sums = _parity_sums(shifted, patterns).sum(axis=1) / math.sqrt(32 * shifted.shape[1])
        scores = np.abs(np.add.reduceat(sums, firsts)) / np.sqrt(np.diff(firsts, append=len(sums)))
        if _stands_out(scores, _SIGNIFICANT, 48):
            options += [(scores[index], layers[index], check) for index in np.argsort(-scores)[:4].tolist()]
    yield from (option[1:] for option in sorted(options, key=lambda option: -option[0])[:4])


@lru_cache(32)
def _short_rowed(check: Check, effort: int) -> tuple[list[Interleaver], Array, Array]:
    """The interleavers, their commonest patterns end to end, and where each one's begin."""
    layers: list[Interleaver] = []
    patterns = []
    for length in range(2, _SHORT_ROW + 4):
        turns, places = np.divmod(np.arange(length)[:, None] + check.taps, length)
        for delay in range(1, most_rows(effort) // 8 + 1):
            layers.append(ConvolutionalInterleaver(length, delay))
            patterns.append(turns * length + places * (1 + delay * length))
        for count in range(4, most_rows(effort) + 1) if 4 <= length < _SHORT_ROW else ():
            layers.append(block := BlockInterleaver(length, count))
            small = length * count < 64
            patterns.append(
                block.sent_at(np.arange(length * count)[:, None] + check.taps) if small else places * count + turns
            )
    joined = np.concatenate(patterns)
    return layers, joined - joined.min(axis=1, keepdims=True), np.cumsum([0, *map(len, patterns[:-1])])


def _spans(t: Array, layer: Interleaver, check: Check) -> tuple[list[tuple[int, int]], float]:
    """Where blocks begin, by all the checks of a block at each place. The code may begin on any of its outputs."""
    period = math.lcm(layer.block_bits, check.period)
    places = layer.sent_at(np.arange(period)[:, None] + check.taps)
    firsts = places.min(axis=1)
    patterns, owners = np.unique(np.sort(places - firsts[:, None], axis=1), axis=0, return_inverse=True)
    if patterns.max() >= len(t) or period > 2 * len(t):
        return [], 0
    # A block may begin a little before the stream does.
    lead = period // 4
    scores, padded = (
        np.zeros((check.period, 2, len(t) + lead), np.float32),
        np.pad(t, (lead, firsts.max() + patterns.max() + 1)),
    )
    for index, pattern in enumerate(patterns.tolist()):
        # A check whose bits have this product of expectations holds with these log odds against chance, or fails.
        gains = np.log1p(np.array([[1], [-1]], np.float32) * check_products(padded, tuple(pattern)))
        for phase, score in enumerate(scores):
            own = firsts[phase :: check.period][owners.ravel()[phase :: check.period] == index]
            if len(own) > 256:
                size = fft.next_fast_len(gains.shape[1], real=True)
                template = np.conj(fft.rfft(np.bincount(own).astype(np.float32), size))
                score += fft.irfft(fft.rfft(gains, size) * template, size)[:, : score.shape[1]]
            else:
                for first in own.tolist():
                    score += gains[:, first : first + score.shape[1]]
    best = max(
        (aligned_spans(score, period) for score in scores.reshape(-1, len(t) + lead)), key=lambda option: option[1]
    )
    return [(start - lead, stop - lead) for start, stop in best[0]], best[1]


def _parity_sums(shifted: Array, patterns: Array) -> Array:
    """(patterns, chunks): how much more often each pattern's parity is even than odd. The stream wraps round."""
    words = shifted.shape[1] // 2
    sums = np.empty((len(patterns), words // _CHUNK_WORDS), np.int64)
    _sum_parities(shifted, patterns % (64 * words), sums)
    return sums


@kernel
def _sum_parities(shifted: Array, patterns: Array, sums: Array) -> None:
    parity = np.empty(sums.shape[1] * _CHUNK_WORDS, np.uint64)
    for p in range(len(patterns)):
        parity[:] = 0
        for offset in patterns[p]:
            source = shifted[offset & 63, offset >> 6 :]
            for w in range(len(parity)):
                parity[w] ^= source[w]
        for chunk in range(sums.shape[1]):
            ones = np.uint64(0)
            for w in range(_CHUNK_WORDS):
                ones += weight(parity[chunk * _CHUNK_WORDS + w])
            sums[p, chunk] = 64 * _CHUNK_WORDS - 2 * np.int64(ones)


@kernel
def _best_masks(bits: Bits, masks: Array, peaks: Array) -> None:
    """For each stride, the most biased sum of three or more bits: a Walsh-Hadamard transform of the windows."""
    size, half = 1 << _WINDOW, 1 << _WINDOW - 1
    counts, spare, windows = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(len(bits), np.uint16)
    for stride in range(2, len(masks)):
        count = max(len(bits) - _WINDOW * stride, 0)
        windows[:] = 0
        for bit in range(_WINDOW):
            later = bits[bit * stride :]
            for i in range(count):
                windows[i] |= np.uint16(later[i]) << np.uint16(bit)
        counts[:] = 0
        for i in range(count):
            counts[windows[i]] += 1
        for _ in range(_WINDOW):
            for i in range(half):
                spare[i], spare[i + half] = counts[2 * i] + counts[2 * i + 1], counts[2 * i] - counts[2 * i + 1]
            counts, spare = spare, counts
        masks[stride], peaks[stride] = 7, 0
        for mask in range(1, size, 2):
            if abs(counts[mask]) > peaks[stride] and weight(np.uint64(mask)) > 2:
                masks[stride], peaks[stride] = mask, abs(counts[mask])
