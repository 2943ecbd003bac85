"""The receiver on signals as they really come."""

import numpy as np
import pytest
from scipy import signal
from scipy.special import erfc

from blindrx import ConvolutionalCode, InputError, analyze, spool
from blindrx.coding.convolutional import decoding
from blindrx.detection import baseband
from blindrx.modulation.constellations import CONSTELLATIONS
from blindrx.simulation.analogue import modulate_audio, ofdm, speech
from blindrx.simulation.channel import echoed, shifted, white_noise
from blindrx.simulation.digital import DIGITAL, Modulator
from blindrx.simulation.link import Link, bit_errors, simulate

RATE = 48_000
CCSDS = ConvolutionalCode.parse("171,~133")


def clean(name, rng, symbol_rate=4700, bits=6000, code=None, **options):
    shape = {key: options.pop(key) for key in ("pulse", "index", "rolloff") if key in options}
    return simulate(Link(Modulator(name, **shape), code, bits, symbol_rate=symbol_rate, esn0_db=200, **options), rng)


def noisy(samples, esn0_db, rng, symbol_rate=4700):
    return samples + white_noise(len(samples), RATE / symbol_rate / 10 ** (esn0_db / 10), rng)


@pytest.mark.parametrize("name", DIGITAL)
def test_every_digital_class_is_named_and_gives_bits(name, rng):
    sent = clean(name, rng, bits=3000 * Modulator(name).bits_per_symbol, offset_hz=3000, drift_hz_per_s=20)
    (found,) = analyze(noisy(sent.samples, 32, rng), RATE).signals
    assert (found.modulation, found.code) == (name, None)
    assert found.symbol_rate == pytest.approx(4700, rel=1e-3)
    assert sent.data.size <= len(found.soft_bits) < 1.35 * sent.data.size


@pytest.mark.parametrize(
    ("name", "esn0_db"),
    [
        ("OOK", 10),
        ("4ASK", 18),
        ("QPSK", 8),
        ("8PSK", 13),
        ("32PSK", 25),
        ("16QAM", 15),
        ("32APSK", 19),
        ("256QAM", 27),
    ],
)
def test_symbol_errors_are_within_a_decibel_of_an_ideal_receiver(name, esn0_db, rng):
    points = CONSTELLATIONS[name]
    sent = clean(name, rng, bits=12_000 * Modulator(name).bits_per_symbol, offset_hz=-1500, rolloff=0.25)
    truth = Modulator(name).symbols(sent.data[0])
    received = analyze(noisy(sent.samples, esn0_db, rng), RATE).signals[0].symbols

    def errors(symbols):
        return (points[abs(symbols[:, None] - points).argmin(axis=1)] != truth).mean()

    agreement = signal.correlate(received, truth, "valid")
    delay = abs(agreement).argmax()
    aligned = received[delay:][: len(truth)] * np.exp(-1j * np.angle(agreement[delay]))
    assert 0 < errors(aligned) < errors(truth + white_noise(len(truth), 10 ** (-(esn0_db - 1) / 10), rng))


def test_oqpsk_and_pi4_bit_errors_are_within_a_decibel_of_theory(rng):
    sent = clean("pi/4-DQPSK", rng, bits=30_000)
    found = analyze(noisy(sent.samples, 9, rng), RATE).signals[0]
    # Differential decoding doubles the errors of QPSK.
    assert bit_errors(found.soft_bits < 0, sent.data[0]) / 30_000 < erfc(np.sqrt(10**0.8 / 2))
    sent = clean("OQPSK", rng, bits=30_000)
    hard = analyze(noisy(sent.samples, 9, rng), RATE).signals[0].soft_bits < 0
    errors = min(bit_errors(hard ^ np.resize(flip, len(hard)), sent.data[0]) for flip in ([False], [False, True]))
    assert errors / 30_000 < erfc(np.sqrt(10**0.8 / 2)) / 2


