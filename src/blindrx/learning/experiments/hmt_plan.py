"""Which runs reproduce HMT-Net's paper, and how long each trains under each budget."""

from dataclasses import dataclass, replace

from blindrx.errors import InputError
from blindrx.learning.settings import Recipe

FIXED_RATE_WEIGHTS = tuple(tenths / 10 for tenths in range(1, 10))
REPEATS = ("hmt-net", "hmt-net-seed-1", "hmt-net-seed-2")
"""The same run from three seeds, which shows how large a difference between runs has to be."""
_VARIANTS = ("hst-net", "hst-net-length", "hct-net", "hmt-net-no-dca", "hmt-net-no-ct", "hmt-net-no-cwt")
BASELINES = ("mar-net", "amscn", "ffmnet", "convlstm-tfn")


@dataclass(frozen=True)
class Run:
    model: str
    input_kind: str
    recipe: Recipe


@dataclass(frozen=True)
class Budget:
    name: str
    frames_per_cell: int
    validation_per_cell: int
    test_per_cell: int
    comparison_input: str
    comparison_recipe: Recipe
    input_recipes: dict[str, Recipe]
    """HMT-Net's longer run on each input. The comparison run stands in for an input that is not listed."""

    def input_run(self, kind: str) -> str:
        return f"input-{kind}" if kind in self.input_recipes else "hmt-net"

    def runs(self) -> dict[str, Run]:
        """Every run, by the name of its folder."""
        kind, recipe = self.comparison_input, self.comparison_recipe
        runs = {name: Run("hmt-net", kind, replace(recipe, seed=seed)) for seed, name in enumerate(REPEATS)}
        runs |= {model: Run(model, kind, recipe) for model in _VARIANTS + BASELINES}
        for weight in FIXED_RATE_WEIGHTS:
            fixed = replace(recipe, loss_weights=(weight, round(1 - weight, 1)))
            runs[f"weights-{weight}"] = Run("hmt-net", kind, fixed)
        return {f"input-{k}": Run("hmt-net", k, r) for k, r in self.input_recipes.items()} | runs


def budget(name: str) -> Budget:
    step = Recipe(epochs=1, epoch_frames=64)
    short = Recipe(epochs=1, epoch_frames=96_000, schedule="cosine")
    # One pass of the paper's recipe, after which its schedule has not yet had anything to do.
    one_pass = Recipe(epochs=1)
    budgets = [
        Budget("smoke", 5, 1, 1, "syndrome", step, {"paper": step, "raw": step}),
        Budget(
            "cpu", 1000, 5, 50, "syndrome", short,
            {"syndrome": replace(one_pass, schedule="cosine"), "paper": one_pass, "raw": one_pass},
        ),
        Budget("paper", 1000, 200, 200, "paper", Recipe(), {"raw": Recipe(), "syndrome": Recipe()}),
    ]  # fmt: skip
    for candidate in budgets:
        if candidate.name == name:
            return candidate
    raise InputError(f"unknown budget {name!r}; choose from {', '.join(b.name for b in budgets)}")
