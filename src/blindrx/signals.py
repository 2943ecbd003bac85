"""From what the receiver and the bit chain found to a finished `Signal`."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.coding.convolutional.classifier.stream import classify_stream
from blindrx.demodulation.analogue import demodulate_audio
from blindrx.detection.baseband import Baseband
from blindrx.dsp.spectrum import Spectrum
from blindrx.modulation.table import ANALOGUE, UNKNOWN
from blindrx.protocols.link import Link
from blindrx.protocols.readings import EXPLAINED_SHARE
from blindrx.protocols.soft_stream import SoftStream
from blindrx.recognition import thresholds
from blindrx.recognition.displays import Displays, RunnerUp
from blindrx.recognition.emitter import Reception
from blindrx.recognition.measurements import unkeyed_parameters
from blindrx.recognition.receiver import Receiver
from blindrx.results import Burst, Signal
from blindrx.spool import Spool, release

_LEAST_LEFT_SHARE = 0.15
"""Of the symbols. Fewer are a preamble, or the odd damaged packet."""
_AMBIGUITIES = {
    **dict.fromkeys(("BPSK", "2FSK", "GMSK"), "The channel bits may be inverted."),
    **dict.fromkeys(
        ("QPSK", "OQPSK"), "I and Q may be swapped or inverted, which changes the order and sign of the bits."
    ),
    "OOK": "A 1 in the channel bits is the carrier switched on.",
}


def keyed_signal(baseband: Baseband, reception: Reception, link: Link, code_model: str | Path | None) -> Signal:
    hypothesis, name, symbols = reception.hypothesis, reception.modulation, reception.symbols
    width = hypothesis.family.labellings(name)[0].width
    if name == "OQPSK":
        symbols = symbols.real[: len(symbols) // 2 * 2].copy().view(np.complex64)
    bursts = tuple(
        Burst(max(start, 0), stop - max(start, 0), a * width, b * width)
        for (start, stop, _), (a, b) in zip(reception.bursts, pairwise(reception.edges), strict=True)
    )
    doubt = _AMBIGUITIES.get(name, "The mapping from symbols to bits is an assumption, and so is the rotation.")
    notes = [*[doubt] * (not link.frames and not link.rows and not (link.protocol and link.packets)), *link.notes]
    if baseband.recording.is_real:
        notes.insert(0, f"The audio was read as {hypothesis.family.audio_source}.")
    if hypothesis.outer:
        notes.insert(0, f"The keying is on a subcarrier at {hypothesis.center:,.0f} Hz, inside FM.")
    # At twice the true rate every code is also one of half its rate, so only a standard code confirms anything.
    odds = thresholds.CONFIRMING_ODDS if link.frames or (link.code and link.code.standards) else 1
    confidence = odds * reception.confidence / (1 + (odds - 1) * reception.confidence)
    sure = reception.is_named or bool(link.code or link.frames or (link.protocol and link.packets))
    signal = Signal(
        start=bursts[0].start,
        duration=bursts[-1].start + bursts[-1].duration - bursts[0].start,
        frequency=reception.frequency,
        bandwidth=reception.bandwidth,
        bursts=bursts,
        # In doubt the symbols and their rate still stand, and the runners-up say what it may be.
        modulation=name if sure else UNKNOWN,
        confidence=confidence,
        parameters=reception.parameters,
        symbol_rate=reception.symbol_rate,
        esn0_db=reception.esn0_db,
        symbols=symbols,
        code_class=None if code_model is None else classify_stream(np.asarray(link.soft_bits), code_model),
        runners_up=(*[RunnerUp(name, reception.symbol_rate, 0, confidence)] * (not sure), *reception.runners_up),
        displays=reception.displays,
        **vars(replace(timed(link, bursts), notes=tuple(notes))),
    )
    return signal.moved(0, baseband.frequency)


def timed(link: Link, bursts: Sequence[Burst]) -> Link:
    frames = tuple(replace(frame, time=time_of(frame.position, bursts)) for frame in link.frames)
    rows = tuple(replace(row, time=time_of(row.position, bursts)) for row in link.rows)
    return replace(link, frames=frames, rows=rows)


def time_of(position: int, bursts: Sequence[Burst]) -> float:
    """When this one of the soft bits was sent."""
    burst = bursts[bisect(bursts, position, key=lambda burst: burst.bit_start) - 1]
    return burst.start + burst.duration * (position - burst.bit_start) / (burst.bit_stop - burst.bit_start)


def bursts_left(reception: Reception, link: Link) -> list[int]:
    """Those that neither the link's code nor its frames account for, if they are enough to have their own code."""
    assert link.soft_bits is not None
    edges = np.array(reception.edges) * len(link.soft_bits) // reception.edges[-1]
    explained = np.diff(np.searchsorted([frame.position for frame in link.frames], edges)) > 0
    if link.code and link.code.corrected_bits is not None:
        covered = [np.count_nonzero(link.code.corrected_bits[start:stop]) for start, stop in pairwise(edges)]
        explained |= covered > np.diff(edges) / 2
    elif 8 * sum(len(frame.data) for frame in link.frames) < EXPLAINED_SHARE * edges[-1] / 2:
        return []  # A code has been looked for in all of them already.
    enough = explained.any() and np.diff(edges)[~explained].sum() > _LEAST_LEFT_SHARE * edges[-1]
    return np.flatnonzero(~explained).tolist() if enough else []


