"""Pulse shaping at any number of samples per symbol, whole or not."""

from functools import lru_cache

import numpy as np

from blindrx.arrays import Array
from blindrx.errors import InputError
from blindrx.jit import kernel
from blindrx.modulation.pulses import gaussian, root_raised_cosine

PULSES = ("rrc", "sinc", "rectangular", "gaussian")
_STEPS = 128
"""Table entries for each symbol period."""
HALF_SPAN = 12


@lru_cache(maxsize=512)
def pulse(name: str, parameter: float) -> Array:
    """A table of a pulse with unit area, centred, at `_STEPS` entries to a symbol.

    `parameter` is the roll-off of "rrc", the bandwidth-time product of "gaussian" (a smoothed rectangle),
    and for "sinc" the reciprocal of its window's half-length in symbols.
    """
    size = 2 * HALF_SPAN * _STEPS
    t, f = (np.arange(size) - size // 2) / _STEPS, np.fft.rfftfreq(size, 1 / _STEPS)
    if name == "rrc":
        table = np.fft.fftshift(np.fft.irfft(root_raised_cosine(f, parameter))) * _STEPS
    elif name == "gaussian":
        table = np.fft.fftshift(np.fft.irfft(np.sinc(f) * gaussian(f, parameter))) * _STEPS
    elif name == "sinc":
        table = np.sinc(t) * np.cos(np.pi / 2 * np.clip(t * parameter, -1, 1)) ** 2
    elif name == "rectangular":
        table = np.clip((0.5 - np.abs(t)) * _STEPS + 0.5, 0, 1)
    else:
        raise InputError(f"unknown pulse {name!r}; choose from {', '.join(PULSES)}")
    reach = int(np.abs(t[np.abs(table) > 3e-4]).max() + 1)
    kept = table[max(size // 2 - reach * _STEPS, 0) : size // 2 + reach * _STEPS]
    return np.asarray(np.append(kept, 0) / kept.sum() * _STEPS, np.float32)


def shape(symbols: Array, table: Array, times: Array) -> Array:
    """The sum of `symbols[k]`·pulse(t - k) at each of `times`, which are in symbols."""
    result = np.empty(len(times), np.complex64)
    _sum_pulses(symbols.astype(np.complex64), table, np.asarray(times, np.float64), result)
    return result if np.iscomplexobj(symbols) else result.real


@kernel
def _sum_pulses(symbols: Array, table: Array, times: Array, result: Array) -> None:
    reach = len(table) // (2 * _STEPS)
    for n in range(len(times)):
        whole = int(np.floor(times[n]))
        position = (times[n] - whole) * _STEPS
        index = min(int(position), _STEPS - 1)
        part = np.float32(position - index)
        real = imaginary = np.float32(0)
        for k in range(max(whole - reach + 1, 0), min(whole + reach + 1, len(symbols))):
            at = np.uint64((whole + reach - k) * _STEPS + index)
            weight = table[at] + part * (table[at + np.uint64(1)] - table[at])
            real += weight * symbols[np.uint64(k)].real
            imaginary += weight * symbols[np.uint64(k)].imag
        result[n] = complex(real, imaginary)
