"""`blindrx analyze` and `blindrx code`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from blindrx.cli.common import Json, Overwrite, complain
from blindrx.errors import InputError

Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the bits and result.json here.")]
Effort = Annotated[int, typer.Option(min=0, max=3, help="0 tries only standard codes; 2 and 3 reach further into noise.")]
Systematic = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Read the code as recursive systematic, with output N as its data.")
]
_MODEL_HELP = "Also ask a frame classifier for rate and length: hmt-net, likelihood, or a training run's folder."


def analyze(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="WAV (audio or IQ) or cf32 recordings.")],
    sample_rate: Annotated[float | None, typer.Option(metavar="HZ", help="Needed for cf32; overrides a WAV's.")] = None,
    model: Annotated[str, typer.Option("--model", metavar="MODEL", help="A training run that proposes modulations.")] = "compact",
    code_model: Annotated[str | None, typer.Option(metavar="MODEL", help=_MODEL_HELP)] = None,
    effort: Effort = 1,
    systematic: Systematic = None,
    as_json: Json = False,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the signals in recordings, name their modulation, symbol rate and code, and decode them."""
    from blindrx import analysis
    from blindrx.report import documents, folder, terminal
    from blindrx.results import Analysis

    failed = False
    for file, target in zip(files, _folders(files, out), strict=True):
        try:
            if target:
                folder.check_folder(target, file, overwrite)
            result = analysis.analyze(
                file, sample_rate, model=model, code_model=code_model, effort=effort, systematic=systematic and systematic - 1
            )
            document = documents.file_document(str(file), documents.analysis_document(result))
            if target:
                folder.write_results(target, document, folder.analysis_arrays(result))
        except InputError as error:
            complain(error)
            failed, result = True, Analysis((), None)
            document = documents.file_document(str(file), documents.analysis_document(result), str(error))
        if as_json:
            typer.echo(json.dumps(document))
        elif not document["error"]:
            terminal.show_analysis(str(file), result, effort)
    raise typer.Exit(2 if failed else 0)


def code(
    file: Annotated[Path, typer.Argument(help="Soft bits (.f32, .s8, .s, .u8), or one bit per byte (.u8).")],
    model: Annotated[str | None, typer.Option("--model", metavar="MODEL", help=_MODEL_HELP)] = None,
    effort: Effort = 1,
    systematic: Systematic = None,
    as_json: Json = False,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Identify the convolutional code in a file of soft or hard bits, and decode it."""
    from blindrx.coding.classifier.stream import classify_stream
    from blindrx.coding.identify import identify_code
    from blindrx.recording.soft_bits import read_soft_bits
    from blindrx.report import documents, folder, terminal

    try:
        if out:
            folder.check_folder(out, file, overwrite)
        soft_bits = read_soft_bits(file)
        code_class = None if model is None else classify_stream(soft_bits, model)
        match = identify_code(soft_bits, effort=effort)
        if match and systematic:
            match = match.as_systematic(systematic - 1)
        document = documents.file_document(str(file), documents.code_document(match, code_class))
        if out:
            folder.write_results(out, document, folder.code_arrays(match))
    except InputError as error:
        if as_json:
            typer.echo(json.dumps(documents.file_document(str(file), documents.code_document(None, None), str(error))))
        raise
    if as_json:
        typer.echo(json.dumps(document))
    else:
        terminal.show_code(str(file), match, code_class, effort)


def _folders(files: list[Path], out: Path | None) -> list[Path | None]:
    """One file's results go into `out`. Several get a folder each, numbered where their names clash."""
    if out is None or len(files) == 1:
        return [out] * len(files)
    names = [file.name.casefold() for file in files]
    return [
        out / (f"{file.name}.results" if names.count(name) == 1 else f"{file.name}.{number}.results")
        for number, (file, name) in enumerate(zip(files, names, strict=True), 1)
    ]
