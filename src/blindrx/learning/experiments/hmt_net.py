"""Reproduce HMT-Net's paper: train what is not yet trained, score it, and write the results."""

import time
from collections.abc import Callable
from pathlib import Path

from blindrx.learning.code_training import CodeTask, train_code_model
from blindrx.learning.experiments import hmt_plan
from blindrx.learning.experiments.hmt_results import write_results
from blindrx.learning.run_folder import RunFolder
from blindrx.learning.scores import Scores, evaluate_code_model
from blindrx.learning.settings import Resources
from blindrx.simulation.code_frames import CodeFrames, code_frames


def reproduce(
    budget_name: str, out: Path, *, minutes: float | None = None, say: Callable[[str], None] = print
) -> Path | None:
    """The file of results, or None if the time ran out first. Calling again continues."""
    budget = hmt_plan.budget(budget_name)
    RunFolder(out).claim({"paper": "hmt-net", "budget": budget.name})
    deadline = None if minutes is None else time.monotonic() + 60 * minutes
    held_out = code_frames("test", frames_per_cell=budget.frames_per_cell)
    test = held_out.thinned(budget.test_per_cell)
    task = CodeTask(
        code_frames("train", frames_per_cell=budget.frames_per_cell),
        held_out.thinned(budget.validation_per_cell),
    )
    scores = {"likelihood": _scored(RunFolder(out / "runs" / "likelihood"), "likelihood", test)}
    runs = budget.runs()
    for number, (name, run) in enumerate(runs.items(), 1):
        folder = RunFolder(out / "runs" / name)
        say(f"[{number}/{len(runs)}] {name}" + ": already finished" * folder.is_finished)
        left = Resources(deadline and (deadline - time.monotonic()) / 60, progress=budget.name != "smoke")
        train_code_model(run.model, task, folder.path, input_kind=run.input_kind, recipe=run.recipe, resources=left)
        if not folder.is_finished:
            return None
        scores[name] = _scored(folder, folder.model, test)
    return write_results(budget, scores, out)


def _scored(folder: RunFolder, model: str | Path, test: CodeFrames) -> Scores:
    if not folder.read("scores"):
        folder.write("scores", evaluate_code_model(model, test).to_document())
    return Scores.from_document(folder.read("scores"))
