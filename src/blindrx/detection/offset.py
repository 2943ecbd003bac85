"""The constant that a receiver adds to its samples, which shows as a spike at 0 Hz."""

import numpy as np

from blindrx.dsp.filters import phasor, power, spectrogram
from blindrx.recording.recording import Recording

_WINDOWS, _WINDOW_SAMPLES = 128, 256
_PAUSE_SHARE = 0.5
"""Windows with less than this share of the loudest ones' varying power are pauses."""
_OFF_CENTRE = 0.05
"""Of the spectrum's spread. A carrier's own sidebands lie evenly around it."""


def dc_offset(recording: Recording, scale: float) -> complex:
    """In scaled samples. A signal's own carrier can lie at 0 Hz too, and is left alone.

    What is there in the pauses is the receiver's. Without pauses, it is if the rest of the spectrum lies aside.
    """
    if recording.is_real:
        return 0j
    size = min(_WINDOW_SAMPLES, recording.length // 8)
    starts = np.linspace(0, recording.length - size, min(_WINDOWS, recording.length // size))
    windows = np.stack([recording.read(start, start + size) for start in starts.astype(int).tolist()])
    windows = np.nan_to_num(windows * np.float32(scale), posinf=0, neginf=0).clip(-1e6, 1e6)
    means = windows.mean(axis=1)
    varying = power(windows - means[:, None]).mean(axis=1)
    quiet = varying <= 1.3 * np.quantile(varying, 0.05)
    if np.quantile(varying, 0.05) > _PAUSE_SHARE * varying.max():
        density = spectrogram((windows - means.mean()).ravel(), size, size).sum(axis=0)
        excess = np.maximum(density - np.median(density), 0) + 1e-30
        middle = np.average(phasor(np.arange(size) / size), weights=excess)
        if abs(np.angle(middle)) < _OFF_CENTRE * np.sqrt(-2 * np.log(min(abs(middle), 0.999) + 1e-9)):
            return 0j
        quiet[:] = True
    offset = means[quiet].mean()
    # A slow keying or a tone near 0 Hz is quiet too, but does not hold still.
    return complex(offset) if power(means[quiet] - offset).mean() < abs(offset) ** 2 / 4 else 0j
