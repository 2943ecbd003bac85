"""The turbo words are from an encoder that decodes DSLWP's signals, and the AR4JA parity from labrador-ldpc."""

import numpy as np
import pytest

from blindrx import InputError, analyze_bits
from blindrx.coding.layer import Packet
from blindrx.coding.ldpc import ccsds
from blindrx.coding.ldpc.layer import Ldpc
from blindrx.coding.turbo import code as turbo
from blindrx.coding.turbo.layer import Turbo

# A little above the Eb/N0 at which CCSDS 130.1-G shows one word in 10,000 lost.
WORKING_POINTS = {
    Turbo("1/2", 1784): 1.7,
    Turbo("1/6", 3568): 0.4,
    Ldpc("AR4JA", data_bits=1024, rate="1/2"): 2.3,
    Ldpc("AR4JA", data_bits=4096, rate="4/5"): 3.4,
    Ldpc("C2"): 4.2,
}
HAMMING_ALIST = "7 3\n3 4\n2 2 2 3 1 1 1\n4 4 4\n1 2 0\n1 3 0\n2 3 0\n1 2 3\n1 0 0\n2 0 0\n3 0 0\n"


def counting(bits):
    return np.unpackbits(np.arange(bits // 8).astype(np.uint8))


@pytest.mark.parametrize(
    ("rate", "early", "last"),
    [
        ("1/2", "147454274138406b", "dfa2a4a7f2a6a91d"),
        ("1/3", "636802bc0da5d06d", "9299ffc691cb2327"),
        ("1/4", "3742538510241298", "bf0eca1efee135f1"),
        ("1/6", "830800fd58e2546c", "44acbedb521cafc3"),
    ],
)
def test_turbo_words(rate, early, last):
    word = Turbo(rate, 1784).encode(counting(1784))
    whole = np.packbits(word[: len(word) // 8 * 8]).tobytes()
    assert (len(word), whole[8:16].hex(), whole[-8:].hex()) == (1788 * int(rate[2]), early, last)


def test_the_turbo_interleaver_is_a_permutation():
    assert turbo.permutation(1784)[:8].tolist() == [3, 170, 299, 466, 595, 762, 891, 1058]
    assert all(sorted(turbo.permutation(size)) == list(range(size)) for size in (1784, 3568, 7136, 8920))


@pytest.mark.parametrize(
    ("size", "rate", "parity"),
    [
        (1024, "1/2", "eea9aaaf98d916ce"),
        (1024, "2/3", "994d02175387c8dd"),
        (1024, "4/5", "f168e07945e308ae"),
        (4096, "1/2", "f60056cd23631aed"),
        (4096, "2/3", "a742b86d957b9c90"),
        (4096, "4/5", "4aa9b68947b9aa41"),
    ],
)
def test_ar4ja_parity(size, rate, parity):
    word = Ldpc("AR4JA", data_bits=size, rate=rate).encode(counting(size))
    assert np.packbits(word[size : size + 64]).tobytes().hex() == parity


def test_c2_is_regular_with_the_standards_sizes():
    matrix = ccsds.c2()
    assert (matrix.checks, {*np.diff(matrix.starts)}, {*np.bincount(matrix.columns)}) == (1022, {32}, {4})
    assert (Ldpc("C2").length, Ldpc("C2").size) == (8160, 7136)


@pytest.mark.parametrize("count", [1, 9])
@pytest.mark.parametrize("layer", WORKING_POINTS, ids=lambda layer: layer.label)
def test_words_are_corrected_at_any_scale_and_noise_gives_none(layer, count, rng, awgn):
    data = rng.integers(2, size=(count, layer.size), dtype=np.uint8)
    soft = awgn([layer.encode(row) for row in data], WORKING_POINTS[layer] + 10 * np.log10(layer.size / layer.length))
    noise = rng.normal(size=(count, layer.length)).astype(np.float32)
    found = layer.undo([Packet(row * np.float32(40), extent="known") for row in (*soft, *noise)])
    assert [packet.bits.tolist() for packet in found] == data.tolist()


def test_turbo_words_without_a_marker_are_found_from_any_start(rng, awgn):
    data = rng.integers(2, size=(4, 1784), dtype=np.uint8)
    link = analyze_bits(-awgn(turbo.encode(data, "1/3").ravel()[1234:], -2))
    assert [frame.data for frame in link.frames] == [np.packbits(row).tobytes() for row in data[1:]]


def test_a_users_matrix_gives_hammings_words_and_a_wrong_one_its_line(tmp_path):
    (tmp_path / "h.alist").write_text(HAMMING_ALIST)
    assert Ldpc(alist=str(tmp_path / "h.alist")).encode(np.array([1, 0, 1, 1], np.uint8)).tolist()[4:] == [0, 1, 0]
    (tmp_path / "h.alist").write_text(HAMMING_ALIST.replace("1 2 3\n", "1 2 9\n"))
    layers = '[[layer]]\ntype = "sync word"\nword = "1acffc1d"\n[[layer]]\ntype = "LDPC code"\nalist = "h.alist"\n'
    (tmp_path / "p.toml").write_text(f"format_version = 1\n{layers}")
    with pytest.raises(InputError, match=r"line 7.*must agree with its weights"):
        analyze_bits(np.ones(100), tmp_path / "p.toml")
