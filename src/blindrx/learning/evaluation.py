"""Scoring classifiers, through the same functions that users call."""

from pathlib import Path

import numpy as np

from blindrx.arrays import Array
from blindrx.classifier.naming import classify_frames, classify_modulation
from blindrx.coding.convolutional.classifier.frames import head_probabilities, model_table
from blindrx.errors import InputError
from blindrx.learning.modulation_data import check_simulated
from blindrx.learning.radioml import PAPER_SNRS_DB, FrameFile
from blindrx.learning.scores import Scores, tally
from blindrx.modulation.table import MODULATIONS, NOISE, RADIOML_CLASSES
from blindrx.networks import load_network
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
    """On the given rows of a file, or all of them. Labels that are not ours are scored in the model's own classes."""
    rows = np.arange(len(data.labels)) if rows is None else rows
    if not len(rows):
        raise InputError(f"{data.path}: has too few frames to split")
    own = load_network(model, "modulation").description["classes"]["modulation"]
    in_ours = {*own, *data.classes} <= {*MODULATIONS, NOISE} and NOISE not in data.classes
    classes = list(MODULATIONS) if in_ours else own
    if foreign := sorted(data.classes_in(rows) - set(classes)):
        raise InputError(f"{data.path}: {model} has no class named {', '.join(foreign)}; train a model on this file")
    answers = []
    for start in range(0, len(rows), _CHUNK):
        frames = data.frames(rows[start : start + _CHUNK])
        said = classify_modulation(frames, model, verify=verify) if in_ours else classify_frames(frames, model)[1]
        answers.append(said.argmax(axis=1))
    truth = np.array([classes.index(name) if name in classes else 0 for name in data.classes])[data.labels[rows]]
    if in_ours:
        return _tallied(np.concatenate(answers), truth, data.snr_db[rows])
    return tally({"modulation": np.concatenate(answers)}, {"modulation": truth}, data.snr_db[rows], {"modulation": own})


def score_on_simulated(model: str | Path, frames_per_cell: int, *, seed: int = 0, verify: bool = True) -> Scores:
    """On fresh 1,024-sample frames of RadioML's 24 classes, from a random stream that training never uses."""
    check_simulated(model, load_network(model, "modulation").description["classes"]["modulation"])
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
