"""The networks, by name. Each maps a batch of frames to a dict of logits, one entry for each task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from torch import nn

from blindrx.coding.classifier.table import PAPER_TABLE
from blindrx.errors import InputError
from blindrx.learning.models.code_baselines import Amscn, ConvLstmTfn, FfmNet, MarNet
from blindrx.learning.models.hmt_net import HctNet, HmtNet


@dataclass(frozen=True)
class Architecture:
    build: Callable[[Mapping[str, int]], nn.Module]
    heads: tuple[str, ...] = ("rate", "length")


MODELS = {
    "hmt-net": Architecture(HmtNet),
    "hst-net": Architecture(HmtNet, ("rate",)),
    "hst-net-length": Architecture(HmtNet, ("length",)),
    "hct-net": Architecture(HctNet),
    "hmt-net-no-dca": Architecture(partial(HmtNet, without="dca")),
    "hmt-net-no-ct": Architecture(partial(HmtNet, without="ct")),
    "hmt-net-no-cwt": Architecture(partial(HmtNet, without="cwt")),
    "mar-net": Architecture(MarNet),
    "amscn": Architecture(Amscn),
    "ffmnet": Architecture(FfmNet),
    "convlstm-tfn": Architecture(ConvLstmTfn),
}


def architecture(name: str) -> Architecture:
    if name not in MODELS:
        raise InputError(f"unknown model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name]


def build_model(name: str, *, classes: Mapping[str, int] | None = None) -> nn.Module:
    """An untrained network. `classes` gives each task's number of classes; the default is the paper's."""
    chosen = architecture(name)
    classes = classes or {task: len(names) for task, names in PAPER_TABLE.classes.items()}
    return chosen.build({head: classes[head] for head in chosen.heads})
