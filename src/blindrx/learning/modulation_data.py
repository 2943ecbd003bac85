"""Sources of labelled IQ frames for the trainer: files in RadioML's layout, and the simulator."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from blindrx.arrays import Array
from blindrx.classifier.frames import network_input
from blindrx.errors import InputError
from blindrx.learning.batches import Batch, Examples, shuffled_rows
from blindrx.learning.radioml import FrameFile
from blindrx.modulation.table import MODULATIONS, NOISE
from blindrx.simulation.modulation_frames import modulation_frames

_SNR_QUANTILES_DB = (-12, -2, 3, 7, 10, 13, 16, 20, 24, 30, 50)
"""The SNR of simulated training frames, at every tenth of its distribution."""
_LENGTHS = (256, 512, 512, 1024, 1024, 1024)


def check_simulated(model: str | Path, classes: Iterable[str]) -> None:
    if not set(classes) <= {*MODULATIONS, NOISE}:
        raise InputError(f"{model}: has classes that cannot be simulated; pass --data")


def _batch(inputs: Array, labels: Array) -> Batch:
    return torch.from_numpy(inputs), {"modulation": torch.from_numpy(labels).long()}


@dataclass(frozen=True)
class SimulatedFrames:
    """Fresh frames for every step. Without a `length`, each batch draws its own."""

    classes: tuple[str, ...]
    length: int | None

    def __len__(self) -> int:
        return 100_000

    def draw(self, count: int, length: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Frames and their classes."""
        labels = rng.integers(len(self.classes), size=count)
        snr_db = np.interp(10 * rng.random(count), np.arange(11), _SNR_QUANTILES_DB)
        return modulation_frames([self.classes[label] for label in labels], snr_db, length, rng), labels

    def training_batch(self, step: int, batch_size: int, seed: int, share: slice) -> Batch:
        rng = np.random.default_rng([seed, 0, step, share.start])
        frames, labels = self.draw(len(range(batch_size)[share]), self.length or _LENGTHS[step % len(_LENGTHS)], rng)
        return _batch(network_input(frames), labels)

    def validation(self) -> Examples:
        frames, labels = self.draw(4096, self.length or max(_LENGTHS), np.random.default_rng([0, 1]))
        return Examples(network_input(frames), {"modulation": labels})


@dataclass(frozen=True)
class StoredFrames:
    """Some rows of a file, cut to `length` samples and labelled with a model's `classes`."""

    file: FrameFile
    rows: Array
    classes: tuple[str, ...]
    length: int

    def __post_init__(self) -> None:
        if self.length > self.file.frame_length or len(self.rows) < 2:
            raise InputError(f"{self.file.path}: has too few frames, or none of {self.length} samples")

    def __len__(self) -> int:
        return len(self.rows)

    def _read(self, rows: Array) -> tuple[Array, Array]:
        labels = [self.classes.index(self.file.classes[label]) for label in self.file.labels[rows]]
        return network_input(self.file.frames(rows, self.length)), np.array(labels)

    def training_batch(self, step: int, batch_size: int, seed: int, share: slice) -> Batch:
        return _batch(*self._read(self.rows[shuffled_rows(len(self), step, batch_size, seed)[share]]))

    def validation(self) -> Examples:
        inputs, labels = self._read(self.rows)
        return Examples(inputs, {"modulation": labels})
