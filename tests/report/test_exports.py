"""What is exported works as printed, in the programs that it is for, and is the right way up where that is known."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import anycrc
import numpy as np
import pytest

import blindrx
from blindrx import ConvolutionalCode, analyze
from blindrx.coding.convolutional import notation
from blindrx.coding.convolutional.alignment import aligned_bits
from blindrx.simulation.channel import white_noise
from blindrx.simulation.digital import Modulator
from blindrx.simulation.link import bit_errors

CCSDS = ConvolutionalCode.parse("171,~133")


@pytest.fixture(scope="module")
def gnuradio():
    """GNU Radio's decoder. It is installed for the system's Python, not for ours."""
    python = "/usr/bin/python3"
    if (
        not shutil.which(python)
        or subprocess.run([python, "-c", "import gnuradio.fec"], capture_output=True).returncode
    ):
        pytest.skip("GNU Radio is not installed")

    def decode(line, source):
        script, target = Path(__file__).parents[1] / "peers" / "gnuradio_decode.py", source.with_suffix(".out")
        done = subprocess.run([python, script, line, source, target], capture_output=True, timeout=60)
        return None if done.returncode else np.fromfile(target, np.uint8)

    return decode


def holds(bits, wanted):
    """Exactly, and the same way up."""
    return np.asarray(wanted, np.uint8).tobytes() in np.asarray(bits, np.uint8).tobytes()


def bursts_of(channel_bits, signs, rng):
    parts = []
    for bits, sign in zip(channel_bits, signs, strict=True):
        symbols = Modulator("BPSK").symbols(bits)
        parts += [
            np.zeros(rng.integers(3000, 4000)),
            sign * Modulator("BPSK").waveform(symbols, np.arange(-40, 8 * len(bits) + 40) / 8),
        ]
    samples = np.concatenate([*parts, np.zeros(3000)])
    return (samples + white_noise(len(samples), 0.3, rng)).astype(np.complex64)


@pytest.mark.parametrize(
    ("text", "differential"),
    [("171,~133", False), ("133,171:111001", False), ("171,133:1101", False), ("135,147", False), ("171,133", True)],
)
def test_gnu_radio_decodes_every_burst_of_the_export(text, differential, gnuradio, run, rng, tmp_path):
    data = rng.integers(2, size=(4, 701))
    coded = ConvolutionalCode.parse(text).encode(data)
    bursts_of(np.bitwise_xor.accumulate(coded, axis=1) if differential else coded, [1, -1, -1, 1], rng).tofile(
        tmp_path / "a.cf32"
    )
    (found,) = json.loads(run("analyze", tmp_path / "a.cf32", "--json", "--out", tmp_path / "out").stdout)["signals"]
    assert found["code"]["notation"]["gnu_radio_obstacle"] is None
    theirs = gnuradio(found["code"]["notation"]["gnu_radio"], tmp_path / "out" / "signal-1.aligned.f32")
    ours = np.fromfile(tmp_path / "out" / "signal-1.data.u8", np.uint8)
    for burst in data[:, 10:-10]:
        assert bit_errors(theirs, burst) == 0
        assert holds(theirs, burst) == holds(ours, burst)


@pytest.mark.parametrize("text", ["23,35", "133,171,165", "561,753", "171,132", "71,133", "171,~133"])
def test_an_obstacle_is_named_exactly_when_gnu_radio_fails(text, gnuradio, rng, awgn, tmp_path):
    code, data = ConvolutionalCode.parse(text), rng.integers(2, size=9000)
    (-awgn(code.encode(data), 6)).tofile(tmp_path / "a.f32")
    bits = gnuradio(notation.gnu_radio(code), tmp_path / "a.f32")
    assert (bits is not None and holds(bits, data[20:8000])) == (notation.gnu_radio_obstacle(code) is None)


def test_the_matlab_line_encodes_as_we_do_in_octave(rng):
    octave = ["octave", "--quiet", "--no-window-system", "--norc", "--eval"]
    if (
        not shutil.which("octave")
        or subprocess.run([*octave, "pkg load communications"], capture_output=True).returncode
    ):
        pytest.skip("Octave's communications package is not installed")
    codes = [ConvolutionalCode.parse(text) for text in ("171,~133", "~133,171", "33,~25,~37", "~31,27,~35,33")]
    data = rng.integers(2, size=40)
    script = "".join(f"{notation.matlab(code)} disp(char(48 + convenc({data.tolist()}, trellis)));" for code in codes)
    lines = subprocess.run([*octave, f"pkg load communications; {script}"], capture_output=True, text=True).stdout
    assert lines.split() == ["".join(map(str, code.encode(data))) for code in codes]


def packet(rng):
    """As Texas Instruments' radios send it, then filler."""
    body = b"\x28" + rng.bytes(40)
    whole = b"\xaa" * 6 + b"\xd3\x91" + body + anycrc.Model("CRC16-CMS").calc(body).to_bytes(2) + rng.bytes(20)
    return np.unpackbits(np.frombuffer(whole, np.uint8))


