"""What the bit chain returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from blindrx.arrays import Array, Bits, SoftBits
from blindrx.coding.convolutional.match import CodeMatch
from blindrx.coding.layer import Layer
from blindrx.framing.frame import Field, Frame, Packets, Row


@dataclass(frozen=True)
class FoundLayer:
    """One layer between the channel and the data."""

    kind: str
    parameters: dict[str, Any]
    """As a protocol file gives them."""
    description: str
    evidence: float | None = None
    """In bits, over all packets. None for a layer that only those behind it can confirm."""
    layer: Layer | None = field(default=None, repr=False)
    """None if a protocol file cannot hold it."""
    assumed: str | None = None
    """What an inferred layer takes for granted, because the bits cannot show it."""

    @classmethod
    def of(cls, layer: Layer, evidence: float, assumed: str | None = None) -> "FoundLayer":
        return cls(layer.kind, layer.parameters, layer.label, float(evidence) or None, layer, assumed)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Link:
    """All that follows the symbols. Fields that do not apply, or could not be found, are None or empty."""

    soft_bits: SoftBits | None = None
    """The channel bits, the right way up where frames show it."""
    protocol: str | None = None
    """The name of a known or loaded protocol."""
    layers: tuple[FoundLayer, ...] = ()
    """From the channel inwards."""
    code: CodeMatch | None = None
    """The convolutional code of the channel bits. One behind an interleaver is only among the layers."""
    frames: tuple[Frame, ...] = ()
    """Those that passed their check."""
    packets: Packets | None = None
    """Bits aligned on a sync word that no check has passed. Beside frames, only the packets that failed."""
    rows: tuple[Row, ...] = ()
    """Of a pulse code, each distinct one once, the commonest first."""
    fields: tuple[Field, ...] = ()
    """Of the frames, or else of the packets or rows, where no known protocol defines them."""
    rtl_433: str | None = None
    """What rtl_433's option -X needs to give the same rows."""
    advice: tuple[str, ...] = ()
    """What would let more be inferred."""
    notes: tuple[str, ...] = ()
    """How the input was read, and what no receiver could know about the bits."""
    undone_bits: Bits | None = None
    """`payload_bits`, where they are neither the channel bits nor the code's output."""

    @property
    def decoded_bits(self) -> Bits | None:
        return None if self.code is None else self.code.decoded_bits

    @property
    def payload_bits(self) -> Bits | None:
        """Packets end to end, with every line code, scrambler, interleaver and error-correcting code undone.

        Sync words and checksums stay in. With no such layer, these are the hard channel bits.
        """
        return self.payload_start(self.payload_length)

    @property
    def payload_length(self) -> int:
        return 0 if self._payload is None else len(self._payload)

    def payload_start(self, count: int) -> Bits | None:
        """So many of `payload_bits`, without making the rest."""
        start = None if self._payload is None else self._payload[:count]
        return start if start is None or start.dtype == np.uint8 else np.asarray(start < 0).view(np.uint8)

    @property
    def _payload(self) -> Array | None:
        return next((bits for bits in (self.undone_bits, self.decoded_bits, self.soft_bits) if bits is not None), None)

    def __repr__(self) -> str:
        stack = ", ".join(layer.description for layer in self.layers) or "no layer found"
        return f"<Link {self.protocol + ': ' if self.protocol else ''}{stack}; {len(self.frames)} frames>"
