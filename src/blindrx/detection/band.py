"""Where one signal lies in a recording."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Band:
    """Frequencies are in cycles per sample, and times in samples."""

    low: float
    high: float
    spans: tuple[tuple[int, int], ...]
    """When it stands above the noise."""
    room: float = 1.0
    """The gap to the nearest other band."""

    @property
    def center(self) -> float:
        return (self.low + self.high) / 2

    @property
    def width(self) -> float:
        return self.high - self.low
