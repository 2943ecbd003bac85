import numpy as np
import pytest

from blindrx import InputError, Listener, analyze
from blindrx.protocols.files import parse_protocol
from blindrx.protocols.known import protocols_called
from blindrx.protocols.protocol import Protocol
from blindrx.simulation.channel import shifted, white_noise
from blindrx.simulation.digital import Modulator
from blindrx.simulation.link import Link, bit_errors, simulate
from blindrx.simulation.pulses import usual_code

RATE = 48_000
UNLISTED = """format_version = 1
layer = [
    {type = "sync word", word = "5c27b1e4", preamble = "aaaaaaaaaaaa"},
    {type = "fixed length", bits = 400},
    {type = "CRC", width = 16, polynomial = 0x6b93, init = 0xffff},
]"""


def sent_in(protocol, rng, modulation="2FSK", **settings):
    protocol = protocols_called(protocol)[0] if isinstance(protocol, str) else protocol
    usual = {"data_bits": 500, "bursts": 8, "gap": 0.37, "esn0_db": 17}
    return simulate(Link(Modulator(modulation), protocol=protocol, **usual | settings), rng)


def heard(samples, size=10_007, rate=RATE, **options):
    """Each event, and how much had been pushed when it came."""
    listener, starts = Listener(rate, **options), range(0, len(samples), size)
    events = [(event, (at + size) / rate) for at in starts for event in listener.push(samples[at : at + size])]
    return events + [(event, len(samples) / rate) for event in listener.flush()]


def of_kind(kind, events):
    return [event for event, _ in events if event.event == kind]


def frames_of(sent):
    return [frame for burst in sent.frames for frame in burst]


@pytest.mark.parametrize("output", ["iq", "fm"])
def test_each_frame_comes_once_and_soon_whatever_the_blocks(output, rng):
    sent = sent_in("AX.25", rng, output=output)
    events = heard(sent.samples)
    assert [event.data for event in of_kind("frame", events)] == frames_of(sent)
    assert {(event.signal, event.protocol) for event in of_kind("frame", events)} == {(1, "AX.25")}
    for (event, known_by), (start, duration) in zip(
        [x for x in events if x[0].event == "frame"], sent.bursts, strict=True
    ):
        assert start < event.time < start + duration < known_by < start + duration + 2
    for size in (997, len(sent.samples)):
        assert [event for event, _ in heard(sent.samples, size)] == [event for event, _ in events]


@pytest.mark.parametrize(("name", "symbol_rate"), [("CCSDS", 9600), ("AX.25", 1200)])
def test_frames_that_lie_across_the_steps_of_an_unbroken_stream(name, symbol_rate, rng):
    sent = sent_in(name, rng, "BPSK", bursts=1, data_bits=3 * symbol_rate, symbol_rate=symbol_rate, offset_hz=3000)
    assert [event.data for event in of_kind("frame", heard(sent.samples))] == frames_of(sent)


def test_an_unlisted_protocol_is_learnt_from_its_first_bursts(rng):
    sent = sent_in(parse_protocol(UNLISTED, ""), rng, data_bits=384, bursts=14)
    events = heard(sent.samples)
    assert [event.data for event in of_kind("frame", events)] == frames_of(sent)
    assert "CRC-16 (polynomial 6b93)" in of_kind("signal", events)[-1].layers


def test_bursts_without_any_framing_come_whole(rng):
    sent = sent_in(None, rng, "BPSK", bursts=5, data_bits=900)
    packets = [np.unpackbits(np.frombuffer(one.data, np.uint8)) for one in of_kind("packet", heard(sent.samples))]
    assert [bit_errors(bits, data) for bits, data in zip(packets, sent.data, strict=True)] == [0] * 5


def test_a_sensors_row_comes_once_and_spoils_no_packet_that_is_sent_meanwhile(rng):
    common = {"sample_rate": 250e3, "bursts": 4, "esn0_db": 200}
    code = Protocol.of(None, (usual_code("pulse-width", 400),))
    sensor = sent_in(code, rng, "OOK", data_bits=36, symbol_rate=2500, repeats=6, offset_hz=-60e3, **common)
    radio = sent_in("CC1101", rng, symbol_rate=9600, offset_hz=50e3, **common | {"bursts": 8, "gap": 0.29})
    samples = white_noise(900_000, 0.03, rng)
    for one in (sensor, radio):
        samples[: len(one.samples)] += one.samples
    events = heard(samples, rate=250e3)
    assert [event.data for event in of_kind("packet", events)] == [np.packbits(row).tobytes() for row in sensor.data]
    assert [event.data for event in of_kind("frame", events)] == frames_of(radio)
    assert [frame.data for one in analyze(samples, 250e3).signals for frame in one.frames] == frames_of(radio)


def test_a_carrier_is_announced_once_and_does_not_make_the_backlog_grow(rng):
    listener, events = Listener(8000), []
    for _ in range(60):
        events += listener.push(white_noise(8000, 1, rng) + shifted(np.ones(8000, np.complex64), 0.125))
    assert [(event.event, event.modulation) for event in events] == [("signal", "CW")]
    assert listener._backlog.stop - listener._backlog.start < 2 * 8000


def test_the_clock_runs_on_over_what_was_skipped(rng):
    sent, listener = sent_in("AX.25", rng, bursts=1), Listener(RATE, protocol="AX.25")
    events = listener.push(sent.samples) + listener.skip(100 * RATE) + listener.push(sent.samples) + listener.flush()
    first, second = (event.time for event in events if event.event == "frame")
    assert second - first == pytest.approx(100 + len(sent.samples) / RATE, abs=0.005)


def test_noise_silence_and_nan_give_nothing_and_wrong_blocks_an_error(rng):
    samples = np.concatenate([white_noise(3 * RATE, 1, rng), np.zeros(2 * RATE), np.full(2 * RATE, np.nan)])
    assert heard(samples) == []
    listener = Listener(RATE)
    assert listener.flush() + listener.push(samples[:0]) + listener.push(samples[:1]) + listener.flush() == []
    for block, message in ((np.zeros(9), "all real or all complex"), (np.zeros((4, 3)), "shape"), (b"ab", "numbers")):
        with pytest.raises(InputError, match=message):
            listener.push(block)


@pytest.mark.parametrize("name", ["by701.wav", "aisat.wav", "ao73.wav"])
def test_real_recordings_give_the_frames_of_analyze(name, recordings):
    whole = analyze(recordings[0] / name)
    events = heard(whole.recording.read(0, whole.recording.length), rate=whole.sample_rate)
    assert [event.data for event in of_kind("frame", events)] == [frame.data for frame in whole.signals[0].frames]
