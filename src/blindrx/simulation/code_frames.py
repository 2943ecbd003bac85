"""Labelled frames of soft bits, by the protocol in section 3.2 of HMT-Net's paper."""

from dataclasses import dataclass

import numpy as np

from blindrx.arrays import Array
from blindrx.coding.convolutional.classifier.table import FRAME_BITS, PAPER_TABLE, CodeTable
from blindrx.errors import InputError

ESN0_LEVELS_DB = np.arange(-20, 21, 2)
PARTS = ("train", "test")
_DATA_BITS = 300
_LARGEST_OFFSET = 20


@dataclass(frozen=True)
class CodeFrames:
    """`frames[i]` is 256 soft bits of `table.codes[code[i]]` at `esn0_db[i]`."""

    table: CodeTable
    frames: Array
    code: Array
    esn0_db: Array

    @property
    def labels(self) -> dict[str, Array]:
        return {task: labels[self.code] for task, labels in self.table.labels.items()}

    def thinned(self, per_cell: int) -> "CodeFrames":
        """At most `per_cell` frames for each code and Es/N0."""
        cells = np.unique(np.column_stack([self.code, self.esn0_db]), axis=0, return_inverse=True)[1].ravel()
        order = np.argsort(cells, kind="stable")
        ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
        keep = np.sort(order[ranks < per_cell])
        return CodeFrames(self.table, self.frames[keep], self.code[keep], self.esn0_db[keep])


def code_frames(part: str, *, frames_per_cell: int = 1000, table: CodeTable = PAPER_TABLE, seed: int = 0) -> CodeFrames:
    """The "train" 80% or the "test" 20% of a data set with that many frames for each code and Es/N0.

    The parts draw on separate random streams, so they share no frame and either can be made alone.
    """
    if frames_per_cell < 5:
        raise InputError(f"frames per cell must be at least 5 to split 80/20, not {frames_per_cell}")
    held_out = frames_per_cell // 5
    per_cell = held_out if part == "test" else frames_per_cell - held_out
    esn0_db = np.repeat(ESN0_LEVELS_DB, per_cell).astype(np.float32)
    deviation = np.sqrt(10 ** (-esn0_db / 10) / 2)[:, None]
    frames = np.empty((len(table.codes), len(esn0_db), FRAME_BITS), np.float32)
    for index, code in enumerate(table.codes):
        rng = np.random.default_rng([seed, PARTS.index(part), index])
        coded = code.encode(rng.integers(2, size=(len(esn0_db), _DATA_BITS), dtype=np.uint8))
        windows = np.lib.stride_tricks.sliding_window_view(coded, FRAME_BITS, axis=1)
        bits = windows[np.arange(len(coded)), rng.integers(_LARGEST_OFFSET + 1, size=len(coded))]
        frames[index] = 1 - np.float32(2) * bits + deviation * rng.standard_normal(bits.shape, np.float32)
    codes = np.repeat(np.arange(len(table.codes)), len(esn0_db))
    return CodeFrames(table, frames.reshape(-1, FRAME_BITS), codes, np.tile(esn0_db, len(table.codes)))
