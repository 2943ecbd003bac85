"""All the emitters in one baseband."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from blindrx.arrays import Array
from blindrx.detection.baseband import Block
from blindrx.dsp.filters import Waveform, power
from blindrx.hints import Hints
from blindrx.recognition.emitter import Emitter, Reception
from blindrx.recognition.search import CONVINCING, rank_readings
from blindrx.recognition.trial import Trial

LEAST_SCORE = 40.0
_LEAST_FURTHER_SCORE = 150.0
"""For a second emitter in the same band, since a preamble read at a wrong rate can score too."""
_SPEECH_SCORE = 80.0
"""Behind a discriminator, the pitch of AM speech passes for a symbol clock with scores up to this."""
_MOST_EMITTERS = 4
_EXPLAINED = 0.7
"""A block whose known emitters are on the air for this share of it is not searched for more."""
_PROBE = 2**17


def receive(blocks: Iterable[Block], hints: Hints) -> list[Reception]:
    """Empty when no reading explains the waveform better than noise does."""
    emitters: list[Emitter] = []
    is_audio = False
    for raw in blocks:
        block, is_audio = replace(raw, waveform=_dithered(raw.waveform)), raw.waveform.is_real
        waveform = block.waveform
        if not emitters and len(waveform.samples) > 4 * _PROBE:
            emitters = _probed(block, hints)
        claimed = np.concatenate([np.zeros((0, 2)), *(emitter.add(block) for emitter in emitters)])
        if np.diff(claimed).sum() > _EXPLAINED * waveform.duration:
            continue
        trials = rank_readings(waveform, hints)
        for trial in trials:
            least = (
                _LEAST_FURTHER_SCORE if emitters else LEAST_SCORE / (4 if hints.symbol_rate and hints.modulation else 1)
            )
            if trial.score >= least and len(emitters) < _MOST_EMITTERS and _is_new(trial, emitters, claimed):
                emitters.append(Emitter(trial, [other for other in trials if _coincide(other, trial)], block.start))
                claimed = np.concatenate([claimed, emitters[-1].add(block)])
    receptions = filter(None, (emitter.reception(is_audio) for emitter in emitters))
    hinted = hints.modulation or hints.symbol_rate
    return [r for r in receptions if hinted or r.reading.kind != "frequency" or r.score > _SPEECH_SCORE]


def _probed(block: Block, hints: Hints) -> list[Emitter]:
    """A strong, continuous signal shows all that is needed in a small piece from the middle."""
    waveform = block.waveform
    first = len(waveform.samples) // 2 - _PROBE // 2
    trials = rank_readings(Waveform(waveform.samples[first : first + _PROBE], waveform.rate), hints)
    start = block.start + first / waveform.rate
    return [Emitter(trials[0], trials, start)] if trials and trials[0].score > 3 * CONVINCING else []


def _is_new(trial: Trial, emitters: list[Emitter], claimed: Array) -> bool:
    """Whether it has another rate than the known emitters, and was seen when none of them was on the air."""
    if any(abs(trial.result.reading.rate / emitter.reading.rate - 1) < 0.02 for emitter in emitters):
        return False
    times = trial.telling_times
    return bool(
        ((times[:, None] >= claimed[:, 0]) & (times[:, None] <= claimed[:, 1])).any(axis=1).sum() <= 0.1 * len(times)
    )


def _coincide(one: Trial, other: Trial) -> bool:
    """Whether two trials are about the same moments, and so rivals."""
    mine, theirs = one.telling_times, other.telling_times
    return len(mine) > 0 and len(theirs) > 0 and bool(mine[0] <= theirs[-1] and theirs[0] <= mine[-1])


def _dithered(waveform: Waveform) -> Waveform:
    """At unit power, over fixed noise 80 dB down, so that digital silence is merely more noise."""
    peak = np.abs(waveform.samples.view(np.float32)).max(initial=0)
    samples = waveform.samples / peak if 0 < peak < np.inf else np.zeros_like(waveform.samples)
    level = np.sqrt(power(samples).mean(dtype=np.float64)) or 1.0
    noise = np.random.default_rng(0).random(len(samples.view(np.float32)), np.float32) - np.float32(0.5)
    return Waveform(samples / np.float32(level) + np.float32(3e-4) * noise.view(samples.dtype), waveform.rate)
