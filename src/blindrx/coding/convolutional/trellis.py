"""The state graph of an encoder, in the form that the Viterbi and likelihood kernels read."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from blindrx.arrays import Array


@dataclass(frozen=True, eq=False)
class Trellis:
    """Edge `e` into state `s` comes from `previous[s, e]` and emits output `j` as bit `j` of `labels[s, e]`.

    `keep[step, j]` says whether output `j` is transmitted; its rows repeat.
    """

    previous: Array
    labels: Array
    keep: Array

    @property
    def states(self) -> int:
        return len(self.previous)

    @property
    def outputs(self) -> int:
        return int(self.keep.shape[1])

    @cached_property
    def period(self) -> int:
        """Transmitted bits in one period of `keep`: the number of ways to enter a stream."""
        return int(self.keep.sum())

    @property
    def period_steps(self) -> int:
        return len(self.keep)

    @property
    def period_inputs(self) -> int:
        """Data bits in one period of `keep`."""
        return self.period_steps * (int(self.previous.shape[1]).bit_length() - 1)

    @property
    def rate(self) -> Fraction:
        return Fraction(self.period_inputs, self.period)

    def step_of(self, position: int) -> int:
        """The step that emits transmitted bit number `position`."""
        periods, rest = divmod(position, self.period)
        return periods * self.period_steps + int(np.flatnonzero(self.keep)[rest]) // self.outputs

    def position_of(self, step: int) -> int:
        """How many bits are transmitted before this step."""
        periods, rest = divmod(step, self.period_steps)
        return periods * self.period + int(self.keep[:rest].sum())

    @cached_property
    def is_catastrophic(self) -> bool:
        """Whether an endless path that is not the zero path emits the same bits as the zero path.

        A few channel errors can then cause unboundedly many data errors (Massey and Sain's condition).
        """
        masks = self.keep @ (1 << np.arange(self.outputs))
        silent = [(self.labels ^ self.labels[0, 0]) & mask == 0 for mask in masks]
        alive = np.ones((self.period_steps, self.states), bool)
        while True:
            before = int(alive.sum())
            for step, edges in enumerate(silent):
                usable = edges & alive[step - 1][self.previous] & alive[step][:, None]
                alive[step] &= usable.any(axis=1)
                alive[step - 1] &= np.bincount(self.previous[usable], minlength=self.states) > 0
            if alive.sum() == before:
                return bool(alive[:, 1:].any())
