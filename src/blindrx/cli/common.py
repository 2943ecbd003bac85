"""Options and output that several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from blindrx import progress
from blindrx.errors import InputError, printable
from blindrx.units import parse_hertz

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on one line, and nothing else.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier run wrote.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the results here.")]
Effort = Annotated[
    int, typer.Option(min=0, max=3, help="0 tries only standard codes; 2 and 3 reach further into noise.")
]
ProtocolName = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="Only this protocol, from the table or a file; or none.")
]
STDIN = Path("-")
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]


def hertz(help: str | None = None, metavar: str = "HZ") -> Any:
    """An option that takes 250k and 2.4M."""

    def parse(text: object) -> float:
        try:
            return parse_hertz(str(text))
        except InputError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(metavar=metavar, help=help, parser=parse)


Bandwidth = Annotated[float | None, hertz("Hint: the signal's width.")]
InputKind = Annotated[str | None, typer.Option("--input", help="Hint: iq, or audio from ssb or fm.")]
SymbolRate = Annotated[float | None, hertz("Hint: within 1%.", "BD")]


def checked_protocol(name: str | None) -> str | Path | None:
    """A file as its path, so that it counts as an input. A mistake in it is reported once, before any work."""
    from blindrx.protocols.known import protocol_file, protocols_called

    if name is None or name == "none":
        return name
    protocols_called(name)
    return path.absolute() if (path := protocol_file(name)) else name


def complain(error: object) -> None:
    typer.echo(f"blindrx: {printable(str(error))}", err=True)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show long work on a terminal. The bar vanishes when the work ends."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)
        with progress.reported_to(lambda what, share: bar.update(task, description=what, completed=share, total=1.001)):
            yield
