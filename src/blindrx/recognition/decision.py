"""The one comparison: from all candidates' measurements to the probability of each answer, and of none.

A small network scores each candidate from its own measurements and from those of its rivals. A softmax over the
scores, with 0 for "none of these", gives the probabilities, and candidates with one answer add theirs up. It is
trained on simulated scenes by `learning/decision.py`, with the cross-entropy that makes such outputs calibrated.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from blindrx.arrays import Array
from blindrx.modulation.table import MODULATIONS
from blindrx.recognition.evidence import Candidate, as_matrix
from blindrx.recognition.options import FAMILIES
from blindrx.recognition.thresholds import SAME_ANSWER_RATE, SAME_CARRIER

WEIGHTS = Path(__file__).parents[1] / "weights" / "decision.npz"
CLASS, RATE, CLOCK, CARRIER, FAMILY, TRIAL, SCORE, RATIO = range(8)
"""The columns of `descriptions`."""
UNSTEPPED = ("BPSK", "OOK", "OQPSK", "GMSK")
"""The coherent modulations that cannot fit on a wrong carrier."""


class Answer(NamedTuple):
    candidates: list[Candidate]
    """Those that give it, the likeliest first."""
    probability: float


def answer_class(modulation: str) -> int:
    """GMSK is a kind of 2FSK, so the two do not compete."""
    return MODULATIONS.index("2FSK" if modulation == "GMSK" else modulation)


def descriptions(candidates: Sequence[Candidate]) -> Array:
    """What relates the candidates to each other. Those without symbols have a rate of 0."""
    trials = [candidate.trial for candidate in candidates]
    rows = np.zeros((len(candidates), 8))
    for row, candidate, trial in zip(rows, candidates, trials, strict=True):
        row[[CLASS, FAMILY, TRIAL]] = answer_class(candidate.modulation), -1, trials.index(trial)
        if trial:
            hypothesis, eye = trial.hypothesis, trial.fit.eye
            row[[RATE, CLOCK, FAMILY]] = candidate.symbol_rate, hypothesis.rate, FAMILIES.index(hypothesis.family)
            stepped = hypothesis.family.coherent and candidate.modulation not in UNSTEPPED
            row[CARRIER] = trial.fit.frequency + candidate.step if stepped else 0
            row[[SCORE, RATIO]] = trial.score, max(eye.log_likelihood_ratio, 0)
    return rows


def same_answer(keys: Array) -> Array:
    """(candidates, candidates)."""
    mine, theirs = keys[:, None], keys[None]
    apart, rate = np.abs(mine - theirs), theirs[..., RATE]
    close = (apart[..., RATE] <= SAME_ANSWER_RATE * rate) & (apart[..., CARRIER] <= SAME_CARRIER * rate)
    return np.asarray(close & (apart[..., CLASS] == 0))


def relations(keys: Array) -> tuple[Array, Array]:
    """For each kind of rival: weights that average them, (kinds, N, N), and how the best compares, (N, 3·kinds)."""
    mine, theirs = keys[:, None], keys[None]
    agrees, keyed = same_answer(keys), (mine[..., RATE] > 0) & (theirs[..., RATE] > 0)
    octaves = np.log2((theirs[..., CLOCK] + 1e-30) / (mine[..., CLOCK] + 1e-30))
    in_step, own_family = keyed & (np.abs(octaves) < 0.015), mine[..., FAMILY] == theirs[..., FAMILY]
    elsewhere = mine[..., TRIAL] != theirs[..., TRIAL]
    kinds = np.stack(
        [
            agrees & elsewhere,
            in_step & own_family & elsewhere & ~agrees,
            in_step & ~own_family & ~agrees,
            keyed & ~in_step & (octaves < 0),
            keyed & ~in_step & (octaves > 0),
            ~keyed & elsewhere,
        ]
    )
    weights = kinds * (keys[:, SCORE] + keys[:, RATIO] / 30 + 1) ** 2
    best = [(kinds * np.log1p(keys[:, column])).max(axis=2) - np.log1p(keys[:, column]) for column in (SCORE, RATIO)]
    present = kinds.any(axis=2)
    compared = np.concatenate([np.tanh(best[0] / 2) * present, np.tanh(best[1] / 2) * present, present]).T
    return (weights / (weights.sum(axis=2, keepdims=True) + 1e-30)).astype(np.float32), compared.astype(np.float32)


def scores(layers: Sequence[Any], inputs: Any, averages: Any) -> Any:
    """The network, for NumPy's arrays or PyTorch's tensors. `inputs` is (..., N, features), and the result (..., N)."""
    first, first_bias, second, second_bias, rival, own, mixed_bias, last, direct = layers
    hidden = (inputs @ first + first_bias).clip(0)
    hidden = (hidden @ second + second_bias).clip(0)
    context = (averages @ hidden[..., None, :, :] @ rival).sum(-3)
    return ((hidden @ own + context + mixed_bias).clip(0) @ last + inputs @ direct)[..., 0]


@dataclass(frozen=True, eq=False)
class Scaling:
    """Measurements are held within the range that training saw, and brought to unit spread."""

    names: Sequence[str]
    limits: Array
    """(4, measurements): least, most, mean and spread."""

    def __call__(self, measurements: Sequence[Mapping[str, float]]) -> Array:
        least, most, mean, spread = self.limits
        return np.asarray(np.nan_to_num((np.clip(as_matrix(measurements, self.names), least, most) - mean) / spread))


@cache
def load_model() -> tuple[Scaling, list[Array]]:
    """The layers have the members of an ensemble as their first axis."""
    with np.load(WEIGHTS) as file:
        layers = [file[f"layer {index}"].astype(np.float32) for index in range(9)]
        return Scaling(file["names"].tolist(), file["limits"]), layers


def decide(candidates: Sequence[Candidate]) -> list[Answer]:
    """The likeliest first. What their probabilities leave of 1 is that of none."""
    found = ranked([one.measurements for one in candidates], descriptions(candidates)) if candidates else []
    return [Answer([candidates[index] for index in members], probability) for members, probability in found]


def ranked(measurements: Sequence[Mapping[str, float]], keys: Array) -> list[tuple[list[int], float]]:
    """The candidates that give each answer, and its probability."""
    (scaling, layers), (averages, compared) = load_model(), relations(keys)
    logits = np.pad(scores(layers, np.hstack([scaling(measurements), compared]), averages), ((0, 0), (0, 1)))
    chances = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    chances = (chances / chances.sum(axis=1, keepdims=True)).mean(axis=0)[:-1]
    agrees, left, answers = same_answer(keys), np.ones(len(keys), bool), []
    while left.any():
        members = np.flatnonzero(left & agrees[np.where(left, agrees @ (chances * left), -1).argmax()])
        answers.append((members[np.argsort(-chances[members])].tolist(), float(chances[members].sum())))
        left[members] = False
    return answers
