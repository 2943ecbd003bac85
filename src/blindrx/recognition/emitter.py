"""One emitter's symbols, gathered burst by burst and block by block."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import SYMBOLS_PER_GROUP, Eye
from blindrx.demodulation.family import Fit, Hypothesis
from blindrx.demodulation.linear import LINEAR
from blindrx.detection.baseband import Block
from blindrx.dsp.segmentation import best_regimes, runs
from blindrx.hints import Hints
from blindrx.modulation.table import PI4
from blindrx.recognition import thresholds
from blindrx.recognition.decision import answer_class
from blindrx.recognition.displays import Displays, RunnerUp
from blindrx.recognition.following import Anchor, demodulate_all
from blindrx.recognition.measurements import Measured, Parameters, measure_burst
from blindrx.recognition.recognition import Recognition
from blindrx.spool import Spool
from blindrx.sync.carrier import harmonic
from blindrx.sync.timing import RATE_TOLERANCE

_MARGIN_GROUPS = 3
"""Kept on both sides of a burst, since its edges are uncertain."""
_BURST_COST = 12.0
_SEAM_SYMBOLS = 64
_CLOCKED_SYMBOLS = 256


@dataclass(frozen=True, eq=False)
class Reception:
    """Offset keying has one real symbol for each I and each Q."""

    hypothesis: Hypothesis
    modulation: str
    is_named: bool
    confidence: float
    runners_up: tuple[RunnerUp, ...]
    symbol_rate: float
    frequency: float
    bandwidth: float
    esn0_db: float
    parameters: Parameters
    symbols: Array
    variance: Array
    bursts: tuple[tuple[float, float, int], ...]
    """Start and stop in seconds, and the number of symbols."""
    displays: Displays

    @property
    def edges(self) -> tuple[int, ...]:
        """Where the bursts begin, and where the last ends, in symbols."""
        return (0, *accumulate(count for *_, count in self.bursts))

    def only(self, bursts: Sequence[int]) -> "Reception":
        symbols, variance, edges = Spool(np.complex64), Spool(np.float32), self.edges
        for index in bursts:
            symbols.append(self.symbols[edges[index] : edges[index + 1]])
            variance.append(self.variance[edges[index] : edges[index + 1]])
        kept = tuple(self.bursts[index] for index in bursts)
        return replace(self, symbols=symbols.array(), variance=variance.array(), bursts=kept)


@dataclass(frozen=True, eq=False)
class Claim:
    """What one emitter makes of one block. Times are in seconds from the block's start."""

    fit: Fit | None
    spans: list[tuple[int, int]]
    """Of its bursts, in symbols."""

    @cached_property
    def _scores(self) -> tuple[Array, Array, Array]:
        """At the times between groups of symbols, the running sums of the score and of the likelihood ratio."""
        assert self.fit is not None
        eye, times = self.fit.eye, np.append(self.fit.times[::SYMBOLS_PER_GROUP], self.fit.times[-1])
        telling = np.maximum(eye.contrast(0.7), 0) * eye.novelty / self.fit.hypothesis.family.handicap
        return times, np.cumsum(np.append(0, telling)), np.cumsum(np.append(0, eye.group_ratios))

    def times_of(self, span: tuple[int, int]) -> Array:
        assert self.fit is not None
        return np.asarray(self.fit.times[[span[0], span[1] - 1]])

    def score(self, times: Array) -> float:
        return float(np.diff(np.interp(times, *self._scores[:2]))[0]) if self.spans else 0

    def won(self, span: tuple[int, int], rivals: Sequence["Claim"]) -> list[tuple[int, int]]:
        """What is left of a burst without the parts that a rival's bursts explain better."""
        assert self.fit is not None
        times = self.fit.times[slice(*span)]
        kept = np.ones(len(times), bool)
        for rival in rivals:
            for shared in (np.clip(rival.times_of(other), times[0], times[-1]) for other in rival.spans):
                if rival.score(shared) > self.score(shared):
                    kept &= (times < shared[0]) | (times > shared[1])
        parts = [(span[0] + start, span[0] + stop) for start, stop in runs(kept - 1)]
        return [
            part for part in parts if kept.all() or self.score(self.times_of(part)) > thresholds.LEAST_UNNAMED_SCORES[1]
        ]

    def telling_spans(self) -> Iterator[Array]:
        """The times of the runs of symbols that fit, and are clocked and unpredictable."""
        for start, stop in runs(self.fit.eye.active - 1) if self.fit and self.spans else ():
            times = self.times_of((start, stop))
            if self.score(times) > thresholds.TELLING_SHARE * np.diff(np.interp(times, *self._scores[::2]))[0]:
                yield times


