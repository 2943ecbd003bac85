"""Scoring classifiers, through the same functions that users call."""

from pathlib import Path

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.classifier.frames import head_probabilities, model_table
from blindrx.errors import InputError
from blindrx.learning.radioml import PAPER_SNRS_DB, FrameFile
from blindrx.learning.scores import Scores, tally
from blindrx.modulation.classifier import classify_modulation
from blindrx.modulation.table import MODULATIONS, RADIOML_CLASSES
from blindrx.simulation.code_frames import CodeFrames
from blindrx.simulation.modulation_frames import modulation_frames

_CHUNK = 2048


def score_code_model(model: str | Path, data: CodeFrames) -> Scores:
    if model_table(model, data.table) != data.table:
        raise InputError(f"{model}: this network was trained on another code table than the data has")
    answers = {task: p.argmax(axis=1) for task, p in head_probabilities(data.frames, model, data.table).items()}
    return tally(answers, data.labels, data.esn0_db, {task: list(data.table.classes[task]) for task in answers})


def score_modulation_model(
    model: str | Path, data: FrameFile, rows: Array | None = None, *, verify: bool = True
) -> Scores:
    """On the given rows of a file, or all of them."""
    if foreign := [name for name in data.classes if name not in MODULATIONS]:
        raise InputError(f"{data.path}: blindrx has no modulation named {', '.join(foreign)}")
    rows = np.arange(len(data.labels)) if rows is None else rows
    answers = [
        classify_modulation(data.frames(rows[start : start + _CHUNK]), model, verify=verify).argmax(axis=1)
        for start in range(0, len(rows), _CHUNK)
    ]
    truth = np.array([MODULATIONS.index(name) for name in data.classes])[data.labels[rows]]
    return _tallied(np.concatenate(answers), truth, data.snr_db[rows])


def score_on_simulated(model: str | Path, frames_per_cell: int, *, seed: int = 0, verify: bool = True) -> Scores:
    """On fresh 1,024-sample frames of RadioML's 24 classes, from a random stream that training never uses."""
    rng = np.random.default_rng([seed, 4])
    snr_db = np.repeat(PAPER_SNRS_DB, frames_per_cell)
    answers = [
        classify_modulation(modulation_frames([name] * len(snr_db), snr_db, 1024, rng), model, verify=verify).argmax(
            axis=1
        )
        for name in RADIOML_CLASSES
    ]
    truth = np.repeat(np.arange(len(answers)), len(snr_db))
    return _tallied(np.concatenate(answers), truth, np.tile(snr_db, len(answers)))


def _tallied(answers: Array, truth: Array, snr_db: Array) -> Scores:
    """Our added classes are listed only if they occur."""
    count = len(MODULATIONS if max(answers.max(), truth.max()) >= len(RADIOML_CLASSES) else RADIOML_CLASSES)
    return tally({"modulation": answers}, {"modulation": truth}, snr_db, {"modulation": list(MODULATIONS[:count])})
