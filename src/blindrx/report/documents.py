"""Results as JSON documents. They hold no arrays, and only the start of a long payload."""

from dataclasses import asdict
from typing import Any

import numpy as np

from blindrx.coding.convolutional import notation
from blindrx.coding.convolutional.classifier.stream import StreamClass
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.match import CodeMatch
from blindrx.coding.convolutional.parity_code import ParityCode
from blindrx.protocols.link import Link
from blindrx.results import Analysis, Signal

RESULT_FORMAT = 1
_MOST_PAYLOAD_BITS = 2**18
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
        "signals": [signal_document(signal) for signal in analysis.signals] if analysis else [],
    }


def link_document(link: Link, code_class: StreamClass | None) -> Document:
    """Bytes are written in hex."""
    packets, payload = link.packets, link.payload_start(_MOST_PAYLOAD_BITS)
    return {
        "protocol": link.protocol,
        "layers": [
            {name: getattr(layer, name) for name in ("kind", "parameters", "description", "evidence", "assumed")}
            for layer in link.layers
        ],
        "code": link.code and _match(link.code),
        "code_class": code_class and {**asdict(code_class), "rate": code_class.rate and str(code_class.rate)},
        "frames": [
            {**vars(frame), "data": frame.data.hex(), "checksum": frame.checksum.hex(), "doubts": list(frame.doubts)}
            for frame in link.frames
        ],
        "unchecked_packets": packets and {**vars(packets), "packets": [packet.hex() for packet in packets.packets]},
        "rows": [{**vars(row), "hex": row.hex} for row in link.rows],
        "fields": [vars(field) for field in link.fields],
        "rtl_433": link.rtl_433,
        "advice": list(link.advice),
        "payload_bits": None
        if payload is None
        else {"count": link.payload_length, "hex": np.packbits(payload).tobytes().hex()},
        "notes": list(link.notes),
    }


def signal_document(signal: Signal) -> Document:
    names = (
        "start",
        "duration",
        "frequency",
        "bandwidth",
        "modulation",
        "confidence",
        "symbol_rate",
        "esn0_db",
        "parameters",
    )
    return {
        **{name: getattr(signal, name) for name in names},
        "bursts": [asdict(burst) for burst in signal.bursts],
        "runners_up": [asdict(other) for other in signal.runners_up],
        **link_document(signal, signal.code_class),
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
