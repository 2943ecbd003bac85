"""The whole chain: recording, basebands, soft bits, code, data."""

from itertools import accumulate
from pathlib import Path

from blindrx.coding.classifier.frames import model_table
from blindrx.coding.classifier.stream import classify_stream
from blindrx.coding.identify import identify_among
from blindrx.detection.baseband import Baseband, basebands
from blindrx.receiver.reception import Reception, receive
from blindrx.recording.formats import Source, open_recording
from blindrx.results import Analysis, Burst, Signal


def analyze(source: Source, sample_rate: float | None = None, *, code_model: str | Path | None = None) -> Analysis:
    """Find the signals in a file or array, name their modulation, rate and code, and decode them.

    A real array or a mono file is audio, from an SSB receiver or an FM discriminator; anything else is IQ.
    `sample_rate` overrides the file's. `code_model` also asks that frame classifier, such as "hmt-net",
    about each signal. Unusable input raises `InputError`.
    """
    if code_model is not None:
        model_table(code_model)
    recording = open_recording(source, sample_rate)
    rate = recording.sample_rate or 1.0
    signals = []
    for baseband in basebands(recording, rate):
        if reception := receive(baseband.waveform):
            signals.append(_decoded(baseband, reception, code_model))
        elif band := baseband.band:
            start, duration = band.start / rate, (band.stop - band.start) / rate
            signals.append(
                Signal(start, duration, band.center * rate, band.width * rate, (Burst(start, duration, 0, 0),))
            )
    signals.sort(key=lambda signal: 0 if signal.symbols is None else -len(signal.symbols))
    return Analysis(tuple(signals), recording.sample_rate, recording.center_frequency, recording.start_time)


def _decoded(baseband: Baseband, reception: Reception, code_model: str | Path | None) -> Signal:
    labelling, code = identify_among(reception.soft_bits) or (0, None)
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
