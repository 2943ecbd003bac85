"""Reproduce the CNN-Transformer paper, with the two baselines that it lacks and our default beside it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from blindrx.classifier.naming import DEFAULT_MODEL
from blindrx.errors import InputError
from blindrx.files import write_text
from blindrx.learning.evaluation import score_modulation_model
from blindrx.learning.experiments.figures import markdown_table, plot_accuracy, plot_confusions_by_level
from blindrx.learning.experiments.runs import EFFORT_COLUMNS, effort, remembered, train_and_score
from blindrx.learning.modulation_training import train_modulation_model
from blindrx.learning.radioml import PAPER_SNRS_DB, FrameFile, write_simulated
from blindrx.learning.run_folder import RunFolder
from blindrx.learning.scores import Scores
from blindrx.learning.settings import TRANSFORMER_RECIPE, Recipe, Resources

_MODELS = ("cnn-transformer", "cnn", "resnet")
PUBLISHED = {10: "over 85", 20: "over 90", 30: "over 90"}
_TASK = "modulation"


@dataclass(frozen=True)
class Budget:
    frames_per_cell: int
    """To simulate when no data is given, and the most that are scored for each class and SNR, times five."""
    frame_length: int
    recipe: Recipe


BUDGETS = {
    "smoke": Budget(5, 64, replace(TRANSFORMER_RECIPE, epochs=1, epoch_frames=128)),
    # The paper's learning rate would barely move the weights in so few steps.
    "cpu": Budget(
        250, 128, replace(TRANSFORMER_RECIPE, epochs=4, epoch_frames=21_600, learning_rate=1e-3, schedule="cosine")
    ),
    "paper": Budget(4096, 1024, TRANSFORMER_RECIPE),
}


def reproduce(
    budget_name: str,
    out: Path,
    *,
    data: Path | None = None,
    minutes: float | None = None,
    say: Callable[[str], None] = print,
) -> Path | None:
    """The file of results, or None if the time ran out first. Without `data`, frames are simulated."""
    if budget_name not in BUDGETS:
        raise InputError(f"unknown budget {budget_name!r}; choose from {', '.join(BUDGETS)}")
    budget, simulated = BUDGETS[budget_name], out / "runs" / "simulated.hdf5"
    given = None if data is None else FrameFile.open(data)
    RunFolder(out).claim({"paper": "cnn-transformer", "budget": budget_name, "data": data and data.name})
    if given is None and not simulated.exists():
        write_simulated(simulated, frames_per_cell=budget.frames_per_cell)
    file = given or FrameFile.open(simulated)
    parts = file.split(PAPER_SNRS_DB)
    most = budget.frames_per_cell * len(PAPER_SNRS_DB) * len(file.classes) // 5
    parts |= {part: parts[part][:: max(len(parts[part]) // most, 1)] for part in ("validation", "test")}
    score = partial(score_modulation_model, data=file, rows=parts["test"])

    def train(model: str, folder: Path, resources: Resources) -> None:
        train_modulation_model(
            model,
            folder,
            data=file,
            parts=parts,
            frame_length=budget.frame_length,
            recipe=budget.recipe,
            resources=resources,
        )

    trainers = {model: partial(train, model) for model in _MODELS}
    scores = train_and_score(trainers, score, out, Resources(minutes, progress=budget_name != "smoke"), say)
    if scores is None:
        return None
    for name, verify in {"default, network alone": False, "default": True}.items():
        scores[name] = remembered(
            out, name.replace(", ", "-").replace(" ", "-"), partial(score, DEFAULT_MODEL, verify=verify)
        )
    source = "simulated frames" if file.simulated else "frames of the given file"
    _plot(scores, out, f"{source}, {budget_name} budget")
    write_text(out / "results.md", "\n\n".join(_sections(budget_name, scores, out, source)) + "\n")
    return out / "results.md"


def _plot(scores: dict[str, Scores], out: Path, label: str) -> None:
    plot_accuracy(out / "accuracy.png", scores, f"Modulation: {label}", "SNR label")
    for name in (_MODELS[0], "default"):
        plot_confusions_by_level(out / f"confusion-{name}.png", scores[name], _TASK, f"{name}, answers in %: {label}")


def _sections(budget_name: str, scores: dict[str, Scores], out: Path, source: str) -> Iterator[str]:
    budget, first = BUDGETS[budget_name], scores[_MODELS[0]]
    yield f"# CNN-Transformer reproduced: `{budget_name}` budget"
    yield (
        f"Written by `blindrx reproduce cnn-transformer --budget {budget_name}`. Accuracies are in percent, on the "
        f"same {first.confusion(_TASK).sum():,} held-out {source}. The three trained networks take "
        f"{budget.frame_length} samples at a time, and average over up to eight windows of a frame. They start at a "
        f"learning rate of {budget.recipe.learning_rate:g} on a {budget.recipe.schedule} schedule. The default is the "
        "shipped model, which was trained on simulated frames only."
    )
    rows = [[name, *(f"{100 * value:.1f}" for value in own.accuracy_by_level(_TASK))] for name, own in scores.items()]
    published = ["paper, on RadioML", *(PUBLISHED.get(level, "") for level in first.levels_db)]
    yield markdown_table(("Model", *(f"{level:g} dB" for level in first.levels_db)), [published, *rows])
    yield "![Accuracy against SNR](accuracy.png)"
    yield "![Confusion matrices of the CNN-Transformer](confusion-cnn-transformer.png)"
    yield "![Confusion matrices of the default](confusion-default.png)"
    yield "## What each run was given"
    yield markdown_table(("Run", *EFFORT_COLUMNS), ([model, *effort(out, model)] for model in _MODELS))
