"""Sensors and remotes: transmissions whose pulses follow a code, and the `Signal` of each device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.pulses import PulseTrain, pulse_trains
from blindrx.detection.baseband import Baseband, Block
from blindrx.detection.keying import Keying
from blindrx.dsp.segmentation import runs
from blindrx.dsp.spectrum import Spectrum, mean_spectrum, window_within
from blindrx.framing.pulses.codes import ManchesterPulses, NrzPulses, PulseCode
from blindrx.framing.pulses.fitting import PulseFit, best_fit, judged, on_a_grid
from blindrx.hints import Hints
from blindrx.protocols.pulse_chain import LEAST_EVIDENCE, Pulses, decode_pulses
from blindrx.protocols.request import Request
from blindrx.recognition.displays import Displays
from blindrx.results import Burst, Signal
from blindrx.signals import timed

_MOST_TIME_BANDWIDTH = 20
"""The shortest pulse times the band that holds half the power. A cheap carrier has under 10, and a packet over 30."""
_LEAST_INDEX = 1.5
"""Of FSK. Narrower tones need the filter of a clocked demodulator."""
_MOST_DOUBTFUL = {NrzPulses: 0.005, ManchesterPulses: 0.05}
"""Of the widths or levels. A clocked demodulator does better on these codes than a slicer that errs so often."""
_MOST_LEAKAGE = 0.12
"""Of the on level, in NRZ's gaps over its pauses. The second level of 4ASK is at a third."""
_LONGEST_PAUSE, _LONGEST_SYNC = 200, 40
"""Within a transmission, in its shortest elements."""
_SAME_TIMES, _SAME_CARRIER = 0.15, 12
"""Relative, and in symbol rates. Cheap oscillators drift that far while they send."""
_CONFIDENCE = 0.99


@dataclass(frozen=True, eq=False)
class Transmission:
    """One burst of pulses that a code explains. Times are in seconds of the recording."""

    modulation: str
    code: PulseCode
    edges: Array
    """From its first pulse to the end of its last."""
    spectrum: Spectrum
    """While it is on."""
    tones: tuple[float, ...]
    noise_bandwidth: float
    """Its power over the noise's density, in Hz."""
    keying: Keying

    def is_from(self, other: "Transmission") -> bool:
        same = (self.modulation, type(self.code)) == (other.modulation, type(other.code))
        apart = abs(np.mean(self.tones) - np.mean(other.tones)) * self.code.shortest / 1e6
        return (
            same
            and apart < _SAME_CARRIER
            and np.abs(self.code.times - other.code.times).max() < _SAME_TIMES * self.code.times.max()
        )


def transmissions(baseband: Baseband, block: Block, hints: Hints, request: Request) -> list[Transmission]:
    """At the smoothing that a code explains best. Another code may explain what that one leaves."""
    codes = request.protocols[0].pulse_codes if request.given else None
    if block.waveform.is_real or codes == ():
        return []
    trains = [train for train in pulse_trains(block.waveform) if hints.modulation in (None, train.modulation)]
    fits = [(fit, train) for train in trains if (fit := best_fit(train.widths, codes))]
    fit, train = max(fits, key=lambda pair: pair[0].evidence, default=(None, None))
    found, taken = list[Transmission](), np.zeros(len(train.levels) if train else 0, bool)
    while fit and train and fit.evidence > LEAST_EVIDENCE and _fits_hint(fit, train, hints):
        if not codes and not _is_clean(fit, train):
            break
        own = _own(fit, train) & ~taken
        if not (sent := list(_bursts(baseband, block, train, fit.code, own))):
            break
        found, taken = found + sent, taken | own
        fit = best_fit(np.where(taken, [0, np.inf] * len(train.widths), train.widths.ravel()).reshape(-1, 2), codes)
    return found


def _fits_hint(fit: PulseFit, train: PulseTrain, hints: Hints) -> bool:
    return not hints.symbol_rate or abs(hints.symbol_rate * on_a_grid(fit.code, train.widths)[0] / 1e6 - 1) < 0.05


