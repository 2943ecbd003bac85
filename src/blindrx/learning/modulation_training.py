"""Training a network to name the modulation of frames."""

import zlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn

from blindrx.arrays import Array
from blindrx.classifier.naming import SHORTEST_FRAME
from blindrx.errors import InputError
from blindrx.learning.models import architecture, build_model
from blindrx.learning.modulation_data import SimulatedFrames, StoredFrames, check_simulated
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

    The network takes the file's own classes if they are not all among its usual ones.
    `init` is a shipped model or a run's folder whose weights are the starting point.
    None in the further processes of a DDP run.
    """
    chosen = architecture(model)
    recipe, classes = recipe or chosen.recipe, chosen.classes["modulation"]
    start = None if init is None else RunFolder(model_path(init).parent)
    earlier = {} if start is None else start.read("settings")
    if start is not None:
        if earlier.get("model") != model:
            raise InputError(f"{init}: is not a run of {model}, so it cannot start one")
        classes = tuple(earlier["classes"]["modulation"])
        if frame_length is None and earlier["frame_length"]:
            frame_length = min(earlier["frame_length"], data.frame_length) if data else earlier["frame_length"]
    if data is None:
        check_simulated(init or model, classes)
    elif not data.classes_in() <= set(classes):
        classes = data.classes
    length = frame_length or (data.frame_length if data else 1024)
    if length < chosen.shortest_frame:
        raise InputError(f"{model} needs frames of at least {chosen.shortest_frame} samples, not {length}")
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
        **({"shortest_frame": length} if length < SHORTEST_FRAME and not chosen.fixed_length else {}),
    }
    run = RunFolder(folder)
    initial = start and f"{zlib.crc32(start.model.read_bytes()):08x}"
    run.claim({**description, "data": origin, "init": initial, **asdict(recipe)})
    if run.is_finished:
        return run
    torch.manual_seed(recipe.seed)
    network = build_model(model, classes={"modulation": len(classes)}, frame_length=length)
    if start is not None:
        _start_from(network, load_checkpoint(start.best)["state_dict"], earlier["classes"]["modulation"], classes)
    return run if fit(network, train, held_out.validation(), recipe, resources, run, description) else None


def _start_from(network: nn.Module, weights: dict[str, Tensor], known: Sequence[str], classes: Sequence[str]) -> None:
    """Take over all that still applies: the outputs of classes with the same name, and the first learned positions."""
    state = network.state_dict()
    for name, own in state.items():
        theirs = weights.get(name, own)
        if "modulation" in name.split("."):
            for row, label in enumerate(classes):
                if label in known and theirs.shape[1:] == own.shape[1:]:
                    own[row] = theirs[known.index(label)]
        elif name.endswith(".position"):
            own[: len(theirs)] = theirs[: len(own)]
        elif theirs.shape == own.shape:
            own.copy_(theirs)
