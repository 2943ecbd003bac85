"""How well a constellation explains the symbols of short frames, with carrier, gain and channel unknown."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from blindrx.arrays import Array
from blindrx.classifier.frame_symbols import FrameSymbols
from blindrx.dsp.filters import phase, phasor, power
from blindrx.jit import kernel
from blindrx.modulation.constellations import APSK_RINGS, CONSTELLATIONS
from blindrx.modulation.mixture import gaussian_log_density, posterior
from blindrx.sync.carrier import harmonic

_RADII, _LARGEST_RADIUS, _ANGLES = 100, 2.0, 256
_TAPS = 4
"""The equaliser reaches this many half symbols each way."""
_TAP_PRIOR = 0.06
"""How large a correction to the equaliser is expected to be."""
_ROUNDS = 5
_USUAL_OFFSET = 0.003
"""In cycles per symbol. Larger offsets are found too, when the carrier's harmonic shows them clearly."""


@dataclass(frozen=True)
class FrameFit:
    gain: Array
    """Log-likelihood ratio against Gaussian noise, in nats."""
    plain_gain: Array
    """The same before the equaliser, which has less freedom to fit noise."""
    variance: Array
    """What is left unexplained in a symbol."""


def fit_frames(symbols: FrameSymbols, rows: Array, name: str) -> FrameFit:
    """Search for carrier and gain, then refine an equaliser on soft decisions."""
    samples, counts = symbols.samples[rows], symbols.counts[rows]
    inside = np.arange(samples.shape[2] // 2) < counts[:, None]
    times = (np.arange(inside.shape[1]) - (counts[:, None] - 1) / 2).astype(np.float32)
    # The search needs a likelihood broad enough for its grid, and for the noise.
    breadth = np.ceil(np.log2(np.maximum(symbols.noise[rows] / harmonic(name).variance, 1))).astype(int)
    found = np.empty((len(rows), 4))
    centers = _likely_offsets(samples[:, 0, ::2], symbols.offset[rows], name)
    for level in np.unique(breadth).tolist():
        chosen = breadth == level
        found[chosen] = _search(samples[chosen, :, ::2], counts[chosen], centers[chosen], name, level)
    which, scale, offset, phase = found.T[:, :, None]
    turn = phasor(-phase - offset * (np.repeat(times, 2, axis=1) + np.resize([0, 0.5], samples.shape[2])))
    aligned = samples[np.arange(len(rows)), which[:, 0].astype(int)] * turn * scale.astype(np.float32)
    return _refined(
        aligned, inside, times / counts[:, None].astype(np.float32), name, harmonic(name).variance * 2.0**breadth
    )


def _likely_offsets(symbols: Array, rough: Array, name: str) -> Array:
    """Two carrier offsets for each frame, in cycles per symbol: the harmonic's best peak, and the best near `rough`."""
    order, size = harmonic(name).order, 4 * fft.next_fast_len(symbols.shape[1])
    spectra = power(fft.fft(harmonic(name).tone(symbols) * (symbols != 0), size))
    ratios = spectra / (spectra.mean(axis=1, keepdims=True) + 1e-20)
    away = ((fft.fftfreq(size) - order * rough[:, None] + 0.5) % 1 - 0.5) / order
    rows = np.arange(len(symbols))
    best = (ratios - (away / 0.03) ** 2 / 2).argmax(axis=1)
    ratios[rows[:, None], (best[:, None] + np.arange(-2, 3)) % size] = 0
    near = (ratios - (away / _USUAL_OFFSET) ** 2 / 2).argmax(axis=1)
    return np.asarray(rough[:, None] + np.column_stack([away[rows, best], away[rows, near]]))


@cache
def _table(name: str, level: int) -> Array:
    """Log density by radius and angle, with two turns of angles so that any stretch of them is contiguous."""
    variance = min(harmonic(name).variance * 2**level, 0.5)
    grid = (np.arange(_RADII)[:, None] + 0.5) * (_LARGEST_RADIUS / _RADII) * phasor(-np.arange(_ANGLES) / _ANGLES)
    density = posterior(grid.ravel(), CONSTELLATIONS[name], variance).log_density.reshape(grid.shape)
    return np.tile(np.rint(8 * np.logaddexp(density, -6)).astype(np.int16), 2)


def _search(symbols: Array, counts: Array, centers: Array, name: str, level: int) -> Array:
    """For each frame: the best filter, amplitude scale, offset and phase in cycles."""
    spread = np.sqrt(harmonic(name).variance * 2**level)
    # The frame's own power is uncertain by this much where the points differ in size.
    uncertain = np.std(power(CONSTELLATIONS[name])) / (2 * np.sqrt(counts.mean()))
    reach = round(2 * uncertain / (0.55 * spread))
    scales = 1 + 0.55 * spread * np.arange(-reach, reach + 1)
    steps = min(round(1 / (harmonic(name).order * spread)), 5)
    nudges = np.arange(-steps, steps + 1) * 0.4 * spread
    found = np.empty((len(symbols), 4))
    radii, angles = np.abs(symbols) * np.float32(_RADII / _LARGEST_RADIUS), phase(symbols)
    _best_alignment(
        radii, angles, counts, centers, nudges, scales, _table(name, level), _ANGLES // harmonic(name).symmetry, found
    )
    return found


@kernel
def _best_alignment(
    radii: Array,
    angles: Array,
    counts: Array,
    centers: Array,
    nudges: Array,
    scales: Array,
    table: Array,
    phases: int,
    found: Array,
) -> None:
    """All phases are tried at once: each symbol adds a stretch of one row of the table to their scores."""
    flat, width = table.ravel(), np.uint64(table.shape[1])
    scores = np.empty(max(phases, 16), np.int16)
    rows, columns = np.empty((len(scales), radii.shape[2]), np.uint64), np.empty(radii.shape[2], np.uint64)
    for frame in range(len(radii)):
        count, best = counts[frame], -1e9
        for which in range(radii.shape[1]):
            for s in range(len(scales)):
                for k in range(count):
                    rows[s, k] = np.uint64(min(radii[frame, which, k] * scales[s], _RADII - 1)) * width
            for center in centers[frame]:
                for nudge in nudges:
                    offset = center + nudge / count
                    for k in range(count):
                        turns = offset * (k - (count - 1) / 2) - angles[frame, which, k]
                        columns[k] = np.int64(np.rint(turns * _ANGLES)) & (_ANGLES - 1)
                    for s in range(len(scales)):
                        for i in range(len(scores)):
                            scores[i] = 0
                        for k in range(count):
                            start = rows[s, k] + columns[k]
                            for i in range(len(scores)):
                                scores[i] += flat[start + np.uint64(i)]
                        top = scores.argmax()
                        # The last term is the change of variables, without which the smallest scale would win.
                        score = scores[top] + 16 * count * np.log(scales[s])
                        if score > best:
                            best = score
                            found[frame, 0], found[frame, 1] = which, scales[s]
                            found[frame, 2], found[frame, 3] = offset, top / _ANGLES


def _refined(samples: Array, inside: Array, times: Array, name: str, variance: Array) -> FrameFit:
    points, counts = CONSTELLATIONS[name], inside.sum(axis=1)
    taps = np.lib.stride_tricks.sliding_window_view(np.pad(samples, ((0, 0), (_TAPS, _TAPS))), 2 * _TAPS + 1, axis=1)[
        :, ::2
    ]
    start = taps[:, :, _TAPS]
    # Besides the taps: a carrier offset, a wandering phase and a clock error.
    drifts = [
        4 * times * start,
        (8 * times**2 - 2 / 3) * start,
        times * (taps[:, :, _TAPS + 1] - taps[:, :, _TAPS - 1]),
    ]
    inputs = np.concatenate([taps, np.stack(drifts, axis=2)], axis=2) * inside[:, :, None]
    adjoint = np.ascontiguousarray(inputs.conj().swapaxes(1, 2))
    gram = adjoint @ inputs
    symbols, stretch = start, np.ones(inside.shape, np.float32)
    gains = []
    for done in range(_ROUNDS + 1):
        sent = posterior(symbols.ravel(), points, np.repeat(variance, inside.shape[1]))
        mean, energy = sent.mean.reshape(inside.shape) * inside, sent.power.reshape(inside.shape) * inside
        if done in (0, _ROUNDS):
            received = symbols * stretch
            null = gaussian_log_density(received, ((power(received) * inside).sum(axis=1) / counts + 1e-9)[:, None])
            ratios = sent.log_density.reshape(inside.shape) - np.log(power(stretch)) - null
            gains.append((np.maximum(ratios, -6) * inside).sum(axis=1))
        if done == _ROUNDS:
            break
        ridge = (variance / _TAP_PRIOR**2).astype(np.float32)[:, None, None] * np.eye(gram.shape[1], dtype=np.float32)
        correction = np.linalg.solve(gram + ridge, adjoint @ (mean * stretch - start * inside)[:, :, None])
        symbols = start + (inputs @ correction)[:, :, 0]
        symbols /= (np.vecdot(mean * stretch, symbols) + 1e-6)[:, None] / (np.vecdot(energy, power(stretch)) + 1e-6)[
            :, None
        ]
        if name in APSK_RINGS:
            stretch = _ring_gains(symbols, mean, energy, points)
            symbols /= stretch
        variance = np.maximum((power(symbols - mean) * inside + energy - power(mean)).sum(axis=1) / counts, 1e-4)
    return FrameFit(gains[1], gains[0], variance)


def _ring_gains(symbols: Array, mean: Array, energy: Array, points: Array) -> Array:
    """For each symbol, the size and turn of its ring against the usual ones, since APSK's ratios vary."""
    radii = np.unique(np.abs(points).round(4))
    ring = np.searchsorted((radii[1:] + radii[:-1]) / 2, np.sqrt(energy))
    members = (ring[:, :, None] == np.arange(len(radii))).astype(np.float32)
    gains = (((symbols * mean.conj())[:, None] @ members) + 0.5) / ((energy[:, None] @ members) + 0.5)
    return np.take_along_axis(gains[:, 0], ring, axis=1)
