"""Turbo and LDPC codes: word error rates, speed, words from noise, and the distance from two references.

python benchmarks/iterative.py errors [WORDS] | noise [WORDS] | log_map [WORDS] | gnuradio ALIST EBN0_DB
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from blindrx.coding.layer import Packet, signs
from blindrx.coding.ldpc.layer import Ldpc
from blindrx.coding.turbo import code as turbo
from blindrx.coding.turbo.layer import Turbo

CODES = {
    Turbo("1/2", 1784): 0.6,
    Turbo("1/3", 1784): 0.0,
    Turbo("1/4", 1784): -0.3,
    Turbo("1/6", 1784): -0.6,
    Turbo("1/2", 8920): 0.6,
    Turbo("1/6", 8920): -0.6,
    Ldpc("AR4JA", data_bits=1024, rate="1/2"): 0.9,
    Ldpc("AR4JA", data_bits=4096, rate="2/3"): 1.5,
    Ldpc("AR4JA", data_bits=16384, rate="4/5"): 2.3,
    Ldpc("C2"): 3.2,
}
"""Each with an Eb/N0 in dB at which most words fail."""


def sigma_of(code, ebn0_db: float) -> float:
    return float(np.sqrt(code.length / code.size / 2 / 10 ** (ebn0_db / 10)))


def received(code, count: int, ebn0_db: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    data = rng.integers(2, size=(count, code.size), dtype=np.uint8)
    words = signs(np.stack([code.encode(bits) for bits in data]))
    return data, words + rng.normal(0, sigma_of(code, ebn0_db), words.shape).astype(np.float32)


def decoded(code, soft: np.ndarray, data: np.ndarray) -> tuple[int, int, float]:
    """Words that are right, words that pass and are wrong, and CPU seconds."""
    packets = [Packet(row, extent="known", origin=index) for index, row in enumerate(soft)]
    code.undo(packets[:1])
    started = time.process_time()
    results = code.undo(packets)
    seconds, right = time.process_time() - started, sum((one.bits == data[one.origin]).all() for one in results)
    return right, len(results) - right, seconds


def errors(words: str = "512") -> None:
    rng, count, wrong = np.random.default_rng(0), int(words), 0
    print("| Code | Eb/N0 in dB: words lost | Data Mbit/s, 1 dB above the first |")
    for code, first in CODES.items():
        cells = []
        for ebn0_db in first + np.array([0, 0.2, 0.4, 0.6, 1]):
            data, soft = received(code, count, ebn0_db, rng)
            right, false, seconds = decoded(code, soft, data)
            cells, wrong = [*cells, f"{ebn0_db:.1f}: {1 - right / count:.1%}"], wrong + false
        print(f"| {code.label} | {', '.join(cells)} | {count * code.size / seconds / 1e6:.1f} |", flush=True)
    print(f"{wrong} of {5 * count * len(CODES)} words passed with wrong bits")


def noise(words: str = "1000") -> None:
    rng = np.random.default_rng(0)
    for code in CODES:
        soft = rng.normal(size=(int(words), code.length)).astype(np.float32)
        print(code.label, len(code.undo([Packet(row, extent="known") for row in soft])), flush=True)


def exact_turbo(llrs: np.ndarray, size: int, rate: str, iterations: int) -> np.ndarray:
    """Log-MAP in float64, which is told the true noise power and never stops early."""
    where, order = turbo.places(size, rate), [np.arange(size), turbo.permutation(size)]
    channel, registers = np.pad(llrs, ((0, 0), (0, 1))).astype(float).T[where], np.arange(32)
    extrinsic, is_one = np.zeros((2, size, len(llrs))), turbo.OUTPUTS[:, 0] == 1
    for own in [0, 1] * iterations:
        inputs = channel[own].copy()
        inputs[:size, 0] += extrinsic[1 - own][order[own]]
        branches = -np.einsum("ro,sow->srw", turbo.OUTPUTS, inputs)
        forward, backward = np.full((2, len(inputs) + 1, 16, len(llrs)), -1e9)
        forward[0, 0] = backward[-1, 0] = 0
        for step in range(len(inputs)):
            paths = forward[step][registers % 16] + branches[step]
            forward[step + 1] = np.logaddexp(paths[::2], paths[1::2])
            paths = backward[-1 - step][registers // 2] + branches[-1 - step]
            backward[-2 - step] = np.logaddexp(paths[:16], paths[16:])
        paths = (forward[:-1, registers % 16] + branches + backward[1:, registers // 2])[:size]
        beliefs = np.logaddexp.reduce(paths[:, ~is_one], axis=1) - np.logaddexp.reduce(paths[:, is_one], axis=1)
        extrinsic[own][order[own]] = beliefs - inputs[:size, 0]
    return (extrinsic.sum(axis=0) + channel[0, :size, 0]).T < 0


def log_map(words: str = "128") -> None:
    rng, code, count = np.random.default_rng(0), Turbo("1/4", 1784), int(words)
    for ebn0_db in (-0.15, 0.0, 0.15):
        data, soft = received(code, count, ebn0_db, rng)
        exact = exact_turbo(2 * soft / sigma_of(code, ebn0_db) ** 2, code.size, code.rate, 16)
        lost = count - decoded(code, soft, data)[0], (exact != data).any(axis=1).sum()
        print(f"{ebn0_db} dB: blindrx loses {lost[0]} of {count} words, and exact log-MAP {lost[1]}", flush=True)


def gnuradio(alist: str, ebn0_db: str) -> None:
    code, count = Ldpc(alist=alist), 256
    sigma = sigma_of(code, float(ebn0_db))
    soft = np.random.default_rng(0).normal(1, sigma, (count, code.length)).astype(np.float32)
    right, _, seconds = decoded(code, soft, np.zeros((count, code.size)))
    with tempfile.NamedTemporaryFile() as file:
        soft.tofile(file.name)
        words = ["/usr/bin/python3", Path(__file__).with_name("gnuradio_ldpc.py"), alist, file.name, str(sigma)]
        theirs, done, lost = map(float, subprocess.run(words, capture_output=True, check=True).stdout.split()[-3:])
    print(f"blindrx: {count / seconds:.0f} words a second, {count - right} of {count} lost")
    print(f"GNU Radio: {done / theirs:.1f} words a second, {lost:.0f} of {done:.0f} lost")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
