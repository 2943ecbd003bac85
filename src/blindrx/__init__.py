"""blindrx: a blind radio receiver. Names are imported on first use, so that the command starts at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blindrx.analysis import analyze, analyze_bits
    from blindrx.classifier.naming import classify_frames, classify_modulation
    from blindrx.coding.convolutional.classifier.frames import classify_code
    from blindrx.coding.convolutional.classifier.stream import classify_stream
    from blindrx.coding.convolutional.classifier.table import CodeTable
    from blindrx.coding.convolutional.code import ConvolutionalCode
    from blindrx.coding.convolutional.identify import identify_code
    from blindrx.coding.convolutional.match import CodeMatch
    from blindrx.coding.convolutional.matrix import MatrixCode
    from blindrx.errors import InputError
    from blindrx.live.events import Event
    from blindrx.live.listener import Listener
    from blindrx.modulation.table import MODULATIONS
    from blindrx.protocols.link import Link
    from blindrx.recording.formats import recordings_in
    from blindrx.results import Analysis, Burst, Signal

_HOMES = {
    "MODULATIONS": "modulation.table",
    "Analysis": "results",
    "Burst": "results",
    "CodeMatch": "coding.convolutional.match",
    "CodeTable": "coding.convolutional.classifier.table",
    "ConvolutionalCode": "coding.convolutional.code",
    "Event": "live.events",
    "InputError": "errors",
    "Link": "protocols.link",
    "Listener": "live.listener",
    "MatrixCode": "coding.convolutional.matrix",
    "Signal": "results",
    "analyze": "analysis",
    "analyze_bits": "analysis",
    "classify_code": "coding.convolutional.classifier.frames",
    "classify_frames": "classifier.naming",
    "classify_modulation": "classifier.naming",
    "classify_stream": "coding.convolutional.classifier.stream",
    "identify_code": "coding.convolutional.identify",
    "recordings_in": "recording.formats",
}

__all__ = [
    "MODULATIONS",
    "Analysis",
    "Burst",
    "CodeMatch",
    "CodeTable",
    "ConvolutionalCode",
    "Event",
    "InputError",
    "Link",
    "Listener",
    "MatrixCode",
    "Signal",
    "analyze",
    "analyze_bits",
    "classify_code",
    "classify_frames",
    "classify_modulation",
    "classify_stream",
    "identify_code",
    "recordings_in",
]


def __getattr__(name: str) -> Any:
    if name == "learning":
        return import_module("blindrx.learning")
    if name not in _HOMES:
        raise AttributeError(f"module 'blindrx' has no attribute {name!r}")
    return getattr(import_module(f"blindrx.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
