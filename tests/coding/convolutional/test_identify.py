import numpy as np
import pytest
from scipy.signal import max_len_seq
from scipy.special import erfc

from blindrx import ConvolutionalCode, InputError, identify_code
from blindrx.coding.convolutional.standards import standards
from blindrx.simulation.link import bit_errors

CCSDS = ConvolutionalCode.parse("171,~133")


@pytest.mark.parametrize("code", standards(), ids=str)
def test_every_standard_is_named_at_any_start_scale_and_polarity(code, rng, awgn):
    data = rng.integers(2, size=1100)
    soft = awgn(code.encode(data), 10 * float(code.rate) - 3)[rng.integers(1, 30) :][:1100]
    match = identify_code(soft * rng.choice([-1e-3, 1e4]))
    assert (match.generators, match.puncturing, match.differential) == (
        code.generators,
        code.puncturing,
        False,
    )
    assert set(standards()[code]) <= set(match.standards)
    assert bit_errors(match.decoded_bits, data[40:160]) == 0


@pytest.mark.parametrize("inversion", range(16))
def test_any_outputs_may_be_inverted(inversion, rng, awgn):
    code, data = (
        ConvolutionalCode.parse("133,171,145,133").with_inversion(inversion),
        rng.integers(2, size=256),
    )
    assert bit_errors(identify_code(awgn(code.encode(data), 0)).decoded_bits, data) == 0


def test_inversion_separates_ccsds_from_dvb(rng, awgn):
    match = identify_code(-awgn(CCSDS.encode(rng.integers(2, size=500)), 3))
    assert (match.inverted, match.standards) == ((False, True), ("CCSDS", "Galileo"))


def test_channel_error_rate_agrees_with_theory(rng, awgn):
    match = identify_code(awgn(CCSDS.encode(rng.integers(2, size=100_000)), 1))
    assert match.channel_error_rate == pytest.approx(erfc(np.sqrt(10**0.1)) / 2, rel=0.03)


def test_hard_bits_and_uneven_reliabilities(rng, awgn):
    data = rng.integers(2, size=1500)
    assert identify_code((awgn(CCSDS.encode(data), 2) < 0).astype(np.uint8)).code == CCSDS
    punctured = ConvolutionalCode.parse("133,171:111001")
    faded = (1 - 2.0 * punctured.encode(data)) * rng.exponential(size=2000)
    assert bit_errors(identify_code(faded).decoded_bits, data) == 0


def test_differential_coding_after_the_encoder(rng, awgn):
    data = rng.integers(2, size=1000)
    match = identify_code(awgn(np.cumsum(CCSDS.encode(data)) % 2, 5))
    assert (match.generators, match.differential) == (CCSDS.generators, True)
    assert bit_errors(match.decoded_bits, data) == 0


def test_packets_are_each_decoded_at_their_own_alignment(rng, awgn):
    code, packets = ConvolutionalCode.parse("23,33"), rng.integers(2, size=(12, 150))
    parts = [
        np.concatenate([rng.integers(2, size=rng.integers(20, 90)), code.encode(p)]) ^ rng.integers(2) for p in packets
    ]
    match = identify_code(awgn(np.concatenate(parts), 5))
    assert match.generators == code.generators
    assert [bit_errors(match.decoded_bits, packet[8:-8]) for packet in packets] == [0] * 12


def test_a_code_is_found_in_a_small_part_of_a_long_stream(rng, awgn):
    data = rng.integers(2, size=2000)
    bits = np.concatenate([np.arange(150_000) % 2, CCSDS.encode(data), np.zeros(100_000)])
    assert bit_errors(identify_code(awgn(bits, 5)).decoded_bits, data[10:-10]) == 0


TRAPS = {
    "random": lambda data: data,
    "sparse": lambda data: data & np.roll(data, 1000) & np.roll(data, 2001) & np.roll(data, 777),
    "preamble": lambda data: np.concatenate([np.arange(3000) % 2, data[:1000]]),
    "flags": lambda data: np.resize([0, 1, 1, 1, 1, 1, 1, 0], 4000),
    "constant": np.zeros_like,
    "Manchester": lambda data: np.repeat(data, 2) ^ np.arange(2 * len(data)) % 2,
    "oversampled": lambda data: np.repeat(data, 3),
    "repeated word": lambda data: np.resize(data[:37], 4000),
    "repeated beacon": lambda data: np.concatenate([np.append(data[:200], data[k : 2 * k]) for k in range(40)]),
    "shift register": lambda data: max_len_seq(9, length=4000)[0],
    # Its feedback polynomial is the parity check of the code 7,5, which it therefore obeys.
    "shift register that is a code word": lambda data: max_len_seq(5, taps=[1, 3, 4], length=4000)[0],
    "text": lambda data: np.unpackbits(np.packbits(data) % 26 + 97),
}


