"""How well a constellation explains a run of symbols, where it does, and at what SNR.

The measure is the log-likelihood ratio against Gaussian noise of the same power, in nats:
the sum over the symbols y of ln(mean over the points c of N(y; c, variance) / N(y; 0, 1 + variance)).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blindrx.arrays import Array
from blindrx.dsp.filters import agc, agc_gain, power, smooth
from blindrx.dsp.segmentation import best_regimes
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.mixture import gaussian_log_density, posterior
from blindrx.sync.equaliser import Equaliser

SYMBOLS_PER_GROUP = 16
"""Symbols that are judged together."""
_OUTLIERS = np.float32(0.005)
_ENTRY_COST, _CHANGE_COST = 8.0, 6.0
_TOLL = 0.025
"""Nats per symbol that fitting a clock and a carrier to noise was not seen to reach."""
_VARIANCES = 1 / (1 + 10 ** (np.arange(-1, 33, 3) / 10))
_FAINT_RATIO, _FAINT_REACH = 0.1, 4096
"""Nats per symbol, which BPSK has at -2 dB, and the symbols for which such a signal may seem to be absent."""
_TAPS = 6
"""The equaliser reaches this many half symbols each way."""
_LAGS = (*range(1, 17), 24, 32)


def group_sums(values: Array) -> Array:
    return np.asarray(np.add.reduceat(values, np.arange(0, len(values), SYMBOLS_PER_GROUP)))


def symbol_ratios(symbols: Array, points: Array, variance: Array | float, total_power: Array | float) -> Array:
    """A few symbols may be anything, so that one click does not end a burst."""
    return _ratios_over(gaussian_log_density(symbols, total_power), symbols, points, variance)


def _ratios_over(noise: Array, symbols: Array, points: Array, variance: Array | float) -> Array:
    return np.asarray(np.log((1 - _OUTLIERS) * posterior(symbols, points, variance).ratio(noise) + _OUTLIERS))


def _best_snr(symbols: Array, points: Array) -> tuple[Array, Array]:
    """For each group of unit-power symbols: an index into `_VARIANCES`, or -1 for noise, and the ratio."""
    noise, rows = gaussian_log_density(symbols, 1.0), []
    for variance in _VARIANCES.tolist():
        rows.append(group_sums(_ratios_over(noise, symbols, points * np.sqrt(1 - variance), variance)))
        # Few points that explain nothing at this SNR, or nothing better than before, do no better at a higher one.
        if len(rows) > 2 and len(points) <= 16 and not (_pays(rows[-1]) and _pays(rows[-1] - rows[-2], 2)):
            break
    gains = np.array(rows)
    path, _ = best_regimes(gains - SYMBOLS_PER_GROUP * _TOLL, _ENTRY_COST, _CHANGE_COST)
    return path, np.where(path < 0, 0, gains[path, np.arange(len(path))])


def _pays(gains: Array, cost: float = _ENTRY_COST) -> bool:
    return best_regimes(gains[None], cost)[1] > 0


def _predictability(windows: Array, lags: Sequence[int]) -> Array:
    """For each row, its strongest autocorrelation."""
    sums = [np.abs(np.vecdot(windows[:, :-lag], windows[:, lag:])) for lag in lags]
    # At twice the true rate, every other step repeats the symbol.
    sums += [2 * np.vecdot(windows[:, first:-1:2], windows[:, first + 1 :: 2]).real for first in (0, 1)]
    return np.asarray(np.max(sums, axis=0) / (power(windows).sum(axis=1) + 1e-9))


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
    memory: int = 1
    """By this factor, gain and offset are followed more slowly than usual."""

    @classmethod
    def fit(cls, symbols: Array, between: Array, points: Array) -> "Eye":
        """From samples at unit power. The SNR may change along them, and parts may be noise."""
        path, _ = _best_snr(symbols, points)
        variance = np.repeat(np.where(path < 0, 0.5, _VARIANCES[path]), SYMBOLS_PER_GROUP)[: len(symbols)].astype(
            np.float32
        )
        active = np.repeat(path >= 0, SYMBOLS_PER_GROUP)[: len(symbols)]
        scale = 1 / np.sqrt(1 - variance * active)
        return cls(symbols * scale, between * scale, points, variance * scale**2, active)

    @cached_property
    def group_ratios(self) -> Array:
        """For each group, and 0 outside the active ones."""
        # Refinement may shrink the symbols, which must not count as explaining them.
        level = (power(self.symbols) @ self.active + 1e-9) / ((1 + self.variance) @ self.active + 1e-9)
        return group_sums(
            symbol_ratios(self.symbols, self.points, self.variance, level * (1 + self.variance)) * self.active
        )

    @cached_property
    def log_likelihood_ratio(self) -> float:
        return float(self.group_ratios.sum())

    @cached_property
    def _control(self) -> Array:
        between = agc(self.between, 2 * SYMBOLS_PER_GROUP)
        shapes = [self.points, CONSTELLATIONS["16PSK"]] if np.iscomplexobj(between) else [self.points]
        return np.asarray(np.max([_best_snr(between, points)[1] for points in shapes], axis=0).clip(0))

    def contrast(self, share: float) -> Array:
        """For each group, the ratio less this share of the one that the constellation has halfway between symbols.

        Clipped noise has two levels and FM has one radius at any instant. Only a clocked signal has them
        at the symbols and not in between.
        """
        return np.asarray(self.group_ratios - share * self._control - SYMBOLS_PER_GROUP * _TOLL)

    @cached_property
    def clocked(self) -> Array:
        """For each group, whether it clearly holds clocked, unpredictable symbols."""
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
        """For each group: about (1 - the strongest autocorrelation)² of the decisions in its window."""
        decided = (posterior(self.symbols, self.points, self.variance).mean - self.points.mean()) * self.active
        windows = np.pad(decided, (0, -len(decided) % (16 * SYMBOLS_PER_GROUP))).reshape(-1, 16 * SYMBOLS_PER_GROUP)
        strongest = _predictability(windows, _LAGS)
        if np.iscomplexobj(windows) and len(self.points) > 2 and abs(self.points.mean()) < 0.1:
            # FSK passes through the points of PSK too, but by steps that repeat, or that are all of one size.
            steps = windows[:, 1:] * np.conj(windows[:, :-1])
            pattern = np.maximum(_predictability(steps[:, 1:], (1,)), _predictability(windows**2, (1,)))
            strongest = np.maximum(strongest, 2 * pattern - 0.2)
        return np.repeat(np.clip(1.15 * (1 - strongest) - 0.1, 0, 1) ** 2, 16)[: -(-len(decided) // SYMBOLS_PER_GROUP)]

    @property
    def novel_share(self) -> float:
        """How much of the ratio comes from unpredictable symbols."""
        return float(self.group_ratios @ self.novelty / max(self.log_likelihood_ratio, 1))

    def refined(self, rounds: int = 2) -> "Eye":
        """Improve equaliser, gain, phase, offset and noise power on soft decisions."""
        eye = self
        if self.active.sum() < 4 * SYMBOLS_PER_GROUP:
            return eye
        for _ in range(rounds):
            tracked = eye._tracked()
            eye = tracked._equalised(self.novelty)
            if power(eye.symbols - tracked.symbols) @ self.active < 0.02 * (eye.variance @ self.active):
                break
        eye = eye._tracked()
        # An equaliser can also get a clean eye by filtering the data away and keeping a carrier.
        return eye if eye.novelty.sum() > self.novelty.sum() / 2 or not self.score else self._tracked()

    def grown(self) -> "Eye":
        """Refined, and extended as far as decisions can carry it. Dense constellations need that at a burst's ends."""
        if self.is_faint:
            return self._bridged()
        eye = self.refined()
        for _ in range(4 if len(self.points) > 8 and self.active.any() else 0):
            near = smooth(eye.active.astype(np.float32), 4 * SYMBOLS_PER_GROUP) > 1e-3
            usual = np.float32(2 * np.median(eye.variance[eye.active]))
            eye = (
                replace(eye, active=near, variance=np.where(near & ~eye.active, usual, eye.variance))
                ._tracked()
                ._tracked()
            )
            fitting = np.repeat(
                best_regimes(eye.group_ratios[None] - SYMBOLS_PER_GROUP * _TOLL, _ENTRY_COST)[0] >= 0, SYMBOLS_PER_GROUP
            )[: len(near)]
            eye = replace(eye, active=(near & fitting) | self.active)
        return eye

    @property
    def is_faint(self) -> bool:
        """Whether it is BPSK so weak that only chance decides which of its stretches fit."""
        count = np.count_nonzero(self.active)
        is_simple = np.iscomplexobj(self.symbols) and len(self.points) == 2 and abs(self.points.mean()) < 0.1
        return bool(is_simple and count > _FAINT_REACH and self.log_likelihood_ratio < _FAINT_RATIO * count)

    def _bridged(self) -> "Eye":
        """With one gain and noise power for all that lies near a stretch that fits. Decisions are too poor to help."""
        near = smooth(self.active.astype(np.float32), _FAINT_REACH) > 1e-4
        # Noise is alike on both axes, and the signal lies on one.
        unit = (self.symbols / np.sqrt(1 + self.variance * self.active))[near]
        variance = np.float32(1 / np.clip(np.mean(unit**2).real / power(unit).mean(), 0.1, 0.6) - 1)
        scale = np.sqrt((1 + variance * near) / (1 + self.variance * self.active))
        variances = np.where(near, variance, self.variance)
        return replace(
            self, symbols=self.symbols * scale, between=self.between * scale, variance=variances, active=near
        )

    def _tracked(self) -> "Eye":
        window = 24 * self.memory * int(np.ceil(np.sqrt(len(self.points))))
        sent = posterior(self.symbols, self.points, self.variance)
        # What lies outside a burst says nothing about the gain or the noise inside.
        weights = self.active + np.float32(1e-4)
        gain = smooth(self.symbols * np.conj(sent.mean) * weights, window, exclude_self=True)
        gain *= 1 / (smooth(sent.power * weights, window, exclude_self=True) + 1e-9)
        gain = np.where((np.abs(gain) > 0.2) & (smooth(weights, window) > 1e-3), gain, 1)
        inverse = np.conj(gain) * (1 / power(gain))
        symbols, between = self.symbols * inverse, self.between * inverse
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
        samples = np.column_stack([self.symbols, between]).ravel() - middle
        # A preamble shows the channel at one frequency only, so data is preferred.
        telling = self.active & (np.repeat(novelty, SYMBOLS_PER_GROUP)[: len(self.active)] > 0.1)
        rows = np.flatnonzero(telling if telling.sum() > 8 * SYMBOLS_PER_GROUP else self.active)
        equaliser = Equaliser(samples, 2 * rows, _TAPS, np.repeat(1 / self.variance, 2))
        symbols, variance = self.symbols[equaliser.positions // 2], self.variance[equaliser.positions // 2]
        shrink = 1 / (1 + variance.mean() / np.var(self.points))
        errors = posterior(symbols, self.points, variance).mean - middle - shrink * (symbols - middle)
        weights = equaliser.identity + equaliser.solve(errors, 1e-3 * float(np.var(self.points))) / shrink
        return replace(self, symbols=equaliser.filtered(weights, 2) + middle)


def normalised(samples: Array, points: Array) -> tuple[Array, Array]:
    """Symbols and midpoints, scaled so that the symbols have unit power. Uneven points need a longer look."""
    window = int(32 + 1500 * np.var(power(points)) * min(len(points) / 16, 1))
    powers = power(samples[::2])
    local = smooth(powers, window)
    if window > 64:
        # A long window must not reach into the quiet beyond a burst's edge.
        brief = smooth(powers, 8 if np.abs(points).min() > 0 else 24)
        inside = (brief > 0.2 * smooth(powers * brief, window) / (smooth(brief, window) + 1e-30)) + np.float32(1e-4)
        local = smooth(powers * inside, window) / smooth(inside, window)
    scale = agc_gain(local)
    return samples[::2] * scale, samples[1::2] * scale
