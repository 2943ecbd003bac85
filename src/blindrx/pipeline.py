"""The chain for one baseband: blocks to the receiver, its emitters' symbols to the bit chain, and `Signal`s out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from blindrx.detection.baseband import Baseband
from blindrx.hints import Hints
from blindrx.protocols.chain import decode_link
from blindrx.protocols.link import Link
from blindrx.protocols.pulse_chain import with_pulse_code
from blindrx.protocols.request import Request
from blindrx.recognition.emitter import Reception
from blindrx.recognition.receiver import Receiver
from blindrx.recognition.thresholds import LEAST_RIVAL
from blindrx.results import Signal
from blindrx.signals import bursts_left, keyed_signal, soft_stream, unkeyed_signal
from blindrx.transmissions import Transmission, transmissions

LONG_ENOUGH_SECONDS = 3.0
Heard = tuple[list[Transmission], list[Signal]]


def with_protocol(hints: Hints, request: Request) -> Hints:
    """A protocol file's modulation and rate, where the user has given none."""
    if not request.given:
        return hints
    own = request.protocols[0]
    return replace(
        hints, modulation=hints.modulation or own.modulation, symbol_rate=hints.symbol_rate or own.symbol_rate
    )


@dataclass(frozen=True)
class Pipeline:
    hints: Hints
    request: Request
    code_model: str | Path | None = None
    learnt: Request | None = None
    """What this emitter has sent before, which needs no proof."""
    open_from: float = math.inf
    """A reception that lasts beyond this time is still on the air. Nothing is inferred from a short piece of one."""
    tries_whole_band: bool = True
    """Whether IQ without a band above its floor is searched for a signal that fills it."""

    def receiver_after(self, baseband: Baseband, every: int = 1) -> Receiver:
        receiver = Receiver(self.hints)
        for block in baseband.blocks(every):
            receiver.push(block)
        return receiver

    def read(self, baseband: Baseband) -> Heard:
        """A device's pulses, or else the signals. What lies between the pulses has to be looked for afresh."""
        receiver, sent = Receiver(self.hints), list[Transmission]()
        for block in baseband.blocks():
            sent += transmissions(baseband, block, self.hints, self.learnt or self.request)
            if not sent:
                receiver.push(block)
        return sent, [] if sent else self._signals(baseband, receiver)

    def _signals(self, baseband: Baseband, receiver: Receiver) -> list[Signal]:
        links = [pair for reception in receiver.flush() for pair in self._links(reception)]
        found = [keyed_signal(baseband, reception, link, self.code_model) for reception, link in links]
        if len(found) == 1 and not found[0].frames:
            found = self._framed_rival(baseband, found[0]) or found
        return found or list(filter(None, [unkeyed_signal(baseband, receiver)]))

    def _framed_rival(self, baseband: Baseband, signal: Signal) -> list[Signal]:
        """A checked frame settles modulation and rate, so a likely runner-up gets its turn if the winner has none."""
        rivals = [rival for rival in signal.runners_up if rival.symbol_rate and rival.deficit > 0]
        hinted = self.hints.modulation or self.hints.symbol_rate
        if hinted or not self.request.protocols or not rivals or rivals[0].probability < LEAST_RIVAL:
            return []
        hints = replace(self.hints, modulation=rivals[0].modulation, symbol_rate=rivals[0].symbol_rate)
        rival = replace(self, hints=hints, request=replace(self.request, effort=0, inference=0))
        found = rival._signals(baseband, rival.receiver_after(baseband))
        return found if any(one.frames for one in found) else []

    def _links(self, reception: Reception) -> Iterator[tuple[Reception, Link]]:
        """Bursts that share a modulation and rate are still two signals if they differ in their code."""
        link = self._decoded(reception)
        if left := bursts_left(reception, link):
            probe = replace(self, request=replace(self.request, inference=0, is_strong=link.code is None))
            other = probe._decoded(rest := reception.only(left))
            codes = [one.code and one.code.code for one in (link, other)]
            if (other.code or other.frames) and codes[0] != codes[1]:
                own = reception.only([index for index in range(len(reception.bursts)) if index not in {*left}])
                yield own, self._decoded(own)
                yield from self._links(rest)
                return
        yield reception, link

    def _decoded(self, reception: Reception) -> Link:
        stream, (start, stop, _) = soft_stream(reception), reception.bursts[-1]
        is_piece = stop > self.open_from and stop - start < LONG_ENOUGH_SECONDS
        link = decode_link(stream, replace(self.request, inference=0) if is_piece else self.request)
        if self.learnt and not link.frames:
            link = decode_link(stream, self.learnt)
        if reception.modulation in ("OOK", "2FSK", "GMSK"):
            is_fsk = reception.modulation != "OOK"
            return with_pulse_code(link, reception.edges, reception.symbol_rate, is_fsk, self.learnt or self.request)
        return link
