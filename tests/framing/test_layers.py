"""Each layer against published values."""

import anycrc
import numpy as np
import pytest

from blindrx.coding.interleaving import BlockInterleaver, ConvolutionalInterleaver
from blindrx.coding.layer import Packet, bits_of, signs
from blindrx.framing.checksums import Crc, Sum
from blindrx.framing.line_codes import ThreeOfSix
from blindrx.framing.markers import Markers
from blindrx.framing.scramblers import AdditiveScrambler
from blindrx.framing.sync_words import SyncWord

DIGITS = bits_of(b"123456789".hex())


def undone(layer, soft, extent="known"):
    return layer.undo([Packet(np.asarray(soft, np.float32), extent=extent)])


@pytest.mark.parametrize("name", [name for name, model in anycrc.models.items() if model.width <= 62])
def test_every_catalogued_crc_gives_its_check_value(name):
    layer, model = Crc(name), anycrc.models[name]
    sent = layer.encode(DIGITS)
    assert "".join(map(str, sent[72:])) == f"{model.check:0{model.width}b}"
    assert undone(layer, signs(sent))[0].bits.tolist() == DIGITS.tolist()
    sent[5] ^= 1
    assert undone(layer, signs(sent)) == []


@pytest.mark.parametrize(
    ("layer", "field"),
    [
        (Sum(), "dd"),
        (Sum("subtract"), "23"),
        (Sum("xor"), "31"),
        (Sum(width=16, byte_order="little"), "dd01"),
        (Sum(skip=8), "ac"),
        (Crc(width=16, polynomial=0x1021, init=0xFFFF, reflected=True, xorout=0xFFFF, byte_order="little"), "6e90"),
    ],
)
def test_checks_of_the_nine_digits(layer, field):
    sent = np.append(DIGITS, bits_of(field))
    assert layer.encode(DIGITS).tolist() == sent.tolist()
    assert undone(layer, signs(np.append(sent, bits_of("5a3c"))), "open")[0].bits.tolist() == DIGITS.tolist()


@pytest.mark.parametrize(
    ("name", "start"),
    {
        "CCSDS": "ff480ec0",
        "CCSDS long": "1c71b91b",
        "PN9": "ffe11d9a",
        "PN9-Semtech": "ff87b859",
        "PN9-Si": "87b859b7",
        "Mobitex": "ff83df17",
        "Aero": "131bc425",
    }.items(),
)
def test_named_sequences_begin_as_published(name, start):
    assert AdditiveScrambler(name).encode(np.zeros(32, np.uint8)).tolist() == bits_of(start).tolist()


@pytest.mark.parametrize(
    ("layer", "place"),
    [
        (BlockInterleaver(65, 80), lambda i: 80 * (i % 65) + i // 65),
        (BlockInterleaver(64, 78, column_step=27), lambda i: 78 * (27 * (i % 64) % 64) + i // 64),
        (BlockInterleaver(4, 4, 2, backwards=True), lambda i: 2 * (4 * (3 - i // 2 % 4) + 3 - i // 8) + i % 2),
    ],
    ids=["AO-40", "Aero", "CC1101"],
)
def test_block_interleavers_follow_their_formulas(layer, place):
    index = np.arange(layer.rows * layer.columns * layer.unit)
    assert undone(layer, index)[0].soft.tolist() == place(index).tolist()


def test_a_convolutional_interleaver_follows_its_formula(rng):
    bits, index = rng.integers(2, size=600, dtype=np.uint8), np.arange(600)
    sent = (layer := ConvolutionalInterleaver(6, 5)).encode(bits)
    assert sent[index + 30 * (index % 6)].tolist() == bits.tolist()
    assert undone(layer, signs(sent))[0].bits[:600].tolist() == bits.tolist()


def test_three_of_six_mends_a_weak_error():
    soft = signs(bits_of("010110 101001".replace(" ", ""), 2))
    soft[3] *= -0.2
    assert undone(ThreeOfSix(), soft)[0].bits.tolist() == bits_of("0f").tolist()


def test_a_sync_word_survives_more_weak_errors_than_strong_ones(rng):
    layer, soft = SyncWord("1acffc1d"), rng.normal(size=3000).astype(np.float32)
    for size, found in ((0.2, True), (1, False)):
        soft[1000:1032] = -signs(layer.pattern)
        soft[1000:1030:5] *= -size
        assert ((1000, True) in [(p.origin, p.inverted) for p in undone(layer, soft, "stream")]) == found


@pytest.mark.parametrize("turn", [1, 1j, -1, -1j])
@pytest.mark.parametrize("mirrored", [False, True])
def test_markers_show_which_way_round_i_and_q_are(turn, mirrored, rng):
    layer, bits = Markers("27", 80), rng.integers(2, size=72 * 200, dtype=np.uint8)
    symbols = signs(layer.encode(bits)).view(np.complex64)[17:] * np.complex64(turn)
    received = undone(layer, (symbols.conj() if mirrored else symbols).view(np.float32), "stream")[0]
    assert bits[200:-200].tobytes() in received.bits.tobytes()
