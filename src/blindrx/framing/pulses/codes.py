"""The pulse codes. Each says what widths it expects, reads rows of bits from them, and sends rows.

Widths are (pulses, 2): each pulse and the gap after it, in microseconds. A gap that never ends is infinite. In FSK
the upper tone is the pulse. As a `Packet`, the widths are one row in which the pulses are negative.
"""

from collections.abc import Iterator
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import Layer, Packet, signs
from blindrx.dsp.segmentation import runs

Microseconds = Annotated[float, Meta(gt=0, le=1e15)]
Stretch = Annotated[float, Meta(ge=-1e15, le=1e15)]
SHORTEST_ROW = 8
_MOST_SLOTS = 4096
"""In one pulse or gap."""
_OUTER_TOLERANCE = 0.6
"""Of the difference between long and short. A width this far beyond them is a sync pulse or a glitch."""
_VIOLATION_BITS = 10
_PULSE_AND_GAP = np.array([1, -1])


class Expected(NamedTuple):
    """What a code makes of each width."""

    design: Array
    """(pulses, 2, times): the nominal width is this row times the code's `times`."""
    cost: Array
    """(pulses, 2): the bits that it takes to choose that width."""
    penalty: Array | float = 0
    """Further bits for a width that speaks against the code, and is no sync pulse or pause."""


def as_packet(widths: Array) -> Packet:
    return Packet((widths * -_PULSE_AND_GAP).astype(np.float32).ravel())


class PulseCode(Layer, frozen=True, kw_only=True):
    """Cuts a train of pulses into rows, whose positions count pulses and gaps."""

    kind = "line code"
    TIMES: ClassVar[tuple[str, ...]]
    """The fields that are fitted to the widths."""
    gap: Microseconds
    """A longer gap ends the row."""

    def __post_init__(self) -> None:
        if min(self.shortest, self.spacing) <= 0 or self.gap > _MOST_SLOTS * self.spacing:
            raise ValueError(f"the widths must be positive and in order, and the `gap` within {_MOST_SLOTS} bits")

    @property
    def times(self) -> Array:
        return np.array([getattr(self, name) for name in self.TIMES])

    @property
    def shortest(self) -> float:
        """The shortest element that is sent, whose reciprocal is the symbol rate."""
        return float(self.times.min())

    @property
    def spacing(self) -> float:
        """Between the widths that have to be told apart."""
        raise NotImplementedError

    def expected(self, widths: Array) -> Expected:
        raise NotImplementedError

    def breaks(self, widths: Array) -> Array:
        """For each width, whether it lies between rows."""
        raise NotImplementedError

    def soft_row(self, widths: Array, is_pulse: Array) -> Array:
        """From the pulses and gaps of one row, in one dimension. A nominal width gives 1 or -1."""
        raise NotImplementedError

    def widths(self, bits: Bits) -> Array:
        """Of one row. The last gap is left infinite."""
        raise NotImplementedError

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        widths = np.abs(packet.soft)
        for start, stop in runs(-self.breaks(widths.reshape(-1, 2)).ravel().astype(int)):
            if len(soft := self.soft_row(widths[start:stop], packet.soft[start:stop] < 0)) >= SHORTEST_ROW:
                place = {"position": start, "origin": start, "stride": (stop - start) / len(soft)}
                yield packet.after(self, soft.astype(np.float32), extent="known", **place)


class _TwoWidths(PulseCode, frozen=True, kw_only=True):
    short: Microseconds
    long: Microseconds

    @property
    def spacing(self) -> float:
        return self.long - self.short

    @property
    def label(self) -> str:
        return f"{self.__struct_config__.tag} {self.short:g}/{self.long:g} us"

    def _soft(self, widths: Array) -> Array:
        return np.asarray(np.clip((self.short + self.long - 2 * widths) / self.spacing, -1, 1))

    def _is_foreign(self, widths: Array) -> Array:
        low = self.short - _OUTER_TOLERANCE * min(self.short, self.spacing)
        return np.asarray((widths < low) | (widths > self.long + _OUTER_TOLERANCE * self.spacing))


