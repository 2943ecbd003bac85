"""Frames in noise, beside receivers that are told everything.

python benchmarks/sensitivity.py direwolf | satellites RECORDINGS_FOLDER

Direwolf's own test is 100 packets in rising noise. The satellites' recordings get white noise, at a level given
against each recording's own power, and only distinct frames that a receiver also gets from the clean recording count.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import blindrx

SATELLITES = {
    "by701.wav": "BY70-1",
    "ks_1q.wav": "KS-1Q",
    "aisat.wav": "AISAT",
    "gomx_3.wav": "GOMX-3",
    "galassia.wav": "GALASSIA",
    "luojia-1.wav": "Luojia-1",
    "facsat_1.wav": "FACSAT-1",
    "ao73.wav": "AO-73",
}
LAUNCHER = """
import runpy
from gnuradio import blocks, gr, pdu
vars(blocks).update(vars(pdu) | vars(gr.types) | vars(blocks))
runpy.run_path("/usr/bin/gr_satellites", run_name="__main__")
"""
"""Debian's gr-satellites 4.4 looks for some blocks where they were before GNU Radio 3.10."""
GR_SATELLITES = ("/usr/bin/python3", "-c", LAUNCHER)
NOISE_DB = (None, -12, -9, -6, -3, 0, 3, 6)


def output_of(*words: object, **environment: str) -> str:
    done = subprocess.run(
        [*map(str, words)], capture_output=True, env=os.environ | environment, timeout=120, check=True
    )
    return done.stdout.decode(errors="replace")


def ours(path: Path) -> set[bytes]:
    return {frame.data for signal in blindrx.analyze(path).signals for frame in signal.frames}


def direwolf(folder: Path) -> None:
    print("| Bd | blindrx | False | atest | With -F 1 |")
    for baud in (300, 1200, 9600):
        output_of("gen_packets", "-B", baud, "-n", 100, "-o", path := folder / "packets.wav")
        frames = ours(path)
        right = [frame for frame in frames if re.search(rb"over the lazy dog!  0\d\d\d of 0100$", frame)]
        counts = []
        for repairs in (0, 1):
            reports = [
                output_of("atest", "-B", baud, "-F", repairs, *more, path)
                for more in ((), ("-P", "+"), ("-D", 1, "-P", "+"))
            ]
            counts.append(max(len({*re.findall(r"dog!  (0\d\d\d) of 0100", report)}) for report in reports))
        print(f"| {baud} | {len(right)} | {len(frames) - len(right)} | {' | '.join(map(str, counts))} |")


def theirs(path: Path, satellite: str, folder: Path) -> set[str]:
    words = (*GR_SATELLITES, satellite, "--wavfile", path, "--samp_rate", 48_000, "--hexdump")
    output = output_of(*words, GR_SATELLITES_SUBMIT_TLM="0", HOME=str(folder))
    return {*re.findall(r"(?:^[0-9a-f]{4}: .*\n)+", output, re.MULTILINE)}


def satellites(folder: Path, recordings: str) -> None:
    print("| Frames, blindrx / gr_satellites | Clean |", " | ".join(f"{level} dB" for level in NOISE_DB[1:]), "|")
    rng, path, others = np.random.default_rng(0), folder / "noisy.wav", 0
    for file, satellite in SATELLITES.items():
        audio, rate = soundfile.read(Path(recordings, file))
        found = []
        for level in NOISE_DB:
            noisy = audio + (0 if level is None else rng.normal(0, audio.std() * 10 ** (level / 20), len(audio)))
            soundfile.write(path, noisy * min(1, 0.99 / np.abs(noisy).max()), rate)
            found.append((ours(path), theirs(path, satellite, folder)))
        others += sum(len(mine - found[0][0]) for mine, _ in found)
        cells = (f"{len(mine & found[0][0])} / {len(peers & found[0][1])}" for mine, peers in found)
        print(f"| {satellite} |", " | ".join(cells), "|", flush=True)
    print(f"{others} frames of ours that the clean recordings do not give")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch), *sys.argv[2:])
