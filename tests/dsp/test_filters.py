import numpy as np
import pytest

from blindrx.dsp.filters import Waveform, flat_top, phase, smooth
from blindrx.dsp.segmentation import best_regimes


@pytest.mark.parametrize(("count", "window"), [(5, 3), (7, 7), (500, 4), (500, 200), (3000, 16)])
def test_smooth_is_a_triangular_mean(count, window, rng):
    values = rng.normal(size=count) + 1j * rng.normal(size=count)
    weights = np.maximum(window - abs(np.arange(count)[:, None] - np.arange(count)), 0)
    assert np.allclose(smooth(values, window), weights @ values / weights.sum(1), atol=1e-5)
    np.fill_diagonal(weights, 0)
    assert np.allclose(smooth(values, window, exclude_self=True), weights @ values / weights.sum(1), atol=1e-5)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_phase_agrees_with_numpy(scale, rng):
    values = np.append(rng.normal(size=5000) + 1j * rng.normal(size=5000), [0, 1, -1, 1j, -1j]) * scale
    assert phase(values) == pytest.approx(np.angle(values) / (2 * np.pi), abs=1e-6)


def test_a_band_keeps_its_tone_without_delay_and_drops_the_rest():
    t = np.arange(20_000) / 1000
    waveform = Waveform((np.cos(2 * np.pi * 103 * t) + np.cos(2 * np.pi * 300 * t)).astype(np.float32), 1000)
    band = waveform.band(100, 30, flat_top(20, 10), 77)
    times = np.arange(len(band.samples)) / band.rate
    expected = 0.5 * np.exp(2j * np.pi * (103 - waveform.nearest_bin(100)) * times)
    assert band.rate >= 77
    assert abs(band.samples - expected)[50:-50].max() < 1e-3


def test_best_regimes_agrees_with_trying_every_path(rng):
    gains = rng.normal(size=(2, 7)).astype(np.float32)
    paths = np.stack(np.meshgrid(*[[-1, 0, 1]] * 7), axis=-1).reshape(-1, 7)
    entries = ((paths >= 0) & (np.diff(paths, prepend=-1) != 0)).sum(axis=1)
    totals = np.vstack([gains, np.zeros(7)])[paths, np.arange(7)].sum(axis=1) - 0.6 * entries
    path, total = best_regimes(gains, 0.6)
    assert total == pytest.approx(totals.max())
    assert np.array_equal(path, paths[totals.argmax()])


@pytest.mark.parametrize(("center", "heard"), [(-300, 0), (-40, 1), (20, 1), (560, 0), (2000, 0)])
def test_a_band_may_lie_partly_or_wholly_outside_a_real_waveform(center, heard):
    tone = Waveform(np.cos(2 * np.pi * 30 * np.arange(4000) / 1000).astype(np.float32), 1000)
    band = tone.band(center, 100, np.ones_like, 400)
    expected = heard * 0.5 * np.exp(2j * np.pi * (30 - tone.nearest_bin(center)) * np.arange(1600) / band.rate)
    assert abs(band.samples[400:1200] - expected[400:1200]).max() < 0.01
