"""Blocks of samples in, and events out."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from blindrx.classifier.naming import DEFAULT_MODEL
from blindrx.errors import InputError
from blindrx.hints import Hints
from blindrx.live.emitters import Emitter, packet_times
from blindrx.live.events import Event
from blindrx.live.watch import Watch
from blindrx.live.window import Window
from blindrx.modulation.table import UNKNOWN
from blindrx.pipeline import LONG_ENOUGH_SECONDS, Pipeline, with_protocol
from blindrx.protocols.request import Request
from blindrx.recording.backlog import Backlog
from blindrx.recording.formats import as_samples, check_sample_rate
from blindrx.results import Signal
from blindrx.survey import survey

MOST_EMITTERS = 256
_STEP_SECONDS, _STEP_SAMPLES = 1.0, (2**12, 2**22)
_LEAD_SECONDS, _AUDIO_LEAD_SECONDS = 0.2, 1.0
"""Kept before all that is new. In audio a packet shows only by its symbols, so more of its start can go unseen."""
_LEAD_SYMBOLS = 256
"""Before a frame, for its sync word and for clock, code and scrambler to settle."""
_MOST_KEPT_SECONDS, _MOST_KEPT_SAMPLES, _MOST_KEPT_SYMBOLS = 10.0, 2**23, 2**16
_SEARCHED_READINGS = 8
"""For so long a stream without frames is kept whole, since inference may need all of it."""
_FASTEST_WHOLE_BAND = 2**18
"""Samples a second. Searching more of them as one signal would take longer than they last."""


class Listener:
    """Finds and decodes the signals of a stream. The size of the blocks makes no difference to the events.

    The options are those of `analyze`. Complex blocks are IQ, and real ones audio.

    >>> listener = Listener(48_000)
    >>> listener.push(np.zeros(100_000, np.complex64)) + listener.flush()
    []
    """

    def __init__(
        self,
        sample_rate: float,
        *,
        frequency: float | None = None,
        bandwidth: float | None = None,
        input_kind: str | None = None,
        modulation: str | None = None,
        symbol_rate: float | None = None,
        protocol: str | Path | None = None,
        effort: int = 1,
    ) -> None:
        check_sample_rate(sample_rate)
        request = Request.of(protocol, None, effort, None)
        hints = with_protocol(Hints(DEFAULT_MODEL, frequency, bandwidth, input_kind, modulation, symbol_rate), request)
        self.sample_rate = sample_rate
        self._pipeline = Pipeline(hints, request, tries_whole_band=sample_rate <= _FASTEST_WHOLE_BAND)
        self._watch, self._backlog = Watch(self._pipeline, []), Backlog()
        self._step = int(np.clip(round(_STEP_SECONDS * sample_rate), *_STEP_SAMPLES))
        self._read_to, self._count = 0, 0
        self._reported: dict[bytes, list[float]] = {}
        """The times of recent frames, since a window may hold some that the one before it had."""
        self._said: set[str] = set()

    @property
    def signals(self) -> dict[int, Signal]:
        """By number, the reading that explained most of each emitter that is remembered."""
        return {
            one.number: one.signal
            for one in sorted(self._watch.emitters, key=lambda one: one.number)
            if one.is_announced
        }

    def push(self, samples: ArrayLike) -> list[Event]:
        """The events that these samples complete."""
        block = as_samples(samples)
        if self._backlog.is_real not in (None, is_real := not np.iscomplexobj(block)):
            raise InputError("the blocks of one stream must be all real or all complex")
        self._pipeline.hints.check_against(self.sample_rate, is_real)
        self._backlog.append(block)
        events: list[Event] = []
        while self._backlog.stop - self._read_to >= self._step:
            events += self._read(self._read_to + self._step, is_last=False)
        return events

    def flush(self) -> list[Event]:
        """The events that are pending, as at the end of the stream. More samples may follow."""
        return self._read(self._backlog.stop, is_last=True)

    def skip(self, count: int) -> list[Event]:
        """Flush, and let the clock run on over so many samples that were lost."""
        events = self.flush()
        self._read_to += count
        self._backlog.drop_before(self._read_to)
        return events

    def _read(self, stop: int, is_last: bool) -> list[Event]:
        start, rate = self._backlog.start, self.sample_rate
        window = Window(rate, start, self._read_to - start, stop - start, is_last)
        found = survey(self._backlog.recording(stop), rate, self._pipeline, partial(self._watch.read, window))
        events = [event for signal in found.signals for event in self._events(signal, window)]
        for note in sorted({*found.notes} - self._said):
            logging.getLogger("blindrx").info(note)
        self._said.update(found.notes)
        lead = round((_AUDIO_LEAD_SECONDS if self._backlog.is_real else _LEAD_SECONDS) * rate) + 2 * window.guard
        earliest = window.length - min(round(_MOST_KEPT_SECONDS * rate), _MOST_KEPT_SAMPLES)
        needed = min([window.length - lead, *(place - 2 * window.guard for place in window.needed)])
        self._backlog.drop_before(start + max(needed, earliest, 0))
        self._read_to = stop
        oldest = self._backlog.start / rate - 1
        recent = ((data, [time for time in times if time > oldest]) for data, times in self._reported.items())
        self._reported = {data: times for data, times in recent if times}
        return sorted(events, key=lambda event: (event.time, event.event != "signal"))

    def _events(self, heard: Signal, window: Window) -> Iterator[Event]:
        unfinished = window.open_burst(heard)
        signal = heard.moved(window.time, 0)
        emitter, is_news = self._emitter_of(signal)
        is_piece = unfinished is not None and unfinished.duration < LONG_ENOUGH_SECONDS and not window.is_last
        emitter.readings += not is_piece
        has_packets = bool(emitter.readings or signal.protocol)
        trusts_packets = emitter.readings > _SEARCHED_READINGS or signal.protocol is not None
        if unfinished and heard.symbol_rate:
            window.needed.append(round(_resumption(heard, window, trusts_packets) * window.rate))
        unfinished = signal.bursts[-1] if unfinished and not window.is_last else None
        if signal.symbols is not None and not signal.rows:
            pool = emitter.pooled(signal, unfinished, self._pipeline.request)
            is_news |= pool is not None and emitter.learn(pool)
            signal = pool if pool and pool.frames else signal
        # A click, or the edge of a squelch, is heard only once.
        is_real = signal.modulation != UNKNOWN or signal.symbols is not None or emitter.readings > 1
        if is_real and (is_news or not emitter.is_announced):
            yield emitter.announcement()
        began = window.time + window.guard / window.rate if window.start else -1
        if signal.rows:
            yield from emitter.new_rows(signal, unfinished is not None, began)
        elif signal.symbols is not None:
            yield from self._new_frames(emitter, signal)
            yield from emitter.new_packets(signal, unfinished, began) if has_packets else ()

    def _emitter_of(self, signal: Signal) -> tuple[Emitter, bool]:
        """And whether it is now better understood than before."""
        emitters = self._watch.emitters
        emitter = next((one for one in reversed(emitters) if one.is_source_of(signal)), None)
        self._count += emitter is None
        emitter = emitter or Emitter(self._count, signal, signal.frequency)
        emitters[:] = [*(one for one in emitters if one is not emitter), emitter][-MOST_EMITTERS:]
        return emitter, emitter.learn(signal)

    def _new_frames(self, emitter: Emitter, signal: Signal) -> Iterator[Event]:
        """The same bytes are another frame only if they come at another time."""
        for frame in signal.frames:
            time, times = frame.time or 0, self._reported.setdefault(frame.data, [])
            if all(abs(time - other) * (signal.symbol_rate or 0) > max(2 * len(frame.data), 16) for other in times):
                times.append(time)
                content = {name: getattr(frame, name) for name in ("data", "check", "addresses", "doubts")}
                yield replace(emitter.event("frame", time, signal, **content), protocol=frame.protocol)


def _resumption(signal: Signal, window: Window, trusts_packets: bool) -> float:
    """From when an unfinished signal has to be read again: its last frame or packet, or else its burst's start."""
    assert signal.symbol_rate
    starts = (
        () if signal.rows else (*(frame.time or 0 for frame in signal.frames), *packet_times(signal) * trusts_packets)
    )
    earliest = window.length / window.rate - _MOST_KEPT_SYMBOLS / signal.symbol_rate
    return max(signal.bursts[-1].start, earliest, *(time - _LEAD_SYMBOLS / signal.symbol_rate for time in starts))
