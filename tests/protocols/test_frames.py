"""The transmitters here are written from the standards, and share no code with the search."""

import binascii
import json

import numpy as np
import pytest
import reedsolo

from blindrx import ConvolutionalCode, Signal, analyze, analyze_bits
from blindrx.protocols import search
from blindrx.report.verdicts import verdict
from blindrx.simulation.channel import white_noise
from blindrx.simulation.digital import Modulator

FLAG = [0, 1, 1, 1, 1, 1, 1, 0]
HEADER = bytes(c << 1 for c in b"CQ    ") + b"\xe0" + bytes(c << 1 for c in b"N0CALL") + b"\x63\x03\xf0"


def bits_of(data, order="big"):
    return np.unpackbits(np.frombuffer(bytes(data), np.uint8), bitorder=order)


def hdlc(data):
    # X.25's CRC is the reflection of the CCITT one that the standard library has.
    reflected = np.packbits(bits_of(data, "little")).tobytes()
    bits = "".join(
        map(str, [*bits_of(data, "little"), *bits_of((binascii.crc_hqx(reflected, 0xFFFF) ^ 0xFFFF).to_bytes(2))])
    )
    return np.array(FLAG * 3 + [int(bit) for bit in bits.replace("11111", "111110")] + FLAG, np.uint8)


def nrzi(bits):
    return np.cumsum(1 - bits) % 2


def g3ruh(bits):
    line = [0] * 17
    for bit in bits:
        line.append(bit ^ line[-12] ^ line[-17])
    return np.array(line)


def manchester(bits):
    return np.column_stack([bits, 1 - bits]).ravel()


def sequence(taps, length, count):
    register, result = [1] * length, []
    for _ in range(count):
        result.append(register[0])
        register = [*register[1:], sum(register[tap] for tap in taps) % 2]
    return np.array(result, np.uint8)


def dual_basis():
    """From its definition: coordinate k of z is the trace of z times alpha^(117k)."""
    powers = [1]
    for _ in range(254):
        powers.append(powers[-1] << 1 ^ (0x187 if powers[-1] & 128 else 0))

    def trace(exponent):
        return np.bitwise_xor.reduce([powers[(exponent << i) % 255] for i in range(8)])

    table = np.zeros(256, np.uint8)
    table[powers] = [sum(trace(n + 117 * k) << (7 - k) for k in range(8)) for n in range(255)]
    return table


def ccsds(data, depth, dual, randomised=True):
    table = dual_basis() if dual else np.arange(256, dtype=np.uint8)
    codec = reedsolo.RSCodec(32, fcr=112, prim=0x187, generator=173)
    words = [list(codec.encode(bytes(np.argsort(table)[list(data[i::depth])].tolist()))) for i in range(depth)]
    block = bits_of(table[np.array(words).T.ravel()])
    return np.append(bits_of(bytes.fromhex("1ACFFC1D")), block ^ sequence((0, 3, 5, 7), 8, len(block)) * randomised)


def among_noise(parts, rng):
    return np.concatenate(
        [piece for part in parts for piece in (rng.integers(2, size=rng.integers(300, 900)), part, [0] * 4)]
    )


def frames_in(bits):
    return analyze_bits(1 - 2 * np.asarray(bits, np.float32), effort=0).frames


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ((), "HDLC"),
        ((nrzi,), "NRZI"),
        ((nrzi, g3ruh), "G3RUH"),
        ((nrzi, g3ruh, nrzi), "NRZI twice"),
        ((manchester,), "Manchester"),
    ],
)
@pytest.mark.parametrize("polarity", [0, 1])
def test_ax25_under_each_line_code(steps, named, polarity, rng):
    payloads = [HEADER + b"\xff\x7e\xc0" + rng.bytes(size) for size in (5, 200)]
    bits = among_noise(map(hdlc, payloads), rng)
    for step in steps:
        bits = step(bits)
    frames = frames_in(bits[1:] ^ polarity)
    assert [frame.data for frame in frames] == payloads
    assert (frames[0].addresses, named in frames[0].recipe) == ("N0CALL-1>CQ", True)


