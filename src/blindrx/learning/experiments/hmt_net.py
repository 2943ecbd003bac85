"""Reproduce HMT-Net's paper: train what is not yet trained, score it, and write the results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from blindrx.learning.code_training import CodeTask, train_code_model
from blindrx.learning.evaluation import score_code_model
from blindrx.learning.experiments import hmt_plan
from blindrx.learning.experiments.hmt_results import write_results
from blindrx.learning.experiments.runs import remembered, train_and_score
from blindrx.learning.run_folder import RunFolder
from blindrx.learning.settings import Resources
from blindrx.simulation.code_frames import code_frames


def reproduce(
    budget_name: str, out: Path, *, minutes: float | None = None, say: Callable[[str], None] = print
) -> Path | None:
    """The file of results, or None if the time ran out first. Calling again continues."""
    budget = hmt_plan.budget(budget_name)
    RunFolder(out).claim({"paper": "hmt-net", "budget": budget.name})
    training, held_out = (code_frames(part, frames_per_cell=budget.frames_per_cell) for part in ("train", "test"))
    task = CodeTask(training, held_out.thinned(budget.validation_per_cell))
    score = partial(score_code_model, data=held_out.thinned(budget.test_per_cell))

    def train(run: hmt_plan.Run, folder: Path, resources: Resources) -> None:
        train_code_model(run.model, task, folder, input_kind=run.input_kind, recipe=run.recipe, resources=resources)

    trainers = {name: partial(train, run) for name, run in budget.runs().items()}
    scores = train_and_score(trainers, score, out, Resources(minutes, progress=budget.name != "smoke"), say)
    if scores is None:
        return None
    return write_results(
        budget, scores | {"likelihood": remembered(out, "likelihood", partial(score, "likelihood"))}, out
    )
