"""From a trained torch module to the ONNX file that `blindrx.networks` runs."""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from blindrx.files import atomic
from blindrx.networks import METADATA_KEY, MODEL_FORMAT


class _Probabilities(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        return tuple(logits.softmax(1) for logits in self.network(frames).values())


def export_onnx(network: nn.Module, example: Tensor, description: dict[str, Any], path: Path) -> None:
    """The file has one output of probabilities for each task, and `description` in its metadata."""
    wrapped = _Probabilities(network).cpu().eval()
    tasks = list(network(example))
    free = {0: "batch", 2: "samples"} if description.get("frame_length", 0) is None else {0: "batch"}
    buffer: Any = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but it is eight times faster than the newer one, and unlike
        # that one it does not write the trainer's file paths into the model.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            wrapped,
            (example,),
            buffer,
            input_names=["frames"],
            output_names=tasks,
            dynamic_axes={"frames": free, **{task: {0: "batch"} for task in tasks}},
            opset_version=20,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps({"format_version": MODEL_FORMAT, **description})})
    with atomic(path) as partial:
        partial.write_bytes(model.SerializeToString())
