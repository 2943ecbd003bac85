import numpy as np
import pytest
from scipy import signal
from scipy.special import erfc

from blindrx import MODULATIONS
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.simulation.analogue import modulate_audio, ofdm, speech
from blindrx.simulation.channel import white_noise
from blindrx.simulation.digital import Modulator
from blindrx.simulation.modulation_frames import modulation_frames
from blindrx.simulation.shaping import pulse


def occupied(samples, share):
    """The width, in cycles per sample, that holds this share of the power."""
    density = np.cumsum(np.fft.fftshift(signal.welch(samples, nperseg=2048, return_onesided=False, detrend=False)[1]))
    return np.ptp(np.searchsorted(density / density[-1], [(1 - share) / 2, (1 + share) / 2])) / 2048


def wave(modulator, count, rng):
    symbols = rng.choice(modulator.points, count)
    return symbols, modulator.waveform(symbols, np.arange(8 * count) / 8)


# |C40| and C42 at unit power, from Swami and Sadler's table of cumulants.
@pytest.mark.parametrize(
    ("name", "c40", "c42"),
    [("BPSK", 2, -2), ("QPSK", 1, -1), ("8PSK", 0, -1), ("16QAM", 0.68, -0.68), ("64QAM", 0.619, -0.619)],
)
def test_cumulants_at_the_symbol_instants(name, c40, c42, rng):
    y = wave(Modulator(name, "sinc", 0.2), 40_000, rng)[1][::8]
    y /= np.sqrt(np.mean(abs(y) ** 2))
    assert abs(np.mean(y**4) - 3 * np.mean(y**2) ** 2) == pytest.approx(c40, abs=0.025)
    assert np.mean(abs(y) ** 4) - abs(np.mean(y**2)) ** 2 - 2 == pytest.approx(c42, abs=0.02)


@pytest.mark.parametrize(("side", "esn0_db"), [(2, 7), (4, 14), (16, 26)])
def test_matched_filter_error_rate_of_square_qam(side, esn0_db, rng):
    name, esn0 = "QPSK" if side == 2 else f"{side**2}QAM", 10 ** (esn0_db / 10)
    symbols, samples = wave(Modulator(name, "rrc", 0.3), 40_000, rng)
    taps = pulse("rrc", 0.3)[::16]
    received = signal.fftconvolve(samples + white_noise(len(samples), 8 / esn0, rng), taps / taps.sum(), "same")[::8]
    decided = CONSTELLATIONS[name][abs(received[:, None] - CONSTELLATIONS[name]).argmin(axis=1)]
    expected = 1 - (1 - (1 - 1 / side) * erfc(np.sqrt(1.5 * esn0 / (side**2 - 1)))) ** 2
    assert (decided != symbols).mean() == pytest.approx(expected, rel=0.1)


# Murota and Hirade's occupied bandwidths, in bit rates, for 99% of the power.
@pytest.mark.parametrize(
    ("shape", "product", "width"), [("gaussian", 0.25, 0.86), ("gaussian", 0.5, 1.04), ("rectangular", 1, 1.2)]
)
def test_gmsk_and_msk_bandwidths(shape, product, width, rng):
    samples = wave(Modulator("GMSK", shape, product), 30_000, rng)[1]
    assert 8 * occupied(samples, 0.99) == pytest.approx(width, abs=0.03)
    assert np.allclose(abs(samples[:-8]), 1, atol=1e-4)


def test_analogue_spectra(rng):
    audio = speech(60_000, 0.05, rng)
    upper, double, carried = (modulate_audio(name, audio, 0.8) for name in ("AM-SSB-SC", "AM-DSB-SC", "AM-DSB-WC"))
    spectrum = abs(np.fft.fft(upper)) ** 2
    assert spectrum[30_000:].sum() < 1e-4 * spectrum.sum()
    assert occupied(upper, 0.999) < 0.05 < occupied(double, 0.999) < 0.101
    assert abs(carried - 1).max() == pytest.approx(0.8, abs=1e-3)
    # Woodward: wideband FM's spectrum is the distribution of its frequency, whose RMS is the deviation.
    frequencies, density = signal.welch(modulate_audio("FM", audio, 0.03), return_onesided=False, detrend=False)
    assert np.sqrt(np.average(frequencies**2, weights=density)) == pytest.approx(0.03, rel=0.03)


def test_ofdm_has_its_bandwidth_and_cyclic_prefix(rng):
    samples = ofdm(100_000, 64, 0.25, 0.25, rng)
    assert occupied(samples, 0.9) == pytest.approx(0.9 * 0.25, rel=0.03)
    assert abs(np.vdot(samples[:-256], samples[256:])) / np.vdot(samples, samples).real == pytest.approx(0.2, abs=0.02)


def test_every_class_has_unit_power_over_the_stated_noise():
    frames, again = (modulation_frames(MODULATIONS, np.full(29, 6), 4096, np.random.default_rng(1)) for _ in range(2))
    # Some frames have up to 60% of their noise filtered away.
    noise = (np.mean(abs(frames) ** 2, axis=1) - 1) / 10**-0.6
    assert np.median(noise) == pytest.approx(1, abs=0.05)
    assert noise.min() > 0.25
    assert noise.max() < 1.2
    assert np.array_equal(frames, again)
