"""Files of soft or hard bits."""

from pathlib import Path

import numpy as np

from blindrx.arrays import SoftBits
from blindrx.coding.reliability import as_soft_bits
from blindrx.errors import InputError, naming

_TYPES = {".f32": "<f4", ".s8": "i1", ".s": "i1", ".u8": "u1"}


def read_soft_bits(path: Path) -> SoftBits:
    """Float32 or signed bytes, positive for 0. Unsigned bytes are bits, or offset binary with 255 for 1."""
    with naming(path):
        size = path.stat().st_size
        if path.suffix.lower() not in _TYPES:
            raise InputError(f"the format is known by the name's ending, which must be one of {', '.join(_TYPES)}")
        values = np.fromfile(path, _TYPES[path.suffix.lower()])
        if not len(values):
            raise InputError("the file is too short to hold a soft bit" if size else "the file is empty")
        if not np.isfinite(values).any():
            raise InputError("every value is NaN or infinite")
    if values.dtype == np.uint8 and values.max() > 1:
        return np.asarray(np.float32(127.5) - values)
    return as_soft_bits(values)
