"""A result in plain words: what is sure, what is not, and what to try next."""

from dataclasses import dataclass, field

from blindrx.modulation.table import UNKNOWN
from blindrx.report.wording import describe_code, figure
from blindrx.results import Analysis, Signal

_SURE_CONFIDENCE = 0.95
_SURE_EVIDENCE = 30


@dataclass
class Verdict:
    sure: list[str] = field(default_factory=list)
    ambiguous: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)


def nothing_found(analysis: Analysis) -> Verdict:
    steps = [
        "If the spectrogram shows a signal, point at it with --start, --duration, --frequency and --bandwidth.",
        "If the spectrogram looks like stripes or a mirror image, the sample format may be wrong: pass --format.",
    ]
    what = "No symbols were found in this audio." if analysis.recording.is_real else "Nothing stands above the noise."
    return Verdict([what], ["A signal weaker than its noise, or shorter than about 200 symbols, can go unseen."], steps)


def verdict(signal: Signal, in_hertz: bool, searched_codes: bool) -> Verdict:
    result = Verdict(ambiguous=list(signal.notes))
    if signal.modulation == UNKNOWN:
        result.sure.append("Something stands above the noise here, but no modulation that blindrx knows explains it.")
        result.next_steps.append("If you know the modulation or the rate, pass --modulation or --symbol-rate.")
        return result
    rate = (
        f" at {figure(signal.symbol_rate)} {'Bd' if in_hertz else 'symbols per sample'}" if signal.symbol_rate else ""
    )
    if signal.confidence >= _SURE_CONFIDENCE:
        result.sure.append(f"The signal is {signal.modulation}{rate}.")
    else:
        result.ambiguous.insert(0, f"{signal.modulation}{rate} explains the signal best, but not by much.")
        result.next_steps.append("Record for longer or with a stronger signal, or try a runner-up with --modulation.")
    is_explained = bool(signal.protocol or signal.rows) or signal.undone_bits is not None
    if signal.soft_bits is not None and searched_codes and (signal.code or not is_explained):
        _about_code(signal, result)
    if signal.rows:
        result.sure.append(f"Its pulses follow a line code: {signal.layers[0].description}.")
    if signal.protocol and (signal.frames or signal.packets):
        result.sure.append(f"Its protocol is {signal.protocol}, by its {'checks' if signal.frames else 'sync word'}.")
    if signal.frames:
        doubtful = sum(bool(frame.doubts) for frame in signal.frames)
        result.ambiguous = list(signal.notes)
        if sure := len(signal.frames) - doubtful:
            result.sure.append(f"{sure:,} of its frames passed their check, which confirms every step before them.")
        if doubtful:
            result.ambiguous.insert(0, f"{doubtful:,} of its frames passed a check that does not settle their bytes.")
        result.next_steps = ["Open the KISS file in a satellite or packet-radio tool."]
    result.ambiguous += [f"Assumed for the {layer.kind}: {layer.assumed}" for layer in signal.layers if layer.assumed]
    result.next_steps += signal.advice
    if signal.rtl_433:
        result.next_steps.append(f"To receive it live, run rtl_433 -X '{signal.rtl_433}'.")
    if signal.frames or signal.packets or is_explained:
        result.next_steps.append("For the next recording, pass the protocol file beside this report to --protocol.")
    if signal.audio is not None:
        result.next_steps.append("Listen to the WAV file beside this report.")
    return result


def _about_code(signal: Signal, result: Verdict) -> None:
    match = signal.code
    if match is None:
        weak = signal.esn0_db is not None and signal.esn0_db < 6
        said = "No convolutional code was found. The bits are uncoded, block coded, or interleaved after coding."
        (result.ambiguous if weak else result.sure).append(said)
        if weak:
            result.next_steps.append("The signal is weak enough to hide a long code: try --effort 2.")
    else:
        certain = match.evidence > _SURE_EVIDENCE and not match.alternatives
        (result.sure if certain else result.ambiguous).append(f"It carries a code: {describe_code(match.code)}.")
        result.ambiguous += [f"About as likely: {describe_code(other.code)}." for other in match.alternatives]
        if match.standards:
            result.next_steps.append(f"This code is used by {', '.join(match.standards)}: look at their framing.")
        elif match.decoded_bits is not None:
            result.next_steps.append("If the data looks wrong, the encoder may be recursive: try --systematic 1.")
    if not result.next_steps:
        result.next_steps.append(
            "Look for a header in the raster below. Bits without any pattern are probably scrambled."
        )
