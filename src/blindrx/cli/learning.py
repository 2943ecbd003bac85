"""`blindrx dataset`, `train`, `evaluate` and `reproduce`. These need the `train` extra."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blindrx.cli.common import Json, Overwrite, Seed
from blindrx.errors import InputError

if TYPE_CHECKING:
    from blindrx.coding.classifier.table import CodeTable
    from blindrx.simulation.code_frames import CodeFrames

dataset = typer.Typer(help="Write a data set as HDF5.", no_args_is_help=True, rich_markup_mode=None)
reproduce = typer.Typer(help="Run a paper's experiments.", no_args_is_help=True, rich_markup_mode=None)

Table = Annotated[Path | None, typer.Option(metavar="FILE", help="A code table in place of the paper's 30 codes.")]
Data = Annotated[Path | None, typer.Option(metavar="FILE", help="A data set. Without one, frames are simulated.")]
FramesPerCell = Annotated[int, typer.Option(min=5, help="Frames for each code and Es/N0, split 80/20.")]
Minutes = Annotated[float | None, typer.Option(min=0, help="Stop after this long. The same command resumes.")]
Folder = Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")]
_INPUT_HELP = "raw, paper (26 statistics, then soft bits) or syndrome."


@dataset.command("code")
def code_dataset(
    file: Annotated[Path, typer.Argument(help="The HDF5 file to write.")],
    input_kind: Annotated[str, typer.Option("--input", help=_INPUT_HELP)] = "paper",
    frames_per_cell: FramesPerCell = 1000,
    table: Table = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Frames of soft bits by the protocol of HMT-Net's paper."""
    from blindrx.files import refuse_existing
    from blindrx.learning.code_dataset import write_dataset

    refuse_existing(file, overwrite)
    write_dataset(file, input_kind=input_kind, frames_per_cell=frames_per_cell, table=_table(table), seed=seed)
    typer.echo(f"Wrote {file}")


def train(
    model: Annotated[str, typer.Argument(help="hmt-net, hst-net, hct-net, mar-net...")],
    out: Folder,
    input_kind: Annotated[str | None, typer.Option("--input", help=f"{_INPUT_HELP} [default: paper]")] = None,
    data: Data = None,
    table: Table = None,
    frames_per_cell: FramesPerCell = 1000,
    epochs: Annotated[int | None, typer.Option(help="[default: the paper's]")] = None,
    epoch_frames: Annotated[int | None, typer.Option(help="Frames in an epoch. [default: all]")] = None,
    batch_size: Annotated[int | None, typer.Option(help="[default: the paper's]")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="[default: the paper's]")] = None,
    schedule: Annotated[str | None, typer.Option(help="plateau, as in the paper, or cosine.")] = None,
    loss_weights: Annotated[tuple[float, float] | None, typer.Option(help="Fixed, for rate and length.")] = None,
    seed: Seed = 0,
    minutes: Minutes = None,
    devices: Annotated[int, typer.Option(min=1, help="Processes on each machine, joined by DDP.")] = 1,
    nodes: Annotated[int, typer.Option(min=1, help="Machines.")] = 1,
) -> None:
    """Train a network, on a GPU if there is one. Run it again to resume."""
    from dataclasses import replace

    from blindrx.learning.code_dataset import dataset_input
    from blindrx.learning.code_training import CodeTask, train_code_model
    from blindrx.learning.models import architecture
    from blindrx.learning.settings import Recipe, Resources

    architecture(model)
    given = {
        "epochs": epochs,
        "epoch_frames": epoch_frames,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "schedule": schedule,
        "loss_weights": loss_weights,
    }
    recipe = replace(Recipe(seed=seed), **{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    task = CodeTask(
        *(_frames(part, data, _table(table) if table else None, frames_per_cell, 0) for part in ("train", "test"))
    )
    kind = input_kind or (dataset_input(data) if data else "paper")
    run = train_code_model(
        model, task, out, input_kind=kind, recipe=recipe, resources=Resources(minutes, devices, nodes)
    )
    if run is not None:
        typer.echo(run.summary())


def evaluate(
    model: Annotated[str, typer.Argument(help="likelihood, hmt-net, or a training run's folder.")],
    data: Data = None,
    table: Table = None,
    frames_per_cell: FramesPerCell = 1000,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score a classifier on the held-out part of a data set."""
    from blindrx.coding.classifier.frames import model_table
    from blindrx.learning.scores import evaluate_code_model
    from blindrx.report.terminal import show_table

    codes = _table(table) if table else None if data else model_table(model)
    scores = evaluate_code_model(model, _frames("test", data, codes, frames_per_cell, seed))
    if as_json:
        accuracy = {task: scores.accuracy(task) for task in scores.counts}
        typer.echo(json.dumps({"model": model, "accuracy": accuracy, **scores.to_document()}))
    else:
        show_table(f"{model}: accuracy", scores.summary_rows(), ("SNR, dB", *scores.counts))


@reproduce.command("hmt-net")
def reproduce_hmt_net(
    out: Folder,
    budget: Annotated[str, typer.Option(help="smoke (seconds), cpu (an hour or two) or paper (needs a GPU).")] = "cpu",
    minutes: Minutes = None,
) -> None:
    """Tables 4 to 9 of HMT-Net's paper, and its plots. Finished runs are skipped."""
    from blindrx.learning.experiments import hmt_net

    results = hmt_net.reproduce(budget, out, minutes=minutes, say=typer.echo)
    typer.echo(f"Wrote {results}" if results else "The time is up. Run the same command again to continue.")


def _table(path: Path | None) -> "CodeTable":
    from blindrx.coding.classifier.table import PAPER_TABLE, CodeTable

    return PAPER_TABLE if path is None else CodeTable.read(path)


def _frames(part: str, data: Path | None, table: "CodeTable | None", frames_per_cell: int, seed: int) -> "CodeFrames":
    from blindrx.learning.code_dataset import read_dataset
    from blindrx.simulation.code_frames import code_frames

    if data is None:
        return code_frames(part, frames_per_cell=frames_per_cell, table=table or _table(None), seed=seed)
    if table is not None:
        raise InputError("a data set carries its own code table; give --data or --table, not both")
    return read_dataset(data, part)
