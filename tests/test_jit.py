import numpy as np

from blindrx.jit import kernel


def test_llvm_is_told_that_arrays_do_not_overlap():
    """The flag is private to Numba, whose version is bounded for that reason."""
    namespace = {}
    exec("def add(source, target):\n    for i in range(len(source)): target[i] += source[i]", namespace)
    add = kernel(namespace["add"])
    add(np.ones(3), np.ones(3))
    definition = next(line for line in add.inspect_llvm(add.signatures[0]).splitlines() if line.startswith("define"))
    assert all("noalias" in part for part in definition.split(",") if part.endswith(("%arg.source.4", "%arg.target.4")))
    assert "%arg.target.4" in definition
