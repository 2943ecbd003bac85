"""HMT-Net as in Table 1 of its paper, and the variants of sections 4.1 and 4.5."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from blindrx.learning.models import hmt_blocks as blocks

_HIDDEN = 256


def _stack(names: str, without: str | None) -> list[nn.Module]:
    makers = {
        "ct": blocks.convolutional_transformer,
        "dca": blocks.dilated_channel_attention,
        "cwt": blocks.ChannelWiseTransformer,
    }
    return [makers[name]() for name in names.split() if name != without]


def _trunk(without: str | None = None) -> nn.Sequential:
    return nn.Sequential(blocks.preprocessing(), *_stack("ct dca ct dca", without))


def _branch(without: str | None = None) -> nn.Sequential:
    """A task's own layers, up to its last hidden features."""
    return nn.Sequential(
        *_stack("ct cwt", without),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(blocks.CHANNELS, _HIDDEN),
        nn.GELU(),
    )


class Heads(nn.ModuleDict):
    """Gives every task's module the same input."""

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {task: head(features) for task, head in self.items()}


class HmtNet(nn.Sequential):
    """A shared trunk and a branch for each task. With one task it is HST-Net.

    `without` leaves out every block of one kind: "dca", "ct" or "cwt". The CWT inside a CT is part of the CT.
    """

    def __init__(self, classes: Mapping[str, int], without: str | None = None) -> None:
        branches = {task: nn.Sequential(_branch(without), nn.Linear(_HIDDEN, count)) for task, count in classes.items()}
        super().__init__(_trunk(without), Heads(branches))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class HctNet(nn.Sequential):
    """One HST-Net for each task, whose last hidden features are joined before the classifiers."""

    def __init__(self, classes: Mapping[str, int]) -> None:
        super().__init__(
            blocks.Branches(nn.Sequential(_trunk(), _branch()) for _ in classes),
            Heads({task: nn.Linear(len(classes) * _HIDDEN, count) for task, count in classes.items()}),
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
