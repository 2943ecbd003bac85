"""How well a constellation explains a run of symbols, where it does, and at what SNR.

The measure is the gain: the log-likelihood ratio, in nats, against Gaussian noise of the same power.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blindrx.arrays import Array
from blindrx.filters import level_out, power, smooth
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
        scale = 1 / np.sqrt(1 - variance)
        active = np.repeat(path >= 0, BLOCK)[: len(symbols)]
        return cls(symbols * scale, between * scale, points, variance * scale**2, active)

    @cached_property
    def gains(self) -> Array:
        """For each block, and 0 outside the active ones."""
        return block_sums(symbol_gains(self.symbols, self.points, self.variance, 1 + self.variance) * self.active)

    @cached_property
    def gain(self) -> float:
        return float(self.gains.sum())

    @cached_property
    def _control(self) -> Array:
        return np.asarray(np.maximum(_best_snr(level_out(self.between, 2 * BLOCK), self.points)[1], 0))

    def contrast(self, share: float) -> Array:
        """For each block, the gain less this share of what the constellation gains halfway between symbols.

        Clipped noise has two levels and FM has one radius at any instant. Only a clocked signal has them
        at the symbols and not in between.
        """
        return np.asarray(self.gains - share * self._control - BLOCK * _TOLL)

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
            eye = eye._tracked()._equalised()
        return eye._tracked()

    def _tracked(self) -> "Eye":
        window = 24 * int(np.ceil(np.sqrt(len(self.points))))
        sent = posterior(self.symbols, self.points, self.variance)
        gain = smooth(self.symbols * np.conj(sent.mean), window, exclude_self=True) / (
            smooth(sent.power, window) + 1e-6
        )
        gain = np.where(np.abs(gain) > 0.2, gain, 1)
        symbols, between = self.symbols / gain, self.between / gain
        if not np.iscomplexobj(symbols):
            offset = smooth(symbols - sent.mean, window, exclude_self=True)
            symbols, between = symbols - offset, between - offset
        errors = power(symbols - sent.mean) + sent.power - power(sent.mean)
        # Clicks count as outliers, and noise outside a burst says nothing about the noise inside.
        errors, weights = np.minimum(errors, 9 * self.variance), self.active + np.float32(1e-4)
        variance = smooth(errors * weights, 2 * window, exclude_self=True) / smooth(
            weights, 2 * window, exclude_self=True
        )
        variance = np.where(self.active, np.maximum(variance, 2e-4), self.variance)
        return replace(self, symbols=symbols, between=between, variance=variance)

    def _equalised(self) -> "Eye":
        """Cancel what neighbouring samples predict of each symbol's error: a half-symbol-spaced equaliser."""
        between = self.between * (not self.staggered)
        samples = np.pad(np.column_stack([self.symbols, between]).ravel(), _TAPS)
        windows = np.lib.stride_tricks.sliding_window_view(samples, 2 * _TAPS + 1)[::2]
        rows = np.flatnonzero(self.active)
        rows = rows[:: len(rows) // 8192 + 1]
        sent = posterior(self.symbols[rows], self.points, self.variance[rows]).mean
        inputs = windows[rows] / np.sqrt(self.variance[rows, None])
        gram = (inputs.conj().T @ inputs).astype(np.result_type(inputs, np.float64))
        gram += 1e-3 * np.trace(gram).real / len(gram) * np.eye(len(gram))
        identity = np.arange(len(gram)) == _TAPS
        shrink = 1 / (1 + self.variance[rows].mean())
        errors = (sent - shrink * self.symbols[rows]) / np.sqrt(self.variance[rows])
        taps = identity + np.linalg.solve(gram, inputs.conj().T @ errors) / shrink
        symbols = np.convolve(samples, taps[::-1].astype(samples.dtype), "valid")[::2]
        return replace(self, symbols=np.ascontiguousarray(symbols))
