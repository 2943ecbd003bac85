import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

# The workers inherit this. With a thread for each core in each of them, they would wait on one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def rng():
    return np.random.default_rng(20270101)


@pytest.fixture
def awgn(rng):
    """Bits as +1 and -1 in white noise at this Es/N0."""

    def channel(bits, esn0_db):
        noise = rng.normal(0, np.sqrt(10 ** (-esn0_db / 10) / 2), np.shape(bits))
        return (1 - 2.0 * np.asarray(bits) + noise).astype(np.float32)

    return channel


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings, and its manifest by file name."""
    if not os.environ.get("BLINDRX_RECORDINGS"):
        pytest.skip("BLINDRX_RECORDINGS is not set")
    folder = Path(os.environ["BLINDRX_RECORDINGS"]).resolve()
    return folder, {entry["file"]: entry for entry in json.loads((folder / "manifest.json").read_text())}


@pytest.fixture
def run(capsys, monkeypatch):
    """The command line, in this process: exit status, standard output and standard error."""
    from blindrx.cli import main

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["blindrx", *map(str, words)])
        monkeypatch.setenv("COLUMNS", "200")
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        return subprocess.CompletedProcess(words, stop.value.code or 0, output.out, output.err)

    return command
