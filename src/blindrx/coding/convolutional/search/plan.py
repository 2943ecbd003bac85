"""The order in which codes are looked for: cheap and likely first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.evidence import Fit
from blindrx.coding.convolutional.search.candidates import DECISIVE, Candidate, from_checks, judged
from blindrx.coding.convolutional.search.correlation import correlate
from blindrx.coding.convolutional.search.elimination import eliminate
from blindrx.coding.convolutional.search.exhaustive import likeliest_half_rate_codes
from blindrx.coding.convolutional.search.forms import MOST_OUTPUTS
from blindrx.coding.convolutional.standards import standard_codes
from blindrx.coding.convolutional.stream import Stream

MOST_EFFORT = 3
_PERIODS = range(2, 9)
_LONG_CONSTRAINT = 10
_TRUSTED_ESN0_DB = 10.0
_LONG_WINDOW = 4200
_IDLE_GAIN = 0.1
"""Nats a bit that models without a code must gain to hide one. A rate-7/8 code gains 0.09, and idle bits 0.68."""


@dataclass(frozen=True)
class Stage:
    """`search` takes the lowest rate already established, and gives candidates for `stream`."""

    stream: Stream
    search: Callable[[float], Sequence[Candidate]]
    final: bool = True
    """Whether decisive evidence ends the search here."""
    deep: bool = False
    """Whether it is too slow to repeat for every labelling of a signal."""
    thorough: bool = False
    """Whether it sees all checks of the codes that it finds. If not, one may be part of a lower-rate code."""


def stages(stream: Stream, table: Sequence[ConvolutionalCode], effort: int, is_quick: bool) -> Iterator[Stage]:
    """A search that `is_quick` leaves out the stages for weak signals."""
    short = [code for code in table if code.constraint_length < _LONG_CONSTRAINT or len(table) == 1]
    differences = replace(stream, differential=True)
    listed = partial(_listed, len(table))
    # A listed code is accepted only after a rank test, which would show more redundancy than it explains.
    yield Stage(stream, partial(listed, short, stream, 2), final=not effort)
    if effort:
        yield Stage(stream, partial(by_elimination, stream, 1, 24), thorough=stream.esn0_db >= 3)
    yield Stage(stream, partial(listed, short, stream, 32))
    if is_quick:
        return
    if effort:
        yield Stage(
            stream, partial(by_elimination, stream, 6, 0 if stream.is_clean else 100), thorough=stream.esn0_db >= 3
        )
        if stream.is_clean and len(stream.unit) > 1000:
            return
    yield Stage(differences, partial(listed, short, differences, 8))
    if stream.esn0_db < _TRUSTED_ESN0_DB - 6:
        # Fading can make a clean stream's magnitudes look like noise, so believe even the small ones once.
        trusted = replace(stream, esn0_db=_TRUSTED_ESN0_DB)
        yield Stage(trusted, partial(listed, short, trusted, 4))
    # These stages look at the best windows alone, and a rank test has seen all that is in clean ones.
    if effort > 1 or (effort and not (len(stream.unit) > 1000 and stream.best_windows(1, _LONG_WINDOW).is_clean)):
        yield Stage(stream, partial(_by_correlation, stream, effort), deep=True, thorough=True)
        yield Stage(stream, partial(_by_likelihood, stream, effort), deep=True)
        yield Stage(stream, partial(by_elimination, stream, 6, 100 * 8**effort), deep=True)
    yield Stage(stream, partial(listed, [code for code in table if code not in short], stream, 1), deep=True)


def describe_search(codes: Sequence[ConvolutionalCode] | None, effort: int) -> str | None:
    """What has been ruled out when no code is found. `codes` None is the table of standards."""
    listed = f"{len(standard_codes())} standard codes" if codes is None else " and ".join(map(str, codes))
    if not effort:
        return listed or None
    return (
        f"{listed}, any rate 1/2 to 1/{MOST_OUTPUTS} code up to K=16, and other parity checks of up to 62 bits "
        f"with a period up to {_PERIODS[-1]}"
    )


def _listed(
    table_size: int, codes: Sequence[ConvolutionalCode], stream: Stream, windows: int, _: float
) -> list[Candidate]:
    excerpt = stream.best_windows(windows)
    fits, cost = [Fit(code, excerpt) for code in codes], float(np.log(3 * max(table_size, 1)))
    evidence = [fit.evidence(excerpt.uncoded) for fit in fits]
    mostly_idle = excerpt.uncoded[1][-1] > _IDLE_GAIN * len(excerpt.unit)
    if mostly_idle and max(evidence, default=0) < DECISIVE:
        evidence = [max(plain, fit.evidence_with_dull_data()) for plain, fit in zip(evidence, fits, strict=True)]
    return [Candidate(fit.code, nats - cost, fit.is_usual) for fit, nats in zip(fits, evidence, strict=True)]


def by_elimination(stream: Stream, windows: int, trials: int, known_rate: float = 1) -> list[Candidate]:
    excerpt = stream.best_windows(windows, _LONG_WINDOW)
    return list(from_checks(excerpt, eliminate(excerpt, _PERIODS, trials), known_rate))


def _by_correlation(stream: Stream, effort: int, known_rate: float) -> list[Candidate]:
    excerpt = stream.best_windows(effort, _LONG_WINDOW)
    t = excerpt.expectations(1 / 3)
    # A rate-1/3 code's checks are the longest for its constraint length, after those of rate 1/2.
    masks = {n: correlate(t, n, (20 if n == 3 else 18) + 2 * (effort - 1)) for n in range(2, MOST_OUTPUTS + 1)}
    return list(from_checks(excerpt, masks, known_rate))


def _by_likelihood(stream: Stream, effort: int, _: float) -> list[Candidate]:
    excerpt = stream.best_windows(2)
    length = 6 + effort + (len(excerpt.unit) <= 512)
    return judged(
        likeliest_half_rate_codes(excerpt.expectations(0.5), length), stream.best_windows(effort, _LONG_WINDOW)
    )
