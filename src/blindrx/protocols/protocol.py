"""A protocol: a stack of layers from the channel inwards, some of which may be open to choice."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

from blindrx.coding.block import BlockCode
from blindrx.coding.convolutional.layer import Convolutional
from blindrx.coding.interleaving import BlockInterleaver, ConvolutionalInterleaver
from blindrx.coding.layer import Layer
from blindrx.coding.ldpc.layer import Ldpc
from blindrx.coding.turbo.layer import Turbo
from blindrx.framing.contents import CallSigns, MessageTypes
from blindrx.framing.hdlc import LONGEST_BITS, Hdlc
from blindrx.framing.lengths import EndByte, FixedLength, LengthField, SizeTag
from blindrx.framing.line_codes import Manchester, Nrzi
from blindrx.framing.markers import Markers
from blindrx.framing.pages import Pages
from blindrx.framing.parts import Blocks, Header, InnerLayer, Split
from blindrx.framing.pulses.codes import AnyPulseCode, PulseCode
from blindrx.framing.scramblers import AdditiveScrambler, SelfSynchronisingScrambler
from blindrx.framing.sync_words import SyncWord
from blindrx.framing.turbo_words import LONGEST_WORD, TurboWords

AnyLayer = (
    InnerLayer
    | AnyPulseCode
    | Blocks
    | CallSigns
    | ConvolutionalInterleaver
    | EndByte
    | FixedLength
    | Hdlc
    | Header
    | Ldpc
    | LengthField
    | Markers
    | MessageTypes
    | Nrzi
    | Pages
    | SizeTag
    | Split
    | SyncWord
    | Turbo
    | TurboWords
)
Framing = SyncWord | Hdlc | TurboWords
"""The layers that cut a stream of bits into packets."""
UNALIGNED = (AdditiveScrambler, BlockCode, BlockInterleaver, ConvolutionalInterleaver)
Choices = tuple[Layer | None, ...]
"""What may stand in one place of the stack, the likeliest first. None is no layer."""
Stack = tuple[Layer, ...]


@dataclass(frozen=True, eq=False)
class Protocol:
    name: str | None
    choices: tuple[Choices, ...]
    source: str = ""
    decoder: str = ""
    """Another tool that takes the packets further."""
    modulations: tuple[str, ...] = ()
    """If any, the only ones on which it is tried."""
    modulation: str | None = None
    """With the symbol rate, what the receiver is told when this protocol is asked for."""
    symbol_rate: float | None = None
    text: str = field(default="", repr=False)
    """Its file."""

    @classmethod
    def of(cls, name: str | None, stack: Stack) -> "Protocol":
        return cls(name, tuple((layer,) for layer in stack))

    @property
    def usual(self) -> Stack:
        return tuple(options[0] for options in self.choices if options[0] is not None)

    @cached_property
    def front(self) -> tuple[Choices, ...]:
        """The layers of the whole stream, up to the one that cuts it into packets."""
        cuts = (i for i, options in enumerate(self.choices) if isinstance(options[0], Framing | PulseCode))
        return self.choices[: next(cuts, len(self.choices)) + 1]

    @cached_property
    def rest(self) -> tuple[Choices, ...]:
        return self.choices[len(self.front) :]

    @cached_property
    def framing(self) -> Framing | None:
        last = self.front[-1][0] if self.front else None
        return last if isinstance(last, Framing) else None

    @property
    def is_last_resort(self) -> bool:
        """Whether it has no sync word of its own, and has to guess where its packets begin."""
        return isinstance(self.framing, TurboWords) or (isinstance(self.framing, SyncWord) and self.framing.is_any)

    @cached_property
    def unaligned(self) -> int | None:
        """The place of the first layer of the stream that has to find its own start, from the data or a code."""
        for index, options in enumerate(self.front):
            behind = self.choices[index + 1][0] if index + 1 < len(self.choices) else None
            if isinstance(options[0], Markers):
                break
            hides_code = isinstance(options[0], SelfSynchronisingScrambler) and isinstance(behind, Convolutional)
            if hides_code or isinstance(options[0], UNALIGNED):
                return index
        return None

    @property
    def pulse_codes(self) -> tuple[PulseCode, ...]:
        """Those that it may begin with. They cut a train of pulses into packets, in place of any other framing."""
        return tuple(layer for options in self.choices[:1] for layer in options if isinstance(layer, PulseCode))

    @cached_property
    def has_checks(self) -> bool:
        return any(layer and layer.check for options in self.choices for layer in options)

    @cached_property
    def has_length(self) -> bool:
        return any(layer and layer.kind in ("length", "hdlc") for options in self.choices for layer in options)

    @cached_property
    def margins(self) -> tuple[int, int]:
        """How many bits of the stream before and after its sync word a packet can depend on."""
        reach = sum(max(layer.reach for layer in options if layer) for options in self.front)
        longest = max((x.longest + 256 for x in self.front[-1] if isinstance(x, SyncWord)), default=LONGEST_BITS // 2)
        longest = LONGEST_WORD if isinstance(self.framing, TurboWords) else longest
        doubling = sum(any(isinstance(x, Manchester | Convolutional) for x in options) for options in self.front)
        before = round(1.25 * reach) + 256
        return before, before + (longest << doubling)

    @cached_property
    def _code_place(self) -> int:
        """How many layers at the start are a convolutional code on the whole stream, with any NRZI outside it."""
        for index, options in enumerate(self.front):
            if any(isinstance(layer, Convolutional) for layer in options):
                return index + 1
            if not all(isinstance(layer, Nrzi) for layer in options if layer):
                break
        return 0

    @property
    def stream_codes(self) -> tuple[Convolutional, ...]:
        """The codes that it may begin with. The code search finds their alignment and decodes them."""
        options = self.choices[self._code_place - 1] if self._code_place else ()
        return tuple(layer for layer in options if isinstance(layer, Convolutional))

    @property
    def needs_stream_code(self) -> bool:
        return bool(self._code_place) and None not in self.choices[self._code_place - 1]

    @cached_property
    def behind_code(self) -> "Protocol":
        return replace(self, choices=self.choices[self._code_place :]) if self._code_place else self


def variants(choices: tuple[Choices, ...]) -> int:
    return math.prod(map(len, choices))
