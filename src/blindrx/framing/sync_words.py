"""Sync words, found by soft correlation."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from blindrx.arrays import Array, Bits
from blindrx.coding.layer import (
    Binary,
    BitCount,
    DoesNotFit,
    Hex,
    Layer,
    Message,
    Packet,
    Size,
    agreement,
    bits_of,
    calibrated,
    signs,
)
from blindrx.framing.line_codes import inverted_by
from blindrx.framing.windows import as_word, near, remembered, windows

_SCREEN_CHANCE = 2**-11
"""The share of random places whose hard bits are close enough to be scored."""
_LEAST_EVIDENCE = 8
"""Lets through four confident errors in 32 bits, and more where they are weak."""
_MOST_HITS = 2**14
_LONG_WORD, _TRUSTS = 64, np.array([1, 0.5, 0.25], np.float32)
"""Long words come with codes that work where a quarter of the bits are wrong, so their bits may be trusted less."""
PLAUSIBLE = -2
"""Net evidence from which a packet counts as probably real."""


class Hits(NamedTuple):
    """Places where a word was found, in order."""

    starts: Array
    inverted: Array
    evidence: Array
    """Net of all the places in the stream."""
    exact: Array


class SyncWord(Layer, frozen=True, tag="sync word"):
    """Each packet follows this word, which is found either way up."""

    kind = "sync word"
    transforms = False
    word: Hex = ""
    """With neither this nor `bits`, any word behind a preamble is tried."""
    bits: Binary = ""
    """The word in binary, if it is not a whole number of hex digits."""
    preamble: Hex = ""
    """What is sent before the word. It adds evidence, and need not be received."""
    period: BitCount = 0
    """From one word to the next, if packets follow each other without a gap."""
    longest: Size = 4096
    """The most bits that a packet can have."""
    spacing: Annotated[int, Meta(ge=1, le=1024)] = 1
    """Of the word's bits, if it is spread over the packet."""
    inside: bool = False
    """Whether the packet begins with the word, not after it."""
    before: Annotated[int, Meta(ge=0, le=1024)] = 0
    """Bits of the packet that are sent before the word."""
    mirror: Annotated[Binary, Meta(min_length=1)] = "1"
    """The bits that the opposite polarity inverts in a symbol: "10" for 4FSK. Words then begin on symbols."""

    def __post_init__(self) -> None:
        if (self.word and self.bits) or not (8 <= len(self.pattern) <= 256 or self.is_any):
            raise ValueError("a sync word needs 8 to 256 bits, as either `word` or `bits`")
        if (self.spacing > 1 and not self.inside) or (self.inside and self.before):
            raise ValueError("a word with a `spacing` must be `inside` its packet, and then nothing comes `before` it")

    @property
    def is_any(self) -> bool:
        return not (self.word or self.bits)

    @property
    def label(self) -> str:
        digits = self.word or self.bits
        return f"sync word {digits}" if 0 < len(digits) <= 32 else "sync word"

    @property
    def reach(self) -> int:
        return self.before + 4 * len(self.preamble)

    @cached_property
    def pattern(self) -> Bits:
        return bits_of(self.word) if self.word else bits_of(self.bits, 2)

    @cached_property
    def _forms(self) -> Array:
        """The signs of the preamble's last 64 bits and of the word, upright and inverted."""
        lead = bits_of(self.preamble[-16:]) if self.spacing == 1 else self.pattern[:0]
        upright = signs(np.concatenate([lead, self.pattern]))
        return np.stack([upright, inverted_by(upright, self.mirror, len(lead))])

    @cached_property
    def _screen(self) -> tuple[Array, int]:
        """For each 64 bits from the end: both forms and their mask. And the most errors in all of them."""
        size = len(self.pattern)
        volumes = accumulate(math.comb(size, errors) for errors in range(size))
        limit = max(sum(volume <= _SCREEN_CHANCE * 2**size for volume in volumes) - 1, 0)
        forms = np.vstack([self._forms[:, -size:] < 0, np.ones(size, bool)])
        return np.array([[as_word(form[:stop]) for form in forms] for stop in range(size, 0, -64)]), limit

    def _screened(self, words: Array) -> Array:
        """The starts whose hard bits are close to either form."""
        (parts, limit), span = self._screen, (len(self.pattern) - 1) * self.spacing
        if len(parts) == 1:
            return near(words[span:], parts[0, 0], parts[0, 1], parts[0, 2], limit)
        errors = np.zeros((2, max(len(words) - span, 0)), np.int16)
        for index, part in enumerate(parts):
            own = words[span - 64 * self.spacing * index :][: errors.shape[1]]
            errors += np.bitwise_count((own ^ part[:2, None]) & part[2])
        return np.flatnonzero(np.minimum(*errors) <= limit)

    def find(self, stream: Packet) -> Hits:
        size, forms, soft = len(self.pattern), self._forms, stream.soft
        starts = self._screened(windows(stream, self.spacing))[:_MOST_HITS]
        if len(self.mirror) > 1:
            # Shifted by one bit, a word of outer levels is itself again under another labelling.
            starts = starts[(starts + round(stream.position / stream.stride)) % len(self.mirror) == 0]
        if not len(starts):
            return Hits(starts, starts, starts, starts)
        places = starts[:, None] + self.spacing * np.arange(size - forms.shape[1], size)
        received = soft.take(places, mode="clip") * (places >= 0)
        llrs = calibrated(received[:, -size:])
        inverted = llrs @ (forms[1, -size:] - forms[0, -size:]) > 0
        expected = forms[inverted.view(np.uint8)]
        llrs *= expected[:, -size:]
        evidence = agreement(llrs).sum(axis=1)
        if size >= _LONG_WORD:
            evidence = agreement(llrs * _TRUSTS[:, None, None]).sum(axis=2).max(axis=0) - math.log2(len(_TRUSTS))
        kept = evidence >= min(_LEAST_EVIDENCE, 0.6 * size)
        if forms.shape[1] > size:
            lead = agreement(calibrated(received[:, :-size]) * expected[:, :-size])
            # Any part of the preamble may have been received, and choosing how much costs a bit.
            evidence += np.maximum(lead[:, ::-1].cumsum(axis=1).max(axis=1) - 1, 0)
        net = evidence - math.log2(2 * len(soft))
        return Hits(starts[kept], inverted[kept], net[kept], llrs[kept].min(axis=1, initial=1) > 0)

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        return self.cut(packet, self.find(packet))

    def cut(self, stream: Packet, hits: Hits) -> Iterator[Packet]:
        if not len(hits.starts):
            return
        # Chance gives a long stream some words too, but far weaker ones than its own.
        clear = np.append(hits.starts[hits.evidence > max(0.4 * np.quantile(hits.evidence, 0.9), 0)], np.inf)
        following = clear[np.searchsorted(clear, hits.starts + len(self.pattern))]
        rivals = max(int(np.count_nonzero(hits.evidence > PLAUSIBLE)), 1)
        skipped = 0 if self.inside else len(self.pattern)
        for start, inverted, evidence, exact, next_start in zip(*(x.tolist() for x in (*hits, following)), strict=True):
            phase = start % len(self.mirror)
            turned = partial(inverted_by, stream.soft, self.mirror, phase)
            source = remembered(stream, (self.mirror, phase), turned) if inverted else stream.soft
            soft = source[start + skipped : start + skipped + self.longest]
            if start >= self.before:
                yield stream.after(
                    self,
                    np.concatenate([source[start - self.before : start], soft]) if self.before else soft,
                    evidence,
                    position=stream.position + (start + skipped - self.before) * stream.stride,
                    origin=stream.position + start * stream.stride,
                    next_origin=stream.position + next_start * stream.stride,
                    extent="open",
                    inverted=None if stream.inverted is None else stream.inverted != inverted,
                    exact_sync=exact,
                    sync_evidence=evidence,
                    rivals=rivals,
                    lead=self.pattern,
                )

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        """All packets become one stream."""
        word = bits_of("d391d391") if self.is_any else self.pattern
        parts: list[Bits] = []
        for message in messages:
            bits = message.bits.copy() if self.inside else np.insert(message.bits, self.before, word)
            if self.inside and len(bits) > (len(word) - 1) * self.spacing:
                bits[:: self.spacing][: len(word)] = word
            if len(message.bits) > self.longest or self.period not in (0, len(bits)):
                raise DoesNotFit
            parts += [bits_of(self.preamble)] * (not parts or not self.period) + [bits]
        return [Message(np.concatenate(parts))]
