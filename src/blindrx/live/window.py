"""The stretch of a stream that is looked at in one step, and which of its bursts are due to be read."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from blindrx.detection.band import Band
from blindrx.results import Burst, Signal

Span = tuple[int, int]
_GUARD_SECONDS, _GUARD_SAMPLES = 0.05, 3000
"""A shorter pause does not end a transmission. The samples cover two rows of the spectrogram at low rates."""


@dataclass
class Window:
    """Places are in samples from its start."""

    rate: float
    start: int
    """In the stream."""
    fresh: int
    """Where the window before it ended."""
    length: int
    is_last: bool
    """Whether the stream ends or pauses here, so that nothing can wait."""
    needed: list[int] = field(default_factory=list)
    """Places from which the next window has to begin."""
    unfinished: list[tuple[float, float]] = field(default_factory=list)
    """The edges in Hz of the bands that were read while they were still on the air."""
    has_wasted_time: bool = False
    """Whether a steady band has been searched in vain, which one window can afford only once."""

    @property
    def guard(self) -> int:
        return max(round(_GUARD_SECONDS * self.rate), _GUARD_SAMPLES)

    @property
    def time(self) -> float:
        """Of its start."""
        return self.start / self.rate

    def due(self, spans: Sequence[Span]) -> list[Span]:
        """The transmissions that had not ended when the window before this one was read."""
        joined: list[Span] = []
        for start, stop in spans:
            joined.append((joined.pop()[0] if joined and start - joined[-1][1] < self.guard else start, stop))
        return [span for span in joined if span[1] > self.fresh - 2 * self.guard]

    @property
    def open_from(self) -> int:
        """What lasts beyond this place may still be on the air."""
        return self.length - self.guard

    def note_unfinished(self, band: Band | None) -> None:
        low, high = (band.low, band.high) if band else (-1, 1)
        self.unfinished.append((low * self.rate, high * self.rate))

    def open_burst(self, signal: Signal) -> Burst | None:
        """The signal's last burst, if more of it is still to come."""
        last, images = signal.bursts[-1], [signal.frequency + turn * self.rate for turn in (-1, 0, 1)]
        is_open = round((last.start + last.duration) * self.rate) > self.open_from
        return last if is_open and any(a <= f <= b for a, b in self.unfinished for f in images) else None
