"""Digital modulators: bits to complex baseband."""

from dataclasses import dataclass

import numpy as np

from blindrx.arrays import Array, Bits, Samples
from blindrx.dsp.filters import phasor
from blindrx.errors import InputError
from blindrx.modulation.constellations import CONSTELLATIONS, FSK_LEVELS, bits_per_symbol
from blindrx.simulation.shaping import pulse, shape

_POINTS = {
    **CONSTELLATIONS,
    **FSK_LEVELS,
    "OQPSK": CONSTELLATIONS["QPSK"],
    "pi/4-DQPSK": CONSTELLATIONS["QPSK"],
    "GMSK": FSK_LEVELS["2FSK"],
}
DIGITAL = tuple(_POINTS)
FREQUENCY_KEYED = (*FSK_LEVELS, "GMSK")


@dataclass(frozen=True)
class Modulator:
    modulation: str
    pulse: str | None = None
    """By default "rrc" for constellations, "gaussian" for GMSK and "rectangular" for FSK."""
    rolloff: float = 0.35
    """The pulse's parameter: see `shaping.pulse`."""
    index: float | None = None
    """FSK's spacing between neighbouring tones, in symbol rates. By default 1, and 0.5 for GMSK."""
    stagger: float = 0.5
    """How far OQPSK's Q lags its I, in symbols."""

    def __post_init__(self) -> None:
        if self.modulation not in DIGITAL:
            raise InputError(f"cannot send bits as {self.modulation!r}; choose from {', '.join(DIGITAL)}")
        if not (0 < self.rolloff <= 1 and self.tone_spacing > 0):
            raise InputError(
                f"the roll-off must be within (0, 1] and the index positive, not {self.rolloff} and {self.index}"
            )

    @property
    def tone_spacing(self) -> float:
        return (0.5 if self.modulation == "GMSK" else 1.0) if self.index is None else self.index

    @property
    def points(self) -> Array:
        return _POINTS[self.modulation]

    @property
    def bits_per_symbol(self) -> int:
        return bits_per_symbol(self.points)

    def symbols(self, bits: Bits) -> Array:
        """A last, partial symbol is filled up with zeros."""
        width = self.bits_per_symbol
        groups = np.pad(bits, (0, -len(bits) % width)).reshape(-1, width)
        return np.asarray(self.points[groups @ (1 << np.arange(width)[::-1])])

    def waveform(self, symbols: Array, times: Array) -> Samples:
        """Samples at evenly spaced `times`, in symbols from the first. The power is 1 while symbols last."""
        keyed = self.modulation in FREQUENCY_KEYED
        usual = "gaussian" if self.modulation == "GMSK" else "rectangular" if keyed else "rrc"
        table = pulse(self.pulse or usual, self.rolloff)
        if keyed:
            tones = symbols * (self.tone_spacing / 2 / np.abs(self.points).min())
            return phasor(_phase(tones, table, times)) * ((times > -0.5) & (times < len(symbols) - 0.5))
        if self.modulation == "pi/4-DQPSK":
            symbols = phasor(np.cumsum(np.angle(symbols) / (2 * np.pi), dtype=np.float64))
        if self.modulation == "OQPSK":
            samples = shape(symbols.real, table, times) + 1j * shape(symbols.imag, table, times - self.stagger)
        else:
            samples = shape(symbols, table, times)
        return np.asarray(samples / np.sqrt(table @ table / table.sum()), np.complex64)


def _phase(tones: Array, table: Array, times: Array) -> Array:
    """The integral of the shaped tones, in cycles. It is exact at any sampling, even for rectangles."""
    half = len(table) // 2
    rise = (np.cumsum(table) - table / 2) / table.sum()
    # The integral of a pulse is a ramp over one symbol, plus a remainder that dies out on both sides.
    ramp = np.clip((np.arange(len(table)) - half) / table.sum() + 0.5, 0, 1)
    corners = np.concatenate([[0], np.cumsum(tones, dtype=np.float64)])
    ramps = np.interp(times, np.arange(len(corners)) - 0.5, corners)
    return np.asarray(ramps + shape(tones, (rise - ramp).astype(np.float32), times))
