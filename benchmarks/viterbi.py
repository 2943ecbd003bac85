"""The Viterbi decoder's speed beside GNU Radio's, and its loss against an unquantised decoder.

python benchmarks/viterbi.py [PYTHON_WITH_GNU_RADIO]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np

from blindrx import ConvolutionalCode
from blindrx.simulation.link import bit_errors

CODE = ConvolutionalCode.parse("171,133")
rng = np.random.default_rng(0)


def transmit(code: ConvolutionalCode, count: int, esn0_db: float) -> tuple[np.ndarray, np.ndarray]:
    data = rng.integers(2, size=count, dtype=np.uint8)
    coded = code.encode(data)
    noise = rng.standard_normal(len(coded), np.float32) * np.float32(np.sqrt(10 ** (-esn0_db / 10) / 2))
    return data, 1 - np.float32(2) * coded + noise


def our_speed(code: ConvolutionalCode, soft: np.ndarray) -> float:
    """Millions of data bits per CPU second, the best of five runs."""
    speeds = []
    for _ in range(5):
        started = time.process_time()
        count = len(code.decode(soft))
        speeds.append(count / (time.process_time() - started) / 1e6)
    return max(speeds)


def gnu_radio_speed(python: str, data: np.ndarray, soft: np.ndarray) -> float:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "soft.f32"), Path(folder, "data.u8")
        soft.tofile(source)
        command = [python, Path(__file__).with_name("gnuradio_viterbi.py"), source, target]
        seconds = min(float(subprocess.check_output(command)) for _ in range(5))
        decoded = np.fromfile(target, np.uint8)
    assert bit_errors(decoded[:60_000], data[100:50_000]) < 50, "GNU Radio did not decode the data"
    return len(decoded) / seconds / 1e6


@numba.njit
def unquantised(soft: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The textbook algorithm for K=7 and two outputs, in double precision, with one traceback over everything."""
    choices, metrics = np.zeros((len(soft) // 2, 64), np.uint8), np.zeros(64)
    for step in range(len(choices)):
        costs = (
            0.0,
            np.float64(soft[2 * step]),
            np.float64(soft[2 * step + 1]),
            np.float64(soft[2 * step]) + soft[2 * step + 1],
        )
        before = metrics.copy()
        for s in range(64):
            low, high = before[s >> 1] + costs[labels[s, 0]], before[32 + (s >> 1)] + costs[labels[s, 1]]
            metrics[s], choices[step, s] = min(low, high), high < low
    bits, state = np.empty(len(choices), np.uint8), metrics.argmin()
    for step in range(len(choices) - 1, -1, -1):
        bits[step] = state & 1
        state = (state >> 1) + 32 * choices[step, state]
    return bits


def main() -> None:
    for count in (100_000, 1_000_000, 20_000_000):
        data, soft = transmit(CODE, count, 2)
        ours, theirs = our_speed(CODE, soft), gnu_radio_speed([*sys.argv, "/usr/bin/python3"][1], data, soft)
        print(f"K=7, {count:,} bits: {ours:.0f} Mbit/s, GNU Radio {theirs:.0f}, ratio {ours / theirs:.1f}")
    for text in ("7,5", "23,35", "171,133:110110", "133,171,165", "561,753"):
        code = ConvolutionalCode.parse(text)
        print(f"{text}: {our_speed(code, transmit(code, 5_000_000, 5)[1]):.0f} Mbit/s")
    for ebn0_db in (2, 3, 4):
        data, soft = transmit(CODE, 10_000_000, ebn0_db - 3.01)
        ours, exact = (np.sum(bits != data) for bits in (CODE.decode(soft), unquantised(soft, CODE.trellis.labels)))
        data, soft = transmit(CODE, 10_000_000, ebn0_db - 3.11)
        worse = np.sum(unquantised(soft, CODE.trellis.labels) != data)
        print(
            f"Eb/N0 {ebn0_db} dB, errors in 10^7 bits: {ours}; unquantised {exact}; unquantised, 0.1 dB lower {worse}"
        )


if __name__ == "__main__":
    main()
