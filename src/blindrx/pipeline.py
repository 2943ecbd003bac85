"""From what the receiver found in a baseband to a finished `Signal`."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.coding.convolutional.classifier.stream import classify_stream
from blindrx.demodulation.analogue import demodulate_audio
from blindrx.detection.baseband import Baseband
from blindrx.dsp.spectrum import Spectrum
from blindrx.hints import Hints
from blindrx.modulation.labelling import labellings
from blindrx.modulation.table import ANALOGUE, UNKNOWN, WITHOUT_SYMBOLS
from blindrx.protocols.chain import decode_link
from blindrx.protocols.request import Request
from blindrx.protocols.soft_stream import SoftStream
from blindrx.recognition.emitter import Reception
from blindrx.recognition.proposals import name_without_symbols
from blindrx.recognition.views import RunnerUp, Views
from blindrx.results import Burst, Signal
from blindrx.spool import Spool, release

_LEAST_CONFIDENCE = 0.1
_AUDIO_NOTES = {"level": "an FM discriminator's output", "linear": "a passband, as an SSB receiver gives"}
_AMBIGUITIES = {
    **dict.fromkeys(("BPSK", "2FSK", "GMSK"), "The channel bits may be inverted."),
    **dict.fromkeys(
        ("QPSK", "OQPSK"), "I and Q may be swapped or inverted, which changes the order and sign of the bits."
    ),
    "OOK": "A 1 in the channel bits is the carrier switched on.",
}


def digital_signal(baseband: Baseband, reception: Reception, request: Request, code_model: str | Path | None) -> Signal:
    reading, name = reception.reading, reception.modulation
    stream = _soft_stream(reception)
    link = decode_link(stream, request)
    symbols = reception.symbols
    if name == "OQPSK":
        symbols = symbols.real[: len(symbols) // 2 * 2].copy().view(np.complex64)
    bursts = tuple(
        Burst(max(start, 0), stop - max(start, 0), a, b)
        for (start, stop, _), (a, b) in zip(reception.bursts, pairwise(stream.bit_edges), strict=True)
    )
    doubt = _AMBIGUITIES.get(name, "The mapping from symbols to bits is an assumption, and so is the rotation.")
    notes = [*[doubt] * (not link.frames and not (link.protocol and link.packets)), *link.notes]
    if baseband.recording.is_real:
        notes.insert(
            0, f"The audio was read as {_AUDIO_NOTES.get(reading.kind, 'a passband: SSB, or a subcarrier on FM')}."
        )
    if reading.outer:
        notes.insert(0, f"The keying is on a subcarrier at {reading.center:,.0f} Hz, inside FM.")
    sure = reception.confidence >= _LEAST_CONFIDENCE or bool(
        link.code or link.frames or (link.protocol and link.packets)
    )
    frames = tuple(replace(frame, time=_time_of(frame.position, bursts)) for frame in link.frames)
    signal = Signal(
        start=bursts[0].start,
        duration=bursts[-1].start + bursts[-1].duration - bursts[0].start,
        frequency=reception.frequency,
        bandwidth=reception.bandwidth,
        bursts=bursts,
        # In doubt the symbols and their rate still stand, and the runners-up say what it may be.
        modulation=name if sure else UNKNOWN,
        confidence=reception.confidence,
        symbol_rate=reception.symbol_rate,
        esn0_db=reception.esn0_db,
        symbols=symbols,
        code_class=None if code_model is None else classify_stream(np.asarray(link.soft_bits), code_model),
        runners_up=(*[RunnerUp(name, reception.symbol_rate, 0)] * (not sure), *reception.runners_up),
        views=reception.views,
        **vars(replace(link, frames=frames, notes=tuple(notes))),
    )
    return signal.moved(0, baseband.frequency)


def _time_of(position: int, bursts: Sequence[Burst]) -> float:
    burst = bursts[bisect(bursts, position, key=lambda burst: burst.bit_start) - 1]
    return burst.start + burst.duration * (position - burst.bit_start) / (burst.bit_stop - burst.bit_start)


def _soft_stream(reception: Reception) -> SoftStream:
    kind = reception.reading.kind
    options = labellings("2FSK" if kind == "envelope" else reception.modulation, kind == "staggered")
    if kind == "envelope":
        options = (replace(options[0], signs=(-1,)),)

    def read(index: int, start: int, stop: int) -> SoftBits:
        # One symbol more in front gives a differential labelling its first step.
        taken = slice(max(start - 1, 0), stop)
        soft = options[index](np.asarray(reception.symbols[taken]), np.asarray(reception.variance[taken]), taken.start)
        release(reception.symbols)
        release(reception.variance)
        return np.asarray(soft[(start - taken.start) * options[0].width :], np.float32)

    edges = (0, *accumulate(count for _, _, count in reception.bursts))
    return SoftStream(read, edges, tuple(option.name for option in options), options[0].width, reception.modulation)


def other_signal(baseband: Baseband, hints: Hints) -> Signal | None:
    """Analogue, OFDM, a bare carrier, or something unknown that stands above the noise."""
    band, rate = baseband.band, baseband.sample_rate
    block = next(baseband.blocks(), None)
    if block is None:
        return None
    spans = band.spans if band else ((0, baseband.recording.length),)
    longest = max(
        (span for span in spans if span[0] / rate < block.stop), key=lambda span: span[1] - span[0], default=spans[0]
    )
    excerpt = block.waveform.excerpt(longest[0] / rate - block.start, longest[1] / rate - block.start)
    excerpt = excerpt if len(excerpt.samples) >= 64 else block.waveform
    name, confidence = (
        (hints.modulation, 1.0) if hints.modulation in WITHOUT_SYMBOLS else name_without_symbols(excerpt, hints.model)
    )
    # Where no band stood out, filtered noise could pass for anything but a tone or the structure of OFDM.
    if band is None and hints.modulation != name and name not in (("CW",) if excerpt.is_real else ("CW", "OFDM")):
        return None
    spectrum = Spectrum.of(excerpt, excerpt.rate / 1024)
    low, high, middle = spectrum.edges(0.005 if name != "CW" else 0.25)
    if band is None and hints.modulation != name and name == "CW" and abs(middle) < excerpt.rate / 1024:
        return None  # A receiver's own DC offset.
    bursts = tuple(Burst(start / rate, (stop - start) / rate, 0, 0) for start, stop in spans)
    signal = Signal(
        start=bursts[0].start,
        duration=bursts[-1].start + bursts[-1].duration - bursts[0].start,
        frequency=middle if name == "CW" else (low + high) / 2,
        bandwidth=high - low,
        bursts=bursts,
        modulation=name or UNKNOWN,
        confidence=confidence,
        views=Views(spectrum.around(middle, excerpt.rate)),
        audio=(_audio(baseband, name), baseband.rate) if name in ANALOGUE and not excerpt.is_real else None,
    )
    return signal.moved(0, baseband.frequency)


def _audio(baseband: Baseband, modulation: str) -> Array:
    spool, done, scale = Spool(np.float32), 0, 0.0
    for block in baseband.blocks():
        audio, first = demodulate_audio(block.waveform, modulation), round(block.start * baseband.rate)
        scale = scale or 0.9 / (float(np.quantile(np.abs(audio), 0.999)) + 1e-30)
        done, kept = (
            round(block.stop * baseband.rate),
            slice(max(done - first, 0), round(block.stop * baseband.rate) - first),
        )
        spool.append(np.clip(audio[kept] * scale, -1, 1))
    return spool.array()
