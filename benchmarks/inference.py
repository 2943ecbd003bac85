"""Inferred layers: success against Es/N0 and length, and false alarms. The table is switched off.

python benchmarks/inference.py success [TRIALS] [SEED] | false_alarms [STREAMS] [SEED]

Each trial draws its own parameters. A stream succeeds if its payload has under 1% of errors in the middle half of the
data, and packets if half of those sent come back as frames.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
from protocols import bits_of, packets_without_a_check, received, rng, text

import blindrx
from blindrx.coding.block import BlockCode
from blindrx.coding.convolutional.layer import Convolutional
from blindrx.coding.interleaving import BlockInterleaver, ConvolutionalInterleaver
from blindrx.coding.layer import Layer, Message, apply_all
from blindrx.coding.reed_solomon.layer import ReedSolomon
from blindrx.framing.checksums import Crc
from blindrx.framing.scramblers import AdditiveScrambler, SelfSynchronisingScrambler
from blindrx.simulation.link import bit_errors

CODE = Convolutional("171,133")
PRIMITIVE_LAGS = ((6, 7), (5, 9), (9, 11), (14, 15), (14, 17), (11, 18), (17, 20), (18, 23), (1, 3, 4, 13))
CYCLIC_CODES = ((4, 0o13), (11, 0o23), (7, 0o721), (12, 0o5343), (21, 0o3551), (51, 0o12471))
"""Data bits and generators of Hamming, BCH and Golay codes."""


def one_of(options: tuple) -> tuple:
    return options[rng.integers(len(options))]


def random_bits(count: int) -> np.ndarray:
    return rng.integers(2, size=count, dtype=np.uint8)


def telemetry(count: int) -> np.ndarray:
    """Records of slowly changing 16-bit values behind a counter."""
    values = rng.integers(4000, size=15) + rng.integers(-3, 4, (count // 256 + 1, 15)).cumsum(axis=0)
    return bits_of(np.column_stack([np.arange(len(values)), values]).astype(">u2").tobytes())


def additive() -> Layer:
    return AdditiveScrambler(lags=one_of(PRIMITIVE_LAGS), first_bytes=rng.bytes(4).hex())


STREAMS: dict[str, tuple[Callable[[], list[Layer]], Callable[[int], np.ndarray]]] = {
    "Block interleaver, 4 to 64 a side": (
        lambda: [BlockInterleaver(*(2 * rng.integers(2, 33, 2)).tolist()), CODE],
        random_bits,
    ),
    "Convolutional interleaver": (
        lambda: [ConvolutionalInterleaver(int(rng.integers(4, 17)), int(rng.integers(1, 9))), CODE],
        random_bits,
    ),
    "Scrambler after the code": (lambda: [additive(), CODE], random_bits),
    "Self-synchronising scrambler on text": (lambda: [SelfSynchronisingScrambler(one_of(PRIMITIVE_LAGS))], text),
    "Additive scrambler on text": (lambda: [additive()], text),
    "Hamming, BCH or Golay": (lambda: [BlockCode(*one_of(CYCLIC_CODES))], random_bits),
}
PACKETS: dict[str, Callable[[], Layer]] = {
    "CRC-16 of any polynomial": lambda: Crc(width=16, polynomial=int(rng.integers(2**15)) * 2 + 1),
    "Reed-Solomon": lambda: ReedSolomon(parity=int(rng.choice([16, 32])), field=0x11D, first_root=1, step=1),
}


def stream_succeeds(kind: str, count: int, esn0_db: float) -> bool:
    layers, data = STREAMS[kind][0](), STREAMS[kind][1](count)
    bits = data
    for layer in reversed(layers):
        bits = layer.apply([Message(np.append(bits, random_bits(-len(bits) % layer.block_bits)))])[0].bits
    payload = blindrx.analyze_bits(received(bits[rng.integers(100) :], esn0_db), "none").payload_bits
    middle = data[len(data) // 4 : -len(data) // 4]
    return bit_errors(payload, middle) < 0.01 * len(middle)


def packets_succeed(kind: str, count: int, esn0_db: float) -> bool:
    head, size = bits_of(b"\xaa" * 6 + rng.bytes(4)), int(rng.integers(16, 64))
    frames = [rng.bytes(size) for _ in range(count)]
    sent = apply_all([PACKETS[kind]()], [Message(bits_of(frame)) for frame in frames])
    bits = np.concatenate([part for one in sent for part in (random_bits(rng.integers(50, 400)), head, one.bits)])
    found = blindrx.analyze_bits(received(np.append(bits, random_bits(100)), esn0_db), "none").frames
    return sum(any(frame in one.data for one in found) for frame in frames) >= count / 2


def success(trials: int = 10) -> Iterator[str]:
    cases = [(kind, stream_succeeds, count, "data bits") for kind in STREAMS for count in (4000, 30_000)]
    cases += [(kind, packets_succeed, count, "packets") for kind in PACKETS for count in (3, 10)]
    yield f"| Right of {trials} | Length | 0 dB | 3 dB | 6 dB | 9 dB |"
    for kind, succeeds, count, unit in cases:
        right = (sum(succeeds(kind, count, level) for _ in range(trials)) for level in (0, 3, 6, 9))
        yield f"| {kind} | {count:,} {unit} | {' | '.join(map(str, right))} |"


def false_alarms(streams: int = 1000) -> Iterator[str]:
    """A sync word is no false layer, since records and packets do begin alike."""
    for source in (random_bits, text, telemetry, packets_without_a_check):
        said: Counter[str] = Counter()
        for _ in range(streams // 4):
            link = blindrx.analyze_bits(received(source(int(10 ** rng.uniform(3, 4.7))), rng.uniform(5, 14)), "none")
            false = [layer.description for layer in link.layers if layer.kind != "sync word"]
            said.update([f"{' > '.join(false)}, {len(link.frames)} frames"] if false or link.frames else [])
        yield f"{source.__name__}: {said.total()} of {streams // 4} streams {dict(said) or ''}"


if __name__ == "__main__":
    rng.bit_generator.state = np.random.default_rng(int(sys.argv[3]) if sys.argv[3:] else 0).bit_generator.state
    for line in globals()[sys.argv[1]](*map(int, sys.argv[2:3])):
        print(line, flush=True)
