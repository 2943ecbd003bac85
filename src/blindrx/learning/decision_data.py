"""The receiver's candidates for simulated scenes, each marked right or wrong."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from blindrx.classifier.naming import DEFAULT_MODEL
from blindrx.detection.bands import find_bands
from blindrx.detection.baseband import Baseband, unit_scale
from blindrx.detection.offset import dc_offset
from blindrx.hints import Hints
from blindrx.recognition.candidates import stages
from blindrx.recognition.decision import UNSTEPPED, answer_class, descriptions
from blindrx.recognition.evidence import Candidate
from blindrx.recognition.receiver import dithered
from blindrx.recognition.thresholds import SAME_ANSWER_RATE, SAME_CARRIER
from blindrx.recording.formats import open_recording
from blindrx.simulation.scenes import Scene, random_scene, scene_without_symbols

Example = dict[str, Any]
"""JSON-ready: the scene's `seed` and `truth`, the `stage`, and the candidates' `measurements`, `keys` and `right`."""


def examples(seed: int) -> list[Example]:
    """One for each stage of the search, in the band that holds the signal. Negative seeds have no symbols."""
    make = random_scene if seed >= 0 else scene_without_symbols
    return list(_examples(make(np.random.default_rng(seed % 2**32)), seed))


def _examples(scene: Scene, seed: int) -> Iterator[Example]:
    recording = open_recording(scene.samples, 1.0)
    scale = unit_scale(recording) or 1.0
    bands = [] if recording.is_real else find_bands(recording, scale)
    baseband = Baseband(recording, 1.0, scale, next(iter(bands), None), dc_offset(recording, scale))
    block = max(baseband.blocks(), key=lambda block: len(block.waveform.samples), default=None)
    if block is None:
        return
    for stage, (candidates, _) in enumerate(stages(dithered(block.waveform), Hints(DEFAULT_MODEL))):
        if candidates:
            yield {
                "seed": seed,
                "stage": stage,
                "truth": scene.modulation,
                "names": [candidate.modulation for candidate in candidates],
                "measurements": [{k: round(float(v), 4) for k, v in one.measurements.items()} for one in candidates],
                "keys": descriptions(candidates).tolist(),
                "right": [_is_right(candidate, scene, baseband.frequency, block.start) for candidate in candidates],
            }


def _is_right(candidate: Candidate, scene: Scene, shift: float, start: float) -> bool:
    """A carrier that is off by a step of the constellation spoils the bits, so it counts as wrong."""
    if scene.modulation is None or answer_class(candidate.modulation) != answer_class(scene.modulation):
        return False
    trial, rate = candidate.trial, scene.symbol_rate
    if trial is None or rate is None:
        return True
    if abs((candidate.symbol_rate or 0) / rate - 1) > SAME_ANSWER_RATE:
        return False
    if scene.carrier is None or not trial.hypothesis.family.coherent or candidate.modulation in UNSTEPPED:
        return True
    moments = (start + trial.start + trial.fit.times[trial.fit.eye.active]).astype(int)
    error = (
        trial.fit.frequency + candidate.step + shift - scene.carrier.take(moments, mode="clip").mean() + 0.5
    ) % 1 - 0.5
    return bool(abs(error) < SAME_CARRIER * rate)
