"""Layers that are in no table. The streams are made with komm, reedsolo and loops that follow the definitions."""

import komm
import numpy as np
import pytest
import reedsolo

from blindrx import analyze, analyze_bits
from blindrx.protocols.files import protocol_text
from blindrx.protocols.inference.fields import find_fields
from blindrx.simulation.link import bit_errors

HEAD = bytes.fromhex("aaaaaaaaaaaa 5c27b1e4")


def bits_of(data):
    return np.unpackbits(np.frombuffer(bytes(data), np.uint8))


def text(rng, lines=150):
    return bits_of("".join(f"{n},{rng.integers(1000)},{rng.normal():.3f},OK\n" for n in range(lines)).encode())


def convolved(data):
    taps = ([1, 1, 1, 1, 0, 0, 1], [1, 0, 1, 1, 0, 1, 1])
    return np.column_stack([np.convolve(data, one)[: len(data)] % 2 for one in taps]).ravel()


def fed_back(data, lags, state):
    sent = list(state)
    for bit in data:
        sent.append((int(bit) + sum(sent[-lag] for lag in lags)) % 2)
    return np.array(sent[len(state) :], np.uint8)


def crc(data, width, polynomial, register):
    for bit in bits_of(data).tolist():
        register = (register << 1 ^ polynomial * (register >> width - 1 ^ bit)) % 2**width
    return register.to_bytes(width // 8)


def packets(bodies, rng):
    gaps = (rng.integers(2, size=rng.integers(60, 300)) for _ in bodies)
    return np.concatenate(
        [part for body, gap in zip(bodies, gaps, strict=True) for part in (bits_of(HEAD + body), gap)]
    )


def assert_undone(soft, data, kinds, tmp_path):
    """Blind, and then by the saved file."""
    link, middle = analyze_bits(soft, "none"), data[len(data) // 4 : -len(data) // 4]
    assert [layer.kind for layer in link.layers][: len(kinds)] == kinds
    path = tmp_path / "saved.toml"
    path.write_text(protocol_text(None, [layer.layer for layer in link.layers[: len(kinds)]], None, None, ()))
    assert [bit_errors(one.payload_bits, middle) for one in (link, analyze_bits(soft, path))] == [0, 0]
    return link


@pytest.mark.parametrize(("rows", "columns"), [(8, 6), (20, 36), (65, 80)])
def test_block_interleavers(rows, columns, rng, awgn, tmp_path):
    data = rng.integers(2, size=rows * columns * (8000 // (rows * columns) + 2))
    sent = convolved(data).reshape(-1, rows, columns).transpose(0, 2, 1).ravel()
    link = assert_undone(awgn(sent[37:], 4), data, ["interleaver", "convolutional code"], tmp_path)
    assert (link.layers[0].parameters["rows"], link.layers[0].parameters["columns"]) == (rows, columns)


def test_a_convolutional_interleaver(rng, awgn, tmp_path):
    data = rng.integers(2, size=12_000)
    coded, places = convolved(data), np.arange(24_000)
    sent = rng.integers(2, size=25_000)
    sent[places + 12 * 5 * (places % 12)] = coded
    assert_undone(awgn(sent[901:24_000], 4), data, ["interleaver", "convolutional code"], tmp_path)


@pytest.mark.parametrize("lags", [(18, 23), (1, 3, 4, 13)])
@pytest.mark.parametrize("is_additive", [False, True])
def test_scramblers_on_text(lags, is_additive, rng, awgn, tmp_path):
    data, state = text(rng, 250), rng.integers(2, size=23).tolist()
    sent = data ^ fed_back(0 * data, lags, state) if is_additive else fed_back(data, lags, state)
    link = assert_undone(awgn(sent, 13), data, ["scrambler"], tmp_path)
    assert sorted(link.layers[0].parameters["lags"]) == list(lags)


def test_a_scrambler_that_hides_the_code(rng, awgn, tmp_path):
    data = rng.integers(2, size=10_000)
    sent = convolved(data) ^ fed_back(np.zeros(20_000), (14, 15), [1] * 15)
    assert_undone(awgn(sent, 6), data, ["scrambler", "convolutional code"], tmp_path)


@pytest.mark.parametrize(
    ("generator", "length", "name"), [(0o23, 15, "Hamming"), (0o5343, 23, "Golay"), (0o3551, 31, "BCH")]
)
def test_block_codes_are_named_and_correct_errors(generator, length, name, rng, awgn, tmp_path):
    code = komm.CyclicCode(length, generator_polynomial=generator)
    data = rng.integers(2, size=(600, code.dimension))
    # komm puts the lowest power first.
    sent = code.encode(data[:, ::-1])[:, ::-1].ravel()
    assert name in assert_undone(awgn(sent[5:], 6.5), data.ravel(), ["block code"], tmp_path).layers[0].description


@pytest.mark.parametrize(("width", "polynomial"), [(8, 0x8D), (16, 0x6B93), (32, 0x5A3C96E1)])
def test_a_crc_that_is_in_no_catalogue_and_the_fields_before_it(width, polynomial, rng, awgn):
    frames = [bytes([count, 0x42]) + rng.bytes(18) for count in range(250, 256)]
    frames += [bytes([count, 0x42]) + rng.bytes(18) for count in range(6)]
    link = analyze_bits(
        awgn(packets([one + crc(one, width, polynomial, 2**width - 1) for one in frames], rng), 12), "none"
    )
    assert [frame.data[-20:] for frame in link.frames] == frames
    assert link.layers[-1].parameters["polynomial"] == polynomial
    assert [field.kind for field in link.fields][-3:] == ["counter", "fixed", "check"]


def test_frames_are_in_doubt_where_the_crc_has_constants_of_its_own(rng, awgn):
    """Inverting or whitening the bytes only changes those constants."""
    bodies = [one + crc(one, 16, 0x6B93, 0x5B) for one in (rng.bytes(20) for _ in range(8))]
    frames = analyze_bits(awgn(packets(bodies, rng), 12), "none").frames
    assert [bool(frame.doubts) for frame in frames] == [True] * 8


def test_too_few_packets_give_advice_and_no_frame(rng, awgn):
    bodies = [one + crc(one, 16, 0x6B93, 0) for one in (rng.bytes(30), rng.bytes(30))]
    link = analyze_bits(awgn(packets(bodies, rng), 12), "none")
    assert (link.frames, "more different packet" in link.advice[0]) == ((), True)


def test_reed_solomon_in_an_unusual_field(rng, awgn):
    codec, frames = reedsolo.RSCodec(12, fcr=3, prim=0x12B), [rng.bytes(50) for _ in range(5)]
    link = analyze_bits(awgn(packets([bytes(codec.encode(frame)) for frame in frames], rng), 8), "none")
    assert [frame.data for frame in link.frames] == frames
    assert (link.layers[-1].parameters["field"], link.layers[-1].parameters["parity"]) == (0x12B, 12)


def test_a_length_field_and_a_counter_of_two_bytes(rng):
    sizes = rng.integers(5, 30, 12).tolist()
    found = find_fields([bytes([n]) + (250 + i).to_bytes(2) + rng.bytes(n) for i, n in enumerate(sizes)], None, True)
    assert [(field.kind, field.start, field.size) for field in found] == [("length", 0, 1), ("counter", 1, 2)]


def test_plain_data_has_no_layer(rng, awgn):
    counters = bits_of((np.arange(1500) * 3).astype(">u2").tobytes())
    sparse = bits_of((rng.integers(256, size=3000) * (rng.random(3000) < 0.2)).astype(np.uint8))
    unchecked = packets([rng.bytes(30) for _ in range(20)], rng)
    for bits in (text(rng), counters, sparse, unchecked, rng.integers(2, size=30_000)):
        link = analyze_bits(awgn(bits, 10), "none")
        assert ({layer.kind for layer in link.layers} - {"sync word"}, link.frames) == (set(), ())


@pytest.mark.parametrize("name", ["ao73.wav", "1kuns_pf.wav", "by701.wav"])
def test_real_frames_without_the_table(name, recordings):
    known, inferred = (analyze(recordings[0] / name, protocol=one).signals[0] for one in (None, "none"))
    assert inferred.protocol is None
    assert any(frame.data[1:-2] in other.data for frame in known.frames for other in inferred.frames)
