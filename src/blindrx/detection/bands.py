"""Finding where, in time and frequency, an IQ recording holds more than noise."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammainccinv

from blindrx.arrays import Array
from blindrx.detection.band import Band
from blindrx.detection.floor import LEAST_RISE, noise_floor
from blindrx.detection.merging import merge_bands
from blindrx.dsp.filters import smooth, spectrogram
from blindrx.dsp.segmentation import runs
from blindrx.progress import tracked
from blindrx.recording.recording import BLOCK_SAMPLES, Recording

MOST_BANDS = 32
_FALSE_ALARM = 1e-3
"""Chance that white noise yields a band."""
_LEAST_STEADY_RISE = 1.1
"""Between its bursts, a band at a lower level holds only the error of the floor."""
_MOST_ROWS = 2048
_TIME_SCALES = (1, 8, 64)
_FREQUENCY_SCALES = (1, 8, 32)


def find_bands(recording: Recording, scale: float, skipped: Sequence[tuple[int, int]] = ()) -> list[Band]:
    """Bands that rise above the noise floor at some time outside the `skipped` samples, strongest first."""
    size = 1 << int(np.clip(np.log2(recording.length) / 2 + 1, 5, 11))
    image, frames = _image(recording, scale, size)
    for first, last in skipped:
        rows = -(-last // (frames * size))
        image[first // (frames * size) : rows + (last > recording.length - frames * size)] = 0
    live = image.any(axis=1)
    if not live.any():
        return []
    image /= noise_floor(image[live], frames)
    rising = _rising(image, frames)
    # The two edges of a sampled spectrum meet, so one that a signal lies across is turned to the widest gap.
    gaps = runs(-rising.astype(int)) if rising[0] and rising[-1] else []
    turn = sum(max(gaps, key=lambda gap: gap[1] - gap[0], default=(0, 0))) // 2
    image, rising, zero = np.roll(image, -turn, axis=1), np.roll(rising, -turn), (size // 2 - turn) % size
    # The spike that receivers leave at 0 Hz is no signal.
    edges = [(a, b) for a, b in runs(rising - 1) if not (zero - 3 <= a and b <= zero + 4)]
    excess = np.maximum(image.mean(axis=0) / live.mean() - 1, 1e-3)
    edges = [part for a, b in _joined(edges, excess) for part in _split(a, b, excess)]
    bands = []
    for low, high in sorted(edges, key=lambda edge: -excess[edge[0] : edge[1]].sum()):
        level = np.average(image[:, low:high], axis=1, weights=excess[low:high])
        bins = excess[low:high].sum() ** 2 / np.square(excess[low:high]).sum()
        on = level > max(_threshold(frames * bins / 2, len(level)), 1 + (level.max() - 1) / 3000)
        spans = [(a * frames * size, min(b * frames * size, recording.length)) for a, b in runs(on - 1)]
        # What only the whole recording shows is there all the time.
        between = level[~on & live] - 1
        steady = not spans or between.sum() > max((level[on] - 1).sum() / 2, (_LEAST_STEADY_RISE - 1) * len(between))
        room = min((max(a - high, low - b) for a, b in edges if a != low), default=size)
        times = ((0, recording.length),) if steady else tuple(spans)
        start = (low + turn - 0.5) / size - 0.5
        start -= np.floor(start + (high - low) / size / 2 + 0.5)
        bands.append(Band(float(start), float(start + (high - low) / size), times, room / size))
    return merge_bands(bands[: 4 * MOST_BANDS], recording, scale)


def _image(recording: Recording, scale: float, size: int) -> tuple[Array, int]:
    """Power by time and frequency, and how many spectra each row is the mean of. DC is taken off."""
    frames = max(recording.length // size // _MOST_ROWS + 1, min(4, recording.length // size))
    row = frames * size
    step = max(BLOCK_SAMPLES // 8 // row, 1) * row
    whole = recording.length // row * row
    ranges = [(start, min(start + step, whole)) for start in range(0, whole, step)]
    # The last, partial row overlaps the one before, because an abrupt end would splatter.
    ranges += [(recording.length - row, recording.length)] * (whole < recording.length)
    parts = []
    for start, stop in tracked(ranges, "Looking for signals"):
        samples = recording.read(start, stop)
        samples *= np.float32(scale)
        samples -= samples.mean()
        parts.append(spectrogram(samples, size, size).reshape(-1, frames, size).mean(axis=1))
    return np.fft.fftshift(np.nan_to_num(np.concatenate(parts), nan=1e30, posinf=1e30), axes=1), frames


def _threshold(averaged: float, tries: int) -> float:
    """What the mean of that many unit exponentials rarely exceeds in that many tries."""
    return max(float(gammainccinv(max(averaged, 1), _FALSE_ALARM / tries / 12)) / max(averaged, 1), LEAST_RISE)


def _rising(image: Array, frames: int) -> Array:
    """For each frequency, whether it rises above the noise over any of several durations and widths."""
    rows, bins = image.shape
    result = np.zeros(bins, bool)
    for duration in {min(scale, rows) for scale in (*_TIME_SCALES, rows)}:
        rest = np.add.reduceat(image, np.arange(0, rows, duration)) / duration
        for width in (scale for scale in _FREQUENCY_SCALES if scale <= bins // 8):
            if width == 1:
                level, averaged = rest, float(frames * duration)
            else:
                # Strong lines are clipped, or smoothing would smear them over their neighbours.
                averaged = 0.7 * width * frames * duration
                clipped = np.minimum(rest, _threshold(frames * duration, 1))
                level = smooth(clipped.ravel(), width).reshape(rest.shape)
            # The 2% allow for an error in the floor.
            result |= (level > 1.02 * _threshold(averaged, rest.size)).any(axis=0)
    return result


def _joined(edges: list[tuple[int, int]], excess: Array) -> list[tuple[int, int]]:
    """Join a band with a close neighbour, if that is faint enough to be its side lobe or a piece of it."""
    joined: list[tuple[int, int]] = []
    for low, high in edges:
        while joined:
            before, widest = joined[-1], max(high - low, joined[-1][1] - joined[-1][0])
            faint, strong = sorted([excess[low:high].max(), excess[before[0] : before[1]].max()])
            if low - before[1] > max(widest / 2, 2) or faint > max(strong / 15, 1):
                break
            low = joined.pop()[0]
        joined.append((low, high))
    return joined


def _split(low: int, high: int, excess: Array) -> list[tuple[int, int]]:
    """Cut a band at a deep valley, if what lies on the weaker side is too strong to be a side lobe.

    The valley between the tones of FSK is up to 20 dB deep, but does not reach the noise.
    """
    if high - low < 12:
        return [(low, high)]
    level = smooth(excess[low:high], 3)
    left, right = np.maximum.accumulate(level), np.maximum.accumulate(level[::-1])[::-1]
    weaker, stronger = np.minimum(left, right), np.maximum(left, right)
    depth = weaker / (level + 0.3) / np.where(level < 1, 20, 300)
    # Side lobes touch at their nulls, so a wide valley lies before a neighbour, however much weaker that is.
    reach = (high - low) // 48 + 1
    wide = np.lib.stride_tricks.sliding_window_view(np.pad(level, reach, "edge"), 2 * reach + 1).max(axis=1)
    depth = np.where(weaker > stronger / 10, depth, weaker / (wide + 0.3) / 20)
    cut = low + int(depth.argmax())
    return [(low, high)] if depth.max() < 1 else [*_split(low, cut, excess), *_split(cut, high, excess)]
