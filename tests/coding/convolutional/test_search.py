"""Codes that are in no table."""

from fractions import Fraction

import komm
import numpy as np
import pytest
from scipy.linalg import hadamard

from blindrx import ConvolutionalCode, InputError, MatrixCode, identify_code
from blindrx.coding.convolutional import notation
from blindrx.coding.convolutional.search.correlation import correlate
from blindrx.coding.convolutional.search.forms import encoders, same_code
from blindrx.simulation.link import bit_errors


def sent(code, count, rng):
    """Data, and `count` of its coded bits from an unknown start at an unknown polarity."""
    data = rng.integers(2, size=int(count * code.rate) + 100)
    return data[40:-110], code.encode(data)[rng.integers(10, 40) :][:count] ^ rng.integers(2)


@pytest.mark.parametrize(
    ("text", "count", "esn0_db", "errors"),
    [
        ("155,~117", 256, 0, 0.02),
        ("~147,135", 1024, -2, 0.2),
        ("657,435", 4096, 0, 0.01),
        ("555,~431,735", 4096, -1, 0),
        ("615,701,~527,701", 4096, -1.5, 0),
        ("13,15,13,17", 4096, -1.5, 0),
        ("17,17,17,13", 4096, -1.5, 0),
        ("175,131,135,147,113", 4096, -2, 0),
        ("45,~53,75,67,71,47", 4096, -3, 0),
        ("117,155:1101", 8192, 3, 0.005),
        ("75,53:110110", 8192, 4, 0.001),
        ("147,135:111010", 8192, 4, 0.01),
        ("53,75:1101100110", 8192, 6, 0.001),
        ("133,171:11101010011001", 16384, 7, 0.001),
        ("46321,~51271", 16384, 3, 0),
        ("100,~171", 2048, 2, 0.01),
    ],
)
def test_generators_and_data_are_recovered(text, count, esn0_db, errors, rng, awgn):
    code = ConvolutionalCode.parse(text)
    data, bits = sent(code, count, rng)
    match = identify_code(awgn(bits, esn0_db) * 12)
    assert (match.generators, match.puncturing, match.differential) == (code.generators, code.puncturing, False)
    assert bit_errors(match.decoded_bits, data) <= errors * len(data)
    assert match.standards == ()


def test_random_clean_codes_are_recovered(rng):
    for _ in range(25):
        length, outputs = rng.integers(3, 13), rng.integers(2, 5)
        code = ConvolutionalCode(1 << (length - 1) | 2 * rng.integers(1 << (length - 2), size=outputs) | 1)
        if not code.is_catastrophic:
            assert identify_code(sent(code, 1500, rng)[1].astype(np.uint8)).generators == code.generators


def test_hard_bits(rng, awgn):
    code = ConvolutionalCode.parse("165,~127")
    assert identify_code(awgn(sent(code, 2048, rng)[1], 2) < 0).generators == code.generators


@pytest.mark.parametrize("text", ["163,117", "163,~117", "127,121", "135,~147", "53,75,47", "117,155:1110"])
def test_differential_coding_after_an_unknown_code(text, rng, awgn):
    code = ConvolutionalCode.parse(text)
    data, bits = sent(code, 4096, rng)
    match = identify_code(awgn(np.cumsum(bits) % 2, 6))
    assert (match.generators, match.differential) == (code.generators, True)
    assert bit_errors(match.decoded_bits, data) <= 0.002 * len(data)


@pytest.mark.parametrize("text", ["171,133", "155,117"])
def test_a_plain_code_is_not_shown_its_differential_twin(text, rng, awgn):
    code = ConvolutionalCode.parse(text)
    match = identify_code(awgn(sent(code, 3000, rng)[1], 4))
    assert (match.generators, match.differential, match.alternatives) == (code.generators, False, ())


@pytest.mark.parametrize(("size", "esn0_db"), [(60, 9), (100, 3)])
def test_short_packets_with_headers_pool_their_evidence(size, esn0_db, rng, awgn):
    code, packets = ConvolutionalCode.parse("135,147"), rng.integers(2, size=(40, size))
    parts = [np.append(rng.integers(2, size=rng.integers(24, 60)), code.encode(p)) ^ rng.integers(2) for p in packets]
    match = identify_code(awgn(np.concatenate(parts), esn0_db))
    assert match.generators == code.generators
    assert sum(bit_errors(match.decoded_bits, packet[8:-12]) == 0 for packet in packets) >= 37


def test_a_slip_and_a_flip_cost_only_the_bits_around_them(rng, awgn):
    code, data = ConvolutionalCode.parse("145,~133"), rng.integers(2, size=30_000)
    soft = awgn(np.delete(code.encode(data), 20_000), 3)
    soft[40_000:] *= -1
    decoded = identify_code(soft).decoded_bits
    assert [bit_errors(decoded, data[start + 20 : start + 9980]) for start in (0, 10_000, 20_000)] == [0, 0, 0]


