"""Cutting a sequence into stretches, each explained by one of several models."""

from itertools import pairwise

import numpy as np

from blindrx.arrays import Array
from blindrx.jit import kernel


def best_regimes(gains: Array, entry_cost: float, change_cost: float | None = None) -> tuple[Array, float]:
    """The choice of a model for each segment that gains most, and that gain less its costs.

    `gains` is (models, segments). Choice -1 is "no model", which gains nothing. Taking up a model costs
    `entry_cost`, or `change_cost` when it follows another directly.
    """
    path = np.empty(gains.shape[1], np.int16)
    change = entry_cost if change_cost is None else change_cost
    total = _search(np.ascontiguousarray(gains, np.float32), float(entry_cost), float(change), path)
    return path, total


def runs(values: Array) -> list[tuple[int, int]]:
    """(start, stop) of every stretch of equal values that are not negative."""
    edges = np.flatnonzero(np.diff(values, prepend=-1, append=-1)).tolist()
    return [(start, stop) for start, stop in pairwise(edges) if values[start] >= 0]


@kernel
def _search(gains: Array, entry_cost: float, change_cost: float, path: Array) -> float:
    models, segments = gains.shape
    scores = np.full(models, -1e30)
    came_from = np.empty((segments, models + 1), np.int16)
    idle, leader = 0.0, 0
    for segment in range(segments):
        lead = scores[leader]
        entrant, entry = leader, lead - change_cost
        if idle - entry_cost > entry:
            entrant, entry = -1, idle - entry_cost
        came_from[segment, models] = leader if lead > idle else -1
        idle, leader = max(idle, lead), 0
        for model in range(models):
            came_from[segment, model] = model if scores[model] >= entry else entrant
            scores[model] = max(scores[model], entry) + gains[model, segment]
            if scores[model] > scores[leader]:
                leader = model
    choice = leader if scores[leader] > idle else -1
    for segment in range(segments - 1, -1, -1):
        path[segment] = choice
        choice = came_from[segment, choice]
    return float(max(idle, scores[leader]))
