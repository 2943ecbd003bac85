"""What is remembered of each emitter: how to decode it, and what has been reported of it already."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from blindrx.arrays import SoftBits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.framing.pulses.codes import PulseCode
from blindrx.live.events import Event
from blindrx.modulation.table import UNKNOWN
from blindrx.pipeline import Pipeline
from blindrx.protocols.chain import decode_link
from blindrx.protocols.protocol import Protocol
from blindrx.protocols.request import Request
from blindrx.protocols.soft_stream import SoftStream
from blindrx.recognition.decision import answer_class
from blindrx.results import Burst, Signal
from blindrx.signals import time_of, timed

_SAME_RATE, _SAME_PULSE_RATE = 0.01, 0.15
_POOL_SIZES = (4, 8, 16, 32)
"""With so many bursts and still no frame, their bits are searched together. Five packets fix a CRC."""
_MOST_POOLED_BITS = 2**18
_REMEMBERED_SECONDS = 60


class Packet(NamedTuple):
    """Bits that no check has passed. Times are in seconds."""

    start: float
    stop: float
    data: bytes
    bits: int


class _Depth(NamedTuple):
    """How well a reading explains its emitter, the weightiest first. A gain in the first three is news."""

    has_sure_frames: bool
    has_protocol: bool
    is_named: bool
    frames: int
    layers: int


@dataclass(eq=False)
class Emitter:
    number: int
    signal: Signal
    """The reading that explained most."""
    frequency: float
    """Where it was last heard."""
    readings: int = 0
    """Of whole bursts, or of pieces that were long enough to infer layers from."""
    is_announced: bool = False
    _reported_to: float = -math.inf
    """The end of the last packet or burst that was reported."""
    _heard_until: dict[bytes | str, float] = field(default_factory=dict)
    """For each row of a device."""
    _pool: list[tuple[Burst, SoftBits]] = field(default_factory=list)

    @property
    def is_confirmed(self) -> bool:
        """By frames that are not in doubt, or by a known protocol."""
        depth = _depth(self.signal)
        return depth.has_sure_frames or depth.has_protocol

    @property
    def wants_search(self) -> bool:
        """Until frames confirm it, it is searched afresh at every doubling of its readings."""
        return not (self.is_confirmed or self.signal.rows) and self.readings != 1 and self.readings.bit_count() <= 1

    def is_near(self, frequency: float, bandwidth: float) -> bool:
        return abs(frequency - self.frequency) <= (bandwidth + self.signal.bandwidth) / 2

    def is_source_of(self, other: Signal) -> bool:
        """What has no name is put down to any emitter at its frequency."""
        own, is_pulsed = self.signal, bool(self.signal.rows and other.rows)
        if not self.is_near(other.frequency, other.bandwidth):
            return False
        if other.modulation == UNKNOWN and not other.frames:
            return True
        codes = [type(x.layer) for one in (own, other) for x in one.layers[:1] if isinstance(x.layer, PulseCode)]
        ratio = (other.symbol_rate or 1) / (own.symbol_rate or 1)
        return (
            (own.modulation == UNKNOWN or answer_class(own.modulation) == answer_class(other.modulation))
            and abs(ratio - 1) < (_SAME_PULSE_RATE if is_pulsed else _SAME_RATE)
            and len({*codes}) < 2
            and len({own.protocol, other.protocol} - {None}) < 2
        )

    def pipeline(self, blind: Pipeline) -> Pipeline:
        """One that searches for nothing. The table stays, since one channel can carry several protocols."""
        own, asked = self.signal, blind.request
        hints = replace(blind.hints, modulation=own.modulation, symbol_rate=own.symbol_rate)
        if asked.given:
            return replace(blind, hints=hints)
        listed = tuple(protocol for protocol in asked.protocols if protocol.name == own.protocol)
        found = Protocol.of(None, tuple(x.layer for x in own.layers if x.layer))
        learnt = Request.only(listed or (found,), asked.systematic)
        codes = [own.code.code] if own.code and isinstance(own.code.code, ConvolutionalCode) else []
        return replace(blind, hints=hints, learnt=learnt, request=replace(asked, codes=codes, effort=0, inference=0))

    def event(self, kind: Any, time: float, signal: Signal, **content: Any) -> Event:
        shown = self.signal if signal.modulation == UNKNOWN else signal
        details = shown.modulation, shown.symbol_rate, signal.confidence, signal.protocol
        return Event(kind, max(time, 0), self.number, signal.frequency, *details, **content)

    def announcement(self) -> Event:
        self.is_announced = True
        layers = tuple(layer.description for layer in self.signal.layers)
        return self.event("signal", self.signal.start, self.signal, layers=layers)

    def learn(self, signal: Signal) -> bool:
        """Keep this reading if it explains more, and say whether that is news."""
        before, now = _depth(self.signal), _depth(signal)
        self.frequency = self.frequency if signal.modulation == UNKNOWN else signal.frequency
        if now > before or not (self.readings or self.is_confirmed):
            self.signal = signal
        return now[:3] > before[:3]

    def new_rows(self, signal: Signal, is_open: bool, began: float) -> Iterator[Event]:
        """A device's row or frame comes once for a transmission, however often that repeats it."""
        end, last = signal.start + signal.duration, max(signal.rows, key=lambda row: row.position)
        found: dict[bytes | str, tuple[float, dict[str, Any]]] = {}
        for frame in signal.frames:
            found.setdefault(
                frame.data, (frame.time or 0, {"data": frame.data, "check": frame.check, "doubts": frame.doubts})
            )
        lengths = {len(row.bits) for row in signal.rows if row.count > 1}
        for row in () if found else signal.rows:
            is_cut = (is_open and row is last) or (row.time or 0) < began
            # Beside rows that repeat, a single one of another length is a damaged repeat.
            if row.count > 1 or not (is_cut or (lengths and len(row.bits) not in lengths)):
                found[row.bits] = row.time or 0, {"data": row.data, "bits": len(row.bits)}
        known = {key: time for key, time in self._heard_until.items() if time > end - _REMEMBERED_SECONDS}
        self._heard_until = known | dict.fromkeys(found, end)
        for key, (time, content) in found.items():
            if time > known.get(key, -math.inf):
                yield self.event("frame" if signal.frames else "packet", time, signal, **content)

    def new_packets(self, signal: Signal, unfinished: Burst | None, began: float) -> Iterator[Event]:
        """Those behind a sync word, or else whole bursts. `began` is the time from which a burst can be whole."""
        packets = _packets(signal, unfinished)
        if not (packets or signal.frames or self.signal.frames or signal.protocol):
            packets = [_whole_burst(signal, one) for one in signal.bursts if one != unfinished and one.start > began]
        for packet in packets:
            if (packet.start + packet.stop) / 2 > self._reported_to and packet.bits:
                self._reported_to = packet.stop
                yield self.event("packet", packet.start, signal, data=packet.data, bits=packet.bits)

    def pooled(self, signal: Signal, unfinished: Burst | None, request: Request) -> Signal | None:
        """All its bursts so far as one signal, whenever there are enough to search again."""
        if self.is_confirmed or not request.inference or signal.soft_bits is None:
            self._pool = []
            return None
        count = len(self._pool)
        for burst in signal.bursts:
            is_new = not self._pool or burst.start + burst.duration / 2 > _end(self._pool[-1][0])
            has_room = len(self._pool) < max(_POOL_SIZES) and sum(len(x) for _, x in self._pool) < _MOST_POOLED_BITS
            if burst != unfinished and is_new and has_room:
                self._pool.append((burst, signal.soft_bits[burst.bit_start : burst.bit_stop].copy()))
        if not any(count < size <= len(self._pool) for size in _POOL_SIZES):
            return None
        edges = (0, *accumulate(len(bits) for _, bits in self._pool))
        bursts = tuple(
            replace(burst, bit_start=start, bit_stop=stop)
            for (burst, _), (start, stop) in zip(self._pool, pairwise(edges), strict=True)
        )
        link = decode_link(SoftStream.of(np.concatenate([bits for _, bits in self._pool]), edges), request)
        return replace(signal, bursts=bursts, **vars(timed(link, bursts)))


