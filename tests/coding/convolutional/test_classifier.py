from fractions import Fraction

import numpy as np
import pytest
from scipy.linalg import hadamard

from blindrx import CodeTable, ConvolutionalCode, InputError, classify_code, classify_stream
from blindrx.coding.convolutional.classifier.features import network_input
from blindrx.coding.convolutional.classifier.table import PAPER_TABLE
from blindrx.simulation.code_frames import code_frames


@pytest.fixture(scope="module")
def data():
    return code_frames("test", frames_per_cell=15, seed=7)


@pytest.mark.parametrize("model", ["likelihood", "hmt-net"])
def test_accuracy_from_0_db_up_beats_the_papers(model, data):
    rates, lengths = classify_code(37 * data.frames[data.esn0_db >= 0], model)
    assert (rates.argmax(1) == data.code[data.esn0_db >= 0] // 6).mean() > 0.9501
    assert (lengths.argmax(1) == data.code[data.esn0_db >= 0] % 6).mean() > 0.8805
    assert np.allclose(rates.sum(1), 1, atol=1e-5)


def test_the_posterior_is_calibrated(data):
    rates, _ = classify_code(data.frames)
    assert rates.max(1).mean() == pytest.approx((rates.argmax(1) == data.code // 6).mean(), abs=0.025)


@pytest.mark.parametrize("model", ["likelihood", "hmt-net"])
def test_a_frames_answer_does_not_depend_on_its_batch(model, data):
    frames = data.frames[::19]
    assert np.allclose(classify_code(frames, model)[1][70], classify_code(frames[70:71], model)[1][0], atol=1e-4)
    assert classify_code(frames[:0], model)[0].shape == (0, 5)
    assert np.isfinite(classify_code(np.full((1, 256), np.nan), model)[0]).all()


def test_paper_input_by_its_definition(rng):
    frame = rng.normal(size=256)
    frame /= np.sqrt(np.mean(frame**2))
    values = network_input(frame[None], "paper", PAPER_TABLE)[0]
    lags = np.correlate(frame, frame, "full")[256:265] / np.arange(255, 246, -1)
    spectrum = hadamard(256) @ frame / 16
    statistics = [spectrum.mean(), spectrum.std(), spectrum.max(), spectrum.min()]
    statistics += [*np.percentile(spectrum, [25, 75]), abs(spectrum).sum(), 16]
    # The upper half of the sequencies are the functions that change sign within each pair of samples.
    statistics.append((spectrum[1::2] ** 2).sum() / 256)
    assert np.allclose(values, [*lags, *np.diff(lags), *statistics, *frame[:230]], atol=1e-3)


def test_syndrome_input_of_a_clean_frame(rng):
    frame = 1.0 - 2 * ConvolutionalCode.parse("5,7").encode(rng.integers(2, size=128))
    values = network_input(frame[None], "syndrome", PAPER_TABLE)[0]
    # The check spans three steps, so 126 fit into 128.
    assert values[0] == pytest.approx(np.arcsinh(126 * np.log(1.9)), abs=1e-3)
    assert values[:30].argmax() == 0
    assert np.array_equal(values[30:], frame[:226])


def test_a_users_table_with_a_true_two_thirds_code():
    table = CodeTable.parse("# mine\n171,133\n\n23,35,0; 0,5,13  # from poly2trellis\n5,7:1101\n")
    data = code_frames("test", frames_per_cell=20, table=table)
    clean = data.esn0_db >= 6
    rates, lengths = classify_code(data.frames[clean], table=table)
    assert (table.rates, table.lengths) == ((Fraction(1, 2), Fraction(2, 3)), (3, 7, 8))
    assert np.array_equal(rates.argmax(1), np.array([0, 1, 1])[data.code[clean]])
    assert np.array_equal(lengths.argmax(1), np.array([1, 2, 0])[data.code[clean]])
    with pytest.raises(InputError, match="another code table"):
        classify_code(data.frames, "hmt-net", table=table)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("7,5\n7,9", "line 2"), ("7,5\n7,5", "twice"), ("7,5\n6,5", "catastrophic"), ("7,5", "2 to")],
)
def test_bad_tables_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        CodeTable.parse(text)


@pytest.mark.parametrize("text", ["171,~133", "~75,47,~53", "171,133:1101", "35,23:110110", "17,~13,15,15"])
def test_a_stream_is_classified_in_any_output_order_and_inversion(text, rng, awgn):
    code = ConvolutionalCode.parse(text)
    said = classify_stream(awgn(code.encode(rng.integers(2, size=2000)), 5)[7:])
    assert (said.rate, said.constraint_length) == (code.rate, code.constraint_length)


def test_uncoded_bits_and_foreign_codes_get_none_of_its_codes(rng, awgn):
    data = rng.integers(2, size=3000)
    for bits in (data, np.zeros(3000), ConvolutionalCode.parse("561,753").encode(data)):
        said = classify_stream(awgn(bits, 8))
        assert (said.rate, said.constraint_length) == (None, None)


def test_bad_frames_and_models_are_refused(tmp_path):
    (tmp_path / "model.onnx").write_text("not a model")
    for frames, model, cause in [
        (np.ones(256), "likelihood", "shape"),
        (np.ones((1, 256)), "hmt", "no such model"),
        (np.ones((1, 256)), tmp_path, "not a usable ONNX model"),
    ]:
        with pytest.raises(InputError, match=cause):
            classify_code(frames, model)