def test_a_recursive_encoder_gives_its_data_once_the_user_says_so(rng, awgn):
    # LTE's constituent code, feedback 13 and forward 15. komm writes both with their bits reversed.
    encoder = komm.ConvolutionalCode([[0o15, 0o13]], feedback_polynomials=[0o15])
    data = rng.integers(2, size=2000)
    coded = encoder.encode(data)
    assert np.array_equal(coded[::2], data)
    match = identify_code(awgn(coded, 6)[200:])
    assert match.generators == (0o13, 0o15)
    assert (
        notation.matlab(match.code, notation.recursive_outputs(match.code)[0])
        == "trellis = poly2trellis(4, [13 15], 13);"
    )
    assert np.array_equal(match.as_systematic(0).decoded_bits, data[100:])
    with pytest.raises(InputError):
        match.as_systematic(2)


@pytest.mark.parametrize(("text", "memory"), [("23,35,0; 0,5,13", 7), ("17,13,5,0,11; 5,0,16,13,7", 6)])
def test_a_true_matrix_code_gets_its_checks_and_no_data(text, memory, rng, awgn):
    code = MatrixCode.parse(text)
    bits = code.encode(rng.integers(2, size=6000))
    match = identify_code(awgn(bits, 6))
    assert (match.rate, match.constraint_length, match.decoded_bits) == (code.rate, memory + 1, None)
    assert "cannot be known" in match.ambiguities[0]
    for check in match.parity_checks:
        assert not (bits[np.arange(0, 5000, code.rate.denominator)[:, None] + check].sum(axis=1) % 2).any()


def test_a_listed_code_does_not_win_over_a_lower_rate_code_inside_it(rng, awgn):
    # Sending every other data bit of a rate-1/2 code as zero makes a rate-1/4 code whose words are all its own.
    data = rng.integers(2, size=3000) * (np.arange(3000) % 2)
    assert identify_code(awgn(ConvolutionalCode.parse("171,133").encode(data), 6)).rate == Fraction(1, 4)


def test_a_stream_too_short_to_tell_two_codes_apart_lists_both(rng, awgn):
    one, other = ConvolutionalCode.parse("133,171,165"), ConvolutionalCode.parse("133,171,145")
    data = rng.integers(2, size=200)
    soft = awgn(one.encode(data), 5) * (one.encode(data) == other.encode(data))
    match = identify_code(soft, effort=0)
    assert {match.generators, *(a.code.generators for a in match.alternatives)} >= {one.generators, other.generators}


def test_scrambled_idle_data_and_text_are_not_codes(rng, awgn):
    for plain in (np.resize([0, 1, 1, 1, 1, 1, 1, 0], 8000), np.unpackbits(rng.integers(32, 127, 1000, np.uint8))):
        line = [*rng.integers(2, size=17)]
        for bit in plain:
            line.append(bit ^ line[-12] ^ line[-17])
        assert identify_code(awgn(line, 10)) is None


def test_effort_0_keeps_to_the_table(rng):
    bits = sent(ConvolutionalCode.parse("155,117"), 2000, rng)[1].astype(np.uint8)
    assert identify_code(bits, effort=0) is None
    with pytest.raises(InputError, match="effort"):
        identify_code(bits, effort=9)


def test_correlation_on_hard_bits_is_the_walsh_hadamard_transform(rng):
    bits = ConvolutionalCode.parse("15,17").encode(rng.integers(2, size=400)) ^ (rng.random(800) < 0.05)
    words = np.lib.stride_tricks.sliding_window_view(bits, 8)[::2] @ (1 << np.arange(8))
    spectrum = hadamard(256) @ np.bincount(words, minlength=256)
    assert correlate(1 - np.float32(2) * bits, 2, 8)[0] == abs(spectrum[1:]).argmax() + 1


def test_a_multiple_of_a_check_gives_the_shortest_encoder():
    check = 0b111011
    assert encoders([check], 2) == encoders([check ^ check << 4], 2) == [ConvolutionalCode((0o7, 0o5))]
    assert same_code(ConvolutionalCode((0o7, 0o5)), ConvolutionalCode((0o5, 0o16)))
    assert not same_code(ConvolutionalCode((0o7, 0o5)), ConvolutionalCode((0o5, 0o7)))


def test_notations_of_ccsds_are_the_ones_those_tools_document():
    assert "polys=[79, -109]" in notation.gnu_radio(ConvolutionalCode.parse("171,~133"))
    assert "poly2trellis(7, [171 133])" in notation.matlab(ConvolutionalCode.parse("171,133"))
