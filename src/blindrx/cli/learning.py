"""`blindrx dataset`, `train`, `evaluate` and `reproduce`. These need the `train` extra."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blindrx.cli.common import Json, Overwrite, Seed
from blindrx.errors import InputError

if TYPE_CHECKING:
    from blindrx.coding.convolutional.classifier.table import CodeTable
    from blindrx.simulation.code_frames import CodeFrames

dataset = typer.Typer(help="Write a data set as HDF5.", no_args_is_help=True, rich_markup_mode=None)
reproduce = typer.Typer(help="Run a paper's experiments.", no_args_is_help=True, rich_markup_mode=None)

Table = Annotated[Path | None, typer.Option(metavar="FILE", help="A code table in place of the paper's 30 codes.")]
Data = Annotated[Path | None, typer.Option(metavar="FILE", help="A data set. Without one, frames are simulated.")]
FramesPerCell = Annotated[int, typer.Option(min=5, help="Frames for each code and Es/N0, split 80/20.")]
Minutes = Annotated[float | None, typer.Option(min=0, help="Stop after this long. The same command resumes.")]
Folder = Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")]
Budget = Annotated[str, typer.Option(help="smoke (seconds), cpu (up to two hours) or paper (needs a GPU).")]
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


@dataset.command("modulation")
def modulation_dataset(
    file: Annotated[Path, typer.Argument(help="The HDF5 file to write.")],
    frames_per_cell: Annotated[int, typer.Option(min=1, help="Frames for each class and SNR.")] = 100,
    snr: Annotated[list[int] | None, typer.Option(metavar="DB", help="Repeatable. [default: the paper's six]")] = None,
    frame_length: Annotated[int, typer.Option(min=32, max=2**16, help="Samples in a frame.")] = 1024,
    all_classes: Annotated[bool, typer.Option("--all-classes", help="Ours too, after RadioML's 24.")] = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Simulated IQ frames in RadioML's layout."""
    from blindrx.files import refuse_existing
    from blindrx.learning.radioml import PAPER_SNRS_DB, write_simulated
    from blindrx.modulation.table import MODULATIONS, RADIOML_CLASSES

    refuse_existing(file, overwrite)
    classes, snrs_db = MODULATIONS if all_classes else RADIOML_CLASSES, snr or PAPER_SNRS_DB
    write_simulated(
        file, frames_per_cell=frames_per_cell, classes=classes, snrs_db=snrs_db, frame_length=frame_length, seed=seed
    )
    typer.echo(f"Wrote {file}")


