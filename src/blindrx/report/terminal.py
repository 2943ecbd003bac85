"""Results as short tables for a person to read."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from blindrx.errors import printable
from blindrx.report.advice import Run, Step, next_steps
from blindrx.report.documents import Document, label
from blindrx.report.overview import SURVEY_HEADER, protocol_or_code, survey_rows
from blindrx.report.wording import figure, link_rows, measured_rows, signal_code_rows
from blindrx.results import Analysis

_ROW = "{:<32} {:>7} {:<10} {:>11} {:>6} {}"


def show_table(title: str, rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    """Every cell is plain text, never markup."""
    table = Table(*header, box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell), overflow="fold") for cell in row))
    console = Console()
    console.print(Text(printable(title), "bold"), soft_wrap=True)
    if table.row_count:
        console.print(table)


def show_analysis(analysis: Analysis, document: Document, run: Run, details: bool) -> None:
    """Several signals get the survey table, and their details only on request."""
    notes, count = [("Note", note) for note in analysis.notes], len(analysis.signals)
    if not count:
        show_table(f"{run.file}: no signal found", notes)
    if count > 1:
        _show_survey(f"{run.file}: {count} signals", document)
    if count > 1 and not details:
        show_table("Pass --details for each one's layers and bytes, and what to try next.", notes)
        return
    for number, signal in enumerate(analysis.signals, 1):
        rows = [*measured_rows(signal, analysis), *signal_code_rows(signal, analysis)]
        rows += [*link_rows(signal), *(("Note", note) for note in signal.notes), *notes * (number == 1)]
        show_table(f"{run.file}: signal {number} of {count}", rows)
        _show_steps(next_steps(analysis, number, run))


def _show_survey(title: str, document: Document) -> None:
    """Columns are as wide as their cells. A table that is cut or wrapped to fit would hide figures."""
    rows = [SURVEY_HEADER, *survey_rows(document)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    show_table(title, ())
    for row in rows:
        print(printable(" " + "  ".join(map(str.ljust, row, widths)).rstrip()))


def _show_steps(steps: Sequence[Step]) -> None:
    """Commands stay on one line, so that they can be copied."""
    if steps:
        show_table("Try next", ())
    for text, command in steps:
        print(f" {text}" + (f"\n   {command}" if command else ""))


def archive_header() -> str:
    return _ROW.format("File", "Signals", "Modulation", "Symbol rate", "Frames", "Protocol or code")


def archive_row(document: Document) -> str:
    """One file on one line, with its first signal."""
    name, signals = printable(label(document)), document["signals"]
    if not signals:
        return f"{name:<32} {'failed' if document['error'] else 'no signal found'}"
    first = signals[0]
    rate = (
        "" if first["symbol_rate"] is None else figure(first["symbol_rate"]) + "/sample" * (not document["sample_rate"])
    )
    return _ROW.format(
        name,
        len(signals),
        first["modulation"],
        rate,
        len(first["frames"]) or "",
        printable(protocol_or_code(first)),
    ).rstrip()
