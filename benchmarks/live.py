"""`listen`: its load on a busy band, and its frames beside those of `analyze`.

python benchmarks/live.py busy [SECONDS] [SEED] | recordings FOLDER

The busy band is 2.4 MS/s with ten bursts a second from five emitters, two spurs and a DC offset.
"""

import json
import resource
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import blindrx
from blindrx.protocols.files import parse_protocol
from blindrx.protocols.known import protocols_called
from blindrx.protocols.protocol import Protocol
from blindrx.recording.formats import open_recording
from blindrx.simulation.channel import shifted, white_noise
from blindrx.simulation.digital import Modulator
from blindrx.simulation.link import Link, simulate
from blindrx.simulation.pulses import usual_code

RATE = 2_400_000
UNLISTED = """format_version = 1
layer = [
    {type = "sync word", word = "5c27b1e4", preamble = "aaaaaaaaaaaa"},
    {type = "fixed length", bits = 400},
    {type = "CRC", width = 16, polynomial = 0x6b93, init = 0xffff},
]"""
EMITTERS = {
    "CC1101": (Modulator("2FSK"), protocols_called("CC1101")[0], 38_400, 400, -700e3),
    "AX.25": (Modulator("GMSK"), protocols_called("AX.25")[0], 9600, 400, -250e3),
    "unlisted": (Modulator("2FSK"), parse_protocol(UNLISTED, "unlisted"), 20_000, 384, 180e3),
    "pulse width": (Modulator("OOK"), Protocol.of(None, (usual_code("pulse-width", 300),)), 1e6 / 300, 32, 520e3),
    "Manchester": (Modulator("OOK"), Protocol.of(None, (usual_code("manchester", 250),)), 4000, 64, 860e3),
}


def busy_seconds(count: int, rng: np.random.Generator, sent: list[tuple[str, float, str]]) -> Iterator[np.ndarray]:
    """Adds to `sent` each burst's emitter, end, and the middle of its bits."""
    ahead = np.zeros(2 * RATE, np.complex64)
    for second in range(count):
        for half, (name, (modulator, protocol, rate, bits, offset)) in (
            (h, e) for h in (0, 1) for e in EMITTERS.items()
        ):
            settings = {"sample_rate": RATE, "symbol_rate": rate, "offset_hz": offset, "gap": 0.002, "repeats": 3}
            burst = simulate(Link(modulator, protocol=protocol, data_bits=bits, esn0_db=200, **settings), rng)
            start = round((0.5 * half + rng.uniform(0.25, 0.57)) * RATE)
            ahead[start:][: len(burst.samples)] += burst.samples * np.sqrt(10 ** rng.uniform(2, 2.6) * rate / RATE)
            data = np.unpackbits(np.frombuffer(burst.frames[0][0], np.uint8)) if burst.frames[0] else burst.data[0]
            sent.append((name, second + (start + len(burst.samples)) / RATE, "".join(map(str, data[2:-2]))))
        spurs = sum(shifted(np.full(RATE, 0.2, np.complex64), offset / RATE) for offset in (0, -960_000, 350_000))
        yield ahead[:RATE] + white_noise(RATE, 1, rng) + spurs
        ahead = np.pad(ahead[RATE:], (0, RATE))
    yield ahead[:RATE] + white_noise(RATE, 1, rng) + spurs


def busy(seconds: str = "30", seed: str = "0") -> None:
    listener, sent, loads, heard, memory = blindrx.Listener(RATE), [], [], [], []
    for second, block in enumerate(busy_seconds(int(seconds), np.random.default_rng(int(seed)), sent), 1):
        started = time.process_time()
        events = listener.push(block)
        loads.append(time.process_time() - started)
        heard += [(event, second + loads[-1]) for event in events]
        memory.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    print(*(event for event, _ in heard if event.event == "signal"), sep="\n")
    texts = [(f"{int.from_bytes(e.data):0{8 * len(e.data)}b}", e, at) for e, at in heard if e.data]
    tally, delays = Counter(), []
    for name, end, bits in sent:
        own = [(e, at) for text, e, at in texts if abs(e.time - end) < 1 and bits in text]
        tally[name, " and ".join(e.event for e, _ in own) or "missed"] += 1
        delays += [own[0][1] - end] if own and end > len(loads) / 2 else []
    print(*sorted(tally.items()), f"{len(texts)} events with data for {len(sent)} bursts", sep="\n")
    late = loads[len(loads) // 2 :]
    print(f"CPU s per second: {np.round(loads[:6], 2)}, then {np.mean(late):.2f} and at most {max(late):.2f}")
    print(f"Delay in the second half: median {np.median(delays):.2f} s, at most {max(delays):.2f} s")
    print(
        f"Peak memory after a quarter, a half and all: {[round(memory[len(memory) // n - 1]) for n in (4, 2, 1)]} MiB"
    )


def recordings(folder: str) -> None:
    totals = Counter()
    for entry in json.loads(Path(folder, "framed.json").read_text()):
        if entry["group"] == "table" and not entry["file"].endswith((".s8", ".f32")):
            recording = open_recording(path := Path(folder, entry["file"]), entry.get("sample_rate"))
            whole = [frame.data for one in blindrx.analyze(path, recording.sample_rate).signals for frame in one.frames]
            listener, started = blindrx.Listener(recording.sample_rate), time.process_time()
            events = [event for block in recording.blocks() for event in listener.push(block)] + listener.flush()
            live = Counter(event.data for event in events if event.event == "frame")
            figures = {
                "by analyze": len(whole),
                "of those live": (Counter(whole) & live).total(),
                "only live": (live - Counter(whole)).total(),
                "signals": len(listener.signals),
                "seconds": round(recording.length / recording.sample_rate, 1),
                "CPU seconds": round(time.process_time() - started, 1),
            }
            totals.update(figures)
            print(path.name, *figures.values(), flush=True)
    print(dict(totals))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
