"""How long work tells whoever is waiting how far it has come."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Observer = Callable[[str, float], None]
"""Takes what is being done, and the share of it that is done."""
_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextmanager
def reported_to(observer: Observer) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def tracked(items: Sequence[T], what: str) -> Iterator[T]:
    for done, item in enumerate(items):
        if observer := _observer.get():
            observer(what, done / len(items))
        yield item
