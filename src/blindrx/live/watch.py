"""Which bands of a window are read, and how: as a known emitter where one fits, and otherwise blind."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from blindrx.detection.band import Band
from blindrx.detection.baseband import Baseband
from blindrx.live.emitters import Emitter
from blindrx.live.window import Span, Window
from blindrx.modulation.table import UNKNOWN
from blindrx.pipeline import Heard, Pipeline
from blindrx.results import Signal

_PATIENCE_SECONDS = 0.5
"""A burst that has been on the air for less is left for the next window, where it may be whole."""
_FIRST_REST, _LAST_KEPT_REST, _LONGEST_REST = 1.0, 4.0, 64.0
"""Seconds for which a steady band without symbols is left alone. At first its samples are kept, in case it is slow."""
_FITS = 0.8
"""The confidence, as a known emitter, from which a burst is not searched afresh."""
_MOST_TRIED = 3
_MOST_RESTING = 256


@dataclass
class _Rest:
    """A steady band in which nothing was keyed. Edges are in cycles per sample, and times in seconds."""

    low: float
    high: float
    length: float = _FIRST_REST / 4
    until: float = 0.0

    def holds(self, low: float, high: float) -> bool:
        slack = (self.high - self.low) / 2
        return self.low - slack <= low and high <= self.high + slack and high - low > slack / 2


@dataclass
class Watch:
    blind: Pipeline
    emitters: list[Emitter]
    """The one that was heard last comes last."""
    _rests: list[_Rest] = field(default_factory=list)

    def read(self, window: Window, baseband: Baseband) -> Heard:
        band = baseband.band
        spans = window.due(band.spans if band else [(0, window.length)])
        if spans and spans[-1][1] > window.open_from:
            first = spans[-1][0]
            if band and not window.is_last and window.length - first < _PATIENCE_SECONDS * window.rate:
                window.needed.append(spans.pop()[0])
                baseband = replace(baseband, recording=baseband.recording.part(0, first))
            else:
                window.note_unfinished(band)
                if first <= window.fresh and not (baseband.recording.is_real or self.blind.hints.frequency is not None):
                    return self._read_steady(window, baseband, spans)
        return self._read_spans(window, baseband, spans)

    def _read_steady(self, window: Window, baseband: Baseband, spans: list[Span]) -> Heard:
        """Carriers and broadcasts are always there, so each reading without symbols lengthens the rest after it."""
        low, high = (baseband.band.low, baseband.band.high) if baseband.band else (-4, 4)
        rest = next((rest for rest in self._rests if rest.holds(low, high)), _Rest(low, high))
        now = window.time + window.length / window.rate
        heard: Heard = [], []
        if (baseband.band and self._suspects(baseband)) or (
            now >= rest.until and (window.is_last or not window.has_wasted_time)
        ):
            heard = self._read_spans(window, baseband, spans)
            self._rests = [other for other in self._rests[-_MOST_RESTING:] if other is not rest]
            if heard[0] or any(one.symbols is not None for one in heard[1]):
                return heard
            rest.length = min(4 * rest.length, _LONGEST_REST)
            rest.until, window.has_wasted_time = now + rest.length, True
            self._rests.append(rest)
        if baseband.band and rest.length <= _LAST_KEPT_REST:
            window.needed.append(spans[-1][0])
        return heard

    def _read_spans(self, window: Window, baseband: Baseband, spans: list[Span]) -> Heard:
        signals: list[Signal] = []
        blind = self.blind if window.is_last else replace(self.blind, open_from=window.open_from / window.rate)
        for emitter in [one for one in self._suspects(baseband) if not one.wants_search][:_MOST_TRIED]:
            # The slicer has one threshold, and each transmission its own level.
            groups = [[span] for span in spans] if emitter.signal.rows else [spans] * bool(spans)
            known = emitter.pipeline(blind)
            heard = [_within(baseband, group, known) for group in groups]
            if sent := [one for own, _ in heard for one in own]:
                return sent, []
            found = [one for _, own in heard for one in own]
            signals += (one for one in found if one.frames or (one.symbols is not None and one.confidence >= _FITS))
            spans = [span for span in spans if not any(_overlaps(one, span, baseband.sample_rate) for one in signals)]
        sent, found = _within(baseband, spans, blind) if spans else ([], [])
        return sent, [*signals, *found]

    def _suspects(self, baseband: Baseband) -> list[Emitter]:
        """Those in this band that have symbols, the latest first."""
        band, rate = baseband.band or Band(-1, 1, ()), baseband.sample_rate
        near = [one for one in reversed(self.emitters) if one.is_near(band.center * rate, band.width * rate)]
        return [one for one in near if one.signal.symbol_rate and one.signal.modulation != UNKNOWN]


def _within(baseband: Baseband, spans: Sequence[Span], pipeline: Pipeline) -> Heard:
    """A block reaches a little beyond its spans, into bursts that have been read before."""
    rate = baseband.sample_rate
    sent, found = pipeline.read(replace(baseband, band=baseband.band and replace(baseband.band, spans=tuple(spans))))
    return (
        [one for one in sent if any(a < one.edges[-1] * rate and one.edges[0] * rate < b for a, b in spans)],
        [one for one in found if any(_overlaps(one, span, rate) for span in spans)],
    )


def _overlaps(signal: Signal, span: Span, rate: float) -> bool:
    ends = ((burst.start * rate, (burst.start + burst.duration) * rate) for burst in signal.bursts)
    return any(max(start, span[0]) < min(stop, span[1]) for start, stop in ends)
