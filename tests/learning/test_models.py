import numpy as np
import pytest
import torch

from blindrx.learning import MODELS, build_model
from blindrx.learning.costs import multiply_adds, parameter_count
from blindrx.learning.export import export_onnx
from blindrx.learning.loss_weighting import LossWeights
from blindrx.learning.models.hmt_blocks import ChannelWiseTransformer
from blindrx.learning.scores import tally
from blindrx.networks import load_network


@pytest.mark.parametrize(
    ("name", "parameters", "operations"),
    [
        ("hst-net", 304_020, 18.4e6),
        ("hst-net-length", 304_270, 18.4e6),
        ("hct-net", 612_150, 36.7e6),
        ("hmt-net", 385_160, 22.5e6),
    ],
)
def test_sizes_match_table_6_of_the_paper(name, parameters, operations):
    assert parameter_count(build_model(name)) == pytest.approx(parameters, rel=0.01)
    assert multiply_adds(build_model(name), torch.zeros(2, 256)) == pytest.approx(operations, rel=0.1)


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if "rate" in model.classes])
def test_the_export_agrees_with_torch_at_another_batch_size(name, tmp_path):
    torch.manual_seed(0)
    network, frames = build_model(name).eval(), torch.randn(5, 256)
    expected = {task: logits.softmax(1).detach().numpy() for task, logits in network(frames).items()}
    classes = {task: list(range(values.shape[1])) for task, values in expected.items()}
    export_onnx(network, frames[:2], {"task": "code", "classes": classes}, tmp_path / "model.onnx")
    for task, values in load_network(tmp_path, "code").probabilities(frames.numpy(), np.asarray).items():
        assert np.allclose(values, expected[task], atol=1e-5)


def test_attention_stays_inside_its_window():
    maps = torch.randn(1, 64, 8, 8, requires_grad=True)
    ChannelWiseTransformer()(maps)[0, 0, 1, 6].backward()
    expected = np.zeros((8, 8), bool)
    expected[:4, 4:] = True
    assert np.array_equal(maps.grad[0].abs().sum(0) > 0, expected)


def test_loss_weights_follow_equations_7_to_11():
    weights = LossWeights(2)
    # Ratios 1 and 1 share equally.
    assert weights(torch.tensor([2.0, 4.0])).tolist() == pytest.approx([0.5, 0.5], abs=1e-6)
    # Ratios 0.25 and 0.75: 0.8 * 0.5 + 0.2 * 0.25.
    assert weights(torch.tensor([0.5, 3.0])).tolist() == pytest.approx([0.45, 0.55], abs=1e-6)
    # Ratios 0.01 and 25 are clamped to 0.1 and 10: 0.8 * 0.45 + 0.2 * 0.1 / 10.1.
    last = weights(torch.tensor([0.02, 100.0], requires_grad=True))
    assert last.tolist() == pytest.approx([0.361980, 0.638020], abs=1e-6)
    assert not last.requires_grad
    assert LossWeights(2, (0.4, 0.6))(torch.tensor([1.0, 9.0])).tolist() == pytest.approx([0.4, 0.6])


def test_scores_of_a_worked_example():
    truth, said = np.array([0, 0, 0, 1, 1, 0]), np.array([0, 0, 1, 1, 1, 1])
    scores = tally({"t": said}, {"t": truth}, np.array([0, 0, 0, 0, 2, -2]), {"t": ["a", "b"]})
    assert (scores.accuracy("t"), scores.accuracy("t", 0)) == pytest.approx((4 / 6, 4 / 5))
    assert np.allclose(scores.recall_and_f1("t", 0), [[2 / 3, 1], [0.8, 0.8]])
