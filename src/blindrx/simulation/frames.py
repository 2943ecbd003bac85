"""Random frames, sent through the layers of a protocol."""

import math
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blindrx.arrays import Bits
from blindrx.coding.layer import DoesNotFit, Message, Packet, apply_all, filler, signs, undo_all
from blindrx.errors import InputError
from blindrx.framing.parts import Split
from blindrx.framing.sync_words import SyncWord
from blindrx.protocols.protocol import Protocol, Stack

_USUAL_BYTES = 64
_MOST_BYTES = 2**13


class Transmission(NamedTuple):
    bits: Bits
    frames: tuple[bytes, ...]
    """As a receiver should return them."""


def transmit(protocol: Protocol, data_bits: int, rng: np.random.Generator) -> Transmission:
    """About so many bits in frames, through the protocol's usual layers."""
    stack = protocol.usual
    if protocol.framing is None:
        data = Message(rng.integers(2, size=data_bits, dtype=np.uint8))
        return Transmission(_as_stream(stack, data), ())
    cut = stack.index(protocol.framing)
    size, group = _frame_size(stack[cut:], protocol.name), _frames_per_packet(stack)
    frames, messages = [], []
    for _ in range(group * max(round(data_bits / size / group), 1)):
        bits = rng.integers(2, size=size, dtype=np.uint8)
        # A first pass shows what the frame has to hold, such as its own length.
        first = apply_all(stack[cut + 1 :], [Message(bits)] * group)[0]
        bits[list(first.edits)] = list(first.edits.values())
        frames.append(np.packbits(np.concatenate([first.prefix, bits])).tobytes())
        messages.append(Message(bits))
    stream = Message(np.concatenate([packet.bits for packet in apply_all(stack[cut:], messages)]))
    return Transmission(_as_stream(stack[:cut], stream), tuple(frames) if protocol.has_checks else ())


def transmit_row(protocol: Protocol, data_bits: int, rng: np.random.Generator) -> Transmission:
    """What follows a pulse code: so many bits, or else the nearest number that fits the other layers."""
    for size in sorted(range(1, 8 * _USUAL_BYTES + data_bits), key=lambda size: abs(size - data_bits)):
        bits = rng.integers(2, size=size, dtype=np.uint8)
        with suppress(DoesNotFit):
            (sent,) = apply_all(protocol.usual[1:], [Message(bits)])
            # A length that is filled up would hide the check.
            if len(undo_all(protocol.usual[1:], [Packet(signs(sent.bits), extent="known")])) == 1:
                frame = np.packbits(np.concatenate([sent.prefix, bits])).tobytes()
                return Transmission(sent.bits, (frame,) * protocol.has_checks)
    raise InputError(f"no row fits all the layers of the protocol {protocol.name}")


def _as_stream(stack: Stack, message: Message) -> Bits:
    """Fill completes the last block of each layer."""
    for layer in reversed(stack):
        (message,) = layer.apply([Message(np.append(message.bits, filler(-len(message.bits) % layer.block_bits)))])
    return message.bits


def _frames_per_packet(stack: Stack) -> int:
    return math.prod(layer.count for layer in stack if isinstance(layer, Split))


@lru_cache(64)
def _frame_size(stack: Stack, name: str | None) -> int:
    """The whole number of bytes nearest to the usual one that fits all layers, or else what fills a period."""
    sizes = [8 * size for size in sorted(range(1, _MOST_BYTES), key=lambda size: abs(size - _USUAL_BYTES))]
    if isinstance(sync := stack[0], SyncWord):
        sizes = [size for size in sizes if size <= sync.longest] + [sync.period - len(sync.pattern)] * bool(sync.period)
    for size in sizes:
        with suppress(DoesNotFit):
            apply_all(stack, [Message(np.zeros(size, np.uint8))] * _frames_per_packet(stack))
            return size
    raise InputError(f"no frame of up to {_MOST_BYTES:,} bytes fits all the layers of the protocol {name}")
