"""The decorator for all Numba kernels."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler import Compiler

from blindrx.arrays import Array

P = ParamSpec("P")
R = TypeVar("R")


@cache
def _announce_compiling() -> None:
    logging.getLogger("blindrx").info("compiling the kernels that this needs; later runs will reuse them")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _DistinctArrays(Compiler):
    """Tells LLVM that array arguments do not overlap, as Numba does for its own parallel loops.

    Without it, every short vector loop first tests for overlap, which makes the trellis kernels
    several times slower.
    """

    def define_pipelines(self) -> Any:
        _announce_compiling()
        self.state.flags.noalias = True
        return super().define_pipelines()  # type: ignore[no-untyped-call]


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use and cache on disk. Sums may be reordered, so that they vectorise.

    An array that the kernel writes to must not overlap any other argument.
    """
    compile_function = numba.njit(
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract", "nsz"},
        pipeline_class=_DistinctArrays,
    )
    compiled = compile_function(function)
    # With no folder to write to, each run compiles anew.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast("Callable[P, R]", compiled)


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> Array:
    """Zeros that begin on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
