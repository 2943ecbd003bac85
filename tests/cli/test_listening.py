import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from blindrx import analyze
from blindrx.protocols.known import protocols_called
from blindrx.recording import pipe
from blindrx.simulation.digital import Modulator
from blindrx.simulation.link import Link, simulate

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and pipes")
RAW = ("--format", "cf32", "--sample-rate", "48k")


@pytest.fixture(scope="module")
def sent():
    link = Link(Modulator("2FSK"), protocol=protocols_called("AX.25")[0], data_bits=500, bursts=4, gap=0.4, esn0_db=17)
    return simulate(link, np.random.default_rng(4))


def unescaped(stream):
    frames = (part[1:] for part in stream.split(b"\xc0") if part)
    return [frame.replace(b"\xdb\xdc", b"\xc0").replace(b"\xdb\xdd", b"\xdb") for frame in frames]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_open_pipe_gives_its_frames_to_the_screen_a_client_and_the_folder(ending, sent, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [sys.executable, "-m", "blindrx", "listen", "-", *RAW, "--kiss-port", str(port), "--out", tmp_path]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    frames, data = [burst[0] for burst in sent.frames], sent.samples.tobytes()
    with subprocess.Popen(words, **pipes, preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL)) as child:
        assert b"Event" in child.stdout.readline()
        with socket.create_connection(("127.0.0.1", port), 60) as client:
            for start in range(0, len(data), 4001):
                os.write(child.stdin.fileno(), data[start : start + 4001])
            next(line for line in child.stdout if frames[-1].hex().encode() in line)
            child.send_signal(ending)
            assert child.wait(60) == 0
            assert unescaped(client.makefile("rb").read()) == frames
        assert b"Traceback" not in child.stderr.read()
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert [event["data"] for event in events if event["event"] == "frame"] == [frame.hex() for frame in frames]
    assert unescaped((tmp_path / "frames.kiss").read_bytes()) == frames
    assert len(analyze(sent.samples, 48e3, protocol=tmp_path / "signal-1.protocol.toml").signals[0].frames) == 4


@pytest.mark.parametrize(("command", "lines"), [("listen", 0), ("analyze", 1)])
def test_a_duration_ends_an_endless_source(command, lines):
    words = [sys.executable, "-m", "blindrx", command, "-", *RAW, "--duration", "3", "--json"]
    with open("/dev/zero", "rb") as zeros:  # noqa: PTH123
        done = subprocess.run(words, stdin=zeros, capture_output=True, timeout=120, check=True)
    assert len(done.stdout.splitlines()) == lines


def test_a_file_is_played_through_and_its_log_is_not_replaced_unasked(sent, run, tmp_path):
    sent.samples.tofile(tmp_path / "a_48ksps.cf32")
    words = ("listen", tmp_path / "a_48ksps.cf32", "--json", "--out", tmp_path / "out")
    done = run(*words, "--duration", 1.3)
    assert [json.loads(line)["event"] for line in done.stdout.splitlines()] == ["signal", "frame", "frame"]
    assert "pass --overwrite" in run(*words).stderr
    assert (tmp_path / "out/events.jsonl").read_text() == done.stdout
    assert run(*words, "--overwrite").stdout.count('"frame"') == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--format", "cu8"), "pass --sample-rate"),
        (("--sample-rate", "1M"), "--format"),
        (("--sample-rate", "1M", "--format", "mp3"), "not a SigMF datatype"),
        ((*RAW, "--duration", "0"), "positive"),
        ((*RAW, "--protocol", "nonesuch"), "neither a file nor a protocol"),
    ],
)
def test_mistakes_are_named_before_any_sample_is_read(words, message, run):
    done = run("listen", "-", *words)
    assert (done.returncode, message in done.stderr) == (2, True)


@pytest.mark.parametrize("is_radio", [True, False])
def test_a_radio_loses_what_piles_up_and_a_file_waits(is_radio, monkeypatch):
    """The clock is made to pass slowly or quickly, beside 30 s of samples at 100 a second."""
    ticks = iter(range(1, 10**6))
    monkeypatch.setattr(pipe.time, "monotonic", lambda: next(ticks) * (1e4 if is_radio else 1e-6))
    reading, writing = os.pipe()
    source = pipe.Pipe(reading, "ri16_le", 100)
    for count in (3500, 500):
        os.write(writing, np.ones(count, "<i2").tobytes())
        while count > 3000 and not source._waiting:
            time.sleep(0.01)
    os.close(writing)
    while is_radio and source._waiting[-1] is not None:
        time.sleep(0.01)
    items = list(source)
    os.close(reading)
    lost = sum(item.samples for item in items if isinstance(item, pipe.Gap))
    assert (lost, sum(len(item) for item in items if not isinstance(item, pipe.Gap))) == (3500 * is_radio, 4000 - lost)
