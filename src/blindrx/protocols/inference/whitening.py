"""Where one of the usual scramblers' sequences begins in a stream, from the plain data that it uncovers."""

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.layer import Packet
from blindrx.framing.scramblers import AdditiveScrambler
from blindrx.framing.windows import as_word, sliding_bytes, windows
from blindrx.protocols.inference.origins import USUAL_SCRAMBLERS, Origin
from blindrx.protocols.inference.structure import plainness

_CORRELATED_BITS, _LEAST_CORRELATION = 512, 5.0
"""And standard deviations."""
_MOST_PEAKS, _MOST_PERIODS = 4, 16
_SCREENED_BYTES, _JUDGED_BYTES, _MOST_JUDGED = 32, 1024, 32
_LEAST_GAIN = 14
"""In bits. Random bytes reach that about once among the starts that are tried."""


def whitened_origins(stream: Packet, starts: Array) -> list[Origin]:
    """The plainest first, with starts in the stream: from `starts`, or wherever the data is mostly zeros."""
    data = sliding_bytes(np.append(stream.bits, np.random.default_rng(0).integers(2, size=8 * _JUDGED_BYTES + 8)))
    screened = data[starts[:, None] + 8 * np.arange(_SCREENED_BYTES)]
    found: list[tuple[float, Origin]] = []
    for scrambler in USUAL_SCRAMBLERS:
        key, peaks = np.packbits(scrambler.sequence(8 * _JUDGED_BYTES)), _correlated(stream, scrambler)
        for inverted, own in enumerate((key, ~key)):
            gains = plainness(screened ^ own[:_SCREENED_BYTES])
            best = np.argsort(-gains)[:_MOST_JUDGED]
            places = np.union1d(starts[best[gains[best] > _LEAST_GAIN / 2]], peaks)
            gains = plainness(data[places[:, None] + 8 * np.arange(_JUDGED_BYTES)] ^ own)
            found += [
                (gain, Origin(start, scrambler, bool(inverted), False, 0))
                for start, gain in zip(places.tolist(), gains.tolist(), strict=True)
                if gain > _LEAST_GAIN
            ]
    return [origin for _, origin in sorted(found, key=lambda pair: -pair[0])]


def _correlated(stream: Packet, scrambler: AdditiveScrambler) -> Array:
    """The sequence repeats, so it may have begun any number of periods before a peak."""
    words, sequence = windows(stream)[63:], scrambler.sequence(_CORRELATED_BITS)
    errors = np.zeros(max(len(words) - _CORRELATED_BITS + 64, 0), np.int16)
    for first in range(0, _CORRELATED_BITS, 64):
        errors += np.bitwise_count(words[first:][: len(errors)] ^ as_word(sequence[first : first + 64]))
    strength = np.abs(errors - _CORRELATED_BITS // 2)
    peaks = np.flatnonzero(strength > _LEAST_CORRELATION * np.sqrt(_CORRELATED_BITS) / 2)
    peaks = peaks[np.argsort(-strength[peaks])[:_MOST_PEAKS]]
    period = (2 ** max(scrambler.register.lags) - 1) * (8 if scrambler.register.lsb_first else 1)
    starts = (peaks[:, None] - period * np.arange(_MOST_PERIODS)).ravel()
    return np.asarray(starts[starts >= 0])
