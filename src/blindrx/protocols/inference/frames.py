"""From guesses at a stack to its frames. A guess becomes a protocol like any other, and is searched for as one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from blindrx.coding.block import BlockCode
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.layer import Convolutional
from blindrx.framing.hdlc import Hdlc
from blindrx.protocols.assembly import Reading
from blindrx.protocols.inference.fronts import fronts
from blindrx.protocols.inference.packets import Guess, PacketSearch
from blindrx.protocols.inference.structure import clearest
from blindrx.protocols.link import Link
from blindrx.protocols.protocol import Protocol
from blindrx.protocols.search import find_matches, read_stream
from blindrx.protocols.soft_stream import SoftStream

_SEARCHED_BITS = 2**18
_MOST_GUESSES = 4
_HDLC = (Hdlc(), Hdlc("CRC32-ISO-HDLC"))


class Inferred(NamedTuple):
    reading: Reading
    guess: Guess | None

    @property
    def needs_packets(self) -> bool:
        """A scrambler or a binary block code alone could as well cover the whole stream."""
        layers = (step.layer for step in self.reading.matches[0].steps)
        return any(layer.check and not isinstance(layer, BlockCode) for layer in layers)

    def annotated(self, link: Link) -> Link:
        """The last layer that checks gets the evidence that is left after all the tries."""
        if self.guess is None:
            return link
        layers = [replace(layer, assumed=dict(self.guess.assumed).get(layer.kind)) for layer in link.layers]
        layers[-1] = replace(layers[-1], evidence=self.guess.evidence)
        return replace(link, layers=tuple(layers))


def infer_frames(stream: SoftStream, reading: Reading, effort: int) -> tuple[Inferred | None, tuple[str, ...]]:
    """With advice, if there are packets but no frames."""
    bits, most = reading.bits, _SEARCHED_BITS * effort
    part = clearest(bits, most) if len(bits) > most and not reading.behind_code else slice(0, most)
    edges = stream.bit_edges
    if reading.code and reading.behind_code:
        spans = reading.code.spans
        ends = np.array([[(span.start, span.stop), (span.data_start, span.data_stop)] for span in spans])
        edges = sorted(
            {*ends[:, 1, 0].tolist(), *np.interp(edges, ends[:, 0].ravel(), ends[:, 1].ravel()).astype(int).tolist()}
        )
    whole = read_stream(bits, part.start, part.stop)
    if len(whole.soft) < 64:
        return None, ()
    searches = []
    for front, behind in fronts(whole, effort):
        own = [round((edge - behind.position) / behind.stride) for edge in edges if part.start <= edge < part.stop]
        searches.append(PacketSearch(front, behind, [max(edge, 0) for edge in own], effort))
    hdlc = [Protocol(None, (*((layer,) for layer in search.front), _HDLC)) for search in searches]
    if matches := find_matches(bits, hdlc, given=False):
        return Inferred(replace(reading, matches=matches), None), ()
    for search in searches:
        options = []
        for guess in islice(search.guesses(), _MOST_GUESSES):
            options += [(len(r.checked), backed, Inferred(r, guess)) for r, backed in _readings(reading, search, guess)]
            if any(count > 1 and backed for count, backed, _ in options):
                break
        count, _, best = max(options, key=lambda option: option[:2], default=(0, False, None))
        if count:
            return best, ()
    advice = tuple(searches[0].advice)
    if whitening := searches[0].whitening():
        found, is_backed = next(_readings(reading, searches[0], whitening), (None, False))
        if found and found.matches and is_backed:
            return Inferred(found, whitening), advice
    return None, advice


def _readings(reading: Reading, search: PacketSearch, guess: Guess) -> Iterator[tuple[Reading, bool]]:
    """Behind a convolutional code the sync word may be in its data, or outside it among the channel bits."""
    attempts = [(reading, search.protocol(guess))]
    code = reading.code
    if (
        code
        and reading.behind_code
        and isinstance(code.code, ConvolutionalCode)
        and not (search.front or code.differential)
    ):
        start = code.soft_position(guess.start)
        first = max(start - _SEARCHED_BITS // 2, 0)
        channel = replace(search, stream=read_stream(reading.soft_bits, first, first + _SEARCHED_BITS))
        coded = guess._replace(
            start=start - first,
            choices=((Convolutional(str(code.code)),), *guess.choices),
            longest=round(guess.longest / code.rate),
        )
        outside = replace(reading, behind_code=False, code=None)
        attempts += [(outside, channel.protocol(coded._replace(inverted=inverted))) for inverted in (False, True)]
    for where, found in attempts:
        if found:
            matches = find_matches(where.bits, [found[0]], given=True)
            doubts = (guess.doubt,) if guess.doubt else ()
            matches = [
                replace(m, catches=[replace(c, doubts=(*c.doubts, *doubts)) for c in m.catches]) for m in matches
            ]
            yield replace(where, matches=matches), found[1]
