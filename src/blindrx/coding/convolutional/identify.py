"""Recover the convolutional code of a stream of soft bits, or say that none was found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import SoftBits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.decoding import decode_stream
from blindrx.coding.convolutional.evidence import Fit
from blindrx.coding.convolutional.match import Alternative, CodeMatch
from blindrx.coding.convolutional.parity_code import ParityCode
from blindrx.coding.convolutional.search.candidates import Candidate
from blindrx.coding.convolutional.search.forms import end_taps, same_code
from blindrx.coding.convolutional.search.plan import MOST_EFFORT, by_elimination, stages
from blindrx.coding.convolutional.standards import standard_codes
from blindrx.coding.convolutional.stream import WINDOW, Stream
from blindrx.coding.reliability import ESN0_GRID_DB, as_soft_bits, expectations
from blindrx.errors import InputError
from blindrx.spool import release

_CLOSE = 3.0
"""Codes within this many nats of the best are reported beside it."""
MOST_SEARCHED = 2**19
_FULLY_SEARCHED_SOURCES = 6


@dataclass(frozen=True)
class Finding:
    """A code that explains an excerpt of one of several sources, ready to decode the whole of it."""

    source: int
    code: ConvolutionalCode | ParityCode
    differential: bool
    least_esn0_db: float
    evidence: float
    alternatives: tuple[Alternative, ...] = ()
    listed: bool = True
    twin: ConvolutionalCode | None = None
    """A shorter code that, followed by differential coding, emits the same words."""

    def decode(self, soft_bits: SoftBits) -> CodeMatch | None:
        """With a twin, the plain form first corrects the channel, which it does best."""
        match: CodeMatch | None = CodeMatch(self.code, self.differential, self.evidence)
        if isinstance(self.code, ConvolutionalCode):
            match = decode_stream(self.code, soft_bits, self.differential, self.least_esn0_db)
        if match and not self.listed and _contradicts(match, soft_bits):
            return None
        if match and self.twin:
            twin = decode_stream(self.twin, soft_bits if match.corrected_bits is None else match.corrected_bits, True)
            match = twin and (
                twin if match.corrected_bits is None else replace(twin, channel_error_rate=match.channel_error_rate)
            )
        return match and replace(match, evidence=self.evidence, alternatives=self.alternatives)


def _contradicts(match: CodeMatch, soft_bits: SoftBits) -> bool:
    """An interleaved or scrambled stream can resemble some code, but only with more errors than its magnitudes allow.

    Hard bits allow any number. The 4% are for clicks and slips, which no magnitude shows.
    """
    stream = Stream.of(np.array(soft_bits[:: len(soft_bits) // 2**16 + 1]))
    release(soft_bits)
    sure = np.abs(expectations(stream.unit[stream.unit != 0], stream.esn0_db))
    is_hard = stream.esn0_db == ESN0_GRID_DB[-1]
    return not is_hard and (match.channel_error_rate or 0) > 0.04 + 2 * float((1 - sure).mean() / 2)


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
    soft = as_soft_bits(soft_bits)
    excerpt = np.concatenate([soft[start:stop] for start, stop in excerpt_ranges(len(soft), MOST_SEARCHED)])
    release(soft)
    finding = find_code([excerpt], effort, codes)
    return finding.decode(soft) if finding else None


def excerpt_ranges(length: int, most: int) -> list[tuple[int, int]]:
    """All of a short stream, or 32 evenly spread pieces of a long one that keep its alignment."""
    if length <= most:
        return [(0, length)]
    size = most // 32 // WINDOW * WINDOW
    return [
        (start * WINDOW, start * WINDOW + size)
        for start in np.linspace(0, (length - size) // WINDOW, 32).astype(int).tolist()
    ]


def check_effort(effort: int) -> None:
    if effort not in range(MOST_EFFORT + 1):
        raise InputError(f"effort must be 0 to {MOST_EFFORT}, not {effort}")


def threshold(length: int) -> float:
    """Nats of evidence needed. Random bits give 6 less than once in a thousand streams.

    Real data is not random, and a long stream has more chances to resemble a code somewhere. A code that
    is really there gains in proportion to its length, so more can be asked of long streams.
    """
    return float(np.clip(2 + length / 256, 6, 30))


@dataclass(frozen=True)
class _Found:
    candidate: Candidate
    source: int
    stream: Stream


def find_code(
    sources: Sequence[SoftBits], effort: int, codes: Sequence[ConvolutionalCode] | None, is_quick: bool = False
) -> Finding | None:
    """Among several labellings of one signal, such as the rotations of QPSK: which has a code, and what code."""
    check_effort(effort)
    table = standard_codes() if codes is None else tuple(dict.fromkeys(code.with_inversion(0) for code in codes))
    if not all(map(len, sources)) or not (table or effort):
        return None
    streams = [Stream.of(source) for source in sources]
    found = _search(streams, table, effort, is_quick)
    # Checks alone that show no more than an encoder does are that encoder seen under a wrong labelling.
    explained = min((item.candidate.code.rate for item in found if item.candidate.is_decisive), default=1)
    found = [
        item
        for item in found
        if not isinstance(item.candidate.code, ParityCode) or item.candidate.code.rate < explained
    ]
    if not found:
        return None
    found = _of_likeliest_rate(found)
    most = max(item.candidate.evidence for item in found)
    close = [item for item in found if item.candidate.evidence > most - _CLOSE]
    # Rounding must not choose between readings that are equivalent, so near-ties go by the table's order.
    rank: dict[object, int] = {code: index for index, code in enumerate(table)}
    best = min(
        (item for item in close if item.candidate.evidence > most - 1),
        key=lambda item: (rank.get(item.candidate.code, len(rank)), item.source),
    )
    # One code can fit two labellings equally, with other data or its outputs swapped. The plainer is the likelier.
    alike = (item for item in found if item.candidate.evidence > 0.95 * most and _alike(item, best))
    best = min(
        [best, *alike],
        key=lambda item: (not item.candidate.is_usual, rank.get(item.candidate.code, len(rank)), item.source),
    )
    code, stream = best.candidate.code, best.stream
    trusted = stream.esn0_db if stream.esn0_db > streams[best.source].esn0_db else -np.inf
    finding = Finding(
        best.source,
        code,
        stream.differential,
        trusted,
        best.candidate.evidence,
        _alternatives(best, close),
        code in table,
    )
    if effort and code not in table and not stream.differential:
        finding = replace(finding, twin=_differential_twin(finding, stream.best_windows(1, 10 * WINDOW).unit))
    return finding


def _of_likeliest_rate(found: list[_Found]) -> list[_Found]:
    """Drop the codes that one of a lower rate beats on the same bits.

    Every stream of a code also fits its supercodes, and a stage that saw more of it gives them more evidence.
    """
    leaders = {item.candidate.code.rate: item for item in sorted(found, key=lambda item: item.candidate.evidence)}
    best = max(leaders.values(), key=lambda item: item.candidate.evidence)

    def evidence(item: _Found) -> float:
        code, excerpt = item.candidate.code, item.stream.best_windows(2, 5 * WINDOW)
        return Fit(code, excerpt).evidence(excerpt.predictable) if isinstance(code, ConvolutionalCode) else -np.inf

    lower = [item for rate, item in leaders.items() if rate < best.candidate.code.rate]
    if not lower or isinstance(best.candidate.code, ParityCode):
        return found
    rate = max([best, *lower], key=evidence).candidate.code.rate
    return [item for item in found if item.candidate.code.rate <= rate]


def _alike(one: _Found, other: _Found) -> bool:
    a, b = one.candidate.code, other.candidate.code
    if isinstance(a, ConvolutionalCode) and isinstance(b, ConvolutionalCode) and one.source != other.source:
        return a.rate == b.rate and sorted(a.generators) == sorted(b.generators)
    return a == b


def _search(streams: list[Stream], table: Sequence[ConvolutionalCode], effort: int, is_quick: bool) -> list[_Found]:
    """The cheap stages see every labelling. The deep ones see only the first, which is the usual one."""
    needed = threshold(len(streams[0].unit)) + np.log(len(streams))
    found: list[_Found] = []
    thorough = False
    for number, step in enumerate(zip_longest(*(stages(stream, table, effort, is_quick) for stream in streams))):
        # Stages see different amounts of the stream, so a later one may add only codes of a lower rate.
        settled = float(min((item.candidate.code.rate for item in found if item.candidate.is_decisive), default=1))
        for source, stage in enumerate(step):
            if stage is None or (source and stage.deep) or (source >= _FULLY_SEARCHED_SOURCES and number > 1):
                continue
            found += [_Found(c, source, stage.stream) for c in stage.search(settled) if c.evidence > needed]
        if step[0] is None:
            break
        thorough |= step[0].thorough
        if step[0].final and any(
            thorough or item.candidate.code in table for item in found if item.candidate.is_decisive
        ):
            break
    return found


def _alternatives(best: _Found, close: list[_Found]) -> tuple[Alternative, ...]:
    code = best.candidate.code
    if isinstance(code, ParityCode):
        return ()
    others = dict.fromkeys(best.candidate.other_forms, best.candidate.evidence)
    for item in close:
        other = item.candidate.code
        if isinstance(other, ConvolutionalCode) and not any(same_code(known, other) for known in (code, *others)):
            others[other] = item.candidate.evidence
    return tuple(Alternative(*item) for item in others.items())


def _differential_twin(finding: Finding, soft_bits: SoftBits) -> ConvolutionalCode | None:
    """A code followed by differential coding emits the words of a plain code, which is found first.

    The differential form wins only if it is shorter, or as short with more of its end taps, which every
    well-designed code has.
    """
    match = finding.decode(soft_bits)
    corrected = soft_bits if match is None or match.corrected_bits is None else match.corrected_bits
    stream = replace(Stream.of(corrected.astype(np.float32)), differential=True)
    twins = [c for c in by_elimination(stream, 1, 24) if c.evidence > 0 and c.code.rate == finding.code.rate]
    twin = max(twins, key=lambda candidate: candidate.evidence).code if twins else None
    if not isinstance(twin, ConvolutionalCode):
        return None
    return twin if isinstance(finding.code, ParityCode) or _size(twin) < _size(finding.code) else None


def _size(code: ConvolutionalCode) -> tuple[int, int]:
    return code.constraint_length, -end_taps(code)
