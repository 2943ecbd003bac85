"""How well a classifier did: confusion counts at each SNR, and the figures that follow from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from blindrx.arrays import Array


@dataclass(frozen=True)
class Scores:
    """`counts[task][level, truth, answer]`, where `levels_db[level]` is the SNR."""

    levels_db: Array
    classes: dict[str, list[str]]
    counts: dict[str, Array]

    def confusion(self, task: str, lowest_db: float = -np.inf) -> Array:
        return np.asarray(self.counts[task][self.levels_db >= lowest_db].sum(axis=0))

    def accuracy(self, task: str, lowest_db: float = -np.inf) -> float:
        confusion = self.confusion(task, lowest_db)
        return float(np.trace(confusion) / max(confusion.sum(), 1))

    def accuracy_by_level(self, task: str) -> Array:
        return np.asarray(np.trace(self.counts[task], axis1=1, axis2=2) / self.counts[task].sum(axis=(1, 2)))

    def recall_and_f1(self, task: str, lowest_db: float = -np.inf) -> tuple[Array, Array]:
        confusion = self.confusion(task, lowest_db)
        right, sent, answered = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
        return right / np.maximum(sent, 1), 2 * right / np.maximum(sent + answered, 1)

    def summary_rows(self) -> list[list[str]]:
        columns = [[*self.accuracy_by_level(task), self.accuracy(task, 0), self.accuracy(task)] for task in self.counts]
        labels = [*(f"{level:g}" for level in self.levels_db), "0 and up", "all"]
        return [[label, *(f"{value:.2%}" for value in row)] for label, *row in zip(labels, *columns, strict=True)]

    def to_document(self) -> dict[str, Any]:
        counts = {task: values.tolist() for task, values in self.counts.items()}
        return {"levels_db": self.levels_db.tolist(), "classes": self.classes, "counts": counts}

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Scores":
        counts = {task: np.array(values) for task, values in document["counts"].items()}
        return cls(np.array(document["levels_db"]), document["classes"], counts)


def tally(answers: dict[str, Array], truth: dict[str, Array], snr_db: Array, classes: dict[str, list[str]]) -> Scores:
    levels_db, level = np.unique(snr_db, return_inverse=True)
    counts = {}
    for task, said in answers.items():
        counts[task] = np.zeros((len(levels_db), len(classes[task]), len(classes[task])), int)
        np.add.at(counts[task], (level, truth[task], said), 1)
    return Scores(levels_db, classes, counts)
