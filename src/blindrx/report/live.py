"""Where a listener's events go: lines for a person or a program, files, and KISS over TCP."""

import json
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from blindrx.errors import InputError, naming, printable
from blindrx.files import write_text
from blindrx.framing.kiss import kiss
from blindrx.live.events import Event
from blindrx.report.documents import RESULT_FORMAT, Document, signal_document
from blindrx.report.folder import protocol_file
from blindrx.report.ownership import Destination
from blindrx.report.wording import figure
from blindrx.results import Signal

_ROW = "{:>9} {:>6} {:>12} {:<6} {}"
HEADER = _ROW.format("Time, s", "Signal", "Frequency", "Event", "What")
_EVENTS, _FRAMES = "events.jsonl", "frames.kiss"


def event_json(event: Event) -> str:
    data = None if event.data is None else event.data.hex()
    return json.dumps({"format_version": RESULT_FORMAT, **vars(event), "data": data})


def event_row(event: Event, center_frequency: float | None) -> str:
    if event.data is None:
        rate = f" {figure(event.symbol_rate)} Bd" if event.symbol_rate else ""
        parts = [
            event.modulation + rate,
            f"confidence {event.confidence:.2f}",
            event.protocol,
            " > ".join(event.layers),
        ]
    else:
        size = f"{event.bits} bits" if event.bits else f"{len(event.data)} bytes"
        parts = [event.addresses, size, "in doubt" * bool(event.doubts), event.data.hex()]
    where = (
        f"{(center_frequency + event.frequency) / 1e6:.4f} MHz" if center_frequency else f"{event.frequency:,.0f} Hz"
    )
    what = printable(", ".join(filter(None, parts)))
    return _ROW.format(f"{event.time:.2f}", event.signal, where, event.event, what)


class Log:
    """The files of `--out`. Events are on disk as they happen, and a result guards them from the start."""

    def __init__(self, out: Destination, document: Document) -> None:
        self._out, self._document = out, document
        with out.replacing(document, [_EVENTS, _FRAMES]):
            for name in (_EVENTS, _FRAMES):
                write_text(out.folder / name, "")

    def add(self, events: list[Event]) -> None:
        lines = "".join(event_json(event) + "\n" for event in events).encode()
        for name, content in ((_EVENTS, lines), (_FRAMES, _kiss(events))):
            with naming(path := self._out.folder / name), path.open("ab") as file:
                file.write(content)

    def close(self, signals: Mapping[int, Signal], notes: list[str]) -> None:
        texts = {
            f"signal-{number}.protocol.toml": protocol_file(signal, signal.modulation, signal.symbol_rate)
            for number, signal in signals.items()
            if signal.soft_bits is not None
        }
        found = [{"number": number, **signal_document(signal)} for number, signal in signals.items()]
        document = self._document | {"signals": found, "notes": notes}
        with replace(self._out, overwrite=True).replacing(document, [_EVENTS, _FRAMES, *texts]):
            for name, text in texts.items():
                write_text(self._out.folder / name, text)


class KissServer:
    """Sends frames to all who connect on this machine. A client that stops reading is dropped, not waited for."""

    def __init__(self, port: int) -> None:
        try:
            self._server = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InputError(f"cannot serve KISS on port {port}: {error.strerror}") from error
        self._server.setblocking(False)
        self._clients: list[socket.socket] = []

    def add(self, events: list[Event]) -> None:
        with suppress(OSError):
            while True:
                self._clients.append(self._server.accept()[0])
                self._clients[-1].setblocking(False)
        for client in tuple(self._clients):
            try:
                # What a client sends means nothing here, but left unread it would reset the connection at the end.
                with suppress(BlockingIOError):
                    client.recv(2**16)
                client.sendall(_kiss(events))
            except OSError:
                self._clients.remove(client)
                client.close()

    def close(self) -> None:
        for one in (*self._clients, self._server):
            one.close()


def _kiss(events: Iterable[Event]) -> bytes:
    return kiss(event.data or b"" for event in events if event.event == "frame")
