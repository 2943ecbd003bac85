from fractions import Fraction

import komm
import numpy as np
import pytest
from scipy.special import erfc

from blindrx import ConvolutionalCode, InputError, MatrixCode
from blindrx.coding.convolutional.checks import parity_checks
from blindrx.coding.convolutional.classifier.table import PAPER_TABLE
from blindrx.coding.convolutional.standards import standards

CCSDS = ConvolutionalCode((0o171, 0o133))


def komm_code(rows):
    """komm has the newest bit in the LSB."""
    return komm.ConvolutionalCode([[int(f"{g:0{max(row).bit_length()}b}"[::-1], 2) for g in row] for row in rows])


@pytest.mark.parametrize("text", ["7,5", "171,133", "133,171,165", "31,27,35,33", "561,753", "6,17"])
def test_encoder_agrees_with_komm(text, rng):
    code, data = ConvolutionalCode.parse(text), rng.integers(2, size=200)
    assert np.array_equal(code.encode(data), komm_code([code.generators]).encode(data))


@pytest.mark.parametrize("text", ["23,35,0; 0,5,13", "3,1,3; 1,2,2", "1,1,1,1; 0,3,2,1; 0,2,5,5"])
def test_matrix_encoder_agrees_with_komm(text, rng):
    code, data = MatrixCode.parse(text), rng.integers(2, size=240)
    assert np.array_equal(code.encode(data), komm_code(code.rows).encode(data))


def test_newest_bit_is_the_msb_and_masks_run_over_the_serial_output():
    impulse = [1, 0, 0, 0, 0, 0, 0]
    assert "".join(map(str, CCSDS.encode(impulse)[::2])) == f"{0o171:b}"
    assert "".join(map(str, ConvolutionalCode.parse("171,~133").encode(impulse)[1::2])) == "0100100"
    # 11 10 11 11 00 01 11, keeping the first, second and fourth of every four.
    assert "".join(map(str, ConvolutionalCode.parse("171,133:1101").encode(impulse))) == "11011100111"


@pytest.mark.parametrize("code", standards(), ids=str)
def test_decoding_inverts_encoding_from_any_entry_point(code, rng):
    data = rng.integers(2, size=300)
    soft = 1 - 2.0 * code.encode(data)
    assert np.array_equal(code.decode(soft), data)
    skipped = int(rng.integers(20, 60))
    decoded = code.decode(soft[skipped:] * 10 ** rng.uniform(-20, 20))
    assert abs(len(decoded) - (len(data) - skipped * code.rate)) < 2
    assert np.array_equal(decoded[-220:], data[-220:])


@pytest.mark.parametrize("length", [0, 1, 2, 7, 31, 32, 33, 1000, 75_000])
def test_any_length_decodes(length, rng):
    data = rng.integers(2, size=length)
    assert np.array_equal(CCSDS.decode(1.0 - 2 * CCSDS.encode(data)), data)


@pytest.mark.parametrize(("text", "esn0_db"), [("171,133", -1), ("7,5", 0), ("133,171:111001", 1.5)])
def test_decisions_match_an_unquantised_decoder(text, esn0_db, rng, awgn):
    code = ConvolutionalCode.parse(text)
    data = rng.integers(2, size=6000)
    soft = awgn(code.encode(data), esn0_db)
    full = np.zeros(2 * len(data))
    full[np.resize(code.trellis.keep.ravel(), len(full))] = soft
    block = komm.TerminatedConvolutionalCode(komm_code([code.generators]), len(data), "direct-truncation")
    reference = komm.ViterbiDecoder(block, input_type="soft").decode(full)
    assert (reference != data).sum() > 10
    assert (code.decode(soft) != reference).mean() < 0.004


def test_error_rate_lies_just_under_the_union_bound(rng, awgn):
    # Data-bit weights of the K=7 code's paths at distances 10 to 20 (Odenwalder's distance spectrum).
    weights = {10: 36, 12: 211, 14: 1404, 16: 11633, 18: 77433, 20: 502690}
    esn0_db = 0.5
    bound = sum(w * erfc(np.sqrt(d * 10 ** (esn0_db / 10))) / 2 for d, w in weights.items())
    data = rng.integers(2, size=8_000_000, dtype=np.uint8)
    assert 0.75 * bound < (CCSDS.decode(awgn(CCSDS.encode(data), esn0_db)) != data).mean() < 1.15 * bound


def test_erasures_outliers_and_fades_are_survived(rng, awgn):
    data = rng.integers(2, size=200_000)
    soft = awgn(CCSDS.encode(data), 8) * np.geomspace(1e-3, 1e3, 400_000).astype(np.float32)
    soft[::37], soft[5::41] = np.nan, 0
    soft[11::997] = np.copysign(np.inf, 0.5 - CCSDS.encode(data)[11::997])
    assert np.array_equal(CCSDS.decode(soft), data)


def test_catastrophic_codes_are_those_with_a_common_factor():
    def gcd(a, b):
        while b:
            while a.bit_length() >= b.bit_length():
                a ^= b << (a.bit_length() - b.bit_length())
            a, b = b, a
        return a

    # Massey and Sain: catastrophic unless the generators' common factor is a pure delay.
    for first in range(16, 32):
        for second in range(1, 32):
            assert ConvolutionalCode((first, second)).is_catastrophic == (gcd(first, second).bit_count() > 1)


def test_puncturing_can_make_a_sound_code_catastrophic():
    code = ConvolutionalCode.parse("5,7:1110")
    # Data 1010... then gives no ones after its first few.
    assert not code.encode(np.arange(1, 101) % 2)[10:].any()
    assert code.is_catastrophic
    with pytest.raises(InputError, match="catastrophic"):
        code.decode(np.ones(30))
    assert not any(code.is_catastrophic for code in standards())


@pytest.mark.parametrize("code", [*PAPER_TABLE.codes, MatrixCode.parse("23,35,0; 0,5,13")], ids=str)
def test_parity_checks_hold_on_every_message(code, rng):
    coded, period = code.encode(rng.integers(2, size=300)), code.trellis.period
    assert len(parity_checks(code)) == period * (1 - code.rate)
    for taps in parity_checks(code):
        starts = np.arange(0, len(coded) - taps[-1], period)
        assert not (coded[starts[:, None] + taps].sum(axis=1) % 2).any()


@pytest.mark.parametrize("text", ["171", "171,139", "171,0", "7,5:110", "7,5:1010", "7,5:11x1", "1,1", "777777,5", ""])
def test_bad_codes_are_refused(text):
    with pytest.raises(InputError):
        ConvolutionalCode.parse(text)


def test_rates():
    assert [ConvolutionalCode.parse(f"171,133:{mask}").rate for mask in ("11", "1101", "11010101100110")] == [
        Fraction(1, 2),
        Fraction(2, 3),
        Fraction(7, 8),
    ]
