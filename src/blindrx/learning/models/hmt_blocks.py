"""The blocks of HMT-Net, after sections 3.1.1 to 3.1.3 of its paper. Maps are (N, 64, 8, 8)."""

import torch
from torch import Tensor, nn

CHANNELS = 64
SIDE = 8
_WINDOW = 4
_HEADS = 4
_ATTENTION_WIDTH = 16
_FEED_FORWARD_WIDTH = 32
_DILATIONS = (1, 2, 3, 4)
_DILATED_WIDTH = 24


class Reshape(nn.Module):
    """Gives each frame a shape. `nn.Unflatten` would fix the batch size in the ONNX export."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, frames: Tensor) -> Tensor:
        return frames.reshape(-1, *self.shape)


def convolution(inputs: int, outputs: int, size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs), nn.GELU()
    )


def preprocessing() -> nn.Sequential:
    """Fold 256 numbers into a 16 x 16 image, widen it and pool it."""
    return nn.Sequential(Reshape(1, 2 * SIDE, 2 * SIDE), convolution(1, CHANNELS), nn.MaxPool2d(2))


class ChannelWiseTransformer(nn.Module):
    """CWT: learned positions, four-head attention inside 4 x 4 windows (equations 5 and 6), feed-forward."""

    def __init__(self) -> None:
        super().__init__()
        self.position = nn.Parameter(0.02 * torch.randn(SIDE, SIDE, CHANNELS))
        self.query_key_value = nn.Linear(CHANNELS, 3 * _ATTENTION_WIDTH)
        self.project = nn.Linear(_ATTENTION_WIDTH, CHANNELS)
        self.attention_norm = nn.LayerNorm(CHANNELS)
        # Linear layers over the channels are the paper's 1 x 1 convolutions.
        self.feed_forward = nn.Sequential(
            nn.Linear(CHANNELS, _FEED_FORWARD_WIDTH), nn.GELU(), nn.Linear(_FEED_FORWARD_WIDTH, CHANNELS)
        )
        self.output_norm = nn.LayerNorm(CHANNELS)

    def forward(self, maps: Tensor) -> Tensor:
        x = maps.permute(0, 2, 3, 1) + self.position
        across, width = SIDE // _WINDOW, _ATTENTION_WIDTH // _HEADS
        parts = self.query_key_value(x).reshape(-1, across, _WINDOW, across, _WINDOW, 3, _HEADS, width)
        query, key, value = parts.permute(5, 0, 1, 3, 6, 2, 4, 7).reshape(3, -1, _HEADS, _WINDOW**2, width)
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        attended = attended.reshape(-1, across, across, _HEADS, _WINDOW, _WINDOW, width)
        attended = attended.permute(0, 1, 4, 2, 5, 3, 6).reshape(-1, SIDE, SIDE, _ATTENTION_WIDTH)
        x = self.attention_norm(x + self.project(attended))
        result: Tensor = self.output_norm(x + self.feed_forward(x))
        return result.permute(0, 3, 1, 2)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = x + super().forward(x)  # type: ignore[no-untyped-call]
        return result


def convolutional_transformer() -> Residual:
    """CT: a 3 x 3 convolution and a CWT, bridged by a residual connection."""
    return Residual(convolution(CHANNELS, CHANNELS), ChannelWiseTransformer())


class Branches(nn.ModuleList):
    """Runs its modules side by side and joins their channels."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], dim=1)


class ChannelAttention(nn.Module):
    """Weighs each channel by its global average and maximum (equations 3 and 4). Maps may be 1-D or 2-D."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Linear(channels, channels // 16, bias=False),
            nn.GELU(),
            nn.Linear(channels // 16, channels, bias=False),
        )

    def forward(self, maps: Tensor) -> Tensor:
        axes = tuple(range(2, maps.ndim))
        weights = torch.sigmoid(self.gate(maps.mean(axes)) + self.gate(maps.amax(axes)))
        return maps * weights[(..., *[None] * len(axes))]


class SpatialAttention(nn.Module):
    """Weighs each position by the average and maximum over its channels."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Conv2d(2, 1, 3, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        summary = torch.cat([maps.mean(1, keepdim=True), maps.amax(1, keepdim=True)], dim=1)
        return maps * torch.sigmoid(self.gate(summary))


def dilated_channel_attention() -> Residual:
    """DCA: convolutions at four dilations, fused, then channel and spatial attention."""
    return Residual(
        Branches(nn.Conv2d(CHANNELS, _DILATED_WIDTH, 3, padding=d, dilation=d, bias=False) for d in _DILATIONS),
        nn.GELU(),
        convolution(len(_DILATIONS) * _DILATED_WIDTH, CHANNELS, 1),
        ChannelAttention(CHANNELS),
        SpatialAttention(),
    )
