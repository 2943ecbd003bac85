"""Undoing multipath by least squares, and blindly, before the carrier or the constellation is known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindrx.arrays import Array
from blindrx.dsp.filters import power, smooth, unit_power
from blindrx.dsp.segmentation import best_regimes, runs

FEWEST_SYMBOLS = 192
_MOST_REACH = 48
_MOST_ROWS = 6144
_ROUNDS = 7
_RIDGE = 2e-4
_MOST_POWER = 3.0
"""Beyond this a sample's pull grows no faster than its size, or one click would steer the filter."""
_LEAST_CURVATURE = 0.2
_PAUSE_LEVEL = 1 / 30
"""Of the level at which most energy arrives. A burst 15 dB down adds nothing to the fit that they share."""
_LEVEL_SAMPLES, _LEVEL_STEP, _LEVEL_COST = 32, 0.15, 14.0


@dataclass(frozen=True, eq=False)
class Taps:
    weights: Array
    prior: Array
    """The power expected of each tap. Those that the data does not call for are thereby held near zero."""
    ridge: Array | float = _RIDGE


class Equaliser:
    """A filter that is fitted at the samples `positions`, or at some of them if they are many."""

    def __init__(self, samples: Array, positions: Array, reach: int, scales: Array | None = None) -> None:
        """`scales` weighs the fit, and has an entry for each sample."""
        # A regular choice would make the carrier's frequency ambiguous.
        self.positions = positions[np.random.default_rng(0).random(len(positions)) * len(positions) < _MOST_ROWS]
        self._padded = np.pad(samples, reach)
        self.inputs = np.lib.stride_tricks.sliding_window_view(self._padded, 2 * reach + 1)[self.positions]
        self.identity = (np.arange(2 * reach + 1) == reach).astype(samples.dtype)
        self._adjoint = self.inputs.conj().T
        if scales is not None:
            self._adjoint = self._adjoint * (scales[self.positions] / scales[self.positions].mean())

    @cached_property
    def _gram(self) -> Array:
        return np.asarray(self._adjoint @ self.inputs / len(self.inputs), np.result_type(self.inputs, np.float64))

    def solve(self, target: Array, ridge: Array | float) -> Array:
        """The weights whose output comes nearest to `target`. `ridge` is the price of their squares."""
        matrix = self._gram + np.diag(np.broadcast_to(ridge, len(self._gram)))
        return np.asarray(np.linalg.solve(matrix, self._adjoint @ target / len(target)), self.inputs.dtype)

    def toward(self, target: Array, output: Array, taps: Taps) -> Taps:
        """One step from `taps`, which gave `output`, and whose sizes say which of them matter."""
        noise = float(power(target - output).mean()) / len(target) + 1e-12
        ridge = _RIDGE + noise / taps.prior
        weights = self.solve(target, ridge)
        return Taps(weights, np.abs(smooth(power(weights), 4)) + 0.3 * noise, ridge)

    def freedom(self, taps: Taps) -> float:
        """How many of the taps are in effect free."""
        matrix = self._gram + np.diag(np.broadcast_to(taps.ridge, len(self._gram)))
        return float(np.trace(np.linalg.solve(matrix, self._gram)).real)

    def filtered(self, weights: Array, stride: int = 1) -> Array:
        """At every `stride`-th sample. For complex samples this is faster than `np.convolve`."""
        count = len(self._padded) - len(weights) + 1
        return np.asarray(sum(weight * self._padded[tap : tap + count : stride] for tap, weight in enumerate(weights)))


