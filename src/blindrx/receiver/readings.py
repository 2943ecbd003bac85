"""The ways of reading a waveform as symbols. Each yields eyes, which compete on one likelihood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from blindrx.arrays import Array
from blindrx.filters import Waveform, flat_top, level_out, phasor, power, smooth
from blindrx.modulation.constellations import CONSTELLATIONS, FSK_LEVELS
from blindrx.modulation.pulses import root_raised_cosine
from blindrx.modulation.table import PI4
from blindrx.receiver import timing
from blindrx.receiver.blind_equaliser import blindly_equalised
from blindrx.receiver.carrier import harmonic, recover_carrier
from blindrx.receiver.eye import BLOCK, Eye, block_sums, symbol_gains
from blindrx.receiver.rates import discriminate
from blindrx.receiver.timing import OVERSAMPLING, interpolate, recover_clock
from blindrx.receiver.tones import Tone, track_tone
from blindrx.receiver.tuning import Track, retuned, tuning
from blindrx.regimes import best_regimes

_ROLLOFF = 0.35


@dataclass(frozen=True)
class Reading:
    """`kind` is one of:

    - "level": the waveform is a discriminator's output, and its levels are the symbols.
    - "frequency": the band within `half_width` of `center` goes through a discriminator first.
    - "envelope": the same band's magnitude is keyed on and off, whatever its phase does.
    - "linear": a constellation on a carrier near `center`.
    - "staggered": I and Q change in turn, as in OQPSK and MSK. `rate` counts both.
    """

    kind: Literal["level", "frequency", "envelope", "linear", "staggered"]
    rate: float
    center: float = 0.0
    half_width: float = 0.0
    cutoff: float = 0.65
    """Of the low-pass filter on levels, in symbol rates."""
    equalised: bool = False
    """Whether a blind equaliser comes before the carrier recovery."""
    outer: tuple[float, float] | None = None
    """The centre and half-width of a discriminator that comes before all this, for a subcarrier on FM."""

    @property
    def is_coherent(self) -> bool:
        return self.kind in ("linear", "staggered")


@dataclass(frozen=True, eq=False)
class Demodulation:
    reading: Reading
    modulation: str
    eye: Eye
    times: Array
    """Of each symbol, in seconds."""
    carrier: Array
    """The carrier's smooth phase at each symbol, in cycles."""

    @property
    def frequency(self) -> float:
        """The carrier's mean frequency where the signal is."""
        steps = np.diff(self.carrier) / np.diff(self.times)
        return float(np.average(steps, weights=self.eye.active[1:] + 1e-9))

    @cached_property
    def lopsidedness(self) -> float:
        """How far the middle of a linear signal's spectrum lies from its carrier, in symbol rates.

        It is 0 for a true constellation. MSK passes for BPSK on a carrier a quarter of its rate off
        centre, and pi/4-DQPSK for QPSK an eighth off. Multipath tilts a spectrum but does not move its
        edges, so the centre of gravity counts only as far as the edges agree with it. MSK has no
        such edges, so BPSK goes by the centre of gravity alone.
        """
        eye, turn = self.eye, (self.modulation == PI4) / 8
        samples = (np.column_stack([eye.symbols, eye.between]) * eye.active[:, None])[: 2**14].ravel()
        gravity = float(np.angle(np.vdot(samples[:-1], samples[1:]))) / np.pi + turn
        if abs(gravity) < 0.03 or self.modulation == "BPSK" or len(samples) < 1024:
            return gravity
        # The two edges are copies of each other one rate apart, and their product peaks at the middle.
        spectra = np.fft.fft(samples[: len(samples) // 64 * 64].reshape(-1, 64) * np.hanning(64))
        offsets = np.arange(-13, 14)
        shared = np.abs(np.mean(spectra[:, offsets + 16] * np.conj(spectra[:, offsets - 16]), axis=0))
        coherence = shared / np.sqrt(
            np.prod([power(spectra[:, offsets + side]).mean(axis=0) for side in (16, -16)], axis=0) + 1e-30
        )
        weights = np.maximum(coherence - 2 / np.sqrt(len(spectra)), 0) ** 2 * shared
        return min(gravity, float(weights @ offsets / weights.sum()) / 32 + turn, key=abs) if weights.any() else gravity


def through_discriminator(waveform: Waveform, band: tuple[float, float] | None, rate: float = 0) -> Waveform:
    if band is None:
        return waveform
    center, reach = band
    return discriminate(waveform.band(center, 1.4 * reach, flat_top(reach, 0.4 * reach), max(3 * reach, rate)))


def demodulate(
    waveform: Waveform,
    reading: Reading,
    modulations: Sequence[str],
    track: Track | None = None,
    *,
    turning: bool | None = None,
) -> Iterator[Demodulation]:
    """One result for each modulation. With a `track`, the filter follows it.

    `turning` says whether QPSK is really pi/4-DQPSK. By default its spectrum decides.
    """
    if waveform.duration * reading.rate < 4 * BLOCK:
        return
    reach = max(1.4 * reading.half_width, reading.rate)
    source, center = retuned(waveform, reading.center, reach, track)
    results: Iterator[Demodulation]
    if reading.kind == "level":
        results = _levels(waveform, reading, modulations)
    elif reading.kind == "frequency":
        results = _levels(
            through_discriminator(source, (center, reading.half_width), OVERSAMPLING * reading.rate),
            reading,
            modulations,
        )
    elif reading.kind == "envelope":
        band = source.band(
            center,
            reach,
            flat_top(reading.half_width, 0.4 * reading.half_width),
            max(3 * reach, OVERSAMPLING * reading.rate),
        )
        results = iter([_keyed(Waveform(np.abs(band.samples), band.rate), reading)])
    elif reading.kind == "linear":
        results = _linear(_matched(source, center, reading.rate), reading, modulations, turning)
    else:
        results = iter([_staggered(source, center, reading)])
    for result in results:
        yield replace(result, carrier=result.carrier + tuning(waveform, reading.center, track, result.times))


def _levels(waveform: Waveform, reading: Reading, modulations: Sequence[str]) -> Iterator[Demodulation]:
    rate = reading.rate
    filtered = waveform.lowpass(rate, flat_top(reading.cutoff * rate, 0.35 * rate), OVERSAMPLING * rate)
    samples = filtered.samples
    # Quiet stretches set the offset, so that loud noise before a burst does not leak into it.
    swing = np.abs(smooth(power(np.diff(samples, prepend=samples[:1])), 16 * OVERSAMPLING)) + 1e-30
    weights = np.minimum(2 * np.exp(smooth(np.log(swing), 128 * OVERSAMPLING)) / swing, 1)
    offset = smooth(samples * weights, 128 * OVERSAMPLING) / smooth(weights, 128 * OVERSAMPLING)
    positions = recover_clock(Waveform(samples - offset, filtered.rate), rate)
    times, nearest = positions[::2] / filtered.rate, positions[::2].astype(int)
    values = interpolate(samples, positions)
    values -= np.repeat(_midpoint(values[::2], weights[nearest]), 2)
    for name in modulations:
        points = FSK_LEVELS.get(name, FSK_LEVELS["2FSK"])
        yield Demodulation(reading, name, Eye.fit(*_levelled(values, points), points), times, np.zeros(len(times)))


def _keyed(envelope: Waveform, reading: Reading) -> Demodulation:
    """On and off are judged against the nearest peaks, since cheap transmitters do not hold their power."""
    rate = reading.rate
    filtered = envelope.lowpass(rate, flat_top(reading.cutoff * rate, 0.35 * rate), OVERSAMPLING * rate)
    off = max(float(np.quantile(filtered.samples, 0.2)), 0)
    span = 12 * OVERSAMPLING
    peaks = np.maximum.reduceat(filtered.samples, np.arange(0, len(filtered.samples), span))
    peaks = np.repeat(np.max([np.roll(peaks, step) for step in (-1, 0, 1)], axis=0), span)[: len(filtered.samples)]
    levels = np.tanh(2 * (2 * (filtered.samples - off) / np.maximum(0.9 * peaks - off, 1.5 * off + 1e-9) - 1))
    positions = recover_clock(Waveform(levels, filtered.rate), rate)
    eye = Eye.fit(*_levelled(interpolate(levels, positions), FSK_LEVELS["2FSK"]), FSK_LEVELS["2FSK"])
    on_air = peaks[positions[::2].astype(int)] > 2 * off
    return Demodulation(
        reading, "OOK", replace(eye, active=eye.active & on_air), positions[::2] / filtered.rate, np.zeros(len(on_air))
    )


def _midpoint(symbols: Array, weights: Array) -> Array:
    """Halfway between two levels, however unevenly they are used: the mean plus half the skew times the spread."""
    rough = smooth(symbols, 96)
    first, second, third = (smooth((symbols - rough) ** k * weights, 96) / smooth(weights, 96) for k in (1, 2, 3))
    return np.asarray(rough + (third - first * second) / (2 * np.maximum(second - first**2, 1e-30)))


def _linear(
    filtered: Waveform, reading: Reading, modulations: Sequence[str], turning: bool | None
) -> Iterator[Demodulation]:
    positions = recover_clock(filtered, reading.rate)
    samples, times = interpolate(filtered.samples, positions), positions[::2] / filtered.rate
    if reading.equalised:
        equalised = blindly_equalised(samples)
        if equalised is None and turning is None:
            return
        samples = samples if equalised is None else equalised
    for name in dict.fromkeys("QPSK" if name == PI4 else name for name in modulations):
        points = CONSTELLATIONS[name]
        symbols, between = _levelled(samples, points)
        carrier = recover_carrier(symbols, name)
        turn = phasor(-carrier.cycles)
        turn *= _orientation(symbols * turn, name)
        halfway = turn * phasor(-np.gradient(carrier.trend) / 2)
        result = Demodulation(reading, name, Eye.fit(symbols * turn, between * halfway, points), times, carrier.trend)
        is_pi4 = name == "QPSK" and (abs(result.lopsidedness) > 1 / 16 if turning is None else turning)
        yield _as_pi4(result) if is_pi4 else result


def _as_pi4(result: Demodulation) -> Demodulation:
    """pi/4-DQPSK is QPSK on a carrier an eighth of the rate to either side. It is always given as the upper."""
    eye, count = result.eye, np.arange(len(result.times))
    if result.lopsidedness < 0:
        return replace(result, modulation=PI4, carrier=result.carrier - count / 8)
    eye = replace(eye, symbols=eye.symbols * phasor(-count / 4), between=eye.between * phasor(-(count + 0.5) / 4))
    return replace(result, modulation=PI4, eye=eye, carrier=result.carrier + count / 8)


def _staggered(tuned_in: Waveform, center: float, reading: Reading) -> Demodulation:
    """The squared signal has a line on either side of twice the carrier.

    The sum of their phases gives the carrier and their difference the clock. A small roll-off leaves them
    too weak to follow, and then the carrier is taken from the fourth power first.
    """
    pair_rate = reading.rate / 2
    filtered = _matched(tuned_in, center, pair_rate)
    # The lines come from the band's edges, which a matched filter weakens.
    wide = tuned_in.band(center, pair_rate, flat_top(0.75 * pair_rate, 0.2 * pair_rate), OVERSAMPLING * pair_rate)
    squared, step = level_out(wide.samples, 32 * OVERSAMPLING) ** 2, pair_rate / filtered.rate
    upper, lower = (timing.line_samples(squared, sign * step) for sign in (1, -1))
    # Both lines move with the carrier, so their phase difference is steady, and then lets them be added.
    rough = track_tone(upper, 0.3, 15, 16).cycles
    clock = track_tone(lower * phasor(-rough), 2 * timing.RATE_TOLERANCE, 100, 128, steady=True).cycles
    both = track_tone(upper + lower * phasor(-clock), 0.3, 60, 16)
    carrier = Tone(both.cycles / 2 + clock / 4, both.trend / 2 + clock / 4)
    by_lines = _staggered_symbols(filtered, reading, carrier, -clock / 2)
    # The lines of MSK, and of a wide roll-off, are strong enough.
    if abs(np.mean(upper * phasor(-both.cycles))) > 0.2 * OVERSAMPLING:
        return by_lines
    carrier = timing.quadrature_carrier(filtered.samples)
    still = phasor(-2 * carrier.cycles)
    clock = track_tone(upper * still + np.conj(lower * still), timing.RATE_TOLERANCE, 100, 128, steady=True).cycles
    return max(by_lines, _staggered_symbols(filtered, reading, carrier, clock), key=lambda result: result.eye.gain)


def _staggered_symbols(filtered: Waveform, reading: Reading, carrier: Tone, clock: Array) -> Demodulation:
    positions = timing.half_symbol_positions(clock, reading.rate / 2 / filtered.rate)
    centers = timing.block_centers(len(clock))
    samples = interpolate(filtered.samples, positions) * phasor(-np.interp(positions, centers, carrier.cycles))
    samples[1::2] *= -1j
    # The lines carry the data's own noise, which decisions do not.
    for _ in range(3):
        steady = smooth(samples * np.tanh(2 * level_out(samples, 64).real), 48)
        samples *= np.conj(steady) / (np.abs(steady) + np.float32(1e-30))
    times = positions / filtered.rate
    # Across the axis that holds a symbol lies the other branch, halfway between its own two symbols.
    eye = Eye.fit(*_levelled(samples.view(np.float32), FSK_LEVELS["2FSK"]), FSK_LEVELS["2FSK"])
    trend = np.interp(positions, centers, carrier.trend)
    return Demodulation(reading, "OQPSK", replace(eye, staggered=True), times, trend)


def _matched(waveform: Waveform, center: float, rate: float) -> Waveform:
    reach = rate * (1 + _ROLLOFF) / 2
    return waveform.band(center, reach, lambda f: root_raised_cosine(f / rate, _ROLLOFF), OVERSAMPLING * rate)


def _levelled(samples: Array, points: Array) -> tuple[Array, Array]:
    """Symbols and midpoints, scaled so that the symbols have unit power. Uneven points need a longer look."""
    window = int(32 + 1500 * np.var(power(points)) * min(len(points) / 16, 1))
    powers = power(samples[::2])
    local = smooth(powers, window)
    if window > 64:
        # A long window must not reach into the quiet beyond a burst's edge.
        brief = smooth(powers, 8 if np.abs(points).min() > 0 else 24)
        inside = (brief > 0.2 * smooth(powers * brief, window) / (smooth(brief, window) + 1e-30)) + np.float32(1e-4)
        local = smooth(powers * inside, window) / smooth(inside, window)
    scale = 1 / np.sqrt(np.maximum(local, 1e-9 * local.max(initial=0) + 1e-30))
    return samples[::2] * scale, samples[1::2] * scale


def _orientation(symbols: Array, name: str) -> Array:
    """For each symbol, the rotation that its carrier harmonic left open."""
    chosen = harmonic(name)
    if len(chosen.rotations) == 1:
        return np.ones(1, np.complex64)
    gains = np.array(
        [
            block_sums(symbol_gains(symbols * turn, CONSTELLATIONS[name], chosen.variance, 1.0))
            for turn in chosen.rotations
        ]
    )
    path, _ = best_regimes(gains - gains.min(axis=0) + 1, 0, 12)
    return np.repeat(chosen.rotations[path], BLOCK)[: len(symbols)]
