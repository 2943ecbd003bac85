"""What is measured besides the name, against the transmitter's settings."""

import numpy as np
import pytest

from blindrx import analyze
from blindrx.simulation import foreign
from blindrx.simulation.analogue import modulate_audio, ofdm
from blindrx.simulation.channel import shifted, white_noise
from blindrx.simulation.digital import Modulator
from blindrx.simulation.link import Link, simulate

RATE = 48_000


def heard(signal, rng, noise=0.003, **hints):
    return analyze(shifted(signal, 0.07) + white_noise(len(signal), noise, rng), RATE, **hints).signals[0]


def sent(modulator, rng):
    return simulate(Link(modulator, data_bits=8000, symbol_rate=3000, esn0_db=200), rng).samples


@pytest.mark.parametrize(
    ("name", "pulse", "index"),
    [("2FSK", "rectangular", 1.4), ("2FSK", "gaussian", 0.8), ("4FSK", "rrc", 0.27), ("GMSK", "gaussian", 0.5)],
)
def test_fsk_deviation_and_index(name, pulse, index, rng):
    found = heard(sent(Modulator(name, pulse, 0.5, index), rng), rng)
    outermost = index * 3000 * (1.5 if name == "4FSK" else 0.5)
    assert found.modulation.replace("GMSK", "2FSK") == name.replace("GMSK", "2FSK")
    assert found.parameters == pytest.approx({"deviation": outermost, "index": index}, rel=0.04)


@pytest.mark.parametrize(("name", "rolloff"), [("BPSK", 0.2), ("QPSK", 0.35), ("16QAM", 0.5), ("OQPSK", 0.4)])
def test_rolloff(name, rolloff, rng):
    assert heard(sent(Modulator(name, rolloff=rolloff), rng), rng).parameters == pytest.approx(
        {"rolloff": rolloff}, abs=0.06
    )


def test_a_rectangular_pulse_has_no_rolloff(rng):
    assert heard(sent(Modulator("BPSK", "rectangular"), rng), rng).parameters == {}


def test_depth_and_deviation_of_a_tone(rng):
    tone = np.cos(2 * np.pi * 1000 * np.arange(60_000) / RATE)
    assert heard(1 + 0.6 * tone, rng, 1e-4, modulation="AM-DSB-WC").parameters == pytest.approx(
        {"depth": 0.6}, abs=0.03
    )
    found = heard(np.exp(2j * np.pi * 3000 * np.cumsum(tone) / RATE), rng, 1e-4, modulation="FM")
    assert found.parameters == pytest.approx({"deviation": 3000, "rms_deviation": 3000 / np.sqrt(2)}, rel=0.03)


def test_ofdm_fft_size_prefix_and_spacing(rng):
    found = heard(ofdm(100_000, 52, 52 / 256, 1 / 4, rng), rng)
    assert found.parameters == pytest.approx(
        {"fft_size": 256, "prefix": 64, "subcarrier_spacing": RATE / 256}, rel=0.005
    )


def test_wifi_has_the_standards_spacing_and_prefix(recordings):
    found = analyze(recordings[0] / "wifi.cs16", 20e6).signals[0]
    assert found.parameters == pytest.approx({"fft_size": 64, "prefix": 16, "subcarrier_spacing": 312_500}, rel=0.005)


@pytest.mark.parametrize("name", ["AM-SSB-SC", "FM"])
def test_speech_is_named(name, rng):
    assert heard(modulate_audio(name, foreign.spoken(150_000, 3000 / RATE, rng), 0.02), rng).modulation == name


@pytest.mark.parametrize("make", dict.fromkeys(foreign.SIGNALS))
def test_a_signal_outside_the_classes_gets_no_sure_name(make, rng):
    samples = make(40_000, 0.2, rng).astype(np.complex64)
    found = analyze(samples / samples.std() + white_noise(len(samples), 0.01, rng), RATE).signals
    assert all(one.confidence < 0.8 or one.modulation == "CW" for one in found)


def test_a_hint_forces_its_choice_and_the_confidence_says_how_it_fits(rng):
    signal = sent(Modulator("8PSK"), rng)
    right, wrong = (heard(signal, rng, modulation=name) for name in ("8PSK", "16PSK"))
    assert (right.modulation, wrong.modulation) == ("8PSK", "16PSK")
    assert right.confidence > 0.8 > wrong.confidence
