"""How well a constellation explains a run of symbols, where it does, and at what SNR.

The measure is the gain: the log-likelihood ratio, in nats, against Gaussian noise of the same power.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blindrx.arrays import Array
from blindrx.filters import level_out, power, smooth
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.mixture import gaussian_log_density, posterior
from blindrx.regimes import best_regimes

BLOCK = 16
"""Symbols that are judged together."""
_OUTLIERS = np.float32(0.005)
_ENTRY_COST, _CHANGE_COST = 8.0, 6.0
_TOLL = 0.025
"""Gain per symbol that fitting a clock and a carrier to noise was not seen to reach."""
_VARIANCES = 1 / (1 + 10 ** (np.arange(-1, 33, 3) / 10))
_TAPS = 6
"""The equaliser reaches this many half symbols each way."""
_LAGS = (*range(1, 17), 24, 32)


def block_sums(values: Array) -> Array:
    return np.asarray(np.add.reduceat(values, np.arange(0, len(values), BLOCK)))


def symbol_gains(symbols: Array, points: Array, variance: Array | float, total_power: Array | float) -> Array:
    """A few symbols may be anything, so that one click does not end a burst."""
    ratio = posterior(symbols, points, variance).log_density - gaussian_log_density(symbols, total_power)
    return np.asarray(np.log((1 - _OUTLIERS) * np.exp(np.minimum(ratio, 20)) + _OUTLIERS))


def _best_snr(symbols: Array, points: Array) -> tuple[Array, Array]:
    """For each block of unit-power symbols: an index into `_VARIANCES`, or -1 for noise, and the gain."""
    gains = np.array([block_sums(symbol_gains(symbols, points * np.sqrt(1 - v), float(v), 1.0)) for v in _VARIANCES])
    path, _ = best_regimes(gains - BLOCK * _TOLL, _ENTRY_COST, _CHANGE_COST)
    return path, np.where(path < 0, 0, gains[path, np.arange(len(path))])


@dataclass(frozen=True, eq=False)
class Eye:
    """Symbols scaled and turned to match `points`, with the samples halfway after each as `between`."""

    symbols: Array
    between: Array
    points: Array
    variance: Array
    """Noise power at each symbol."""
    active: Array
    """Whether the constellation explains each symbol's neighbourhood."""
    staggered: bool = False
    """Whether `between` holds the other branch at the same instants instead."""

    @classmethod
    def fit(cls, symbols: Array, between: Array, points: Array) -> "Eye":
        """From samples at unit power. The SNR may change along them, and parts may be noise."""
        path, _ = _best_snr(symbols, points)
        variance = np.repeat(np.where(path < 0, 0.5, _VARIANCES[path]), BLOCK)[: len(symbols)].astype(np.float32)
        active = np.repeat(path >= 0, BLOCK)[: len(symbols)]
        scale = 1 / np.sqrt(1 - variance * active)
        return cls(symbols * scale, between * scale, points, variance * scale**2, active)

    @cached_property
    def gains(self) -> Array:
        """For each block, and 0 outside the active ones."""
        # Refinement may shrink the symbols, which must not count as explaining them.
        level = (power(self.symbols) @ self.active + 1e-9) / ((1 + self.variance) @ self.active + 1e-9)
        return block_sums(
            symbol_gains(self.symbols, self.points, self.variance, level * (1 + self.variance)) * self.active
        )

    @cached_property
    def gain(self) -> float:
        return float(self.gains.sum())

    @cached_property
    def _control(self) -> Array:
        between = level_out(self.between, 2 * BLOCK)
        shapes = [self.points, CONSTELLATIONS["16PSK"]] if np.iscomplexobj(between) else [self.points]
        return np.asarray(np.max([_best_snr(between, points)[1] for points in shapes], axis=0).clip(0))

    def contrast(self, share: float) -> Array:
        """For each block, the gain less this share of what the constellation gains halfway between symbols.

        Clipped noise has two levels and FM has one radius at any instant. Only a clocked signal has them
        at the symbols and not in between.
        """
        return np.asarray(self.gains - share * self._control - BLOCK * _TOLL)

    @cached_property
    def clocked(self) -> Array:
        """For each block, whether it clearly holds clocked, unpredictable symbols."""
        return np.asarray(self.contrast(1.5) * self.novelty > 1)

    @cached_property
    def score(self) -> float:
        """The contrast, discounted where the symbols are predictable: tones and multiples of the rate are."""
        if not self.active.any():
            return 0.0
        # Clipped noise reaches 1.3 times its control. A constellation's control is high anyway, since
        # the samples between its symbols still lie on its axes.
        contrast = self.contrast(1.2 if np.iscomplexobj(self.symbols) else 1.5)
        return best_regimes((contrast * self.novelty)[None], 2 * _ENTRY_COST)[1]

    @cached_property
    def novelty(self) -> Array:
        """For each block: about (1 - the strongest autocorrelation)² of the decisions in its window."""
        decided = (posterior(self.symbols, self.points, self.variance).mean - self.points.mean()) * self.active
        windows = np.pad(decided, (0, -len(decided) % (16 * BLOCK))).reshape(-1, 16 * BLOCK)
        energy = power(windows).sum(axis=1) + 1e-9
        strongest = np.max([np.abs(np.vecdot(windows[:, :-lag], windows[:, lag:])) for lag in _LAGS], axis=0)
        # At twice the true rate, every other step repeats the symbol.
        steps = (windows[:, 1:] * np.conj(windows[:, :-1])).real
        strongest = np.max([strongest, 2 * steps[:, ::2].sum(axis=1), 2 * steps[:, 1::2].sum(axis=1)], axis=0)
        return np.repeat(np.clip(1.15 * (1 - strongest / energy) - 0.1, 0, 1) ** 2, 16)[: -(-len(decided) // BLOCK)]

    def refined(self, rounds: int = 2) -> "Eye":
        """Improve equaliser, gain, phase, offset and noise power on soft decisions."""
        eye = self
        if self.active.sum() < 4 * BLOCK:
            return eye
        for _ in range(rounds):
            eye = eye._tracked()._equalised(self.novelty)
        eye = eye._tracked()
        # An equaliser can also get a clean eye by filtering the data away and keeping a carrier.
        return eye if eye.novelty.sum() > self.novelty.sum() / 2 or not self.score else self._tracked()

    def grown(self) -> "Eye":
        """Refined, and extended as far as decisions can carry it. Dense constellations need that at a burst's ends."""
        eye = self.refined()
        for _ in range(4 if len(self.points) > 8 and self.active.any() else 0):
            near = smooth(eye.active.astype(np.float32), 4 * BLOCK) > 1e-3
            usual = np.float32(2 * np.median(eye.variance[eye.active]))
            eye = (
                replace(eye, active=near, variance=np.where(near & ~eye.active, usual, eye.variance))
                ._tracked()
                ._tracked()
            )
            fitting = np.repeat(best_regimes(eye.gains[None] - BLOCK * _TOLL, _ENTRY_COST)[0] >= 0, BLOCK)[: len(near)]
            eye = replace(eye, active=(near & fitting) | self.active)
        return eye

    def _tracked(self) -> "Eye":
        window = 24 * int(np.ceil(np.sqrt(len(self.points))))
        sent = posterior(self.symbols, self.points, self.variance)
        # What lies outside a burst says nothing about the gain or the noise inside.
        weights = self.active + np.float32(1e-4)
        gain = smooth(self.symbols * np.conj(sent.mean) * weights, window, exclude_self=True)
        gain /= smooth(sent.power * weights, window, exclude_self=True) + 1e-9
        gain = np.where((np.abs(gain) > 0.2) & (smooth(weights, window) > 1e-3), gain, 1)
        symbols, between = self.symbols / gain, self.between / gain
        if not np.iscomplexobj(symbols):
            offset = smooth((symbols - sent.mean) * weights, window, exclude_self=True) / smooth(weights, window)
            symbols, between = symbols - offset, between - offset
        errors = power(symbols - sent.mean) + sent.power - power(sent.mean)
        # Clicks count as outliers.
        errors = np.minimum(errors, 9 * self.variance)
        variance = smooth(errors * weights, 2 * window, exclude_self=True) / smooth(
            weights, 2 * window, exclude_self=True
        )
        variance = np.where(self.active, np.maximum(variance, 2e-4), self.variance)
        return replace(self, symbols=symbols, between=between, variance=variance)

    def _equalised(self, novelty: Array) -> "Eye":
        """Cancel what neighbouring samples predict of each symbol's error: a half-symbol-spaced equaliser."""
        between = self.between * (not self.staggered)
        # The carrier of a unipolar constellation is set aside, or boosting it would pass for equalising.
        middle = self.points.mean()
        samples = np.pad(np.column_stack([self.symbols, between]).ravel() - middle, _TAPS)
        windows = np.lib.stride_tricks.sliding_window_view(samples, 2 * _TAPS + 1)[::2]
        # A preamble shows the channel at one frequency only, so data is preferred.
        telling = self.active & (np.repeat(novelty, BLOCK)[: len(self.active)] > 0.1)
        rows = np.flatnonzero(telling if telling.sum() > 8 * BLOCK else self.active)
        rows = rows[:: len(rows) // 8192 + 1]
        sent = posterior(self.symbols[rows], self.points, self.variance[rows]).mean - middle
        inputs = windows[rows] / np.sqrt(self.variance[rows, None])
        gram = (inputs.conj().T @ inputs).astype(np.result_type(inputs, np.float64))
        gram += 1e-3 * np.trace(gram).real / len(gram) * np.eye(len(gram))
        identity = np.arange(len(gram)) == _TAPS
        shrink = 1 / (1 + self.variance[rows].mean() / np.var(self.points))
        errors = (sent - shrink * (self.symbols[rows] - middle)) / np.sqrt(self.variance[rows])
        taps = identity + np.linalg.solve(gram, inputs.conj().T @ errors) / shrink
        symbols = np.convolve(samples, taps[::-1].astype(samples.dtype), "valid")[::2]
        return replace(self, symbols=symbols + middle)
