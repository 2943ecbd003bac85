"""What an analysis returns. Times are in seconds and frequencies in Hz."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING

from blindrx.arrays import Array, Samples
from blindrx.coding.convolutional.classifier.stream import StreamClass
from blindrx.modulation.table import UNKNOWN
from blindrx.protocols.link import Link
from blindrx.recognition.displays import Displays, RunnerUp
from blindrx.recording.recording import Recording

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Burst:
    """One stretch of transmission, which gave `soft_bits[bit_start:bit_stop]`."""

    start: float
    duration: float
    bit_start: int
    bit_stop: int


@dataclass(frozen=True, eq=False, repr=False)
class Signal(Link):
    """One emitter, and the link that it carries. Fields that do not apply, or could not be found, are None."""

    start: float
    duration: float
    frequency: float
    """Offset from the recording's centre frequency."""
    bandwidth: float
    bursts: tuple[Burst, ...]
    modulation: str = UNKNOWN
    confidence: float = 0.0
    """The probability that this modulation and rate are right. For "unknown", that of the likeliest class."""
    symbol_rate: float | None = None
    esn0_db: float | None = None
    parameters: dict[str, float] = field(default_factory=dict)
    """What else was measured, such as FSK's deviation or a pulse's roll-off."""
    symbols: Samples | None = None
    code_class: StreamClass | None = None
    """The answer of the frame classifier named by `code_model`."""
    runners_up: tuple[RunnerUp, ...] = ()
    displays: Displays | None = None
    audio: tuple[Array, float] | None = None
    """What an analogue signal carries, and its sample rate."""

    @property
    def label(self) -> str:
        """Modulation, symbol rate, code and protocol in a few words."""
        rate = "" if self.symbol_rate is None else f" {self.symbol_rate:.5g} Bd"
        code = f", rate {self.code.rate} K={self.code.constraint_length}" if self.code else ""
        return self.modulation + rate + code + (f", {self.protocol}" if self.protocol else "")

    def moved(self, seconds: float, hertz: float) -> "Signal":
        """The same signal, later and higher."""
        displays = self.displays and replace(
            self.displays,
            spectrum=self.displays.spectrum + [[hertz], [0]],  # noqa: RUF005
            track=None if self.displays.track is None else self.displays.track + [[seconds], [hertz]],  # noqa: RUF005
        )
        bursts = tuple(replace(burst, start=burst.start + seconds) for burst in self.bursts)
        frames = tuple(replace(frame, time=(frame.time or 0) + seconds) for frame in self.frames)
        rows = tuple(replace(row, time=(row.time or 0) + seconds) for row in self.rows)
        start, frequency = self.start + seconds, self.frequency + hertz
        return replace(
            self, start=start, frequency=frequency, bursts=bursts, frames=frames, rows=rows, displays=displays
        )

    def __repr__(self) -> str:
        return (
            f"<Signal {self.label}; at {self.frequency:.5g} Hz, {self.start:.4g} to {self.start + self.duration:.4g} s>"
        )


@dataclass(frozen=True, repr=False)
class Analysis:
    signals: tuple[Signal, ...]
    """The one that carries the most symbols first, and bare carriers last."""
    recording: Recording = field(compare=False)
    codes_searched: str | None = None
    """What a signal without a code has been found not to carry. None if the search was switched off."""
    layers_searched: str | None = None
    """The same for the layers that are inferred."""

    @property
    def sample_rate(self) -> float | None:
        """None if unknown. Times are then in samples, and frequencies and rates per sample."""
        return self.recording.sample_rate

    @property
    def center_frequency(self) -> float | None:
        return self.recording.center_frequency

    @property
    def start_time(self) -> datetime | None:
        return self.recording.start_time

    @property
    def notes(self) -> tuple[str, ...]:
        return self.recording.notes

    def plot(self) -> "Figure":
        """The spectrogram with every signal boxed, above the first signals' spectra and symbols."""
        from blindrx.report.plots import overview

        return overview(self)

    def _repr_html_(self) -> str:
        """The survey table, for notebooks."""
        from blindrx.report.overview import notebook_table

        return notebook_table(self)

    def __repr__(self) -> str:
        rate = f"at {self.sample_rate:g} Hz" if self.sample_rate else "at an unknown rate, taken as 1 Hz"
        found = "".join(f"\n  {signal!r}" for signal in self.signals) or " no signal found"
        return f"<Analysis of {self.recording.length:,} samples {rate}:{found}>"
