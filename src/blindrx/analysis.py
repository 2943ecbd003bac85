"""The whole chain: recording, bands, symbols, soft bits, code, data, frames."""

from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from blindrx.classifier.naming import DEFAULT_MODEL
from blindrx.coding.convolutional.classifier.frames import model_table
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.search.plan import describe_search
from blindrx.coding.reliability import as_soft_bits
from blindrx.errors import InputError
from blindrx.hints import Hints
from blindrx.networks import load_network
from blindrx.pipeline import Pipeline, with_protocol
from blindrx.protocols.chain import decode_link
from blindrx.protocols.inference.streams import describe_inference
from blindrx.protocols.link import Link
from blindrx.protocols.request import Request
from blindrx.protocols.soft_stream import SoftStream
from blindrx.recording.formats import Source, open_recording
from blindrx.results import Analysis, Signal
from blindrx.survey import survey


def analyze(
    source: Source,
    sample_rate: float | None = None,
    *,
    center_frequency: float | None = None,
    format: str | None = None,
    channel: int | None = None,
    recording: str | None = None,
    start: float = 0.0,
    duration: float | None = None,
    frequency: float | None = None,
    bandwidth: float | None = None,
    input_kind: str | None = None,
    modulation: str | None = None,
    symbol_rate: float | None = None,
    code: ConvolutionalCode | str | None = None,
    protocol: str | Path | None = None,
    model: str | Path = DEFAULT_MODEL,
    code_model: str | Path | None = None,
    effort: int = 1,
    systematic: int | None = None,
) -> Analysis:
    """Find the signals in a file or array, name their modulation, rate and code, and decode them.

    A real array or a mono file is audio, from an SSB receiver or an FM discriminator; anything else is IQ.
    `sample_rate` to `channel` override what the file says, and `recording` is one of `recordings_in(source)`.
    `start` to `code` are hints, each of which replaces an estimate; `code` may be "none". `protocol` is as for
    `analyze_bits`, and a file's modulation and rate are hints too. `model` is the network that proposes modulations,
    and `code_model` a frame classifier to ask as well. `effort` is that of `identify_code`, and `systematic` the
    output for `CodeMatch.as_systematic`. Unusable input raises `InputError`.
    """
    request = Request.of(protocol, code, effort, systematic)
    hints = with_protocol(Hints(model, frequency, bandwidth, input_kind, modulation, symbol_rate), request)
    if model != DEFAULT_MODEL:
        load_network(model, "modulation")
    if code_model is not None:
        model_table(code_model)
    iq = None if input_kind is None else input_kind == "iq"
    whole = open_recording(
        source, sample_rate, center_frequency=center_frequency, format=format, channel=channel, iq=iq, name=recording
    )
    hints.check_against(max(stretch.rate for stretch in whole.stretches), whole.is_real)
    end = whole.stretches[-1].time_of(whole.length)
    if not 0 <= start < end or not (duration is None or duration > 0):
        raise InputError(f"the start and duration must lie within the recording's {end:g} s")

    signals: list[Signal] = []
    notes, pipeline = dict.fromkeys(whole.notes), Pipeline(hints, request, code_model)
    for stretch in whole.stretches:
        first, last = stretch.sample_at(start), stretch.sample_at(start + (duration or end))
        found = survey(whole.part(first, last), stretch.rate, pipeline)
        signals += (signal.moved(stretch.time_of(first), stretch.shift) for signal in found.signals)
        notes |= dict.fromkeys(found.notes)
    signals.sort(key=lambda signal: (signal.modulation == "CW") if signal.symbols is None else -len(signal.symbols))
    searched = describe_search(request.codes, request.effort), describe_inference(request.inference)
    return Analysis(tuple(signals), replace(whole, notes=tuple(notes)), *searched)


def analyze_bits(
    soft_bits: ArrayLike, protocol: str | Path | None = None, *, effort: int = 1, systematic: int | None = None
) -> Link:
    """Work out the code and protocol of soft or hard bits, and return their frames.

    Soft bits are positive for 0, at any scale. With no `protocol`, the table of known ones is tried, and "none"
    switches it off. A name from the table, or a protocol file's path, is the only thing that is tried.

    >>> import numpy as np
    >>> packet = bytes.fromhex("aaaaaaaaaaaa d391d391 03010203 303a 00")  # The example in TI's design note DN502.
    >>> link = analyze_bits(np.unpackbits(np.frombuffer(packet, np.uint8)))
    >>> link.protocol, link.frames[0].data.hex()
    ('CC1101', '03010203')
    """
    request = Request.of(protocol, None, effort, systematic)
    return decode_link(SoftStream.of(as_soft_bits(soft_bits)), request)
