"""Options and output that several commands share."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on one line, and nothing else.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier run wrote.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]


def complain(error: object) -> None:
    typer.echo(f"blindrx: {error}", err=True)
