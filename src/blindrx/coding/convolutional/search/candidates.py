"""Candidate codes for a stream, each with its evidence after the cost of naming it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from blindrx.coding.convolutional.checks import check_products
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.evidence import Fit
from blindrx.coding.convolutional.parity_code import ParityCode
from blindrx.coding.convolutional.search.forms import degree, encoders, end_taps, independent_checks
from blindrx.coding.convolutional.search.syndromes import Syndromes, syndromes
from blindrx.coding.convolutional.stream import Stream
from blindrx.coding.gf2 import set_bits

DECISIVE = 60.0
"""With this much evidence, a longer search would not change the answer."""
_MOST_GUESSES = 12
_SHORTEST_STRETCH = 5
"""Constraint lengths, the usual traceback depth. In less, a decoder corrects nothing and any pattern fits some code."""
_LEAST_PUNCTURED_GAIN = 0.2
"""As a share of the gain without noise. Where a code's error rate is 10%, it gains about 0.3."""


@dataclass(frozen=True)
class Candidate:
    code: ConvolutionalCode | ParityCode
    evidence: float
    is_usual: bool = True
    other_forms: tuple[ConvolutionalCode, ...] = ()
    """Equally short encoders of the same sequences, which map them to other data."""

    @property
    def is_decisive(self) -> bool:
        """Checks alone never are: a deeper search may find the rest of them."""
        return self.evidence > DECISIVE and isinstance(self.code, ConvolutionalCode)


def naming_cost(code: ConvolutionalCode) -> float:
    """Nats to describe a code that is in no table: its kind and length, its taps and its mask."""
    outputs, length = len(code.generators), code.constraint_length
    free_taps = outputs * (length - 2) if end_taps(code) == 2 * outputs else outputs * length
    kind = 3 if outputs == 2 and not code.puncturing else 5
    return float(np.log(2) * (free_taps + len(code.puncturing or "") / 2) + kind)


def judged(codes: Iterable[ConvolutionalCode], stream: Stream) -> list[Candidate]:
    """A punctured code that barely fits is too weak to decode, and is likely one check of a lower-rate code."""
    candidates = []
    for code in dict.fromkeys(codes):
        fit = Fit(code, stream)
        most = np.log(2) * float(1 - code.rate) * sum(stretch.stop - stretch.start for stretch in fit.stretches)
        decodable = not code.puncturing or fit.gain > _LEAST_PUNCTURED_GAIN * most
        if decodable and fit.longest_stretch() >= _SHORTEST_STRETCH:
            candidates.append(Candidate(code, fit.evidence(stream.predictable) - naming_cost(code), fit.is_usual))
    return candidates


def from_checks(stream: Stream, masks: dict[int, list[int]], known_rate: float = 1) -> Iterator[Candidate]:
    """Codes that obey the masks which hold. Periods that show no more than `known_rate` implies are skipped."""
    t = stream.expectations(0.5)
    for period, proposed in masks.items():
        if not proposed:
            continue
        held = syndromes(t, proposed, period)
        checks = independent_checks(held.strong, period)
        if known_rate < 1 and len(checks) / period <= 1.001 - known_rate:
            continue
        for candidate in _explanations(stream, held, checks, period, known_rate):
            yield candidate
            if candidate.is_decisive:
                known_rate = min(known_rate, float(candidate.code.rate))
                break


def _explanations(
    stream: Stream, held: Syndromes, checks: list[int], period: int, known_rate: float
) -> Iterator[Candidate]:
    """All the strong checks, then one weak check more, then fewer checks in case one was an accident."""
    forms = encoders(checks, period) if checks else []
    piece = replace(stream, unit=stream.unit[held.region][:1000])

    def promising(code: ConvolutionalCode) -> bool:
        """A long code is costly to try, so it first has to fit where its checks hold."""
        return code.rate < known_rate and (
            code.constraint_length <= 9 or bool(Fit(code, piece).evidence(piece.predictable))
        )

    if forms and not promising(forms[0]):
        return
    for candidate in judged(forms[:1], stream):
        yield replace(candidate, other_forms=tuple(forms[1:]))
    if len(checks) == period - 2:
        completed = (independent_checks([*checks, guess], period) for guess in held.weak)
        codes = [code for more in completed if len(more) == period - 1 for code in encoders(more, period)]
        yield from sorted(judged(filter(promising, codes[:_MOST_GUESSES]), stream), key=lambda c: -c.evidence)
    # In a weaker stream, the checks that were found may be only some of a lower-rate code's.
    if not forms and stream.esn0_db >= 3 and _is_convolutional(checks, period):
        yield _by_checks_alone(stream, held.region, checks, period)
    if len(checks) > 1:
        prefixes = (independent_checks(held.strong[:count], period) for count in range(1, min(len(held.strong), 12)))
        fewer = {len(some): some for some in prefixes if len(some) in (1, period - 1) and some != checks}
        codes = [code for some in fewer.values() for code in encoders(some, period)[:1]]
        yield from judged(filter(promising, codes), stream)


def _is_convolutional(checks: list[int], period: int) -> bool:
    """Whether the checks have memory and watch every bit at least once, unlike a byte's parity or a fixed bit."""
    watched = {position % period for check in checks for position in set_bits(check)}
    return 0 < len(checks) < period == len(watched) and sum(degree(check, period) for check in checks) >= 2


def _by_checks_alone(stream: Stream, region: slice, checks: list[int], period: int) -> Candidate:
    """Each check ends on a bit of its own, so their likelihood ratios multiply."""
    code = ParityCode(
        period, tuple(set_bits(check >> ((check & -check).bit_length() - 1) // period * period) for check in checks)
    )
    t = stream.expectations(float(code.rate))
    start, stop, _ = region.indices(len(t))
    gain = -np.diff(np.interp([start, stop], *stream.predictable))[0]
    for taps in code.checks:
        products = check_products(t[region], taps)[::period]
        gain += np.log(1 + np.sign(products.sum()) * products).sum() - np.log(2) * (taps[-1] + 1)
    return Candidate(code, float(gain - np.log(len(t)) - 5))
