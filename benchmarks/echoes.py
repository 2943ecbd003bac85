"""How often `analyze` gives the right name and carrier behind random multipath.

python benchmarks/echoes.py [RECORDS] [SEED]

Each record has 4,000 symbols at 18 to 36 dB, with rectangular or root-raised-cosine pulses. They pass through up to
five equally likely Rayleigh paths within 1, 3 or 7.5 symbols. A carrier that is off by a step of the constellation
spoils the bits, so it counts as wrong.
"""

import sys
from collections import Counter

import numpy as np

import blindrx
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.pulses import root_raised_cosine
from blindrx.simulation.channel import shifted, white_noise

NAMES = ("QPSK", "pi/4-DQPSK", "8PSK", "16QAM")
SYMBOLS, STEP, CARRIER = 4000, 4, 0.03


def record(name: str, rng: np.random.Generator) -> np.ndarray:
    symbols = rng.choice(CONSTELLATIONS.get(name, CONSTELLATIONS["QPSK"]), SYMBOLS)
    symbols = shifted(symbols, 1 / 8) if name == "pi/4-DQPSK" else symbols
    pulse = root_raised_cosine(np.fft.fftfreq(SYMBOLS * STEP) * STEP, rng.uniform(0.2, 0.5))
    sent = np.repeat(symbols, STEP) if rng.integers(2) else np.fft.ifft(np.tile(np.fft.fft(symbols), STEP) * pulse)
    paths = np.zeros(rng.choice([5, 13, 31]), complex)
    delays = rng.integers(len(paths), size=rng.integers(2, 6))
    paths[delays] = white_noise(len(delays), 1, rng)
    heard = np.convolve(sent, paths)
    burst = np.pad(shifted(heard / heard.std(), CARRIER), 1000)
    return burst + white_noise(len(burst), STEP * 10 ** (-rng.uniform(18, 36) / 10), rng)


def outcome(name: str, rng: np.random.Generator) -> str:
    signals = blindrx.analyze(record(name, rng), 1.0, code="none").signals
    if not signals or signals[0].modulation == "unknown":
        return "unknown"
    if signals[0].modulation == name and abs(signals[0].frequency - CARRIER) < 0.04 / STEP:
        return "right"
    return "wrong, with confidence over 0.9" if signals[0].confidence > 0.9 else "wrong, in doubt"


def main(count: int = 400, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    print(dict(Counter(outcome(NAMES[number % len(NAMES)], rng) for number in range(count)).most_common()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