@pytest.mark.parametrize(("name", "samples_per_symbol"), [("BPSK", 2.4), ("QPSK", 1000), ("2FSK", 700), ("GMSK", 3.1)])
def test_extreme_oversampling(name, samples_per_symbol, rng):
    rate = RATE / samples_per_symbol
    sent = clean(name, rng, symbol_rate=rate, bits=1200)
    found = analyze(noisy(sent.samples, 18, rng, rate), RATE).signals[0]
    assert (found.modulation, found.symbol_rate) == (name, pytest.approx(rate, rel=0.01))


@pytest.mark.parametrize(
    ("pulse", "index"), [("gaussian", 0.35), ("rectangular", 0.7), ("gaussian", 2.0), ("rectangular", 12.0)]
)
def test_fsk_of_any_index(pulse, index, rng):
    sent = clean("2FSK", rng, symbol_rate=1500, bits=3000, pulse=pulse, index=index, rolloff=0.5, offset_hz=2000)
    (found,) = analyze(noisy(sent.samples, 26, rng, 1500), RATE).signals
    assert found.modulation == "2FSK"
    assert bit_errors(found.soft_bits < 0, sent.data[0]) <= 3


def test_audio_fsk_inside_fm(rng):
    data = rng.integers(2, size=3000)
    audio = np.cos(2 * np.pi * np.cumsum(np.repeat(np.where(data, 1200, 2200), 40)) / RATE)
    samples = shifted(np.exp(2j * np.pi * 3000 * np.cumsum(audio) / RATE), 0.1) + white_noise(len(audio), 0.03, rng)
    for recording in (samples, audio + 0.2 * rng.normal(size=len(audio))):
        found = analyze(recording, RATE).signals[0]
        assert (found.modulation, found.symbol_rate) == ("2FSK", pytest.approx(1200, rel=1e-3))
        assert bit_errors(found.soft_bits < 0, data[5:-5]) == 0


def test_on_off_keying_without_a_steady_phase(rng):
    data = rng.integers(2, size=1500)
    samples = np.pad(np.repeat(data * np.exp(2j * np.pi * rng.random(1500)), 50), 20_000)
    found = analyze(samples + white_noise(len(samples), 0.05, rng), RATE).signals[0]
    assert (found.modulation, found.symbol_rate) == ("OOK", pytest.approx(960, rel=1e-3))
    assert bit_errors(found.soft_bits < 0, data) <= 2


def test_doppler_of_several_symbol_rates_and_fading(rng):
    sent = clean("BPSK", rng, symbol_rate=1200, bits=12_000, code=CCSDS, offset_hz=-1500, drift_hz_per_s=150)
    fading = 1 + 0.6 * np.sin(np.arange(len(sent.samples)) / 30_000)
    (found,) = analyze(noisy(sent.samples * fading, 12, rng, 1200), RATE).signals
    assert bit_errors(found.decoded_bits, sent.data[0]) == 0


@pytest.mark.parametrize("name", ["QPSK", "16QAM"])
def test_multipath_is_equalised(name, rng):
    sent = clean(name, rng, bits=24_000, code=CCSDS)
    found = analyze(noisy(echoed(sent.samples, 13, 0.45j), 24, rng), RATE).signals[0]
    assert found.modulation == name
    assert bit_errors(found.decoded_bits, sent.data[0]) <= 10


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("name", ["QPSK", "8PSK", "16QAM", "pi/4-DQPSK"])
def test_the_code_is_found_at_any_rotation_and_in_a_mirror(name, mirrored, rng):
    # Where a turn or a mirror adds a code word to the bits, no receiver can know the data. These codes avoid that.
    code = "133,171:111001" if name == "8PSK" or (name == "QPSK" and not mirrored) else "171,133:1101"
    sent = clean(name, rng, code=ConvolutionalCode.parse(code))
    samples = noisy(sent.samples, 18, rng)
    found = analyze(samples.conj() if mirrored else samples, RATE).signals[0]
    assert bit_errors(found.decoded_bits, sent.data[0][10:-10]) == 0


