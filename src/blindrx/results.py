"""What an analysis returns. Times are in seconds and frequencies in Hz."""

from dataclasses import dataclass, field
from datetime import datetime

from blindrx.arrays import Bits, Samples, SoftBits
from blindrx.coding.classifier.stream import StreamClass
from blindrx.coding.match import CodeMatch
from blindrx.modulation.table import UNKNOWN


@dataclass(frozen=True)
class Burst:
    """One stretch of transmission, which gave `soft_bits[bit_start:bit_stop]`."""

    start: float
    duration: float
    bit_start: int
    bit_stop: int


@dataclass(frozen=True, eq=False)
class Signal:
    """One emitter. Fields that do not apply, or could not be found, are None."""

    start: float
    duration: float
    frequency: float
    """Offset within the recording."""
    bandwidth: float
    bursts: tuple[Burst, ...] = field(repr=False)
    modulation: str = UNKNOWN
    confidence: float = 0.0
    """From 0 to 1: how clearly this modulation and rate beat all others, and noise."""
    symbol_rate: float | None = None
    esn0_db: float | None = None
    symbols: Samples | None = field(default=None, repr=False)
    soft_bits: SoftBits | None = field(default=None, repr=False)
    code: CodeMatch | None = None
    code_class: StreamClass | None = field(default=None, repr=False)
    """The answer of the frame classifier named by `code_model`."""
    frames: tuple[()] = field(default=(), repr=False)
    """Frames that passed a check. No framing is recognised yet, so there are none."""
    notes: tuple[str, ...] = field(default=(), repr=False)
    """How the recording was read, and what no receiver could know about the bits."""

    @property
    def decoded_bits(self) -> Bits | None:
        return None if self.code is None else self.code.decoded_bits


@dataclass(frozen=True)
class Analysis:
    signals: tuple[Signal, ...]
    """The one that carries the most symbols first."""
    sample_rate: float | None
    """None if unknown. Times are then in samples, and frequencies and rates per sample."""
    center_frequency: float | None = None
    start_time: datetime | None = None
