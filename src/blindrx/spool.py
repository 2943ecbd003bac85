"""An array that grows by blocks, and moves to a temporary file when it gets large."""

import mmap
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from blindrx.arrays import Array
from blindrx.errors import naming

MOST_BYTES_IN_MEMORY = 2**24


class Spool:
    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype, self._length = np.dtype(dtype), 0
        self._file = tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY)  # noqa: SIM115 (closed by `array`)

    def __len__(self) -> int:
        return self._length

    def append(self, values: Array) -> None:
        with naming("the temporary folder"):
            self._file.write(np.ascontiguousarray(values, self._dtype).view(np.uint8).data)
        self._length += len(values)

    def array(self) -> Array:
        """Everything so far. Nothing can be added afterwards."""
        with naming("the temporary folder"), self._file as file:
            if self._length * self._dtype.itemsize > MOST_BYTES_IN_MEMORY:
                file.flush()
                return np.memmap(file, self._dtype, "r+", shape=self._length)
            file.seek(0)
            return np.frombuffer(bytearray(file.read()), self._dtype)


def release(array: Array) -> None:
    """Give back the pages of a disk-backed array that have been read, so that memory does not grow with it."""
    mapping: object = array
    while isinstance(mapping, np.ndarray):
        mapping = mapping.base
    if isinstance(mapping, mmap.mmap) and hasattr(mapping, "madvise"):
        mapping.madvise(mmap.MADV_DONTNEED)