def test_each_qpsk_burst_gets_its_own_rotation(rng):
    sent = clean("QPSK", rng, bits=900, bursts=8, code=ConvolutionalCode.parse("171,133:110110"))
    found = analyze(noisy(sent.samples, 12, rng), RATE).signals[0]
    assert [bit_errors(found.decoded_bits, data[20:-20]) for data in sent.data] == [0] * 8


def test_several_signals_on_a_sloping_floor_with_a_spike_and_a_spur(rng):
    count = 400_000
    samples = signal.lfilter([1, 0.35j], 1, white_noise(count, 1, rng)) + 2 + shifted(np.full(count, 0.3), 0.41)
    wanted = [
        ("QPSK", 3000, -14_000, 40_000, 0),
        ("2FSK", 1200, -4000, 3000, 50_000),
        ("BPSK", 2400, 9000, 400, 300_000),
    ]
    for name, rate, offset, bits, start in wanted:
        part = clean(name, rng, symbol_rate=rate, bits=bits, offset_hz=offset, gap=0.01).samples
        samples[start : start + len(part)] += np.sqrt(60 * rate / RATE) * part
    found = analyze(samples, RATE).signals
    assert [s.modulation for s in found] == ["QPSK", "2FSK", "BPSK", "CW"]
    # A roll-off of 0.35, and the main lobe of FSK with an index of 1.
    assert [s.bandwidth for s in found[:3]] == pytest.approx([1.35 * 3000, 3 * 1200, 1.35 * 2400], rel=0.25)
    assert [s.frequency for s in found] == pytest.approx([-14_000, -4000, 9000, 0.41 * RATE], abs=150)
    assert [s.symbol_rate for s in found[:3]] == pytest.approx([3000, 1200, 2400], rel=0.01)


def test_two_rates_on_one_frequency_are_kept_apart(rng):
    parts = [
        clean("BPSK", rng, symbol_rate=rate, bits=bits) for rate, bits in ((4700, 5000), (1900, 1500), (4700, 2000))
    ]
    fast, slow = analyze(noisy(np.concatenate([part.samples for part in parts]), 14, rng), RATE).signals
    assert (fast.symbol_rate, slow.symbol_rate) == pytest.approx((4700, 1900), rel=1e-3)
    assert (len(fast.bursts), len(slow.bursts)) == (2, 1)


@pytest.mark.parametrize("name", ["BPSK", "QPSK", "OQPSK", "2FSK"])
def test_nothing_is_lost_at_the_seams_between_blocks(name, rng, monkeypatch):
    sent = clean(name, rng, bits=40_000, code=CCSDS, offset_hz=900, drift_hz_per_s=10, clock_error_ppm=80)
    monkeypatch.setattr(baseband, "SAMPLES_PER_BLOCK", 2**16)
    monkeypatch.setattr(decoding, "BLOCK_BITS", 9001)
    monkeypatch.setattr(spool, "MOST_BYTES_IN_MEMORY", 10_000)
    (found,) = analyze(noisy(sent.samples, 15, rng), RATE).signals
    assert (len(found.bursts), len(found.code.spans), isinstance(found.soft_bits, np.memmap)) == (1, 1, True)
    assert bit_errors(found.decoded_bits, sent.data[0]) == 0


def test_clipping_zeros_and_nans_cost_only_what_they_touch(rng):
    sent = clean("BPSK", rng, bits=20_000, offset_hz=5000)
    samples = np.clip(noisy(sent.samples, 15, rng).view(np.float32), -0.6, 0.6).view(np.complex64)
    samples[60_000:64_000], samples[140_000:140_300] = 0, np.nan
    hard = analyze(samples, RATE).signals[0].soft_bits < 0
    assert [bit_errors(hard, sent.data[0][a:b]) for a, b in ((0, 5300), (5900, 13_150), (13_350, 20_000))] == [0, 0, 0]


