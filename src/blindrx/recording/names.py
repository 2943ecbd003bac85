"""What a recorder wrote into a file's name."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_NUMBER = r"(?:^|[_ -])(\d+(?:\.\d+)?)"
_END = r"(?=$|[_ -])"
_TIMES = {
    r"\d{8}_\d{6}": "%Y%m%d_%H%M%S",
    r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d": "%Y-%m-%d_%H-%M-%S",
    r"\d\d-\d\d-\d\d_\d\d-\d\d-\d{4}": "%H-%M-%S_%d-%m-%Y",
}


@dataclass(frozen=True)
class NameFacts:
    sample_rate: float | None
    center_frequency: float | None
    start_time: datetime | None
    format: str | None
    iq: bool | None
    """Whether the name says IQ, or audio, or neither."""


def read_name(stem: str) -> NameFacts:
    """Knows gqrx, SigDigger, SatDump, rtl_433, SDR#, HDSDR, SDRuno and SDR++."""
    name = stem.lower()
    rate, frequency = _quantity(name, "([kmg]?)sps"), _quantity(name, "([kmg]?)hz")
    # A small number before "sps" is samples per symbol.
    rate, kind = rate if rate and rate >= 1000 else None, None
    if found := re.search(r"gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc", name):
        frequency, rate, kind = float(found[1]), float(found[2]), "cf32"
    elif found := re.search(r"sigdigger_(?:\d{8}_\d{6}z_)?(\d+)_(\d+)_float32_iq", name):
        rate, frequency, kind = float(found[1]), float(found[2]), "cf32"
    elif (frequency or _quantity(name, "(m)")) and (rate or _quantity(name, "(k)")):
        # rtl_433's bare M and k could mean anything in other names, so they count only as a pair.
        frequency, rate = frequency or _quantity(name, "(m)"), rate or _quantity(name, "(k)")
    iq = False if re.search("^audio_|_af$", name) else True if re.search("^baseband_|_(iq|rf)$", name) else None
    return NameFacts(rate or None, frequency, _time(name), kind, iq)


def _quantity(name: str, unit: str) -> float | None:
    found = re.search(_NUMBER + unit + _END, name)
    return None if found is None else round(float(found[1]) * _PREFIXES[found[2]], 3)


def _time(name: str) -> datetime | None:
    """A time has a zone only if the name marks it with Z."""
    for pattern, layout in _TIMES.items():
        if found := re.search(f"({pattern})(z?)", name):
            with suppress(ValueError):
                return datetime.strptime(found[1], layout).replace(tzinfo=UTC if found[2] else None)
    return None
