"""The one exception that means "the input is unusable", as opposed to a fault in blindrx."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, array or option that cannot be used. The message names the cause."""


@contextmanager
def naming(subject: object, *causes: type[Exception]) -> Iterator[None]:
    """Turn a failure to read or write `subject` into a one-line InputError that begins with its name.

    `causes` are further exception types by which a library reports a bad file.
    """
    failures: tuple[type[Exception], ...] = (InputError, OSError, *causes)
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{subject}: not UTF-8 text") from error
    except failures as error:
        cause = getattr(error, "strerror", None) or getattr(error, "error_string", None) or str(error)
        raise InputError(f"{subject}: {cause.strip().partition(chr(10))[0]}") from error


def printable(text: str) -> str:
    """With control characters written out, so that a file's name cannot steer a terminal or break a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
