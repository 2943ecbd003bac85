"""What a network costs to run."""

import time

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode


def parameter_count(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def multiply_adds(network: nn.Module, frames: Tensor) -> float:
    """For one frame, in convolutions and matrix products, attention included."""
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.train()(frames)
    return float(counter.get_total_flops() / 2 / len(frames))


@torch.inference_mode()
def inference_seconds(network: nn.Module, frames: Tensor) -> float:
    """The best of three passes over the batch, on the CPU."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        network.eval()(frames)
        times.append(time.perf_counter() - started)
    return min(times)
