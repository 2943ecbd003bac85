"""What the modulation network says of a signal, once that is brought to the rate it expects."""

from pathlib import Path

import numpy as np

from blindrx.arrays import Array
from blindrx.classifier.naming import classify_modulation, frame_length
from blindrx.demodulation.ofdm import is_ofdm
from blindrx.demodulation.readings import Reading
from blindrx.dsp.filters import Waveform, flat_top, power, spectrogram
from blindrx.dsp.spectrum import Spectrum
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.table import ANALOGUE, MODULATIONS, SAMPLES_PER_SYMBOL, UNKNOWN

_MOST_FRAMES = 6
_LEAST_PROBABILITY = 1e-3
_SURE = 0.9


def proposed_constellations(waveform: Waveform, reading: Reading, model: str | Path) -> tuple[str, ...]:
    """Those that any of the signal's strongest frames makes plausible. All, if it is too short to ask."""
    said = _probabilities(waveform, reading.center, SAMPLES_PER_SYMBOL * reading.rate, model)
    if not len(said):
        return tuple(CONSTELLATIONS)
    return tuple(name for name in CONSTELLATIONS if said[:, MODULATIONS.index(name)].max() > _LEAST_PROBABILITY)


def name_without_symbols(waveform: Waveform, model: str | Path) -> tuple[str, float]:
    """An analogue class, OFDM or a bare carrier, with its probability; or unknown.

    With no symbol rate to go by, the signal is shown at three scales, and most frames have to agree.
    """
    spectrum = Spectrum.of(waveform, waveform.rate / 1024)
    center = spectrum.center(spectrum.width)
    width = max(spectrum.width, waveform.rate / 32)
    said = np.concatenate([_probabilities(waveform, center, width * scale, model) for scale in (6, 9, 14)])
    pooled = said.sum(axis=0) / max(len(said), 1)
    name = MODULATIONS[pooled.argmax()]
    plausible = name != "AM-DSB-SC" or _has_one_axis(waveform, center, width)
    if name in (*ANALOGUE, "CW") and pooled.max() > _SURE and plausible:
        return name, float(pooled.max())
    # Voiced speech repeats at its pitch much as a cyclic prefix does, so the network is asked first.
    return ("OFDM", 1.0) if is_ofdm(waveform, spectrum.width) else (UNKNOWN, 0.0)


def _has_one_axis(waveform: Waveform, center: float, width: float) -> bool:
    """Whether the two sidebands mirror each other, so that most of the signal's square is one tone."""
    samples = waveform.band(center, 1.2 * width, flat_top(width, 0.2 * width), 4 * width).samples
    # Limited, or one high peak would pass for a tone.
    squares = samples**2 / (power(samples) + np.median(power(samples)) + np.float32(1e-30))
    tones = spectrogram(squares, 512, 256, 4).max(axis=1)
    return bool(tones.sum() > 0.2 * spectrogram(np.abs(squares), 512, 256)[:, 0].sum())


def _probabilities(waveform: Waveform, center: float, rate: float, model: str | Path) -> Array:
    """For up to `_MOST_FRAMES` frames."""
    samples = waveform.band(center, rate / 3, flat_top(0.28 * rate, 0.05 * rate), rate).samples
    length = frame_length(model, len(samples))
    frames = samples[: len(samples) // length * length].reshape(-1, length)
    levels = power(frames).mean(axis=1)
    strong = np.flatnonzero(levels >= levels.max(initial=0) / 2)
    chosen = strong[:: len(strong) // _MOST_FRAMES + 1]
    return classify_modulation(frames[chosen], model, verify=False)
