import numpy as np
import pytest

from blindrx import MODULATIONS, InputError, analyze, classify_modulation
from blindrx.modulation.table import ANALOGUE, RADIOML_CLASSES
from blindrx.networks import model_path
from blindrx.simulation.channel import shifted, white_noise
from blindrx.simulation.modulation_frames import clean_frame, modulation_frames


def drawn(names, count, snr_db, length, rng):
    names = np.repeat(names, count)
    return modulation_frames(names, np.full(len(names), snr_db), length, rng), names


def said(probabilities):
    return np.array(MODULATIONS)[probabilities.argmax(axis=1)]


def test_the_shipped_model_is_small():
    assert model_path("compact").stat().st_size < 2e6


def test_accuracy_at_20_db_and_what_verification_adds(rng):
    frames, names = drawn(RADIOML_CLASSES, 25, 20, 1024, rng)
    verified, alone = ((said(classify_modulation(frames, verify=v)) == names).mean() for v in (True, False))
    assert verified > 0.94
    assert verified > alone + 0.03


@pytest.mark.parametrize("length", [256, 777, 5000])
def test_any_length_gain_and_phase(length, rng):
    frames, names = drawn(
        ["BPSK", "8PSK", "OOK", "GMSK", "4FSK", "OQPSK", "pi/4-DQPSK", "OFDM", "CW"], 6, 20, length, rng
    )
    plain = classify_modulation(frames)
    assert (said(plain) == names).mean() > 0.8
    assert np.allclose(plain.sum(axis=1), 1, atol=1e-4)
    for gain in (1e-25j, 1e25 * np.exp(1j)):
        assert (said(classify_modulation(frames * gain)) == said(plain)).mean() > 0.97


@pytest.mark.parametrize("snr_db", [0, 10])
def test_probabilities_are_calibrated(snr_db, rng):
    frames, names = drawn(MODULATIONS, 30, snr_db, 1024, rng)
    probabilities = classify_modulation(frames)
    assert probabilities.max(axis=1).mean() == pytest.approx((said(probabilities) == names).mean(), abs=0.04)


def test_noise_and_nothing_get_no_confident_class(rng):
    frames = white_noise(200 * 1024, 1, rng).reshape(200, 1024)
    frames[0], frames[1] = 0, np.nan
    assert classify_modulation(frames).max() < 0.5
    assert classify_modulation(frames[:0]).shape == (0, 29)


@pytest.mark.parametrize("frames", [np.ones((2, 255), complex), np.ones((2, 1024)), np.ones(1024, complex)])
def test_other_arrays_are_refused(frames):
    with pytest.raises(InputError, match="complex, of shape"):
        classify_modulation(frames)


def test_a_code_model_is_refused():
    with pytest.raises(InputError, match="classifies by code"):
        classify_modulation(np.ones((1, 1024), complex), "hmt-net")


@pytest.mark.parametrize("name", [*ANALOGUE, "OFDM", "CW"])
def test_analyze_never_gives_symbols_to_a_signal_without_any(name, rng):
    signal = clean_frame(name, 60_000, rng)
    samples = shifted(signal / np.sqrt(np.mean(abs(signal) ** 2)), 0.11) + white_noise(60_000, 0.01, rng)
    found = analyze(samples, 48_000).signals[0]
    assert found.modulation in (name, "unknown")
    assert (found.symbol_rate, found.soft_bits) == (None, None)
