"""What a listener reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Event:
    """A new "signal", a "frame" that passed its check, or a "packet" that has passed none."""

    event: Literal["signal", "frame", "packet"]
    time: float
    """When it began, in seconds from the first sample."""
    signal: int
    """The emitter's number, from 1."""
    frequency: float
    """Offset from the centre, in Hz."""
    modulation: str
    symbol_rate: float | None
    confidence: float
    protocol: str | None
    layers: tuple[str, ...] = ()
    """Of a signal: their descriptions, from the channel inwards."""
    data: bytes | None = None
    bits: int | None = None
    """How many bits of a packet's data are its own. Zeros fill up the last byte."""
    check: str | None = None
    addresses: str | None = None
    doubts: tuple[str, ...] = ()
