"""The table as a whole. That its rows match real transmitters is tested in `test_real_recordings.py`."""

import json

import numpy as np
import pytest

from blindrx import InputError, analyze, analyze_bits
from blindrx.protocols import search
from blindrx.protocols.files import protocol_text
from blindrx.protocols.known import protocols_called, table
from blindrx.simulation.digital import Modulator
from blindrx.simulation.frames import transmit
from blindrx.simulation.link import Link, simulate

every_protocol = pytest.mark.parametrize("protocol", table(), ids=lambda protocol: protocol.name)


def among_noise(bits, rng):
    return np.concatenate([rng.integers(2, size=302), bits, rng.integers(2, size=300)])


def sent_in(name, rng, bits=4000):
    return transmit(protocols_called(name)[0], bits, rng)


@every_protocol
def test_each_row_is_recognised_and_its_saved_file_decodes_the_same(protocol, rng, awgn, tmp_path):
    sent = transmit(protocol, 4000, rng)
    soft = awgn(among_noise(sent.bits, rng), 11) * np.float32(1 if protocol.modulations else -37)
    kept = soft.copy()
    link = analyze_bits(soft)
    assert (link.protocol, tuple(frame.data for frame in link.frames)) == (protocol.name, sent.frames)
    assert protocol.source
    assert (soft == kept).all()
    json.dumps([layer.parameters for layer in link.layers])
    path = tmp_path / "saved.toml"
    path.write_text(protocol_text(link.protocol, [layer.layer for layer in link.layers], None, None, ()))
    again = analyze_bits(soft, path)
    assert (again.protocol, [frame.data for frame in again.frames]) == (protocol.name, list(sent.frames))
    assert again.payload_bits.tolist() == link.payload_bits.tolist()


@pytest.mark.parametrize("name", ["AX100", "Mobitex", "AO-40", "POCSAG", "AX5043", "CC1101", "M17"])
def test_the_size_of_blocks_changes_nothing(name, rng, awgn, monkeypatch):
    soft = awgn(among_noise(sent_in(name, rng, 12_000).bits, rng), 11)
    whole = analyze_bits(soft, effort=0)
    monkeypatch.setattr(search, "BLOCK_BITS", 4099)
    pieces = analyze_bits(soft, effort=0)
    assert (pieces.frames, pieces.packets) == (whole.frames, whole.packets)
    assert whole.protocol


def test_noise_text_and_idle_bits_give_nothing(rng, awgn):
    text = np.unpackbits(np.frombuffer(str(rng.normal(size=900).round(3).tolist()).encode(), np.uint8))
    idle = [np.resize(pattern, 9000) for pattern in ([0], [0, 1], [0, 1, 1, 1, 1, 1, 1, 0], [0, 0, 1, 1])]
    for bits in [text, *idle, *rng.integers(2, size=(150, 20_000))]:
        assert search.find_matches(awgn(bits, 9), [protocol.behind_code for protocol in table()], False) == []


@pytest.mark.parametrize("values", [[], [1.0], [0.0] * 500, [np.nan] * 500, [np.inf, -np.inf, 3e38, 1e-44] * 200])
@pytest.mark.parametrize("protocol", [None, "CCSDS", "CC1101", "Meteor", "DMR"])
def test_odd_input_gives_nothing(values, protocol):
    link = analyze_bits(np.array(values, np.float32), protocol)
    assert (link.frames, link.protocol, len(link.payload_bits)) == ((), None, len(values))


def test_hundreds_of_packets_with_any_sync_word_all_come_back(rng, awgn):
    sent = sent_in("CC1101", rng, 600_000)
    assert tuple(frame.data for frame in analyze_bits(awgn(sent.bits, 13)).frames) == sent.frames


def test_two_protocols_in_one_stream_and_a_damaged_packet(rng, awgn):
    first, second = sent_in("AX100", rng), sent_in("AX.25", rng, 1000)
    bits = first.bits.copy()
    bits[200:700] = rng.integers(2, size=500)
    link = analyze_bits(awgn(among_noise(np.append(bits, second.bits), rng), 12))
    assert [frame.data for frame in link.frames] == [*first.frames[1:], *second.frames]
    assert (link.protocol, link.frames[-1].protocol) == ("AX100 ASM+Golay", "AX.25")
    assert (link.packets.positions, link.packets.packets[0][:4].hex()) == ((302 + 32,), "930b51de")


def test_a_name_is_all_that_is_tried_and_none_switches_the_table_off(rng, awgn):
    soft = awgn(sent_in("AX100", rng).bits, 12)
    assert analyze_bits(soft, "ax100").frames
    assert analyze_bits(soft, "Mobitex").notes == ("Nothing fits the protocol Mobitex.",)
    link = analyze_bits(soft, "none")
    assert (link.protocol, {frame.protocol for frame in link.frames}) == (None, {None})
    assert f"{0x930B51DE:032b}" in link.packets.sync_word
    with pytest.raises(InputError, match="blindrx protocols"):
        analyze_bits(soft, "AX1000")


def test_payload_bits_keep_the_sync_word_and_checksum(rng, awgn):
    sent = sent_in("Geoscan", rng, 1000)
    payload = np.packbits(analyze_bits(awgn(sent.bits, 12)).payload_bits).reshape(2, 70)
    assert [row[:68].tobytes() for row in payload] == [bytes.fromhex("930b51de") + frame for frame in sent.frames]


@pytest.mark.parametrize(
    ("name", "modulation"), [("P25", "4FSK"), ("P25", "pi/4-DQPSK"), ("DMR", "4FSK"), ("M17", "4FSK")]
)
@pytest.mark.parametrize("mirrored", [False, True])
def test_dibits_come_in_the_standards_order(name, modulation, mirrored, rng):
    modulator = Modulator(modulation, "rrc", 0.3, 0.27)
    sent = simulate(Link(modulator, data_bits=8000, esn0_db=28, protocol=protocols_called(name)[0]), rng)
    signal = analyze(sent.samples.conj() if mirrored else sent.samples, 48_000).signals[0]
    assert signal.protocol == name
    assert sent.data[0, 1000:1400].tobytes() in signal.payload_bits.tobytes()
    assert any("DSD-FME" in note for note in signal.notes)


def test_each_burst_of_uncoded_qpsk_gets_its_own_rotation(rng):
    sent = simulate(
        Link(Modulator("QPSK"), data_bits=1500, bursts=8, esn0_db=16, protocol=protocols_called("AX100")[0]), rng
    )
    frames = analyze(sent.samples, 48_000).signals[0].frames
    assert [frame.data for frame in frames] == [frame for burst in sent.frames for frame in burst]