@pytest.mark.parametrize(
    ("size", "depth", "dual", "randomised"),
    [
        (223, 1, False, True),
        (223, 1, True, True),
        (114, 1, False, True),
        (20, 1, True, False),
        (400, 2, True, True),
        (1115, 5, True, True),
    ],
)
def test_reed_solomon_frames_of_any_layout_are_corrected(size, depth, dual, randomised, rng):
    payloads = [rng.bytes(size) for _ in range(3)]
    blocks = [ccsds(payload, depth, dual, randomised) for payload in payloads]
    for block in blocks:
        block[32 + rng.choice(len(block) - 32, 9, replace=False)] ^= 1
    frames = frames_in(np.cumsum(among_noise(blocks, rng)) % 2)
    assert [frame.data for frame in frames] == payloads
    assert ("dual" in frames[0].check) == dual


def telemetry(rng, size):
    return bytes(rng.integers(4, size=size - 20, dtype=np.uint8)) + rng.bytes(20)


def test_each_frame_keeps_its_own_length(rng):
    codec = reedsolo.RSCodec(32, fcr=112, prim=0x187, generator=173)
    ending_in_zero = next(data for data in iter(lambda: rng.bytes(114), None) if not codec.encode(data)[-1])
    payloads = [ending_in_zero, *(rng.bytes(size) for size in (114, 106, 114, 113, 114, 106))]
    frames = frames_in(among_noise([ccsds(payload, 1, False) for payload in payloads], rng))
    assert [frame.data for frame in frames] == payloads
    alone = frames_in(among_noise([ccsds(ending_in_zero, 1, False), []], rng))
    assert "146 symbols" in alone[0].doubts[0]


@pytest.mark.parametrize("size", [114, 223])
@pytest.mark.parametrize("header", [1, 10])
def test_a_header_outside_the_word_is_not_corrected_into_the_frame(size, header, rng):
    payloads, lead = [telemetry(rng, size) for _ in range(5)], bits_of(b"\x5a" * header)
    blocks = [np.insert(ccsds(payload, 1, False, False), 32, lead) for payload in payloads]
    assert [frame.data for frame in frames_in(among_noise(blocks, rng))] == payloads


@pytest.mark.parametrize("randomised", [False, True])
def test_the_randomiser_is_decided_from_all_frames(randomised, rng):
    payloads = [rng.bytes(223), bytes(223), *(telemetry(rng, 223) for _ in range(3))]
    frames = frames_in(among_noise([ccsds(payload, 1, True, randomised) for payload in payloads], rng))
    assert [(frame.data, frame.doubts) for frame in frames] == [(payload, ()) for payload in payloads]


def test_a_randomiser_that_cannot_be_known_is_said_and_not_called_sure(rng):
    link = analyze_bits(among_noise([ccsds(rng.bytes(223), 1, True) for _ in range(3)], rng))
    assert all("without the CCSDS randomiser" in frame.doubts[0] for frame in link.frames)
    said = verdict(Signal(0, 1, 0, 1, (), "BPSK", 1.0, **vars(link)), True, True)
    assert not any("frames" in sentence for sentence in said.sure)
    assert "3 of its frames" in said.ambiguous[0]


def test_a_marker_within_a_frame_gives_no_shifted_copy(rng):
    marker = np.packbits(bits_of(bytes.fromhex("1ACFFC1D")) ^ sequence((0, 3, 5, 7), 8, 32)).tobytes()
    payloads = [marker + telemetry(rng, 219), telemetry(rng, 223), telemetry(rng, 223)]
    assert [f.data for f in frames_in(among_noise([ccsds(data, 1, False) for data in payloads], rng))] == payloads


@pytest.mark.parametrize("word", ["1acffc1d", "b5e3097c"])
def test_fill_is_no_frame_and_does_not_hide_a_marker(word, rng):
    fill, period = sequence((0, 3, 5, 7), 8, 2700), 2872
    frames = [
        np.concatenate([bits_of(bytes.fromhex(word)), rng.integers(2, size=40), fill, rng.integers(2, size=100)])
        for _ in range(30)
    ]
    link = analyze_bits(np.concatenate(frames)[77:], effort=0)
    assert (link.frames, link.packets.period, len(link.packets.packets)) == ((), period, 29)


