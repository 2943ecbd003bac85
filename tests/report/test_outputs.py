"""The report, the annotations, and archives of many files."""

import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import sigmf
from distributed import Client, LocalCluster

from blindrx import InputError, analyze, archive
from blindrx.report import folder, html
from blindrx.report.plots import strongest_period
from blindrx.simulation.link import Link, simulate


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def recording(run, tmp_path):
    path = tmp_path / "in" / "gqrx_20260504_030201_437000000_48000_fc.raw"
    run("simulate", tmp_path / "a.cf32", "--offset", 6000, "--bursts", 2, "--bits", 1500)
    path.parent.mkdir()
    return (tmp_path / "a.cf32").rename(path)


@pytest.fixture
def archive_folder(tmp_path, rng):
    for number in range(6):
        path = tmp_path / "in" / "ab"[number % 2] / f"{number // 2}.cf32"
        path.parent.mkdir(parents=True, exist_ok=True)
        simulate(Link(data_bits=1500, symbol_rate=1000 * (number + 2)), rng).samples.tofile(path)
    (tmp_path / "in" / "bad.wav").write_text("not audio")
    (tmp_path / "in" / "notes.txt").write_text("not a recording")
    return tmp_path / "in"


def test_the_report_stands_alone_and_keeps_names_as_text(run, recording, tmp_path):
    named = recording.rename(recording.with_name("<img src=x onerror=alert(1)>&.cf32"))
    run("analyze", named, "--sample-rate", 48_000, "--out", tmp_path / "out")
    page = Page((tmp_path / "out" / "report.html").read_text("utf-8"))
    assert named.name in page.text
    assert "The signal is BPSK at 4,800 Bd" in page.text
    assert [attrs["src"][:14] for tag, attrs in page.tags if "src" in attrs] == ["data:image/png"] * 5
    # 171 and 133 have five taps each.
    assert [tag for tag, _ in page.tags].count("circle") == 10


def test_annotations_pass_the_schema_and_box_each_burst_on_the_air(run, recording, tmp_path):
    before = recording.read_bytes()
    for _ in range(2):
        assert run("analyze", recording, "--out", tmp_path / "out", "--overwrite").returncode == 0
    file = sigmf.fromfile(tmp_path / "out" / "annotated.sigmf-meta")
    file.validate()
    assert (file.read_samples().tobytes(), recording.read_bytes()) == (before, before)
    truth = json.loads((tmp_path / "a.cf32.truth.json").read_text())["bursts"]
    for box, burst in zip(file.get_annotations(), truth, strict=True):
        assert box["core:sample_start"] == pytest.approx(burst["start"] * 48_000, abs=1000)
        assert box["core:freq_lower_edge"] < 437_006_000 - 2400 < 437_006_000 + 2400 < box["core:freq_upper_edge"]
        assert (box["blindrx:code"], round(box["blindrx:symbol_rate"])) == ("171,~133", 4800)


def test_an_interrupted_run_leaves_no_result_and_can_be_repeated(run, recording, tmp_path, monkeypatch):
    def full_disk(*_):
        raise InputError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(html, "render_report", full_disk)
        assert run("analyze", recording, "--out", tmp_path / "out").returncode == 2
    assert not (tmp_path / "out" / "result.json").exists()
    assert run("analyze", recording, "--out", tmp_path / "out").returncode == 0
    assert not list((tmp_path / "out").glob(".*"))


def test_a_pipe_is_analysed_like_a_file(recording):
    words = [sys.executable, "-m", "blindrx", "analyze", "-", "--format", "cf32", "--json"]
    document = json.loads(subprocess.run(words, input=recording.read_bytes(), capture_output=True, check=True).stdout)
    assert (document["file"], document["sample_rate"]) == ("-", None)
    assert "--sample-rate" in document["notes"][0]
    assert document["signals"][0]["symbol_rate"] == pytest.approx(0.1, rel=1e-3)


def test_results_read_well_and_plot(recording):
    analysis = analyze(recording)
    assert re.search(r"BPSK (4799|4800)(\.\d)? Bd, rate 1/2 K=7", repr(analysis))
    assert [axes.get_title() for axes in analysis.plot().axes] == ["", "1: Spectrum", "1: Constellation", "1: Carrier"]


def test_the_raster_finds_a_frames_length(rng):
    frames = rng.integers(2, size=(200, 333), dtype=np.uint8)
    assert strongest_period(frames.ravel()) is None
    frames[:, :32] = frames[0, :32]
    assert strongest_period(frames.ravel()) == 333


def check_archive(documents):
    by_name = {d["file"].rpartition("/in/")[2]: d for d in documents}
    assert len(documents) == len(by_name) == 7
    assert "bad.wav" in by_name.pop("bad.wav")["error"]
    rates = [round(by_name[f"{'ab'[n % 2]}/{n // 2}.cf32"]["signals"][0]["symbol_rate"], -1) for n in range(6)]
    assert rates == [2000, 3000, 4000, 5000, 6000, 7000]


def test_a_folder_is_analysed_in_processes_and_a_rerun_skips_what_is_done(run, archive_folder, tmp_path, monkeypatch):
    words = ("analyze", archive_folder, "--sample-rate", 48_000, "--out", archive_folder / "out")
    done = run(*words, "--json", "--workers", 2)
    assert done.returncode == 2
    check_archive([json.loads(line) for line in done.stdout.splitlines()])
    monkeypatch.setattr(folder, "write_analysis", None)
    again = run(*words, "--workers", 1)
    assert (len(again.stdout.splitlines()), again.stdout.count("BPSK"), len(again.stderr.splitlines())) == (8, 6, 1)
    assert run(*words, "--effort", 0, "--workers", 1).stderr.count("already exists") == 6


def test_a_cluster_loses_no_file_when_a_worker_is_killed(archive_folder, tmp_path):
    jobs = archive.plan_jobs([archive_folder], tmp_path / "out", {"sample_rate": 48_000}, False)
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))
        results = archive.run_jobs(jobs, scheduler=cluster.scheduler_address)
        documents = [next(results), next(results)]
        os.kill(victim, 9)
        documents += results
    check_archive(documents)
    assert len(list((tmp_path / "out").rglob("result.json"))) == 6
