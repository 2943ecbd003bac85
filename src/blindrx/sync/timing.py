"""Symbol timing from the clock line in a waveform's power (Oerder and Meyr, 1988), and sampling at it."""

import numpy as np

from blindrx.arrays import Array
from blindrx.dsp.filters import Waveform, agc, phasor, power
from blindrx.dsp.segmentation import best_regimes, runs
from blindrx.dsp.tones import Tone, track_tone
from blindrx.jit import kernel

OVERSAMPLING = 4
"""Waveforms reach the timing stage at this many samples per symbol, or a little more."""
RATE_TOLERANCE = 0.004
_CLOCK_SNR = 150.0
"""Leaves a timing jitter of 0.9% of a symbol, whose interference is some 35 dB down."""
_PAUSE_SYMBOLS = 64
_PAUSE_DEPTH = np.log(4)
"""6 dB under the loudest stretches, which no constellation's own levels reach for 16 symbols on end."""


def line_samples(feature: Array, cycles_per_sample: float) -> Array:
    """Move the spectral line at that frequency to zero, and sum over blocks of `OVERSAMPLING` samples."""
    count = len(feature) // OVERSAMPLING
    shifted = feature[: count * OVERSAMPLING] * phasor(-cycles_per_sample * np.arange(count * OVERSAMPLING))
    return np.asarray(sum(shifted[i::OVERSAMPLING] for i in range(OVERSAMPLING)))


def block_centers(count: int) -> Array:
    return np.arange(count) * OVERSAMPLING + (OVERSAMPLING - 1) / 2


def half_symbol_positions(clock_cycles: Array, cycles_per_sample: float) -> Array:
    """Sample positions of every symbol and of the midpoint after it, in turn, from the clock line's phase."""
    centers = block_centers(len(clock_cycles))
    clock = np.maximum.accumulate(clock_cycles + cycles_per_sample * centers)
    return np.asarray(np.interp(np.arange(np.ceil(clock[0]), np.floor(clock[-1]), 0.5), clock, centers))


def quadrature_carrier(samples: Array) -> Tone:
    """For each block of `line_samples`: the carrier of OQPSK from its fourth power, up to a quarter turn."""
    levelled = agc(samples, 32 * OVERSAMPLING)
    tone = track_tone(line_samples(-(levelled**4) / (power(levelled) + np.float32(0.3)), 0), 0.5, 40, 16)
    return Tone(tone.cycles / 4, tone.trend / 4)


def recover_clock(waveform: Waveform, symbol_rate: float, keyed: Waveform | None = None) -> Array:
    """`half_symbol_positions` for a filtered waveform whose power peaks at the symbols.

    The line is averaged over up to thousands of symbols. That stops at each pause in the power of `keyed`,
    since every burst has its own timing.
    """
    cycles_per_sample = symbol_rate / waveform.rate
    line = line_samples(power(agc(waveform.samples, 32 * OVERSAMPLING)) - 1, cycles_per_sample)
    pieces: list[Array] = []
    pauses, gate = ([], np.ones(1)) if keyed is None else _pauses(keyed, symbol_rate)
    if pauses:
        # The gain control has raised the noise between bursts to their own level, where it would swamp a short one.
        line = line * np.interp(np.linspace(0, len(gate), len(line)), np.arange(len(gate)) + 0.5, gate).astype(
            np.float32
        )
    for piece in np.split(line, [round(pause * waveform.rate / OVERSAMPLING) for pause in pauses]):
        cycles = track_tone(piece, RATE_TOLERANCE, _CLOCK_SNR, 48, steady=True).cycles
        pieces.append(cycles + np.rint(pieces[-1][-1] - cycles[0]) if pieces else cycles)
    return half_symbol_positions(np.concatenate(pieces), cycles_per_sample)


def _pauses(waveform: Waveform, symbol_rate: float) -> tuple[list[float], Array]:
    """The middle of each pause between bursts in seconds, and over time the share of the power that is not noise."""
    size = round(_PAUSE_SYMBOLS / 4 * waveform.rate / symbol_rate)
    count = len(waveform.samples) // size
    if count < 16:
        return [], np.ones(1)
    levels = np.log(power(waveform.samples[: count * size]).reshape(count, -1).mean(axis=1) + 1e-30)
    loud = np.quantile(levels, max(0.95, 1 - 6 / count))
    # A block well below the threshold gains 1, so a pause has to last for four.
    path, _ = best_regimes(np.clip(2 * (loud - _PAUSE_DEPTH - levels), -1, 1)[None], 3.5)
    middles = [(start + stop) * size / 2 / waveform.rate for start, stop in runs(path) if start > 0 and stop < count]
    noise = np.quantile(levels[path >= 0], 0.5) if middles else 0
    return middles, np.maximum(1 - 1.3 * np.exp(np.minimum(noise - levels, 0)), 0.03)


def interpolate(samples: Array, positions: Array) -> Array:
    """Cubic interpolation. At four samples per symbol its error is more than 40 dB down."""
    result = np.empty(len(positions), np.complex64)
    _cubic(np.pad(samples.astype(np.complex64, copy=False), (1, 3)), positions, result)
    return result if np.iscomplexobj(samples) else np.ascontiguousarray(result.real)


@kernel
def _cubic(padded: Array, positions: Array, result: Array) -> None:
    for k in range(len(positions)):
        i = int(positions[k])
        u = positions[k] - i
        outer = (u + 1) * padded[i + 3] - (u - 2) * padded[i]
        inner = (u - 1) * padded[i + 1] - u * padded[i + 2]
        result[k] = u * (u - 1) / 6 * outer + (u + 1) * (u - 2) / 2 * inner
