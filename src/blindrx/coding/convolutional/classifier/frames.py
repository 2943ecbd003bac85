"""Classify frames of soft bits, by likelihood or with a network."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import Array
from blindrx.coding.convolutional.classifier.features import network_input
from blindrx.coding.convolutional.classifier.posterior import code_posterior
from blindrx.coding.convolutional.classifier.table import FRAME_BITS, PAPER_TABLE, CodeTable
from blindrx.coding.reliability import as_soft_bits
from blindrx.errors import InputError
from blindrx.networks import load_network


def classify_code(
    frames: ArrayLike, model: str | Path = "likelihood", *, table: CodeTable | None = None
) -> tuple[Array, Array]:
    """Probabilities of each rate and of each constraint length, for (N, 256) soft bits of any scale.

    `model` is "likelihood", "hmt-net", or the folder or ONNX file of a training run. With the paper's
    table the rates are 1/2, 1/3, 1/4, 2/3, 3/4 and the lengths 3 to 8. `table` gives "likelihood"
    another; a network carries its own.

    This is a forced choice: a frame of some other code, or of none, still gets one of these classes.
    `classify_stream` and `identify_code` can answer "none".

    >>> from blindrx import ConvolutionalCode
    >>> coded = ConvolutionalCode((0o23, 0o35)).encode(np.random.default_rng(0).integers(2, size=128))
    >>> rates, lengths = classify_code([1.0 - 2 * coded])
    >>> int(rates.argmax()), int(lengths.argmax()) + 3
    (0, 5)
    """
    if table is not None and table != model_table(model, table):
        raise InputError(f"{model}: this network was trained on another code table")
    heads = head_probabilities(frames, model, model_table(model, table))
    if len(heads) < 2:
        raise InputError(f"{model}: this network gives only the {next(iter(heads))}")
    return heads["rate"], heads["length"]


def model_table(model: str | Path, table: CodeTable | None = None) -> CodeTable:
    """The codes that `model` chooses among."""
    if model == "likelihood":
        return table or PAPER_TABLE
    text = load_network(model, "code").description["table"]
    return PAPER_TABLE if text == str(PAPER_TABLE) else CodeTable.parse(text)


def head_probabilities(frames: ArrayLike, model: str | Path, table: CodeTable) -> dict[str, Array]:
    """Class probabilities for each task that `model` does. `table` is its `model_table`."""
    array = np.asarray(frames)
    if array.ndim != 2 or array.shape[1] != FRAME_BITS:
        raise InputError(f"frames must have shape (N, {FRAME_BITS}), not {array.shape}")
    soft = as_soft_bits(array.ravel()).reshape(array.shape)
    if model == "likelihood":
        posterior = code_posterior(soft, table)
        return {
            task: (posterior @ np.eye(len(table.classes[task]))[labels]).astype(np.float32)
            for task, labels in table.labels.items()
        }
    network = load_network(model, "code")
    return network.probabilities(soft, lambda batch: network_input(batch, network.description["input"], table))
