"""Feeding arrays to the trainer, in an order that depends only on the seed and the step."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from blindrx.arrays import Array

Batch = tuple[Tensor, dict[str, Tensor]]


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

    def shuffled_rows(self, step: int, batch_size: int, seed: int) -> Array:
        """The rows of one training step. Every pass over the examples has its own order."""
        rounds, index = divmod(step, max(len(self) // batch_size, 1))
        return _permutation(len(self), seed, rounds)[index * batch_size : (index + 1) * batch_size]


@lru_cache(maxsize=1)
def _permutation(count: int, seed: int, rounds: int) -> Array:
    return np.random.default_rng([seed, rounds]).permutation(count)


@dataclass
class Loader:
    """`count` batches, each made when it is asked for."""

    count: int
    make: Callable[[int], Batch]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Batch]:
        return map(self.make, range(self.count))
