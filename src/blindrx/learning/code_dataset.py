"""Data sets of code frames as HDF5 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from blindrx.coding.convolutional.classifier.features import network_input
from blindrx.coding.convolutional.classifier.table import FRAME_BITS, PAPER_TABLE, CodeTable
from blindrx.errors import InputError, naming
from blindrx.files import atomic, check_version
from blindrx.simulation.code_frames import PARTS, CodeFrames, code_frames

DATASET_FORMAT = 1


def write_dataset(
    path: Path,
    *,
    input_kind: str = "paper",
    frames_per_cell: int = 1000,
    table: CodeTable = PAPER_TABLE,
    seed: int = 0,
) -> None:
    """Groups `train` and `test`, each with the soft bits, the network input made from them, and labels."""
    with atomic(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(format_version=DATASET_FORMAT, task="code", input=input_kind, table=str(table), seed=seed)
        for part in reversed(PARTS):
            data = code_frames(part, frames_per_cell=frames_per_cell, table=table, seed=seed)
            inputs = network_input(data.frames, input_kind, table)
            arrays = {"frames": data.frames, "input": inputs, "code": data.code, "esn0_db": data.esn0_db}
            for name, values in (arrays | data.labels).items():
                file[f"{part}/{name}"] = values
            for task, classes in table.classes.items():
                file[f"{part}/{task}"].attrs["classes"] = classes


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with naming(path, KeyError), path.open("rb") as stream, h5py.File(stream) as file:
        check_version(file.attrs.get("format_version"), DATASET_FORMAT)
        yield file


def read_dataset(path: Path, part: str) -> CodeFrames:
    """One part's soft bits and labels. Inputs are made again from the soft bits, so any kind can be trained."""
    with _opened(path) as file:
        table = CodeTable.parse(file.attrs["table"])
        frames, code, esn0_db = (file[f"{part}/{name}"] for name in ("frames", "code", "esn0_db"))
        if frames.shape != (*code.shape, FRAME_BITS) or esn0_db.shape != code.shape or code.size < 2:
            raise InputError(f"{part} needs frames of shape (N, {FRAME_BITS}), with N codes and N Es/N0 values")
        data = CodeFrames(table, np.asarray(frames, np.float32), np.asarray(code, int), np.asarray(esn0_db, np.float32))
        if not 0 <= data.code.min() <= data.code.max() < len(table.codes):
            raise InputError(f"{part}/code has labels outside its table of {len(table.codes)} codes")
    return data


def dataset_input(path: Path) -> str:
    """The kind of network input that a data set was written with."""
    with _opened(path) as file:
        return str(file.attrs["input"])
