"""Weights for the losses of several tasks: equations 7 to 12 of HMT-Net's paper."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class LossWeights(nn.Module):
    """Gives more weight to the task whose loss has fallen least. The weights take no gradient."""

    baseline: Tensor
    weights: Tensor

    def __init__(self, tasks: int, fixed: Sequence[float] | None = None) -> None:
        super().__init__()
        self.adaptive = fixed is None
        self.register_buffer("baseline", torch.zeros(tasks))
        self.register_buffer("weights", torch.tensor(fixed or [1 / tasks] * tasks, dtype=torch.float32))

    @torch.no_grad()
    def forward(self, losses: Tensor) -> Tensor:
        """Update the weights from this step's losses, and return them."""
        if self.adaptive:
            self.baseline = torch.where(self.baseline > 0, self.baseline, losses)  # (7)
            ratios = (losses / self.baseline.clamp(min=1e-12)).clamp(0.1, 10.0)  # (8), (9)
            shares = ratios / (ratios.sum() + 1e-6)  # (10)
            self.weights = 0.8 * self.weights + 0.2 * shares  # (11)
        return self.weights
