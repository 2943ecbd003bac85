"""Finding the bursts in a block whose pulses follow a code, as those of sensors and remotes do."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.pulses import PulseTrain, pulse_trains
from blindrx.detection.baseband import Baseband, Block
from blindrx.detection.keying import Keying
from blindrx.dsp.segmentation import runs
from blindrx.dsp.spectrum import Spectrum, mean_spectrum, window_within
from blindrx.framing.pulses.codes import ManchesterPulses, NrzPulses, PulseCode
from blindrx.framing.pulses.fitting import PulseFit, best_fit, on_a_grid
from blindrx.hints import Hints
from blindrx.protocols.pulse_chain import LEAST_EVIDENCE
from blindrx.protocols.request import Request

_MOST_TIME_BANDWIDTH = 20
"""A short pulse times the band that holds half the power. A cheap carrier has under 10, and a packet over 30."""
_LEAST_INDEX = 1.5
"""Of FSK. Narrower tones need the filter of a clocked demodulator."""
_MOST_DOUBTFUL = {NrzPulses: 0.005, ManchesterPulses: 0.05}
"""Of the widths or levels. A clocked demodulator does better on these codes than a slicer that errs so often."""
_CLOCKED_SLOTS = 600
"""Fewer hardly give a clocked demodulator its rate."""
_MOST_LEAKAGE = 0.17
"""Of the on level, in NRZ's gaps over its pauses. The second level of 4ASK is at a third."""
_BRIEF_PULSE = 1 / 25
"""Of the mean gap. Sensors send pulses of a twelfth of it, or longer."""
_BRIEF_GAP, _SHALLOW_GAP = 0.5, 0.2
"""Of the mean pulse, and of the on level over the noise. The dips of PSK are under 0.35 and over 0.25."""
_LONGEST_PAUSE, _LONGEST_SYNC = 200, 40
"""Within a transmission, in its shortest elements."""
_SAME_TIMES, _SAME_CARRIER = 0.15, 12
"""Relative, and in symbol rates. Cheap oscillators drift that far while they send."""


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
    other_tone: float | None
    """Of what looks like OOK and is FSK, in cycles per sample of the recording."""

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
    if not train.tones and (_are_clicks(fit, train) or _are_dips(fit, train)):
        return False
    if type(code) not in _MOST_DOUBTFUL:
        return not train.tones or is_doubtful[inner & fit.explained].mean() < _MOST_DOUBTFUL[ManchesterPulses]
    if isinstance(code, ManchesterPulses):
        inner &= fit.explained
    is_long = widths[inner].sum() > _CLOCKED_SLOTS * code.shortest
    if not inner.any() or is_doubtful[inner].mean() > _MOST_DOUBTFUL[type(code) if is_long else ManchesterPulses]:
        return False
    if isinstance(code, NrzPulses) and not train.tones:
        gaps = train.levels[1::2][fit.explained[1::2] & (widths[1::2] > 1.5 * code.slot) & (widths[1::2] <= code.gap)]
        return (
            train.pause_level is not None
            and len(gaps) > 0
            and np.quantile(gaps, 0.8) - train.pause_level < _MOST_LEAKAGE
        )
    return True


def _are_clicks(fit: PulseFit, train: PulseTrain) -> bool:
    """Each edge of a strong neighbour's keying leaves an impulse in the band."""
    widths = train.widths[fit.explained[1::2] & (train.widths[:, 1] <= fit.code.gap)]
    return not len(widths) or bool(np.median(widths[:, 0]) < _BRIEF_PULSE * widths[:, 1].mean())


def _are_dips(fit: PulseFit, train: PulseTrain) -> bool:
    """The envelope of PSK dips at each turn of its phase, briefly, and seldom to the noise."""
    is_used = fit.explained[1::2] & (train.widths[:, 1] <= fit.code.gap)
    pulse, gap = train.widths[is_used].mean(axis=0)
    depth = np.median(train.levels[1::2][is_used]) - train.noise_level
    return bool(gap < _BRIEF_GAP * pulse and depth > _SHALLOW_GAP)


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
        on, off = pairs[::2][own[::2]], pairs[1::2][own[1::2] & (train.widths[:, 1] <= code.gap)]
    if not len(off):
        return
    keying = Keying.of(
        baseband.recording, baseband.scale, *((x + block.start) * baseband.sample_rate for x in (on, off))
    )
    other_tone = None if train.tones else keying.other_tone(4e6 / code.shortest / baseband.sample_rate)
    size = window_within(on * waveform.rate, off * waveform.rate)
    between = mean_spectrum(lambda start, stop: waveform.samples[start:stop], off * waveform.rate, size)
    for start, stop in spans if keying.adds_power or other_tone is not None else ():
        within = on[(on[:, 0] >= edges[start]) & (on[:, 1] <= edges[stop])] * waveform.rate
        during = mean_spectrum(lambda start, stop: waveform.samples[start:stop], within, size) + 1e-20
        spectrum = Spectrum(baseband.frequency + (np.arange(size) / size - 0.5) * waveform.rate, during)
        strongest = np.sort(during)[::-1].cumsum()
        half_power = np.searchsorted(strongest, strongest[-1] / 2) * waveform.rate / size
        if train.tones or half_power * np.quantile(np.diff(within), 0.25) / waveform.rate < _MOST_TIME_BANDWIDTH:
            tones = tuple(baseband.frequency + tone for tone in train.tones or ())
            noise = max(between @ during / during.sum(), 1e-7 * during.max()) * size / waveform.rate
            sent = train.modulation, code, block.start + edges[start : stop + 1], spectrum
            added = max(during.sum() - between.sum(), 1e-20)
            tones = tones or (spectrum.center(1e6 / code.shortest),)
            yield Transmission(*sent, tones, added / noise, keying, other_tone)
