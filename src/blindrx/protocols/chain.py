"""The one bit chain: from soft bits through labelling, code and protocol to frames."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from blindrx.arrays import Array, SoftBits
from blindrx.coding.convolutional.identify import find_code
from blindrx.coding.convolutional.layer import Convolutional
from blindrx.coding.convolutional.match import CodeMatch
from blindrx.framing.repeats import find_sync_word
from blindrx.framing.sync_words import SyncWord
from blindrx.protocols.assembly import Reading, assemble
from blindrx.protocols.known import table
from blindrx.protocols.link import Link
from blindrx.protocols.matches import Match
from blindrx.protocols.protocol import Protocol
from blindrx.protocols.request import Request
from blindrx.protocols.search import BLOCK_BITS, find_matches, read_stream
from blindrx.protocols.soft_stream import SoftStream

_MOST_LABELLINGS = 6
_FIRST_BITS = 2**16
_EXPLAINED_SHARE = 0.25
"""Where frames take up this much of a stream, the rest is preambles and noise, not another link with a code."""


def decode_link(stream: SoftStream, request: Request) -> Link:
    fitting = [
        p
        for p in request.protocols
        if request.given or stream.modulation in (None, *p.modulations) or not p.modulations
    ]
    plain = [protocol.behind_code for protocol in fitting if not protocol.needs_stream_code]
    usual = stream.usual
    # A look at the start shows what to try first, and is all that a short stream needs.
    start = usual if len(usual) <= 2 * _FIRST_BITS else usual[:_FIRST_BITS]
    reading = Reading([0] * (len(stream.edges) - 1), usual, find_matches(start, plain, request.given))
    framed = sum(catch.stop - catch.position for catch in reading.checked)
    coded = _through_code(stream, request, fitting) if framed < _EXPLAINED_SHARE * len(start) else None
    if start is not usual and (reading.matches or not coded or _coded_bits(coded.code, len(start)) < len(start) / 2):
        reading = replace(reading, matches=find_matches(usual, plain, request.given))
    if coded and (len(coded.checked) > len(reading.checked) or not reading.matches):
        reading = coded
    elif coded and not reading.checked and not any(coded.choice):
        reading = replace(reading, code=coded.code)
    if not reading.behind_code:
        reading = _best_labellings(stream, reading, plain, request.given)
    if not reading.matches and not request.given:
        reading = replace(reading, matches=_unknown_framing(reading.bits))
    link = assemble(stream, reading, request)
    if link.frames and not link.code and link.soft_bits is not None:
        link = replace(link, code=_code_within_packets(link.soft_bits, reading.matches[0], request))
    return replace(link, notes=(*link.notes, *(link.code.ambiguities if link.code else ())))


def _decoded(stream: SoftStream, request: Request) -> tuple[list[int], SoftBits, CodeMatch] | None:
    if not (request.effort or request.codes is None or request.codes):
        return None
    if (finding := find_code(stream.excerpts(), request.effort, request.codes)) is None:
        return None
    choice = stream.choice_for(finding)
    soft_bits = stream.labelled(choice)
    if (code := finding.decode(soft_bits)) is None:
        return None
    return choice, soft_bits, code if request.systematic is None else code.as_systematic(request.systematic)


def _through_code(stream: SoftStream, request: Request, protocols: Sequence[Protocol]) -> Reading | None:
    """The protocols in the output of a convolutional code that covers the stream."""
    if (found := _decoded(stream, request)) is None:
        return None
    choice, soft_bits, code = found
    if code.decoded_bits is None:
        return Reading(choice, soft_bits, [], code)
    matches = find_matches(code.decoded_bits, [protocol.behind_code for protocol in protocols], request.given)
    return Reading(choice, soft_bits, matches, code, behind_code=True)


def _coded_bits(code: CodeMatch | None, stop: int) -> int:
    """How many of the soft bits before `stop` the code covers."""
    return sum(max(min(span.stop, stop) - span.start, 0) for span in code.spans) if code else 0


def _code_within_packets(soft_bits: SoftBits, match: Match, request: Request) -> CodeMatch | None:
    """A protocol's code as the channel bits show it, unless an interleaver hides it there."""
    for layer, _ in match.steps:
        if layer.kind == "interleaver" or (request.codes == [] and not request.given):
            break
        if isinstance(layer, Convolutional):
            found = _decoded(SoftStream.of(soft_bits), replace(request, codes=[layer.encoder], effort=0))
            return found and replace(found[2], frames_checked=True)
    return None


def _best_labellings(stream: SoftStream, usual: Reading, protocols: Sequence[Protocol], given: bool) -> Reading:
    """Without a code, only a protocol can show which labelling is right, and each burst may have its own."""
    bursts = len(usual.choice)
    readings = [usual]
    for index in range(1, min(len(stream.labellings), _MOST_LABELLINGS) if usual.code is None and protocols else 0):
        found = [match for reading in readings for match in reading.matches]
        if len({stream.burst_of(catch.origin) for match in found for catch in match.catches}) == bursts:
            break
        tried = list(dict.fromkeys(match.protocol for match in found)) or protocols
        start = stream.read(index, 0, min(stream.edges[-1], BLOCK_BITS // stream.width))
        if matches := find_matches(start, tried, given):
            soft_bits = start if len(start) == len(usual.soft_bits) else stream.labelled([index] * bursts)
            whole = matches if soft_bits is start else find_matches(soft_bits, tried, given)
            readings.append(Reading([index] * bursts, soft_bits, whole))
    if len(readings) == 1:
        return usual
    counts = [Counter(stream.burst_of(c.origin) for match in r.matches for c in match.catches) for r in readings]
    # A burst without packets goes with the labelling that has most.
    ranked = sorted(zip(counts, readings, strict=True), key=lambda pair: -pair[0].total())
    choice = [max(ranked, key=lambda pair: pair[0][burst])[1].choice[0] for burst in range(bursts)]
    if choice == ranked[0][1].choice:
        return ranked[0][1]
    soft_bits = stream.labelled(choice)
    return Reading(choice, soft_bits, find_matches(soft_bits, protocols, given))


def _unknown_framing(bits: Array) -> list[Match]:
    known = [p.framing for p in table() if isinstance(p.framing, SyncWord) and p.framing.spacing == 1]
    word = find_sync_word(
        read_stream(bits, 0, BLOCK_BITS), [w for w in known if len(w.pattern) >= 32 and w.mirror == "1"]
    )
    return [] if word is None else find_matches(bits, [Protocol.of(None, (word,))], given=True)
