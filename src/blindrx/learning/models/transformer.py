"""A Transformer encoder over the positions of a 1-D feature map."""

import torch
from torch import Tensor, nn


class Transformer(nn.Module):
    """Learned positions, then four-head layers with a feed-forward twice as wide. (N, channels, positions)."""

    def __init__(self, channels: int, positions: int, layers: int) -> None:
        super().__init__()
        self.position = nn.Parameter(0.02 * torch.randn(positions, channels))
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(channels, 4, 2 * channels, dropout=0.0, batch_first=True)
                for _ in range(layers)
            )
        )

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.layers(maps.transpose(1, 2) + self.position)
        return result.transpose(1, 2)
