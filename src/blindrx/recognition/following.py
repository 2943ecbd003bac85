"""Following a signal that moves: roughly by its spectrum, and then exactly by the carrier found that way."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.carrier_sweep import carrier_sweep, confirms
from blindrx.demodulation.eye import SYMBOLS_PER_GROUP, Eye
from blindrx.demodulation.family import Fit, Hypothesis
from blindrx.demodulation.front_end import through_discriminator
from blindrx.demodulation.fsk import DISCRIMINATOR, LEVELS
from blindrx.demodulation.sequence import sequence_detected
from blindrx.dsp.filters import Waveform, smooth
from blindrx.dsp.spectrum import Spectrum
from blindrx.recognition.trial import Trial, best_of, top_score
from blindrx.sync.ridge import Ridge
from blindrx.sync.sweep import ridge_sweep
from blindrx.sync.tuning import Track, remove_doppler

_MOST_RETUNINGS = 4
_LONG_MEMORY = 10
_CLICKS_BEGIN, _ERRORS_BEGIN = 0.025, 0.08
"""The noise power in an eye from which a discriminator clicks, and from which the noise alone makes errors."""
Anchor = tuple[float, float]
"""A time, and the carrier's frequency then."""


def followed(
    waveform: Waveform, width: float, read: Callable[[Waveform, bool], list[Trial]], held: float | None = None
) -> list[Trial]:
    """What `read` finds. A sweep is taken off first, and `read` told so, if the best trial's carrier confirms it.

    The signal then stays where it was at the time `held`, by default the middle.
    """

    def along(sweep: Track) -> list[Trial]:
        moving = sweep.moved(-sweep.frequency_at(waveform.duration / 2 if held is None else held))
        trials = read(remove_doppler(waveform, moving), True)
        return [replace(trial, fit=trial.fit.carried(moving)) for trial in trials]

    sweep = ridge_sweep(Ridge.of(waveform, Spectrum.of(waveform, width / 32).center(0.5 * width), width))
    trials = along(sweep) if sweep else []
    best = best_of(trials)
    if not (sweep and best and best.score and confirms(best.fit, sweep)):
        trials = read(waveform, False)
        best = best_of(trials)
    # A dense constellation shows only when the carrier holds very still.
    dense = best.fit if best and best.score and len(best.fit.eye.points) > 8 else None
    sweep = carrier_sweep(dense, waveform.duration) if dense else None
    return max(trials, along(sweep), key=top_score) if sweep else trials


def demodulate_all(waveform: Waveform, hypothesis: Hypothesis, modulation: str, anchor: Anchor) -> Fit | None:
    source = through_discriminator(waveform, hypothesis.outer)
    ridge = Ridge.of(source, hypothesis.center, hypothesis.width) if hypothesis.family.tuned else None
    # The search has placed the carrier, so the step nearest to the tuning is the right one.
    inner = replace(hypothesis, outer=None, centred=True, forced=True)

    def attempt(track: Track | None, way: Hypothesis = inner) -> Fit | None:
        return next(way.demodulate(source, [modulation], track), None)

    track = ridge_sweep(ridge) if hypothesis.family.coherent else None
    if track and hypothesis.centred and 0 <= anchor[0] <= source.duration:
        # An echo moves the ridge aside.
        track = track.moved(anchor[1] - track.frequency_at(anchor[0]))
    result = attempt(track) if track else None
    if not (result and track and confirms(result, track)):
        wander = ridge.wander(hypothesis.center, hypothesis.centred) if ridge else None
        tracks = [None, wander] if wander else [None]
        track, result = max(((track, attempt(track)) for track in tracks), key=lambda pair: _ratio(pair[1]))
    if result is None:
        return None
    if hypothesis.family in (LEVELS, DISCRIMINATOR) and _has_weak_parts(result.eye, _ERRORS_BEGIN):
        # A discriminator's noise rises with frequency, so weak bursts do better behind a narrower filter.
        narrower = attempt(track, replace(inner, cutoff=0.52))
        result = max(result, narrower or result, key=lambda option: option.eye.score)
        # Following the levels quickly adds noise of its own, and fits some of it too.
        steadier = attempt(track, replace(result.hypothesis, memory=_LONG_MEMORY))
        result = replace(result, eye=_cleaner_parts(result.eye, steadier.eye)) if steadier else result
    rough = track is not None
    for _ in range(_MOST_RETUNINGS):
        if (closer := _closer_track(result, source.duration, rough)) is None:
            break
        before, result, rough = result, max(result, attempt(closer) or result, key=_ratio), False
        if result.eye.log_likelihood_ratio <= 1.1 * before.eye.log_likelihood_ratio:
            break
    is_binary_fsk = hypothesis.family is DISCRIMINATOR and len(result.eye.points) == 2 and not hypothesis.equalised
    if is_binary_fsk and _has_weak_parts(result.eye, _CLICKS_BEGIN):
        result = sequence_detected(source, result) or result
    return replace(result, hypothesis=hypothesis, eye=result.eye.grown())


def _closer_track(result: Fit, duration: float, rough: bool) -> Track | None:
    """The carrier that was found, if tuning to it can help. It always can after a `rough` track from the ridge."""
    eye = result.eye
    if not (result.hypothesis.family.coherent and eye.active[1:].any()):
        return None
    detuned = rough or np.quantile(np.abs(result.detuning[eye.active[1:]]), 0.95) > 0.08 / len(eye.points)
    smooth = carrier_sweep(result, duration) if detuned or len(eye.points) > 8 else None
    return smooth or (Track(result.times, result.carrier) if detuned else None)


def _ratio(result: Fit | None) -> float:
    return result.eye.log_likelihood_ratio if result else -np.inf


def _cleaner_parts(quick: Eye, steady: Eye) -> Eye:
    """Of two eyes on one clock, each stretch from the one in which fewer symbols lie near a threshold."""
    points, (quick, steady) = np.sort(quick.points), (eye.refined() for eye in (quick, steady))

    def closeness(eye: Eye) -> Array:
        distances = np.abs(eye.symbols[:, None] - (points[1:] + points[:-1]) / 2).min(axis=1)
        return smooth(np.exp(-8 * distances / (points[1] - points[0])) * quick.active, 512)

    is_steady = (closeness(steady) < closeness(quick)) & steady.active
    chosen = {name: np.where(is_steady, getattr(steady, name), getattr(quick, name)) for name in ("symbols", "between")}
    return replace(quick, **chosen, memory=steady.memory)


def _has_weak_parts(eye: Eye, variance: float) -> bool:
    """Whether a fifth of the clocked data has more noise than this."""
    return bool(eye.clocked.any() and np.quantile(eye.variance[::SYMBOLS_PER_GROUP][eye.clocked], 0.8) > variance)
