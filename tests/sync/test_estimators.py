import komm
import numpy as np
import pytest
from scipy.special import logsumexp

from blindrx.dsp.tones import track_tone
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.mixture import posterior, soft_bits
from blindrx.simulation.channel import white_noise
from blindrx.sync.carrier import harmonic


def test_a_chirping_tone_below_the_noise_is_followed_without_a_slip(rng):
    n = np.arange(30_000)
    cycles = 0.11 * n - 2e-6 * n**2
    z = np.exp(2j * np.pi * cycles).astype(np.complex64) + white_noise(len(n), 3, rng)
    error = track_tone(z, 0.5, 40, 16).cycles - cycles
    assert abs(error - np.round(np.median(error))).max() < 0.15


@pytest.mark.parametrize(
    ("name", "order"), [("OOK", 1), ("BPSK", 2), ("QPSK", 4), ("8PSK", 8), ("16QAM", 4), ("16APSK", 12)]
)
def test_carrier_harmonics_are_the_textbook_ones(name, order):
    assert harmonic(name).order == order


def test_mixture_density_matches_its_formula(rng):
    points, symbols = CONSTELLATIONS["32APSK"], white_noise(700, 1, rng)
    exponents = -(abs(symbols[:, None] - points) ** 2) / 0.05
    expected = logsumexp(exponents, axis=1) - np.log(32 * np.pi * 0.05)
    assert np.allclose(posterior(symbols, points, 0.05).log_density, expected, atol=0.01)


def test_soft_bits_are_log_likelihood_ratios_positive_for_zero(rng):
    symbols = white_noise(100, 1, rng)
    assert np.allclose(soft_bits(symbols, CONSTELLATIONS["BPSK"], 0.5), 4 * symbols.real / 0.5, atol=1e-3)


@pytest.mark.parametrize("name", ["4ASK", "8ASK", "QPSK", "8PSK", "32PSK", "16QAM", "256QAM"])
def test_nearest_points_differ_in_one_bit(name):
    distances = abs(CONSTELLATIONS[name][:, None] - CONSTELLATIONS[name])
    first, second = np.nonzero(np.isclose(distances, distances[distances > 0].min(), rtol=1e-3))
    assert (np.bitwise_count(first ^ second) == 1).all()


def test_square_qam_has_komms_points():
    theirs = komm.QAMConstellation(64).matrix.ravel()
    assert abs(CONSTELLATIONS["64QAM"][:, None] - theirs / np.sqrt(42)).min(axis=0).max() < 1e-6
