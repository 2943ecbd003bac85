"""Against komm's codes and exhaustive search."""

from itertools import combinations

import komm
import numpy as np
import pytest

from blindrx.coding.block import BlockCode
from blindrx.coding.layer import Packet, bits_of, signs, unpacked


def decoded(code, soft):
    return code.undo([Packet(np.asarray(soft, np.float32).ravel(), extent="known")])[0]


def test_pocsag_sync_and_idle_words_are_code_words():
    code = BlockCode(21, 0o3551, extended=True)
    for word in map(bits_of, ("7cd215d8", "7a89c197")):
        assert code.encode(word[:21]).tolist() == word.tolist()


@pytest.mark.parametrize(("mu", "delta"), [(3, 3), (4, 5), (4, 7), (5, 5), (6, 7), (7, 5)])
def test_bch_words_are_komms_and_their_errors_are_corrected(mu, delta, rng):
    theirs = komm.BCHCode(mu, delta)
    ours = BlockCode(theirs.dimension, int(theirs.generator_polynomial))
    data = rng.integers(2, size=(50, theirs.dimension), dtype=np.uint8)
    words = ours.encode(data.ravel()).reshape(50, -1)
    # komm writes the lowest power first.
    assert not (words[:, ::-1] @ theirs.check_matrix.T % 2).any()
    for word in words:
        word[rng.choice(len(word), delta // 2, replace=False)] ^= 1
    assert decoded(ours, signs(words)).bits.tolist() == data.ravel().tolist()


def test_golay_has_its_weights_and_corrects_any_three_errors():
    code = BlockCode(12, 0xC75, extended=True)
    words = code.encode(unpacked(np.arange(4096), 12)).reshape(-1, 24)
    assert np.bincount(words.sum(axis=1))[::4].tolist() == [1, 0, 759, 2576, 759, 0, 1]
    received = np.tile(words[1234], (2024, 1))
    received[np.arange(2024)[:, None], list(combinations(range(24), 3))] ^= 1
    assert (decoded(code, signs(received)).bits.reshape(-1, 12) == words[1234, :12]).all()


@pytest.mark.parametrize(
    "code", [BlockCode(12, 0xC75, extended=True, parity_first=True), BlockCode(8, masks=(0xEC, 0xD3, 0xBA, 0x75))]
)
def test_soft_decoding_finds_the_likeliest_word(code, rng, awgn):
    messages = unpacked(np.arange(2**code.data_bits), code.data_bits).reshape(-1, code.data_bits)
    words = code.encode(messages.ravel()).reshape(len(messages), -1)
    soft = awgn(words[rng.integers(len(words), size=500)], -1)
    likeliest = messages[(soft @ signs(words).T).argmax(axis=1)]
    assert (decoded(code, soft).bits.reshape(likeliest.shape) == likeliest).all(axis=1).mean() > 0.995


def test_random_words_seldom_have_evidence(rng):
    code = BlockCode(21, 0o3551, extended=True)
    evidence = np.array([decoded(code, rng.normal(size=32)).check_evidence for _ in range(2000)])
    assert all((evidence > bits).mean() <= 2**-bits for bits in (1, 3, 6))
