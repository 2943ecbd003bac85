"""What to do next, from what was measured, with the commands for it."""

import math
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from blindrx.classifier.naming import DEFAULT_MODEL
from blindrx.detection.keying import CLIPPED_SHARE, clipped_share
from blindrx.errors import printable
from blindrx.modulation.table import UNKNOWN
from blindrx.recognition.thresholds import LEAST_RIVAL
from blindrx.report.wording import figure, hertz
from blindrx.results import Analysis, Signal

SURE_CONFIDENCE = 0.95
_FEWEST_SAMPLES_PER_SYMBOL, _FEWEST_SYMBOLS = 3, 1000
_CLEAR_EYE_DB = 7
"""Binary symbols from this Es/N0 have under one error in a thousand. Each further bit of a symbol takes 3 dB more."""
_EDGE = 0.45
"""Of the sample rate. Beyond it a receiver's own filter falls off."""
_READING_OPTIONS = ("sample_rate", "center_frequency", "format", "channel", "input_kind")
_FLAGS = {"input_kind": "input"}
_FROM_ONE = ("channel", "systematic")


class Step(NamedTuple):
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Run:
    """How an analysis was asked for: its file as typed, the options of `analyze`, and any folder of results."""

    file: str = "FILE"
    options: Mapping[str, Any] = field(default_factory=dict)
    out: Path | None = None

    def again(self, **changes: Any) -> str:
        """The same command with other options."""
        file = f"./{self.file}" if self.file.startswith("-") and self.file != "-" else self.file
        return _command(file, {**self.options, **changes})

    def on_next(self, number: int) -> str:
        """The command for another recording like this one, with what was found in a signal."""
        kept = {name: self.options.get(name) for name in _READING_OPTIONS}
        path = (self.out or Path()) / f"signal-{number}.protocol.toml"
        return _command("NEXT" + Path(self.file).suffix, kept | {"protocol": path})


def _command(file: str, options: Mapping[str, Any]) -> str:
    words = ["blindrx", "analyze", file]
    for key, value in options.items():
        if value is not None and (key, value) not in (("effort", 1), ("model", DEFAULT_MODEL)):
            shown = f"{value:.10g}" if isinstance(value, float) else str(value + 1 if key in _FROM_ONE else value)
            flag = "--" + _FLAGS.get(key, key).replace("_", "-")
            words += [f"{flag}={shown}"] if shown.startswith("-") else [flag, shown]
    return printable(shlex.join(words))


def when_nothing_is_found(analysis: Analysis, run: Run) -> list[Step]:
    steps = [
        Step("If the spectrogram shows a signal, point at it with --start, --duration, --frequency and --bandwidth.")
    ]
    if analysis.recording.plain_file:
        steps.append(Step("If it looks like stripes or a mirror image, the sample format may be wrong: pass --format."))
    return [*_about_clipping(analysis, 0), *steps]


def next_steps(analysis: Analysis, number: int, run: Run) -> list[Step]:
    """For the signal of this number, from 1. Faults of the recording are named only if they may have cost something."""
    signal = analysis.signals[number - 1]
    failed = len(signal.packets.packets) if signal.packets and signal.frames else 0
    is_decoded = bool(signal.frames or signal.rows or signal.protocol or signal.audio) and not failed
    steps = [] if is_decoded or signal.modulation == "CW" else [*_about_the_recording(signal, analysis)]
    steps += () if is_decoded else _searches(signal, analysis, run)
    steps += map(Step, signal.advice)
    if signal.rtl_433:
        steps.append(Step("rtl_433 can receive it too.", f"rtl_433 -X {shlex.quote(signal.rtl_433)}"))
    if signal.frames or signal.rows or signal.packets or signal.undone_bits is not None:
        if run.out is None:
            steps.append(Step("Save the bytes, a report and the protocol.", run.again(out="results")))
        else:
            steps.append(Step("The saved protocol skips every search, in analyze and in listen.", run.on_next(number)))
    if signal.audio is not None:
        steps.append(Step(f"Listen to signal-{number}.audio.wav{'' if run.out else ', which --out writes'}."))
    return steps


