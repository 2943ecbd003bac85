"""Training a network to name the modulation of frames."""

import zlib
from dataclasses import asdict
from pathlib import Path

import torch

from blindrx.arrays import Array
from blindrx.errors import InputError
from blindrx.learning.models import architecture, build_model
from blindrx.learning.modulation_data import SimulatedFrames, StoredFrames
from blindrx.learning.radioml import FrameFile
from blindrx.learning.run_folder import RunFolder, load_checkpoint
from blindrx.learning.settings import Recipe, Resources
from blindrx.learning.trainer import fit
from blindrx.networks import model_path


def train_modulation_model(
    model: str,
    folder: Path,
    *,
    data: FrameFile | None = None,
    parts: dict[str, Array] | None = None,
    frame_length: int | None = None,
    init: str | Path | None = None,
    recipe: Recipe | None = None,
    resources: Resources = Resources(),  # noqa: B008
) -> RunFolder | None:
    """Train on `data`, split 6:2:2 unless `parts` gives its rows, or else on frames simulated as it goes.

    `init` is a shipped model or a run's folder whose weights are the starting point.
    None in the further processes of a DDP run.
    """
    chosen = architecture(model)
    recipe, classes = recipe or chosen.recipe, chosen.classes["modulation"]
    start = None if init is None else RunFolder(model_path(init).parent)
    if start is not None:
        earlier = start.read("settings")
        if earlier.get("model") != model:
            raise InputError(f"{init}: is not a run of {model}, so it cannot start one")
        frame_length = earlier["frame_length"] or frame_length
    length = frame_length or (data.frame_length if data else 1024)
    train: SimulatedFrames | StoredFrames
    held_out: SimulatedFrames | StoredFrames
    if data is None:
        train = held_out = SimulatedFrames(classes, length if chosen.fixed_length else frame_length)
        origin = f"simulated, {frame_length or 'usual'} length"
    else:
        parts = parts or data.split()
        train, held_out = (StoredFrames(data, parts[part], classes, length) for part in ("train", "validation"))
        origin = (
            f"{len(train)}x{length}:{zlib.crc32(data.frames(parts['train'][:: len(train) // 16 + 1]).tobytes()):08x}"
        )
    description = {
        "task": "modulation",
        "model": model,
        "frame_length": length if chosen.fixed_length else None,
        "classes": {"modulation": classes},
    }
    run = RunFolder(folder)
    initial = start and f"{zlib.crc32(start.model.read_bytes()):08x}"
    run.claim({**description, "data": origin, "init": initial, **asdict(recipe)})
    if run.is_finished:
        return run
    torch.manual_seed(recipe.seed)
    network = build_model(model, frame_length=length)
    if start is not None:
        network.load_state_dict(load_checkpoint(start.best)["state_dict"])
    return run if fit(network, train, held_out.validation(), recipe, resources, run, description) else None
