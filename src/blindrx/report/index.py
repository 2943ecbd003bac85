"""A page and a spreadsheet of all the signals in a folder of results."""

import csv
import hashlib
import io
import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from blindrx.errors import printable
from blindrx.files import atomic, write_json
from blindrx.report.documents import RESULT_FORMAT, Document, label
from blindrx.report.overview import SURVEY_HEADER, counts, protocol_or_code, survey_rows
from blindrx.report.ownership import MALFORMED, RESULT, RESULTS_ENDING, earlier_result
from blindrx.report.templates import render

_WRITTEN = ".blindrx-index"
"""Holds the digests of the two files, so that one that the user has made or edited is left alone."""
_MEASURES = ("start", "duration", "frequency", "bandwidth", "modulation", "confidence", "symbol_rate", "esn0_db")
_OF_FILE = ("file", "recording", "sample_rate", "center_frequency", "start_time")
_COLUMNS = (
    *_OF_FILE,
    "signal",
    *_MEASURES,
    "protocol_or_code",
    "frames",
    "rows",
    "packets",
    "results",
    "error",
    "format_version",
)


class _Entry(NamedTuple):
    name: str
    link: str | None
    error: str | None
    rows: list[tuple[str, ...]]
    records: list[Document]


def write_index(out: Path, failures: Iterable[Document]) -> None:
    """Of every result under `out`, from this run or an earlier one, and of the files that failed in this one."""
    entries = sorted([*_stored(out), *(_entry(one, None) for one in failures)], key=lambda entry: entry.name)
    table = io.StringIO()
    writer = csv.DictWriter(table, _COLUMNS, extrasaction="ignore")
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in one.items()} for entry in entries for one in entry.records)
    page = render("index", title=out.resolve().name, header=SURVEY_HEADER, entries=entries)
    known: dict[str, list[str]] = {}
    with suppress(*MALFORMED):
        known = {name: [*digests] for name, digests in json.loads((out / _WRITTEN).read_bytes()).items()}
    # Without the mark at its start, spreadsheets take UTF-8 for the local encoding.
    for name, content in (("index.html", page.encode()), ("signals.csv", table.getvalue().encode("utf-8-sig"))):
        path = out / name
        before = _digest(path.read_bytes()) if path.is_file() else ""
        if os.path.lexists(path) and before not in known.get(name, ()):
            logging.getLogger("blindrx").warning("%s: not replaced, since it is not as blindrx wrote it", path)
            continue
        known[name] = [*filter(None, [before]), _digest(content)]
        write_json(out / _WRITTEN, known)
        with atomic(path) as partial:
            partial.write_bytes(content)


def _stored(out: Path) -> Iterator[_Entry]:
    for path in out.rglob(f"*{RESULTS_ENDING}/{RESULT}"):
        with suppress(*MALFORMED):
            if document := earlier_result(path.parent):
                yield _entry(document, path.parent.relative_to(out))


def _entry(document: Document, folder: Path | None) -> _Entry:
    shared = {key: document.get(key) for key in (*_OF_FILE, "error")}
    shared |= {"results": folder and folder.as_posix(), "format_version": RESULT_FORMAT}
    records = [
        shared
        | {key: signal[key] for key in _MEASURES}
        | {f"{noun}s": count for noun, count in counts(signal).items()}
        | {"signal": number, "protocol_or_code": protocol_or_code(signal)}
        for number, signal in enumerate(document["signals"], 1)
    ]
    link = f"./{quote(os.fsencode(folder.as_posix()))}/report.html" if folder else None
    return _Entry(label(document), link, document["error"], survey_rows(document), records or [shared])


def _cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula, and takes an apostrophe to mean text."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
