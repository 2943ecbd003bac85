"""The `blindrx` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import logging
import os
import sys

import typer

from blindrx.cli import learning, listening, receiving, simulating
from blindrx.cli.common import complain
from blindrx.errors import InputError
from blindrx.termination import cleaning_up_on_signals

app = typer.Typer(
    help="A blind radio receiver: from a recording alone to modulation, symbol rate, protocol and bytes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    simulating.demo,
    receiving.analyze,
    listening.listen,
    receiving.code,
    receiving.protocols,
    simulating.simulate,
):
    app.command()(command)
app.add_typer(learning.dataset, name="dataset")
app.command()(learning.train)
app.command()(learning.evaluate)
app.add_typer(learning.reproduce, name="reproduce")


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


def main() -> None:
    # The imports' objects live to the end, and searching them for cycles would cost half a second.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)
    # A name that the terminal's encoding lacks is written out, as on the standard error.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logger = logging.getLogger("blindrx")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)
    try:
        with cleaning_up_on_signals():
            app(prog_name="blindrx")
    except OSError as error:
        # Files are named where they are read or written, so an error without a name is the standard output's.
        complain(f"{error.filename or 'standard output'}: {error.strerror or error}")
        if not error.filename:
            # What is still in its buffer would fail again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
    except (InputError, ModuleNotFoundError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name != "blindrx.learning":
            raise
        complain(error)
        sys.exit(2)
