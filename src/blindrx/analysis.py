"""The whole chain: recording, basebands, soft bits, code, data."""

from itertools import accumulate
from pathlib import Path

from blindrx.coding.classifier.frames import model_table
from blindrx.coding.classifier.stream import classify_stream
from blindrx.coding.identify import check_effort, identify_among
from blindrx.detection.bands import Band
from blindrx.detection.baseband import Baseband, basebands
from blindrx.modulation.classifier import DEFAULT_MODEL
from blindrx.networks import load_network
from blindrx.receiver.proposals import name_without_symbols
from blindrx.receiver.reception import Reception, receive
from blindrx.recording.formats import Source, open_recording
from blindrx.results import Analysis, Burst, Signal


def analyze(
    source: Source,
    sample_rate: float | None = None,
    *,
    model: str | Path = DEFAULT_MODEL,
    code_model: str | Path | None = None,
    effort: int = 1,
    systematic: int | None = None,
) -> Analysis:
    """Find the signals in a file or array, name their modulation, rate and code, and decode them.

    A real array or a mono file is audio, from an SSB receiver or an FM discriminator; anything else is IQ.
    `sample_rate` overrides the file's. `model` is the network that proposes modulations. `code_model` also
    asks that frame classifier, such as "hmt-net", about each signal. `effort` is that of `identify_code`,
    and `systematic` the output for `CodeMatch.as_systematic`. Unusable input raises `InputError`.
    """
    check_effort(effort)
    load_network(model, "modulation")
    if code_model is not None:
        model_table(code_model)
    recording = open_recording(source, sample_rate)
    rate = recording.sample_rate or 1.0
    signals = []
    for baseband in basebands(recording, rate):
        if reception := receive(baseband.waveform, model):
            signals.append(_decoded(baseband, reception, code_model, effort, systematic))
        elif baseband.band:
            signals.append(_undecoded(baseband, baseband.band, rate, model))
    signals.sort(key=lambda signal: (signal.modulation == "CW") if signal.symbols is None else -len(signal.symbols))
    return Analysis(tuple(signals), recording.sample_rate, recording.center_frequency, recording.start_time)


def _undecoded(baseband: Baseband, band: Band, rate: float, model: str | Path) -> Signal:
    """Something stands above the noise, but has no symbols that the receiver could find."""
    start, duration = band.start / rate, (band.stop - band.start) / rate
    excerpt = baseband.waveform.excerpt(start - baseband.start, start - baseband.start + duration)
    name, confidence = name_without_symbols(excerpt, model)
    return Signal(start, duration, band.center * rate, band.width * rate, (Burst(start, duration, 0, 0),), name, confidence)


def _decoded(
    baseband: Baseband, reception: Reception, code_model: str | Path | None, effort: int, systematic: int | None
) -> Signal:
    labelling, code = identify_among(reception.soft_bits, effort=effort) or (0, None)
    if code and systematic is not None:
        code = code.as_systematic(systematic)
    soft_bits = reception.soft_bits[labelling]
    ends = accumulate(count for _, _, count in reception.bursts)
    bursts = tuple(
        Burst(float(baseband.start + start), float(stop - start), end - count, end)
        for (start, stop, count), end in zip(reception.bursts, ends, strict=True)
    )
    return Signal(
        start=bursts[0].start,
        duration=bursts[-1].start + bursts[-1].duration - bursts[0].start,
        frequency=baseband.frequency + reception.frequency,
        bandwidth=reception.bandwidth,
        bursts=bursts,
        modulation=reception.modulation,
        confidence=reception.confidence,
        symbol_rate=reception.symbol_rate,
        esn0_db=reception.esn0_db,
        symbols=reception.symbols,
        soft_bits=soft_bits,
        code=code,
        code_class=None if code_model is None else classify_stream(soft_bits, code_model),
        notes=(*reception.notes, *(code.ambiguities if code else ())),
    )
