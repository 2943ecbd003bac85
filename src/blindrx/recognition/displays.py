"""What the receiver saw on the way, kept small, for people to look at."""

from dataclasses import dataclass

from blindrx.arrays import Array


@dataclass(frozen=True)
class RunnerUp:
    modulation: str
    symbol_rate: float | None
    deficit: float
    """The winner's log odds against it, in nats."""
    probability: float


@dataclass(frozen=True, eq=False)
class Displays:
    spectrum: Array
    """(2, N): frequencies, and power density in dB."""
    track: Array | None = None
    """(2, N): times, and the carrier's frequency. NaN between bursts."""
    eye: Array | None = None
    """Real symbols and the midpoints after them, in turn, where the symbols are levels."""
    levels: Array | None = None
    """Those that such symbols can have."""
    widths: Array | None = None
    """(pulses, 2): each pulse and the gap after it, in microseconds, where they were sliced without a clock."""
