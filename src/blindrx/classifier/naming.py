"""Name the modulation of IQ frames."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from blindrx.arrays import Array
from blindrx.classifier.frames import network_input, unit_frames
from blindrx.classifier.verification import verified
from blindrx.errors import InputError
from blindrx.modulation.table import MODULATIONS
from blindrx.networks import Network, load_network

DEFAULT_MODEL = "compact"
SHORTEST_FRAME = 256
_WINDOW = 2048
_MOST_WINDOWS = 8
_BATCH = 256


def classify_modulation(frames: ArrayLike, model: str | Path = DEFAULT_MODEL, *, verify: bool = True) -> Array:
    """The probability of each of `MODULATIONS`, (N, 29), for (N, L) complex frames of any gain and phase.

    A frame holds one signal near 0 Hz, at about 8 samples per symbol (5.5 to 12 will do), and has at least
    256 samples. Noise gets nearly equal probabilities. `model` may be "cnn-transformer" or a training run's folder.
    `verify` checks a compact network's choice among the constellations by likelihood; other networks stand alone.

    >>> tone = np.exp(0.002j * np.arange(512))
    >>> MODULATIONS[classify_modulation([tone]).argmax()]
    'CW'
    """
    network = load_network(model, "modulation")
    array, classes = _checked(frames, network), np.array(network.description["classes"]["modulation"])[:, None]
    # The chance of noise, and of any class that is not one of ours, is spread evenly over the modulations.
    mapping = (classes == MODULATIONS) + ~np.isin(classes, MODULATIONS) / len(MODULATIONS)
    checkable = verify and _is_compact(network) and array.shape[1] >= SHORTEST_FRAME
    result = np.empty((len(array), len(MODULATIONS)), np.float32)
    for start in range(0, len(array), _BATCH):
        unit = unit_frames(array[start : start + _BATCH])
        said = _network_probabilities(network, unit) @ mapping.astype(np.float32)
        said[~unit.any(axis=1)] = 1 / len(MODULATIONS)
        result[start : start + _BATCH] = verified(unit, said) if checkable else said
    return result


def classify_frames(frames: ArrayLike, model: str | Path) -> tuple[tuple[str, ...], Array]:
    """A network's own classes and their probabilities, (N, classes), for one trained on a file with other labels."""
    network = load_network(model, "modulation")
    return tuple(network.description["classes"]["modulation"]), _network_probabilities(
        network, _checked(frames, network)
    )


def _checked(frames: ArrayLike, network: Network) -> Array:
    array = np.asarray(frames)
    shortest = network.description["frame_length"] or network.description.get("shortest_frame", SHORTEST_FRAME)
    if array.ndim != 2 or array.dtype.kind != "c" or array.shape[1] < shortest:
        raise InputError(f"frames must be complex, of shape (N, {shortest} or more), not {array.dtype} {array.shape}")
    return array


def frame_length(model: str | Path, available: int) -> int:
    """The length of frame that suits `model`, when this many samples are available."""
    fixed = load_network(model, "modulation").description["frame_length"]
    return int(fixed or min(max(available, SHORTEST_FRAME), _WINDOW))


def _is_compact(network: Network) -> bool:
    return bool(network.description["model"] == DEFAULT_MODEL)


def _network_probabilities(network: Network, frames: Array) -> Array:
    """A frame longer than the network takes is cut into windows, whose log probabilities are averaged."""
    window = network.description["frame_length"] or min(frames.shape[1], _WINDOW)
    starts = np.linspace(0, frames.shape[1] - window, min(round(frames.shape[1] / window), _MOST_WINDOWS)).astype(int)
    logarithms = [
        np.log(network.probabilities(frames[:, start : start + window], network_input)["modulation"] + 1e-12)
        for start in starts
    ]
    own = np.exp(np.mean(logarithms, axis=0))
    return np.asarray(own / own.sum(axis=1, keepdims=True))