def test_unchecked_packets_come_whole_and_all_with_their_full_word(rng):
    word = bytes.fromhex("4f17c2d9e63b")
    packets = [word + rng.bytes(rng.integers(200, 400)) + b"\xff" for _ in range(300)]
    found = analyze_bits(bits_of(b"".join(b"\xaa" * 5 + packet for packet in packets)), effort=0).packets
    assert (int(found.sync_word, 2), found.period, found.packets) == (int.from_bytes(word), None, tuple(packets))


def test_a_frame_beyond_repair_is_not_returned(rng):
    block = ccsds(rng.bytes(223), 1, False)
    block[40::64] ^= 1
    assert frames_in(among_noise([block], rng)) == ()


def test_whitened_packets_with_a_length_byte(rng):
    def packet(data):
        crc = 0xFFFF
        for bit in bits_of(data):
            crc = (crc << 1 & 0xFFFF) ^ (0x8005 if crc >> 15 ^ bit else 0)
        whitening = np.packbits(sequence((0, 5), 9, 8 * len(data) + 16), bitorder="little")
        return bits_of(
            b"\xaa" * 6 + b"\xd3\x91" + bytes(np.frombuffer(data + int(crc).to_bytes(2), np.uint8) ^ whitening)
        )

    payloads = [b"\x14" + rng.bytes(20) for _ in range(5)]
    frames = frames_in(among_noise(map(packet, payloads), rng))
    assert ([frame.data for frame in frames], "PN9" in frames[0].recipe) == (payloads, True)


def test_unknown_framing_gives_aligned_packets_that_are_not_frames(rng):
    packets = [b"\x55" * 8 + bytes.fromhex("930b51de") + rng.bytes(60) for _ in range(6)]
    link = analyze_bits(1 - 2.0 * bits_of(b"".join(packets))[3:])
    frames, found = link.frames, link.packets
    assert (frames, found.sync_word, found.period) == ((), f"{0x930B51DE:032b}", 8 * 72)
    assert found.preamble_bits in range(61, 68)
    assert found.packets == tuple(packet[8:] for packet in packets)


def test_random_bits_yield_nothing(rng):
    link = analyze_bits(rng.normal(size=3_000_000).astype(np.float32))
    assert (link.frames, link.packets, link.protocol, link.layers) == ((), None, None, ())


def test_one_short_frame_without_call_signs_is_put_down_to_chance(rng):
    assert frames_in(np.append(rng.integers(2, size=200_000), hdlc(rng.bytes(6))[16:])) == ()


def test_frames_across_blocks_are_found_once(rng, monkeypatch):
    monkeypatch.setattr(search, "BLOCK_BITS", 3001)
    payloads = [HEADER + rng.bytes(100) for _ in range(20)]
    assert [frame.data for frame in frames_in(among_noise(map(hdlc, payloads), rng))] == payloads


def test_from_samples_through_a_code_to_timed_frames(rng):
    payloads = [rng.bytes(223) for _ in range(3)]
    data = np.concatenate(
        [rng.integers(2, size=500), *(ccsds(payload, 1, True) for payload in payloads), rng.integers(2, size=99)]
    )
    symbols = Modulator("BPSK").symbols(ConvolutionalCode.parse("171,~133").encode(data))
    samples = Modulator("BPSK").waveform(symbols, np.arange(0, len(symbols), 0.2))
    frames = analyze(samples + white_noise(len(samples), 3, rng), 5000).signals[0].frames
    assert [frame.data for frame in frames] == payloads
    assert [frame.time for frame in frames] == pytest.approx([2 * (532 + 2072 * i) / 1000 for i in range(3)], abs=0.02)


def test_the_code_command_writes_kiss(run, tmp_path, rng):
    nrzi(among_noise([hdlc(HEADER + b"\xc0hi")], rng)).astype(np.uint8).tofile(tmp_path / "a.u8")
    done = run("code", tmp_path / "a.u8", "--json", "--out", tmp_path / "out")
    assert [frame["data"] for frame in json.loads(done.stdout)["frames"]] == [(HEADER + b"\xc0hi").hex()]
    assert (tmp_path / "out" / "frames.kiss").read_bytes() == b"\xc0\x00" + HEADER + b"\xdb\xdchi\xc0"
    assert "N0CALL-1>CQ" in run("code", tmp_path / "a.u8").stdout
