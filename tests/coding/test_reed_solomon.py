"""Against reedsolo."""

import numpy as np
import pytest
import reedsolo

from blindrx.coding.layer import Packet, signs
from blindrx.coding.reed_solomon.codec import Codec
from blindrx.coding.reed_solomon.layer import ReedSolomon


def power_of_x(exponent, field):
    value = 1
    for _ in range(exponent):
        value = value << 1 ^ field * (value >> field.bit_length() - 2)
    return value


@pytest.mark.parametrize(
    ("field", "first", "step", "parity"),
    [
        (0x187, 112, 11, 32),
        (0x187, 120, 11, 16),
        (0x11D, 0, 1, 2),
        (0x11D, 1, 1, 3),
        (0x12B, 254, 7, 20),
        (0x43, 1, 1, 8),
        (0x13, 3, 2, 4),
    ],
)
def test_words_are_reedsolos_and_are_corrected_up_to_the_bound(field, first, step, parity, rng):
    ours, width = Codec(field, first, step, parity), field.bit_length() - 1
    theirs = reedsolo.RSCodec(parity, ours.longest, first, field, power_of_x(step, field), width)
    for _ in range(40):
        data = rng.integers(2**width, size=rng.integers(1, ours.longest - parity + 1), dtype=np.uint8)
        sent = ours.encode(data)
        assert sent.tobytes() == theirs.encode(data.tobytes())
        erasures = int(rng.integers(parity + 1))
        errors = (parity - erasures) // 2
        word, places = sent.copy(), rng.choice(len(sent), erasures + errors, replace=False)
        word[places] ^= rng.integers(1, 2**width, size=len(places), dtype=np.uint8)
        assert (ours.correct(word, places[:erasures]), word.tolist()) == (errors, sent.tolist())


def test_random_words_decode_as_often_as_the_evidence_says(rng):
    codec = Codec(0x11D, 0, 1, 4)
    share = np.mean([codec.correct(word) >= 0 for word in rng.integers(256, size=(20_000, 100), dtype=np.uint8)])
    assert share == pytest.approx(2 ** -codec.evidence(100, 2), rel=0.1)


def test_weak_bytes_are_erased_to_correct_more_than_half_the_parity(rng):
    layer, data = ReedSolomon(32), rng.integers(2, size=800, dtype=np.uint8)
    soft = signs(layer.encode(data))
    soft[8 * rng.choice(132, 20, replace=False)] *= -0.1
    assert layer.undo([Packet(soft, extent="known")])[0].bits.tolist() == data.tolist()
    assert layer.undo([Packet(np.sign(soft), extent="known")]) == []