def _about_clipping(analysis: Analysis, time: float) -> Iterator[Step]:
    start = analysis.recording.stretch_at(time).sample_at(time)
    share = clipped_share(analysis.recording.read(start, min(start + 2**12, analysis.recording.length)))
    if share > CLIPPED_SHARE:
        yield Step(f"The recording is clipped: {share:.0%} of the values lie at one limit. Record with less gain.")


def _about_the_recording(signal: Signal, analysis: Analysis) -> Iterator[Step]:
    longest, in_hertz = max(signal.bursts, key=lambda burst: burst.duration), analysis.sample_rate is not None
    stretch = analysis.recording.stretch_at(signal.start)
    yield from (clipping := [*_about_clipping(analysis, longest.start + longest.duration / 4)])
    offset = signal.frequency - stretch.shift
    if not analysis.recording.is_real and abs(offset) > max(
        _EDGE * stretch.rate - signal.bandwidth / 2, signal.bandwidth / 4
    ):
        way = "higher" if offset > 0 else "lower"
        yield Step(f"It reaches the edge of the recording. Tune {hertz(abs(offset), in_hertz)} {way}.")
    if signal.symbols is None or not signal.symbol_rate or signal.soft_bits is None or signal.esn0_db is None:
        return
    if (samples := stretch.rate / signal.symbol_rate) < _FEWEST_SAMPLES_PER_SYMBOL:
        wanted = f"{figure(4 * signal.symbol_rate)} samples a second" if in_hertz else "4 of them"
        yield Step(f"It has only {samples:.1f} samples per symbol. Record with {wanted} or more.")
    if (count := len(signal.symbols)) < _FEWEST_SYMBOLS:
        yield Step(f"It has only {count:,} symbols. Record for longer: codes and scramblers show from about 1,000.")
    needed = _CLEAR_EYE_DB + 3 * (round(len(signal.soft_bits) / count) - 1)
    if signal.esn0_db < needed and not clipping and not signal.code:
        gain = math.ceil(needed - signal.esn0_db)
        yield Step(f"At an Es/N0 of {signal.esn0_db:.1f} dB many bits are wrong. A signal {gain} dB stronger has few.")


def _searches(signal: Signal, analysis: Analysis, run: Run) -> Iterator[Step]:
    """Each is kept to this signal's band, where there are others."""
    is_alone = len(analysis.signals) == 1 or analysis.recording.is_real or not analysis.sample_rate
    band = {} if is_alone else {"frequency": float(np.round(signal.frequency))}
    rival = next((one for one in signal.runners_up if one.symbol_rate and one.modulation != signal.modulation), None)
    if signal.confidence < SURE_CONFIDENCE and rival and rival.probability > LEAST_RIVAL:
        command = run.again(**band, modulation=rival.modulation, symbol_rate=float(f"{rival.symbol_rate:.5g}"))
        yield Step(f"Try {rival.modulation}, which has a probability of {rival.probability:.2f}.", command)
    elif signal.modulation == UNKNOWN:
        yield Step("If you know the modulation or the rate, pass --modulation or --symbol-rate.")
    if signal.soft_bits is None or signal.frames:
        return
    if not run.options.get("protocol") and (effort := run.options.get("effort", 1)) < 3:
        yield Step("Search further, for longer codes and larger interleavers.", run.again(**band, effort=effort + 1))
    if signal.code and signal.code.standards:
        yield Step(f"This code is used by {', '.join(signal.code.standards)}: look at their framing.")
    elif signal.decoded_bits is not None and "systematic" not in run.options:
        yield Step("If the data looks wrong, the encoder may be recursive.", run.again(**band, systematic=0))