def _is_clean(fit: PulseFit, train: PulseTrain) -> bool:
    """Whether the slicer loses nothing, and the signal has two levels and no more."""
    code, widths = fit.code, train.widths.ravel()
    if train.tones and (train.tones[1] - train.tones[0]) * code.shortest / 1e6 < _LEAST_INDEX:
        return False
    first, last = np.flatnonzero(fit.explained)[[0, -1]]
    inner = (widths > 0) & (widths <= code.gap)
    inner &= np.roll(inner, 1) & np.roll(inner, -1) & np.roll(inner, 2) & np.roll(inner, -2)
    inner[:first] = inner[last:] = False
    is_doubtful = (np.abs(fit.errors) > code.spacing / 3) & (widths < 16 * code.spacing) | (
        np.abs(train.levels - 0.5) < 0.22
    )
    if type(code) not in _MOST_DOUBTFUL:
        return not train.tones or is_doubtful[inner & fit.explained].mean() < _MOST_DOUBTFUL[ManchesterPulses]
    if isinstance(code, ManchesterPulses):
        inner &= fit.explained
    if not inner.any() or is_doubtful[inner].mean() > _MOST_DOUBTFUL[type(code)]:
        return False
    if isinstance(code, NrzPulses) and not train.tones:
        gaps = train.levels[1::2][inner[1::2] & (widths[1::2] > 1.5 * code.slot)]
        return (
            train.pause_level is not None
            and len(gaps) > 0
            and np.quantile(gaps, 0.8) - train.pause_level < _MOST_LEAKAGE
        )
    return True


def _own(fit: PulseFit, train: PulseTrain) -> Array:
    """The pulses and gaps of the rows, and the sync pulses and short pauses around them."""
    widths, shortest = train.widths.ravel(), fit.code.shortest
    limits = np.tile([_LONGEST_SYNC * shortest, max(_LONGEST_PAUSE * shortest, fit.code.gap)], len(train.widths))
    linked = ((widths <= limits) | fit.explained) & (widths < np.inf)
    near = np.convolve(fit.explained, np.ones(25))[12:-12] > 0
    own = np.zeros(len(widths), bool)
    for start, stop in runs((linked & near) - 1):
        if fit.explained[start:stop].any():
            own[start + start % 2 : stop - 1 + stop % 2] = True
    return own


def _bursts(baseband: Baseband, block: Block, train: PulseTrain, code: PulseCode, own: Array) -> Iterator[Transmission]:
    """Each has its own carrier, since sensors of one make share a code. Packets that look like pulses are left out."""
    waveform, edges, spans = block.waveform, train.edges, runs(own - 1)
    if not spans:
        return
    if train.tones:
        on = edges[np.array(spans)]
        off = np.concatenate([[0], on.ravel(), [waveform.duration]]).reshape(-1, 2)
    else:
        pairs = np.column_stack([edges[:-1], edges[1:]])
        on, off = pairs[::2][own[::2]], pairs[1::2][own[1::2]]
    keying = Keying.of(
        baseband.recording, baseband.scale, *((x + block.start) * baseband.sample_rate for x in (on, off))
    )
    size = window_within(on * waveform.rate, off * waveform.rate)
    between = mean_spectrum(lambda start, stop: waveform.samples[start:stop], off * waveform.rate, size)
    for start, stop in spans if keying.adds_power else ():
        within = on[(on[:, 0] >= edges[start]) & (on[:, 1] <= edges[stop])] * waveform.rate
        during = mean_spectrum(lambda start, stop: waveform.samples[start:stop], within, size) + 1e-20
        spectrum = Spectrum(baseband.frequency + (np.arange(size) / size - 0.5) * waveform.rate, during)
        strongest = np.sort(during)[::-1].cumsum()
        half_power = np.searchsorted(strongest, strongest[-1] / 2) * waveform.rate / size
        if train.tones or half_power * code.shortest / 1e6 < _MOST_TIME_BANDWIDTH:
            tones = tuple(baseband.frequency + tone for tone in train.tones or ())
            noise = max(between @ during / during.sum(), 1e-7 * during.max()) * size / waveform.rate
            sent = train.modulation, code, block.start + edges[start : stop + 1], spectrum
            added = max(during.sum() - between.sum(), 1e-20)
            yield Transmission(*sent, tones or (spectrum.center(1e6 / code.shortest),), added / noise, keying)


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
    rate, frequency, spacing = 1e6 / pulses.slot, float(np.mean(first.tones)), float(np.ptp(first.tones))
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
