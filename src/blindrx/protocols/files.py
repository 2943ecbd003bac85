"""Protocol files: TOML that holds data alone, and that a person can edit."""

import json
import re
import textwrap
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from blindrx.coding.block import BlockCode
from blindrx.coding.convolutional.layer import Convolutional
from blindrx.coding.interleaving import BlockInterleaver
from blindrx.coding.layer import Layer
from blindrx.errors import InputError, naming, printable
from blindrx.framing.markers import Markers
from blindrx.framing.pulses.codes import PulseCode
from blindrx.framing.scramblers import AdditiveScrambler
from blindrx.framing.sync_words import SyncWord
from blindrx.framing.turbo_words import TurboWords
from blindrx.modulation.table import MODULATIONS, WITHOUT_SYMBOLS
from blindrx.protocols.protocol import UNALIGNED, AnyLayer, Choices, Framing, Protocol, variants

FORMAT_VERSION = 1
MOST_BYTES, _MOST_LAYERS, _MOST_VARIANTS = 2**16, 32, 256
LAYER_TYPES = {layer.__struct_config__.tag: layer for layer in get_args(AnyLayer)}
_IN_HEX = {"field", "generator", "init", "masks", "polynomial", "value", "xorout"}


class _Signal(Struct, forbid_unknown_fields=True):
    modulation: str | None = None
    symbol_rate: Annotated[float, Meta(gt=0, le=1e12)] | None = None


class _File(Struct, forbid_unknown_fields=True):
    format_version: int
    name: str | None = None
    source: str = ""
    decoder: str = ""
    modulations: tuple[str, ...] = ()
    signal: _Signal = msgspec.field(default_factory=_Signal)
    layer: Annotated[list[dict[str, Any]], Meta(max_length=_MOST_LAYERS)] = []


class _Options(Struct, rename={"tried": "try"}):
    used: Literal["always", "usually", "sometimes"] = "always"
    tried: dict[str, Annotated[list[Any], Meta(min_length=1)]] = {}


def read_protocol(path: Path) -> Protocol:
    with naming(path, tomllib.TOMLDecodeError, RecursionError):
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"a protocol file can have {MOST_BYTES:,} bytes at most")
        name = path.name.removesuffix(".toml").removesuffix(".protocol")
        return parse_protocol(content.decode("utf-8-sig"), name, path.parent)


