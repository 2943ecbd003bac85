"""`blindrx analyze`, `blindrx code` and `blindrx protocols`."""

import json
import math
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from blindrx.cli.common import (
    STDIN,
    Bandwidth,
    Effort,
    InputKind,
    Json,
    Out,
    Overwrite,
    ProtocolName,
    SymbolRate,
    checked_protocol,
    complain,
    hertz,
    progress_bar,
)
from blindrx.errors import InputError, naming
from blindrx.termination import temporary

Systematic = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Read the code as recursive systematic, with output N as its data."),
]
_MODEL_HELP = "Also ask a frame classifier for rate and length: hmt-net, likelihood, or a training run's folder."


def analyze(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Recordings, folders of them, or - for a pipe.")
    ],
    sample_rate: Annotated[float | None, hertz("Such as 250k or 2.4M. Overrides the file's metadata and name.")] = None,
    center_frequency: Annotated[float | None, hertz("Overrides the file's metadata and name.")] = None,
    format: Annotated[str | None, typer.Option(help="Of raw samples: cf32, cf64, cs16, cs8, cu8, rf32, rs16.")] = None,
    channel: Annotated[int | None, typer.Option(min=1, help="Use only this channel of the file.")] = None,
    recording: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one of a SigMF archive.")] = None,
    start: Annotated[float | None, typer.Option(metavar="SECONDS", help="Hint: where to begin.")] = None,
    duration: Annotated[float | None, typer.Option(metavar="SECONDS", help="Hint: how much to analyse.")] = None,
    frequency: Annotated[float | None, hertz("Hint: the signal's offset in the recording.")] = None,
    bandwidth: Bandwidth = None,
    input_kind: InputKind = None,
    modulation: Annotated[str | None, typer.Option(help="Hint: BPSK, 2FSK, 16QAM, FM...")] = None,
    symbol_rate: SymbolRate = None,
    code: Annotated[str | None, typer.Option(help="Hint: such as 171,133:1101, or none.")] = None,
    protocol: ProtocolName = None,
    model: Annotated[
        str, typer.Option("--model", metavar="MODEL", help="A run that proposes modulations.")
    ] = "compact",
    code_model: Annotated[str | None, typer.Option(metavar="MODEL", help=_MODEL_HELP)] = None,
    effort: Effort = 1,
    systematic: Systematic = None,
    details: Annotated[bool, typer.Option("--details", help="Show each of several signals in full.")] = False,
    as_json: Json = False,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes for many files. [default: all cores]")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use this Dask cluster.")] = None,
) -> None:
    """Find the signals in recordings, name their modulation, symbol rate and code, and decode them."""
    from blindrx import archive
    from blindrx.report import terminal

    given = {
        "sample_rate": sample_rate,
        "center_frequency": center_frequency,
        "format": format,
        "channel": channel and channel - 1,
        "recording": recording,
        "start": start,
        "duration": duration,
        "frequency": frequency,
        "bandwidth": bandwidth,
        "input_kind": input_kind,
        "modulation": modulation,
        "symbol_rate": symbol_rate,
        "code": code,
        "protocol": checked_protocol(protocol),
        "model": model,
        "code_model": code_model,
        "effort": effort,
        "systematic": systematic and systematic - 1,
    }
    options = {name: value for name, value in given.items() if value is not None}
    alone = len(files) == 1 and not files[0].is_dir() and not scheduler
    if alone and len(archive.recordings_to_run(files[0], options)) == 1:
        with _as_file(files[0], _bytes_wanted(options)) as path:
            job = archive.Job(str(files[0]), path, out, options, overwrite, temporary=path != files[0])
            try:
                with progress_bar():
                    document, analysis = job.run()
            except InputError as error:
                _fail(job.failure(error), as_json)
            typer.echo(json.dumps(document)) if as_json else terminal.show_analysis(
                analysis, document, job.request, details
            )
        return
    jobs, failed = archive.plan_jobs(files, out, options, overwrite), []
    if not as_json:
        typer.echo(terminal.archive_header())
    with closing(archive.run_jobs(jobs, workers=workers, scheduler=scheduler)) as documents:
        for document in documents:
            typer.echo(json.dumps(document) if as_json else terminal.archive_row(document))
            if document["error"]:
                complain(document["error"])
                failed.append(document)
    if out:
        from blindrx.report.index import write_index

        with naming(out):
            write_index(out, failed)
    raise typer.Exit(2 if failed else 0)


