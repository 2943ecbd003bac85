import json
import re
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from blindrx import MODULATIONS, InputError, analyze, classify_modulation
from blindrx.classifier.frames import network_input
from blindrx.learning import build_model, modulation_training
from blindrx.learning.batches import augmented
from blindrx.learning.costs import multiply_adds, parameter_count
from blindrx.learning.radioml import FrameFile
from blindrx.learning.run_folder import RunFolder, load_checkpoint
from blindrx.networks import load_network, model_path
from blindrx.simulation.digital import Modulator
from blindrx.simulation.link import Link, simulate
from blindrx.simulation.modulation_frames import modulation_frames


@pytest.fixture
def radioml(tmp_path):
    """RadioML's layout and row order with 10 frames in a cell, each frame's I holding its row number."""
    path, rows = tmp_path / "GOLD.hdf5", np.arange(24 * 26 * 10)
    with h5py.File(path, "w") as file:
        file["X"] = np.broadcast_to(np.column_stack([rows, -rows])[:, None], (len(rows), 1024, 2)).astype("f4")
        file["Y"], file["Z"] = np.eye(24, dtype="i8")[rows // 260], (rows[:, None] // 10 % 26 * 2 - 20)
    return path


def test_the_papers_model_has_the_size_that_its_layers_add_up_to():
    convolutions = (2 * 3 + 1) * 32 + (32 * 3 + 1) * 64 + (64 * 3 + 1) * 128
    layer = 4 * 129 * 128 + 129 * 256 + 257 * 128 + 4 * 128
    network = build_model("cnn-transformer")
    assert parameter_count(network) == convolutions + 1024 * 128 + 3 * layer + 129 * 24
    assert multiply_adds(network, torch.zeros(1, 2, 1024)) == pytest.approx(1240e6, rel=0.01)


@pytest.mark.parametrize(("model", "length"), [("compact", 700), ("cnn-transformer", 1024)])
def test_the_shipped_onnx_file_agrees_with_its_checkpoint(model, length, rng):
    network = build_model(model).eval()
    network.load_state_dict(load_checkpoint(model_path(model).with_name("best.ckpt"))["state_dict"])
    frames = modulation_frames(MODULATIONS[::2], np.full(15, 12), length, rng)
    with torch.no_grad():
        expected = network(torch.from_numpy(network_input(frames)))["modulation"].softmax(1)
    assert np.allclose(load_network(model).probabilities(frames, network_input)["modulation"], expected, atol=1e-3)


def test_the_shipped_cnn_transformer_names_frames_and_proposes_for_analyze(rng):
    names = ["OOK", "BPSK", "QPSK", "8PSK", "16QAM", "GMSK", "OQPSK", "FM"] * 3
    said = classify_modulation(modulation_frames(names, np.full(24, 25), 1024, rng), "cnn-transformer")
    assert sum(MODULATIONS[column] == name for column, name in zip(said.argmax(1), names, strict=True)) >= 22
    samples = simulate(Link(Modulator("16QAM"), data_bits=12_000, esn0_db=22), rng).samples
    assert analyze(samples, 48_000, model="cnn-transformer").signals[0].modulation == "16QAM"


def test_the_documented_command_has_the_shipped_cnn_transformers_settings(run, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "modulation.md").read_text("utf-8").replace("\\\n", "")
    words = re.search(r"^blindrx (train cnn-transformer .*) --out \S+$", manual, re.MULTILINE)[1].split()
    monkeypatch.setattr(modulation_training, "fit", lambda *_: False)
    assert run(*words, "--out", tmp_path).returncode == 0
    assert RunFolder(tmp_path).read("settings") == RunFolder(model_path("cnn-transformer").parent).read("settings")


def test_each_augmentation_hits_a_tenth_of_the_batches(rng):
    frames = torch.arange(400.0).reshape(2, 2, 100)
    results = [augmented(frames, rng) for _ in range(2000)]
    assert np.mean([result[0, 0, 0] > 50 for result in results]) == pytest.approx(0.1, abs=0.02)
    noise = [float((result - result.round()).std()) for result in results]
    assert np.mean(np.array(noise) > 0) == pytest.approx(0.1, abs=0.02)
    assert max(noise) == pytest.approx(0.01, rel=0.2)


def test_the_reader_takes_only_the_rows_asked_for_in_the_true_class_order(radioml):
    tracemalloc.start()
    file = FrameFile.open(radioml)
    frames = file.frames(np.array([6000, 3, 781, 3]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < radioml.stat().st_size / 10
    assert frames[:, 0].tolist() == [6000 - 6000j, 3 - 3j, 781 - 781j, 3 - 3j]
    assert [file.classes[label] for label in file.labels[[6000, 3, 781]]] == ["OQPSK", "OOK", "BPSK"]


def test_subsets_are_six_snrs_split_6_2_2(radioml, run, tmp_path):
    assert run("dataset", "subsets", radioml, "--out", tmp_path / "out").returncode == 0
    assert len(list((tmp_path / "out").iterdir())) == 18
    seen = []
    for part, count in {"train": 6, "validation": 2, "test": 2}.items():
        with h5py.File(tmp_path / "out" / f"snr+10_{part}.hdf5") as file:
            rows = file["X"][:, 0, 0].astype(int)
            assert file["Y"][:].sum(axis=0).tolist() == [count] * 24
            assert np.array_equal(file["Y"][:].argmax(axis=1), rows // 260)
            assert (file["Z"][:] == 10).all()
            seen += rows.tolist()
    assert sorted(seen) == [260 * label + 150 + i for label in range(24) for i in range(10)]


@pytest.mark.parametrize("shapes", [{"X": (5, 2, 128), "Y": (5, 24), "Z": (5, 1)}, {"data": (5,)}, None])
def test_another_layout_is_told_what_was_expected(shapes, tmp_path):
    path = tmp_path / "other.h5"
    path.write_bytes(b"\x80\x04 a pickle")
    if shapes:
        with h5py.File(path, "w") as file:
            for name, shape in shapes.items():
                file[name] = np.zeros(shape)
    with pytest.raises(InputError, match=r"other\.h5.*X \(N, L, 2\)"):
        FrameFile.open(path)


def test_the_real_excerpt(recordings):
    file = FrameFile.open(recordings[0] / "radioml_2018_excerpt.hdf5")
    rows = np.flatnonzero((file.snr_db == 30) & (file.labels < 12))
    frames = dict(zip((file.classes[label] for label in file.labels[rows]), file.frames(rows), strict=True))
    # Only unipolar keying leaves a carrier, and only BPSK squares to one without it.
    carriers = {
        name: abs(np.fft.fft(frame)).max() ** 2 / np.vdot(frame, frame).real / 1024 for name, frame in frames.items()
    }
    assert {name for name, share in carriers.items() if share > 0.25} == {"OOK", "4ASK", "8ASK"}
    assert MODULATIONS[classify_modulation(frames["BPSK"][None]).argmax()] == "BPSK"


def test_fine_tuning_learns_the_users_labels(run, tmp_path, rng):
    """This user's transmitter of 2FSK is what the shipped model calls GMSK."""
    frames = modulation_frames(["GMSK", "BPSK"] * 100, np.full(200, 15), 256, rng)
    with h5py.File(tmp_path / "mine.h5", "w") as file:
        file["X"], file["Y"], file["Z"] = (
            np.dstack([frames.real, frames.imag]),
            np.tile(np.eye(2), (100, 1)),
            np.zeros(200),
        )
        file["Y"].attrs["classes"] = ["2FSK", "BPSK"]
    words = ["--data", tmp_path / "mine.h5", "--out", tmp_path / "run", "--epochs", 20, "--batch-size", 16]
    assert run("train", "compact", "--init", "compact", *words).returncode == 0
    for model, low, high in (("compact", 0.4, 0.6), (tmp_path / "run", 0.9, 1)):
        scores = json.loads(run("evaluate", model, "--data", tmp_path / "mine.h5", "--json").stdout)
        assert low <= scores["accuracy"]["modulation"] <= high
    assert "not a run of resnet" in run("train", "resnet", "--init", "compact", *words).stderr


def test_reproduce_and_use_the_papers_model_in_analyze(run, tmp_path, rng):
    words = ("reproduce", "cnn-transformer", "--budget", "smoke", "--out", tmp_path)
    assert run(*words).returncode == 0
    assert "simulated frames" in (tmp_path / "results.md").read_text()
    assert len(list(tmp_path.glob("*.png"))) == 3
    assert run(*words).stdout.count("already finished") == 3
    # An untrained network proposes everything, and the likelihood still chooses.
    samples = simulate(Link(Modulator("8PSK"), esn0_db=20), rng).samples
    assert analyze(samples, 48_000, model=tmp_path / "runs" / "cnn-transformer").signals[0].modulation == "8PSK"
