"""Fit the perceptron that weighs likelihood checks against the compact network's own probabilities.

python -m blindrx.learning.fusion src/blindrx/weights/compact
"""

import sys
from pathlib import Path

import numpy as np
import torch

from blindrx.classifier.frames import unit_frames
from blindrx.classifier.naming import classify_modulation
from blindrx.classifier.verification import FUSION_FORMAT, check_proposals
from blindrx.files import write_json
from blindrx.learning.modulation_data import SimulatedFrames
from blindrx.modulation.table import MODULATIONS

_LENGTHS = (256, 512, 1024, 1024, 1024, 2048)
_BATCH = 500
_HIDDEN = 32


def fit_fusion(folder: Path, *, batches: int = 120, steps: int = 600, seed: int = 0) -> None:
    """Write `fusion.json` beside the model in `folder`. The loss is the cross-entropy of the final answer."""
    rng, source = np.random.default_rng([seed, 3]), SimulatedFrames(MODULATIONS, None)
    parts = []
    for number in range(batches):
        frames, truth = source.draw(_BATCH, _LENGTHS[number % len(_LENGTHS)], rng)
        said = classify_modulation(frames, folder, verify=False)
        # On other transmitters' signals the network errs more than on these, and the checks must then
        # prevail. So a quarter of its answers are shaken.
        said *= np.exp(3 * rng.standard_normal(said.shape) * (rng.random((len(said), 1)) < 0.25)).astype(np.float32)
        said /= said.sum(axis=1, keepdims=True)
        checks = check_proposals(unit_frames(frames), said)
        parts.append((np.log(said + 1e-12), truth, checks.frames + number * _BATCH, checks.columns, checks.features))
    prior, labels, rows, columns, features = (
        torch.from_numpy(np.concatenate(part)) for part in zip(*parts, strict=True)
    )
    checked, rows = torch.unique(rows, return_inverse=True)
    prior, labels = prior[checked], labels[checked]

    torch.manual_seed(seed)
    hidden, output = torch.nn.Linear(features.shape[1], _HIDDEN), torch.nn.Linear(_HIDDEN, 1, bias=False)
    optimizer = torch.optim.AdamW([*hidden.parameters(), *output.parameters()], 0.03, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        logits = prior.index_put((rows, columns), output(torch.tanh(hidden(features)))[:, 0], accumulate=True)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, labels).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
    weights = {"hidden": hidden.weight.T, "bias": hidden.bias, "output": output.weight[0]}
    document = {name: values.detach().double().round(decimals=4).tolist() for name, values in weights.items()}
    write_json(
        folder / "fusion.json", {"format_version": FUSION_FORMAT, "frames": batches * _BATCH, "seed": seed, **document}
    )


if __name__ == "__main__":
    fit_fusion(Path(sys.argv[1]))
