"""Demodulating a signal that may move: roughly by its spectrum, and then exactly by the carrier found that way."""

from dataclasses import replace

import numpy as np

from blindrx.filters import Waveform
from blindrx.modulation.table import PI4
from blindrx.receiver.demodulation import demodulate, through_discriminator
from blindrx.receiver.eye import BLOCK, Eye
from blindrx.receiver.pulse_marks import marked_center
from blindrx.receiver.readings import Demodulation, Reading
from blindrx.receiver.ridge import Ridge
from blindrx.receiver.tuning import Track, steadied


def demodulate_all(waveform: Waveform, reading: Reading, modulation: str) -> Demodulation | None:
    source = through_discriminator(waveform, reading.outer)
    width = max(2 * reading.half_width, reading.rate / (2 if reading.kind == "staggered" else 1))
    ridge = None if reading.kind == "level" else Ridge.of(source, reading.center, width)

    def attempt(track: Track | None, **changes: float) -> Demodulation | None:
        inner = replace(reading, outer=None, centred=reading.centred and not track, **changes)
        return next(demodulate(source, inner, [modulation], track, turning=modulation == PI4), None)

    track = _on_carrier(source, reading, ridge.sweep()) if ridge and reading.is_coherent else None
    result = attempt(track) if track else None
    if not (result and track and confirms(result, track, track)):
        tracks = [None, *filter(None, [ridge and ridge.wander(reading.center, reading.centred)])]
        track, result = max(((track, attempt(track)) for track in tracks), key=lambda pair: _gain(pair[1]))
    if result is None:
        return None
    if reading.kind in ("level", "frequency") and _has_weak_parts(result.eye):
        # A discriminator's noise rises with frequency, so weak bursts do better behind a narrower filter.
        result = max(result, attempt(track, cutoff=0.52) or result, key=lambda option: option.eye.score)
    if reading.is_coherent and result.eye.active[1:].any():
        tuned = np.diff(track.at(result.times)) if track else reading.center / reading.rate
        shift = (np.diff(result.carrier) - tuned)[result.eye.active[1:]]
        if np.quantile(np.abs(shift), 0.95) > 0.08 / len(result.eye.points):
            result = max(result, attempt(Track(result.times, result.carrier)) or result, key=_gain)
    return replace(result, reading=reading, eye=result.eye.grown())


def confirms(result: Demodulation, sweep: Track, tuned: Track | None = None) -> bool:
    """Whether the carrier holds still once a sweep is taken off. Fading moves a spectrum too, but not the carrier.

    `tuned` is the part of the result's carrier that the receiver's own tuning accounts for.
    """
    active = result.eye.active[1:]
    if not result.reading.is_coherent or not active.any():
        return False
    left = np.diff(result.carrier - (tuned.at(result.times) if tuned else 0))[active]
    taken = np.diff(sweep.at(result.times))[active]
    return bool(np.abs(left - np.median(left)).mean() < 0.5 * np.abs(taken - np.median(taken)).mean())


def _on_carrier(waveform: Waveform, reading: Reading, sweep: Track | None) -> Track | None:
    """An echo moves the ridge aside. The pulse's marks say by how much."""
    if sweep is None or not reading.centred:
        return sweep
    marked = marked_center(steadied(waveform, sweep, 0), reading.rate, 0)
    return sweep.moved(marked or 0)


def _gain(result: Demodulation | None) -> float:
    return result.eye.gain if result else -np.inf


def _has_weak_parts(eye: Eye) -> bool:
    """Whether a fifth of the clocked data is weak enough to have errors."""
    return bool(eye.clocked.any() and np.quantile(eye.variance[::BLOCK][eye.clocked], 0.8) > 0.08)