class Emitter:
    def __init__(self, recognition: Recognition, start: float, is_audio: bool, hints: Hints) -> None:
        """`start` is the time, in the baseband, from which the recognised waveform counts."""
        assert recognition.winner is not None
        trial = recognition.winner.trial
        assert trial is not None
        self.recognition, self.hypothesis, self.modulation = (
            recognition,
            trial.hypothesis,
            recognition.winner.modulation,
        )
        self._is_audio, self._hinted, self._forced = (
            is_audio,
            hints.modulation,
            bool(hints.modulation or hints.symbol_rate),
        )
        self._symbols, self._variance = Spool(np.complex64), Spool(np.float32)
        self._bursts: list[list[float]] = []
        self._sums = np.zeros(4)
        """Over the sure symbols: their number, duration, carrier cycles and log noise power."""
        self._track: list[Array] = []
        self._last = -np.inf
        self._tail: tuple[float, Array] | None = None
        self._measured: Measured | None = None
        time, frequency = _anchor(trial.fit, start + trial.start)
        self._anchor = time, frequency + (step := recognition.winner.step)
        if step:
            self.hypothesis = replace(self.hypothesis, center=trial.fit.frequency + step, centred=True)

    @property
    def is_firm(self) -> bool:
        return self._forced or self.recognition.probability >= thresholds.FIRM

    def is_same(self, other: Recognition) -> bool:
        """Whether it has this modulation, at a rate that the clock can follow."""
        assert other.winner is not None
        rate = (other.winner.symbol_rate or 0) / self.hypothesis.symbol_rate(self.modulation)
        return answer_class(other.winner.modulation) == answer_class(self.modulation) and abs(rate - 1) < RATE_TOLERANCE

    def demodulate(self, block: Block) -> Claim:
        anchor = self._anchor[0] - block.start, self._anchor[1]
        fit = demodulate_all(block.waveform, self.hypothesis, self.modulation, anchor)
        return Claim(fit, _burst_spans(fit.eye) if fit else [])

    def keep(self, block: Block, claim: Claim, rivals: Sequence[Claim]) -> None:
        fit, spans = claim.fit, [part for span in claim.spans for part in claim.won(span, rivals)]
        if fit is None or not spans:
            self._tail = None
            return
        eye, times, interval = fit.eye, block.start + fit.times, 1 / self.hypothesis.rate
        symbols = self._continued(eye.symbols, times)
        first, end = np.searchsorted(times, [self._last + interval / 2, block.stop]).tolist()
        for start, stop in ((max(a, first), min(b, end)) for a, b in spans if max(a, first) < min(b, end)):
            self._keep(fit, symbols, times, start, stop)
        self._tail = (times[end], symbols[end : end + _SEAM_SYMBOLS]) if end < len(times) else None
        start, stop = max(spans, key=lambda span: span[1] - span[0])
        if self._measured is None or min(stop - start, 2**14) > self._measured.symbols:
            self._measured = measure_burst(block.waveform, fit, self.modulation, start, min(stop, start + 2**14))
        if self.hypothesis.family.coherent:
            # The next block begins where this one's carrier ended.
            self._anchor = _anchor(fit, block.start, spans[-1][1])
            self.hypothesis = replace(self.hypothesis, center=self._anchor[1])

    def _continued(self, symbols: Array, times: Array) -> Array:
        """Turn a block's symbols to agree with the block before, where the two overlap."""
        if self._tail is None or not self.hypothesis.family.coherent:
            return symbols
        at = int(np.searchsorted(times, self._tail[0] - 0.5 / self.hypothesis.rate))
        shared = symbols[at : at + len(self._tail[1])]
        agreement = self._tail[1][: len(shared)] * np.conj(shared)
        if self.hypothesis.family.branches == 2:
            signs = np.roll([1 if agreement[i::2].sum() >= 0 else -1 for i in (0, 1)], at)
            return np.asarray(symbols * np.resize(signs.astype(np.float32), len(symbols)))
        turns = harmonic("QPSK" if self.modulation == PI4 else self.modulation).symmetry / (2 * np.pi)
        return np.asarray(symbols * np.complex64(np.exp(1j * np.rint(np.angle(agreement.sum()) * turns) / turns)))

    def _keep(self, fit: Fit, symbols: Array, times: Array, start: int, stop: int) -> None:
        eye, interval = fit.eye, 1 / self.hypothesis.rate
        if times[start] - self._last > 1.5 * interval:
            self._bursts.append([times[start] - interval / 2, 0, 0])
            self._track.append(np.full((2, 1), np.nan))
        self._last = times[stop - 1]
        self._bursts[-1][1:] = self._last + interval / 2, self._bursts[-1][2] + stop - start
        self._symbols.append(symbols[start:stop])
        self._variance.append(eye.variance[start:stop])
        active = eye.active[start : stop - 1]
        clocked = active & np.repeat(eye.clocked, SYMBOLS_PER_GROUP)[start : stop - 1]
        # Noise between packets can fit the levels too, and the clock drifts there.
        sure = start + np.flatnonzero(clocked if clocked.sum() > _CLOCKED_SYMBOLS else active)
        steps = times[sure + 1] - times[sure], fit.carrier[sure + 1] - fit.carrier[sure]
        self._sums += (
            len(sure),
            steps[0].sum(),
            steps[1].sum(),
            len(sure) and len(sure) * np.log(np.median(eye.variance[sure])),
        )
        marks = np.linspace(start, stop - 1, min((stop - start) // 256, 100) + 2).astype(int)
        if stop - start > 1:
            self._track.append(np.array([times[marks[1:]], np.diff(fit.carrier[marks]) / np.diff(times[marks])]))

    def reception(self) -> Reception | None:
        count, duration, cycles, noise = self._sums
        if self._measured is None or count < SYMBOLS_PER_GROUP:
            return None
        _, bandwidth, parameters, displays = self._measured
        hypothesis, name = self.hypothesis, self.modulation
        # In audio, MSK is usually a subcarrier's keying, which counts as 2FSK.
        if name == "GMSK":
            name = self._hinted or ("2FSK" if self._is_audio or hypothesis.outer else name)
        pairs, has_carrier = 2 if name == "OQPSK" else 1, hypothesis.family.coherent and not hypothesis.outer
        return Reception(
            hypothesis=hypothesis,
            modulation=name,
            is_named=hypothesis.forced or self.recognition.probability >= thresholds.LEAST_NAMED,
            confidence=self.recognition.probability,
            runners_up=self.recognition.runners_up,
            parameters=parameters,
            symbol_rate=float(count / duration / pairs),
            frequency=hypothesis.outer[0] if hypothesis.outer else float(cycles / duration),
            bandwidth=2.5 * hypothesis.outer[1] if hypothesis.outer else bandwidth,
            esn0_db=float(-10 * np.log10(np.exp(noise / count) * (1 if hypothesis.family is LINEAR else 2 / pairs))),
            symbols=self._symbols.array(),
            variance=self._variance.array(),
            bursts=tuple((float(start), float(stop), int(symbols)) for start, stop, symbols in self._bursts),
            displays=replace(displays, track=np.concatenate(self._track, axis=1) if has_carrier else None),
        )


def _anchor(fit: Fit, start: float, stop: int | None = None) -> Anchor:
    """From the last sure symbols before the one at `stop`. The fit's times count from `start`."""
    sure = np.flatnonzero(fit.eye.active[:stop][:-1])[-1024:]
    cycles, seconds = (np.diff(values)[sure].sum() for values in (fit.carrier, fit.times))
    return start + float(fit.times[sure].mean()), float(cycles / seconds)


def _burst_spans(eye: Eye) -> list[tuple[int, int]]:
    """Ranges of symbols that fit the constellation, if some part of each shows a symbol clock."""
    if eye.is_faint:
        return runs(eye.active - 1)
    path, _ = best_regimes(eye.contrast(0.7)[None], _BURST_COST)
    strict = eye.contrast(1.2)
    for start, stop in runs(path):
        if best_regimes(strict[None, start:stop], _BURST_COST)[1] <= 0:
            path[start:stop] = -1
    margin = _MARGIN_GROUPS * (2 if len(eye.points) > 16 else 1)
    padded = np.convolve(path >= 0, np.ones(2 * margin + 1))[margin:-margin] > 0
    return [
        (a * SYMBOLS_PER_GROUP, min(b * SYMBOLS_PER_GROUP, len(eye.symbols)))
        for a, b in runs(padded - 1)
        if a * SYMBOLS_PER_GROUP + 2 < len(eye.symbols)
    ]
