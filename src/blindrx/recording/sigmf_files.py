"""SigMF recordings and archives."""

import io
import json
import tarfile
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from blindrx.errors import InputError
from blindrx.recording.raw import RawSamples, sample_bytes
from blindrx.recording.recording import Recording, from_channels

ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
MOST_METADATA_BYTES = 2**26
MOST_CAPTURES = 4096


def open_sigmf(path: Path, channel: int | None) -> Recording:
    """`path` is an archive, or either file of a pair."""
    try:
        metadata, data, first, size = _archive(path) if path.name.lower().endswith(ARCHIVES) else _pair(path)
        return _described(metadata, data, first, size, channel)
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"the SigMF metadata is not valid: {cause}") from error


def partner(path: Path) -> Path:
    """The data file of a metadata file, or the reverse, in the same letter case."""
    suffix = ".sigmf-data" if path.suffix.lower() == ".sigmf-meta" else ".sigmf-meta"
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def _pair(path: Path) -> tuple[Any, Path, int, int]:
    meta, data = (path, partner(path)) if path.suffix.lower() == ".sigmf-meta" else (partner(path), path)
    if not meta.is_file():
        raise InputError(f"{meta.name} is missing; put it beside this file, or pass --format and --sample-rate")
    if meta.stat().st_size > MOST_METADATA_BYTES:
        raise InputError(f"the metadata is larger than the limit of {MOST_METADATA_BYTES >> 20} MiB")
    metadata = json.loads(meta.read_bytes())
    # The specification allows only a bare name here, so that metadata cannot point outside its folder.
    if name := metadata["global"].get("core:dataset"):
        data = meta.with_name(name)
    if not data.is_file():
        raise InputError(f"its data file {data.name} is missing")
    return metadata, data, 0, data.stat().st_size - metadata["global"].get("core:trailing_bytes", 0)


def _archive(path: Path) -> tuple[Any, Path | io.BytesIO, int, int]:
    import jsonschema
    import sigmf

    try:
        file = sigmf.fromarchive(path, skip_checksum=True)
    except (
        sigmf.error.SigMFError,
        jsonschema.ValidationError,
        tarfile.TarError,
        zipfile.BadZipFile,
        EOFError,
    ) as error:
        raise InputError(f"not a usable SigMF archive: {error}") from error
    # The library may have stepped over the first header already, which `_described` will do again.
    stated = next((capture.get("core:header_bytes", 0) for capture in file.get_captures()), 0)
    header = stated if file.data_offset >= stated and (file.data_offset - stated) % tarfile.BLOCKSIZE == 0 else 0
    metadata = {"global": file.get_global_info(), "captures": file.get_captures()}
    return metadata, file.data_file or file.data_buffer, file.data_offset - header, file.data_size_bytes + header


def _described(metadata: Any, data: Path | io.BytesIO, first: int, size: int, channel: int | None) -> Recording:
    common, captures = metadata["global"], metadata.get("captures") or [{}]
    datatype, channels = common["core:datatype"], int(common.get("core:num_channels", 1))
    if len(captures) > MOST_CAPTURES or not 1 <= channels <= 1024:
        raise InputError(f"has more than {MOST_CAPTURES} captures, or an impossible number of channels")
    step = sample_bytes(datatype, channels)
    starts = [0, *(int(capture["core:sample_start"]) - int(common.get("core:offset", 0)) for capture in captures[1:])]
    runs: list[tuple[int, int]] = []
    position = 0
    for capture, start, stop in zip(captures, starts, [*starts[1:], size], strict=True):
        header = int(capture.get("core:header_bytes", 0))
        if header < 0 or (stop < start and capture is not captures[-1]):
            raise InputError("the SigMF metadata is not valid: its captures are out of order")
        count = max(min(stop - start, (size - position - header) // step), 0)
        runs.append((first + position + header, count))
        position += header + count * step
    length = sum(count for _, count in runs)
    recording = from_channels(RawSamples(data, datatype, tuple(runs), channels), length, channel)
    centers = [float(c["core:frequency"]) if "core:frequency" in c else None for c in captures]
    retunings = tuple(
        (start, center)
        for start, center, before in zip(starts[1:], centers[1:], centers, strict=False)
        if center is not None and center != before and start < length
    )
    time = None
    with suppress(KeyError, ValueError):
        time = datetime.fromisoformat(captures[0]["core:datetime"])
    plain = isinstance(data, Path) and channels == 1 and length * step == data.stat().st_size
    return replace(
        recording,
        sample_rate=float(common["core:sample_rate"]) if "core:sample_rate" in common else None,
        center_frequency=centers[0],
        start_time=time,
        retunings=retunings,
        plain_file=(data, datatype) if plain and isinstance(data, Path) else None,
    )
