"""How long work tells whoever is waiting how far it has come."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, float], None]
"""Takes what is being done, and the share of it that is done."""
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def tracked(items: Sequence[T], what: str) -> Iterator[T]:
    for done, item in enumerate(items):
        if listener := _listener.get():
            listener(what, done / len(items))
        yield item
