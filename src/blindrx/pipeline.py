"""From what the receiver found in a baseband to a finished `Signal`."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.coding.convolutional.classifier.stream import classify_stream
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.evidence import Fit
from blindrx.coding.convolutional.identify import Finding, excerpt_ranges, find_code
from blindrx.coding.convolutional.stream import Stream
from blindrx.demodulation.analogue import demodulate_audio
from blindrx.detection.baseband import Baseband
from blindrx.dsp.spectrum import Spectrum
from blindrx.framing.polarity import set_upright
from blindrx.framing.search import find_frames
from blindrx.hints import Hints
from blindrx.modulation.labelling import Labelling, labellings
from blindrx.modulation.table import ANALOGUE, UNKNOWN, WITHOUT_SYMBOLS
from blindrx.recognition.emitter import Reception
from blindrx.recognition.proposals import name_without_symbols
from blindrx.recognition.views import RunnerUp, Views
from blindrx.results import Burst, Signal
from blindrx.spool import Spool, release

_BLOCK_SYMBOLS = 2**18
_LEAST_CONFIDENCE = 0.1
_MOST_FRAMED_LABELLINGS = 6
_AUDIO_NOTES = {"level": "an FM discriminator's output", "linear": "a passband, as an SSB receiver gives"}
_AMBIGUITIES = {
    **dict.fromkeys(("BPSK", "2FSK", "GMSK"), "The channel bits may be inverted."),
    **dict.fromkeys(
        ("QPSK", "OQPSK"), "I and Q may be swapped or inverted, which changes the order and sign of the bits."
    ),
    "OOK": "A 1 in the channel bits is the carrier switched on.",
}


@dataclass(frozen=True)
class CodeSearch:
    """`codes` None is the table of standards."""

    codes: Sequence[ConvolutionalCode] | None
    effort: int
    systematic: int | None
    model: str | Path | None

    @classmethod
    def given(
        cls, code: ConvolutionalCode | str | None, effort: int, systematic: int | None, model: str | Path | None
    ) -> "CodeSearch":
        if code is None:
            return cls(None, effort, systematic, model)
        codes = [] if code == "none" else [ConvolutionalCode.parse(code) if isinstance(code, str) else code]
        return cls(codes, 0, systematic, model)


def digital_signal(baseband: Baseband, reception: Reception, search: CodeSearch) -> Signal:
    reading, name = reception.reading, reception.modulation
    options = labellings("2FSK" if reading.kind == "envelope" else name, reading.kind == "staggered")
    if reading.kind == "envelope":
        options = (replace(options[0], signs=(-1,)),)
    ranges = excerpt_ranges(len(reception.symbols), 2**18 // max(len(options) // 4, 1))
    finding = find_code(
        [_soft_bits(reception, [(*r, option) for r in ranges]) for option in options], search.effort, search.codes
    )
    edges = [0, *accumulate(count for _, _, count in reception.bursts)]
    chosen = [(a, b, _best_labelling(reception, a, b, options, finding, len(edges) > 2)) for a, b in pairwise(edges)]
    soft_bits = _soft_bits(reception, chosen)
    code = finding.decode(soft_bits) if finding else None
    if code and search.systematic is not None:
        code = code.as_systematic(search.systematic)

    frames, packets = find_frames(soft_bits, code)
    if not frames and code is None and len(soft_bits) <= 2**20:
        # Without a code, only a frame's check can show which labelling is right.
        for option in options[1:_MOST_FRAMED_LABELLINGS]:
            other = _soft_bits(reception, [(0, edges[-1], option)])
            if frames := find_frames(other)[0]:
                soft_bits, packets = other, None
                break

    upright = set_upright(soft_bits, code, frames, [edge * options[0].width for edge in edges[1:-1]])
    code, frames = upright.match, upright.frames

    width, symbols = options[0].width, reception.symbols
    if name == "OQPSK":
        symbols = symbols.real[: len(symbols) // 2 * 2].copy().view(np.complex64)
    bursts = tuple(
        Burst(max(start, 0), stop - max(start, 0), a * width, b * width)
        for (start, stop, _), (a, b) in zip(reception.bursts, pairwise(edges), strict=True)
    )
    doubt = _AMBIGUITIES.get(name, "The mapping from symbols to bits is an assumption, and so is the rotation.")
    notes = list(upright.notes) if frames else [doubt]
    if baseband.recording.is_real:
        notes.insert(
            0, f"The audio was read as {_AUDIO_NOTES.get(reading.kind, 'a passband: SSB, or a subcarrier on FM')}."
        )
    if reading.outer:
        notes.insert(0, f"The keying is on a subcarrier at {reading.center:,.0f} Hz, inside FM.")
    sure = reception.confidence >= _LEAST_CONFIDENCE or bool(code or frames)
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
        soft_bits=soft_bits,
        code=code,
        code_class=None if search.model is None else classify_stream(soft_bits, search.model),
        frames=tuple(replace(frame, time=_time_of(frame.position, bursts)) for frame in frames),
        packets=packets,
        notes=(*notes, *(code.ambiguities if code else ())),
        runners_up=(*[RunnerUp(name, reception.symbol_rate, 0)] * (not sure), *reception.runners_up),
        views=reception.views,
    )
    return signal.moved(0, baseband.frequency)


def _time_of(position: int, bursts: Sequence[Burst]) -> float:
    burst = bursts[bisect(bursts, position, key=lambda burst: burst.bit_start) - 1]
    return burst.start + burst.duration * (position - burst.bit_start) / (burst.bit_stop - burst.bit_start)


def _soft_bits(reception: Reception, pieces: Sequence[tuple[int, int, Labelling]]) -> SoftBits:
    spool = Spool(np.float32)
    for first, last, labelling in pieces:
        for start in range(first, last, _BLOCK_SYMBOLS):
            # One symbol more in front gives a differential labelling its first step.
            taken = slice(max(start - 1, 0), min(start + _BLOCK_SYMBOLS, last))
            soft = labelling(np.asarray(reception.symbols[taken]), np.asarray(reception.variance[taken]), taken.start)
            spool.append(soft[(start - taken.start) * labelling.width :])
            release(reception.symbols)
            release(reception.variance)
    return spool.array()


def _best_labelling(
    reception: Reception, start: int, stop: int, options: Sequence[Labelling], finding: Finding | None, several: bool
) -> Labelling:
    """Each burst has its own carrier phase. The code shows which rotation that left it in."""
    usual = options[finding.source if finding else 0]
    if not several or len(options) == 1 or finding is None or not isinstance(finding.code, ConvolutionalCode):
        return usual
    code, differential = finding.code, finding.differential

    def gain(option: Labelling) -> float:
        stream = Stream.of(_soft_bits(reception, [(start, min(stop, start + 1024), option)]))
        fit = Fit(code, replace(stream, differential=differential))
        return fit.gain + 2 * fit.is_usual + (option is usual)

    return max(options, key=gain)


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
