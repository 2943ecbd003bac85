from itertools import product

import numpy as np
import pytest

from blindrx import ConvolutionalCode, MatrixCode
from blindrx.coding.convolutional.likelihood import lane_gains, stream_gains
from blindrx.coding.reliability import likeliest_esn0_db, unit_power


@pytest.mark.parametrize(
    "code",
    [*map(ConvolutionalCode.parse, ["7,5", "15,~17,13", "23,35:1110"]), MatrixCode.parse("3,1,3; 1,2,2")],
    ids=str,
)
def test_gain_equals_the_mean_over_all_code_words(code, rng):
    trellis = code.trellis
    lead, periods = -(-(code.constraint_length - 1) // trellis.period_steps), 4
    messages = np.array(list(product((0, 1), repeat=(lead + periods) * trellis.period_inputs)))
    words = code.encode(messages)[:, lead * trellis.period :]
    t = rng.uniform(-0.9, 0.9, words.shape[1])
    expected = np.log(np.prod(1 + t * (1 - 2.0 * words), axis=1).mean())
    assert lane_gains(trellis, t, np.array([0]), np.array([0]), 1).sum() == pytest.approx(expected, abs=1e-4)


def test_a_clean_stream_gains_its_redundancy(rng):
    code = ConvolutionalCode.parse("171,133:110110")
    t = 0.9999 * (1 - 2.0 * code.encode(rng.integers(2, size=30_000)))[3:]
    gains = stream_gains(code.trellis, t, np.arange(4), np.zeros(4, int)).sum(axis=1)
    assert gains[3] == pytest.approx(len(t) / 4 * np.log(2), rel=0.005)
    assert (gains[:3] < 0).all()


@pytest.mark.parametrize("esn0_db", [-2, 3, 12])
def test_snr_is_read_from_magnitudes_at_any_scale(esn0_db, rng, awgn):
    soft = awgn(rng.integers(2, size=(1, 50_000)), esn0_db) * np.float32(1e30)
    assert likeliest_esn0_db(unit_power(soft))[0] == esn0_db
