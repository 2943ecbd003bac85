"""Packets that follow each other without a tail."""

import numpy as np
import pytest

from blindrx import ConvolutionalCode, identify_code
from blindrx.simulation.link import bit_errors

K7 = ConvolutionalCode.parse("171,133")


def encoded(code, packet, termination):
    """By the definition: each output is a convolution, which is circular if the packet bites its tail."""
    length, outputs = code.constraint_length, []
    before = packet[1 - length :] if termination == "tail-biting" else np.zeros(length - 1, int)
    for generator in code.generators:
        taps = [int(bit) for bit in f"{generator:0{length}b}"]
        outputs.append(np.convolve(np.append(before, packet), taps, "valid") % 2)
    serial = np.column_stack(outputs).ravel()
    return serial[np.resize(code.trellis.keep, len(serial))]


@pytest.mark.parametrize("termination", ["tail-biting", "restarted"])
@pytest.mark.parametrize("text", ["171,133", "133,171,165", "23,35", "133,171:111001", "247,371"])
@pytest.mark.parametrize("polarity", [1, -1])
def test_packets_of_one_length_decode_without_an_error(text, termination, polarity, rng, awgn):
    code, packets = ConvolutionalCode.parse(text), rng.integers(2, size=(30, 102))
    match = identify_code(polarity * awgn(np.concatenate([encoded(code, p, termination) for p in packets]), 8))
    assert (match.generators, match.termination) == (code.generators, termination)
    assert (len(match.decoded_bits), bit_errors(match.decoded_bits, packets.ravel())) == (packets.size, 0)
    assert [span.data_start for span in match.spans] == list(range(0, packets.size, 102))


@pytest.mark.parametrize("termination", ["tail-biting", "restarted"])
def test_packets_of_any_number_of_bytes(termination, rng, awgn):
    packets = [rng.integers(2, size=8 * rng.integers(6, 40)) for _ in range(40)]
    match = identify_code(awgn(np.concatenate([encoded(K7, p, termination) for p in packets]), 7))
    assert bit_errors(match.decoded_bits, np.concatenate(packets)) == 0


def test_tail_biting_keeps_the_codes_strength_in_a_weak_signal(rng, awgn):
    packets = rng.integers(2, size=(200, 100))
    match = identify_code(awgn(np.concatenate([encoded(K7, p, "tail-biting") for p in packets]), 1))
    # At an Eb/N0 of 4 dB this code has 2 errors in 10^5 bits. Decoded as one word, each join has about 2.
    assert bit_errors(match.decoded_bits, packets.ravel()) <= 5


def test_packets_that_each_restart_the_puncturing(rng, awgn):
    code, packets = ConvolutionalCode.parse("133,171:111001"), rng.integers(2, size=(30, 200))
    decoded = identify_code(awgn(np.concatenate([encoded(code, p, "restarted") for p in packets]), 11)).decoded_bits
    assert sum(bit_errors(decoded, packet) == 0 for packet in packets) >= 28
    # At rate 3/4, a few of the next packet's bits fit this one's word by chance.
    assert len(decoded) < packets.size + 20 * len(packets)


def test_joins_are_followed_from_one_block_of_a_long_stream_to_the_next(rng, awgn):
    packets = rng.integers(2, size=(3000, 200))
    match = identify_code(awgn(K7.encode(packets).ravel(), 9))
    assert np.array_equal(match.decoded_bits, packets.ravel())
    assert np.array_equal(match.as_systematic(0).decoded_bits, K7.encode(packets).ravel()[::2])


@pytest.mark.parametrize("idle", [0, 0.7])
@pytest.mark.parametrize("regular", [False, True])
def test_bursts_of_errors_are_corrected_and_not_taken_for_joins(idle, regular, rng, awgn):
    data = rng.integers(2, size=6000) * np.repeat(rng.random(60) >= idle, 100)
    soft = awgn(K7.encode(data), 9)
    for start in np.arange(100, 11_900, 400) + (0 if regular else rng.integers(300, size=30)):
        soft[start : start + 2] *= -1
    match = identify_code(soft)
    assert (match.termination, bit_errors(match.decoded_bits, data)) == (None, 0)
