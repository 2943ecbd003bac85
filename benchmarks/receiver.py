"""The whole chain: beside gr-satellites, on long and large inputs, and from a cold start.

python benchmarks/receiver.py peer | stages RECORDINGS_FOLDER
python benchmarks/receiver.py scaling | large | start | archive | training
"""

import compileall
import cProfile
import json
import os
import pstats
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import fft
from sensitivity import GR_SATELLITES

import blindrx
from blindrx.simulation.channel import rippled, white_noise
from blindrx.simulation.link import Link, simulate

CCSDS = blindrx.ConvolutionalCode.parse("171,~133")
rng = np.random.default_rng(0)
SATELLITE = """
name: Benchmark
norad: 0
data:
  &out Out: unknown
transmitters:
  Downlink:
    frequency: 436.510e+6
    modulation: BPSK
    baudrate: 9600
    framing: LilacSat-1
    data: [*out]
"""


def measure(*command: object, **environment: str) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak resident MiB of one command."""
    started = time.perf_counter()
    # A small launcher, because a child's peak memory starts from its parent's.
    report = (
        "import os, sys; _, s, u = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
        "print(s, u.ru_utime + u.ru_stime, u.ru_maxrss)"
    )
    output = subprocess.check_output(
        [sys.executable, "-S", "-c", report, *map(str, command)], env=os.environ | environment
    )
    status, cpu, memory = map(float, output.splitlines()[-1].split())
    assert status == 0, command
    return time.perf_counter() - started, cpu, memory / 1024


def ours(*words: object, **environment: str) -> tuple[float, float, float]:
    return measure(sys.executable, "-m", "blindrx", *words, **environment)


def peer(folder: Path, recordings: str) -> None:
    path = Path(recordings, "lilacsat1.wav")
    (folder / "sat.yml").write_text(SATELLITE)
    told = ["gr_satellites", folder / "sat.yml", "--wavfile", path, "--samp_rate", 48000]
    quiet = {"GR_SATELLITES_SUBMIT_TLM": "0", "HOME": str(folder)}
    theirs = min(measure(*told, **quiet)[0] for _ in range(7))
    whole = min(ours("analyze", path)[0] for _ in range(7))
    times = []
    for _ in range(8):
        started = time.perf_counter()
        blindrx.analyze(path)
        times.append(time.perf_counter() - started)
    print(f"gr_satellites {theirs:.2f} s; blindrx warm {min(times):.2f} s, as a command {whole:.2f} s")
    path = Path(recordings, "gomx_3.wav")
    theirs = min(
        measure(*GR_SATELLITES, "GOMX-3", "--wavfile", path, "--samp_rate", 48000, **quiet)[0] for _ in range(7)
    )
    ours("analyze", path, "--out", folder / "out")
    told = min(ours("analyze", path, "--protocol", folder / "out/signal-1.protocol.toml")[0] for _ in range(7))
    print(f"gomx_3.wav: gr_satellites {theirs:.2f} s; blindrx as a command with its protocol file {told:.2f} s")


def stages(_: Path, recordings: str) -> None:
    """Shares of the warm time, over all the recordings that are audio and on the peer's alone."""
    names = (
        "find_bands",
        "recognise",
        "demodulate_all",
        "find_code",
        "decode",
        "find_matches",
        "infer_frames",
        "_through_inferred_layers",
    )
    for paths in (sorted(Path(recordings).glob("*.wav")), [Path(recordings, "lilacsat1.wav")]):
        with cProfile.Profile() as profile:
            audio = sum(blindrx.analyze(path).recording.length for path in paths)
        seconds = dict.fromkeys(("analyze", *names), 0.0)
        for (file, _, name), (*_, total, _) in pstats.Stats(profile).stats.items():
            if name in seconds and "blindrx" in file:
                seconds[name] = max(seconds[name], total)
        shares = ", ".join(f"{name} {seconds[name] / seconds['analyze']:.0%}" for name in names)
        print(f"{len(paths)} files, {audio:,} samples, {seconds['analyze']:.1f} s: {shares}")


def training(folder: Path) -> None:
    for model in ("hmt-net", "compact"):
        ours("train", model, "--minutes", 0.5, "--out", folder / model)
        metrics = json.loads((folder / model / "metrics.json").read_text())
        print(f"Training {model}: {metrics['frames'] / metrics['seconds']:,.0f} frames per second, with validation")


def scaling(folder: Path) -> None:
    for bits in (400_000, 4_000_000):
        link = Link(code=CCSDS, data_bits=bits, symbol_rate=9600, esn0_db=6, offset_hz=3000)
        simulate(link, rng).samples.tofile(folder / "long.cf32")
        seconds, cpu, memory = ours("analyze", folder / "long.cf32", "--sample-rate", 48000)
        print(f"Continuous BPSK, {bits:,} data bits: {seconds:.1f} s, {cpu:.1f} CPU s, {memory:.0f} MiB")


def large(folder: Path) -> None:
    """The same burst over a flat noise floor, and over one with a tuner's ripple."""
    path, size = folder / "large.cf32", 2**20
    burst = simulate(Link(code=CCSDS, sample_rate=2e6, symbol_rate=50_000, esn0_db=200, offset_hz=3e5, gap=0.001), rng)
    for ripple_db in (0, 0.3):
        with path.open("wb") as file:
            for block in range(256):
                samples = white_noise(size, 4, rng)
                samples[: len(burst.samples)] += burst.samples * (block == 170)
                rippled(samples, ripple_db, 30.5).tofile(file)
        started = time.process_time()
        with path.open("rb") as file:
            for _ in range(256):
                frames = np.fromfile(file, np.complex64, size).reshape(-1, 1024) * np.hanning(1024).astype(np.float32)
                (np.abs(fft.fft(frames)) ** 2).mean(axis=0)
        plain = time.process_time() - started
        _, cpu, memory = ours("analyze", path, "--sample-rate", 2e6)
        print(f"2 GiB with one burst and {ripple_db} dB of ripple: {cpu:.1f} CPU s, {memory:.0f} MiB", end="; ")
        print(f"a plain spectrogram takes {plain:.1f} CPU s\n{blindrx.analyze(path, 2e6)}")


def start(folder: Path) -> None:
    ours("simulate", folder / "a.wav")
    first, later = (ours("analyze", folder / "a.wav", NUMBA_CACHE_DIR=str(folder / "cache"))[0] for _ in range(2))
    report = ours("analyze", folder / "a.wav", "--out", folder / "out")[0]
    print(
        f"--help {ours('--help')[0]:.2f} s; first analyze {first:.1f} s, later {later:.1f} s, with --out {report:.1f} s"
    )


def archive(folder: Path) -> None:
    for number in range(200):
        link = Link(code=CCSDS, data_bits=1000, symbol_rate=rng.uniform(2000, 12_000), offset_hz=rng.uniform(-9e3, 9e3))
        simulate(link, rng).samples.tofile(folder / f"{number}.cf32")
    seconds, _, _ = ours("analyze", folder, "--sample-rate", 48000)
    print(f"200 short files: {seconds:.1f} s")


if __name__ == "__main__":
    # As pip does on any install but an editable one.
    compileall.compile_dir(Path(blindrx.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch), *sys.argv[2:])
