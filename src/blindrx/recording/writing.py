"""Writing the simulator's recordings."""

from pathlib import Path

import numpy as np
import soundfile

from blindrx.arrays import Array
from blindrx.errors import InputError
from blindrx.files import atomic


def write_recording(path: Path, samples: Array, sample_rate: float) -> None:
    """Complex samples as cf32, or as a two-channel float WAV; real samples as a mono WAV."""
    suffix = path.suffix.lower()
    with atomic(path) as partial:
        if suffix == ".cf32" and np.iscomplexobj(samples):
            samples.astype("<c8").tofile(partial)
        elif suffix != ".wav":
            raise InputError("the name must end in .wav, or in .cf32 for IQ samples")
        elif sample_rate != round(sample_rate) or sample_rate >= 2**31:
            raise InputError(f"a WAV file cannot state the sample rate {sample_rate}")
        else:
            frames = np.column_stack([samples.real, samples.imag]) if np.iscomplexobj(samples) else samples
            with partial.open("wb") as file:
                soundfile.write(file, frames / (1.01 * np.abs(frames).max()), round(sample_rate), "FLOAT", format="WAV")
