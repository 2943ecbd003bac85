"""What the user has asked the bit chain to try."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.identify import check_effort
from blindrx.protocols.known import protocols_called, table
from blindrx.protocols.protocol import Protocol


@dataclass(frozen=True)
class Request:
    protocols: tuple[Protocol, ...]
    given: bool
    """Whether the user named the protocols, so that nothing else is looked for."""
    codes: Sequence[ConvolutionalCode] | None
    """None is the table of standards."""
    effort: int
    systematic: int | None
    inference: int = 0
    """The effort with which layers that are in no table are looked for."""
    is_strong: bool = False
    """Whether the bits are known to have few errors, so that a quick search finds any code."""

    @classmethod
    def of(
        cls, protocol: str | Path | None, code: ConvolutionalCode | str | None, effort: int, systematic: int | None
    ) -> "Request":
        check_effort(effort)
        given = protocol not in (None, "none")
        protocols = table() if protocol is None else protocols_called(protocol) if given else ()
        if code is not None:
            codes = [] if code == "none" else [ConvolutionalCode.parse(code) if isinstance(code, str) else code]
            return cls(protocols, given, codes, 0, systematic, effort * (not given))
        if not given:
            return cls(protocols, given, None, effort, systematic, effort)
        return cls.only(protocols, systematic)

    @classmethod
    def only(cls, protocols: tuple[Protocol, ...], systematic: int | None = None) -> "Request":
        layers = [layer for one in protocols for layer in one.stream_codes]
        if systematic is None and layers and layers[0].systematic:
            systematic = layers[0].systematic - 1
        return cls(protocols, True, [layer.encoder for layer in layers], 0, systematic)
