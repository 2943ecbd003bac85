"""Training a network to name the rate and constraint length of frames."""

import zlib
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

from blindrx.arrays import Array
from blindrx.coding.convolutional.classifier.features import network_input
from blindrx.learning.batches import Examples
from blindrx.learning.models import architecture, build_model
from blindrx.learning.run_folder import RunFolder
from blindrx.learning.settings import Recipe, Resources
from blindrx.learning.trainer import fit
from blindrx.simulation.code_frames import CodeFrames


class Standardise(nn.Module):
    """Gives each input the mean 0 and variance 1 that it has in a sample of the training set."""

    mean: Tensor
    scale: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        deviation = sample.std(0)
        self.register_buffer("mean", sample.mean(0))
        # The paper's L2 norm is the same for every unit-power frame; its rounding noise is not an input.
        self.register_buffer("scale", torch.where(deviation > 1e-4, 1 / deviation, 0))

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) * self.scale


@dataclass
class CodeTask:
    """Frames to train and validate on. Inputs are made once, and shared by successive runs."""

    train: CodeFrames
    validation: CodeFrames
    _inputs: dict[str, tuple[Array, ...]] = field(default_factory=dict, init=False)

    @cached_property
    def fingerprint(self) -> str:
        """Tells data sets apart, so that a run is never resumed on other data."""
        parts = (self.train, self.validation)
        return " ".join(f"{len(part.code)}:{zlib.crc32(part.frames[::97].tobytes()):08x}" for part in parts)

    def examples(self, input_kind: str, heads: tuple[str, ...]) -> list[Examples]:
        parts = (self.train, self.validation)
        if input_kind not in self._inputs:
            self._inputs = {input_kind: tuple(network_input(p.frames, input_kind, p.table) for p in parts)}
        return [
            Examples(inputs, {head: part.labels[head] for head in heads})
            for part, inputs in zip(parts, self._inputs[input_kind], strict=True)
        ]


def train_code_model(
    model: str,
    task: CodeTask,
    folder: Path,
    *,
    input_kind: str = "paper",
    recipe: Recipe = Recipe(),  # noqa: B008
    resources: Resources = Resources(),  # noqa: B008
) -> RunFolder | None:
    """Train `model` into `folder`. An unfinished run there is resumed, and a finished one left as it is.

    None in the further processes of a DDP run.
    """
    heads, table = tuple(architecture(model).classes), task.train.table
    description = {
        "task": "code",
        "model": model,
        "input": input_kind,
        "table": str(table),
        "classes": {head: table.classes[head] for head in heads},
    }
    run = RunFolder(folder)
    run.claim({**description, "data": task.fingerprint, **asdict(recipe)})
    if not run.is_finished:
        train, validation = task.examples(input_kind, heads)
        torch.manual_seed(recipe.seed)
        network = nn.Sequential(
            Standardise(torch.from_numpy(train.inputs[:: len(train) // 50_000 + 1])),
            build_model(model, classes={head: len(table.classes[head]) for head in heads}),
        )
        if not fit(network, train, validation, recipe, resources, run, description):
            return None
    return run
