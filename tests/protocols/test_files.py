"""Protocol files, as users save and edit them."""

import json

import numpy as np
import pytest

from blindrx import InputError, analyze_bits
from blindrx.protocols.files import LAYER_TYPES, parse_protocol, protocol_text, read_protocol
from blindrx.protocols.known import table
from blindrx.simulation.frames import transmit

SENSOR = """format_version = 1
name = "Sensor"

[[layer]]
type = "sync word"
word = "2dd4"
preamble = "aaaaaa"

[[layer]]
type = "fixed length"
bits = 80

[[layer]]
type = "CRC"
width = 8
polynomial = 0x31
"""


def test_a_file_of_version_1_decodes_one_packet(tmp_path):
    # As Windows saves it. The nine digits' CRC-8 with polynomial 31 and no start value is a2.
    (path := tmp_path / "sensor.toml").write_text(SENSOR, "utf-8-sig", newline="\r\n")
    bits = np.unpackbits(np.frombuffer(b"\x13\xaa\xaa\xaa\x2d\xd4123456789\xa2\x77", np.uint8))
    link = analyze_bits(bits, path)
    assert (link.protocol, [frame.data for frame in link.frames]) == ("Sensor", [b"123456789"])
    assert [layer.kind for layer in link.layers] == ["sync word", "length", "checksum"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("bits = 80", "bits = 80 80", "line 11"),
        ("bits = 80", 'bits = "80"', "line 11: `bits`: expected `int`, got `str`"),
        ("bits = 80", "bits = 80000000000", "line 11: `bits`: expected `int` <="),
        ("bits = 80", "", "line 9: object missing required field `bits`"),
        ("width = 8", "wdith = 8", "line 15: object contains unknown field `wdith`"),
        ("0x31", "0x131", "line 16: a CRC needs a `polynomial` without its highest term"),
        ('"2dd4"', '"2dd4x"', "line 6: `word`"),
        ('"CRC"', '"crc"', "line 14: the layer's `type` must be one of"),
        (
            'type = "sync word"\nword = "2dd4"\npreamble = "aaaaaa"',
            'type = "LSB first"',
            "line 5: .* needs a sync word",
        ),
        ("format_version = 1", "format_version = 2", "line 1: `format_version` must be 1 .* is 2"),
        ('name = "Sensor"', '[signal]\nmodulation = "FSK"', "line 3: `modulation` has 'FSK'"),
        ("bits = 80", f"try.bits = {list(range(1, 400))}", "256 combinations"),
        ('"fixed length"\nbits = 80', '"Reed-Solomon"\nparity = 4\nfield = 0x11b', "line 12: .* not primitive"),
        ('"fixed length"\nbits = 80', '"convolutional code"\ncode = "19,7"', "line .*: generator '19'"),
        ('name = "Sensor"', "x = " + "[" * 9000, "bad.toml"),
        ('name = "Sensor"', "#" * 70_000, "65,536 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_gets_its_line_and_cause(old, new, said, tmp_path):
    (path := tmp_path / "bad.toml").write_text(SENSOR.replace(old, new))
    with pytest.raises(InputError, match=said):
        read_protocol(path)


def test_a_name_stays_text():
    name = 'a"\n[[layer]]\ntype = "HDLC" \\ é'
    saved = parse_protocol(protocol_text(name, (), None, None, [name]), "")
    assert (saved.name, saved.choices) == (name.replace("\n", "\\n"), ())


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_layers_are_refused_or_run_without_a_crash(seed, tmp_path, awgn):
    rng, path = np.random.default_rng(seed), tmp_path / "mixed.toml"
    rows = [protocol for protocol in table() if protocol.margins[0] < 2**16]
    layers = [layer for protocol in rows for layer in protocol.usual]
    for _ in range(60):
        stack = list((protocol := rows[rng.integers(len(rows))]).usual)
        stack.insert(rng.integers(len(stack) + 1), layers[rng.integers(len(layers))])
        del stack[rng.integers(2 * len(stack)) :][:1]
        path.write_text(protocol_text(None, stack[: rng.integers(1, len(stack) + 3)], None, None, ()))
        bits = transmit(protocol, 1000, rng).bits
        try:
            link = analyze_bits(awgn(bits[: rng.integers(2 * len(bits))], 12), path)
        except InputError as error:
            assert "line" in str(error)  # noqa: PT017 (most stacks are accepted)
        else:
            assert link.protocol in (None, "mixed")


def test_learn_once_and_decode_one_weak_packet(run, tmp_path):
    strong, weak, out = tmp_path / "strong.wav", tmp_path / "weak.wav", tmp_path / "out"
    words = ("--protocol", "CC1101 FEC", "--modulation", "GMSK", "--symbol-rate", 7000, "--offset", 3000)
    run("simulate", strong, *words, "--esn0", 18)
    run("simulate", weak, *words, "--esn0", 6, "--bits", 100, "--seed", 1)
    run("analyze", strong, "--out", out)
    done = run("analyze", weak, "--protocol", saved := out / "signal-1.protocol.toml", "--json")
    signal = json.loads(done.stdout)["signals"][0]
    sent = json.loads((tmp_path / "weak.wav.truth.json").read_text())["frames"]
    assert (signal["protocol"], [frame["data"] for frame in signal["frames"]]) == ("CC1101 FEC", sent)
    assert signal["payload_bits"]["hex"].startswith("d391d391" + sent[0])
    assert "would replace this input" in run("analyze", weak, "--protocol", saved, "--out", out, "--overwrite").stderr


def test_a_rerun_notices_an_edited_file_and_hard_bits_are_lines_of_text(run, tmp_path):
    (path := tmp_path / "sensor.toml").write_text(SENSOR)
    run("simulate", tmp_path / "in" / "a.wav", "--protocol", path, "--bursts", 2, "--bits", 800, "--esn0", 14)
    words = ("analyze", tmp_path / "in", "--protocol", path, "--out", tmp_path / "out", "--json")
    assert len(json.loads(run(*words).stdout)["signals"][0]["frames"]) == 22
    lines = (tmp_path / "out" / "a.wav.results" / "signal-1.bits.txt").read_text().splitlines()
    assert [({*line}, line.count(f"{0xAAAA2DD4:b}")) for line in lines] == [({"0", "1"}, 11)] * 2
    path.write_text(SENSOR.replace("0x31", "0x07"))
    assert "already exists" in run(*words).stderr


def test_the_table_is_listed_and_a_row_prints_as_a_file(run):
    assert all(protocol.name in run("protocols").stdout for protocol in table())
    assert parse_protocol(run("protocols", "u482c").stdout, "").name == "U482C"
    assert run("protocols", "nothing").returncode == 2


def test_the_manual_names_every_type_of_layer_and_every_key(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "protocol-files.md").read_text("utf-8")
    for name, layer in LAYER_TYPES.items():
        row = next(line for line in manual.splitlines() if line.startswith(f"| `{name}`"))
        assert all(f"`{key}`" in row for key in layer.__struct_fields__), name