@pytest.mark.parametrize("esn0_db", [0, 6, 30])
@pytest.mark.parametrize("name", TRAPS)
def test_patterns_are_not_codes(name, esn0_db, rng, awgn):
    assert identify_code(awgn(TRAPS[name](rng.integers(2, size=4000)), esn0_db)) is None


@pytest.mark.parametrize("esn0_db", [-3, 0, 8])
def test_a_code_sharing_two_generators_with_a_standard_is_not_that_standard(esn0_db, rng, awgn):
    soft = awgn(ConvolutionalCode.parse("133,171,117").encode(rng.integers(2, size=3000)), esn0_db)
    assert identify_code(soft, effort=0) is None
    assert identify_code(soft).generators == (0o133, 0o171, 0o117)


@pytest.mark.parametrize("soft", [[], [1.0], np.zeros(500), np.full(500, np.nan), np.full(500, np.inf)])
def test_empty_streams_have_no_code(soft):
    assert identify_code(soft) is None


@pytest.mark.parametrize("soft", [np.ones((4, 4)), np.ones(9, complex), ["1"]])
def test_other_arrays_are_refused(soft):
    with pytest.raises(InputError, match="1-D array of real numbers"):
        identify_code(soft)


@pytest.mark.parametrize(
    "text",
    ["133,171,145,133", "31,27,35,33", "171,171,133,133", "171,133,133", "53,75,53,75", "171,171,171,133,133,133"],
)
@pytest.mark.parametrize("esn0_db", [3, 12])
def test_the_lowest_rate_that_fits_wins_over_its_supercodes(text, esn0_db, rng, awgn):
    code, data = ConvolutionalCode.parse(text), rng.integers(2, size=2000)
    match = identify_code(awgn(code.encode(data), esn0_db))
    assert (match.rate, match.constraint_length) == (code.rate, code.constraint_length)
    assert bit_errors(match.decoded_bits, data[8:-8]) == 0


@pytest.mark.parametrize("text", ["171,~133", "23,35", "133,171:111001", "133,171,165"])
@pytest.mark.parametrize("ones", [0.01, 0.02, 0.98])
def test_sparse_data_does_not_hide_a_standard_code(text, ones, rng, awgn):
    code, data = ConvolutionalCode.parse(text), rng.random(8000) < ones
    match = identify_code(awgn(code.encode(data)[3:], 9))
    assert (match.generators, match.puncturing) == (code.generators, code.puncturing)
    assert bit_errors(match.decoded_bits, data[10:-10].astype(np.uint8)) == 0


@pytest.mark.parametrize("idle", [[0], [0, 1], [0, 1, 1, 1, 1, 1, 1, 0]])
@pytest.mark.parametrize("pulse", [[1], [1, 1], [1, 1, 1, 0, 1]])
def test_an_idle_pattern_with_sparse_exceptions_is_no_code(idle, pulse, rng, awgn):
    exceptions = np.convolve(rng.random(12_000) < 0.008, pulse, "same") % 2
    assert identify_code(awgn(np.resize(idle, 12_000) ^ exceptions, 10)) is None


def test_short_runs_of_a_scramblers_sequence_are_no_code(rng, awgn):
    sequence = max_len_seq(17, length=100_000)[0]
    runs = [sequence[start : start + 64] ^ np.resize(rng.integers(2, size=3), 64) for start in rng.choice(99_000, 400)]
    assert identify_code(awgn(np.concatenate(runs), 9)) is None


def test_the_order_of_the_k9_generators_tells_umts_from_is_95(rng):
    codes = [ConvolutionalCode.parse(text) for text in ("561,753", "753,561")]
    assert [identify_code(code.encode(rng.integers(2, size=400))).standards for code in codes] == [
        ("UMTS",),
        ("IS-95",),
    ]
