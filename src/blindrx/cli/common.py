"""Options and output that several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from blindrx import progress
from blindrx.errors import printable

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on one line, and nothing else.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier run wrote.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]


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
