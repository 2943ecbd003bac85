"""False alarms, sensitivity and cost of the table of protocols.

python benchmarks/protocols.py [RECORDINGS]
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import reedsolo

import blindrx
from blindrx.coding.reed_solomon.codec import Codec
from blindrx.protocols import readings
from blindrx.protocols.known import protocols_called, table
from blindrx.protocols.search import find_matches
from blindrx.simulation.frames import transmit

rng = np.random.default_rng(15)
PROTOCOLS = [protocol.behind_code for protocol in table()]


def received(bits: np.ndarray, esn0_db: float) -> np.ndarray:
    return (1 - 2.0 * bits + rng.normal(0, np.sqrt(10 ** (-esn0_db / 10) / 2), len(bits))).astype(np.float32)


def bits_of(data: bytes) -> np.ndarray:
    return np.unpackbits(np.frombuffer(data, np.uint8))


def text(count: int) -> np.ndarray:
    return bits_of("".join(f"{n},{rng.integers(1000)},{rng.normal():.3f},OK\n" for n in range(count // 140)).encode())


def packets_without_a_check(count: int) -> np.ndarray:
    """Behind a preamble and a sync word from the table or at random, with idle bits between."""
    word = bytes.fromhex(rng.choice(["930b51de", "1acffc1d", "d391d391", "c3aa6655", "cccc5765", rng.bytes(4).hex()]))
    size, idle = rng.integers(8, 300), rng.choice([0, 0xFF, 0x55, 0x7E])
    bodies = [
        (rng.integers(256, size=size) * (rng.random(size) < 0.5)).astype(np.uint8) for _ in range(count // 2000 + 1)
    ]
    return bits_of(b"".join(b"\xaa" * 6 + word + body.tobytes() + bytes([idle] * rng.integers(60)) for body in bodies))


def false_alarms(trials: int = 1000) -> None:
    sources = {"random bits": lambda n: rng.integers(2, size=n), "text": text, "packets": packets_without_a_check}
    for name, make in sources.items():
        said: Counter[str] = Counter()
        for _ in range(trials):
            soft = received(make(int(10 ** rng.uniform(3, 5.3))), rng.uniform(0, 12))
            said.update(str(match.protocol.name) for match in find_matches(soft, PROTOCOLS, False))
        print(f"{name}: {said.total()} protocols in {trials:,} streams {dict(said) or ''}")


def sensitivity() -> None:
    """The Es/N0 from which nine in ten frames come back without a doubt, and the wrong ones on the way down."""
    print("| Protocol | Es/N0 for 90% | Wrong frames | Right frames |\n|---|---|---|---|")
    for protocol in (p for p in table() if p.has_checks and p.margins[0] < 2**16):
        least, wrong, right = None, 0, 0
        for esn0_db in np.arange(9, -4, -0.5):
            sent = transmit(protocol, 40_000, rng)
            frames = blindrx.analyze_bits(received(sent.bits, esn0_db), effort=0).frames
            found = [frame.data for frame in frames if not frame.doubts]
            good = len({*found} & {*sent.frames})
            wrong, right = wrong + len(found) - good, right + good
            least = esn0_db if good >= 0.9 * len(sent.frames) else least
        print(f"| {protocol.name} | {least} dB | {wrong} | {right:,} |")


def reed_solomon() -> None:
    ours, theirs = Codec(0x187, 112, 11, 32), reedsolo.RSCodec(32, fcr=112, prim=0x187, generator=173)
    word = ours.encode(rng.integers(256, size=223))
    word[rng.choice(255, 8, replace=False)] ^= 99
    for name, decode, count in (
        ("blindrx", lambda: ours.correct(word.copy()), 20_000),
        ("reedsolo", lambda: theirs.decode(word.tobytes()), 200),
    ):
        started = time.process_time()
        for _ in range(count):
            decode()
        print(f"{name}: {(time.process_time() - started) / count * 1e6:,.1f} us for (255,223) with 8 errors")
    for name in ("CCSDS", "AX100", "AX.25", "Meteor"):
        sent = transmit(protocols_called(name)[0], 4_000_000, rng)
        soft = received(sent.bits, 8 if name.startswith("AX") else 2)
        started = time.process_time()
        frames = len(blindrx.analyze_bits(soft).frames)
        rate = len(soft) / (time.process_time() - started) / 1e6
        print(
            f"{name}: {frames:,} of {len(sent.frames):,} frames from {len(soft):,} soft bits, {rate:.1f} Mbit per CPU s"
        )


def share_of_analyze(recordings: Path) -> None:
    spent = [0.0]

    def timed(*arguments, **options):
        started = time.process_time()
        matches = find_matches(*arguments, **options)
        spent[0] += time.process_time() - started
        return matches

    readings.find_matches, shares, totals = timed, {}, np.zeros(2)
    for path in sorted(recordings.glob("*.wav")):
        blindrx.analyze(path)
        spent[0], started = 0, time.process_time()
        blindrx.analyze(path)
        whole = time.process_time() - started
        shares[path.name], totals = spent[0] / whole, np.add(totals, (spent[0], whole))
    worst = ", ".join(f"{name} {shares[name]:.0%}" for name in sorted(shares, key=shares.get)[:-5:-1])
    print(f"The table takes {totals[0] / totals[1]:.1%} of `analyze` over {len(shares)} files; most in {worst}")


if __name__ == "__main__":
    false_alarms()
    sensitivity()
    reed_solomon()
    if sys.argv[1:]:
        share_of_analyze(Path(sys.argv[1]))
