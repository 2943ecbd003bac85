"""The cases of `accuracy.py`, and how an answer is marked against the truth."""

import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import correlate

import blindrx
from blindrx import CodeMatch, ConvolutionalCode, Signal
from blindrx.coding.convolutional.search.forms import same_code
from blindrx.simulation.channel import echoed, white_noise
from blindrx.simulation.digital import DIGITAL, Modulator
from blindrx.simulation.link import Link, simulate

SURE = 0.8
RIGHT, UNKNOWN, WRONG, SURE_BUT_WRONG = VERDICTS = ("right", "unknown", "wrong in doubt", "sure but wrong")
Truth = dict[str, Any]
"""An entry of `manifest.json`, with the `framed` frames of `framed.json`. Simulations make entries of the same form."""


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    load: Callable[[], tuple[Any, Truth]]
    """Gives a file or samples for `analyze`, or soft bits if the truth's kind is "soft"."""


@dataclass
class Marks:
    said: str
    verdicts: dict[str, str] = field(default_factory=dict)
    """One of `VERDICTS` for each question that the truth settles."""
    counts: dict[str, list[int]] = field(default_factory=dict)
    """Recovered and wanted, for packets and frames."""


def recorded_cases(folder: Path) -> Iterator[Case]:
    groups = {"recording": "recordings", "device": "devices", "foreign": "foreign signals", "soft": "soft bits"}
    truths = {e["file"]: e for e in json.loads((folder / "manifest.json").read_text()) if e["kind"] in groups}
    for entry in json.loads((folder / "framed.json").read_text()):
        kind = "soft" if entry["file"].endswith((".f32", ".s8")) else "framed"
        known = truths.setdefault(entry["file"], {"kind": kind, "sample_rate": entry.get("sample_rate")})
        known["framed"] = entry["frames"]
        known["protocol"] = entry["name"] if entry["group"] == "table" else None
    for name, truth in truths.items():
        yield Case(groups.get(truth["kind"], "other framings"), name, partial(_recorded, folder / name, truth))


def _recorded(path: Path, truth: Truth) -> tuple[Any, Truth]:
    if truth["kind"] != "soft":
        return path, truth
    return np.fromfile(path, "i1" if path.suffix == ".s8" else "<f4").astype(np.float32), truth


def simulated_cases(seed: int, trials: int) -> Iterator[Case]:
    coded = {"BPSK": 2, "QPSK": 5, "OQPSK": 6, "GMSK": 9, "2FSK": 9}
    recipes = [("clean", name, partial(_link, name, 28)) for name in DIGITAL]
    recipes += [("coded", name, partial(_link, name, esn0_db, coded=True)) for name, esn0_db in coded.items()]
    for impairment in (_echo, _clipping):
        group = impairment.__name__.strip("_")
        recipes += [(group, name, partial(_link, name, 22, impairment=impairment)) for name in coded]
    for group, name, make in [*recipes, ("noise", "white", _noise)]:
        for trial in range(trials):
            # A case depends on its name alone, so adding others changes none.
            label = f"{group} {name} {seed}.{trial}"
            yield Case(f"simulated, {group}", label, partial(make, np.random.default_rng(list(label.encode()))))


def _link(
    modulation: str, esn0_db: float, rng: np.random.Generator, coded: bool = False, impairment: Any = None
) -> tuple[Any, Truth]:
    modulator, rate = Modulator(modulation, rolloff=rng.uniform(0.25, 0.5)), rng.uniform(3000, 7000)
    code = ConvolutionalCode.parse(rng.choice(["171,133", "23,35", "247,371", "65,57"])) if coded else None
    bits = 6000 * modulator.bits_per_symbol // (1 + coded)
    offset, drift = rng.uniform(-6000, 6000), rng.uniform(-20, 20)
    link = Link(modulator, code, bits, symbol_rate=rate, esn0_db=esn0_db, offset_hz=offset, drift_hz_per_s=drift)
    sent = simulate(link, rng)
    truth = {"kind": "recording", "sample_rate": link.sample_rate, "modulation": modulation, "symbol_rate": rate}
    truth["code"] = code and {"generators": [f"{g:o}" for g in code.generators], "puncturing": None}
    truth |= {"decoded": np.packbits(sent.data[0, 400:2400]).tobytes().hex(), "errors": 0.01} if coded else {}
    return impairment(sent.samples, rng) if impairment else sent.samples, truth


