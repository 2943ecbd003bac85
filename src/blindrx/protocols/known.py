"""The table of known protocols, one file for each, and choosing from it by name."""

from functools import cache
from pathlib import Path

from blindrx.errors import InputError
from blindrx.protocols.files import read_protocol
from blindrx.protocols.protocol import Protocol


@cache
def table() -> tuple[Protocol, ...]:
    """In the order of their files' names, which is the order in which they are tried."""
    files = Path(__file__).with_name("table").glob("*.toml")
    return tuple(map(read_protocol, sorted(files, key=lambda path: path.stem)))


def protocols_called(name: str | Path) -> tuple[Protocol, ...]:
    """The protocol of this name and those that have it as a word of theirs, or else the one in this file.

    >>> [protocol.name for protocol in protocols_called("ax100")]
    ['AX100 ASM+Golay', 'AX100 Reed-Solomon']
    """
    return (read_protocol(path),) if (path := protocol_file(name)) else _in_table(str(name))


def protocol_file(name: str | Path) -> Path | None:
    """None for a name from the table."""
    if isinstance(name, Path) or name.endswith(".toml"):
        return Path(name)
    if not _in_table(name) and not Path(name).is_file():
        raise InputError(f"{name!r} is neither a file nor a protocol that `blindrx protocols` lists")
    return None if _in_table(name) else Path(name)


def _in_table(name: str) -> tuple[Protocol, ...]:
    """The one of exactly this name first."""
    wanted, words = _plain(name), {protocol: [*map(_plain, str(protocol.name).split())] for protocol in table()}
    family = (p for p, own in words.items() if wanted in (*own, "".join(own[:2]), "".join(own)))
    return tuple(sorted(family, key=lambda protocol: _plain(protocol.name) != wanted))


def _plain(name: str | None) -> str:
    return "".join(filter(str.isalnum, str(name).lower()))
