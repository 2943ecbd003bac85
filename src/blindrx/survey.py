"""All the signals of a recording, band by band. A device's pulses are taken out, and what is left is searched again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blindrx.detection.band import Band
from blindrx.detection.bands import MOST_BANDS, find_bands
from blindrx.detection.baseband import Baseband
from blindrx.devices import Transmission, device_signals
from blindrx.pipeline import Pipeline
from blindrx.results import Signal

_MARGIN = 3
"""Around a transmission, in its shortest elements."""
_STEADY_SHARE = 0.6
_CARRIER_WIDTH = 0.01
"""Of the sample rate. No wider band is taken for a bare carrier."""


def survey(whole: Baseband, bands: Sequence[Band], pipeline: Pipeline) -> tuple[list[Signal], bool]:
    """With whether steady carriers were passed over beside a device."""
    signals: list[Signal] = []
    sent: list[Transmission] = []
    waiting, done, passed = [replace(whole, band=band) for band in bands], list[Band](), False
    for _ in range(2 * MOST_BANDS):
        if not waiting:
            break
        pulses, found = pipeline.read(baseband := waiting.pop(0))
        sent, signals, done = sent + pulses, signals + found, done + _bands([baseband]) * (not pulses)
        if pulses and pipeline.hints.frequency is None and pipeline.hints.bandwidth is None:
            spans = _spans(sent, whole.sample_rate)
            waiting = [other for other in waiting if other.band and not _is_made_by(other.band, pulses)]
            left = _unknown(find_bands(whole.recording, whole.scale, spans), [*done, *_bands(waiting)])
            waiting += (replace(whole, recording=whole.recording.without(spans), band=band) for band in left)
            spurs = [band for band in _bands(waiting) if _is_spur(band, sent, whole.recording.length - _total(spans))]
            waiting, passed = [other for other in waiting if other.band not in spurs], passed or bool(spurs)
    if not sent and _may_fill_the_recording(whole, signals, pipeline):
        sent, everything = pipeline.read(whole)
        if sent or (everything and (everything[0].symbols is not None or not signals)):
            signals = everything
    return [*device_signals(sent, pipeline.request, whole.sample_rate), *signals], passed


def _may_fill_the_recording(whole: Baseband, signals: Sequence[Signal], pipeline: Pipeline) -> bool:
    """Audio is one channel already, and a signal that fills an IQ recording looks like its noise floor."""
    is_audio, frequency = whole.recording.is_real, pipeline.hints.frequency
    if not (frequency is None or (is_audio and frequency == 0)) or any(
        s.symbols is not None or s.audio for s in signals
    ):
        return False
    blocks = len(whole.ranges())
    return is_audio or blocks <= 3 or bool(pipeline.receiver_after(whole, blocks // 3).flush())


def _is_made_by(band: Band, sent: Sequence[Transmission]) -> bool:
    """Another transmitter may well be on the air just when a burst of FSK is, but cannot follow OOK's pulses."""
    return any(one.keying.changes(band) and (one.modulation == "OOK" or one.keying.is_clipped) for one in sent)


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
