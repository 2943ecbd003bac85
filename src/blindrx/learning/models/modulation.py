"""The CNN-Transformer of the modulation paper, and two baselines. Frames are (N, 2, length), I then Q."""

from collections.abc import Mapping
from itertools import pairwise

from torch import nn

from blindrx.learning.models.hmt_blocks import Residual
from blindrx.learning.models.hmt_net import Heads
from blindrx.learning.models.transformer import Transformer


class CnnTransformer(nn.Sequential):
    """Section 3.2.1 of the paper. With no encoder layers it is the CNN-only baseline."""

    def __init__(self, classes: Mapping[str, int], length: int, layers: int = 3) -> None:
        convolutions = [
            nn.Sequential(nn.Conv1d(inputs, outputs, 3, padding=1), nn.ReLU())
            for inputs, outputs in pairwise((2, 32, 64, 128))
        ]
        super().__init__(
            *convolutions,
            Transformer(128, length, layers) if layers else nn.Identity(),
            nn.AdaptiveAvgPool1d(1),
            nn.Flatten(),
            Heads({task: nn.Linear(128, count) for task, count in classes.items()}),
        )


class ResNet(nn.Sequential):
    """Stacks of two residual units that each halve the frame, down to 16 positions, then two dense layers."""

    def __init__(self, classes: Mapping[str, int], length: int) -> None:
        def unit() -> Residual:
            return Residual(
                nn.Conv1d(32, 32, 3, padding=1), nn.BatchNorm1d(32), nn.ReLU(), nn.Conv1d(32, 32, 3, padding=1)
            )

        stacks = max(length // 16, 2).bit_length() - 1
        super().__init__(
            *(nn.Sequential(nn.Conv1d(32 if i else 2, 32, 1), unit(), unit(), nn.MaxPool1d(2)) for i in range(stacks)),
            nn.Flatten(),
            nn.Linear(32 * (length >> stacks), 128),
            nn.SELU(),
            nn.Linear(128, 128),
            nn.SELU(),
            Heads({task: nn.Linear(128, count) for task, count in classes.items()}),
        )