def soft_stream(reception: Reception) -> SoftStream:
    options = reception.hypothesis.family.labellings(reception.modulation)

    def read(index: int, start: int, stop: int) -> SoftBits:
        # One symbol more in front gives a differential labelling its first step.
        taken = slice(max(start - 1, 0), stop)
        soft = options[index](np.asarray(reception.symbols[taken]), np.asarray(reception.variance[taken]), taken.start)
        release(reception.symbols)
        release(reception.variance)
        return np.asarray(soft[(start - taken.start) * options[0].width :], np.float32)

    return SoftStream(
        read, reception.edges, tuple(option.name for option in options), options[0].width, reception.modulation
    )


def unkeyed_signal(baseband: Baseband, receiver: Receiver) -> Signal | None:
    """Analogue, OFDM, a bare carrier, or something unknown that stands above the noise."""
    band, rate = baseband.band, baseband.sample_rate
    if receiver.unkeyed is None or not (band or receiver.has_name):
        return None
    found, block = receiver.unkeyed
    name = found.winner.modulation if found.winner and receiver.has_name else UNKNOWN
    spans = band.spans if band else ((0, baseband.recording.length),)
    start, stop = max(spans, key=lambda span: min(span[1] / rate, block.stop) - max(span[0] / rate, block.start))
    excerpt = block.waveform.excerpt(start / rate - block.start, stop / rate - block.start)
    excerpt = excerpt if len(excerpt.samples) >= 64 else block.waveform
    spectrum = Spectrum.of(excerpt, excerpt.rate / 1024)
    low, high, middle = spectrum.edges(0.005 if name != "CW" else 0.25)
    if band is None and name == "CW" != receiver.hints.modulation and abs(middle) < excerpt.rate / 1024:
        return None  # A receiver's own DC offset.
    bursts = tuple(Burst(start / rate, (stop - start) / rate, 0, 0) for start, stop in spans)
    signal = Signal(
        start=bursts[0].start,
        duration=bursts[-1].start + bursts[-1].duration - bursts[0].start,
        frequency=middle if name == "CW" else (low + high) / 2,
        bandwidth=high - low,
        bursts=bursts,
        modulation=name,
        confidence=found.probability,
        parameters=unkeyed_parameters(excerpt, spectrum, name, rate),
        runners_up=found.runners_up,
        displays=Displays(spectrum.around(middle, excerpt.rate)),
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
