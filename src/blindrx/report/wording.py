"""Results as rows of a name and a few words, for the terminal and the HTML report alike."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from blindrx.coding.convolutional import notation
from blindrx.coding.convolutional.classifier.stream import StreamClass
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.coding.convolutional.match import CodeMatch
from blindrx.coding.convolutional.parity_code import ParityCode
from blindrx.framing.frame import Field, Frame, Packets
from blindrx.protocols.link import Link
from blindrx.results import Analysis, Signal

Row = tuple[str, str]
_MOST_ROWS, _MOST_ROW_BITS, _MOST_BYTES = 12, 256, 20


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def hertz(value: float, in_hertz: bool) -> str:
    """Without a sample rate, frequencies are in cycles per sample."""
    if not in_hertz:
        return f"{value:.4g}/sample"
    return (
        f"{value / 1e3:,.1f} kHz"
        if abs(value) >= 1e4
        else f"{value:z,.0f} Hz"
        if abs(value) >= 10
        else f"{value:z.1f} Hz"
    )


def seconds(start: float, stop: float, in_seconds: bool) -> str:
    times = (
        f"{time:,.2f}" if in_seconds and time >= 100 else figure(round(time, 3 if stop > 0.1 else 9))
        for time in (start, stop)
    )
    return f"{' to '.join(times)} {'s' if in_seconds else 'samples'}"


def describe_code(code: ConvolutionalCode | ParityCode) -> str:
    if isinstance(code, ParityCode):
        return f"rate {code.rate}, memory {code.constraint_length - 1}, generators unknown"
    generators = ", ".join(f"{'inverted ' * flip}{g:o}" for g, flip in zip(code.generators, code.inverted, strict=True))
    mask = f", punctured {code.puncturing}" if code.puncturing else ""
    return f"rate {code.rate}, K={code.constraint_length}, generators {generators}{mask}"


def measured_rows(signal: Signal, analysis: Analysis) -> Iterator[Row]:
    in_hertz, center = analysis.sample_rate is not None, analysis.center_frequency
    yield "Modulation", signal.modulation + (f", confidence {signal.confidence:.2f}" if signal.confidence else "")
    if signal.symbol_rate is not None:
        yield (
            "Symbol rate",
            f"{figure(signal.symbol_rate)} Bd" if in_hertz else f"one per {1 / signal.symbol_rate:.5g} samples",
        )
        yield "Es/N0", f"{signal.esn0_db:.1f} dB"
    unit = "Hz" if in_hertz else "cycles per sample"
    if signal.parameters:
        units = dict.fromkeys(("deviation", "rms_deviation", "subcarrier_spacing"), f" {unit}") | {"prefix": " samples"}
        values = (f"{name.replace('_', ' ')} {figure(x)}{units.get(name, '')}" for name, x in signal.parameters.items())
        yield "Parameters", ", ".join(values)
    on_air = (
        f" ({(center + signal.frequency) / 1e6:.6f} MHz)"
        if center and in_hertz and not analysis.recording.is_real
        else ""
    )
    yield "Frequency", f"{figure(signal.frequency)} {unit}{on_air}, {figure(signal.bandwidth)} wide"
    bursts = f", in {len(signal.bursts)} bursts" if len(signal.bursts) > 1 else ""
    yield "Time", seconds(signal.start, signal.start + signal.duration, in_hertz) + bursts
    if signal.soft_bits is not None:
        yield "Channel bits", f"{len(signal.soft_bits):,}"


def signal_code_rows(signal: Signal, analysis: Analysis) -> Iterator[Row]:
    if signal.soft_bits is not None:
        yield from code_rows(signal, signal.code_class, analysis.codes_searched, analysis.layers_searched)


def code_rows(link: Link, code_class: StreamClass | None, searched: str | None, inferred: str | None) -> Iterator[Row]:
    """A protocol whose frames pass has settled the question of a code."""
    if link.code is not None:
        yield from _match_rows(link.code)
    elif not link.frames and not link.rows and not any(layer.kind.endswith(" code") for layer in link.layers):
        yield "Code", f"none found. Searched: {searched}." if searched else "not searched for."
    if code_class is not None:
        answers = [
            ("rate ", code_class.rate, code_class.rate_probability),
            ("K=", code_class.constraint_length, code_class.length_probability),
        ]
        said = [f"{name}{value} ({probability:.0%})" for name, value, probability in answers if value is not None]
        yield code_class.model, f"{', '.join(said)}, over {code_class.frames} frames" if said else "none of its codes"
    if inferred and not (link.frames or link.protocol or link.rows or link.undone_bits is not None):
        yield "Other layers", f"none found. Searched: {inferred}."


def link_rows(link: Link) -> Iterator[Row]:
    if link.protocol:
        yield "Protocol", link.protocol
    if link.layers:
        yield "Layers", " > ".join(layer.description for layer in link.layers)
    yield from (("Assumed", f"{layer.description}: {layer.assumed}") for layer in link.layers if layer.assumed)
    yield from _frame_rows(link.frames, link.packets)
    for row in link.rows[:_MOST_ROWS]:
        bits = " ".join(row.bits[start : start + 8] for start in range(0, min(len(row.bits), _MOST_ROW_BITS), 8))
        more = " ..." * (len(row.bits) > _MOST_ROW_BITS)
        yield "Row", f"{row.hex}, {len(row.bits):,} bits, {row.count:,} time{'s' * (row.count > 1)}: {bits}{more}"
    if len(link.rows) > _MOST_ROWS:
        yield "Rows", f"{len(link.rows) - _MOST_ROWS:,} more, which --json and --out give"
    if link.fields:
        yield "Fields", _some([describe_field(field) for field in link.fields], 8)


def describe_field(field: Field) -> str:
    where = f"byte {field.start}" if field.size == 1 else f"bytes {field.start} to {field.start + field.size - 1}"
    detail = field.detail[:16] + "..." if field.kind == "fixed" and field.size > 8 else field.detail
    return f"{'at the end' if field.start < 0 else where} {field.kind}, {detail}"


def _frame_rows(frames: Sequence[Frame], packets: Packets | None) -> Iterator[Row]:
    for protocol, count in Counter(frame.protocol for frame in frames).items():
        own = [frame for frame in frames if frame.protocol == protocol]
        checks = list(dict.fromkeys(frame.check for frame in own))
        doubtful = sum(bool(frame.doubts) for frame in own)
        which, doubt = f" of {protocol}" * (count < len(frames)), f", {doubtful:,} in doubt" * bool(doubtful)
        yield "Frames", f"{count:,}{which} checked{doubt}: {_some(checks, 2)}"
    if frames:
        yield "First frame", frames[0].data[:_MOST_BYTES].hex(" ") + " ..." * (len(frames[0].data) > _MOST_BYTES)
    if called := list(dict.fromkeys(frame.addresses for frame in frames if frame.addresses)):
        yield "Call signs" if ">" in called[0] else "Addresses", _some(called, 4)
    if packets is not None and packets.packets:
        word = packets.sync_word
        shown = f"{int(word, 2):0{len(word) // 4}X}" if word and len(word) % 4 == 0 else word
        before = f" after a preamble of {packets.preamble_bits} bits" if packets.preamble_bits else ""
        every = f", every {packets.period:,} bits" if packets.period else ""
        yield "Unchecked", f"{len(packets.positions):,} packets begin with {shown}{before}{every}"


def _some(items: Sequence[str], count: int) -> str:
    return "; ".join(items[:count]) + "; ..." * (len(items) > count)


def _match_rows(match: CodeMatch) -> Iterator[Row]:
    code = match.code
    yield "Code", describe_code(code) + ", then differential coding" * match.differential
    if isinstance(code, ParityCode):
        for check in code.checks:
            yield "Parity check", f"bits {', '.join(map(str, check))}, repeating every {code.period}"
        yield "Evidence", f"{match.evidence / math.log(2):,.0f} bits"
        return
    yield from (("About as likely", describe_code(other.code)) for other in match.alternatives)
    if match.standards:
        yield "Used by", ", ".join(match.standards)
    obstacle = notation.gnu_radio_obstacle(code)
    yield "GNU Radio", notation.gnu_radio(code) + (f"; {obstacle}" if obstacle else "; decodes --out's aligned.f32")
    yield "MATLAB", notation.matlab(code)
    if not match.standards or match.systematic_output is not None:
        for output in notation.recursive_outputs(code)[:2]:
            yield "Or recursive", f"{notation.matlab(code, output)} (--systematic {output + 1} gives its data)"
    yield (
        "Evidence",
        f"{match.evidence / math.log(2):,.0f} bits; {match.channel_error_rate:.2%} of channel bits in error",
    )
    packets = f", in {len(match.spans):,} {match.termination} packets" if match.termination else ""
    yield "Data bits", f"{match.spans[-1].data_stop:,}{packets}"
