import numpy as np
import pytest
from scipy import signal

from blindrx import InputError
from blindrx.simulation.code_frames import code_frames
from blindrx.simulation.digital import DIGITAL, Modulator
from blindrx.simulation.link import Link, bit_errors, simulate


@pytest.mark.parametrize("name", DIGITAL)
def test_signal_and_noise_power_give_the_stated_esn0(name, rng):
    link = Link(Modulator(name), data_bits=40_000, symbol_rate=7100, esn0_db=12, gap=1.0)
    simulation = simulate(link, rng)
    noise = np.mean(abs(simulation.samples[:40_000]) ** 2)
    power = np.mean(abs(simulation.samples[49_000:-49_000]) ** 2) - noise
    assert 10 * np.log10(power / noise * 48_000 / 7100) == pytest.approx(12, abs=0.25)


def test_spectrum_is_a_raised_cosine_at_the_offset(rng):
    link = Link(Modulator("QPSK", rolloff=0.5), data_bits=400_000, symbol_rate=7000, offset_hz=-5000, esn0_db=80)
    frequencies, density = signal.welch(
        simulate(link, rng).samples, 48_000, nperseg=512, return_onesided=False, detrend=False
    )
    expected = np.cos(np.pi * np.clip(abs(frequencies + 5000) / 7000 - 0.25, 0, 0.5)) ** 2
    assert abs(density * 7000 - expected).max() < 0.1


def test_fsk_tones_drift_and_clock_error(rng):
    link = Link(
        Modulator("2FSK", index=2),
        symbol_rate=1000,
        clock_error_ppm=5000,
        drift_hz_per_s=50,
        esn0_db=90,
        data_bits=2000,
    )
    simulation = simulate(link, rng)
    times = simulation.bursts[0][0] + (np.arange(2000) + 0.5) / 1005
    frequency = np.angle(simulation.samples[1:] / simulation.samples[:-1]) * 48_000 / (2 * np.pi)
    expected = 1005 * (1 - 2.0 * simulation.data[0]) + 50 * times
    assert np.allclose(frequency[(times * 48_000).astype(int)], expected, atol=15)


@pytest.mark.parametrize(
    "settings",
    [
        {"symbol_rate": 30_000},
        {"offset_hz": 24_000},
        {"esn0_db": float("nan")},
        {"output": "ssb"},
        {"output": "fm"},
        {"bursts": 0},
    ],
)
def test_impossible_links_are_refused(settings):
    with pytest.raises(InputError):
        Link(**settings)


def test_bit_errors_counts_wrong_and_missing_bits(rng):
    sent = rng.integers(2, size=300, dtype=np.uint8)
    received = np.concatenate([rng.integers(2, size=50), 1 - sent[:-20]])
    received[[100, 200]] ^= 1
    assert bit_errors(received, sent) == 22


def test_code_frames_follow_the_papers_protocol():
    train, test = (code_frames(part, frames_per_cell=10) for part in ("train", "test"))
    assert (train.frames.shape, test.frames.shape) == ((30 * 21 * 8, 256), (30 * 21 * 2, 256))
    assert len(np.unique(np.concatenate([train.frames, test.frames]), axis=0)) == 30 * 21 * 10
    assert np.array_equal(code_frames("test", frames_per_cell=10).frames, test.frames)
    assert np.mean(train.frames[train.esn0_db == -10] ** 2) == pytest.approx(1 + 10 / 2, rel=0.02)
    # At 20 dB every frame is a stretch of a code word that began at most 20 bits earlier.
    for frame in test.frames[(test.esn0_db == 20) & (test.code == 0)]:
        bits = (frame < 0).astype(int)
        assert any(not (np.convolve(bits, [1, 1, 0, 1, 1, 1], "valid")[phase::2] % 2).any() for phase in (0, 1))
    assert len(train.thinned(3).frames) == 30 * 21 * 3
