"""The bit chain for pulses: from their widths through a pulse code to rows, and any check that the rows have."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from msgspec import structs
from numpy.typing import ArrayLike

from blindrx.arrays import Array, SoftBits
from blindrx.coding.layer import Layer, Packet, signs, undo_all
from blindrx.framing.frame import Frame, Row
from blindrx.framing.line_codes import Inversion
from blindrx.framing.parts import Header
from blindrx.framing.pulses.codes import ManchesterPulses, NrzPulses, PulseCode, as_packet
from blindrx.framing.pulses.fitting import PulseFit, best_fit
from blindrx.framing.pulses.repeats import distinct, voted
from blindrx.framing.pulses.rtl_433 import flex_specification
from blindrx.protocols.chain import decode_link
from blindrx.protocols.inference.checksums import Check, check_of_rows
from blindrx.protocols.inference.fields import with_fields
from blindrx.protocols.inference.verdicts import advice_on, doubt_of, is_believed
from blindrx.protocols.link import FoundLayer, Link
from blindrx.protocols.matches import Catch
from blindrx.protocols.protocol import Stack
from blindrx.protocols.request import Request
from blindrx.protocols.search import descend
from blindrx.protocols.soft_stream import SoftStream

LEAST_EVIDENCE = 30.0
"""In bits. A row of 8 bits has about that much, or 50 bits of NRZ, and the widths that noise makes have under 20."""
_LONGEST_SILENCE = 64
"""Slots of a gap that are kept among the channel bits."""
_EXPLAINED_SHARE = 0.8
_ASSUMED = {
    ManchesterPulses: "A 1 is on and then off. Differential Manchester has the same widths, and only a check can tell.",
    NrzPulses: "A 1 is the carrier, or the upper tone. Zeros at a row's ends may be missing.",
}


class Pulses:
    """The widths of one device, and the channel bits that they make at its symbol rate."""

    def __init__(self, widths: Array, slot: float, stretch: float = 0) -> None:
        self.widths, self.slot = widths, slot
        slots = np.rint((widths - [stretch, -stretch]) / slot).ravel()
        counts = np.where(np.isinf(slots), 0, slots.clip(0, np.tile([np.inf, _LONGEST_SILENCE * 64], len(widths))))
        self.places = np.cumsum(np.append(0, counts), dtype=int)
        """Where each pulse and gap begins among the channel bits."""

    @classmethod
    def of_bits(cls, soft_bits: SoftBits, edges: Sequence[int], slot: float) -> "Pulses":
        """From bursts of clocked symbols."""
        parts: list[ArrayLike] = []
        for start, stop in pairwise(edges):
            levels = np.concatenate([[0], soft_bits[start:stop] < 0, [0]])
            changes = np.diff(np.concatenate([[0], np.flatnonzero(np.diff(levels)), [stop - start]]))
            parts += [[0], slot * changes, [0, np.inf]]
        return cls(np.concatenate(parts).reshape(-1, 2), slot)

    @property
    def soft_bits(self) -> SoftBits:
        return signs(np.repeat(np.arange(len(self.places) - 1) % 2 == 0, np.diff(self.places)))

    @property
    def edges(self) -> tuple[int, ...]:
        """Of the bursts, which silence divides."""
        return tuple(np.unique([0, *self.places[1:][np.isinf(self.widths.ravel())]]).tolist())


def decode_pulses(pulses: Pulses, fit: PulseFit, is_fsk: bool, request: Request) -> Link:
    """Codes with a clock may carry a known protocol or a convolutional code, which then takes over."""
    link = Link(soft_bits=pulses.soft_bits)
    if isinstance(fit.code, NrzPulses | ManchesterPulses) and not request.given:
        asked = (
            replace(request, is_strong=True)
            if isinstance(fit.code, NrzPulses)
            else replace(request, codes=[], effort=0, inference=0)
        )
        link = decode_link(SoftStream.of(pulses.soft_bits, pulses.edges), asked)
        if link.frames or link.protocol or link.code or link.undone_bits is not None:
            return link
    return _with_rows(link, pulses, fit, is_fsk, request)


def with_pulse_code(link: Link, edges: Sequence[int], symbol_rate: float, is_fsk: bool, request: Request) -> Link:
    """For a signal that was too weak or too narrow to slice, and whose clocked symbols follow a pulse code."""
    given = request.protocols[0].pulse_codes if request.given else None
    has_layers = any(layer.kind not in ("labelling", "sync word", "line code") for layer in link.layers)
    if link.soft_bits is None or link.frames or (not given and (request.given or link.protocol or has_layers)):
        return link
    pulses = Pulses.of_bits(link.soft_bits[: 2**20], edges, 1e6 / symbol_rate)
    fit = best_fit(pulses.widths, given)
    if not fit or fit.evidence < LEAST_EVIDENCE or len(link.soft_bits) > 2**20:
        return link
    if not given and (isinstance(fit.code, NrzPulses) or fit.explained.mean() < _EXPLAINED_SHARE):
        return link
    return _with_rows(Link(soft_bits=link.soft_bits), pulses, fit, is_fsk, request)


def _with_rows(link: Link, pulses: Pulses, fit: PulseFit, is_fsk: bool, request: Request) -> Link:
    code, check = fit.code, None
    if request.inference:
        twins = [structs.replace(code, differential=True)] if isinstance(code, ManchesterPulses) else []
        checks = {one: _check(_rows(pulses, fit, one), request.inference) for one in (code, *twins)}
        code = max(checks, key=lambda one: bool((found := checks[one]) and is_believed(found)))
        check = checks[code]
    if not (rows := _rows(pulses, fit, code)):
        return link
    believed = check is not None and is_believed(check)
    stacks = [(_stack(check), undo_all(_stack(check), rows))] if check and believed else []
    stacks += descend(request.protocols[0].rest, rows) if request.given else []
    stack, results = max(stacks, key=lambda option: len(option[1]), default=((), []))
    doubt, catches = doubt_of(check) if check and believed else None, [Catch.of(result, 1) for result in results]
    name = request.protocols[0].name if request.given else None
    frames = tuple(
        Frame(
            c.data,
            c.check,
            c.recipe,
            int(pulses.places[c.origin]),
            protocol=name,
            checksum=c.checksum,
            doubts=(*c.doubts, *filter(None, [doubt])),
        )
        for c in catches
        if c.check
    )
    layers = [FoundLayer.of(code, fit.evidence, None if frames else _ASSUMED.get(type(code)))]
    layers += [FoundLayer.of(layer, check.evidence * bool(layer.check) if check else 0) for layer in stack]
    shown = [
        Row("".join(map(str, row.bits)), count, int(pulses.places[int(row.origin)])) for row, count in distinct(rows)
    ]
    gaps = pulses.widths[:, 1][(pulses.widths[:, 1] > code.gap) & (pulses.widths[:, 1] < np.inf)]
    link = replace(
        link,
        protocol=name,
        layers=tuple(layers),
        frames=frames,
        rows=tuple(shown),
        rtl_433=flex_specification(code, is_fsk, float(np.median(gaps)) if len(gaps) else 0),
        advice=(advice_on(check, len(shown), "row"),) if request.inference and not believed else (),
        undone_bits=np.concatenate([row.bits for row in rows]),
    )
    return with_fields(link)


def _rows(pulses: Pulses, fit: PulseFit, code: PulseCode) -> list[Packet]:
    rows = code.undo([as_packet(pulses.widths)])
    ranges = (slice(int(row.origin), round(row.origin + row.stride * len(row.soft))) for row in rows)
    return voted([row for row, own in zip(rows, ranges, strict=True) if fit.explained[own].mean() > 0.5])


def _check(rows: Sequence[Packet], effort: int) -> Check | None:
    return check_of_rows([row.soft for row in rows], effort)


def _stack(check: Check) -> Stack:
    front: list[Layer] = [Inversion("1")] * check.origin.inverted
    return (*front, *([Header(check.origin.start)] if check.origin.start else []), *check.layers)
