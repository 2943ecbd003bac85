import json
import os
import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from blindrx import InputError, classify_code
from blindrx.coding.convolutional.classifier.features import network_input
from blindrx.learning import MODELS, build_model, trainer
from blindrx.learning.batches import Examples
from blindrx.learning.code_training import CodeTask, Standardise, train_code_model
from blindrx.learning.models.hmt_net import Heads
from blindrx.learning.run_folder import RunFolder, load_checkpoint
from blindrx.learning.settings import Recipe, Resources
from blindrx.networks import model_path
from blindrx.simulation.code_frames import code_frames

QUIET = Resources(progress=False)


class Killed(Exception):
    pass


def fit_linear(folder, recipe, resources=QUIET, *, learnable=True, die_after=None):
    """A linear classifier of the signs of two inputs."""
    inputs = np.random.default_rng(0).normal(size=(640, 2)).astype(np.float32)
    labels = {"a": inputs[:, 0] > 0, "b": inputs[:, 1] > 0}
    validation = Examples(inputs, labels if learnable else {task: ~values for task, values in labels.items()})
    torch.manual_seed(0)
    network, calls = Heads({task: nn.Linear(2, 2) for task in labels}), []

    def count(module, _):
        calls.extend([1] * module.training)
        if len(calls) == die_after:
            raise Killed

    network.register_forward_pre_hook(count)
    trainer.fit(network, Examples(inputs, labels), validation, recipe, resources, RunFolder(folder), {})
    return load_checkpoint(folder / "best.ckpt")["state_dict"], RunFolder(folder).read("metrics"), len(calls)


def test_plateau_and_early_stop_follow_the_paper(tmp_path):
    _, metrics, _ = fit_linear(tmp_path, Recipe(), learnable=False)
    # The validation loss only rises, so the first epoch is the best and ten more follow.
    assert [row["learning_rate"] for row in metrics["history"]][:4] == pytest.approx([1e-3, 1e-3, 2e-4, 4e-5])
    assert (len(metrics["history"]), metrics["finished"]) == (11, True)


@pytest.mark.parametrize("schedule", ["plateau", "cosine"])
@pytest.mark.parametrize("step", [10, 11, 16])
def test_a_killed_run_resumes_to_the_same_weights(step, schedule, tmp_path, monkeypatch):
    recipe = Recipe(epochs=3, learning_rate=0.1, schedule=schedule)
    straight, expected, _ = fit_linear(tmp_path / "straight", recipe)
    monkeypatch.setattr(trainer, "SAVE_SECONDS", 0)
    with pytest.raises(Killed):
        fit_linear(tmp_path / "killed", recipe, die_after=step)
    resumed, metrics, steps = fit_linear(tmp_path / "killed", recipe)
    assert steps == 30 - (step - 1)
    assert metrics["history"] == expected["history"]
    assert all(torch.equal(straight[name], resumed[name]) for name in straight)


def test_a_time_budget_stops_with_a_usable_model_and_resumes(tmp_path):
    recipe = Recipe(epochs=2, learning_rate=0.1)
    _, expected, _ = fit_linear(tmp_path / "straight", recipe)
    _, metrics, _ = fit_linear(tmp_path / "cut", recipe, Resources(minutes=0, progress=False))
    assert not metrics["finished"]
    assert (tmp_path / "cut" / "model.onnx").exists()
    assert fit_linear(tmp_path / "cut", recipe)[1]["history"] == expected["history"]


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"format_version": 1, "state_dict": Payload()}, tmp_path / "last.ckpt")
    with pytest.raises(InputError, match="not loaded"):
        fit_linear(tmp_path, Recipe(epochs=1))
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_with_one_wrong_bit_is_refused(tmp_path):
    content = bytearray(model_path("compact").with_name("best.ckpt").read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "best.ckpt").write_bytes(content)
    with pytest.raises(InputError, match=r"best\.ckpt: damaged"):
        load_checkpoint(tmp_path / "best.ckpt")


@pytest.mark.parametrize("model", MODELS)
def test_every_model_trains_with_the_precision_that_it_has_on_a_gpu(model, tmp_path, monkeypatch, rng):
    chosen, types = MODELS[model], set()
    network = build_model(model, frame_length=64)
    for module in network.modules():
        if isinstance(module, nn.Linear):
            module.register_forward_hook(lambda own, _, output: types.update([output.dtype] * own.training))
    inputs = rng.normal(size=(4, 256) if chosen.task == "code" else (4, 2, 64)).astype(np.float32)
    examples = Examples(inputs, {task: np.arange(4) for task in chosen.classes})
    monkeypatch.setattr(trainer, "_has_gpu", lambda: True)
    monkeypatch.setattr(trainer, "export_onnx", lambda *_: None)
    recipe = replace(chosen.recipe, epochs=1, batch_size=4)
    trainer.fit(network, examples, examples, recipe, QUIET, RunFolder(tmp_path), {})
    assert (torch.bfloat16 in types) == recipe.mixed_precision
    assert np.isfinite(RunFolder(tmp_path).read("metrics")["history"][0]["loss"])


