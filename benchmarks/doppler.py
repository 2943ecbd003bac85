"""How often `analyze` gives the right name, carrier and symbols while the carrier sweeps.

python benchmarks/doppler.py [RECORDS] [SEED]

Each record has 4,000 to 40,000 root-raised-cosine symbols, 0 to 12 dB above the Es/N0 at which about one in a hundred
is wrong. Its carrier moves by 0.05 to 1.5 symbol rates, steadily or along the S of a satellite's pass, and by at most
1e-4 of the rate per symbol. Right means that 90% of the symbols follow their predecessor by the step that was sent.
"""

import sys
from collections import Counter

import numpy as np
from scipy import signal

import blindrx
from blindrx.dsp.filters import phasor
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.pulses import root_raised_cosine
from blindrx.simulation.channel import white_noise

ESN0_DB = {"BPSK": 5, "QPSK": 9, "pi/4-DQPSK": 9, "8PSK": 14, "16QAM": 16}
STEP = 8


def carrier(count: int, rng: np.random.Generator) -> np.ndarray:
    """In symbol rates, at each sample."""
    position = np.linspace(-1, 1, count * STEP) + rng.uniform(-0.4, 0.4)
    shape = position if rng.integers(2) else position / np.hypot(position, 0.5)
    shape = (shape - shape.mean()) / np.ptp(shape)
    sweep = min(0.05 * 30 ** rng.random(), 1e-4 / (STEP * np.diff(shape).max()))
    return rng.uniform(-0.5, 0.5) + rng.choice([-1, 1]) * sweep * shape


def record(name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The samples, the symbols before any turning, and the carrier."""
    count = int(4000 * 10 ** rng.random())
    symbols = rng.choice(CONSTELLATIONS.get(name, CONSTELLATIONS["QPSK"]), count)
    turned = symbols * phasor(np.arange(count) / 8) if name == "pi/4-DQPSK" else symbols
    pulse = root_raised_cosine(np.fft.fftfreq(count * STEP) * STEP, rng.uniform(0.2, 0.5))
    sent, frequency = np.fft.ifft(np.tile(np.fft.fft(turned), STEP) * pulse), carrier(count, rng)
    burst = np.pad(sent / sent.std() * phasor(np.cumsum(frequency) / STEP), 1000)
    noise = white_noise(len(burst), STEP * 10 ** (-(ESN0_DB[name] + rng.uniform(0, 12)) / 10), rng)
    return burst + noise, symbols, frequency


def share_right(heard: np.ndarray, sent: np.ndarray, name: str) -> float:
    points = CONSTELLATIONS.get(name, CONSTELLATIONS["QPSK"])
    decided = points[np.abs(heard[:, None] - points).argmin(axis=1)]
    mine, theirs = (symbols[1:] * np.conj(symbols[:-1]) for symbols in (decided, sent))
    match = signal.correlate(mine, theirs)
    lag = int(np.abs(match).argmax()) - len(theirs) + 1
    mine, theirs = mine[max(lag, 0) :], theirs[max(-lag, 0) :]
    shared = min(len(mine), len(theirs))
    # The symbols of pi/4-DQPSK are given on the upper of its two carriers, as they were before turning.
    return float((np.abs(mine[:shared] - theirs[:shared]) < 1e-3).sum() / (len(sent) - 1))


def outcome(name: str, samples: np.ndarray, sent: np.ndarray, frequency: np.ndarray) -> str:
    signals = blindrx.analyze(samples, STEP, code="none").signals
    if not signals or signals[0].symbols is None:
        return "unknown"
    found = signals[0]
    placed = found.modulation == name and abs(found.frequency - frequency.mean()) < 0.03
    if placed and share_right(found.symbols, sent, name) > 0.9:
        return "right"
    return "wrong, with confidence over 0.9" if found.confidence > 0.9 else "wrong, in doubt"


def main(count: int = 300, seed: int = 0) -> None:
    names = np.resize(list(ESN0_DB), count).tolist()
    outcomes = (outcome(name, *record(name, np.random.default_rng([seed, n]))) for n, name in enumerate(names))
    print(dict(Counter(outcomes).most_common()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
