"""An LDPC code as a layer: one of CCSDS's, or the user's own matrix."""

from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.iterative import IterativeCode
from blindrx.coding.layer import BitCount
from blindrx.coding.ldpc import ccsds, decoder
from blindrx.coding.ldpc.encoder import completed
from blindrx.coding.ldpc.matrix import CheckMatrix, read_alist

_KNOWN_LLR = 20


class Ldpc(IterativeCode, frozen=True, tag="LDPC code"):
    """A code of CCSDS by `name`, or the matrix in an `alist` file. Each word begins with its data."""

    kind = "LDPC code"
    name: Literal["", "AR4JA", "C2"] = ""
    alist: str = ""
    data_bits: BitCount = 0
    """Of a matrix, by default its columns less its rows and the shortened bits."""
    rate: Literal["", "1/2", "2/3", "4/5"] = ""
    shortened: BitCount = 0
    """Zeros before the data, which are not sent."""
    punctured: BitCount = 0
    """Bits at the end that are not sent."""

    def __post_init__(self) -> None:
        if bool(self.name) == bool(self.alist) or (self.name and (self.shortened or self.punctured)):
            raise ValueError("an LDPC code needs either a `name`, or an `alist` with any shortened and punctured bits")
        if self.name == "AR4JA" and (not self.rate or self.data_bits not in (1024, 4096, 16384)):
            raise ValueError("AR4JA needs a `rate`, and `data_bits` of 1024, 4096 or 16384")
        if (self.rate and self.name != "AR4JA") or (self.data_bits and self.name == "C2"):
            raise ValueError("only AR4JA has a `rate`, and C2 has no `data_bits`")
        if self.alist and not 0 < self.size < self.length:
            raise ValueError("the `alist` must leave data bits, and more bits than those that are sent")

    @cached_property
    def matrix(self) -> CheckMatrix:
        if self.alist:
            return read_alist(Path(self.alist))
        return ccsds.c2() if self.name == "C2" else ccsds.ar4ja(self.data_bits, self.rate)

    @property
    def size(self) -> int:
        if self.name == "C2":
            return ccsds.C2_DATA_BITS
        return self.data_bits or self.matrix.length - self.matrix.checks - self.shortened

    @property
    def _sent(self) -> slice:
        """Of the matrix's columns."""
        if self.name == "AR4JA":
            return slice(0, self.data_bits + 2 * self.data_bits // ccsds.AR4JA_BLOCKS[self.rate])
        return slice(ccsds.C2_SHORTENED if self.name else self.shortened, self.matrix.length - self.punctured)

    @property
    def length(self) -> int:
        return int(self._sent.stop - self._sent.start) + ccsds.C2_FILL * (self.name == "C2")

    @property
    def label(self) -> str:
        return f"{self.name} LDPC ({self.length},{self.size})".lstrip()

    def word(self, data: Bits) -> Bits:
        return self._as_sent(completed(self.matrix, np.pad(data, (self._sent.start, 0)))[None]).ravel()

    def decode(self, llrs: Array) -> tuple[Array, Array, Array]:
        sent, whole = self._sent, np.zeros((len(llrs), self.matrix.length), np.float32)
        whole[:, : sent.start], whole[:, sent] = _KNOWN_LLR, llrs[:, : sent.stop - sent.start]
        words, solved = decoder.decode(self.matrix, whole)
        return words[:, sent.start :][:, : self.size], self._as_sent(words), solved

    def _as_sent(self, words: Array) -> Array:
        return np.pad(words[:, self._sent], ((0, 0), (0, ccsds.C2_FILL * (self.name == "C2"))))