def packet_times(signal: Signal) -> list[float]:
    positions = signal.packets.positions if signal.packets else ()
    return [time_of(signal.code.soft_position(at) if signal.code else at, signal.bursts) for at in positions]


def _packets(signal: Signal, unfinished: Burst | None) -> list[Packet]:
    """The last of an unfinished burst is cut short, unless a frame follows it."""
    times, contents = packet_times(signal), signal.packets.packets if signal.packets else ()
    latest = max((*times, *(frame.time or 0 for frame in signal.frames)), default=0)
    # Its length is not known in time, but its sync word lasts as long as this.
    word = 16 / (signal.symbol_rate or 1)
    return [
        Packet(time - word, time + word, data, 8 * len(data))
        for time, data in zip(times, contents, strict=True)
        if not (unfinished and time == latest and time >= unfinished.start)
    ]


def _whole_burst(signal: Signal, burst: Burst) -> Packet:
    assert signal.soft_bits is not None
    bits = (signal.soft_bits[burst.bit_start : burst.bit_stop] < 0).view(np.uint8)
    if signal.code and (decoded := signal.decoded_bits) is not None:
        spans = [span for span in signal.code.spans if burst.bit_start <= (span.start + span.stop) / 2 < burst.bit_stop]
        bits = np.concatenate([decoded[span.data_start : span.data_stop] for span in spans] or [bits])
    return Packet(burst.start, _end(burst), np.packbits(bits).tobytes(), len(bits))


def _end(burst: Burst) -> float:
    return burst.start + burst.duration


def _depth(signal: Signal) -> _Depth:
    is_sure = any(signal.protocol or not frame.doubts for frame in signal.frames)
    return _Depth(is_sure, bool(signal.protocol), signal.modulation != UNKNOWN, len(signal.frames), len(signal.layers))
