"""What turbo and LDPC codes share: long words that are decoded side by side, and the evidence that one is right."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import DoesNotFit, Layer, Packet, agreement, signs
from blindrx.coding.reliability import llr_scale
from blindrx.jit import aligned_zeros

_FEWEST_LANES, _MOST_LANES = 8, 32
"""Words that share a vector."""
_DESIGN_MARGIN_DB = 1.6
"""Above Shannon's limit. These codes work from about 1 dB above it, and a stronger signal does not mind."""
_LARGEST_LLR = 9.0
_MOST_MISSING = 0.1
"""Of a word that the stream ends in, or that the next sync word cuts short."""


class IterativeCode(Layer, frozen=True):
    """A packet begins with one word."""

    @property
    def size(self) -> int:
        """Data bits in a word."""
        raise NotImplementedError

    @property
    def length(self) -> int:
        raise NotImplementedError

    @property
    def check(self) -> str:
        return self.label

    def word(self, data: Bits) -> Bits:
        raise NotImplementedError

    def decode(self, llrs: Array) -> tuple[Array, Array, Array]:
        """For each row of log-likelihood ratios: the data, its word, and whether the decoder converged."""
        raise NotImplementedError

    def encode(self, bits: Bits) -> Array:
        if len(bits) != self.size:
            raise DoesNotFit
        return self.word(bits)

    def undo(self, packets: Sequence[Packet]) -> list[Packet]:
        """The evidence is the word's likelihood over that of random signs, less a bit for each bit of data."""
        whole, results = [packet for packet in packets if self._holds_a_word(packet)], []
        for batch in (whole[first : first + _MOST_LANES] for first in range(0, len(whole), _MOST_LANES)):
            soft = np.zeros((len(batch), self.length), np.float32)
            for row, packet in zip(soft, batch, strict=True):
                row[: len(packet.soft)] = packet.soft[: self.length]
            llrs = design_llrs(soft, self.size / self.length)
            data, words, converged = self.decode(llrs)
            for index in np.flatnonzero(converged).tolist():
                if (evidence := float(agreement(llrs[index] * signs(words[index])).sum()) - self.size) > 0:
                    stride = batch[index].stride * self.length / self.size
                    results.append(
                        batch[index].after(self, signs(data[index]), evidence, extent="known", stride=stride)
                    )
        return results

    def _holds_a_word(self, packet: Packet) -> bool:
        if packet.extent != "open":
            return len(packet.soft) == self.length
        room = min(len(packet.soft), (packet.next_origin - packet.position) / packet.stride)
        return room >= (1 - _MOST_MISSING) * self.length


def design_llrs(soft: Array, rate: float) -> Array:
    """Each row of soft bits at any scale, as log-likelihood ratios near the weakest signal that a code can use."""
    magnitudes = np.abs(soft)
    present = np.maximum(np.count_nonzero(soft, axis=-1, keepdims=True), 1).astype(np.float32)
    # Clicks would set the scale.
    usual = magnitudes.sum(axis=-1, keepdims=True) / present + np.float32(1e-30)
    unit = np.clip(soft / usual, -4, 4)
    power = np.square(unit).sum(axis=-1, keepdims=True) / present + np.float32(1e-30)
    scale = llr_scale(10 * math.log10((4**rate - 1) / 2) + _DESIGN_MARGIN_DB)
    return np.asarray(np.clip(unit * (scale / np.sqrt(power)), -_LARGEST_LLR, _LARGEST_LLR))


def lanes_for(words: Array) -> int:
    """The kernels take this as an argument: a loop of a known, short length would be unrolled, and not vectorised."""
    return _MOST_LANES if len(words) > _FEWEST_LANES else _FEWEST_LANES


def in_lanes(llrs: Array) -> Iterator[tuple[slice, Array]]:
    """Batches of rows as odds, P(1) / P(0), with the rows as the last axis. Spare lanes repeat the first."""
    odds = aligned_zeros((llrs.shape[1], lanes := lanes_for(llrs)), np.float32)
    for first in range(0, len(llrs), lanes):
        batch = np.exp(-llrs[first : first + lanes]).T
        odds[:, : batch.shape[1]], odds[:, batch.shape[1] :] = batch, batch[:, :1]
        yield slice(first, first + batch.shape[1]), odds
