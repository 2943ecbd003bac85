"""The networks, by name. Each maps a batch of frames to a dict of logits, one entry for each task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from torch import nn

from blindrx.coding.convolutional.classifier.table import PAPER_TABLE
from blindrx.errors import InputError
from blindrx.learning.models.code_baselines import Amscn, ConvLstmTfn, FfmNet, MarNet
from blindrx.learning.models.compact import CompactNet
from blindrx.learning.models.hmt_net import HctNet, HmtNet
from blindrx.learning.models.modulation import CnnTransformer, ResNet
from blindrx.learning.settings import COMPACT_RECIPE, TRANSFORMER_RECIPE, Recipe
from blindrx.modulation.table import MODULATIONS, NOISE, RADIOML_CLASSES


@dataclass(frozen=True)
class Architecture:
    build: Callable[..., nn.Module]
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=lambda: PAPER_TABLE.classes)
    """Each task's usual classes."""
    recipe: Recipe = field(default_factory=Recipe)
    fixed_length: bool = False
    """Whether it is built for one frame length."""
    shortest_frame: int = 2

    @property
    def task(self) -> str:
        return "modulation" if "modulation" in self.classes else "code"


_RADIOML = {"modulation": RADIOML_CLASSES}
MODELS = {
    "hmt-net": Architecture(HmtNet),
    "hst-net": Architecture(HmtNet, {"rate": PAPER_TABLE.classes["rate"]}),
    "hst-net-length": Architecture(HmtNet, {"length": PAPER_TABLE.classes["length"]}),
    "hct-net": Architecture(HctNet),
    "hmt-net-no-dca": Architecture(partial(HmtNet, without="dca")),
    "hmt-net-no-ct": Architecture(partial(HmtNet, without="ct")),
    "hmt-net-no-cwt": Architecture(partial(HmtNet, without="cwt")),
    "mar-net": Architecture(MarNet),
    "amscn": Architecture(Amscn),
    "ffmnet": Architecture(FfmNet),
    "convlstm-tfn": Architecture(ConvLstmTfn),
    "cnn-transformer": Architecture(CnnTransformer, _RADIOML, TRANSFORMER_RECIPE, fixed_length=True),
    "cnn": Architecture(partial(CnnTransformer, layers=0), _RADIOML, TRANSFORMER_RECIPE, fixed_length=True),
    "resnet": Architecture(ResNet, _RADIOML, TRANSFORMER_RECIPE, fixed_length=True),
    "compact": Architecture(CompactNet, {"modulation": (*MODULATIONS, NOISE)}, COMPACT_RECIPE, shortest_frame=64),
}


def architecture(name: str) -> Architecture:
    if name not in MODELS:
        raise InputError(f"unknown model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name]


def build_model(name: str, *, classes: Mapping[str, int] | None = None, frame_length: int = 1024) -> nn.Module:
    """An untrained network, by default as in its paper. `classes` gives each task's number of classes."""
    chosen = architecture(name)
    counts = {task: classes[task] if classes else len(names) for task, names in chosen.classes.items()}
    return chosen.build(counts, frame_length) if chosen.fixed_length else chosen.build(counts)
