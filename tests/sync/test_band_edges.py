"""The carrier, from the edges or nulls of a pulse."""

import numpy as np
import pytest

from blindrx.dsp.filters import Waveform
from blindrx.modulation.pulses import root_raised_cosine
from blindrx.simulation.channel import shifted, white_noise
from blindrx.sync.band_edges import marked_center

STEP = 8


def shaped(count, rolloff, rng):
    symbols = 1j ** rng.integers(4, size=count)
    pulse = root_raised_cosine(np.fft.fftfreq(count * STEP) * STEP, rolloff)
    samples = np.fft.ifft(np.tile(np.fft.fft(symbols), STEP) * pulse)
    return samples / samples.std()


def center_of(samples, esn0_db, rng):
    """In symbol rates."""
    noisy = samples + white_noise(len(samples), STEP * 10 ** (-esn0_db / 10), rng)
    return marked_center(Waveform(noisy.astype(np.complex64), STEP), 1.0, rng.uniform(-0.2, 0.2))


def test_a_neighbour_never_moves_the_middle_of_a_clean_signal(rng):
    """A sixteenth of the rate would turn QPSK into pi/4-DQPSK."""
    found = []
    for _ in range(60):
        count, rolloff = rng.choice([200, 600, 3000]), rng.uniform(0.1, 0.5)
        neighbour = shifted(shaped(count, rolloff, rng), (1 + rolloff) * rng.uniform(1, 1.4) / STEP)
        found.append(center_of(shaped(count, rolloff, rng) + rng.random() * neighbour, rng.uniform(10, 40), rng))
    marked = [center for center in found if center is not None]
    assert len(marked) > 15
    assert np.abs(marked).max() < 1 / 16


@pytest.mark.parametrize("turn", [1, 1j, -1, -1j])
def test_the_nulls_of_a_rectangular_pulse_survive_an_echo(turn, rng):
    samples = np.convolve(np.repeat(1j ** rng.integers(4, size=3000), STEP), [1, 0, 0, 0.5 * turn])
    assert center_of(samples, 35, rng) == pytest.approx(0, abs=0.03)


def test_noise_has_no_marks(rng):
    assert center_of(np.zeros(30_000), 0, rng) is None
