"""Files of soft or hard bits."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.coding.reliability import as_soft_bits
from blindrx.errors import InputError, naming
from blindrx.recording.formats import load_npy

_TYPES = {"f32": "<f4", "s8": "i1", "u8": "u1", "packed": "u1"}
_ALIASES = {"s": "s8", "bin": "packed", "txt": "text", "csv": "text", "tsv": "text"}
_FORMATS = (*_TYPES, "text", "npy")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)


def read_soft_bits(path: Path, format: str | None = None) -> SoftBits:
    """Floats and signed bytes are positive for 0. Unsigned bytes are bits, or offset binary with 255 for 1."""
    with naming(path):
        if not path.stat().st_size:
            raise InputError("the file is empty")
        name = (format or path.suffix[1:]).lower()
        kind = _ALIASES.get(name, name)
        if kind not in _FORMATS:
            raise InputError(f"the format is not known; pass --format with one of {', '.join(_FORMATS)}")
        if kind in _TYPES:
            values = np.fromfile(path, _TYPES[kind])
        else:
            values = (
                _parsed(normalize("NFKC", path.read_text("utf-8-sig"))) if kind == "text" else load_npy(path).squeeze()
            )
        # A .bin file of nothing but 0 and 1 is what GNU Radio writes for unpacked bits.
        if kind == "packed" and (format or values.max() > 1):
            values = np.unpackbits(values)
        soft = as_soft_bits(values)
        if not np.isfinite(soft).any():
            raise InputError("holds no finite value")
    if values.dtype == np.uint8 and values.max() > 1:
        return np.asarray(np.float32(127.5) - values)
    return np.asarray(1 - 2 * soft) if ((values == 0) | (values == 1)).all() and values.dtype.kind == "f" else soft


def _parsed(text: str) -> Array:
    """Numbers in a column or in rows, or a string of binary digits. Lines of words may come first."""
    # A comma separates numbers, unless semicolons or tabs already do.
    separators = r"[\s;\"'\[\]]+" if re.search(r"[;\t]", text) and not re.search(r"\d\.\d", text) else r"[\s;,\"'\[\]]+"
    rows = [
        (number, fields)
        for number, line in enumerate(text.replace("\N{MINUS SIGN}", "-").splitlines(), 1)
        if (fields := [field for field in re.split(separators, line.partition("#")[0]) if field])
    ]
    first = next((i for i, (_, fields) in enumerate(rows) if all(map(_NUMBER.fullmatch, fields[:64]))), len(rows))
    for number, fields in rows[:first]:
        if len(fields) > 8 and sum(bool(_NUMBER.fullmatch(field)) for field in fields) > len(fields) / 2:
            raise InputError(f"line {number} mixes words and numbers")
    rows = rows[first:]
    words = [field for _, fields in rows for field in fields]
    if not words:
        raise InputError("has no line of numbers alone; keep just the column of soft bits")
    if not set("".join(words)) - {"0", "1"}:
        return np.frombuffer("".join(words).encode(), np.uint8) - ord("0")
    try:
        values = np.array([word.replace(",", ".") for word in words], np.float64)
    except ValueError:
        number, word = next((n, field) for n, fields in rows for field in fields if not _NUMBER.fullmatch(field))
        raise InputError(f"line {number}: {word[:20]!r} is not a number") from None
    _refuse_tables(rows, values, text)
    return values


def _refuse_tables(rows: list[tuple[int, list[str]]], values: Array, text: str) -> None:
    width = len(rows[0][1])
    if width == 1 or len(rows) < 8:
        return
    if re.search(r"\d,\d", text) and "." not in text and (values[1::2] >= 0).all() and values.min() < 0:
        raise InputError(f"line {rows[0][0]}: the comma may be a decimal mark or a separator; save with decimal points")
    if len(values) == width * len(rows) and (np.diff(values.reshape(-1, width), axis=0) > 0).all(axis=0).any():
        raise InputError(f"has {width} columns, of which one only counts upwards; keep just the column of soft bits")
