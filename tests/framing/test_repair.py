import numpy as np

from blindrx import analyze, analyze_bits
from blindrx.framing.repair import likely_errors
from blindrx.protocols.known import protocols_called
from blindrx.simulation.digital import Modulator
from blindrx.simulation.frames import transmit
from blindrx.simulation.link import Link, bit_errors, simulate


def test_the_weakest_bit_is_the_first_guess_and_clean_bits_give_none(rng):
    soft = rng.normal(1, 0.25, 500).clip(0.4).astype(np.float32)
    soft[[70, 300]] = 0.02, -0.06
    assert [*likely_errors(soft)][:2] == [(70,), (300,)]
    assert [*likely_errors(np.ones(500, np.float32))] == []


def test_a_frame_with_one_weak_error_is_repaired_and_says_so(rng, awgn):
    sent = transmit(protocols_called("AX.25")[0], 4000, rng)
    soft = awgn(sent.bits, 10)
    soft[analyze_bits(soft).frames[2].position + 200] *= -0.02
    frames = analyze_bits(soft).frames
    assert tuple(frame.data for frame in frames) == sent.frames
    assert sum(bool(frame.doubts) for frame in frames) == 1


def test_fsk_is_detected_better_than_single_symbols_can_be(rng):
    """Orthogonal tones, detected one symbol at a time without their phase, err with exp(-Es/N0 / 2) / 2."""
    sent = simulate(Link(Modulator("2FSK", index=0.8), data_bits=20_000, esn0_db=8), rng)
    errors = bit_errors(analyze(sent.samples, 48_000).signals[0].soft_bits < 0, sent.data[0])
    assert errors < 20_000 * np.exp(-(10**0.8) / 2) / 4
