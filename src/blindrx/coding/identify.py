"""Name the convolutional code of a stream of soft bits, or say that it has none that we know."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import SoftBits
from blindrx.coding.code import ConvolutionalCode
from blindrx.coding.evidence import Fit
from blindrx.coding.match import Alternative, CodeMatch, decode_fit
from blindrx.coding.reliability import as_soft_bits
from blindrx.coding.standards import standard_codes
from blindrx.coding.stream import WINDOW, Stream

THRESHOLD = 12.0
"""Nats of evidence needed, beyond the cost of naming the code. Chance gives that once in 160,000 streams."""
_DECISIVE = 60.0
"""With this much, a longer look at the stream would not change the answer."""
_CLOSE = 5.0
_TRUSTED_ESN0_DB = 10.0
_LONG_CONSTRAINT = 10


@dataclass(frozen=True)
class _Stage:
    """Try these codes on this many of the stream's best windows."""

    codes: Sequence[ConvolutionalCode]
    windows: int
    differential: bool = False
    trusting: bool = False
    """Believe even the small soft bits. Fading can make a clean stream's magnitudes look like noise."""


@dataclass(frozen=True)
class _Candidate:
    evidence: float
    source: int
    stream: Stream
    code: ConvolutionalCode


def identify_code(soft_bits: ArrayLike, *, codes: Sequence[ConvolutionalCode] | None = None) -> CodeMatch | None:
    """Find which code the stream carries, and decode it. None if it fits none.

    Soft bits are positive for 0, at any scale; integers 0 and 1 are taken as hard bits. Alignment, SNR,
    polarity and inverted outputs need not be known. `codes` replaces the table of standards.

    >>> data = np.random.default_rng(1).integers(2, size=200)
    >>> match = identify_code(ConvolutionalCode.parse("171,~133").encode(data)[5:])
    >>> str(match.code), match.standards
    ('171,~133', ('CCSDS', 'Galileo'))
    """
    found = identify_among([as_soft_bits(soft_bits)], codes=codes)
    return None if found is None else found[1]


def identify_among(
    sources: Sequence[SoftBits], *, codes: Sequence[ConvolutionalCode] | None = None
) -> tuple[int, CodeMatch] | None:
    """The same for several readings of one signal, such as the rotations of QPSK: which one, and its code."""
    if not all(map(len, sources)):
        return None
    table = standard_codes() if codes is None else tuple(dict.fromkeys(code.with_inversion(0) for code in codes))
    streams = [Stream.of(source) for source in sources]
    naming_cost = np.log(3 * max(len(table), 1) * len(sources))
    found: list[_Candidate] = []
    for stage in _stages(table, len(sources[0])):
        for source, whole in enumerate(streams):
            if stage.trusting and whole.esn0_db > _TRUSTED_ESN0_DB - 6:
                continue
            esn0_db = _TRUSTED_ESN0_DB if stage.trusting else whole.esn0_db
            stream = replace(whole, differential=stage.differential, esn0_db=esn0_db)
            excerpt = stream.best_windows(stage.windows)
            found += [
                _Candidate(float(evidence), source, stream, code)
                for code in stage.codes
                if (evidence := Fit(code, excerpt).evidence - naming_cost) > THRESHOLD
            ]
        if any(candidate.evidence > _DECISIVE for candidate in found):
            break
    if not found:
        return None

    most = max(candidate.evidence for candidate in found)
    close = [candidate for candidate in found if candidate.evidence > most - _CLOSE]
    # Rounding must not choose between readings that are equivalent, so near-ties go by the table's order.
    best = min((c for c in close if c.evidence > most - 1), key=lambda c: (table.index(c.code), c.source))
    others = {c.code: Alternative(c.code, c.evidence) for c in close if c.code != best.code}
    fit = Fit(best.code, best.stream)
    if not fit.stretches:
        return None
    return best.source, decode_fit(fit, best.evidence, tuple(others.values()))


def _stages(table: Sequence[ConvolutionalCode], length: int) -> Iterator[_Stage]:
    """Cheap and likely first."""
    short = [code for code in table if code.constraint_length < _LONG_CONSTRAINT]
    if length > 4 * WINDOW:
        yield _Stage(short, 2)
    yield _Stage(short, 32)
    yield _Stage(short, 8, differential=True)
    yield _Stage(short, 4, trusting=True)
    yield _Stage([code for code in table if code not in short], 1)
