"""All the signals of a recording, band by band. A device's pulses are taken out, and what is left is searched again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blindrx.detection.band import Band
from blindrx.detection.bands import MOST_BANDS, find_bands
from blindrx.detection.baseband import FEWEST_SAMPLES, Baseband, unit_scale
from blindrx.detection.offset import dc_offset
from blindrx.devices import device_signals
from blindrx.hints import Hints
from blindrx.pipeline import Heard, Pipeline
from blindrx.recording.recording import Recording
from blindrx.results import Signal
from blindrx.transmissions import Transmission

_MARGIN = 3
"""Around a transmission, in its shortest elements."""
_STEADY_SHARE = 0.6
_SURE = 0.8
_MOST_SPANS = 256
_CARRIER_WIDTH = 0.01
"""Of the sample rate. No wider band is taken for a bare carrier."""
_CROWDED = f"Only the {MOST_BANDS} strongest bands were analysed. Pass --frequency for any other."
_SPURS = "Carriers and fragments beside the pulses are not listed. Pass --frequency for one."
Reader = Callable[[Baseband], Heard]


class Survey(NamedTuple):
    signals: list[Signal]
    notes: list[str]
    """What was passed over."""


def survey(recording: Recording, rate: float, pipeline: Pipeline, read: Reader | None = None) -> Survey:
    """Of samples at one rate and frequency. `read` stands in for the pipeline's own, to choose what is read."""
    if recording.length < FEWEST_SAMPLES or not pipeline.hints.fit(rate) or not (scale := unit_scale(recording)):
        return Survey([], [])
    bands = _first_bands(recording, rate, scale, pipeline.hints)
    whole = Baseband(recording, rate, scale, None, dc_offset(recording, scale))
    signals, passed = _signals(whole, bands[:MOST_BANDS], pipeline, read or pipeline.read)
    # The two edges of a sampled spectrum meet.
    signals = [one if recording.is_real else one.moved(0, -round(one.frequency / rate) * rate) for one in signals]
    return Survey(signals, [_CROWDED] * (len(bands) > MOST_BANDS) + [_SPURS] * passed)


def _signals(whole: Baseband, bands: Sequence[Band], pipeline: Pipeline, read: Reader) -> tuple[list[Signal], bool]:
    """With whether carriers or fragments were passed over beside a device."""
    heard: dict[Band, list[Signal]] = {}
    sent: list[Transmission] = []
    waiting, passed = [replace(whole, band=band) for band in bands], False
    searched, is_pointed_at = 0, pipeline.hints.frequency is not None or pipeline.hints.bandwidth is not None
    for _ in range(2 * MOST_BANDS):
        if not waiting and searched < len(sent) and not is_pointed_at:
            searched, spans = len(sent), _spans(sent, whole.sample_rate)
            left = _unknown(find_bands(whole.recording, whole.scale, spans), [*heard])
            waiting = [replace(whole, recording=whole.recording.without(spans), band=band) for band in left]
        if sent:
            pauses = whole.recording.length - _total(_spans(sent, whole.sample_rate))
            spurs = [band for band in _bands(waiting) if _is_spur(band, sent, pauses)]
            waiting, passed = [other for other in waiting if other.band not in spurs], passed or bool(spurs)
        if not waiting:
            break
        pulses, found = read(baseband := waiting.pop(0))
        assert baseband.band is not None
        if both := _with_other_tone(baseband.band, pulses):
            heard = {band: heard[band] for band in _unknown([*heard], [both])}
            waiting = [replace(baseband, band=both), *(one for one in waiting if _unknown(_bands([one]), [both]))]
        elif not pulses:
            heard[baseband.band] = found
        else:
            sent += pulses
            on_air = [*baseband.band.spans, *_spans(pulses, whole.sample_rate)]
            images = [band for band in (*heard, *_bands(waiting)) if _is_image(band, pulses, on_air)]
            heard = {band: found for band, found in heard.items() if band not in images}
            waiting = [other for other in waiting if other.band not in images]
    signals = [signal for found in heard.values() for signal in found]
    if not sent and _may_fill_the_recording(whole, signals, pipeline):
        sent, everything = read(whole)
        if sent or (everything and (everything[0].symbols is not None or not signals)):
            signals = everything
    devices = [*device_signals(sent, pipeline.request, whole.sample_rate)]
    is_clipped = any(one.keying.is_clipped for one in sent)
    others = [signal for signal in signals if not _is_fragment(signal, devices, is_clipped)]
    return [*devices, *others], passed or len(others) < len(signals)