@pytest.mark.parametrize(("name", "depth"), [("FM", 0.02), ("AM-DSB-WC", 0.8), ("AM-DSB-SC", 1), ("AM-SSB-WC", 0.7)])
def test_analogue_signals_give_their_audio(name, depth, rng):
    audio = speech(100_000, 0.06, rng)
    sent = shifted(modulate_audio(name, audio, depth), -0.13) + white_noise(100_000, 1e-3, rng)
    found = analyze(sent, RATE, modulation=name).signals[0]
    heard, rate = found.audio
    expected = signal.resample(audio.real, round(100_000 * rate / RATE))[: len(heard)]
    assert abs(np.corrcoef(heard[: len(expected)], expected)[0, 1]) > 0.9


@pytest.mark.parametrize(
    ("name", "esn0_db", "shape"),
    [("OQPSK", 6, {"rolloff": 0.2}), ("2FSK", 9, {"index": 1}), ("2FSK", 9, {"index": 1.4})],
)
def test_weak_lines_and_parted_tones_still_give_the_data(name, esn0_db, shape, rng):
    link = Link(Modulator(name, **shape), CCSDS, data_bits=6000, symbol_rate=4700, esn0_db=esn0_db, drift_hz_per_s=30)
    sent = simulate(link, rng)
    (found,) = analyze(sent.samples, RATE).signals
    assert found.modulation == name
    assert bit_errors(found.decoded_bits, sent.data[0][200:-200]) < 20


def test_ofdm_is_named_by_its_prefix(rng):
    found = analyze(shifted(ofdm(200_000, 100, 0.3, 0.125, rng), 0.1) + white_noise(200_000, 0.03, rng), RATE).signals[
        0
    ]
    assert (found.modulation, found.symbol_rate) == ("OFDM", None)
    assert found.bandwidth == pytest.approx(0.3 * RATE, rel=0.1)


def test_filtered_noise_is_unknown_with_its_bandwidth(rng):
    band = signal.fftconvolve(white_noise(200_000, 30, rng), signal.firwin(301, 0.1), "same")
    (found,) = analyze(band + white_noise(200_000, 0.1, rng), RATE).signals
    assert (found.modulation, found.bandwidth) == ("unknown", pytest.approx(4800, rel=0.15))


def test_hints_choose_the_signal_and_replace_estimates(rng):
    strong, weak = (clean(name, rng, offset_hz=f, code=CCSDS) for name, f in (("BPSK", -9000), ("QPSK", 9000)))
    samples = noisy(strong.samples + np.pad(weak.samples, (0, len(strong.samples) - len(weak.samples))), 12, rng)
    hints = {"frequency": 9000, "bandwidth": 7000, "modulation": "QPSK", "symbol_rate": 4720, "code": "171,133"}
    (found,) = analyze(samples, RATE, **hints).signals
    assert bit_errors(found.decoded_bits, weak.data[0]) == 0
    (found,) = analyze(samples, RATE, start=1.6, duration=0.5, code="none").signals
    assert (found.modulation, found.code) == ("BPSK", None)
    assert (found.start, found.duration) == pytest.approx((1.6, 0.5), abs=0.01)
    assert analyze(samples, RATE, frequency=-8000).signals[0].frequency == pytest.approx(-9000, abs=20)


@pytest.mark.parametrize(
    "hints",
    [
        {"start": 99},
        {"duration": 0},
        {"frequency": 30_000},
        {"modulation": "bpsk"},
        {"symbol_rate": 40_000},
        {"input_kind": "fm"},
    ],
)
def test_impossible_hints_are_refused(hints, rng):
    with pytest.raises(InputError):
        analyze(white_noise(1000, 1, rng), RATE, **hints)


def test_each_burst_has_its_own_symbol_timing(rng):
    link = Link(data_bits=1100, bursts=16, gap=0.073, symbol_rate=6000, esn0_db=7, offset_hz=7000)
    sent = simulate(link, rng)
    hard = analyze(sent.samples, link.sample_rate, code="none").signals[0].soft_bits < 0
    # Theory gives 0.8 errors in 1,000 bits at 7 dB.
    assert sum(bit_errors(hard, burst) for burst in sent.data) < 0.0016 * sent.data.size