class PulseDistance(_TwoWidths, frozen=True, kw_only=True, tag="pulse distance"):
    """All pulses are alike, and a long gap is a 1. Times are in microseconds."""

    TIMES = ("pulse", "short", "long")
    pulse: Microseconds

    def expected(self, widths: Array) -> Expected:
        choices = np.column_stack([np.zeros(len(widths), int), 1 + (self._soft(widths[:, 1]) < 0)])
        return Expected(np.eye(3)[choices], np.broadcast_to([0, 1], widths.shape))

    def breaks(self, widths: Array) -> Array:
        return np.column_stack([widths[:, 0] == 0, (widths[:, 1] > self.gap) | self._is_foreign(widths[:, 1])])

    def soft_row(self, widths: Array, is_pulse: Array) -> Array:
        return self._soft(widths[~is_pulse])

    def widths(self, bits: Bits) -> Array:
        gaps = np.append(np.where(bits, self.long, self.short), np.inf)
        return np.column_stack([np.full(len(gaps), self.pulse), gaps])


class PulseWidth(_TwoWidths, frozen=True, kw_only=True, tag="pulse width"):
    """A long pulse is a 1. Each kind of pulse has its own gap, after it or before it. Times are in microseconds."""

    TIMES = ("short", "long", "gap_of_short", "gap_of_long")
    gap_of_short: Microseconds
    gap_of_long: Microseconds
    gap_first: bool = False

    def expected(self, widths: Array) -> Expected:
        bits = (self._soft(widths[:, 0]) < 0).astype(int)
        choices = np.column_stack([bits, 2 + np.roll(bits, -self.gap_first)])
        return Expected(np.eye(4)[choices], np.broadcast_to([1, 0], widths.shape))

    def breaks(self, widths: Array) -> Array:
        return np.column_stack([self._is_foreign(widths[:, 0]), widths[:, 1] > self.gap])

    def soft_row(self, widths: Array, is_pulse: Array) -> Array:
        return self._soft(widths[is_pulse])

    def widths(self, bits: Bits) -> Array:
        gaps = np.roll(np.where(bits, self.gap_of_long, self.gap_of_short), -self.gap_first)
        return np.column_stack([np.where(bits, self.long, self.short), np.append(gaps[:-1], np.inf)])


class ReturnToZero(PulseCode, frozen=True, kw_only=True, tag="return to zero"):
    """A 1 is a pulse at the start of its period, and a 0 is none. Times are in microseconds."""

    TIMES = ("pulse", "period")
    pulse: Microseconds
    period: Microseconds

    @property
    def spacing(self) -> float:
        return self.period

    @property
    def shortest(self) -> float:
        return min(self.pulse, self.period - self.pulse)

    @property
    def label(self) -> str:
        return f"return to zero {self.pulse:g}/{self.period:g} us"

    def _periods(self, gaps: Array) -> Array:
        return np.asarray(np.rint((gaps + self.pulse) / self.period).clip(1, _MOST_SLOTS))

    def expected(self, widths: Array) -> Expected:
        periods = self._periods(widths[:, 1])[:, None] * [0, 1]
        return Expected(np.stack(np.broadcast_arrays(_PULSE_AND_GAP, periods), axis=-1), periods)

    def breaks(self, widths: Array) -> Array:
        return np.column_stack([np.abs(widths[:, 0] - self.pulse) > self.period / 2, widths[:, 1] > self.gap])

    def soft_row(self, widths: Array, is_pulse: Array) -> Array:
        counts = np.where(is_pulse, 1, self._periods(widths) - 1).astype(int)
        return signs(np.repeat(is_pulse, counts))

    def widths(self, bits: Bits) -> Array:
        gaps = np.diff(np.flatnonzero(bits), append=np.inf) * self.period - self.pulse
        return np.column_stack([np.full(len(gaps), self.pulse), gaps])


