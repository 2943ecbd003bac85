"""Sensors and remotes. The pulses are laid out here from each line code's definition."""

import shutil
import subprocess
from itertools import pairwise

import numpy as np
import pytest

from blindrx import analyze
from blindrx.simulation.channel import clipped, shifted, white_noise

RATE = 250_000
ROW = "110100101110001001110101100100011011"
LEVELS = {
    "pulse width": ({"0": "100", "1": "110"}, ""),
    "pulse distance": ({"0": "100", "1": "10000"}, "1"),
    "Manchester": ({"0": "01", "1": "10"}, ""),
}
"""For each bit its levels, slot by slot, and those that end a row."""


def capture(rows, code, rng, slot=400e-6, gain=1.0, offset=41e3):
    patterns, end = LEVELS[code]
    slots = "0" * 60 + "".join("".join(patterns[bit] for bit in row) + end + "0" * 14 for row in rows) + "0" * 60
    levels = np.repeat(np.array(list(slots), float), round(slot * RATE)).astype(np.complex64)
    return clipped(gain * (shifted(levels, offset / RATE) + white_noise(len(levels), 0.02, rng)), 1.5)


@pytest.mark.parametrize("gain", [1, 5])
@pytest.mark.parametrize("code", LEVELS)
def test_a_row_comes_once_with_its_count_and_clipping_adds_no_signal(code, gain, rng):
    (found,) = analyze(capture([ROW] * 5, code, rng, gain=gain), RATE).signals
    assert (found.modulation, code in found.layers[0].description) == ("OOK", True)
    assert [(row.bits, row.count) for row in found.rows] == [(ROW, 5)]
    assert found.frequency == pytest.approx(41e3, abs=1500)
    assert any("clipped" in note for note in found.notes) == (gain > 1)


def test_one_row_of_twenty_bits_is_enough(rng):
    assert analyze(capture([ROW[:20]], "pulse width", rng), RATE).signals[0].rows[0].bits == ROW[:20]


def test_a_sum_needs_different_rows_and_repeats_count_once(rng):
    bodies = [rng.bytes(4) for _ in range(8)]
    rows = [f"{int.from_bytes(body + bytes([sum(body) % 256])):040b}" for body in bodies]
    assert [frame.data for frame in analyze(capture(rows, "pulse width", rng), RATE).signals[0].frames] == bodies
    assert analyze(capture(rows[:1] * 8, "pulse width", rng), RATE).signals[0].frames == ()


def test_the_saved_protocol_reads_the_next_capture_and_a_rerun_replaces_the_rows(rng, run, tmp_path):
    capture([ROW] * 4, "pulse distance", rng).tofile(tmp_path / "a.cf32")
    words = ("analyze", tmp_path / "a.cf32", "--sample-rate", RATE, "--out", tmp_path / "out", "--overwrite")
    assert [run(*words).returncode for _ in range(2)] == [0, 0]
    assert (tmp_path / "out/signal-1.rows.txt").read_text() == f"{ROW}\n"
    later = capture([ROW[::-1]], "pulse distance", rng, slot=420e-6, offset=-70e3)
    (found,) = analyze(later, RATE, protocol=tmp_path / "out/signal-1.protocol.toml").signals
    assert found.rows[0].bits == ROW[::-1]


@pytest.mark.skipif(not shutil.which("rtl_433"), reason="needs rtl_433")
@pytest.mark.parametrize("code", ["pulse width", "pulse distance"])
def test_rtl_433_gives_the_same_row_from_our_line(code, rng, tmp_path):
    samples = capture([ROW] * 3, code, rng)
    samples = np.concatenate([white_noise(RATE // 4, 0.02, rng), samples, white_noise(RATE // 4, 0.02, rng)])
    (samples.view(np.float32) * 70 + 128).astype(np.uint8).tofile(path := tmp_path / "a_250k.cu8")
    words = ["rtl_433", "-c", "0", "-R", "0", "-X", analyze(path, RATE).signals[0].rtl_433, "-F", "json", "-r", path]
    assert f'"{int(ROW, 2):09x}"' in subprocess.run(words, capture_output=True, text=True, check=True).stdout


def test_real_captures_give_the_rows_that_rtl_433_slices(recordings):
    folder, manifest = recordings
    devices = [entry for entry in manifest.values() if "row" in entry]
    assert devices
    for entry in devices:
        found = analyze(folder / entry["file"], entry.get("sample_rate")).signals[0]
        rows = [row.bits for row in found.rows]
        if entry["line_code"] == "differential Manchester":
            rows += ["".join("01"[a == b] for a, b in pairwise(row)) for row in rows]
        wanted = entry["row"], entry["row"].translate(str.maketrans("01", "10"))
        assert found.modulation == entry["modulation"], entry["file"]
        assert any(one in row for one in wanted for row in rows), entry["file"]
