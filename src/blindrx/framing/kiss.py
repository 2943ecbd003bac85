"""KISS, the file format in which satellite tools exchange frames."""

from collections.abc import Iterable


def kiss(frames: Iterable[bytes]) -> bytes:
    r"""Each frame between two C0 bytes, after the command byte for data, with C0 and DB escaped.

    >>> kiss([b"\x01\xc0\xdb"]).hex(" ")
    'c0 00 01 db dc db dd c0'
    """
    return b"".join(
        b"\xc0\x00" + data.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0" for data in frames
    )