class _Slotted(PulseCode, frozen=True, kw_only=True):
    """Pulses and gaps last whole slots."""

    TIMES = ("slot", "stretch")
    slot: Microseconds
    stretch: Stretch = 0
    """By which pulses are longer than that, and gaps shorter."""

    @property
    def spacing(self) -> float:
        return self.slot

    @property
    def shortest(self) -> float:
        return self.slot * (abs(self.stretch) < self.slot / 2)

    @property
    def label(self) -> str:
        return f"{self.__struct_config__.tag} {self.slot:g} us"

    def slots(self, widths: Array, sign: Array = _PULSE_AND_GAP) -> Array:
        return np.asarray(np.rint((widths - sign * self.stretch) / self.slot).clip(0, _MOST_SLOTS), int)

    def _design(self, slots: Array) -> Array:
        return np.stack(np.broadcast_arrays(slots, _PULSE_AND_GAP), axis=-1)

    def _widths_of(self, levels: Array) -> Array:
        edges = np.flatnonzero(np.diff(levels.astype(int), prepend=0, append=0))
        return np.asarray(np.diff(edges, append=np.inf).reshape(-1, 2) * self.slot + _PULSE_AND_GAP * self.stretch)


class NrzPulses(_Slotted, frozen=True, kw_only=True, tag="NRZ"):
    """The carrier, or the upper tone, is on for each 1. Times are in microseconds."""

    def expected(self, widths: Array) -> Expected:
        slots = np.maximum(self.slots(widths), 1)
        return Expected(self._design(slots), slots)

    def breaks(self, widths: Array) -> Array:
        return np.column_stack([widths[:, 0] == 0, widths[:, 1] > self.gap])

    def soft_row(self, widths: Array, is_pulse: Array) -> Array:
        return signs(np.repeat(is_pulse, self.slots(widths, 2 * is_pulse - 1)))

    def widths(self, bits: Bits) -> Array:
        return self._widths_of(bits)


class ManchesterPulses(_Slotted, frozen=True, kw_only=True, tag="Manchester pulses"):
    """A 1 is on for a slot and then off, and a 0 the reverse. Times are in microseconds."""

    differential: bool = False
    """Instead, the level changes between all bits, and also in the middle of a 1."""

    @property
    def label(self) -> str:
        return f"{'differential ' * self.differential}Manchester {self.slot:g} us"

    def expected(self, widths: Array) -> Expected:
        """Short widths come in pairs between long ones."""
        slots = self.slots(widths).ravel()
        violations, longs = (slots == 3) | (slots == 4), np.flatnonzero(slots != 1)
        in_row = (slots[longs[1:]] == 2) & (slots[longs[:-1]] == 2)
        violations[longs[1:][in_row & (np.diff(longs) % 2 == 0)]] = True
        nearest = slots.clip(1, 2).reshape(-1, 2)
        return Expected(self._design(nearest), nearest / 2, _VIOLATION_BITS * violations.reshape(-1, 2))

    def breaks(self, widths: Array) -> Array:
        slots = self.slots(widths)
        return np.asarray((slots < 1) | (slots > 2) | (widths > self.gap))

    def soft_row(self, widths: Array, is_pulse: Array) -> Array:
        """Both ends of a long width are edges that carry bits. Each sets the beat until the next."""
        slots = self.slots(widths, 2 * is_pulse - 1)
        places, longs = np.cumsum(np.append(0, slots)), np.flatnonzero(slots == 2)
        beats = np.append(longs, 0)[np.maximum(np.searchsorted(longs, np.arange(len(places)), "right") - 1, 0)]
        falling = np.append(~is_pulse[:1], is_pulse)[(places - places[beats]) % 2 == 0]
        return signs(falling[1:] == falling[:-1] if self.differential else falling)

    def widths(self, bits: Bits) -> Array:
        if self.differential:
            bits = np.cumsum(np.append(0, 1 - bits)).astype(np.uint8) % 2
        return self._widths_of(np.column_stack([bits, 1 - bits]).ravel())


AnyPulseCode = ManchesterPulses | NrzPulses | PulseDistance | PulseWidth | ReturnToZero
