"""A code that is known only by its parity checks."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class ParityCode:
    """Many encoders emit these sequences, each for other data, so it has no generators and cannot give data."""

    period: int
    checks: tuple[tuple[int, ...], ...]
    """Positions, from the start of any period, whose bits have a constant sum."""

    @property
    def rate(self) -> Fraction:
        return Fraction(self.period - len(self.checks), self.period)

    @property
    def constraint_length(self) -> int:
        """Total memory plus one."""
        return sum((check[-1] - check[0]) // self.period for check in self.checks) + 1
