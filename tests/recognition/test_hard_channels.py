"""Long multipath, amplifier distortion and spectra that fall apart, and what may not be mistaken behind them."""

import numpy as np
import pytest
from scipy import signal

from blindrx import analyze
from blindrx.demodulation.front_end import remove_echoes
from blindrx.dsp.filters import Waveform
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.pulses import root_raised_cosine
from blindrx.simulation.channel import shifted, white_noise

SYMBOLS, STEP = 4000, 4
ECHOES = np.array([0.6, 0, 0, 0.3j, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, -0.35, 0, 0, 0, 0, 0, 0, 0, 0.25j])
"""Over five symbols, with the strongest path not the first."""


def keyed(name, rng, rectangular=False, step=STEP):
    if name == "pi/4-DQPSK":
        symbols = np.exp(0.25j * np.pi * np.cumsum(rng.choice([-3, -1, 1, 3], SYMBOLS)))
    else:
        symbols = rng.choice(CONSTELLATIONS[name], SYMBOLS)
    if rectangular:
        return np.repeat(symbols, step)
    return np.fft.ifft(
        np.tile(np.fft.fft(symbols), step) * root_raised_cosine(np.fft.fftfreq(SYMBOLS * step) * step, 0.35)
    )


def fsk(levels, index, rng, step=2 * STEP):
    frequency = np.repeat(2 * rng.integers(levels, size=SYMBOLS) - (levels - 1), step) * index / 2 / step
    return np.exp(2j * np.pi * np.cumsum(frequency))


def heard(samples, snr_db, rng, **hints):
    """As a burst in noise, off centre. The SNR is over the whole sample rate."""
    burst = np.pad(shifted(samples / np.sqrt(np.mean(abs(samples) ** 2)), 0.03), 1000)
    return analyze(burst + white_noise(len(burst), 10 ** (-snr_db / 10), rng), 1.0, code="none", **hints).signals


@pytest.mark.parametrize("name", ["OOK", "BPSK", "QPSK", "16PSK", "64QAM"])
def test_constellations_are_named_behind_long_echoes(name, rng):
    found = heard(np.convolve(keyed(name, rng, rectangular=name in ("OOK", "BPSK", "QPSK")), ECHOES), 35, rng)[0]
    assert (found.modulation, found.symbol_rate) == (name, pytest.approx(1 / STEP, rel=1e-3))


def test_rings_behind_long_echoes_are_named_or_unknown(rng):
    """The blind equaliser converges on 32APSK about one time in two."""
    found = [heard(np.convolve(keyed("32APSK", rng, rectangular=False), ECHOES), 35, rng)[0] for _ in range(5)]
    assert {one.modulation for one in found} - {"unknown"} == {"32APSK"}


@pytest.mark.parametrize("rectangular", [False, True])
@pytest.mark.parametrize("name", ["QPSK", "pi/4-DQPSK", "8PSK"])
def test_a_tilted_spectrum_moves_neither_name_nor_carrier(name, rectangular, rng):
    found = heard(np.convolve(keyed(name, rng, rectangular), [1, 0, 0.5j]), 30, rng)[0]
    assert (found.modulation, found.frequency) == (name, pytest.approx(0.03, abs=1e-3))


@pytest.mark.parametrize("name", ["QPSK", "pi/4-DQPSK"])
def test_a_notch_on_the_edge_of_qpsk_gives_no_sure_wrong_name(name, rng):
    found = heard(np.convolve(keyed(name, rng), [1, 0, 0.7j]), 30, rng)[0]
    assert found.modulation == name or (found.confidence <= 0.5 and found.runners_up[0].modulation == name)


def test_qpsk_whose_carrier_cannot_be_placed_names_its_twin(rng):
    """Gaussian pulses have neither edges nor nulls, so an echo makes the two exactly alike."""
    pulses = signal.upfirdn(signal.windows.gaussian(17, 1.2), rng.choice(CONSTELLATIONS["QPSK"], SYMBOLS), STEP)
    found = heard(np.convolve(pulses, [1, 0, 0.7j]), 14, rng)[0]
    rival = next(other for other in found.runners_up if other.symbol_rate)
    assert {found.modulation, rival.modulation} == {"QPSK", "pi/4-DQPSK"}
    assert rival.probability > 0.02


@pytest.mark.parametrize("drift", [-2e-6, 1.5e-6, 3e-6])
def test_cross_qam_is_named_on_a_drifting_carrier(drift, rng):
    """The drift is in cycles per symbol squared. A cross has a far fainter fourth harmonic than a square."""
    assert heard(shifted(keyed("128QAM", rng), 0, drift / STEP**2), 22, rng)[0].modulation == "128QAM"


@pytest.mark.parametrize(("levels", "index"), [(2, 0.7), (2, 1.0), (4, 0.7)])
def test_fsk_is_named_behind_long_echoes(levels, index, rng):
    assert heard(np.convolve(fsk(levels, index, rng), ECHOES), 30, rng)[0].modulation == f"{levels}FSK"


@pytest.mark.parametrize("exponent", [-0.4, 0.8])
def test_a_compressing_or_expanding_amplifier_is_undone(exponent, rng):
    samples = keyed("64QAM", rng)
    assert heard(samples * abs(samples) ** exponent, 40, rng)[0].modulation == "64QAM"


@pytest.mark.parametrize("name", ["64QAM", "256QAM"])
def test_constellations_that_noise_has_made_alike_are_not_called_sure(name, rng):
    """At 11 dB the two differ by under a nat in 4,000 symbols."""
    found = heard(keyed(name, rng), 5, rng)[0]
    assert found.confidence < 0.8
    assert found.symbol_rate == pytest.approx(1 / STEP, rel=1e-3)


@pytest.mark.parametrize("index", [0.3, 0.5, 0.8, 1.0])
def test_fsk_is_not_taken_for_a_constellation(index, rng):
    assert heard(fsk(2, index, rng), 30, rng)[0].modulation in ("2FSK", "GMSK")


def test_side_lobes_belong_to_their_signal(rng):
    assert [found.modulation for found in heard(keyed("QPSK", rng, rectangular=True, step=16), 8, rng)] == ["QPSK"]


def test_far_tones_belong_to_one_signal(rng):
    assert [found.modulation for found in heard(fsk(2, 6, rng, step=32), 5, rng)] == ["2FSK"]


@pytest.mark.parametrize("length", [1500, 3000, 6000])
def test_an_equaliser_makes_no_symbols_of_a_short_burst_of_noise(length, rng):
    burst = signal.resample_poly(white_noise(length // 8, 1, rng), 8, 1)
    assert all(found.symbols is None for found in heard(burst, 25, rng))


def test_a_hinted_band_may_lie_at_zero(rng):
    wanted, louder = keyed("QPSK", rng, step=16), 3 * shifted(keyed("BPSK", rng, step=16), 0.25)
    assert [
        found.modulation for found in heard(shifted(wanted, -0.03) + louder, 30, rng, frequency=0, bandwidth=0.1)
    ] == ["QPSK"]


def test_a_faint_tone_in_the_pauses_does_not_win_the_equaliser(rng):
    burst = np.exp(0.25j * np.pi * np.cumsum(np.repeat(rng.choice([-1, 1], 3000), 3)))
    samples = np.pad(np.convolve(burst, [1, 0, 0, 0.5j]), 20_000) + 0.03
    band = remove_echoes(Waveform((samples + white_noise(len(samples), 1e-5, rng)).astype(np.complex64), 1))
    envelope = np.abs(band.samples[20_200:28_800])
    assert envelope.std() < 0.1 * envelope.mean()
