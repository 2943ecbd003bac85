"""Following the phase of a weak, drifting tone. Symbol clocks and carriers are both found this way."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.dsp.filters import phase, phasor, power, smooth, spectrogram
from blindrx.jit import kernel

_FRAMES = (256, 1024, 4096)
_SLOPES = (0.0, 0.5, -0.5, 1.0, -1.0, 1.5, -1.5, 2.2, -2.2, 3.0, -3.0, 4.0, -4.0)
"""Steady drifts that are tried, in bins per frame."""
_PADDING = 2
_FLOOR_BINS = 64
_DRIFT_COST, _JUMP_COST = 1.5, 14.0
"""For moving by one bin, or to anywhere, between frames; in units of a noise bin's mean power."""
_CLEAR = 10.0
"""A frame's tone-to-noise ratio above which the tone is surely there."""
_LARGEST_STEP = 1 / 8
"""In cycles per sample. A tone that moves further from one frame to the next has jumped."""
_SWEEP_FRAME = 2048
_DRIFTS = np.arange(-63, 64, 3) / _SWEEP_FRAME**2


@dataclass(frozen=True)
class Tone:
    cycles: Array
    """Unwrapped phase at each sample."""
    trend: Array
    """The same without its fast part: the integral of the tracked frequency."""


def track_tone(z: Array, reach: float, snr: float, shortest: int, *, steady: bool = False, agile: bool = False) -> Tone:
    """The tone in `z` within `reach` cycles per sample of zero.

    Its frequency is the best path through a spectrogram. Its phase is then averaged over the window, of
    at least `shortest` samples, in which the tone stands `snr` times above the noise. Nothing has to
    lock, so the first symbol of a burst is as good as the last. A `steady` tone, as a clock is, keeps
    its frequency over many frames. An `agile` one is strong enough to be followed through sudden steps.
    """
    size, (frequencies, ratios) = _FRAMES[0], _frequency_path(z, _FRAMES[0], reach, steady)
    for longer in _FRAMES[1:]:
        if np.average(ratios, weights=ratios) > 2 * _CLEAR or len(z) < 1.5 * longer:
            break
        path = _frequency_path(z, longer, reach, steady)
        if path[1].mean() > 1.5 * ratios.mean():
            size, (frequencies, ratios) = longer, path
    samples, centers = np.arange(len(z)), np.arange(len(frequencies)) * size / 2
    trend = np.cumsum(np.interp(samples, centers, frequencies))
    still = z * phasor(-trend)
    # A Hann frame gathers a tone as 2/3 of its length in equal weights would, and `smooth` as 3/2.
    strength = np.maximum(smooth(ratios, 3) - 1, 0.5)
    windows = np.clip(snr * min(size, len(z)) / (2.25 * strength), shortest, 4 * size)
    # Each frame's window is blended from the nearest two of a few, which are three times apart.
    rungs = np.log(windows / shortest) / np.log(3)
    mean = np.zeros_like(still)
    for rung in range(int(rungs.min()), int(np.ceil(rungs.max())) + 1):
        share = np.repeat(np.maximum(1 - np.abs(rungs - rung), 0).astype(np.float32), size // 2)
        share = np.pad(share, (size // 4, size), "edge")[: len(z)]
        mean += share * smooth(still, shortest * 3**rung, exclude_self=True)
    if agile:
        # A step in frequency or phase weakens its frame, which would lengthen the window just where it should
        # be short. So a short one takes over wherever it predicts the samples clearly better.
        quick = smooth(still, shortest // 2, exclude_self=True)
        sizes = smooth(np.abs(still), 2 * shortest)
        fits = [smooth((still * np.conj(m)).real / (np.abs(m) + 1e-20), 2 * shortest) for m in (quick, mean)]
        mean = np.where((fits[0] > 0.55 * sizes) & (fits[0] > 1.08 * fits[1]), quick, mean)
    angles = phase(mean)
    angles -= np.cumsum(np.rint(np.diff(angles, prepend=angles[:1])))
    return Tone(trend + angles, trend)


def steady_drift(z: Array) -> float:
    """How fast a faint tone's frequency changes in the middle of `z`, in cycles per sample squared.

    It is 0 unless taking that drift off makes the tone clear, and much clearer than it was.
    """
    middle = z[max(len(z) - _SWEEP_FRAME, 0) // 2 :][:_SWEEP_FRAME]
    peaks = power(fft.fft(middle * _sweeps()[:, : len(middle)], 2 * _SWEEP_FRAME)).max(axis=1)
    clear = peaks.max() > max(2 * _CLEAR * power(middle).sum(), 2 * peaks[_DRIFTS == 0].item())
    return float(_DRIFTS[peaks.argmax()]) if clear else 0.0


@cache
def _sweeps() -> Array:
    return phasor(np.outer(_DRIFTS, np.arange(_SWEEP_FRAME) ** 2 / -2))


def _frequency_path(z: Array, size: int, reach: float, steady: bool) -> tuple[Array, Array]:
    """The tone's frequency every half frame from the start, and each frame's tone-to-noise ratio."""
    bins = size * _PADDING
    half = min(int(reach * bins) + 2, bins // 2)
    spectra = spectrogram(np.pad(z, (0, -len(z) % (size // 2))), size, size // 2, _PADDING)
    wide = min(max(half, _FLOOR_BINS), bins // 2)
    spectra = np.concatenate([spectra[:, -wide:], spectra[:, :wide]], axis=1) + 1e-30
    # The noise under the tone may slope, and may change from frame to frame.
    logarithms = np.log(spectra)
    shape = smooth(logarithms.mean(axis=0), _FLOOR_BINS // 2)
    floor = np.exp(shape + (logarithms - shape).mean(axis=1, keepdims=True) + np.float32(np.euler_gamma))
    ratios = (spectra / floor)[:, wide - half : wide + half]
    scores = np.ascontiguousarray(np.minimum(ratios, np.sqrt(_CLEAR * ratios)), np.float32)
    rows = np.arange(len(scores))
    # The slope is chosen around the strongest frame, so that a long signal is searched once.
    sample = scores[max(int(scores.max(axis=1).argmax()) - 24, 0) :][:48]
    slope = max(_SLOPES, key=lambda s: _best_path(sample, s)[1] - 3 * (s != 0)) if half > _FLOOR_BINS / 2 else 0.0
    path = max((_best_path(scores, s) for s in {0.0, slope}), key=lambda found: found[1])[0]
    left, peak, right = (np.log(ratios[rows, (path + step) % (2 * half)] + 1e-9) for step in (-1, 0, 1))
    fine = path - half + np.clip((right - left) / np.maximum(2 * (2 * peak - left - right), 1e-6), -1, 1)
    weights = np.minimum(np.exp(peak), 4 * _CLEAR) ** 2 + 1e-6
    if 2 * half == bins:
        fine = bins * _unwrapped(fine / bins, weights)
    # Frames without the tone take their frequency from neighbours that have it, along the common drift.
    moves = np.diff(fine)
    trusted = np.minimum(weights[1:], weights[:-1]) * (np.abs(moves - slope) < 2)
    drift, window = (0.0, 16) if steady else (float(trusted @ moves / (trusted.sum() + _CLEAR)), 2)
    level = smooth((fine - drift * rows) * weights, window) / smooth(weights, window)
    # One more frame at each end carries the drift on to the ends of the signal.
    return (np.pad(level, 1, "edge") + drift * np.arange(-1, len(level) + 1)) / bins, np.exp(peak)


def _unwrapped(frequencies: Array, weights: Array) -> Array:
    """A drift past the edge of the spectrum carries on. Each stretch between jumps then lies nearest to the rest."""
    unwrapped = np.unwrap(frequencies, period=1)
    stretches = np.cumsum(np.abs(np.diff(unwrapped, prepend=unwrapped[0])) > _LARGEST_STEP)
    means = np.bincount(stretches, weights * unwrapped) / np.bincount(stretches, weights)
    usual = np.average(phasor(means[stretches]), weights=weights)
    middle = np.angle(usual) / (2 * np.pi) if abs(usual) > 0.5 else 0
    return np.asarray(unwrapped - np.rint(means - middle)[stretches])


@kernel
def _best_path(scores: Array, slope: float) -> tuple[Array, float]:
    """The path, and its score. Moving by `slope` bins each frame is free, and the bins form a circle."""
    frames, bins = scores.shape
    totals = np.zeros((frames, bins + 2), np.float32)
    best = np.zeros(frames, np.int64)
    shifts = np.rint(slope * np.arange(frames)).astype(np.int64) % bins
    row, score = np.empty(bins, np.float32), 0.0
    for frame in range(frames):
        for i in range(bins):
            at = i + shifts[frame]
            row[i] = scores[frame, np.uint64(at if at < bins else at - bins)]
        before = max(frame - 1, 0)
        lead = totals[before, best[before] + 1]
        for i in range(bins):
            drift = max(totals[before, i], totals[before, i + 2]) - np.float32(_DRIFT_COST)
            row[i] += max(max(totals[before, i + 1], drift) - lead, -np.float32(_JUMP_COST))
        for i in range(bins):
            totals[frame, i + 1] = row[i]
        totals[frame, 0], totals[frame, bins + 1] = row[bins - 1], row[0]
        best[frame] = row.argmax()
        score += row[best[frame]]
    path = best.copy()
    for frame in range(frames - 2, -1, -1):
        most = totals[frame, best[frame] + 1] - _JUMP_COST
        for step in range(-1, 2):
            candidate = totals[frame, path[frame + 1] + step + 1] - _DRIFT_COST * abs(step)
            if candidate >= most:
                path[frame], most = (path[frame + 1] + step) % bins, candidate
    return (path + shifts) % bins, score
