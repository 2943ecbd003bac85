"""Train the receiver's decision on simulated scenes, and print how reliable its probabilities are.

python -m blindrx.learning.decision SCENES [EXAMPLES.jsonl]

So many scenes, and an eighth more without symbols, are simulated on all cores unless the file has them already.
One in ten is held out.
"""

import json
import multiprocessing
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from rich.progress import track

from blindrx.arrays import Array
from blindrx.learning.decision_data import Example, examples
from blindrx.recognition import decision
from blindrx.recognition.evidence import as_matrix
from blindrx.recognition.thresholds import SETTLED

_MEMBERS, _WIDTHS = 4, (96, 48, 64)
_EPOCHS, _BATCH, _RATE, _DECAY = 14, 64, 4e-3, 0.4
_NOISE, _DROPPED = 0.15, 0.04
"""Real signals differ from simulated ones, so no measurement may be needed exactly, or alone."""
_HINTED = 0.15
"""The share of examples that come again with the candidates of one class alone, as a hint leaves them."""


class _Sets(NamedTuple):
    """Examples, padded to one number of candidates."""

    inputs: torch.Tensor
    averages: torch.Tensor
    present: torch.Tensor
    right: torch.Tensor


def _batches(chosen: Sequence[Example], scaling: decision.Scaling, rng: np.random.Generator) -> list[_Sets]:
    """Of examples with about as many candidates."""
    sets = []
    for example in chosen:
        keys, right, scaled = np.array(example["keys"]), np.array(example["right"]), scaling(example["measurements"])
        hinted = [keys[:, decision.CLASS] == keys[min(rng.geometric(0.3), len(keys)) - 1, decision.CLASS]]
        for kept in [np.ones(len(keys), bool), *hinted * (rng.random() < _HINTED)]:
            averages, compared = decision.relations(keys[kept])
            sets.append((np.hstack([scaled[kept], compared]), averages, right[kept]))
    sets.sort(key=lambda one: len(one[2]) + 4 * rng.random())
    batches = []
    for start in range(0, len(sets), _BATCH):
        part = sets[start : start + _BATCH]
        spare = [max(len(right) for *_, right in part) - len(right) for *_, right in part]
        padded = [
            (
                np.pad(x, ((0, n), (0, 0))),
                np.pad(a, ((0, 0), (0, n), (0, n))),
                np.pad(r | True, (0, n)),
                np.pad(r, (0, n)),
            )
            for (x, a, r), n in zip(part, spare, strict=True)
        ]
        batches.append(_Sets(*(torch.from_numpy(np.stack(column)) for column in zip(*padded, strict=True))))
    return batches


def _loss(layers: Sequence[torch.Tensor], batch: _Sets, inputs: torch.Tensor) -> torch.Tensor:
    """-log of the probability of all the right candidates together, or of none where none is right."""
    logits = decision.scores(layers, inputs, batch.averages).masked_fill(~batch.present, -1e4)
    logits = torch.nn.functional.pad(logits, (0, 1))
    right = torch.cat([batch.right, ~batch.right.any(dim=1, keepdim=True)], dim=1)
    return (logits.logsumexp(dim=1) - logits.masked_fill(~right, -1e4).logsumexp(dim=1)).mean()


def _fit_member(batches: Sequence[_Sets], seed: int) -> list[Array]:
    torch.manual_seed(seed)
    features, kinds, (first, second, mixed) = batches[0].inputs.shape[-1], batches[0].averages.shape[1], _WIDTHS
    shapes = [(features, first), (1, first), (first, second), (1, second), (kinds, second, mixed), (second, mixed)]
    shapes += [(1, mixed), (mixed, 1), (features, 1)]
    layers = [
        (torch.randn(shape) * (shape[-2] > 1) / (3 * np.prod(shape[:-1])) ** 0.5).requires_grad_() for shape in shapes
    ]
    optimizer = torch.optim.AdamW(layers, _RATE, weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=_EPOCHS * len(batches), pct_start=0.1)
    for _ in range(_EPOCHS):
        for index in torch.randperm(len(batches)).tolist():
            inputs = batches[index].inputs
            # The same for all of an example's candidates, so that what tells them apart stays.
            shared = (len(inputs), 1, features)
            inputs = (inputs + _NOISE * torch.randn(shared) * (inputs != 0)) * (torch.rand(shared) > _DROPPED)
            optimizer.zero_grad()
            _loss(layers, batches[index], inputs).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            schedule.step()
    return [layer.detach().numpy() for layer in layers]


def fit_decision(training: Sequence[Example], path: Path) -> None:
    """An ensemble, whose members disagree on what is unlike anything that they saw."""
    measurements = [one for example in training for one in example["measurements"]]
    names = sorted({name for one in measurements for name in one})
    matrix = as_matrix(measurements, names)
    # A measurement that is only there or not is scaled as if it were 0 otherwise.
    flags = np.nanmin(matrix, axis=0) == np.nanmax(matrix, axis=0)
    least, most = np.nanquantile(matrix, [1e-3, 1 - 1e-3], axis=0)
    mean, spread = np.where(flags, 0, np.nanmean(matrix, axis=0)), np.where(flags, 0.5, np.nanstd(matrix, axis=0))
    scaling = decision.Scaling(names, np.array([least, most, mean, spread], np.float32))
    batches = _batches(training, scaling, np.random.default_rng(0))
    members = [_fit_member(batches, seed) for seed in range(_MEMBERS)]
    layers = {f"layer {i}": np.stack(layer).astype(np.float16) for i, layer in enumerate(zip(*members, strict=True))}
    np.savez_compressed(path, allow_pickle=False, names=np.array(names), limits=scaling.limits, **layers)
    decision.load_model.cache_clear()


def outcomes(held_out: Sequence[Example]) -> dict[object, tuple[Example, int, float]]:
    """For each scene, the stage at which the receiver stops, its likeliest candidate, and that answer's probability."""
    final: dict[object, tuple[Example, int, float]] = {}
    for example in held_out:
        if example["seed"] not in final or final[example["seed"]][2] < SETTLED:
            members, probability = decision.ranked(example["measurements"], np.array(example["keys"]))[0]
            final[example["seed"]] = example, members[0], probability
    return final


def reliability_table(held_out: Sequence[Example]) -> str:
    said, right = np.array([(p, example["right"][best]) for example, best, p in outcomes(held_out).values()]).T
    lines = ["| Confidence | Answers | Mean confidence | Right |", "|---|---|---|---|"]
    for low, high in ((0, 0.2), (0.2, 0.5), (0.5, 0.8), (0.8, 0.95), (0.95, 1)):
        chosen = (said > low) & (said <= high)
        lines.append(f"| {low} to {high} | {chosen.sum():,} | {said[chosen].mean():.1%} | {right[chosen].mean():.1%} |")
    return "\n".join(lines)


def main(scenes: int, store: Path) -> None:
    found = [json.loads(line) for line in store.read_text().splitlines()] if store.exists() else []
    seeds = sorted({*range(-scenes // 8, scenes)} - {example["seed"] for example in found})
    with multiprocessing.get_context("spawn").Pool() as pool, store.open("a") as file:
        for batch in track(pool.imap_unordered(examples, seeds), "Simulating", len(seeds)):
            file.writelines(json.dumps(example) + "\n" for example in batch)
            found += batch
    found.sort(key=lambda example: (example["seed"], example["stage"]))
    fit_decision([example for example in found if example["seed"] % 10], decision.WEIGHTS)
    print(reliability_table([example for example in found if not example["seed"] % 10]))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2] if sys.argv[2:] else "decision-examples.jsonl"))
