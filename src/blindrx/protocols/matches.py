"""What one stack of layers made of a stream, kept small enough for a long pass."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from blindrx.arrays import Bits
from blindrx.coding.layer import Packet, Step
from blindrx.protocols.protocol import Protocol, Stack


@dataclass(frozen=True)
class Catch:
    """A packet that has come through all its layers. Places are in the stream that was searched."""

    data: bytes
    packed_payload: bytes
    """The data with its sync word, headers and checksum."""
    payload_length: int
    origin: int
    position: int
    stop: int
    inverted: bool | None
    exact_sync: bool
    sync_evidence: float
    check_evidence: float
    failures_per_pass: float
    """How many real-looking packets were tried for each that passed."""
    steps: tuple[Step, ...]
    doubts: tuple[str, ...]
    addresses: str | None
    checksum: bytes

    @classmethod
    def of(cls, packet: Packet, passed: int) -> "Catch":
        data = np.concatenate([packet.prefix, packet.bits])
        payload = np.concatenate([packet.lead, data, packet.trailer])
        return cls(
            np.packbits(data).tobytes(),
            np.packbits(payload).tobytes(),
            len(payload),
            round(packet.origin),
            round(packet.position),
            round(packet.position + packet.stride * (len(packet.soft) + len(packet.trailer))),
            packet.inverted,
            packet.exact_sync,
            packet.sync_evidence,
            packet.check_evidence,
            max(packet.rivals / passed, 1),
            packet.steps,
            packet.doubts,
            packet.addresses,
            np.packbits(packet.trailer).tobytes(),
        )

    @property
    def evidence(self) -> float:
        return self.sync_evidence + self.check_evidence

    @property
    def extent(self) -> tuple[int, int]:
        return self.position, self.stop

    @property
    def payload(self) -> Bits:
        return np.unpackbits(np.frombuffer(self.packed_payload, np.uint8), count=self.payload_length)

    @property
    def check(self) -> str | None:
        return _names(self.layers)[0]

    @property
    def recipe(self) -> str:
        return _names(self.layers)[1]

    @property
    def layers(self) -> Stack:
        return tuple(step.layer for step in self.steps)


@lru_cache(1024)
def _names(stack: Stack) -> tuple[str | None, str]:
    """Of its checks, and of the steps that lead to them."""
    steps = (layer.label for layer in stack if not layer.check or layer.kind == "hdlc")
    return ", then ".join(filter(None, (layer.check for layer in stack))) or None, ", ".join(steps)


@dataclass(frozen=True, eq=False)
class Match:
    protocol: Protocol
    catches: list[Catch] = field(default_factory=list)
    guess_cost: float = 0.0
    """-log2 of the prior of a sync word that was guessed from the stream."""
    fitted_bits: int = 0
    """That word's length. Its first occurrence is no evidence."""
    failures: list[Catch] = field(default_factory=list)
    """Packets with a clear sync word that this stack made nothing of, as they were received."""

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The commonest stack, with the evidence of each layer over all packets."""
        layers, _ = Counter(catch.layers for catch in self.catches).most_common(1)[0]
        return tuple(
            Step(layer, sum(catch.steps[i].evidence for catch in self.catches)) for i, layer in enumerate(layers)
        )
