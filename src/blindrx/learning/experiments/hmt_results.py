"""Tables 4 to 9 of HMT-Net's paper, and its plots, from our runs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from scipy import stats

from blindrx.coding.convolutional.classifier.features import INPUTS
from blindrx.coding.convolutional.classifier.table import FRAME_BITS
from blindrx.files import write_text
from blindrx.learning import costs
from blindrx.learning.experiments import hmt_paper as paper
from blindrx.learning.experiments.figures import YARDSTICK, markdown_table, plot_accuracy, plot_confusions
from blindrx.learning.experiments.hmt_plan import BASELINES, REPEATS, Budget
from blindrx.learning.experiments.runs import EFFORT_COLUMNS, effort
from blindrx.learning.models import build_model
from blindrx.learning.scores import Scores

_TASKS = ("rate", "length")


def write_results(budget: Budget, scores: dict[str, Scores], out: Path) -> Path:
    # The paper's HST-Net is two networks, one for each task.
    halves = scores["hst-net"], scores["hst-net-length"]
    both = Scores(halves[0].levels_db, halves[0].classes | halves[1].classes, halves[0].counts | halves[1].counts)
    scores = scores | {"hst-net": both}
    _plot(budget, scores, out)
    write_text(out / "results.md", "\n\n".join(_sections(budget, scores, out)) + "\n")
    return out / "results.md"


def _plot(budget: Budget, scores: dict[str, Scores], out: Path) -> None:
    label = f"{budget.comparison_input} input, {budget.name} budget"
    groups = {
        "multi-task": list(paper.TABLE_4),
        "networks": list(paper.TABLE_7),
        "ablations": [*paper.TABLE_9, "hmt-net"],
    }
    for group, names in groups.items():
        curves = {name: scores[name] for name in (*names, YARDSTICK)}
        plot_accuracy(out / f"{group}.png", curves, f"{group.capitalize()}: {label}", "Es/N0")
    curves = {kind: scores[budget.input_run(kind)] for kind in INPUTS} | {YARDSTICK: scores[YARDSTICK]}
    plot_accuracy(out / "inputs.png", curves, f"HMT-Net on each input: {budget.name} budget", "Es/N0")
    panels = [
        {
            f"{name}, {task}": (scores[name].confusion(task, 0), scores[name].classes[task])
            for name in (*paper.TABLE_4, YARDSTICK)
        }
        for task in _TASKS
    ]
    plot_confusions(out / "confusion.png", panels, f"Answers in % from 0 dB up: {label}")


def _pair(values: tuple[float, ...]) -> str:
    return " / ".join(f"{value:.2f}" for value in values)


def _percent(scores: Scores, lowest_db: float = -np.inf) -> tuple[float, ...]:
    return tuple(100 * scores.accuracy(task, lowest_db) for task in _TASKS)


def _sections(budget: Budget, scores: dict[str, Scores], out: Path) -> Iterator[str]:
    repeats = np.array([_percent(scores[name]) for name in REPEATS])
    # A 95% prediction interval for one more run like the repeats.
    noise = stats.t.ppf(0.975, len(REPEATS) - 1) * repeats.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(REPEATS))

    def ours(name: str) -> list[str]:
        difference = _percent(scores[name]) - repeats.mean(axis=0)
        verdicts = np.where(abs(difference) <= noise, "within noise", np.where(difference > 0, "better", "worse"))
        verdict = " / ".join(dict.fromkeys(verdicts))
        return [_pair(_percent(scores[name])), "" if name == "hmt-net" else verdict]

    columns = ("Paper", "Ours", "Against HMT-Net")
    yield f"# HMT-Net reproduced: `{budget.name}` budget"
    yield (
        f"Written by `blindrx reproduce hmt-net --budget {budget.name}`. Accuracies are in percent, as rate / "
        f"constraint length, on {scores[YARDSTICK].confusion('rate').sum():,} held-out simulated frames. They "
        "cover Es/N0 from -20 to 20 dB unless a column says otherwise."
    )
    yield "## Inputs"
    yield markdown_table(
        ("HMT-Net's input", "From 0 dB up", "All SNRs"),
        [
            ("paper, as published", *map(_pair, paper.TABLE_7["hmt-net"])),
            *(
                (label, _pair(_percent(scores[name], 0)), _pair(_percent(scores[name])))
                for label, name in [
                    *((kind, budget.input_run(kind)) for kind in INPUTS),
                    ("no network: likelihood", YARDSTICK),
                ]
            ),
        ],
    )
    yield "![Accuracy against SNR for each input](inputs.png)"
    yield (
        f"**Our runs in Tables 4 to 9 use the `{budget.comparison_input}` input.** The paper's use the `paper` "
        f"input for up to 60 epochs. HMT-Net from {len(REPEATS)} seeds scored "
        f"{'; '.join(_pair(tuple(row)) for row in repeats)}. A run within {_pair(tuple(noise))} points of their "
        "mean, the 95% prediction interval, is marked as within noise."
    )
    yield "## Table 4: single, combined and multi-task"
    yield markdown_table(("Model", *columns), ([name, _pair(v), *ours(name)] for name, v in paper.TABLE_4.items()))
    yield "![Accuracy against SNR](multi-task.png)\n\n![Confusion matrices](confusion.png)"
    yield "## Table 5: HMT-Net's recall / F1 for each class, from 0 dB up"
    yield markdown_table(("Task", "Class", "Paper", "Ours"), _class_rows(scores["hmt-net"]))
    yield "## Table 6: cost, as paper / ours"
    yield "Times are for 128 frames: the paper's on an RTX 3090 Ti, ours in PyTorch on the CPU."
    yield markdown_table(("Model", "Parameters, thousands", "Multiply-adds, millions", "Time, ms"), _cost_rows())
    yield "## Table 7: other networks"
    yield f"Ours are reconstructions: the paper describes each of these {len(BASELINES)} in one sentence."
    yield markdown_table(
        ("Model", "Paper, from 0 dB up", "Ours, from 0 dB up", *columns),
        (
            [name, _pair(high), _pair(_percent(scores[name], 0)), _pair(whole), *ours(name)]
            for name, (high, whole) in paper.TABLE_7.items()
        ),
    )
    yield "![Accuracy against SNR](networks.png)"
    usual = [_pair(paper.TABLE_4["hmt-net"]), *ours("hmt-net")]
    yield "## Table 8: loss weights"
    fixed = ([f"{w} / {1 - w:.1f}", _pair(v), *ours(f"weights-{w}")] for w, v in paper.TABLE_8.items())
    yield markdown_table(("Weights", *columns), [*fixed, ["moving average", *usual]])
    yield "## Table 9: ablations"
    yield markdown_table(
        ("Model", *columns),
        [*([n, _pair(v), *ours(n)] for n, v in paper.TABLE_9.items()), ["hmt-net", *usual]],
    )
    yield "![Accuracy against SNR](ablations.png)"
    yield "## What each run was given"
    rows = ([name, run.input_kind, run.recipe.schedule, *effort(out, name)] for name, run in budget.runs().items())
    yield markdown_table(("Run", "Input", "Schedule", *EFFORT_COLUMNS), rows)


def _class_rows(scores: Scores) -> Iterator[list[str]]:
    for task, published in paper.TABLE_5.items():
        figures = 100 * np.transpose(scores.recall_and_f1(task, 0))
        for name, values in zip([*scores.classes[task], "mean"], [*figures, figures.mean(axis=0)], strict=True):
            yield [task, name, _pair(published[name]), _pair(tuple(values))]


def _cost_rows() -> Iterator[list[str]]:
    frames = torch.zeros(128, FRAME_BITS)
    for name, published in paper.TABLE_6.items():
        network = build_model(name)
        measured = (
            costs.parameter_count(network) / 1e3,
            costs.multiply_adds(network, frames[:2]) / 1e6,
            costs.inference_seconds(network, frames) * 1e3,
        )
        yield [
            name,
            *(f"{theirs:.1f} / {mine:.1f}" for theirs, mine in zip(published, measured, strict=True)),
        ]
