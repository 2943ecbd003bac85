"""From the matches that were believed to a `Link`: frames, packets and layers, the right way up."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindrx.arrays import Array, SoftBits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.layer import Convolutional
from blindrx.coding.convolutional.match import CodeMatch
from blindrx.coding.layer import undo_all
from blindrx.framing.frame import Frame
from blindrx.framing.line_codes import Nrzi
from blindrx.framing.polarity import Proof, polarities, upright_bits, upright_data
from blindrx.framing.sync_words import SyncWord
from blindrx.protocols.link import FoundLayer, Link
from blindrx.protocols.matches import Catch, Match
from blindrx.protocols.request import Request
from blindrx.protocols.search import read_stream
from blindrx.protocols.soft_stream import Choice, SoftStream
from blindrx.protocols.unchecked import confirmed, unchecked_packets


@dataclass(frozen=True, eq=False)
class Reading:
    """One way through the chain."""

    choice: Choice
    soft_bits: SoftBits
    matches: list[Match]
    code: CodeMatch | None = None
    behind_code: bool = False
    """Whether the matches are in the code's output, not in the soft bits."""

    @property
    def bits(self) -> Array:
        decoded = self.code.decoded_bits if self.code and self.behind_code else None
        return self.soft_bits if decoded is None else decoded

    @property
    def catches(self) -> list[Catch]:
        return [catch for match in self.matches for catch in match.catches]

    @property
    def checked(self) -> list[Catch]:
        return [catch for match in self.matches if match.protocol.has_checks for catch in match.catches]

    def soft_position(self, position: int) -> int:
        return self.code.soft_position(max(position, 0)) if self.code and self.behind_code else max(position, 0)


def assemble(stream: SoftStream, reading: Reading, request: Request) -> Link:
    layers = [*_labelling_layers(stream, reading.choice), *(_code_layers(reading.code) if reading.code else ())]
    link = Link(soft_bits=reading.soft_bits, code=reading.code, layers=tuple(layers))
    if not reading.matches:
        return _without_packets(link, reading, request)
    best, frames = reading.matches[0], _frames(reading)
    catches = sorted(reading.checked, key=lambda catch: catch.position)
    packets, payloads = unchecked_packets(reading.matches, [] if reading.behind_code else stream.bit_edges)
    payloads = [catch.payload for catch in catches] or payloads
    link = _upright(link, stream, reading) if best.protocol.name or reading.checked else link
    if link.code:
        layers = [*_labelling_layers(stream, reading.choice), *_code_layers(link.code)]
    notes = [*link.notes, *_doubts(frames)]
    if best.protocol.decoder:
        notes.append(f"{best.protocol.decoder} decodes {'the contents of ' * bool(frames)}{best.protocol.name}.")
    return replace(
        link,
        protocol=best.protocol.name,
        layers=(*layers, *(FoundLayer.of(*step) for step in best.steps)),
        frames=frames,
        packets=packets,
        notes=tuple(notes),
        undone_bits=np.concatenate(payloads) if any(step.layer.transforms for step in best.steps) else None,
    )


def _without_packets(link: Link, reading: Reading, request: Request) -> Link:
    """A protocol with no sync word is only layers of the stream, which are undone on trust."""
    protocol = request.protocols[0] if request.given else None
    if protocol is None:
        return link
    if protocol.framing or protocol.pulse_codes or (protocol.needs_stream_code and not reading.behind_code):
        return replace(link, notes=(f"Nothing fits the protocol {protocol.name}.",))
    stack = protocol.behind_code.usual
    undone = undo_all(stack, [read_stream(reading.bits, 0, len(reading.bits))]) if stack else []
    layers = (*link.layers, *(FoundLayer.of(layer, 0) for layer in stack if undone))
    return replace(link, protocol=protocol.name, layers=layers, undone_bits=undone[0].bits if undone else None)


def _labelling_layers(stream: SoftStream, choice: Choice) -> Iterator[FoundLayer]:
    if len(stream.labellings) > 1:
        name = stream.labellings[max(choice, key=lambda piece: piece[2] - piece[1])[0]]
        yield FoundLayer("labelling", {"modulation": stream.modulation, "labelling": name}, name)


def _code_layers(match: CodeMatch) -> Iterator[FoundLayer]:
    code, evidence = match.code, match.evidence / math.log(2)
    if match.differential:
        yield FoundLayer.of(Nrzi(change=1), 0)
    if isinstance(code, ConvolutionalCode):
        output = 0 if match.systematic_output is None else match.systematic_output + 1
        yield FoundLayer.of(Convolutional(str(code), systematic=output), evidence)
    else:
        parameters = {"rate": str(code.rate), "parity_checks": [list(check) for check in code.checks]}
        yield FoundLayer(Convolutional.kind, parameters, f"code of rate {code.rate}", evidence)


def _frames(reading: Reading) -> tuple[Frame, ...]:
    frames = (
        Frame(
            catch.data,
            catch.check,
            catch.recipe,
            reading.soft_position(catch.position),
            addresses=catch.addresses,
            inverted=None if catch.inverted is None else False,
            protocol=match.protocol.name,
            doubts=catch.doubts,
            checksum=catch.checksum,
        )
        for match in reading.matches
        for catch in match.catches
        if catch.check
    )
    return tuple(sorted(frames, key=lambda frame: frame.position))


def _doubts(frames: Sequence[Frame]) -> Iterator[str]:
    for doubt in dict.fromkeys(doubt for frame in frames for doubt in frame.doubts):
        yield f"In {sum(doubt in frame.doubts for frame in frames):,} of the {len(frames):,} frames: {doubt}"


def _upright(link: Link, stream: SoftStream, reading: Reading) -> Link:
    """Behind a code its data is turned over, and otherwise the soft bits are."""
    code = link.code and replace(link.code, frames_checked=bool(reading.checked))
    catches = reading.checked or confirmed(reading.matches[0].catches)
    proofs = [Proof(reading.soft_position(c.origin), c.inverted) for c in catches if c.inverted is not None]
    if not proofs:
        cause = ", which the frames' line code does not notice" if reading.checked else ""
        return replace(link, code=code, notes=(f"The bits may be inverted{cause}.",))
    pieces = polarities(proofs, stream.bit_edges, code if reading.behind_code else None)
    notes = [f"Bursts without a {'checked frame' if reading.checked else 'sync word'} may be inverted."]
    notes *= any(inverted is None for *_, inverted in pieces)
    if code and reading.behind_code:
        code = upright_data(code, pieces)
        if not code.differential and any(span.inverted != code.inverted for span in code.spans):
            notes.insert(0, "The channel bits are inverted, at least in part. The data bits are as they were sent.")
        return replace(link, code=code, notes=tuple(notes))
    framing = reading.matches[0].protocol.framing
    mirror = framing.mirror if isinstance(framing, SyncWord) else "1"
    soft_bits = upright_bits(reading.soft_bits, pieces, mirror, proofs[0].position)
    return replace(link, soft_bits=soft_bits, code=code if soft_bits is reading.soft_bits else None, notes=tuple(notes))
