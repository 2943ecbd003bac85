"""A recording that is read in blocks, wherever its samples are."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from blindrx.arrays import Array
from blindrx.errors import InputError
from blindrx.recording.captures import Capture, Stretch, stretches_of

BLOCK_SAMPLES = 2**20
Reader = Callable[[int, int], Array]
"""Samples from a start to a stop within the recording."""


@dataclass(frozen=True)
class Recording:
    source: Reader
    """Real for mono audio, otherwise complex."""
    length: int
    sample_rate: float | None = None
    center_frequency: float | None = None
    start_time: datetime | None = None
    captures: tuple[Capture, ...] = ()
    """Those after the first, which the three fields above describe."""
    center_bits: int | None = None
    """The width of the header's field for the centre frequency, if that is narrow enough to overflow."""
    plain_file: tuple[Path, str] | None = None
    """The file and its SigMF datatype, if it holds these samples and nothing else."""
    notes: tuple[str, ...] = ()

    @cached_property
    def is_real(self) -> bool:
        return not np.iscomplexobj(self.source(0, 1))

    def read(self, start: int, stop: int) -> Array:
        """Single-precision samples. Those that are not finite, or lie outside the recording, are zero."""
        first, last = min(max(start, 0), self.length), min(max(stop, 0), self.length)
        values = self.source(first, last)
        result = np.zeros(stop - start, np.complex64 if np.iscomplexobj(values) else np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            result[first - start :][: len(values)] = values
            if not np.isfinite(result.view(np.float32).sum()):
                result[~np.isfinite(result)] = 0
        return result

    def blocks(self) -> Iterator[Array]:
        for start in range(0, self.length, BLOCK_SAMPLES):
            yield self.read(start, min(start + BLOCK_SAMPLES, self.length))

    def part(self, start: int, stop: int) -> "Recording":
        return replace(
            self, source=partial(_later, self.source, start), length=stop - start, captures=(), plain_file=None
        )

    def without(self, spans: Sequence[tuple[int, int]]) -> "Recording":
        """With silence in these ranges of samples."""
        return replace(self, source=partial(_silenced, self.source, spans), plain_file=None)

    @cached_property
    def stretches(self) -> tuple[Stretch, ...]:
        first = Capture(0, self.sample_rate, self.center_frequency, self.start_time)
        return stretches_of(first, self.captures, self.length)

    def stretch_at(self, time: float) -> Stretch:
        """The last that began by then."""
        return self.stretches[max(bisect(self.stretches, time, key=lambda stretch: stretch.time) - 1, 0)]


def _later(source: Reader, offset: int, start: int, stop: int) -> Array:
    return source(offset + start, offset + stop)


def _silenced(source: Reader, spans: Sequence[tuple[int, int]], start: int, stop: int) -> Array:
    samples = np.array(source(start, stop))
    for first, last in spans:
        samples[max(first - start, 0) : max(last - start, 0)] = 0
    return samples


def from_channels(
    frames: Reader, length: int, channel: int | None, iq: bool | None = None, *, paired: bool = True
) -> Recording:
    """From a reader of (samples, channels). `iq` says whether two real channels are I and Q, or audio.

    If that is not known and they differ, they are I and Q in a format that is `paired`, and otherwise two signals.
    """
    sample = frames(0, min(length, 1))
    count = sample.shape[1]
    if channel is not None and channel not in range(count):
        raise InputError(f"has {count} channel{'s' * (count > 1)}, so there is no channel {channel + 1}")
    if channel is None and count == 2 and not np.iscomplexobj(sample):
        channel = None if iq else _audio_channel(frames, length, known=iq is False)
        if channel is None and not (iq or paired):
            raise InputError("has 2 real channels; choose one with --channel, or pass --input iq if they are I and Q")
        if channel is None:
            return Recording(partial(_as_iq, frames), length)
        return Recording(
            partial(_one_channel, frames, channel), length, notes=("The two channels were read as one of audio.",)
        )
    if channel is None and count > 1:
        raise InputError(f"has {count} channels; choose one with --channel")
    return Recording(partial(_one_channel, frames, channel or 0), length)


def _audio_channel(frames: Reader, length: int, known: bool) -> int | None:
    """The louder channel, if the other is silent or the same. I and Q would differ at least by their noise."""
    starts = np.linspace(0, max(length - 8192, 0), 16).astype(int).tolist()
    sample = np.nan_to_num(
        np.concatenate([frames(start, min(start + 8192, length)) for start in starts]), posinf=0, neginf=0
    )
    left, right = sample.T.astype(np.float64)
    powers = left @ left, right @ right
    same = (left - right) @ (left - right) < 1e-3 * sum(powers)
    return int(np.argmax(powers)) if known or same or min(powers) < 1e-6 * max(powers) else None


def _as_iq(frames: Reader, start: int, stop: int) -> Array:
    return np.ascontiguousarray(frames(start, stop), np.float32).view(np.complex64)[:, 0]


def _one_channel(frames: Reader, channel: int, start: int, stop: int) -> Array:
    return frames(start, stop)[:, channel]
