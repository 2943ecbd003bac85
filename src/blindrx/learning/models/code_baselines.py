"""Reconstructions of the four networks that HMT-Net's paper compares with, at about HMT-Net's size.

The paper describes each in a sentence (section 4.2), so these share only their ideas with the originals.
They read the 256 inputs as a sequence, and maps are (N, channels, positions).
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from blindrx.coding.convolutional.classifier.table import FRAME_BITS
from blindrx.learning.models.hmt_blocks import Branches, ChannelAttention, Reshape, Residual
from blindrx.learning.models.hmt_net import Heads
from blindrx.learning.models.transformer import Transformer


def _convolution(inputs: int, outputs: int, size: int = 3, *, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    layer = nn.Conv1d(inputs, outputs, size, stride, dilation * (size // 2), dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm1d(outputs), nn.GELU())


def _stem(channels: int) -> nn.Sequential:
    """From 256 inputs to 64 positions."""
    return nn.Sequential(Reshape(1, FRAME_BITS), _convolution(1, channels, 9, stride=4))


def _summary(channels: int, positions: int, width: int) -> nn.Sequential:
    """Flatten rather than pool: the leading statistics mean something only by their position."""
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * positions, width), nn.GELU())


def _linear_heads(width: int, classes: Mapping[str, int]) -> Heads:
    return Heads({task: nn.Linear(width, count) for task, count in classes.items()})


class MarNet(nn.Sequential):
    """Multi-scale dilated convolutions, channel attention and residual blocks."""

    def __init__(self, classes: Mapping[str, int]) -> None:
        def stage() -> nn.Sequential:
            scales = Branches(_convolution(80, 20, dilation=d) for d in (1, 2, 4, 8))
            return nn.Sequential(
                Residual(scales, _convolution(80, 80), ChannelAttention(80)), _convolution(80, 80, stride=2)
            )

        super().__init__(_stem(80), stage(), stage(), stage(), _summary(80, 8, 320), _linear_heads(320, classes))


class Amscn(nn.Module):
    """A DenseNet, then a Transformer, then two heads of which the first masks the second's features."""

    def __init__(self, classes: Mapping[str, int]) -> None:
        super().__init__()

        def dense_block(inputs: int, outputs: int) -> nn.Sequential:
            layers = (Branches([nn.Identity(), _convolution(inputs + 24 * i, 24)]) for i in range(3))
            return nn.Sequential(*layers, _convolution(inputs + 72, outputs, 1), nn.AvgPool1d(2))

        self.features = nn.Sequential(
            _stem(48), dense_block(48, 64), dense_block(64, 80), Transformer(80, 16, 2), _summary(80, 16, 160)
        )
        self.heads = _linear_heads(160, classes)
        self.mask = nn.Linear(next(iter(classes.values())), 160)

    def forward(self, frames: Tensor) -> dict[str, Tensor]:
        features = self.features(frames)
        (first, first_head), (second, second_head) = self.heads.items()
        logits = first_head(features)
        return {first: logits, second: second_head(features * torch.sigmoid(self.mask(logits.softmax(1))))}


class FfmNet(nn.Sequential):
    """Features at three scales, fused, squeezed through an auto-encoder's bottleneck and expanded again."""

    def __init__(self, classes: Mapping[str, int]) -> None:
        def scale(halvings: int) -> nn.Sequential:
            return nn.Sequential(
                *(_convolution(64, 64, stride=2) for _ in range(halvings)),
                _convolution(64, 64),
                nn.AvgPool1d(4 >> halvings),
            )

        super().__init__(
            _stem(64),
            Branches(map(scale, range(3))),
            _convolution(192, 128),
            _convolution(128, 16, stride=2),
            _convolution(16, 96),
            _summary(96, 8, 288),
            _linear_heads(288, classes),
        )


class _Lstm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layer = nn.LSTM(channels, channels // 2, batch_first=True, bidirectional=True)

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.layer(maps.transpose(1, 2))[0]
        return result.transpose(1, 2)


class ConvLstmTfn(nn.Sequential):
    """Convolutions, a bidirectional LSTM and self-attention."""

    def __init__(self, classes: Mapping[str, int]) -> None:
        super().__init__(
            _stem(64),
            _convolution(64, 96, stride=2),
            _convolution(96, 96, stride=2),
            _Lstm(96),
            Transformer(96, 16, 1),
            _summary(96, 16, 136),
            _linear_heads(136, classes),
        )
