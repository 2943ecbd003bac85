"""A carrier that sweeps across many steps of its constellation, in one stretch or from burst to burst."""

import numpy as np
import pytest

from blindrx import analyze
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.modulation.pulses import root_raised_cosine
from blindrx.simulation.channel import white_noise

SYMBOLS, STEP = 8000, 8
TIME = np.linspace(-1, 1, SYMBOLS * STEP)
STEADY, PASS = 0.3 * TIME, -0.2 * (TIME + 0.2) / np.hypot(TIME + 0.2, 0.5)
"""Carriers, in symbol rates."""


def keyed(name, rng):
    """Unit-power samples, and the points that were chosen. Those of pi/4-DQPSK are sent turned."""
    chosen = rng.choice(CONSTELLATIONS.get(name, CONSTELLATIONS["QPSK"]), SYMBOLS)
    symbols = chosen * np.exp(0.25j * np.pi * np.arange(SYMBOLS) * (name == "pi/4-DQPSK"))
    pulse = root_raised_cosine(np.fft.fftfreq(SYMBOLS * STEP) * STEP, 0.35)
    samples = np.fft.ifft(np.tile(np.fft.fft(symbols), STEP) * pulse)
    return samples / samples.std(), chosen


def received(samples, carrier, esn0_db, rng):
    burst = np.pad(samples * np.exp(2j * np.pi * np.cumsum(carrier) / STEP), 1000)
    return burst + white_noise(len(burst), STEP * 10 ** (-esn0_db / 10), rng)


def agreement(symbols, chosen):
    """Near 1 if the symbols are the chosen ones but for a delay and one fixed turn."""
    return np.abs(np.correlate(symbols, chosen, "full")).max() / np.vdot(chosen, chosen).real


@pytest.mark.parametrize("carrier", [STEADY, PASS], ids=["steady", "pass"])
@pytest.mark.parametrize(("name", "esn0_db"), [("QPSK", 11), ("pi/4-DQPSK", 12), ("8PSK", 17), ("16QAM", 20)])
def test_a_sweep_costs_neither_name_nor_symbols(name, esn0_db, carrier, rng):
    samples, chosen = keyed(name, rng)
    found = analyze(received(samples, carrier, esn0_db, rng), STEP, code="none").signals[0]
    assert (found.modulation, found.frequency) == (name, pytest.approx(carrier.mean(), abs=0.01))
    assert agreement(found.symbols, chosen) > 0.95
    assert found.esn0_db == pytest.approx(esn0_db, abs=1)


def test_a_sweep_is_followed_in_audio(rng):
    samples, chosen = keyed("8PSK", rng)
    found = analyze(received(samples, 2 + PASS, 20, rng).real, STEP, code="none").signals[0]
    assert found.modulation == "8PSK"
    assert agreement(found.symbols, chosen) > 0.95


@pytest.mark.parametrize("carrier", [0 * TIME, STEADY], ids=["still", "steady"])
@pytest.mark.parametrize("name", ["pi/4-DQPSK", "8PSK"])
def test_every_burst_is_on_the_right_step(name, carrier, rng):
    samples, chosen = keyed(name, rng)
    on = np.arange(SYMBOLS) % 2000 < 800
    found = analyze(received(samples * np.repeat(on, STEP), carrier, 20, rng), STEP, code="none").signals[0]
    width = len(found.soft_bits) // len(found.symbols)
    bursts = [found.symbols[burst.bit_start // width : burst.bit_stop // width] for burst in found.bursts]
    assert (found.modulation, len(bursts)) == (name, 4)
    assert min(map(agreement, bursts, chosen[on].reshape(4, -1))) > 0.95


def test_fading_that_moves_the_spectrum_is_not_taken_for_a_sweep(rng):
    samples, chosen = keyed("QPSK", rng)
    faded = samples + 0.4 * np.exp(2j * TIME) * np.roll(samples, 2)
    found = analyze(received(faded, 0 * TIME, 20, rng), STEP, code="none").signals[0]
    assert (found.modulation, found.frequency) == ("QPSK", pytest.approx(0, abs=0.005))
    assert agreement(found.symbols, chosen) > 0.95


@pytest.mark.parametrize("levels", [2, 4])
def test_the_frequency_of_drifting_fsk_is_its_mean(levels, rng):
    tones = 0.4 * np.repeat(2 * rng.integers(levels, size=SYMBOLS) - (levels - 1), STEP)
    found = analyze(received(np.ones(len(TIME)), tones + STEADY, 22, rng), STEP, code="none").signals[0]
    assert (found.modulation, found.frequency) == (f"{levels}FSK", pytest.approx(0, abs=0.02))