@pytest.mark.parametrize("mixed", [False, True])
def test_gradients_are_clipped_in_either_precision(mixed, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_has_gpu", lambda: True)
    norms = []

    def record(optimizer, *_):
        norms.append(float(torch.cat([p.grad.ravel() for p in optimizer.param_groups[0]["params"]]).norm()))

    with register_optimizer_step_post_hook(record):
        fit_linear(tmp_path, Recipe(epochs=1, gradient_clip=0.01, mixed_precision=mixed))
    assert norms == pytest.approx([0.01] * 10, rel=1e-3)


def test_hmt_net_learns_and_its_onnx_file_agrees_with_its_checkpoint(tmp_path):
    task = CodeTask(*(code_frames(part, frames_per_cell=5) for part in ("train", "test")))
    run = train_code_model("hmt-net", task, tmp_path, input_kind="syndrome", recipe=Recipe(epochs=1), resources=QUIET)
    network = nn.Sequential(Standardise(torch.zeros(2, 256)), build_model("hmt-net"))
    network.load_state_dict(load_checkpoint(run.best)["state_dict"])
    frames = task.validation.frames[::10]
    logits = network.eval()(torch.from_numpy(network_input(frames, "syndrome", task.train.table)))
    assert np.allclose(classify_code(frames, tmp_path)[1], logits["length"].softmax(1).detach(), atol=1e-4)
    # Guessing scores the mean of log 5 and log 6.
    assert run.read("metrics")["history"][-1]["loss"] < np.log(30) / 2
    with pytest.raises(InputError, match=r"other settings \(input\)"):
        train_code_model("hmt-net", task, tmp_path, input_kind="raw", recipe=Recipe(epochs=1))


def test_the_shipped_onnx_file_agrees_with_the_shipped_checkpoint():
    data = code_frames("test", frames_per_cell=5)
    network = nn.Sequential(Standardise(torch.zeros(2, 256)), build_model("hmt-net"))
    network.load_state_dict(load_checkpoint(model_path("hmt-net").with_name("best.ckpt"))["state_dict"])
    logits = network.eval()(torch.from_numpy(network_input(data.frames[::10], "syndrome", data.table)))
    for said, task in zip(classify_code(data.frames[::10], "hmt-net"), ("rate", "length"), strict=True):
        assert np.allclose(said, logits[task].softmax(1).detach(), atol=1e-4)


def test_dataset_train_and_evaluate_with_a_users_table(run, tmp_path):
    table, data, out = tmp_path / "codes.txt", tmp_path / "data.h5", tmp_path / "run"
    table.write_text("5,7,7\r\n23,35,0; 0,5,13\r\n", "utf-8-sig")
    assert (
        run("dataset", "code", data, "--table", table, "--input", "syndrome", "--frames-per-cell", 40).returncode == 0
    )
    with h5py.File(data) as file:
        assert (file["train/input"].shape, file["test/rate"].shape) == ((2 * 21 * 32, 256), (2 * 21 * 8,))
    assert "Finished" in run("train", "ffmnet", "--data", data, "--epochs", 3, "--out", out).stdout
    assert RunFolder(out).read("settings")["input"] == "syndrome"
    for model in (out, "likelihood"):
        assert json.loads(run("evaluate", model, "--data", data, "--json").stdout)["accuracy"]["rate"] > 0.65
    assert "another code table" in run("evaluate", "hmt-net", "--data", data).stderr
    assert run("evaluate", "likelihood", "--data", table).returncode == 2
    with h5py.File(data, "r+") as file:
        file.attrs["format_version"] = 99
    assert "format version 99" in run("evaluate", "likelihood", "--data", data).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_train_together_on_loopback(tmp_path):
    words = "train ffmnet --input syndrome --frames-per-cell 10 --epochs 2 --devices 2 --out"
    environment = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-m", "blindrx", *words.split(), tmp_path],
        env=os.environ | environment, capture_output=True, text=True, timeout=300,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    metrics = RunFolder(tmp_path).read("metrics")
    assert (metrics["processes"], metrics["frames"], metrics["finished"]) == (2, 2 * (5040 // 64) * 64, True)
    assert metrics["history"][-1]["rate"] > 0.3


def test_reproduce_writes_every_table_and_skips_finished_runs(run, tmp_path):
    words = ("reproduce", "hmt-net", "--budget", "smoke", "--out", tmp_path)
    assert run(*words).returncode == 0
    results = (tmp_path / "results.md").read_text()
    assert all(f"## Table {number}" in results for number in range(4, 10))
    assert "66.31 / 60.68" in results
    assert {path.stem for path in tmp_path.glob("*.png")} == {
        "inputs",
        "multi-task",
        "networks",
        "ablations",
        "confusion",
    }
    assert run(*words).stdout.count("already finished") == 24
    assert "other settings" in run("reproduce", "hmt-net", "--budget", "cpu", "--out", tmp_path).stderr
