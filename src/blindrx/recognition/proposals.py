"""What the modulation network says of a signal, once that is brought to the rate it expects."""

from pathlib import Path

import numpy as np

from blindrx.arrays import Array
from blindrx.classifier.naming import classify_modulation, frame_length
from blindrx.demodulation.family import Hypothesis
from blindrx.dsp.filters import Waveform, flat_top, power
from blindrx.dsp.spectrum import Spectrum
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.table import MODULATIONS, SAMPLES_PER_SYMBOL

_MOST_FRAMES = 6
_LEAST_PROBABILITY = 1e-3


def proposed_constellations(waveform: Waveform, hypothesis: Hypothesis, model: str | Path) -> tuple[str, ...]:
    """Those that any of the signal's strongest frames makes plausible. All, if it is too short to ask."""
    said = _probabilities(waveform, hypothesis.center, SAMPLES_PER_SYMBOL * hypothesis.rate, model)
    if not len(said):
        return tuple(CONSTELLATIONS)
    return tuple(name for name in CONSTELLATIONS if said[:, MODULATIONS.index(name)].max() > _LEAST_PROBABILITY)


def class_probabilities(waveform: Waveform, spectrum: Spectrum, model: str | Path) -> dict[str, float]:
    """With no symbol rate to go by, the signal is shown at three scales."""
    center, width = spectrum.center(spectrum.width), max(spectrum.width, waveform.rate / 32)
    said = np.concatenate([_probabilities(waveform, center, width * scale, model) for scale in (6, 9, 14)])
    return dict(zip(MODULATIONS, (said.sum(axis=0) / max(len(said), 1)).tolist(), strict=True))


def _probabilities(waveform: Waveform, center: float, rate: float, model: str | Path) -> Array:
    """For up to `_MOST_FRAMES` frames."""
    samples = waveform.band(center, rate / 3, flat_top(0.28 * rate, 0.05 * rate), rate).samples
    length = frame_length(model, len(samples))
    frames = samples[: len(samples) // length * length].reshape(-1, length)
    levels = power(frames).mean(axis=1)
    strong = np.flatnonzero(levels >= levels.max(initial=0) / 2)
    chosen = strong[:: len(strong) // _MOST_FRAMES + 1]
    return classify_modulation(frames[chosen], model, verify=False)
