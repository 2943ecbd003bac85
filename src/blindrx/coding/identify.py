"""Recover the convolutional code of a stream of soft bits, or say that none was found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import SoftBits
from blindrx.coding.code import ConvolutionalCode
from blindrx.coding.decoding import decode_stream
from blindrx.coding.match import Alternative, CodeMatch
from blindrx.coding.parity_code import ParityCode
from blindrx.coding.reliability import as_soft_bits
from blindrx.coding.search.candidates import Candidate
from blindrx.coding.search.forms import end_taps, same_code
from blindrx.coding.search.plan import MOST_EFFORT, by_elimination, stages
from blindrx.coding.standards import standard_codes
from blindrx.coding.stream import Stream
from blindrx.errors import InputError

_CLOSE = 3.0
"""Codes within this many nats of the best are reported beside it."""


@dataclass(frozen=True)
class _Found:
    candidate: Candidate
    source: int
    stream: Stream


def identify_code(
    soft_bits: ArrayLike, *, effort: int = 1, codes: Sequence[ConvolutionalCode] | None = None
) -> CodeMatch | None:
    """Find the code that a stream carries, known or not, and decode it. None if there is none.

    Soft bits are positive for 0, at any scale; integers 0 and 1 are taken as hard bits. Alignment, SNR,
    polarity and inverted outputs need not be known. `effort` 0 tries only the table of standards, which
    `codes` replaces. Each step above 1 reaches one constraint length further into noise.

    >>> data = np.random.default_rng(1).integers(2, size=200)
    >>> match = identify_code(ConvolutionalCode.parse("171,~133").encode(data)[5:])
    >>> str(match.code), match.standards
    ('171,~133', ('CCSDS', 'Galileo'))
    >>> str(identify_code(ConvolutionalCode.parse("2335,3661").encode(data)).code)
    '2335,3661'
    """
    found = identify_among([as_soft_bits(soft_bits)], effort=effort, codes=codes)
    return None if found is None else found[1]


def check_effort(effort: int) -> None:
    if effort not in range(MOST_EFFORT + 1):
        raise InputError(f"effort must be 0 to {MOST_EFFORT}, not {effort}")


def identify_among(
    sources: Sequence[SoftBits], *, effort: int = 1, codes: Sequence[ConvolutionalCode] | None = None
) -> tuple[int, CodeMatch] | None:
    """The same for several readings of one signal, such as the rotations of QPSK: which one, and its code."""
    check_effort(effort)
    if not all(map(len, sources)):
        return None
    table = standard_codes() if codes is None else tuple(dict.fromkeys(code.with_inversion(0) for code in codes))
    found = _search([Stream.of(source) for source in sources], table, effort)
    if not found:
        return None
    most = max(item.candidate.evidence for item in found)
    close = [item for item in found if item.candidate.evidence > most - _CLOSE]
    # Rounding must not choose between readings that are equivalent, so near-ties go by the table's order.
    rank = {code: index for index, code in enumerate(table)}
    best = min(
        (item for item in close if item.candidate.evidence > most - 1),
        key=lambda item: (rank.get(item.candidate.code, len(rank)), item.source),  # type: ignore[arg-type]
    )
    match = _matched(best, close)
    if match is not None and effort and best.candidate.code not in table and not match.differential:
        match = _differential_twin(match, best, table) or match
    return None if match is None else (best.source, match)


def threshold(length: int) -> float:
    """Nats of evidence needed. Random bits give 6 less than once in a thousand streams.

    Real data is not random, and a long stream has more chances to resemble a code somewhere. A code that
    is really there gains in proportion to its length, so more can be asked of long streams.
    """
    return float(np.clip(2 + length / 256, 6, 30))


def _search(streams: list[Stream], table: Sequence[ConvolutionalCode], effort: int) -> list[_Found]:
    plans = [stages(stream, table, effort) for stream in streams]
    needed = threshold(len(streams[0].unit)) + np.log(len(streams))
    found: list[_Found] = []
    thorough = False
    for step in zip(*plans, strict=False):
        for source, stage in enumerate(step):
            settled = [item.candidate.code.rate for item in found if item.candidate.is_decisive and item.source == source]
            candidates = stage.search(float(min(settled, default=1)))
            found += [_Found(c, source, stage.stream) for c in candidates if c.evidence > needed]
        thorough |= step[0].thorough
        settled_codes = [item.candidate.code for item in found if item.candidate.is_decisive]
        if step[0].final and any(thorough or code in table for code in settled_codes):
            break
    return found


def _matched(best: _Found, close: list[_Found]) -> CodeMatch | None:
    code, evidence = best.candidate.code, best.candidate.evidence
    if isinstance(code, ParityCode):
        return CodeMatch(code, best.stream.differential, evidence)
    others = {form: evidence for form in best.candidate.other_forms}
    for item in close:
        other = item.candidate.code
        if isinstance(other, ConvolutionalCode) and not any(same_code(known, other) for known in (code, *others)):
            others[other] = item.candidate.evidence
    match = decode_stream(code, best.stream)
    return match and replace(match, evidence=evidence, alternatives=tuple(Alternative(*item) for item in others.items()))


def _differential_twin(match: CodeMatch, best: _Found, table: Sequence[ConvolutionalCode]) -> CodeMatch | None:
    """A code followed by differential coding emits the words of a longer plain code, which is found first.

    The plain form corrects the channel best. The differential form wins only if it is shorter, or as
    short with more of its end taps, which every well-designed code has.
    """
    corrected = best.stream.unit if match.corrected_bits is None else match.corrected_bits
    stream = replace(Stream.of(corrected.astype(np.float32)), differential=True)
    twins = [c for c in by_elimination(stream, 1, 24) if c.evidence > 0 and c.code.rate == match.rate]
    twin = max(twins, key=lambda candidate: candidate.evidence, default=None)
    if twin is None or not isinstance(twin.code, ConvolutionalCode):
        return None
    if isinstance(match.code, ConvolutionalCode) and _size(twin.code) >= _size(match.code):
        return None
    decoded = decode_stream(twin.code, stream)
    errors = decoded and decoded.channel_error_rate if match.decoded_bits is None else match.channel_error_rate
    return decoded and replace(decoded, evidence=match.evidence, channel_error_rate=errors)


def _size(code: ConvolutionalCode) -> tuple[int, int]:
    return code.constraint_length, -end_taps(code)
