"""Ordinary mistakes and extremes end in a right answer or a clear error."""

import errno
import json
import os
import signal
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile

from blindrx import ConvolutionalCode, analyze
from blindrx.jit import kernel
from blindrx.simulation.channel import shifted, white_noise
from blindrx.simulation.link import Link, bit_errors, simulate

RATE = 48_000


@pytest.fixture(scope="module")
def sent():
    link = Link(code=ConvolutionalCode.parse("171,~133"), data_bits=1500, symbol_rate=4800, esn0_db=8, offset_hz=2000)
    return simulate(link, np.random.default_rng(9))


@pytest.mark.parametrize("peak", [1e-36, 3e38])
def test_values_near_the_limits_of_float32(peak, sent):
    samples = (sent.samples.astype(np.complex128) * (peak / abs(sent.samples).max().item())).astype(np.complex64)
    assert bit_errors(analyze(samples, RATE).signals[0].decoded_bits, sent.data[0]) == 0


@pytest.mark.parametrize("delay", [1, 777, 30_001])
def test_a_delay_moves_only_the_start(delay, sent, rng):
    noise = white_noise(delay, np.mean(abs(sent.samples[:2000]) ** 2), rng)
    (found,) = analyze(np.concatenate([noise, sent.samples]), RATE).signals
    assert found.start == pytest.approx(sent.bursts[0][0] + delay / RATE, abs=0.03)
    assert bit_errors(found.decoded_bits, sent.data[0]) == 0


def test_a_wrong_sample_rate_only_scales_the_figures(sent):
    (found,) = analyze(sent.samples, 1000 * RATE).signals
    assert found.symbol_rate == pytest.approx(4.8e6, rel=1e-3)
    assert bit_errors(found.decoded_bits, sent.data[0]) == 0


@pytest.mark.parametrize("format", ["cu8", "cs8", "cs16", "cf64"])
def test_a_wrong_format_gives_no_wrong_code(format, sent, run, tmp_path):
    sent.samples[: len(sent.samples) // 2 * 2].tofile(tmp_path / "a.raw")
    done = run("analyze", tmp_path / "a.raw", "--format", format, "--sample-rate", RATE, "--json")
    document = json.loads(done.stdout)
    assert (done.returncode, document["error"]) == (0, None)
    assert all(s["code"] is None or s["code"]["generators"] == ["171", "133"] for s in document["signals"])
    assert not any(s["frames"] for s in document["signals"])
    right = json.loads(run("analyze", tmp_path / "a.raw", "--format", "cf32", "--json").stdout)
    assert right["signals"][0]["code"]["generators"] == ["171", "133"]


def test_a_header_that_claims_terabytes(sent, tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, sent.samples.view(np.float32).reshape(-1, 2), RATE, "FLOAT", format="RF64")
    content = bytearray(path.read_bytes())
    # The ds64 chunk holds the sizes of the file and of its data, and the number of samples.
    struct.pack_into("<QQQ", content, content.index(b"ds64") + 8, 2**43 + 100, 2**43, 2**40)
    path.write_bytes(content)
    assert bit_errors(analyze(path).signals[0].decoded_bits, sent.data[0]) == 0


def test_hundreds_of_signals_stop_at_the_stated_limit(rng):
    offsets = np.linspace(-0.45, 0.45, 200)
    samples = white_noise(2**18, 1, rng) + sum(shifted(np.full(2**18, 0.1), f, phase=rng.random()) for f in offsets)
    analysis = analyze(samples, RATE, modulation="CW")
    assert len(analysis.signals) == 32
    assert "--frequency" in analysis.recording.notes[-1]


def test_threads_and_repeats_give_identical_results(sent):
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: analyze(sent.samples, RATE).signals[0], range(4))
    assert all(np.array_equal(first.soft_bits, other.soft_bits) for other in others)
    assert bit_errors(first.decoded_bits, sent.data[0]) == 0


def test_a_full_disk_is_named_and_leaves_no_half_result(sent, run, tmp_path, monkeypatch):
    sent.samples.tofile(tmp_path / "a.cf32")
    words = ("analyze", tmp_path / "a.cf32", "--sample-rate", RATE, "--out", tmp_path / "out")

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", full)
        done = run(*words)
    assert (done.returncode, "No space left" in done.stderr) == (2, True)
    assert not (tmp_path / "out" / "result.json").exists()
    assert run(*words).returncode == 0


def test_two_runs_at_once_leave_one_whole_result(sent, tmp_path):
    sent.samples.tofile(tmp_path / "a.cf32")
    command = [sys.executable, "-m", "blindrx", "analyze", "a.cf32", "--out", "out"]
    runs = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert sorted(process.wait() for process in runs) in ([0, 0], [0, 2])
    assert "signal-1.data.u8" in json.loads((tmp_path / "out" / "result.json").read_text())["files"]
    assert bit_errors(np.fromfile(tmp_path / "out" / "signal-1.data.u8", np.uint8), sent.data[0]) == 0
    assert not list(tmp_path.rglob(".*"))


def test_kernels_run_where_no_cache_can_be_written():
    namespace = {}
    # Numba finds no place for the cache of a function without a file, as for one in a read-only folder.
    exec("def double(x): return 2 * x", namespace)
    assert kernel(namespace["double"])(21) == 42


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_ctrl_c_ends_an_archive_in_silence_and_a_rerun_finishes_it(sent, tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(8):
        sent.samples.tofile(tmp_path / "in" / f"{number}.cf32")
    command = [sys.executable, "-m", "blindrx", "analyze", "in", "--sample-rate", str(RATE), "--out", "out", "--json"]
    pipes = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, **pipes, start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert len(subprocess.run(command, **pipes, check=True).stdout.splitlines()) == 8
    assert len(list(tmp_path.rglob("result.json"))) == 8
