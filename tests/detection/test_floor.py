import numpy as np
import pytest

from blindrx.detection import bands
from blindrx.recording.recording import Recording

ROWS, BINS, FRAMES = 2016, 2048, 65
"""The spectrogram of 2^28 samples. A mean of `FRAMES` noise spectra follows a gamma distribution."""


def bands_in(image, monkeypatch):
    monkeypatch.setattr(bands, "_image", lambda *_: (image.astype(np.float32), FRAMES))
    monkeypatch.setattr(bands, "merge_bands", lambda found, *_: found)
    return bands.find_bands(Recording(None, ROWS * BINS * FRAMES), 1)


@pytest.mark.parametrize(("ripple_db", "cycles"), [(0, 0), (0.3, 11.5), (0.3, 30), (0.5, 100)])
def test_ripple_adds_no_band_and_leaves_a_burst_its_time(ripple_db, cycles, rng, monkeypatch):
    image = rng.gamma(FRAMES, 1 / FRAMES, (ROWS, BINS))
    image[1300:1302, 1300:1360] *= 8
    image[:, 400:440] *= 2
    gain = 10 ** (ripple_db / 10 * np.sin(2 * np.pi * cycles * np.arange(BINS) / BINS))
    steady, burst = bands_in(image * gain, monkeypatch)
    assert steady.spans == ((0, ROWS * BINS * FRAMES),)
    assert burst.spans == ((1300 * BINS * FRAMES, 1302 * BINS * FRAMES),)
    assert (burst.center + 0.5) * BINS == pytest.approx(1330, abs=3)
