"""The `Signal` of each sensor or remote, from its transmissions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from blindrx.arrays import Array
from blindrx.framing.pulses.fitting import judged, on_a_grid
from blindrx.protocols.pulse_chain import Pulses, decode_pulses
from blindrx.protocols.request import Request
from blindrx.recognition.displays import Displays
from blindrx.results import Burst, Signal
from blindrx.signals import timed
from blindrx.transmissions import Transmission

_CONFIDENCE = 0.99
"""Under 1 in 100 of the transmissions that `benchmarks/devices.py` finds has the wrong modulation."""


def device_signals(sent: Sequence[Transmission], request: Request, sample_rate: float) -> Iterator[Signal]:
    """One for each code and carrier."""
    groups: list[list[Transmission]] = []
    for one in sent:
        if (group := next((group for group in groups if one.is_from(group[-1])), None)) is None:
            groups.append(group := [])
        group.append(one)
    return filter(None, (_signal(group, request, sample_rate) for group in groups))


def _signal(sent: Sequence[Transmission], request: Request, sample_rate: float) -> Signal | None:
    first, bursts = sent[0], _without_overlaps([one.edges for one in sent])
    widths = np.concatenate([np.append(1e6 * np.diff(edges), np.inf) for edges in bursts]).reshape(-1, 2)
    if (fit := judged(first.code, widths)) is None:
        return None
    pulses = Pulses(widths, *on_a_grid(fit.code, widths))
    places = pulses.places[np.cumsum([0, *map(len, bursts)])].tolist()
    spans = tuple(
        Burst(max(float(edges[0]), 0), float(edges[-1] - max(edges[0], 0)), start, stop)
        for edges, start, stop in zip(bursts, places, places[1:], strict=False)
    )
    link = decode_pulses(pulses, fit, first.modulation != "OOK", request)
    assert link.soft_bits is not None
    rate, frequency, spacing = float(1e6 / pulses.slot), float(np.mean(first.tones)), float(np.ptp(first.tones))
    frequency = (frequency + sample_rate / 2) % sample_rate - sample_rate / 2
    notes = ["The recording is clipped. The harmonics and images that this makes belong to this signal."]
    signal = Signal(
        start=spans[0].start,
        duration=spans[-1].start + spans[-1].duration - spans[0].start,
        frequency=frequency,
        bandwidth=min(spacing + 2 * rate, sample_rate - 2 * abs(frequency)),
        bursts=spans,
        modulation=first.modulation,
        confidence=_CONFIDENCE,
        symbol_rate=rate,
        esn0_db=float(10 * np.log10(first.noise_bandwidth / rate / (1 if spacing else 2))),
        parameters={"deviation": spacing / 2, "index": spacing / rate} if spacing else {},
        symbols=(-link.soft_bits if spacing else link.soft_bits < 0).astype(np.complex64),
        displays=Displays(first.spectrum.around(float(np.mean(first.tones)), sample_rate), widths=widths[:4096]),
        **vars(replace(timed(link, spans), notes=(*notes * first.keying.is_clipped, *link.notes))),
    )
    return signal if sample_rate != 1 else replace(signal, rtl_433=None)


def _without_overlaps(bursts: Sequence[Array]) -> list[Array]:
    """Blocks overlap, so a burst may be seen twice, or in two parts. Those are joined at a pulse that both have."""
    kept: list[Array] = []
    for edges in sorted(bursts, key=lambda edges: (edges[0], -len(edges))):
        if not kept or edges[0] > kept[-1][-1]:
            kept.append(edges)
        elif edges[-1] > kept[-1][-1]:
            earlier = kept.pop()
            seam = earlier[::2][np.abs(earlier[::2] - (edges[0] + earlier[-1]) / 2).argmin()]
            kept.append(np.concatenate([earlier[earlier < seam], edges[2 * np.abs(edges[::2] - seam).argmin() :]]))
    return kept
