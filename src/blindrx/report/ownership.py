"""Which files in a results folder are ours. No other is ever replaced or removed."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from blindrx.errors import InputError, naming
from blindrx.files import write_json
from blindrx.modulation.table import ANALOGUE
from blindrx.report.documents import RESULT_FORMAT, Document

RESULT, _UNFINISHED = "result.json", ".blindrx-unfinished"
RESULTS_ENDING = ".results"
"""Of the folder for one file of an archive."""
_OUR_NAMES = re.compile(
    r"result\.json|report\.html|events\.jsonl|annotated\.sigmf-(meta|data)"
    r"|(signal-\d+\.)?(symbols\.cf32|(soft|aligned)\.f32|data\.u8|(data|payload)\.bin|frames\.kiss|audio\.wav"
    r"|(bits|rows)\.txt|protocol\.toml)"
)
"""A list in a folder is a file like any other, so it is believed only for names that we use."""
MALFORMED = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError)


def earlier_result(folder: Path) -> Document | None:
    with suppress(*MALFORMED):
        document = json.loads((folder / RESULT).read_bytes())
        if document["format_version"] == RESULT_FORMAT and "file" in document and "error" in document:
            return dict(document)
    return None


@dataclass(frozen=True)
class Destination:
    folder: Path
    sources: Sequence[Path]
    """The inputs, which are never replaced."""
    overwrite: bool

    def check(self, names: Iterable[str] = ()) -> set[str]:
        """Refuse to write `names` over an input or a file of the user's, or over an earlier result unasked.

        Returns the names that earlier runs wrote. What an interrupted run left may always go.
        """
        folder = self.folder
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: is a file, not a folder")
        own, result = _unfinished_files(folder), earlier_result(folder)
        own |= {RESULT, *_listed_files(result)} if result else set()
        wanted = {RESULT, *names}
        for source in self.sources:
            # A link of ours may point at the input, and can be replaced without harm.
            places = (source.resolve(), source.parent.resolve() / source.name)
            if any(place.parent == folder.resolve() and place.name in own | wanted for place in places):
                raise InputError(f"{source}: writing to {folder} would replace this input; choose another folder")
        if result and not self.overwrite:
            raise InputError(
                f"{folder / RESULT}: already exists, for {result['file']}; choose another folder or pass --overwrite"
            )
        for name in sorted(wanted - own):
            if os.path.lexists(folder / name):
                raise InputError(
                    f"{folder / name}: already exists, and no result lists it as its own; "
                    "move it or choose another folder"
                )
        return own

    @contextmanager
    def replacing(self, document: Document, names: Iterable[str]) -> Iterator[None]:
        """Write these files within this. The result lists them and comes last, so a folder that has it is complete."""
        document["files"] = [*names, RESULT]
        folder, earlier = self.folder, self.check(document["files"])
        write_json(folder / _UNFINISHED, sorted({*earlier, *document["files"]}))
        with naming(folder):
            (folder / RESULT).unlink(missing_ok=True)
        yield
        with naming(folder):
            for name in earlier - {*document["files"]}:
                (folder / name).unlink(missing_ok=True)
        write_json(folder / RESULT, document)
        (folder / _UNFINISHED).unlink(missing_ok=True)


def _unfinished_files(folder: Path) -> set[str]:
    with suppress(*MALFORMED):
        return set(filter(_OUR_NAMES.fullmatch, json.loads((folder / _UNFINISHED).read_bytes())))
    return set()


def _listed_files(result: Document) -> set[str]:
    with suppress(*MALFORMED):
        return set(filter(_OUR_NAMES.fullmatch, result["files"] if "files" in result else _implied_files(result)))
    return set()


def _implied_files(result: Document) -> Iterator[str]:
    """The results of 0.1.0 have no list, but their findings say which files were written."""
    parts = (
        {f"signal-{n}.": signal for n, signal in enumerate(result["signals"], 1)}
        if "signals" in result
        else {"": result}
    )
    yield from ("report.html", "annotated.sigmf-meta", "annotated.sigmf-data") * ("signals" in result)
    for prefix, part in parts.items():
        names = ["symbols.cf32", "soft.f32"] if part.get("symbol_rate") else []
        names += ["data.u8", "data.bin"] if part["code"] and part["code"]["generators"] else []
        names += ["frames.kiss"] if part["frames"] else []
        names += ["audio.wav"] if part.get("modulation") in ANALOGUE else []
        yield from (prefix + name for name in names)