def _echo(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return echoed(samples, int(rng.integers(2, 25)), rng.uniform(0.3, 0.9) * np.exp(2j * np.pi * rng.random()))


def _clipping(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    level = rng.uniform(0.2, 0.6)
    return np.clip(samples.view(np.float32), -level, level).view(np.complex64)


def _noise(rng: np.random.Generator) -> tuple[Any, Truth]:
    return white_noise(200_000, 1, rng), {"kind": "foreign", "sample_rate": 48_000}


def answer(source: Any, truth: Truth) -> tuple[Signal, ...]:
    """What blindrx says, given no hint but the sample rate of a file without one."""
    if truth["kind"] != "soft":
        return blindrx.analyze(source, truth.get("sample_rate")).signals
    return (Signal(0, 0, 0, 0, (), **vars(blindrx.analyze_bits(source))),)


def mark(signals: tuple[Signal, ...], truth: Truth) -> Marks:
    first = signals[0] if signals else Signal(0, 0, 0, 0, ())
    frames = [frame.data for signal in signals for frame in signal.frames]
    data = b"" if first.decoded_bits is None else first.decoded_bits.tobytes()
    marks = Marks(
        f"{len(signals)} signals; {first.modulation} {first.symbol_rate or 0:.4g} Bd at {first.confidence:.1f}; "
        f"code {first.code and first.code.code}; {len(frames)} frames; bytes {zlib.crc32(data + b''.join(frames)):08x}"
    )
    if truth["kind"] == "foreign":
        named = [signal for signal in signals if signal.modulation not in ("unknown", "CW")]
        marks.verdicts["name"] = _mistake(max(signal.confidence for signal in named)) if named else RIGHT
    elif "modulation" in truth:
        marks.verdicts["name"] = _name_verdict(first, truth)
    if truth.get("code", "hidden") != "hidden":
        marks.verdicts["code" if truth["code"] else "no code"] = _code_verdict(first.code, truth)
    if truth.get("protocol"):
        names = [signal.protocol.lower() for signal in signals if signal.protocol]
        right = any(truth["protocol"] in name for name in names)
        marks.verdicts["protocol"] = RIGHT if right else SURE_BUT_WRONG if names else UNKNOWN
    hard = None if first.soft_bits is None else first.soft_bits < 0
    found = {
        "packets": [_holds(hard, _bits(p["bits"]), 0.01, _bits(p["sure"])) for p in truth.get("packets", ())],
        "AX.25 and CCSDS frames": [any(bytes.fromhex(f) in mine for mine in frames) for f in truth.get("frames", ())],
        "frames of any framing": [any(core in mine for mine in frames) for core in _cores(truth.get("framed", ()))],
    }
    marks.counts = {what: [sum(results), len(results)] for what, results in found.items() if results}
    return marks


def _mistake(confidence: float) -> str:
    return SURE_BUT_WRONG if confidence >= SURE else WRONG


def _name_verdict(signal: Signal, truth: Truth) -> str:
    """GMSK is a kind of 2FSK, and the rings of the two largest APSK orders differ between systems."""
    if signal.modulation == "unknown":
        return UNKNOWN
    names, rate = {signal.modulation, truth["modulation"]}, truth.get("symbol_rate")
    same = len(names) == 1 or names in ({"GMSK", "2FSK"}, {"64APSK", "128APSK"})
    timed = rate is None or abs((signal.symbol_rate or 0) / rate - 1) <= truth.get("tolerance", 0.01)
    return RIGHT if same and timed else _mistake(signal.confidence)


def _code_verdict(match: CodeMatch | None, truth: Truth) -> str:
    """A code is always stated as sure. A quarter turn of QPSK swaps its outputs, so either order is right."""
    if match is None or not truth["code"]:
        return SURE_BUT_WRONG if match else UNKNOWN if truth["code"] else RIGHT
    generators = [int(g, 8) for g in truth["code"]["generators"]]
    orders = [generators, generators[::-1]] if truth.get("modulation") == "QPSK" else [generators]
    codes = [ConvolutionalCode(order, truth["code"]["puncturing"]) for order in orders]
    if match.decoded_bits is None or not any(same_code(code, match.encoder) for code in codes):
        return SURE_BUT_WRONG
    decoded = "decoded" not in truth or _holds(match.decoded_bits, _bits(truth["decoded"]), truth.get("errors", 0))
    return RIGHT if decoded else SURE_BUT_WRONG


def _cores(frames: list[str]) -> list[bytes]:
    """Frames without their ends, which one receiver counts as header or check and another does not."""
    whole = map(bytes.fromhex, frames)
    return [core for frame in whole if len(set(core := frame[4:-4] if len(frame) >= 24 else frame[1:-2])) > 1]


def _bits(text: str) -> np.ndarray:
    return np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8))


def _holds(bits: np.ndarray | None, wanted: np.ndarray, errors: float, counted: Any = 1) -> bool:
    """Whether `wanted` lies in `bits`, either way up, with at most that share of the counted bits wrong."""
    if bits is None or len(bits) < len(wanted):
        return False
    pattern = (1 - 2.0 * wanted) * counted
    total = np.abs(pattern).sum()
    return bool(round((total - np.abs(correlate(1 - 2.0 * bits, pattern, "valid")).max()) / 2) <= errors * total)
