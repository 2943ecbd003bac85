"""`blindrx listen`."""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blindrx.cli.common import (
    STDIN,
    Bandwidth,
    Effort,
    InputKind,
    Out,
    Overwrite,
    ProtocolName,
    SymbolRate,
    checked_protocol,
    complain,
    hertz,
)
from blindrx.errors import InputError, naming

if TYPE_CHECKING:
    from blindrx.arrays import Array
    from blindrx.live.events import Event
    from blindrx.live.listener import Listener
    from blindrx.recording.pipe import Gap

_MOST_NOTES = 1000


def listen(
    file: Annotated[Path, typer.Argument(help="- or a named pipe, with raw samples. A recording is played through.")],
    sample_rate: Annotated[float | None, hertz("Such as 250k or 2.4M. A pipe needs it.")] = None,
    format: Annotated[str | None, typer.Option(help="cf32, cs16, cs8, cu8, or rf32 or rs16 for audio.")] = None,
    center_frequency: Annotated[float | None, hertz("What the radio is tuned to, for the table.")] = None,
    duration: Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop after so much signal.")] = None,
    frequency: Annotated[float | None, hertz("Hint: the signal's offset from the centre.")] = None,
    bandwidth: Bandwidth = None,
    input_kind: InputKind = None,
    modulation: Annotated[str | None, typer.Option(help="Hint: BPSK, 2FSK, OOK...")] = None,
    symbol_rate: SymbolRate = None,
    protocol: ProtocolName = None,
    effort: Effort = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as a JSON object on one line.")] = False,
    kiss_port: Annotated[int | None, typer.Option(min=1, max=65535, help="Serve frames on 127.0.0.1.")] = None,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Decode samples as they arrive, and print each new signal, frame and packet. Ctrl-C ends it."""
    from blindrx.live.listener import Listener
    from blindrx.recording.formats import open_recording
    from blindrx.recording.pipe import Pipe
    from blindrx.recording.raw import datatype_of
    from blindrx.report import documents, live, ownership

    given, recording = checked_protocol(protocol), None
    if file != STDIN and not file.is_fifo():
        iq = None if input_kind is None else input_kind == "iq"
        recording = open_recording(file, sample_rate, center_frequency=center_frequency, format=format, iq=iq)
        sample_rate, center_frequency = recording.sample_rate, recording.center_frequency
        if len(recording.stretches) > 1:
            raise InputError(f"{file}: has captures that differ in time, rate or frequency; use `blindrx analyze`")
    if sample_rate is None or not (recording or format):
        raise InputError(f"{file}: pass --sample-rate{' and --format' * (not recording)}, since it has no header")
    if not (duration is None or duration > 0):
        raise InputError("the duration must be a positive number of seconds")
    datatype = datatype_of(format) if format and not recording else ""
    listener = Listener(
        sample_rate,
        frequency=frequency,
        bandwidth=bandwidth,
        input_kind=input_kind,
        modulation=modulation,
        symbol_rate=symbol_rate,
        protocol=given,
        effort=effort,
    )
    notes: list[str] = []
    with ExitStack() as stack:
        sinks = [stack.enter_context(closing(live.KissServer(kiss_port))).add] if kiss_port else []
        if out:
            tuning = {"sample_rate": sample_rate, "center_frequency": center_frequency}
            document = documents.file_document(str(file), documents.analysis_document(None) | tuning)
            sources = [file] * (file != STDIN) + ([given] if isinstance(given, Path) else [])
            log = live.Log(ownership.Destination(out, sources, overwrite), document)
            stack.callback(lambda: log.close(listener.signals, notes))
            sinks.append(log.add)
        if recording:
            stopped: list[bool] = []
            stack.enter_context(_ending_gently(lambda: stopped.append(True)))
            blocks: Iterable[Array | Gap] = takewhile(lambda _: not stopped, recording.blocks())
        else:
            with naming(file):
                source = sys.stdin if file == STDIN else stack.enter_context(file.open("rb"))
            blocks = pipe = Pipe(source.fileno(), datatype, sample_rate)
            stack.enter_context(_ending_gently(pipe.stop))
        if not as_json:
            typer.echo(live.HEADER)
        for events in filter(None, _heard(listener, blocks, duration, notes)):
            for sink in sinks:
                sink(events)
            for event in events:
                typer.echo(live.event_json(event) if as_json else live.event_row(event, center_frequency))


def _heard(
    listener: "Listener", blocks: Iterable["Array | Gap"], duration: float | None, notes: list[str]
) -> Iterator[list["Event"]]:
    from blindrx.recording.pipe import Gap

    done, rate = 0, listener.sample_rate
    wanted = int(min((duration or float("inf")) * rate, sys.maxsize))
    for block in blocks:
        count = min(block.samples if isinstance(block, Gap) else len(block), wanted - done)
        if isinstance(block, Gap) and count:
            complain(note := f"Fell behind, and skipped from {done / rate:.1f} to {(done + count) / rate:.1f} s.")
            notes += [note] * (len(notes) < _MOST_NOTES)
        yield listener.skip(count) if isinstance(block, Gap) else listener.push(block[:count])
        if (done := done + count) >= wanted:
            break
    yield listener.flush()


@contextmanager
def _ending_gently(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM calls `stop`. A second one has its usual effect."""

    def restore() -> None:
        for number, handler in earlier.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        restore()
        stop()

    heeded = (number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN)
    earlier = {number: signal.signal(number, on_signal) for number in heeded}
    try:
        yield
    finally:
        restore()
