"""No mix of signal, offset, clipping and hints raises anything but `InputError`."""

import json
import os

import numpy as np
import pytest

from blindrx import MODULATIONS, ConvolutionalCode, InputError, Listener, analyze
from blindrx.report.advice import Run
from blindrx.report.documents import analysis_document
from blindrx.report.html import render_report
from blindrx.simulation.channel import shifted, white_noise
from blindrx.simulation.digital import DIGITAL, FREQUENCY_KEYED, Modulator
from blindrx.simulation.link import Link, simulate

RATE = 48_000
ONLY_FOR_FILES = ("start", "duration", "code", "systematic")
SEEDS = [*range(*map(int, os.environ.get("BLINDRX_FUZZ_SEEDS", "0:100").split(":"))), 136, 748, 1176]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def transmission(rng):
    name, rate = pick(rng, *DIGITAL, *FREQUENCY_KEYED * 3), 1200 * 20 ** rng.random()
    output = pick(rng, "iq", "iq", "ssb", "fm" if name in FREQUENCY_KEYED else "iq")
    offset = {"iq": rng.uniform(-23_900, 23_900), "ssb": rng.uniform(rate / 2, 23_900), "fm": rng.normal(0, 2000)}
    link = Link(
        Modulator(name),
        pick(rng, None, ConvolutionalCode.parse("171,133")),
        data_bits=int(20 * 60 ** rng.random()),
        bursts=int(rng.integers(1, 4)),
        gap=pick(rng, 0, 0.002, 0.05),
        symbol_rate=rate,
        esn0_db=pick(rng, 3, 12, 25, 200),
        offset_hz=offset[output],
        drift_hz_per_s=pick(rng, 0, 0, rng.normal(0, 3000)),
        output=output,
    )
    return simulate(link, rng).samples, link


def recording(rng):
    """Samples, and the link that may or may not be in them."""
    samples, link = transmission(rng)
    if rng.random() < 0.2:
        tone = shifted(np.ones(len(samples)), pick(rng, 0, 0.25, 0.5, rng.random()))
        other = pick(rng, tone, white_noise(len(samples), 1, rng), tone * (np.arange(len(tone)) == len(tone) // 2))
        samples = other if np.iscomplexobj(samples) else other.real
    samples = np.array(samples + pick(rng, 0, 0, 0.3, 30) * samples.std())
    parts = samples.view(samples.real.dtype)
    level = pick(rng, 100, 100, 1, 0.3, 0.001) * np.abs(parts).mean()
    np.clip(parts, -level, level, out=parts)
    if rng.random() < 0.15:
        start = rng.integers(len(samples))
        samples[start : start + rng.integers(len(samples))] = pick(rng, 0, np.nan)
    return samples, link


def hints(rng, link):
    options = {
        "frequency": pick(rng, 0, link.offset_hz, 1e-9, 24_000, -24_000, rng.uniform(-24_000, 24_000), np.nan),
        "bandwidth": pick(rng, 1e-9, 10, 2 * link.symbol_rate, 48_000, 1e9),
        "symbol_rate": pick(rng, link.symbol_rate, link.symbol_rate, 1e-9, 3, 24_000, rng.uniform(50, 24_000)),
        "modulation": pick(rng, link.modulator.modulation, pick(rng, *MODULATIONS)),
        "input_kind": pick(rng, link.output, link.output, "ssb", "fm"),
        "start": pick(rng, 0, 0.01, 0.2 * rng.random()),
        "duration": pick(rng, 1e-9, 0.006, 0.3 * rng.random(), np.inf),
        "code": pick(rng, "none", "171,133", "7,5:1110", "6,5"),
        "systematic": pick(rng, 0, 1, 5),
    }
    share = pick(rng, 0, 0.2, 0.4)
    return {"effort": 0} | {name: value for name, value in options.items() if rng.random() < share}


@pytest.mark.parametrize("seed", SEEDS)
def test_any_mix_gives_a_result_or_an_input_error(seed):
    rng = np.random.default_rng(seed)
    samples, link = recording(rng)
    options = hints(rng, link)
    try:
        analysis = analyze(samples, RATE, **options)
    except InputError:
        assert options.keys() - {"effort"} or np.isnan(samples).all()
        return
    json.dumps(document := analysis_document(analysis), allow_nan=False)
    assert all(0 <= signal.confidence <= 1 and signal.start >= 0 for signal in analysis.signals)
    if seed % 8 == 0:
        assert render_report("a", analysis, document, Run()).count("<section") == len(analysis.signals)
    if seed % 8 == 1:
        listener = Listener(RATE, **{name: x for name, x in options.items() if name not in ONLY_FOR_FILES})
        assert all(0 <= event.time <= len(samples) / RATE for event in listener.push(samples) + listener.flush())


@pytest.mark.parametrize("bandwidth", [None, 9000])
def test_a_discriminators_output_is_found_at_the_0_hz_where_it_is_reported(bandwidth, rng):
    audio = simulate(Link(Modulator("2FSK"), esn0_db=16, output="fm"), rng).samples
    (found,) = analyze(audio, RATE, frequency=0, bandwidth=bandwidth).signals
    assert (found.modulation, found.symbol_rate) == ("2FSK", pytest.approx(4800, rel=1e-3))