@dataset.command("convert")
def convert(
    source: Annotated[Path, typer.Argument(help="RadioML 2016.10a's pickle, or another of its layout.")],
    file: Annotated[Path, typer.Argument(help="The HDF5 file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """RadioML 2016's pickled dictionary as HDF5. Nothing but its arrays is unpickled."""
    from blindrx.files import refuse_existing
    from blindrx.learning.radioml_2016 import convert_pickle

    if file.exists() and source.exists() and file.samefile(source):
        raise InputError(f"{file}: is the input; choose another name")
    refuse_existing(file, overwrite)
    written = convert_pickle(source, file)
    size = f"{len(written.labels):,} frames of {written.frame_length} samples"
    typer.echo(f"Wrote {file}: {size}, in {len(written.classes)} classes")


@dataset.command("subsets")
def subsets(
    file: Annotated[Path, typer.Argument(help="RadioML 2018.01A, or a file of its layout.")],
    out: Folder,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """The modulation paper's subsets: six SNRs, each split 6:2:2."""
    from blindrx.learning.radioml import FrameFile, write_subsets

    typer.echo(f"Wrote {len(write_subsets(FrameFile.open(file), out, seed=seed, overwrite=overwrite))} files to {out}")


def train(
    model: Annotated[str, typer.Argument(help="hmt-net, hct-net, mar-net...; compact, cnn-transformer, resnet...")],
    out: Folder,
    data: Data = None,
    input_kind: Annotated[str | None, typer.Option("--input", help=f"Codes: {_INPUT_HELP} [default: paper]")] = None,
    table: Table = None,
    frames_per_cell: FramesPerCell = 1000,
    frame_length: Annotated[int | None, typer.Option(min=64, help="Modulation: samples in a frame.")] = None,
    init: Annotated[str | None, typer.Option(metavar="MODEL", help="Modulation: fine-tune this model.")] = None,
    epochs: Annotated[int | None, typer.Option(help="[default: the recipe's]")] = None,
    epoch_frames: Annotated[int | None, typer.Option(help="Frames in an epoch. [default: all]")] = None,
    batch_size: Annotated[int | None, typer.Option(help="[default: the recipe's]")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="[default: the recipe's]")] = None,
    schedule: Annotated[str | None, typer.Option(help="plateau, as in the papers, or cosine.")] = None,
    plateau_factor: Annotated[float | None, typer.Option(help="Multiplies the learning rate on a plateau.")] = None,
    plateau_patience: Annotated[int | None, typer.Option(help="Epochs without progress before that.")] = None,
    stop_patience: Annotated[int | None, typer.Option(help="Epochs without progress before stopping.")] = None,
    weight_decay: Annotated[float | None, typer.Option(help="Decoupled, as in AdamW.")] = None,
    gradient_clip: Annotated[float | None, typer.Option(help="The gradient's largest norm, or 0 for any.")] = None,
    augment: Annotated[bool | None, typer.Option(help="Modulation: time reversal and added noise.")] = None,
    mixed_precision: Annotated[bool | None, typer.Option(help="bfloat16, on a GPU only.")] = None,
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
    from blindrx.learning.modulation_training import train_modulation_model
    from blindrx.learning.radioml import FrameFile
    from blindrx.learning.settings import Resources

    chosen = architecture(model)
    given: dict[str, Any] = {
        "epochs": epochs,
        "epoch_frames": epoch_frames,
        "batch_size": batch_size,
        # Fine-tuning takes smaller steps, or it would forget what it starts from.
        "learning_rate": chosen.recipe.learning_rate / 10 if init and learning_rate is None else learning_rate,
        "schedule": schedule,
        "plateau_factor": plateau_factor,
        "plateau_patience": plateau_patience,
        "stop_patience": stop_patience,
        "weight_decay": weight_decay,
        "augment": augment,
        "mixed_precision": mixed_precision,
        "loss_weights": loss_weights,
        "seed": seed,
    }
    recipe = replace(chosen.recipe, **{name: value for name, value in given.items() if value is not None})
    recipe = recipe if gradient_clip is None else replace(recipe, gradient_clip=gradient_clip or None)
    resources = Resources(minutes, devices, nodes)
    if chosen.task == "code":
        _refuse(model, frame_length=frame_length, init=init, augment=augment or None)
        codes = _table(table) if table else None
        task = CodeTask(*(_frames(part, data, codes, frames_per_cell, 0) for part in ("train", "test")))
        kind = input_kind or (dataset_input(data) if data else "paper")
        run = train_code_model(model, task, out, input_kind=kind, recipe=recipe, resources=resources)
    else:
        _refuse(model, input=input_kind, table=table)
        file = FrameFile.open(data) if data else None
        run = train_modulation_model(
            model, out, data=file, frame_length=frame_length, init=init, recipe=recipe, resources=resources
        )
    if run is not None:
        typer.echo(run.summary())


def evaluate(
    model: Annotated[
        str, typer.Argument(help="likelihood, hmt-net, compact, cnn-transformer, or a training run's folder.")
    ],
    data: Data = None,
    table: Table = None,
    frames_per_cell: Annotated[
        int | None, typer.Option(min=5, help="To simulate. [default: 1000 codes, 100 IQ]")
    ] = None,
    part: Annotated[
        str | None,
        typer.Option(help="Modulation: only the train, validation or test part, as `train` splits the file."),
    ] = None,
    verify: Annotated[bool, typer.Option(help="Modulation: check the compact network by likelihood.")] = True,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score a classifier: on the held-out part of a code data set, or on an IQ data set."""
    from blindrx.coding.convolutional.classifier.frames import model_table
    from blindrx.learning import evaluation
    from blindrx.learning.radioml import FrameFile
    from blindrx.networks import load_network
    from blindrx.report.terminal import show_table

    if model == "likelihood" or load_network(model).description["task"] == "code":
        _refuse(model, part=part)
        codes = _table(table) if table else None if data else model_table(model)
        scores = evaluation.score_code_model(model, _frames("test", data, codes, frames_per_cell or 1000, seed))
    elif data:
        _refuse(model, table=table)
        file = FrameFile.open(data)
        scores = evaluation.score_modulation_model(
            model, file, None if part is None else file.part(part), verify=verify
        )
    else:
        _refuse("simulated frames", table=table, part=part)
        scores = evaluation.score_on_simulated(model, frames_per_cell or 100, seed=seed, verify=verify)
    if as_json:
        accuracy = {task: scores.accuracy(task) for task in scores.counts}
        typer.echo(json.dumps({"model": model, "accuracy": accuracy, **scores.to_document()}))
    else:
        show_table(
            f"{model}: accuracy on {data or 'simulated frames'}", scores.summary_rows(), ("SNR, dB", *scores.counts)
        )


@reproduce.command("hmt-net")
def reproduce_hmt_net(out: Folder, budget: Budget = "cpu", minutes: Minutes = None) -> None:
    """Tables 4 to 9 of HMT-Net's paper, and its plots. Finished runs are skipped."""
    from blindrx.learning.experiments import hmt_net

    _conclude(hmt_net.reproduce(budget, out, minutes=minutes, say=typer.echo))


@reproduce.command("cnn-transformer")
def reproduce_cnn_transformer(out: Folder, data: Data = None, budget: Budget = "cpu", minutes: Minutes = None) -> None:
    """Accuracy against SNR and confusion matrices for the modulation paper. Finished runs are skipped."""
    from blindrx.learning.experiments import cnn_transformer

    _conclude(cnn_transformer.reproduce(budget, out, data=data, minutes=minutes, say=typer.echo))


def _conclude(results: Path | None) -> None:
    typer.echo(f"Wrote {results}" if results else "The time is up. Run the same command again to continue.")


def _refuse(model: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {model}")


def _table(path: Path | None) -> "CodeTable":
    from blindrx.coding.convolutional.classifier.table import PAPER_TABLE, CodeTable

    return PAPER_TABLE if path is None else CodeTable.read(path)


def _frames(part: str, data: Path | None, table: "CodeTable | None", frames_per_cell: int, seed: int) -> "CodeFrames":
    from blindrx.learning.code_dataset import read_dataset
    from blindrx.simulation.code_frames import code_frames

    if data is None:
        return code_frames(part, frames_per_cell=frames_per_cell, table=table or _table(None), seed=seed)
    if table is not None:
        raise InputError("a data set carries its own code table; give --data or --table, not both")
    return read_dataset(data, part)
