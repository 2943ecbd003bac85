"""A sparse parity-check matrix, and reading one from an alist file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blindrx.arrays import Array

MOST_COLUMNS, _MOST_ONES, _MOST_FILE_BYTES = 2**16, 2**19, 2**24


@dataclass(frozen=True, eq=False)
class CheckMatrix:
    """Check c adds up the bits `columns[starts[c] : starts[c + 1]]`."""

    starts: Array
    columns: Array
    length: int

    @classmethod
    def of(cls, ones: Array, length: int) -> "CheckMatrix":
        """From the rows and columns of its ones. One that is given twice cancels, and empty rows are left out."""
        places, counts = np.unique(ones[0].astype(np.int64) * length + ones[1], return_counts=True)
        rows, columns = np.divmod(places[counts % 2 == 1], length)
        starts = np.flatnonzero(np.diff(rows, prepend=-1, append=-1))
        return cls(starts.astype(np.uint32), columns.astype(np.uint32), length)

    @property
    def checks(self) -> int:
        return len(self.starts) - 1

    def syndromes(self, words: Array) -> Array:
        """Of hard bits along the first axis."""
        return np.asarray(np.bitwise_xor.reduceat(words[self.columns], self.starts[:-1].astype(np.intp)))


def read_alist(path: Path) -> CheckMatrix:
    """MacKay's format: the columns and rows, their largest weights, all weights, and each column's rows from 1 on.

    Lists may be filled up with zeros. A mistake raises a `ValueError`.
    """
    if not path.is_file() or path.stat().st_size > _MOST_FILE_BYTES:
        raise ValueError(f"the `alist` {str(path)!r} must be a file of up to {_MOST_FILE_BYTES >> 20} MiB")
    try:
        numbers = np.array(path.read_text("utf-8-sig").split(), np.int64)
    except (OSError, OverflowError, ValueError):
        raise ValueError(f"the `alist` {str(path)!r} cannot be read as whole numbers") from None
    length, checks = np.append(numbers[:2], [0, 0])[:2].tolist()
    if not 0 < checks < length <= MOST_COLUMNS:
        raise ValueError(f"the `alist` must begin with up to {MOST_COLUMNS:,} columns, and then fewer rows")
    weights, lists = numbers[4 : 4 + length], numbers[4 + length + checks :]
    rows = lists[lists != 0][: weights.sum()] - 1
    if not 0 < len(rows) == weights.sum() <= _MOST_ONES or min(weights.min(), rows.min()) < 0 or rows.max() >= checks:
        raise ValueError(f"the lists of the `alist` must agree with its weights, and hold up to {_MOST_ONES:,} ones")
    return CheckMatrix.of(np.stack([rows, np.repeat(np.arange(length), weights)]), length)
