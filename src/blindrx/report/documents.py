"""Results as JSON documents. They hold no sample or bit arrays."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from blindrx.coding.convolutional import notation
from blindrx.coding.convolutional.classifier.stream import StreamClass
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.match import CodeMatch
from blindrx.coding.convolutional.parity_code import ParityCode
from blindrx.framing.frame import Frame, Packets
from blindrx.results import Analysis, Signal

RESULT_FORMAT = 1
Document = dict[str, Any]


def file_document(file: str, body: Document, error: str | None = None) -> Document:
    return {"format_version": RESULT_FORMAT, "file": file, "error": error, **body}


def label(document: Document) -> str:
    """The file, and which of its recordings if it has several."""
    return ": ".join(filter(None, (document["file"], document.get("recording"))))


def analysis_document(analysis: Analysis | None, recording: str | None = None) -> Document:
    """None gives the same fields for a file that could not be analysed."""
    return {
        "recording": recording,
        "sample_rate": analysis and analysis.sample_rate,
        "center_frequency": analysis and analysis.center_frequency,
        "start_time": analysis and analysis.start_time and analysis.start_time.isoformat(),
        "notes": list(analysis.notes) if analysis else [],
        "signals": [_signal(signal) for signal in analysis.signals] if analysis else [],
    }


def code_document(match: CodeMatch | None, code_class: StreamClass | None) -> Document:
    return {
        "code": match and _match(match),
        "code_class": code_class and {**asdict(code_class), "rate": code_class.rate and str(code_class.rate)},
    }


def frames_document(frames: Sequence[Frame], packets: Packets | None) -> Document:
    """Bytes are written in hex."""
    return {
        "frames": [{**asdict(frame), "data": frame.data.hex()} for frame in frames],
        "unchecked_packets": packets and {**asdict(packets), "packets": [packet.hex() for packet in packets.packets]},
    }


def _signal(signal: Signal) -> Document:
    names = (
        "start",
        "duration",
        "frequency",
        "bandwidth",
        "modulation",
        "confidence",
        "symbol_rate",
        "esn0_db",
    )
    return {
        **{name: getattr(signal, name) for name in names},
        "bursts": [asdict(burst) for burst in signal.bursts],
        **code_document(signal.code, signal.code_class),
        "runners_up": [asdict(other) for other in signal.runners_up],
        **frames_document(signal.frames, signal.packets),
        "notes": list(signal.notes),
    }


def _match(match: CodeMatch) -> Document:
    code = match.code
    forms = isinstance(code, ConvolutionalCode) and {
        "gnu_radio": notation.gnu_radio(code),
        "gnu_radio_obstacle": notation.gnu_radio_obstacle(code),
        "matlab": notation.matlab(code),
        "matlab_recursive": [notation.matlab(code, output) for output in notation.recursive_outputs(code)],
    }
    return {
        **_code(code),
        "differential": match.differential,
        "parity_checks": [list(check) for check in match.parity_checks],
        "notation": forms or None,
        "systematic_output": match.systematic_output,
        "termination": match.termination,
        "standards": list(match.standards),
        "evidence": match.evidence,
        "channel_error_rate": match.channel_error_rate,
        "alternatives": [{**_code(other.code), "evidence": other.evidence} for other in match.alternatives],
        "ambiguities": list(match.ambiguities),
        "spans": [{name: value for name, value in asdict(span).items() if name != "register"} for span in match.spans],
    }


def _code(code: ConvolutionalCode | ParityCode) -> Document:
    known = isinstance(code, ConvolutionalCode) and code
    return {
        "rate": str(code.rate),
        "constraint_length": code.constraint_length,
        "generators": [f"{generator:o}" for generator in known.generators] if known else [],
        "inverted": list(known.inverted) if known else [],
        "puncturing": known.puncturing if known else None,
    }
