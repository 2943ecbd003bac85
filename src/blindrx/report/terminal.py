"""Results as short tables for a person to read."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from blindrx.coding import notation
from blindrx.coding.classifier.stream import StreamClass
from blindrx.coding.code import ConvolutionalCode
from blindrx.coding.match import CodeMatch
from blindrx.coding.parity_code import ParityCode
from blindrx.coding.search.plan import describe_search
from blindrx.coding.standards import standard_codes
from blindrx.results import Analysis, Signal

Row = tuple[str, str]


def show_table(title: str, rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    """Every cell is plain text, never markup."""
    table = Table(*header, box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    console.print(Text(title, "bold"), soft_wrap=True)
    if table.row_count:
        console.print(table)


def show_analysis(file: str, analysis: Analysis, effort: int) -> None:
    if not analysis.signals:
        show_table(f"{file}: no signal found", [])
    for number, signal in enumerate(analysis.signals, 1):
        rows = list(_signal_rows(signal, analysis.sample_rate is not None, effort))
        show_table(f"{file}: signal {number} of {len(analysis.signals)}", rows)


def show_code(file: str, match: CodeMatch | None, code_class: StreamClass | None, effort: int) -> None:
    show_table(
        file,
        [*_code_rows(match, code_class, effort), *(("Note", note) for note in (match.ambiguities if match else ()))],
    )


def describe_code(code: ConvolutionalCode) -> str:
    generators = ", ".join(f"{'inverted ' * flip}{g:o}" for g, flip in zip(code.generators, code.inverted, strict=True))
    mask = f", punctured {code.puncturing}" if code.puncturing else ""
    return f"rate {code.rate}, K={code.constraint_length}, generators {generators}{mask}"


def _signal_rows(signal: Signal, in_hertz: bool, effort: int) -> Iterator[Row]:
    sure = f", confidence {signal.confidence:.2f}" if signal.symbols is not None else ""
    yield "Modulation", signal.modulation + sure
    if signal.symbol_rate is not None:
        per_sample = f"one per {1 / signal.symbol_rate:.5g} samples (give --sample-rate for Bd)"
        yield "Symbol rate", f"{_figure(signal.symbol_rate)} Bd" if in_hertz else per_sample
        yield "Es/N0", f"{signal.esn0_db:.1f} dB"
    hertz, second = ("Hz", "s") if in_hertz else ("cycles per sample", "samples")
    yield "Frequency", f"{_figure(signal.frequency)} {hertz}, {_figure(signal.bandwidth)} wide"
    bursts = f", in {len(signal.bursts)} bursts" if len(signal.bursts) > 1 else ""
    yield "Time", f"{_figure(signal.start)} to {_figure(signal.start + signal.duration)} {second}{bursts}"
    if signal.soft_bits is not None:
        yield "Channel bits", f"{len(signal.soft_bits):,}"
        yield from _code_rows(signal.code, signal.code_class, effort)
    yield from (("Note", note) for note in signal.notes)


def _code_rows(match: CodeMatch | None, code_class: StreamClass | None, effort: int) -> Iterator[Row]:
    if match is None:
        yield "Code", f"none found. Searched: {describe_search(len(standard_codes()), effort)}."
    else:
        yield from _match_rows(match)
    if code_class is not None:
        said = [
            f"{name}{value} ({probability:.0%})"
            for name, value, probability in [
                ("rate ", code_class.rate, code_class.rate_probability),
                ("K=", code_class.constraint_length, code_class.length_probability),
            ]
            if value is not None
        ]
        yield (
            code_class.model,
            f"{', '.join(said)}, over {code_class.frames} frames" if said else "none of its codes",
        )


def _match_rows(match: CodeMatch) -> Iterator[Row]:
    code, after = match.code, ", then differential coding" * match.differential
    if isinstance(code, ParityCode):
        yield "Code", f"rate {code.rate}, memory {code.constraint_length - 1}, generators unknown{after}"
        for check in code.checks:
            yield "Parity check", f"bits {', '.join(map(str, check))}, repeating every {code.period}"
        yield "Evidence", f"{match.evidence:,.0f} nats"
        return
    yield "Code", describe_code(code) + after
    yield from (("About as likely", describe_code(other.code)) for other in match.alternatives)
    if match.standards:
        yield "Used by", ", ".join(match.standards)
    yield "GNU Radio", notation.gnu_radio(code)
    yield "MATLAB", notation.matlab(code)
    if not match.standards or match.systematic_output is not None:
        for output in notation.recursive_outputs(code)[:2]:
            yield "Or recursive", f"{notation.matlab(code, output)} (--systematic {output + 1} gives its data)"
    yield "Evidence", f"{match.evidence:,.0f} nats; {match.channel_error_rate:.2%} of channel bits in error"
    yield "Data bits", f"{match.spans[-1].data_stop:,}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
