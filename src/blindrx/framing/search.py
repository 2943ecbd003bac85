"""Find the checked frames in a stream of bits, with no hints."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.convolutional.match import CodeMatch
from blindrx.framing.ccsds import ccsds_frames
from blindrx.framing.chance import beyond_chance
from blindrx.framing.frame import Frame, Packets
from blindrx.framing.hdlc import hdlc_frames
from blindrx.framing.line_codes import variants
from blindrx.framing.words import counted_frames, unchecked_packets
from blindrx.progress import tracked
from blindrx.spool import release

BLOCK_BITS = 2**21
_OVERLAP = 2**16
"""Longer than any frame, so that each lies whole in some block."""


def find_frames(soft_bits: Array, match: CodeMatch | None = None) -> tuple[tuple[Frame, ...], Packets | None]:
    """The frames in the decoded bits if there is a code, and else in the channel bits; or unchecked packets.

    A frame's `position` is its place in `soft_bits` either way.
    """
    decoded = None if match is None else match.decoded_bits
    source = soft_bits if decoded is None else decoded

    def read(start: int, stop: int) -> Bits:
        bits = (
            np.array(source[start:stop]) if decoded is not None else (np.asarray(source[start:stop]) < 0).view(np.uint8)
        )
        release(source)
        return bits

    frames = _checked(read, len(source))
    if match is not None and decoded is not None:
        frames = [replace(frame, position=match.soft_position(frame.position)) for frame in frames]
    return tuple(frames), None if frames else unchecked_packets(read(0, BLOCK_BITS))


def _checked(read: Callable[[int, int], Bits], length: int) -> list[Frame]:
    sure: list[Frame] = []
    passed: list[tuple[Frame, float]] = []
    tries: dict[str, int] = {}
    for start in tracked(range(0, length, BLOCK_BITS), "Looking for frames"):
        first = max(start - _OVERLAP, 0)
        bits = read(first, start + BLOCK_BITS)
        found = list(counted_frames(bits, tries))
        for variant in variants(bits):
            sure += (replace(frame, position=first + frame.position) for frame in ccsds_frames(variant))
            found += hdlc_frames(variant, tries)
        passed += ((replace(frame, position=first + frame.position), weight) for frame, weight in found)
    # Overlapping blocks, and recipes that amount to the same, find a frame more than once.
    frames: list[Frame] = []
    for frame in sorted(sure + beyond_chance(passed, tries), key=lambda frame: frame.position):
        if not frames or frame.position - frames[-1].position > 32:
            frames.append(frame)
    return frames
