"""Sensors and remotes: the rows of simulated ones against Es/N0, and real captures beside rtl_433.

python benchmarks/devices.py simulated [TRIALS] [SEED]
python benchmarks/devices.py captures FOLDER

A simulated device has random widths, 24 to 64 bits, 1 to 6 repeats, up to 5% of jitter, and is clipped one time in two.
For the captures, rtl_433 is given the line that blindrx prints, and has to return its commonest row.
"""

import re
import subprocess
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np

import blindrx
from blindrx.framing.pulses.codes import PulseCode, PulseDistance, PulseWidth
from blindrx.protocols.protocol import Protocol
from blindrx.simulation.digital import Modulator
from blindrx.simulation.link import Link, simulate
from blindrx.simulation.pulses import LINE_CODES, usual_code

SAMPLE_RATE = 250_000
LEVELS_DB = (14, 18, 22, 30)


def random_code(name: str, rng: np.random.Generator) -> PulseCode:
    slot, ratio = rng.uniform(100, 700), rng.uniform(1.8, 3.5)
    if name == "pulse-width":
        gaps = (ratio * slot, slot) if rng.integers(2) else (slot * rng.uniform(1, 3),) * 2
        return PulseWidth(short=slot, long=ratio * slot, gap_of_short=gaps[0], gap_of_long=gaps[1], gap=6 * slot)
    if name == "pulse-distance":
        short = slot * rng.uniform(1, 4)
        return PulseDistance(pulse=slot, short=short, long=ratio * short, gap=1.3 * ratio * short)
    return usual_code(name, slot)


def outcome(name: str, modulation: str, esn0_db: float, rng: np.random.Generator) -> str:
    code = random_code(name, rng)
    link = Link(
        Modulator(modulation, index=rng.uniform(3, 10)),
        protocol=Protocol.of(None, (code,)),
        data_bits=int(rng.integers(24, 65)),
        repeats=int(rng.integers(1, 7)),
        jitter=rng.uniform(0, 0.05),
        clipping_db=rng.uniform(0, 12) if rng.integers(2) else None,
        sample_rate=SAMPLE_RATE,
        symbol_rate=1e6 / code.shortest,
        esn0_db=esn0_db,
        offset_hz=rng.uniform(-70e3, 70e3),
    )
    sent = simulate(link, rng)
    signals = blindrx.analyze(sent.samples, SAMPLE_RATE).signals
    if any(
        one.modulation.replace("GMSK", "2FSK") not in (modulation, "unknown") and one.confidence >= 0.8
        for one in signals
    ):
        return "sure and wrong"
    rows = [row.bits for one in signals[:1] for row in one.rows[:1]]
    if name.startswith("differential"):
        rows = ["".join("01"[a == b] for a, b in pairwise(row)) for row in rows]
    return "right" if any("".join(map(str, sent.data[0])).strip("0")[1:-1] in row for row in rows) else "missed"


def simulated(trials: str = "20", seed: str = "0") -> None:
    print(f"| Rows right of {trials} |", " | ".join(f"{level} dB" for level in LEVELS_DB), "|")
    rng, wrong = np.random.default_rng(int(seed)), 0
    for name, modulation in [(name, "OOK") for name in LINE_CODES] + [
        (name, "2FSK") for name in ("pulse-width", "manchester", "nrz")
    ]:
        tallies = [Counter(outcome(name, modulation, level, rng) for _ in range(int(trials))) for level in LEVELS_DB]
        wrong += sum(tally["sure and wrong"] for tally in tallies)
        print(f"| {modulation}, {name} |", " | ".join(str(tally["right"]) for tally in tallies), "|", flush=True)
    print(f"{wrong} sure and wrong")


def rtl_433_rows(path: Path, specification: str) -> tuple[list[str], float]:
    started = time.perf_counter()
    words = ["rtl_433", "-c", "0", "-R", "0", "-X", specification, "-F", "json", "-r", str(path)]
    output = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    # Version 22.11 writes broken JSON when there are many rows.
    rows = re.findall(r'"len" : (\d+), "data" : "(\w+)"', output)
    return [f"{int(data, 16):0{4 * len(data)}b}"[: int(size)] for size, data in rows], time.perf_counter() - started


def captures(folder: str) -> None:
    paths, tally = sorted(Path(folder).glob("ism_*")), Counter()
    for path in paths:
        blindrx.analyze(path)
        started = time.perf_counter()
        analysis = blindrx.analyze(path)
        ours, first = time.perf_counter() - started, analysis.signals[0]
        rows, theirs = rtl_433_rows(path, first.rtl_433)
        mine = first.rows[0].bits
        same = (
            "the same"
            if mine in rows
            else "the same but for its ends"
            if any(mine[2:-2] in row for row in rows)
            else "other"
        )
        tally.update(
            {same: 1, "ours": ours, "theirs": theirs, "recorded": analysis.recording.length / analysis.sample_rate}
        )
        print(f"{path.name}: {ours:.2f} s, {same}, -X '{first.rtl_433}'")
    print({name: round(value, 2) for name, value in tally.items()})


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
