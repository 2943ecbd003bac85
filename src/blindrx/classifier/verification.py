"""Checking a network's proposals among the constellations by likelihood."""

import json
from dataclasses import dataclass
from functools import cache

import numpy as np

from blindrx.arrays import Array
from blindrx.classifier.frame_fit import fit_frames
from blindrx.classifier.frame_symbols import frame_symbols
from blindrx.errors import naming
from blindrx.files import check_version
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.table import MODULATIONS
from blindrx.networks import model_path

FUSION_FORMAT = 1
LINEAR = tuple(name for name in MODULATIONS if name in CONSTELLATIONS)
_COLUMNS = np.array([MODULATIONS.index(name) for name in LINEAR])
_LEAST_PROBABILITY = 2e-4
_MOST_CANDIDATES = 6
_LONGEST = 2048
"""Samples that are checked. Over more, the carrier and clock would have to be tracked."""


@dataclass(frozen=True)
class Checks:
    """One row for each proposal that was checked: its frame, its column in `MODULATIONS`, and what was found."""

    frames: Array
    columns: Array
    features: Array


def check_proposals(frames: Array, probabilities: Array) -> Checks:
    """Fit every plausible constellation to each unit-power frame for which the network proposes several."""
    linear = probabilities[:, _COLUMNS]
    plausible = (linear > _LEAST_PROBABILITY) & (linear >= np.sort(linear, axis=1)[:, -_MOST_CANDIDATES, None])
    rows = np.flatnonzero((plausible.sum(axis=1) > 1) & (linear.sum(axis=1) > 0.1) & (linear.max(axis=1) > 0.05))
    which, index = np.nonzero(plausible[rows])
    if not len(rows):
        return Checks(rows, rows, np.empty((0, 9 + len(LINEAR)), np.float32))
    symbols = frame_symbols(frames[rows, max(frames.shape[1] - _LONGEST, 0) // 2 :][:, :_LONGEST])
    found = np.full((3, len(rows), len(LINEAR)), -np.inf)
    for column in np.unique(index):
        chosen = which[index == column]
        fit = fit_frames(symbols, chosen, LINEAR[column])
        found[:, chosen, column] = fit.gain, fit.plain_gain, fit.variance
    (gain, plain, variance), (most, most_plain, _) = found[:, which, index], found.max(axis=2)[:, which]
    counts, noise = symbols.counts[which], symbols.noise[which]
    features = [
        np.log(linear[rows[which], index]) / 3,
        np.arcsinh((gain - most) / 5),
        np.arcsinh((plain - most_plain) / 5),
        np.arcsinh(3 * gain / counts),
        np.arcsinh(3 * most / counts),
        np.arcsinh(3 * plain / counts),
        np.log(variance / (noise + 3e-4)),
        np.log(noise + 3e-4) / 2 + 2,
        np.log(counts / 120),
    ]
    return Checks(
        rows[which], _COLUMNS[index], np.column_stack([*features, np.eye(len(LINEAR))[index]]).astype(np.float32)
    )


def verified(frames: Array, probabilities: Array) -> Array:
    """The network's probabilities, each multiplied by what its check says.

    Fitted gains are not comparable as they stand, since a dense constellation has more freedom to fit
    noise. A two-layer perceptron, fitted on simulated frames, turns them into calibrated log odds.
    """
    checks = check_proposals(frames, probabilities)
    hidden, bias, output = _fusion()
    result = probabilities.copy()
    result[checks.frames, checks.columns] *= np.exp(np.clip(np.tanh(checks.features @ hidden + bias) @ output, -40, 40))
    return np.asarray(result / result.sum(axis=1, keepdims=True))


@cache
def _fusion() -> tuple[Array, ...]:
    path = model_path("compact").with_name("fusion.json")
    with naming(path):
        document = json.loads(path.read_bytes())
        check_version(document["format_version"], FUSION_FORMAT)
    return tuple(np.array(document[name], np.float32) for name in ("hidden", "bias", "output"))
