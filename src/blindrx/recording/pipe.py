"""Raw samples from a pipe, taken as they come, so that the program that writes them never has to wait."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from blindrx.arrays import Array
from blindrx.recording.raw import RawSamples, sample_bytes

_MOST_WAITING_SECONDS, _MOST_WAITING_BYTES = 30, 2**28
_PIPE_BYTES = 2**20
_PAUSE_SECONDS = 1.0


class Gap(NamedTuple):
    """So many samples were lost. With none, the source has paused, as it does under a squelch."""

    samples: int


class Pipe:
    """A radio cannot wait, so what piles up is dropped. A source that outruns the clock is a file, and is made to."""

    def __init__(self, descriptor: int, datatype: str, sample_rate: float) -> None:
        self._descriptor, self._datatype, self._size = descriptor, datatype, sample_bytes(datatype)
        self._byte_rate = sample_rate * self._size
        self._waiting: deque[bytes | Gap | OSError | None] = deque()
        self._waiting_bytes = 0
        self._changed = threading.Condition()
        self._is_stopped = False
        with suppress(ImportError, AttributeError, OSError):
            import fcntl

            # The reading thread gets its turn only every few milliseconds, and then takes no more than the pipe holds.
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        threading.Thread(target=self._fill, daemon=True).start()

    def stop(self) -> None:
        """End with the samples that have arrived. A signal's handler may call this."""
        self._is_stopped = True

    def __iter__(self) -> Iterator[Array | Gap]:
        last, has_paused = time.monotonic(), True
        while True:
            with self._changed:
                if not self._changed.wait_for(lambda: self._waiting, 0.1):
                    item: bytes | Gap | OSError | None = None if self._is_stopped else b""
                elif isinstance(item := self._waiting.popleft(), bytes):
                    self._waiting_bytes -= len(item)
                self._changed.notify_all()
            if item is None:
                return
            if isinstance(item, OSError):
                raise item
            if item:
                yield item if isinstance(item, Gap) else self._samples(item)
                last, has_paused = time.monotonic(), False
            elif not has_paused and (has_paused := time.monotonic() - last > _PAUSE_SECONDS):
                yield Gap(0)

    def _samples(self, data: bytes) -> Array:
        count = len(data) // self._size
        return RawSamples(np.frombuffer(data, np.uint8), self._datatype, ((0, count),))(0, count)[:, 0]

    def _fill(self) -> None:
        limit = min(_MOST_WAITING_SECONDS * self._byte_rate, _MOST_WAITING_BYTES)
        began, total, rest, can_wait = 0.0, 0, b"", False
        end: OSError | None = None
        try:
            while (data := os.read(self._descriptor, _PIPE_BYTES)) and not self._is_stopped:
                began, total, data = began or time.monotonic(), total + len(data), rest + data
                whole = len(data) - len(data) % self._size
                rest = data[whole:]
                with self._changed:
                    if self._waiting_bytes > limit:
                        can_wait |= total > 1.2 * self._byte_rate * (time.monotonic() - began)
                        self._changed.wait_for(lambda: self._waiting_bytes <= limit) if can_wait else self._drop()
                    self._waiting.append(data[:whole])
                    self._waiting_bytes += whole
                    self._changed.notify_all()
        except OSError as error:
            end = error
        self._waiting.append(end)

    def _drop(self) -> None:
        lost = self._waiting_bytes // self._size + sum(item.samples for item in self._waiting if isinstance(item, Gap))
        self._waiting, self._waiting_bytes = deque([Gap(lost)]), 0
