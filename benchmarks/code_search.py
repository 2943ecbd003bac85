"""How often an unknown K=7 rate-1/2 code is recovered, beside the hard-decision Walsh-Hadamard method.

python benchmarks/code_search.py success [TRIALS]
python benchmarks/code_search.py false-alarms [STREAMS]
python benchmarks/code_search.py speed
"""

import sys
import time

import numpy as np
from scipy.linalg import hadamard

from blindrx import ConvolutionalCode, identify_code

rng = np.random.default_rng(0)
HADAMARD = hadamard(128, np.float32)


def random_code(length: int = 7) -> ConvolutionalCode:
    while True:
        taps = 1 << (length - 1) | 2 * rng.integers(1 << (length - 2), size=2) | 1
        code = ConvolutionalCode(taps, inverted=rng.integers(2, size=2))
        if not code.is_catastrophic:
            return code


def noisy(bits: np.ndarray, esn0_db: float) -> np.ndarray:
    return (1 - 2.0 * bits + rng.normal(0, np.sqrt(10 ** (-esn0_db / 10) / 2), len(bits))).astype(np.float32)


def stream(code: ConvolutionalCode, count: int, esn0_db: float) -> np.ndarray:
    return noisy(code.encode(rng.integers(2, size=count + 100))[rng.integers(20, 60) :][:count], esn0_db)


def walsh_hadamard(soft: np.ndarray) -> tuple[int, int]:
    """The generators whose check most hard decisions obey. It is told the rate and K, and always answers."""
    words = np.lib.stride_tricks.sliding_window_view(soft < 0, 14) @ (1 << np.arange(14))
    counts = (np.bincount(words[phase::2], minlength=2**14).reshape(128, 128) for phase in (0, 1))
    spectrum = np.max([abs(HADAMARD @ table.astype(np.float32) @ HADAMARD).ravel() for table in counts], axis=0)
    ends = 0b11000000000011
    check = int((spectrum * (np.arange(2**14) & ends == ends)).argmax())
    return tuple(sum((check >> (2 * i + j) & 1) << i for i in range(7)) for j in (1, 0))


def success(trials: int = 30) -> None:
    counts = (256, 1024, 4096, 16384)
    print("| Es/N0 | " + " | ".join(f"{count:,} bits" for count in counts) + " |\n" + "| --- " * 5 + "|")
    for esn0_db in (2, 0, -1, -2, -3):
        cells = []
        for count in counts:
            right = np.zeros(2)
            for _ in range(trials):
                code = random_code()
                soft = stream(code, count, esn0_db)
                right += [
                    getattr(identify_code(soft), "generators", None) == code.generators,
                    walsh_hadamard(soft) == code.generators,
                ]
            cells.append(" / ".join(f"{share:.0%}" for share in right / trials))
        print(f"| {esn0_db} dB | " + " | ".join(cells) + " |", flush=True)


def false_alarms(streams: int = 3000) -> None:
    """Short streams have the lowest threshold, so they are drawn most often."""
    alarms = 0
    for _ in range(streams):
        count, esn0_db = rng.choice([128, 256, 512, 1024, 4096], p=[0.3, 0.3, 0.2, 0.15, 0.05]), rng.uniform(-3, 12)
        soft = noisy(rng.integers(2, size=count), esn0_db)
        if match := identify_code(np.sign(soft) if rng.random() < 0.2 else soft):
            alarms += 1
            print(f"{count} bits at {esn0_db:.1f} dB: {match}", flush=True)
    print(f"{alarms} false alarms in {streams} uncoded streams")


def speed() -> None:
    ccsds = ConvolutionalCode.parse("171,~133")
    cases = {
        "Standard code, 4,096 bits, 3 dB": lambda: stream(ccsds, 4096, 3),
        "Standard code, a million bits, 3 dB": lambda: stream(ccsds, 10**6, 3),
        "Unknown K=7, 4,096 bits, 8 dB": lambda: stream(random_code(), 4096, 8),
        "Unknown K=7, 1,024 bits, -2 dB": lambda: stream(random_code(), 1024, -2),
        "Unknown K=15, 16,384 bits, 3 dB": lambda: stream(random_code(15), 16384, 3),
        "Uncoded, 4,096 bits, 10 dB": lambda: noisy(rng.integers(2, size=4096), 10),
        "Uncoded, a million bits, 10 dB": lambda: noisy(rng.integers(2, size=10**6), 10),
        "Uncoded, 16,384 bits, 2 dB": lambda: noisy(rng.integers(2, size=16384), 2),
    }
    for name, make in cases.items():
        times = []
        for soft in (make() for _ in range(5)):
            started = time.process_time()
            identify_code(soft)
            times.append(time.process_time() - started)
        print(f"| {name} | {1000 * np.median(times):.0f} |", flush=True)


if __name__ == "__main__":
    {"success": success, "false-alarms": false_alarms, "speed": speed}[sys.argv[1]](*map(int, sys.argv[2:]))
