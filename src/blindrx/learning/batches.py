"""Feeding the trainer. A step's batch depends only on the seed and the step, so a run can resume anywhere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from blindrx.arrays import Array

Batch = tuple[Tensor, dict[str, Tensor]]


class Source(Protocol):
    def __len__(self) -> int:
        """Frames in one pass."""

    def training_batch(self, step: int, batch_size: int, seed: int, share: slice) -> Batch:
        """One process's `share` of the step's frames."""


@dataclass(frozen=True)
class Examples:
    """Network inputs, and each task's class for them."""

    inputs: Array
    labels: dict[str, Array]

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Array) -> Batch:
        labels = {task: torch.from_numpy(values[rows]).long() for task, values in self.labels.items()}
        return torch.from_numpy(self.inputs[rows]), labels

    def training_batch(self, step: int, batch_size: int, seed: int, share: slice) -> Batch:
        return self.take(shuffled_rows(len(self), step, batch_size, seed)[share])


def shuffled_rows(count: int, step: int, batch_size: int, seed: int) -> Array:
    """The rows of one training step. Every pass over the examples has its own order."""
    rounds, index = divmod(step, max(count // batch_size, 1))
    return _permutation(count, seed, rounds)[index * batch_size : (index + 1) * batch_size]


@lru_cache(maxsize=1)
def _permutation(count: int, seed: int, rounds: int) -> Array:
    return np.random.default_rng([seed, rounds]).permutation(count)


def augmented(frames: Tensor, rng: np.random.Generator) -> Tensor:
    """The modulation paper's two augmentations, each applied to a whole batch with probability 0.1."""
    flip, noise = rng.random(2) < 0.1
    frames = frames.flip(-1) if flip else frames
    return frames + 0.01 * torch.from_numpy(rng.standard_normal(frames.shape, np.float32)) if noise else frames


@dataclass
class Loader(torch.utils.data.Dataset[Batch]):
    """`count` batches, numbered on from whatever `first` says when a pass begins."""

    count: int
    make: Callable[[int], Batch]
    first: Callable[[], int] = int
    workers: int = 0

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> Batch:
        return self.make(number)

    def __iter__(self) -> Iterator[Any]:
        numbers = range(self.first(), self.first() + self.count)
        if not self.workers:
            return map(self.make, numbers)
        return iter(
            torch.utils.data.DataLoader(
                self, None, sampler=numbers, num_workers=self.workers, multiprocessing_context="fork"
            )
        )
