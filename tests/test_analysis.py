import numpy as np
import pytest
from scipy import signal
from scipy.special import erfc

from blindrx import ConvolutionalCode, InputError, analyze
from blindrx.simulation.channel import white_noise
from blindrx.simulation.digital import Modulator
from blindrx.simulation.link import Link, bit_errors, simulate

CCSDS = ConvolutionalCode.parse("171,~133")
IMPAIRED = {"symbol_rate": 5130, "clock_error_ppm": 300, "drift_hz_per_s": 80}


@pytest.mark.parametrize(
    ("name", "output", "offset_hz", "esn0_db", "code"),
    [
        ("BPSK", "iq", -9000, 2, "171,~133"),
        ("BPSK", "ssb", 11_000, 3, "23,33"),
        ("QPSK", "iq", 4000, 6, "171,133"),
        ("QPSK", "ssb", 9000, 9, "133,171:111001"),
        ("OQPSK", "iq", 1000, 12, "171,133"),
        ("2FSK", "iq", 7000, 11, "561,753"),
        ("2FSK", "fm", 500, 13, "171,~133"),
        ("2FSK", "ssb", 10_000, 12, "7,5"),
        ("GMSK", "iq", -3000, 9, "171,~133"),
    ],
)
def test_recording_to_data(name, output, offset_hz, esn0_db, code, rng):
    code = ConvolutionalCode.parse(code)
    link = Link(Modulator(name), code, esn0_db=esn0_db, offset_hz=offset_hz, output=output, **IMPAIRED)
    simulation = simulate(link, rng)
    (found,) = analyze(simulation.samples, link.sample_rate).signals
    assert found.modulation == name
    assert found.symbol_rate == pytest.approx(link.actual_symbol_rate, rel=2e-4)
    assert (found.start, found.duration) == pytest.approx(simulation.bursts[0], abs=0.08)
    assert found.frequency == pytest.approx(0 if output == "fm" else offset_hz, abs=400)
    assert sorted(found.code.generators) == sorted(code.generators)
    assert bit_errors(found.decoded_bits, simulation.data[0]) <= 4


@pytest.mark.parametrize("symbol_rate", [20_000, 9766, 1196, 130])
def test_bpsk_is_within_half_a_decibel_of_theory(symbol_rate, rng):
    simulation = simulate(Link(data_bits=12_000, symbol_rate=symbol_rate, esn0_db=3, offset_hz=2000), rng)
    (found,) = analyze(simulation.samples, 48_000).signals
    assert bit_errors(found.soft_bits < 0, simulation.data[0]) / 12_000 < erfc(np.sqrt(10**0.25)) / 2
    assert found.esn0_db == pytest.approx(3, abs=0.5)
    assert found.code is None


def test_bursts_are_pooled_and_located(rng):
    link = Link(code=CCSDS, data_bits=300, bursts=5, gap=0.4, esn0_db=8, offset_hz=3000, **IMPAIRED)
    simulation = simulate(link, rng)
    (found,) = analyze(simulation.samples, link.sample_rate).signals
    assert len(found.bursts) == 5
    for burst, truth, bits in zip(found.bursts, simulation.bursts, simulation.channel_bits, strict=True):
        assert (burst.start, burst.duration) == pytest.approx(truth, abs=0.04)
        assert bit_errors(found.soft_bits[burst.bit_start : burst.bit_stop] < 0, bits) <= 2
    assert all(bit_errors(found.decoded_bits, data[6:-6]) == 0 for data in simulation.data)


@pytest.mark.parametrize("name", ["8PSK", "16QAM", "32APSK", "4ASK", "4FSK"])
def test_other_modulations_are_not_taken_for_simple_ones(name, rng):
    link = Link(Modulator(name), data_bits=16_000, symbol_rate=3100, esn0_db=24, offset_hz=-2000)
    assert analyze(simulate(link, rng).samples, 48_000).signals[0].modulation == name


def test_gain_phase_and_stray_samples_change_nothing(rng):
    simulation = simulate(Link(code=CCSDS, esn0_db=6, offset_hz=700), rng)
    for gain in (1e-30, -1j, 1e36):
        samples = simulation.samples * np.complex64(gain)
        samples[5000::9001] = np.nan
        before = samples.copy()
        (found,) = analyze(samples, 48_000).signals
        assert bit_errors(found.decoded_bits, simulation.data[0]) == 0
        assert np.array_equal(samples, before, equal_nan=True)


def test_without_a_sample_rate_results_are_per_sample(rng):
    analysis = analyze(simulate(Link(), rng).samples)
    assert analysis.sample_rate is None
    assert analysis.signals[0].symbol_rate == pytest.approx(0.1, rel=1e-3)


def lowpass(samples, cutoff):
    return signal.sosfilt(signal.butter(6, cutoff, output="sos"), samples)


NOISES = {
    "white": lambda noise: noise,
    "with DC": lambda noise: noise + 3,
    "audio": lambda noise: noise.real,
    "narrow audio": lambda noise: lowpass(noise.real, 0.12),
    "clipped audio": lambda noise: np.clip(lowpass(noise.real, 0.3), -0.2, 0.2),
    "discriminator": lambda noise: lowpass(np.diff(np.unwrap(np.angle(lowpass(noise, 0.4)))), 0.4),
    "silence": np.zeros_like,
    "constant": lambda noise: np.ones(len(noise)),
}


@pytest.mark.parametrize("count", [10, 300, 3000, 120_000])
@pytest.mark.parametrize("name", NOISES)
def test_noise_is_no_signal(name, count, rng):
    assert analyze(NOISES[name](white_noise(count, 1, rng)), 48_000).signals == ()


@pytest.mark.parametrize("samples", [[], np.ones((3, 9, 2)), np.full(99, np.nan), ["a"]])
def test_unusable_arrays_are_refused(samples):
    with pytest.raises(InputError):
        analyze(samples, 1000)
