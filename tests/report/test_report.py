"""The survey table, the advice, the aligned bytes, an archive's index, and the page in a browser."""

import csv
import html
import json
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest

from blindrx import analyze
from blindrx.framing.frame import Frame
from blindrx.protocols.known import protocols_called
from blindrx.protocols.link import Link as FoundLink
from blindrx.protocols.protocol import Protocol
from blindrx.report.advice import Run, next_steps
from blindrx.report.packets import listings
from blindrx.simulation.channel import white_noise
from blindrx.simulation.digital import Modulator
from blindrx.simulation.link import Link, simulate
from blindrx.simulation.pulses import usual_code

RATE = 250_000
HARNESS = """<body><script>
for (const width of [360, 1200]) {
  const frame = Object.assign(document.createElement("iframe"), {src: "out/report.html", width, height: 800});
  frame.onload = () => {
    const page = frame.contentDocument, place = (name) => page.querySelector(name).getBoundingClientRect();
    const picture = place(".wide img");
    const middle = (box) => (box.top + box.height / 2 - picture.top) / picture.height;
    document.body.append(JSON.stringify({
      spill: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      broken: [...page.images].filter((image) => !image.naturalWidth).length,
      dead: [...page.links].filter((link) => !page.querySelector(link.hash)).length,
      heights: [middle(place("#box-1")), middle(place("#box-2"))],
    }));
  };
  document.body.append(frame);
}
</script>"""


@pytest.fixture(scope="module")
def crowd():
    """A packet radio 50 kHz above the centre, and a sensor 60 kHz below it."""
    rng, common = np.random.default_rng(2), {"sample_rate": RATE, "bursts": 4, "esn0_db": 200}
    code = Protocol.of(None, (usual_code("pulse-width", 400),))
    radio = Link(Modulator("2FSK"), protocol=protocols_called("CC1101")[0], data_bits=500, offset_hz=50e3, **common)
    sensor = Link(Modulator("OOK"), protocol=code, data_bits=24, symbol_rate=2500, offset_hz=-60e3, **common)
    samples = white_noise(330_000, 0.03, rng)
    for sent in (simulate(radio, rng), simulate(sensor, rng)):
        samples[: len(sent.samples)] += sent.samples
    return samples


def advice_for(rng, modulation="BPSK", **settings):
    analysis = analyze(simulate(Link(Modulator(modulation), **settings), rng).samples, 48_000)
    return " ".join(step.text for step in next_steps(analysis, 1, Run()))


def test_a_clipped_signal_needs_less_gain_and_only_a_weak_one_more(rng):
    clipped = advice_for(rng, "QPSK", esn0_db=34, clipping_db=8, offset_hz=3000)
    assert ("less gain" in clipped, "stronger" in clipped) == (True, False)
    weak = advice_for(rng, esn0_db=2)
    assert ("less gain" in weak, "stronger" in weak) == (False, True)
    assert "only" not in weak


def test_too_few_samples_or_symbols_are_named(rng):
    assert "2.4 samples per symbol" in advice_for(rng, symbol_rate=20_000, esn0_db=20)
    assert re.search(r"only \d+ symbols", advice_for(rng, data_bits=400, esn0_db=20))


def test_advised_commands_run_as_printed_whatever_the_files_name(rng, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "-it's $(a) <b>.raw"
    simulate(Link(data_bits=1500, offset_hz=-4000), rng).samples.tofile(name)
    shown = run("analyze", "--format", "cf32", "--sample-rate", "48k", "--frequency=-4000", "--", name).stdout
    (words,) = (shlex.split(line) for line in shown.splitlines() if line.startswith("   blindrx"))
    assert (words[2], words[-2:]) == (f"./{name}", ["--effort", "2"])
    assert json.loads(run(*words[1:], "--json").stdout)["signals"][0]["symbol_rate"] == pytest.approx(4800, abs=5)


def test_several_signals_get_a_table_and_their_details_on_request(crowd, run, tmp_path):
    crowd.tofile(path := tmp_path / "a_433.92M_250k.cf32")
    table = run("analyze", path).stdout
    assert re.search(
        r"1 +433\.9(70.|69.) MHz +2FSK .* CC1101 +4 frames .*\n +2 +433\.8(60.|59.) MHz +OOK .* 4 rows", table
    )
    assert ("Layers" in table, run("analyze", path, "--details").stdout.count("Layers")) == (False, 2)
    assert re.findall("<td>(2FSK|OOK|4 frames)</td>", analyze(path)._repr_html_()) == ["2FSK", "4 frames", "OOK"]


def test_bytes_are_coloured_by_their_field(rng):
    frames = (Frame(b"\x2d\xd4" + bytes([n]) + rng.bytes(2), "CRC", "", n, checksum=b"\xab\xcd") for n in range(7, 13))
    (listing,) = listings(FoundLink(frames=tuple(frames)))
    assert [run for run in listing.lines[0].runs if run[0]] == [
        ("fixed", "2d d4"),
        ("counter", "07"),
        ("check", "ab cd"),
    ]


def test_an_archives_index_keeps_names_as_text_and_an_edited_sheet_as_it_is(crowd, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1 <i>#é.cf32", "@bad.wav", "quiet.cf32"]
    for name, content in zip(names, (crowd.tobytes(), b"no audio", bytes(8000)), strict=True):
        (tmp_path / name).write_bytes(content)
    words = ("--sample-rate", RATE, "--out", "out", "--workers", 1)
    assert run("analyze", *names, *words).returncode == 2
    with (sheet := tmp_path / "out/signals.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["file"], row["modulation"], row["frames"]) for row in rows] == [
        (f"'{names[0]}", "2FSK", "4"),
        (f"'{names[0]}", "OOK", "0"),
        ("'@bad.wav", "", ""),
        ("quiet.cf32", "", ""),
    ]
    assert (float(rows[1]["frequency"]), bool(rows[2]["error"])) == (pytest.approx(-60e3, abs=500), True)
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert (html.escape(names[0]) in page, "<i>" in page) == (True, False)
    assert 'href="./%3D1%2B1%20%3Ci%3E%23%C3%A9.cf32.results/report.html#signal-2"' in page
    sheet.write_text("my notes")
    (tmp_path / "later.cf32").write_bytes(bytes(8000))
    assert "signals.csv: not replaced" in run("analyze", "quiet.cf32", "later.cf32", *words, "--overwrite").stderr
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert (sheet.read_text(), "later.cf32" in page, "CC1101" in page) == ("my notes", True, True)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_fits_a_phone_and_a_desktop_and_its_links_lead_somewhere(crowd, run, tmp_path):
    crowd.tofile(tmp_path / f"{'long' * 30}.cf32")
    run("analyze", tmp_path / f"{'long' * 30}.cf32", "--sample-rate", RATE, "--out", tmp_path / "out")
    (tmp_path / "harness.html").write_text(HARNESS)
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--virtual-time-budget=20000"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    words = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", tmp_path / "harness.html"]
    output = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True).stdout
    phone, desktop = map(json.loads, re.findall(r'\{"spill.*?\}', output))
    for measured in (phone, desktop):
        assert (measured["spill"], measured["broken"], measured["dead"]) == (0, 0, 0)
        # The axes take about the top 85% of the picture, and the signals lie 30% and 74% of the way down them.
        assert measured["heights"] == pytest.approx([0.27, 0.65], abs=0.04)