def blind_reach(count: int) -> int:
    """Samples each way, for a fit at `count` of them. At two per symbol, 48 undo echoes some 10 symbols late."""
    return min(count // 24 + 1, _MOST_REACH)


def blind_equaliser(samples: Array, stride: int) -> tuple[Equaliser, Taps, float]:
    """The filter that makes every `stride`-th sample least Gaussian, and by how much it lowers their kurtosis.

    Interference between symbols raises their fourth moment towards a Gaussian's. Shalvi and Weinstein's
    super-exponential iteration lowers it again in a few least-squares steps. Stretches that stay Gaussian
    hold only noise, and are left out of the second half of those steps.
    """
    samples, stretches, levels = _levelled_in_steps(samples)
    positions = np.arange(0, len(samples), stride)
    if stride == 1:
        # A tone has a steadier envelope than any keying, so a faint one between bursts would win the filter.
        heard = levels[stretches]
        loud = positions[heard > _PAUSE_LEVEL * (heard @ heard) / (heard.sum() + 1e-30)]
        positions = loud if len(loud) >= 4 * FEWEST_SYMBOLS else positions
    reach = blind_reach(len(positions))
    everywhere = Equaliser(samples, positions, reach)
    labels = stretches[everywhere.positions]
    taps = Taps(everywhere.identity, 0.1 * np.exp(-np.abs(np.arange(-reach, reach + 1)) / 8) + 1e-4)

    def among(chosen: Array) -> Equaliser:
        enough = len(chosen) > chosen.sum() > 8 * reach
        return Equaliser(samples, everywhere.positions[chosen], reach) if enough else everywhere

    starts = dict.fromkeys([everywhere, among(labels == np.bincount(labels).argmax())])
    found = [_descended(start, taps) for start in starts]
    orders = [_orders(everywhere.inputs @ taps.weights, labels) for taps in found]
    taps, order = max(zip(found, orders, strict=True), key=lambda pair: pair[1].max())
    equaliser = among((order > order.max() / 3)[labels])
    taps = _descended(equaliser, taps)
    return equaliser, taps, _kurtosis(equaliser.inputs[:, reach]) - _kurtosis(equaliser.inputs @ taps.weights)


def _descended(equaliser: Equaliser, taps: Taps) -> Taps:
    for _ in range(_ROUNDS):
        output = unit_power(equaliser.inputs @ taps.weights)
        taps = equaliser.toward(_constant_modulus_step(output), output, taps)
    return taps


def _orders(output: Array, labels: Array) -> Array:
    """For each stretch: how far its kurtosis is surely below a Gaussian's."""
    counts = np.bincount(labels) + 1e-9
    second, fourth = (np.bincount(labels, power(unit_power(output)) ** k) / counts for k in (1, 2))
    return np.asarray((2 if np.iscomplexobj(output) else 3) - fourth / (second**2 + 1e-30) - 8 / np.sqrt(counts))


def _constant_modulus_step(output: Array) -> Array:
    """The target y·(1 + (m - |y|²) / c) of a Newton step on the kurtosis m, whose curvature is c.

    This is Godard's constant-modulus update (1980), with a step that is shortened while y is nearly Gaussian.
    """
    powers = power(output)
    capped = np.minimum(powers, np.float32(_MOST_POWER))
    moment = (powers * capped).mean()
    slope = capped.mean() + (1 if np.iscomplexobj(output) else 2) * (powers * (powers < _MOST_POWER)).mean()
    return np.asarray(output * (1 + (moment - capped) / np.float32(max(slope - moment, _LEAST_CURVATURE))))


def _kurtosis(values: Array) -> float:
    return float(np.mean(power(unit_power(values)) ** 2))


def _levelled_in_steps(samples: Array) -> tuple[Array, Array, Array]:
    """Unit power within each stretch of steady power, each sample's stretch, and each stretch's power before.

    Unlike a sliding gain control, this keeps the edges of bursts sharp and adds no noise between them.
    """
    powers = np.add.reduceat(power(samples), np.arange(0, len(samples), _LEVEL_SAMPLES)) / _LEVEL_SAMPLES
    logarithms = np.log(np.maximum(powers, 1e-9 * powers.max() + 1e-30))
    ratios = logarithms - np.arange(logarithms.min(), logarithms.max() + _LEVEL_STEP, _LEVEL_STEP)[:, None]
    # A block's power counts as the mean of 12 independent exponentials.
    spans = runs(best_regimes(12 * (ratios - np.exp(np.minimum(ratios, 4))) + 1e3, 0, _LEVEL_COST)[0])
    stretches = np.repeat(np.arange(len(spans)), np.diff(spans).ravel() * _LEVEL_SAMPLES)[: len(samples)]
    levels = np.bincount(stretches, power(samples)) / np.bincount(stretches)
    return samples / np.sqrt(levels + 1e-30).astype(np.float32)[stretches], stretches, levels
