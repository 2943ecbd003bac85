"""The `blindrx` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import logging
import sys

import typer

from blindrx.cli import learning, receiving, simulating
from blindrx.cli.common import complain
from blindrx.errors import InputError

app = typer.Typer(
    help="A blind radio receiver: from a recording alone to modulation, symbol rate, code and data bits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (simulating.demo, receiving.analyze, receiving.code, simulating.simulate):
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
    logger = logging.getLogger("blindrx")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="blindrx")
    except (InputError, ModuleNotFoundError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name != "blindrx.learning":
            raise
        complain(error)
        sys.exit(2)