@pytest.mark.parametrize("code", [CCSDS, None], ids=["coded", "uncoded"])
def test_a_checked_frame_sets_each_burst_upright(code, rng):
    packets = [packet(rng) for _ in range(6)]
    samples = bursts_of([code.encode(p) if code else p for p in packets], [1, -1, -1, 1, -1, 1], rng)
    for sign in (1, -1):
        (found,) = analyze(sign * samples, 48_000).signals
        assert len(found.frames) == 6
        assert all(holds(found.decoded_bits if code else found.soft_bits < 0, p[8:-8]) for p in packets)
        assert not any("may be" in note for note in found.notes)
        assert not any("inverted" in frame.recipe for frame in found.frames)
        assert code is None or (found.code.code, found.code.ambiguities) == (CCSDS, ())


@pytest.mark.parametrize("text", ["171,~133", "171,133:110110", "~23,35"])
def test_the_data_follows_its_frames_across_a_phase_slip(text, run, rng, awgn, tmp_path):
    code, packets = ConvolutionalCode.parse(text), [packet(rng) for _ in range(8)]
    soft = -awgn(code.encode(np.concatenate(packets)), 8)
    soft[len(soft) // 2 - 100 :] *= -1
    soft.tofile(tmp_path / "a.f32")
    document = json.loads(run("code", tmp_path / "a.f32", "--json", "--out", tmp_path / "out").stdout)
    data = np.fromfile(tmp_path / "out" / "data.u8", np.uint8)
    assert all(holds(data, p[48:400]) for p in packets)
    assert document["code"]["ambiguities"] == []
    named = ConvolutionalCode(code.generators, code.puncturing, inverted=document["code"]["inverted"])
    again = named.decode(-np.fromfile(tmp_path / "out" / "aligned.f32", np.float32), offset=0)
    assert all(holds(again, p[64:400]) for p in packets)


def test_without_a_frame_the_caveat_stays(rng):
    (found,) = analyze(bursts_of([CCSDS.encode(rng.integers(2, size=900))], [1], rng), 48_000).signals
    assert sum("may be inverted" in note for note in found.notes) == 2


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("BLINDRX_FUZZ_SEEDS", "0:40").split(":"))))
def test_spans_and_the_export_agree_with_the_data_whatever_befell_the_stream(seed):
    rng = np.random.default_rng(seed)
    code = ConvolutionalCode.parse(rng.choice(["171,~133", "7,5", "133,171:111001", "33,25,37", "23,35:1011"]))
    parts = []
    for _ in range(rng.integers(1, 12)):
        filler = rng.integers(2, size=rng.choice([0, 0, 1, 7, 90, 2500]))
        parts += [filler, code.encode(packet(rng)[: rng.choice([60, 567, 568])]) ^ (rng.random() < 0.3)]
    soft = (1 - 2.0 * np.concatenate(parts) + rng.normal(0, 0.25, sum(map(len, parts)))).astype(np.float32)
    soft[rng.integers(len(soft), size=3)] = [np.nan, 0, np.inf]
    link = blindrx.analyze_bits(soft, effort=0)
    if match := link.code:
        soft = link.soft_bits
        assert [span.data_start for span in match.spans] == [0, *(span.data_stop for span in match.spans[:-1])]
        assert (len(match.decoded_bits), len(match.corrected_bits)) == (match.spans[-1].data_stop, len(soft))
        again = match.code.decode(-aligned_bits(match, soft), offset=0)
        for frame in link.frames:
            assert holds(match.decoded_bits, bits := np.unpackbits(np.frombuffer(frame.data, np.uint8)))
            assert holds(again, bits)