def code(
    file: Annotated[
        Path, typer.Argument(help="Soft or hard bits: .f32, .s8, .soft, .u8, .bin, .txt, .csv, .npy, or -.")
    ],
    format: Annotated[str | None, typer.Option(help="f32, s8, soft, u8, packed, text or npy.")] = None,
    protocol: ProtocolName = None,
    model: Annotated[str | None, typer.Option("--model", metavar="MODEL", help=_MODEL_HELP)] = None,
    effort: Effort = 1,
    systematic: Systematic = None,
    as_json: Json = False,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Work out the code and protocol of a file of soft or hard bits, and decode its frames."""
    from blindrx.coding.convolutional.classifier.stream import classify_stream
    from blindrx.coding.convolutional.search.plan import describe_search
    from blindrx.protocols.chain import decode_link
    from blindrx.protocols.inference.streams import describe_inference
    from blindrx.protocols.link import Link
    from blindrx.protocols.request import Request
    from blindrx.protocols.soft_stream import SoftStream
    from blindrx.recording.soft_bits import read_soft_bits
    from blindrx.report import documents, folder, ownership, terminal, wording

    with _as_file(file) as path:
        try:
            given = checked_protocol(protocol)
            request = Request.of(given, None, effort, systematic and systematic - 1)
            destination = out and ownership.Destination(
                out, [path, given] if isinstance(given, Path) else [path], overwrite
            )
            if destination:
                destination.check()
            soft_bits = read_soft_bits(path, format)
            code_class = None if model is None else classify_stream(soft_bits, model)
            link = decode_link(SoftStream.of(soft_bits), request)
            document = documents.file_document(str(file), documents.link_document(link, code_class))
            if destination:
                folder.write_link(destination, document, link)
        except InputError as error:
            message = str(error).replace(str(path), str(file))
            _fail(documents.file_document(str(file), documents.link_document(Link(), None), message), as_json)
    if as_json:
        typer.echo(json.dumps(document))
    else:
        searched = describe_search(request.codes, request.effort), describe_inference(request.inference)
        rows = [*wording.code_rows(link, code_class, *searched), *wording.link_rows(link)]
        rows += (("Would help", advice) for advice in link.advice)
        terminal.show_table(str(file), [*rows, *(("Note", note) for note in link.notes)])


def protocols(name: Annotated[str | None, typer.Argument(help="Print this one as a file to edit.")] = None) -> None:
    """List the known protocols, or print one."""
    from blindrx.protocols.known import protocols_called, table
    from blindrx.report.terminal import show_table

    if name is not None:
        first, *others = protocols_called(name)
        typer.echo(first.text, nl=False)
        if others:
            complain(f"this is {first.name}; there is also {', '.join(str(other.name) for other in others)}")
        return
    rows = ((str(one.name), "frames" if one.has_checks else "packets", one.source) for one in table())
    show_table("Known protocols", rows, ("Name", "Gives", "Source"))


def _fail(document: dict[str, Any], as_json: bool) -> NoReturn:
    if as_json:
        typer.echo(json.dumps(document))
    raise InputError(document["error"])


def _bytes_wanted(options: dict[str, Any]) -> float:
    """Of a pipe with raw samples, which may never end."""
    from blindrx.recording.raw import datatype_of, sample_bytes

    with suppress(KeyError, InputError):
        samples = (options.get("start", 0) + options["duration"]) * options["sample_rate"]
        if 0 < samples < math.inf:
            return int(math.ceil(samples) * sample_bytes(datatype_of(options["format"])))
    return math.inf


@contextmanager
def _as_file(given: Path, limit: float = math.inf) -> Iterator[Path]:
    """A pipe is kept in a temporary file, because samples are read more than once. It is read up to `limit` bytes."""
    if given != STDIN and not given.is_fifo():
        yield given
        return
    with temporary(Path(tempfile.mkdtemp())) as folder:
        path = folder / "piped"
        with naming(given), path.open("wb") as file, sys.stdin.buffer if given == STDIN else given.open("rb") as pipe:
            while data := pipe.read(int(min(limit - file.tell(), 2**20))):
                file.write(data)
        yield path
