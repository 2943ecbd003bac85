"""Results as short tables for a person to read."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from blindrx.errors import printable
from blindrx.report.documents import Document, label
from blindrx.report.wording import figure, signal_rows
from blindrx.results import Analysis

_ROW = "{:<32} {:>7} {:<10} {:>11} {:>6} {}"


def show_table(title: str, rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    """Every cell is plain text, never markup."""
    table = Table(*header, box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    console.print(Text(printable(title), "bold"), soft_wrap=True)
    if table.row_count:
        console.print(table)


def show_analysis(file: str, analysis: Analysis) -> None:
    notes = [("Note", note) for note in analysis.notes]
    if not analysis.signals:
        show_table(f"{file}: no signal found", notes)
    for number, signal in enumerate(analysis.signals, 1):
        rows = [
            *signal_rows(signal, analysis),
            *(("Note", note) for note in signal.notes),
            *notes * (number == 1),
        ]
        show_table(f"{file}: signal {number} of {len(analysis.signals)}", rows)


def archive_header() -> str:
    return _ROW.format("File", "Signals", "Modulation", "Symbol rate", "Frames", "Protocol or code")


def archive_row(document: Document) -> str:
    """One file on one line, with its first signal."""
    name, signals = printable(label(document)), document["signals"]
    if not signals:
        return f"{name:<32} {'failed' if document['error'] else 'no signal found'}"
    first, code = signals[0], signals[0]["code"]
    rate = (
        "" if first["symbol_rate"] is None else figure(first["symbol_rate"]) + "/sample" * (not document["sample_rate"])
    )
    named = f"{code['rate']} K={code['constraint_length']} {','.join(code['generators'])}" if code else ""
    return _ROW.format(
        name,
        len(signals),
        first["modulation"],
        rate,
        len(first["frames"]) or "",
        printable(first.get("protocol") or named),
    ).rstrip()
