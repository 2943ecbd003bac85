"""The turbo code as a layer."""

from blindrx.arrays import Array, Bits
from blindrx.coding.iterative import IterativeCode
from blindrx.coding.turbo import code, decoder


class Turbo(IterativeCode, frozen=True, tag="turbo code"):
    """The turbo code of CCSDS, with this rate and so many data bits in a word."""

    kind = "turbo code"
    rate: code.Rate
    data_bits: code.DataBits

    @property
    def size(self) -> int:
        return self.data_bits

    @property
    def length(self) -> int:
        return code.word_length(self.data_bits, self.rate)

    @property
    def label(self) -> str:
        return f"turbo code of rate {self.rate}, {self.data_bits} bits"

    def word(self, data: Bits) -> Bits:
        return code.encode(data[None], self.rate).ravel()

    def decode(self, llrs: Array) -> tuple[Array, Array, Array]:
        data, converged = decoder.decode(llrs, self.data_bits, self.rate)
        return data, code.encode(data, self.rate), converged
