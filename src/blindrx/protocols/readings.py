"""The best way through a stream's labellings, its convolutional code and the protocols that were asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from blindrx.arrays import SoftBits
from blindrx.coding.convolutional.checks import inversion_signatures
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.evidence import Fit
from blindrx.coding.convolutional.identify import Finding, find_code
from blindrx.coding.convolutional.layer import Convolutional
from blindrx.coding.convolutional.match import CodeMatch
from blindrx.coding.convolutional.stream import Stream
from blindrx.protocols.assembly import Reading
from blindrx.protocols.matches import Match
from blindrx.protocols.protocol import Protocol
from blindrx.protocols.request import Request
from blindrx.protocols.search import BLOCK_BITS, find_matches
from blindrx.protocols.soft_stream import Choice, SoftStream

_MOST_LABELLINGS = 6
_FIRST_BITS = 2**16
EXPLAINED_SHARE = 0.25
"""Where frames take up this much of a stream, the rest is preambles and noise, not another link with a code."""


def best_reading(stream: SoftStream, request: Request) -> Reading:
    fitting = [
        p
        for p in request.protocols
        if request.given or stream.modulation in (None, *p.modulations) or not p.modulations
    ]
    plain = [protocol.behind_code for protocol in fitting if not protocol.needs_stream_code]
    usual = stream.usual
    # A look at the start shows what to try first, and is all that a short stream needs.
    start = usual if len(usual) <= 2 * _FIRST_BITS else usual[:_FIRST_BITS]
    reading = Reading(stream.whole(0), usual, find_matches(start, plain, request.given))
    framed = sum(catch.stop - catch.position for catch in reading.checked)
    # Frames that pass with no code show a strong signal.
    asked = replace(request, is_strong=True) if reading.matches else request
    coded = _through_code(stream, asked, fitting) if framed < EXPLAINED_SHARE * len(start) else None
    if start is not usual and (reading.matches or not coded or _coded_bits(coded.code, len(start)) < len(start) / 2):
        reading = replace(reading, matches=find_matches(usual, plain, request.given))
    if coded and (len(coded.checked) > len(reading.checked) or not reading.matches):
        reading = coded
    elif coded and not reading.checked and coded.soft_bits is usual:
        reading = replace(reading, code=coded.code)
    if not reading.behind_code:
        reading = _best_labellings(stream, reading, plain, request.given)
    return reading


def _find_code(stream: SoftStream, request: Request) -> Finding | None:
    wanted = request.effort or request.codes is None or request.codes
    return find_code(stream.excerpts(), request.effort, request.codes, request.is_strong) if wanted else None


def _decoded(finding: Finding, soft_bits: SoftBits, request: Request) -> CodeMatch | None:
    code = finding.decode(soft_bits)
    return code if code is None or request.systematic is None else code.as_systematic(request.systematic)


def _through_code(stream: SoftStream, request: Request, protocols: Sequence[Protocol]) -> Reading | None:
    """The protocols in the output of a convolutional code that covers the stream."""
    if (finding := _find_code(stream, request)) is None:
        return None

    def read(choice: Choice, soft_bits: SoftBits) -> Reading | None:
        code = _decoded(finding, soft_bits, request)
        if code is None or code.decoded_bits is None:
            return None if code is None else Reading(choice, soft_bits, [], code)
        matches = find_matches(code.decoded_bits, [protocol.behind_code for protocol in protocols], request.given)
        return Reading(choice, soft_bits, matches, code, behind_code=True)

    choice = stream.choice_for(finding)
    usual = read(choice, stream.labelled(choice))
    if usual is None or usual.matches or not protocols or len(usual.soft_bits) > 8 * BLOCK_BITS:
        return usual
    twins = (read(*twin) for twin in (_twins(stream, finding, choice) if usual.behind_code else ()))
    framed = next((twin for twin in twins if twin and twin.checked), None)
    # Scrambled flags and fixed headers have parity checks of their own, which can pass for a code of a lower rate.
    if framed is None and request.effort and not finding.listed:
        framed = _through_code(stream, replace(request, effort=0), protocols)
    return framed if framed and framed.checked else usual


def _twins(stream: SoftStream, finding: Finding, choice: Choice) -> Iterator[tuple[Choice, SoftBits]]:
    """Polarities, turns and mirrors that add a code word. The code fits them alike, and only a frame can tell."""
    if not isinstance(code := finding.code, ConvolutionalCode):
        return
    opaque = inversion_signatures(code)[-1] == 0 and not all(g.bit_count() % 2 for g in code.generators)
    gains = [
        Fit(code, replace(Stream.of(excerpt), differential=finding.differential).best_windows(2)).gain
        for excerpt in (stream.excerpts() if stream.width > 1 else ())
    ]
    others = [stream.whole(i) for i, gain in enumerate(gains) if i != finding.source and gain > 0.9 * max(gains) > 0]
    for way in (choice, *others):
        if way is not choice:
            yield way, stream.labelled(way)
        if opaque and not finding.differential:
            yield way, -stream.labelled(way)


def _coded_bits(code: CodeMatch | None, stop: int) -> int:
    """How many of the soft bits before `stop` the code covers."""
    return sum(max(min(span.stop, stop) - span.start, 0) for span in code.spans) if code else 0


def code_within_packets(soft_bits: SoftBits, match: Match, request: Request) -> CodeMatch | None:
    """A protocol's code as the channel bits show it, unless an interleaver hides it there."""
    for layer, _ in match.steps:
        if layer.kind == "interleaver" or (request.codes == [] and not request.given):
            break
        if isinstance(layer, Convolutional):
            finding = _find_code(SoftStream.of(soft_bits), replace(request, codes=[layer.encoder], effort=0))
            code = None if finding is None else _decoded(finding, soft_bits, request)
            return code and replace(code, frames_checked=True)
    return None


def _best_labellings(stream: SoftStream, usual: Reading, protocols: Sequence[Protocol], given: bool) -> Reading:
    """Without a code, only a protocol can show which labelling is right, and each packet may have its own."""
    readings = [usual]
    for index in range(1, min(len(stream.labellings), _MOST_LABELLINGS) if usual.code is None and protocols else 0):
        # Once a mapping is known, only the carrier's phase can still differ.
        best = max(readings, key=lambda reading: len(reading.catches))
        if best.matches and index not in stream.rotations_of(best.choice[0][0]):
            continue
        tried = list(dict.fromkeys(match.protocol for match in best.matches)) or protocols
        start = stream.read(index, 0, min(stream.edges[-1], BLOCK_BITS // stream.width))
        matches = find_matches(start, tried, given)
        if len(start) < len(usual.soft_bits) and (matches or best.matches):
            matches = find_matches(start := stream.labelled(stream.whole(index)), tried, given)
        readings += [Reading(stream.whole(index), start, matches)] * bool(matches)
    readings.sort(key=lambda reading: -len(reading.catches))
    if len(readings) == 1 or not readings[1].matches:
        return readings[0]
    spans = ((r.choice[0][0], catch.origin, catch.stop) for r in readings for catch in r.catches)
    choice = stream.filled([(index, start // stream.width, stop // stream.width) for index, start, stop in spans])
    soft_bits = stream.labelled(choice)
    return Reading(choice, soft_bits, find_matches(soft_bits, protocols, given))
