import json
import subprocess
import sys

import numpy as np
import pytest

from blindrx import ConvolutionalCode
from blindrx.simulation.link import bit_errors

CCSDS = ConvolutionalCode.parse("171,~133")


def imported_by(*words):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "blindrx", *words], capture_output=True, text=True)
    assert done.returncode == 0
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"numpy", "numba", "scipy", "torch", "onnxruntime", "matplotlib"}


def test_the_network_runs_without_torch(tmp_path, rng, awgn):
    awgn(CCSDS.encode(rng.integers(2, size=900)), 4).tofile(tmp_path / "a.f32")
    modules = imported_by("code", str(tmp_path / "a.f32"), "--model", "hmt-net")
    assert "onnxruntime" in modules
    assert "torch" not in modules


def test_demo_recovers_its_data(run):
    assert "8,000 right" in run("demo").stdout


@pytest.mark.parametrize(
    ("name", "making", "reading"),
    [
        ("iq.wav", ["--offset", -3000], []),
        ("IQ.CF32", ["--modulation", "QPSK"], ["--sample-rate", 48_000]),
        ("[bold]ssb.wav", ["--output", "ssb", "--offset", 8000], []),
        ("fm.wav", ["--output", "fm", "--modulation", "2FSK", "--esn0", 14], []),
    ],
)
def test_simulate_then_analyze(name, making, reading, run, tmp_path):
    path, out = tmp_path / name, tmp_path / "out"
    assert run("simulate", path, *making).returncode == 0
    before, truth = path.read_bytes(), json.loads((tmp_path / f"{name}.truth.json").read_text())
    done = run("analyze", path, "--json", "--out", out, *reading)
    (line,) = done.stdout.splitlines()
    document = json.loads(line)
    (found,) = document["signals"]
    assert (document["error"], document["sample_rate"], found["modulation"]) == (
        None,
        48_000,
        truth["modulation"],
    )
    assert (found["code"]["rate"], found["code"]["generators"]) == ("1/2", ["171", "133"])
    assert json.loads((out / "result.json").read_text()) == document
    data = np.fromfile(out / "signal-1.data.u8", np.uint8)
    assert bit_errors(data, np.array(list(truth["bursts"][0]["data"]), np.uint8)) <= 2
    assert np.packbits(data).tobytes() == (out / "signal-1.data.bin").read_bytes()
    assert path.read_bytes() == before
    table = run("analyze", path, *reading).stdout
    assert name in table
    assert "4,800 Bd" in table


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.wav", None, "No such file"),
        ("empty.cf32", b"", "empty"),
        ("page.wav", b"<html>404</html>", "not recognised"),
        ("nan.cf32", np.full(4096, np.nan, "<f4").tobytes(), "NaN"),
    ],
    ids=["missing", "empty", "page", "nan"],
)
def test_unusable_files_get_one_line_and_status_2(name, content, cause, run, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    done = run("analyze", tmp_path / name, "--json", "--out", tmp_path / "out")
    (message,) = done.stderr.splitlines()
    assert (done.returncode, name in message, cause in message) == (2, True, True)
    assert cause in json.loads(done.stdout)["error"]
    assert not (tmp_path / "out").exists()


def test_noise_and_a_bad_file_do_not_stop_the_rest(run, tmp_path, rng):
    rng.normal(size=40_000).astype("<f4").tofile(tmp_path / "noise.cf32")
    assert run("analyze", tmp_path / "noise.cf32").returncode == 0
    done = run("analyze", tmp_path / "missing.wav", tmp_path / "noise.cf32")
    assert done.returncode == 2
    assert "no signal found" in done.stdout


def test_results_are_replaced_only_on_request_and_inputs_never(run, tmp_path):
    recording, out = tmp_path / "a.wav", tmp_path / "out"
    run("simulate", recording)
    assert "already exists" in run("simulate", recording).stderr
    run("analyze", recording, "--out", out)
    (out / "notes.txt").write_text("mine")
    assert "already exists" in run("analyze", recording, "--out", out).stderr
    assert "would replace this input" in run("code", out / "signal-1.soft.f32", "--out", out, "--overwrite").stderr
    run("simulate", recording, "--code", "none", "--overwrite")
    assert run("analyze", recording, "--out", out, "--overwrite").returncode == 0
    assert {path.name for path in out.iterdir()} == {
        "annotated.sigmf-data",
        "annotated.sigmf-meta",
        "report.html",
        "notes.txt",
        "signal-1.bits.txt",
        "signal-1.protocol.toml",
        "result.json",
        "signal-1.soft.f32",
        "signal-1.symbols.cf32",
    }


@pytest.mark.parametrize("name", ["float.f32", "signed.s8", "offset.u8", "bits.u8"])
def test_code_reads_each_format_the_same_way_up(name, run, tmp_path, rng, awgn):
    data = rng.integers(2, size=800)
    soft = awgn(CCSDS.encode(data), 8)
    values = {
        "float": soft,
        "signed": (40 * soft).astype("i1"),
        "offset": (128 - 40 * soft).astype("u1"),
        "bits": soft < 0,
    }
    values[name.partition(".")[0]].tofile(tmp_path / name)
    document = json.loads(run("code", tmp_path / name, "--json", "--out", tmp_path / "out").stdout)
    assert document["code"]["inverted"] == [False, True]
    assert np.array_equal(np.fromfile(tmp_path / "out" / "data.u8", np.uint8), data)


def test_uncoded_bits_have_no_code(run, tmp_path, rng, awgn):
    awgn(rng.integers(2, size=3000), 9).tofile(tmp_path / "a.f32")
    done = run("code", tmp_path / "a.f32", "--model", "hmt-net")
    assert (done.returncode, "none found" in done.stdout, "none of its codes" in done.stdout) == (
        0,
        True,
        True,
    )


def test_rates_and_frequencies_take_k_and_m(run, tmp_path):
    run("simulate", tmp_path / "a.cf32", "--sample-rate", "48k", "--symbol-rate", "4k8", "--offset", "-3k")
    words = ("analyze", tmp_path / "a.cf32", "--center-frequency", "433.92M", "--frequency", "-3kHz", "--json")
    document = json.loads(run(*words, "--sample-rate", "0.048M").stdout)
    assert (document["sample_rate"], document["center_frequency"]) == (48_000, 433_920_000)
    assert document["signals"][0]["symbol_rate"] == pytest.approx(4800, rel=1e-3)
    assert "such as 48000, 250k or 2.4M" in run(*words, "--sample-rate", "fast").stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [(["--code", "none"], "not searched for"), (["--code", "7,5"], "Searched: 7,5."), ([], "Searched: 30 standard")],
)
def test_the_table_says_which_codes_were_searched(words, said, run, tmp_path):
    run("simulate", tmp_path / "a.wav", "--code", "none")
    assert said in run("analyze", tmp_path / "a.wav", "--out", tmp_path / "out", *words).stdout
    assert ("No code was found" in (tmp_path / "out" / "report.html").read_text("utf-8")) == ("none" not in words)
