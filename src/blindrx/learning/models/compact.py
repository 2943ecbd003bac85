"""The default modulation network: small, of any frame length, and blind to carrier phase by construction."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from blindrx.learning.models.hmt_blocks import Residual
from blindrx.learning.models.hmt_net import Heads

_CUTOFFS = (0.03, 0.07, 0.11, 0.22)
"""Of the low-pass filters that the learned ones begin as, in cycles per sample."""
_TAPS = 25
_LAGS = (1, 4, 8)
"""At half the sample rate: a quarter of a symbol, one symbol and two."""


class _Products(nn.Module):
    """Learned filters, then each output z times conj(z) a little earlier. A common phase cancels in these."""

    def __init__(self) -> None:
        super().__init__()
        cutoffs, t = torch.tensor(_CUTOFFS)[:, None, None], torch.arange(_TAPS) - _TAPS // 2
        self.filters = nn.Parameter(2 * cutoffs * torch.sinc(2 * cutoffs * t) * torch.hamming_window(_TAPS, False))

    def forward(self, frames: Tensor) -> Tensor:
        i, q = (nn.functional.conv1d(part, self.filters, stride=2) for part in (frames[:, :1], frames[:, 1:]))
        now = slice(max(_LAGS), None)
        products = [torch.sqrt(i[..., now] ** 2 + q[..., now] ** 2 + 1e-4)]
        for lag in _LAGS:
            then = slice(max(_LAGS) - lag, -lag)
            products.append(i[..., now] * i[..., then] + q[..., now] * q[..., then])
            products.append(q[..., now] * i[..., then] - i[..., now] * q[..., then])
        # A height of one lets the convolutions use the faster channels-last layout.
        return torch.cat(products, dim=1)[:, :, None].contiguous(memory_format=torch.channels_last)


class _MeanAndSpread(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        mean = maps.mean((2, 3))
        return torch.cat([mean, torch.sqrt((maps * maps).mean((2, 3)) - mean * mean + 1e-3)], dim=1)


def _layer(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, (1, size), (1, stride), (0, (size - 1) // 2), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class CompactNet(nn.Sequential):
    def __init__(self, classes: Mapping[str, int]) -> None:
        products = len(_CUTOFFS) * (1 + 2 * len(_LAGS))
        super().__init__(
            _Products(),
            nn.BatchNorm2d(products),
            _layer(products, 48, 4, 2),
            _layer(48, 64, 4, 2),
            Residual(_layer(64, 64, 3)),
            _layer(64, 96, 4, 2),
            Residual(_layer(96, 96, 3)),
            _MeanAndSpread(),
            nn.Linear(192, 192),
            nn.BatchNorm1d(192),
            nn.ReLU(),
            Heads({task: nn.Linear(192, count) for task, count in classes.items()}),
        )