def parse_protocol(text: str, default_name: str, folder: Path = Path()) -> Protocol:
    """A mistake raises an `InputError` that gives its line and cause. Other files are named from `folder`."""
    document, lines = tomllib.loads(text), text.split("\n")
    starts = [n for n, line in enumerate(lines) if re.match(r"\s*\[\[\s*layer\s*]]", line)]
    with _located(lines, 0, len(lines)):
        if (version := document.get("format_version")) != FORMAT_VERSION:
            given = "missing" if version is None else repr(version)
            raise ValueError(f"`format_version` must be {FORMAT_VERSION} for this blindrx, and is {given}")
        file = msgspec.convert(document, _File)
        for key, names in (("modulation", [file.signal.modulation]), ("modulations", file.modulations)):
            if unknown := [name for name in names if name not in (None, *MODULATIONS) or name in WITHOUT_SYMBOLS]:
                raise ValueError(f"`{key}` has {unknown[0]!r}, which is no digital modulation that blindrx knows")
    choices: list[Choices] = []
    borders = [*starts, len(lines)] if len(starts) == len(file.layer) else []
    for index, entry in enumerate(file.layer):
        with _located(lines, *(borders[index : index + 2] or (0, len(lines)))):
            if isinstance(entry.get("alist"), str) and entry["alist"]:
                entry["alist"] = str((folder / entry["alist"]).absolute())
            so_far = Protocol(None, tuple(choices))
            in_packet = bool(so_far.framing or so_far.pulse_codes)
            choices.append(_choices(entry, _MOST_VARIANTS // variants(so_far.rest if in_packet else so_far.front)))
            _check_place(choices[-1], in_packet, is_first=not index)
    for index in range(len(Protocol(None, tuple(choices)).front)):
        with _located(lines, *(borders[index : index + 2] or (0, len(lines)))):
            _check_stream_layer(choices, index)
    signal = file.signal
    details = (file.source, file.decoder, file.modulations, signal.modulation, signal.symbol_rate)
    return Protocol(file.name or default_name, tuple(choices), *details, text)


def _choices(entry: dict[str, Any], most: int) -> Choices:
    options = msgspec.convert(entry, _Options)
    if not isinstance(entry.get("type"), str) or entry["type"] not in LAYER_TYPES:
        raise ValueError(f"the layer's `type` must be one of: {', '.join(sorted(LAYER_TYPES, key=str.lower))}")
    if variants(tuple(map(tuple, options.tried.values()))) + (options.used != "always") > most:
        raise ValueError(f"`try` and `used` can make {_MOST_VARIANTS:,} combinations on each side of the sync word")
    fixed = {key: value for key, value in entry.items() if key not in ("used", "try")}
    layers: Choices = tuple(
        msgspec.convert(fixed | dict(zip(options.tried, values, strict=True)), LAYER_TYPES[entry["type"]])
        for values in product(*options.tried.values())
    )
    return {"always": layers, "usually": (*layers, None), "sometimes": (None, *layers)}[options.used]


def _check_place(options: Choices, in_packet: bool, is_first: bool) -> None:
    layer = next(layer for layer in options if layer)
    if isinstance(layer, PulseCode) and not is_first:
        raise ValueError(f"a layer of `type` {layer.parameters['type']!r} has to be the first")
    if not in_packet and isinstance(layer, Framing | PulseCode):
        if None in options:
            raise ValueError("the layer that finds the packets must always be `used`")
    elif any(isinstance(option, SyncWord | TurboWords) for option in options):
        raise ValueError("a protocol can have only one layer of `type` 'sync word', and none behind HDLC or pulses")
    elif not in_packet and not layer.on_streams:
        raise ValueError(f"a layer of `type` {layer.parameters['type']!r} needs a sync word before it")


def _check_stream_layer(choices: Sequence[Choices], index: int) -> None:
    """Without a sync word or markers before it, a layer finds its start from the data or from the code behind it."""
    layer, behind = next(filter(None, choices[index])), [*choices, (None,)][index + 1]
    if not isinstance(layer, UNALIGNED) or any(isinstance(options[0], Markers) for options in choices[:index]):
        return
    codes = (Convolutional, BlockCode) if isinstance(layer, BlockInterleaver) else Convolutional
    if isinstance(layer, AdditiveScrambler):
        if not layer.register.lags or layer.register.lsb_first:
            raise ValueError("a scrambler that is not a plain shift register needs a sync word before it")
    elif layer.kind == "interleaver" and not (len(behind) == 1 and isinstance(behind[0], codes)):
        raise ValueError("an interleaver needs a sync word before it, or a code right behind it")
    if any(len(options) > 1 for options in choices[: index + 1]):
        raise ValueError("up to a layer that finds its own start, none can have `try` or `used`")


@contextmanager
def _located(lines: list[str], start: int, stop: int) -> Iterator[None]:
    """Blame the line of the key that an error names in backticks, or else the first of these lines."""
    try:
        yield
    except ValueError as error:
        cause, _, path = str(error).partition(" - at ")
        named = re.findall(r"`(\w+)`", cause)
        fields = re.findall(r"\.(\w+)", path)[::-1]
        keys = [*named, *fields] if "field `" in cause else [*fields, *named]
        found = (n for key in keys for n in range(start, stop) if re.search(rf"^[^#]*\b{key}\s*=", lines[n]))
        subject = f"`{fields[0]}`: " if fields else ""
        raise InputError(f"line {next(found, start) + 1}: {subject}{cause[:1].lower()}{cause[1:]}") from None


def protocol_text(
    name: str | None, layers: Sequence[Layer], modulation: str | None, symbol_rate: float | None, remarks: Sequence[str]
) -> str:
    """A file that `parse_protocol` reads, with what each layer does as a comment."""
    lines = [
        "# A protocol for blindrx. Use it with --protocol FILE. Layers are listed from the channel inwards.",
        *_comment(*remarks),
        f"format_version = {FORMAT_VERSION}",
        *_pairs({"name": name}),
    ]
    if signal := _pairs({"modulation": modulation, "symbol_rate": symbol_rate and float(f"{symbol_rate:.6g}")}):
        lines += ["", "# Remove a line here to have it estimated.", "[signal]", *signal]
    for layer in layers:
        lines += ["", *_comment((layer.__doc__ or "").partition("\n")[0]), "[[layer]]", *_pairs(layer.parameters)]
    return "\n".join(lines) + "\n"


def _comment(*sentences: str) -> list[str]:
    return [f"# {line}" for sentence in sentences for line in textwrap.wrap(printable(sentence), 118)]


def _pairs(values: dict[str, Any]) -> list[str]:
    return [f"{key} = {toml_value(key, value)}" for key, value in values.items() if value is not None]


def toml_value(key: str, value: Any) -> str:
    """JSON's scalars are TOML's too. Polynomials and masks are easier to read in hex."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(toml_value(key, item) for item in value)}]"
    if isinstance(value, str):
        return json.dumps(printable(value), ensure_ascii=False)
    return hex(value) if key in _IN_HEX else json.dumps(value)
