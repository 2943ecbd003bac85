"""Real transmitters. The expected bits come from frames whose own checks passed."""

import json

import numpy as np
import pytest

from blindrx import analyze, analyze_bits, identify_code
from blindrx.simulation.link import bit_errors


def bits(text):
    return np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8))


def assert_decoded(match, entry):
    assert [f"{g:o}" for g in match.generators] == entry["code"]["generators"]
    assert match.puncturing == entry["code"]["puncturing"]
    if "decoded" in entry:
        assert bit_errors(match.decoded_bits, bits(entry["decoded"])) == 0


@pytest.mark.parametrize(
    "name",
    [
        *("by701.wav", "lilacsat1.wav", "ks_1q.wav", "voyager1.cf32", "au02.wav"),
        *(
            "koyo.wav",
            "fmn1.wav",
            "mysat1.wav",
            "aisat.wav",
            "gomx_3.wav",
            "astrocast_old.wav",
            "aero_10k5.wav",
        ),
    ],
)
def test_recording(name, recordings):
    folder, manifest = recordings
    entry = manifest[name]
    found = analyze(folder / name, entry.get("sample_rate")).signals[0]
    assert found.modulation == entry["modulation"]
    assert found.symbol_rate == pytest.approx(entry["symbol_rate"], rel=0.01)
    if isinstance(entry["code"], dict):
        assert_decoded(found.code, entry)
    else:
        assert found.code is None
        for packet in entry.get("packets", []):
            sent, unsure = bits(packet["bits"]), (bits(packet["sure"]) == 0).sum()
            assert bit_errors(found.soft_bits < 0, sent) <= 0.01 * len(sent) + unsure


@pytest.mark.parametrize("name", ["voyager1", "lev1", "wifi_9mbps", "wifi_48mbps", "aero_8400", "m17"])
def test_soft_bits(name, recordings):
    folder, manifest = recordings
    assert_decoded(identify_code(np.fromfile(folder / f"{name}_soft.f32", "<f4")), manifest[f"{name}_soft.f32"])


def test_ccsds_inversion_and_the_networks_view(recordings):
    found = analyze(recordings[0] / "by701.wav", code_model="hmt-net").signals[0]
    assert found.code.inverted == (False, True)
    assert (str(found.code_class.rate), found.code_class.constraint_length) == ("1/2", 7)


def test_an_interleaved_stream_has_no_code_in_any_part_soft_or_hard(recordings):
    soft = analyze(recordings[0] / "aero_10k5.wav").signals[0].soft_bits
    for part in (soft, np.sign(soft), *np.array_split(soft, 3)):
        assert identify_code(part) is None


def test_wifis_nine_packets_are_found_where_the_encoder_restarts(recordings):
    match = identify_code(np.fromfile(recordings[0] / "wifi_9mbps_soft.f32", "<f4"))
    assert (match.termination, len(match.spans)) == ("restarted", 9)


def test_mistuned_and_clipped_discriminator_audio(recordings):
    found = analyze(recordings[0] / "mistuned_9k6.ogg").signals[0]
    assert (found.modulation, round(found.symbol_rate, -1)) == ("2FSK", 9600)
    assert {frame.addresses for frame in found.frames} == {"N0CALL>CQ"}


@pytest.mark.parametrize("group", range(4))
def test_every_framed_recording_is_named_and_gives_the_informed_decoders_frames(group, recordings):
    entries = [entry for entry in json.loads((recordings[0] / "framed.json").read_text()) if entry["group"] == "table"]
    for entry in entries[group::4]:
        path = recordings[0] / entry["file"]
        if path.suffix == ".s8":
            link = analyze_bits(np.fromfile(path, "i1"))
        else:
            link = analyze(path, entry.get("sample_rate")).signals[0]
        assert entry["name"] in link.protocol.lower()
        # Decoders differ in whether a flag in front and a CRC at the end belong to a frame.
        joined = b"".join(frame.data for frame in link.frames)
        assert all(bytes.fromhex(frame)[1:-2] in joined for frame in entry["frames"]), entry["file"]


def test_a_page_has_the_address_that_multimon_reads_and_a_ship_its_mmsi(recordings):
    assert analyze(recordings[0] / "pocsag1200.flac").signals[0].frames[0].addresses == "273040"
    report = analyze(recordings[0] / "ais_position_pre_cpm_240k.sigmf-data").signals[0].frames[0].data
    assert int.from_bytes(report[1:5]) >> 2 == 211234560