def _is_fragment(signal: Signal, devices: Sequence[Signal], is_clipped: bool) -> bool:
    """A transmitter warms up, and a recording may begin or end within its pulses."""
    is_near = any(abs(signal.frequency - one.frequency) < signal.bandwidth + one.bandwidth for one in devices)
    return signal.symbols is None and signal.confidence < _SURE and (is_near or is_clipped)


def _may_fill_the_recording(whole: Baseband, signals: Sequence[Signal], pipeline: Pipeline) -> bool:
    """Audio is one channel already, and a signal that fills an IQ recording looks like its noise floor."""
    is_audio, frequency = whole.recording.is_real, pipeline.hints.frequency
    if not (frequency is None or (is_audio and frequency == 0)) or any(
        s.symbols is not None or s.audio for s in signals
    ):
        return False
    if is_audio or not pipeline.tries_whole_band:
        return is_audio
    blocks = len(whole.ranges())
    return blocks <= 3 or bool(pipeline.receiver_after(whole, blocks // 3).flush())


def _with_other_tone(band: Band, sent: Sequence[Transmission]) -> Band | None:
    """The tones of wide FSK may lie in two bands, each of which looks like OOK."""
    tone = sent[0].other_tone if sent else None
    if tone is None or abs((tone - band.center + 0.5) % 1 - 0.5) <= band.width / 2:
        return None
    tone = band.center + (tone - band.center + 0.5) % 1 - 0.5
    return Band(min(band.low, tone - band.width / 2), max(band.high, tone + band.width / 2), band.spans)


def _is_made_by(band: Band, sent: Sequence[Transmission]) -> bool:
    """Another transmitter may well be on the air just when a burst of FSK is, but cannot follow OOK's pulses."""
    return any(one.keying.changes(band) and (one.modulation == "OOK" or one.keying.is_clipped) for one in sent)


def _is_image(band: Band, sent: Sequence[Transmission], on_air: Sequence[tuple[int, int]]) -> bool:
    """Without clipping, which disturbs everything, an image is there only while its source is `on_air`."""
    if not _is_made_by(band, sent):
        return False
    if any(one.keying.is_clipped for one in sent):
        return True
    starts, stops = np.array(on_air).T
    spans = np.array(band.spans[:_MOST_SPANS])
    middles = np.linspace(spans[:, 0], spans[:, 1], 9)[1::2]
    return bool(((middles[..., None] >= starts) & (middles[..., None] < stops)).any(axis=-1).mean() > 0.8)


def _is_spur(band: Band, sent: Sequence[Transmission], pauses: int) -> bool:
    """A receiver's own carriers are steady and narrow. What is steady but chopped by the pulses cannot be read."""
    return _total(band.spans) > _STEADY_SHARE * pauses and (band.width < _CARRIER_WIDTH or _is_made_by(band, sent))


def _unknown(bands: Sequence[Band], known: Sequence[Band]) -> list[Band]:
    return [
        band for band in bands[:MOST_BANDS] if not any(one.low < band.high and band.low < one.high for one in known)
    ]


def _spans(sent: Sequence[Transmission], sample_rate: float) -> list[tuple[int, int]]:
    times = (one.edges[[0, -1]] + np.array([-_MARGIN, _MARGIN]) * one.code.shortest / 1e6 for one in sent)
    return [(max(round(start * sample_rate), 0), round(stop * sample_rate)) for start, stop in times]


def _total(spans: Sequence[tuple[int, int]]) -> int:
    return sum(stop - start for start, stop in spans)


def _bands(basebands: Sequence[Baseband]) -> list[Band]:
    return [baseband.band for baseband in basebands if baseband.band]


def _first_bands(recording: Recording, rate: float, scale: float, hints: Hints) -> list[Band]:
    """Audio at 0 Hz is a discriminator's output, which is read as it is."""
    if recording.is_real and not hints.frequency:
        return []
    if hints.frequency is not None and (hints.bandwidth or recording.is_real):
        center = hints.frequency / rate
        half = _half_width(hints.bandwidth or 2 * (hints.symbol_rate or hints.frequency), rate, recording)
        return [Band(center - half, center + half, ((0, recording.length),), room=half / 2)]
    bands = find_bands(recording, scale)
    if hints.frequency is not None:
        wanted = hints.frequency / rate
        near = [band for band in bands if abs(band.center - wanted) <= band.width]
        return sorted(near, key=lambda band: abs(band.center - wanted) - band.width / 2)[:1]
    if hints.bandwidth is not None:
        half = _half_width(hints.bandwidth, rate, recording)
        return [replace(band, low=band.center - half, high=band.center + half) for band in bands[:1]]
    return bands


def _half_width(bandwidth: float, rate: float, recording: Recording) -> float:
    """In cycles per sample, no finer than the recording can resolve, and no wider than it."""
    return min(max(bandwidth / rate, 1 / recording.length), 1) / 2
