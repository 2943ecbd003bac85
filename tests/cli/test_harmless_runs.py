"""A run touches only what is its own, and leaves nothing behind however it ends."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from blindrx import ConvolutionalCode
from blindrx.simulation.digital import Modulator
from blindrx.simulation.link import Link, simulate

COMMAND = [sys.executable, "-m", "blindrx"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and /dev/full")


def record(path, modulation="BPSK", code=None):
    path.parent.mkdir(exist_ok=True)
    link = Link(Modulator(modulation), code, data_bits=1500 * Modulator(modulation).bits_per_symbol, esn0_db=15)
    simulate(link, np.random.default_rng(0)).samples.tofile(path)
    os.utime(path, (1e9, 1e9))
    return path


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_overwrite_removes_only_what_a_result_lists(run, tmp_path):
    mine = [tmp_path / name for name in ("data.bin", "soft.f32", "signal-2.soft.f32", "signal-1.frames.kiss")]
    for path in mine:
        path.write_text("mine")
    for code in (ConvolutionalCode.parse("171,133"), None):
        words = ("analyze", record(tmp_path / "a.cf32", code=code), "--out", tmp_path, "--overwrite", "--json")
        listed = json.loads(run(*words).stdout)["files"]
        assert {path.name for path in tmp_path.iterdir()} == {"a.cf32", *listed, *(path.name for path in mine)}
    assert "signal-1.data.bin" not in listed
    assert [path.read_text() for path in mine] == ["mine"] * 4


@pytest.mark.parametrize("name", ["data.bin", "result.json"])
def test_a_users_file_in_the_way_is_never_replaced(name, run, rng, tmp_path):
    ConvolutionalCode.parse("171,133").encode(rng.integers(2, size=500)).tofile(tmp_path / "a.u8")
    (tmp_path / name).write_text('{"mine": 1}')
    done = run("code", tmp_path / "a.u8", "--out", tmp_path, "--overwrite")
    assert (done.returncode, name in done.stderr, (tmp_path / name).read_text()) == (2, True, '{"mine": 1}')
    assert len(list(tmp_path.iterdir())) == 2


def test_a_list_cannot_claim_other_files(run, tmp_path):
    (tmp_path / "out").mkdir()
    mine = [tmp_path / "data.bin", tmp_path / "out" / "thesis.tex"]
    for path in mine:
        path.write_text("mine")
    claim = {"format_version": 1, "file": "a", "error": None, "files": ["../data.bin", "thesis.tex", str(mine[0])]}
    (tmp_path / "out" / "result.json").write_text(json.dumps(claim))
    assert run("analyze", record(tmp_path / "a.cf32"), "--out", tmp_path / "out", "--overwrite").returncode == 0
    assert all(path.exists() for path in mine)


def test_a_folder_from_the_first_release_is_reused_and_replaced(run, tmp_path):
    path = record(tmp_path / "in" / "a.cf32", code=ConvolutionalCode.parse("171,133"))
    words, folder = ("analyze", path.parent, "--out", tmp_path / "out", "--json"), tmp_path / "out" / "a.cf32.results"
    old = json.loads(run(*words).stdout)
    # 0.1.0 wrote none of these.
    del old["files"], old["recording"], old["run"]["path"], old["run"]["fingerprint"]
    (folder / "signal-1.aligned.f32").unlink()
    (folder / "signal-1.protocol.toml").unlink()
    (folder / "result.json").write_text(json.dumps(old))
    (folder / "data.bin").write_text("mine")
    assert json.loads(run(*words).stdout) == old
    listed = json.loads(run(*words, "--overwrite", "--code", "none").stdout)["files"]
    assert {path.name for path in folder.iterdir()} == {*listed, "data.bin"}


@pytest.mark.parametrize("later", ["tuesday", "monday"], ids=["another folder", "the same path"])
def test_a_rerun_never_gives_another_files_result(later, run, tmp_path):
    words = ("--out", tmp_path / "out", "--json")
    size = record(tmp_path / "monday" / "pass.cf32", "QPSK").stat().st_size
    run("analyze", tmp_path / "monday", *words)
    assert record(tmp_path / later / "pass.cf32").stat().st_size == size
    done = run("analyze", tmp_path / later, *words)
    assert (done.returncode, json.loads(done.stdout)["signals"]) == (2, [])
    assert "already exists, for" in done.stderr
    assert (
        json.loads(run("analyze", tmp_path / later, *words, "--overwrite").stdout)["signals"][0]["modulation"] == "BPSK"
    )


@on_linux
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["KILL", "TERM"])
def test_workers_end_with_their_archive_run(number, tmp_path):
    for index in range(40):
        record(tmp_path / "in" / f"{index}.cf32")
    command = [*COMMAND, "analyze", "in", "--out", "out", "--json", "--workers", "2"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(number)
        # The workers share these pipes, which therefore close only when the last of them has gone.
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == {signal.SIGKILL: -9, signal.SIGTERM: 143}[number]
    assert len(list(tmp_path.rglob("result.json"))) < 40
    assert {path.name for path in tmp_path.rglob(".*")} <= {".blindrx-unfinished"}


@on_linux
def test_sigterm_removes_the_copy_of_a_pipe(tmp_path):
    command, environment = [*COMMAND, "analyze", "-", "--format", "cu8"], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        assert eventually(lambda: list(tmp_path.glob("*/piped")))
        process.terminate()
        assert process.wait(60) == 143
    assert not list(tmp_path.iterdir())


@on_linux
def test_sigterm_removes_a_half_written_file(tmp_path):
    script = """
import os, pathlib, time
from blindrx.files import atomic
from blindrx.termination import cleaning_up_on_signals
with cleaning_up_on_signals(), atomic(pathlib.Path("a.bin")) as partial:
    partial.write_text("half")
    os.kill(os.getpid(), 15)
    time.sleep(60)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 143
    assert not list(tmp_path.iterdir())


@on_linux
@pytest.mark.parametrize("words", [["analyze", "a.cf32"], ["analyze", ".", "--json"], ["--help"]], ids=" ".join)
def test_a_full_standard_output_is_one_line(words, tmp_path):
    record(tmp_path / "a.cf32")
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, *words], cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    said = [line for line in done.stderr.splitlines() if "compiling" not in line]
    assert (done.returncode, said) == (2, ["blindrx: standard output: No space left on device"])
