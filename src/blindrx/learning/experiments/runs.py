"""Working through a paper's runs, skipping those that are finished."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from blindrx.learning.run_folder import RunFolder
from blindrx.learning.scores import Scores
from blindrx.learning.settings import Resources


def train_and_score(
    trainers: Mapping[str, Callable[[Path, Resources], object]],
    score: Callable[[Path], Scores],
    out: Path,
    resources: Resources,
    say: Callable[[str], None],
) -> dict[str, Scores] | None:
    """Each run's scores, or None if the time ran out first."""
    deadline = None if resources.minutes is None else time.monotonic() + 60 * resources.minutes
    scores = {}
    for number, (name, train) in enumerate(trainers.items(), 1):
        folder = RunFolder(out / "runs" / name)
        say(f"[{number}/{len(trainers)}] {name}" + ": already finished" * folder.is_finished)
        train(folder.path, Resources(deadline and (deadline - time.monotonic()) / 60, progress=resources.progress))
        if not folder.is_finished:
            return None
        scores[name] = remembered(out, name, partial(score, folder.model))
    return scores


def remembered(out: Path, name: str, score: Callable[[], Scores]) -> Scores:
    folder = RunFolder(out / "runs" / name)
    if not folder.read("scores"):
        folder.write("scores", score().to_document())
    return Scores.from_document(folder.read("scores"))


def effort(out: Path, name: str) -> list[str]:
    """What a run was given, as the cells under `EFFORT_COLUMNS`."""
    metrics = RunFolder(out / "runs" / name).read("metrics")
    return [
        f"{metrics['frames']:,}",
        f"{metrics['cpu_seconds'] / 60:.1f}",
        f"{metrics['seconds'] / 60:.1f}",
        metrics["device"],
    ]


EFFORT_COLUMNS = ("Frames seen", "CPU minutes", "Minutes", "Device")
