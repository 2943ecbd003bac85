"""Bursts that differ from each other, and accidents in mid-recording. None may cost data."""

import numpy as np
import pytest
from scipy import signal

from blindrx import ConvolutionalCode, analyze
from blindrx.detection import baseband
from blindrx.protocols.known import protocols_called
from blindrx.simulation.channel import shifted, white_noise
from blindrx.simulation.digital import Modulator
from blindrx.simulation.frames import transmit

K7 = ConvolutionalCode.parse("171,133")


def packets(count, rng):
    sent = [transmit(protocols_called("AX.25")[0], 500, rng) for _ in range(count)]
    return [one.bits for one in sent], sorted(frame for one in sent for frame in one.frames)


def keyed(name, bits, rng, step=1 / 8, gap=4000, index=None):
    modulator = Modulator(name, index=index)
    symbols = modulator.symbols(bits)
    wave = modulator.waveform(symbols, np.arange(-4 - rng.random(), len(symbols) + 4, step))
    return np.pad(wave * np.exp(7j * rng.random()), gap // 2)


def heard(bursts, rng, offset=0.05, noise=0.1):
    wave = np.concatenate(bursts)
    return shifted(wave, offset) + white_noise(len(wave), noise, rng)


def frames_in(samples, **options):
    return sorted(frame.data for found in analyze(samples, 48_000, **options).signals for frame in found.frames)


@pytest.mark.parametrize("coded", [False, True])
def test_qpsk_packets_that_nearly_touch(coded, rng):
    bits, frames = packets(10, rng)
    bursts = [keyed("QPSK", K7.encode(one) if coded else one, rng, gap=700) for one in bits]
    assert frames_in(heard(bursts, rng)) == frames


@pytest.mark.parametrize(
    ("name", "code", "step"),
    [
        ("BPSK", None, 1 / 8),
        ("BPSK", "171,133:1101", 1 / 8),
        ("QPSK", "171,133", 1 / 8),
        ("2FSK", "171,133", 1 / 8),
        ("BPSK", "171,133", 1 / 8.08),
    ],
    ids=["no code", "another code", "QPSK", "2FSK", "1% slower"],
)
def test_bursts_that_differ_are_two_signals(name, code, step, rng):
    bits, frames = packets(12, rng)
    first, second = np.concatenate(bits[:6]), np.concatenate(bits[6:])
    other = keyed(name, ConvolutionalCode.parse(code).encode(second) if code else second, rng, step, 12_000)
    found = analyze(heard([keyed("BPSK", K7.encode(first), rng), other], rng), 48_000).signals
    assert sorted(frame.data for one in found for frame in one.frames) == frames
    assert [len(one.frames) for one in found] == [6, 6]


def test_two_rates_of_fsk_in_turn(rng):
    bits, frames = packets(8, rng)
    bursts = [keyed("2FSK", one, rng, 1 / (8, 24)[n % 2], index=(0.7, 2.1)[n % 2]) for n, one in enumerate(bits)]
    assert frames_in(heard(bursts, rng, noise=0.05)) == frames


def test_dropped_samples_cost_only_the_frame_that_they_fall_in(rng):
    bits, frames = packets(12, rng)
    samples = heard([keyed("QPSK", K7.encode(np.concatenate(bits)), rng)], rng)
    assert len({*frames_in(np.delete(samples, np.arange(30_000, 30_045)))} & {*frames}) >= 11


@pytest.mark.parametrize("turn", [1, -1])
def test_a_polarity_that_adds_a_code_word(turn, rng):
    bits, frames = packets(12, rng)
    wave = keyed("BPSK", ConvolutionalCode.parse("247,371:111001").encode(np.concatenate(bits)), rng)
    assert frames_in(turn * heard([wave], rng)) == frames


def test_a_dc_spike_stronger_than_the_signal(rng):
    bits, frames = packets(6, rng)
    assert frames_in(heard([keyed("GMSK", one, rng) for one in bits], rng, 0.01, 0.05) + 1.5j) == frames


def test_a_keyed_carrier_at_0_hz_is_no_dc_spike(rng):
    samples = heard([keyed("OOK", rng.integers(2, size=3000), rng, gap=0)], rng, 0, 0.02)
    assert analyze(samples, 48_000).signals[0].modulation == "OOK"


def test_a_strong_neighbour_is_another_signal(rng):
    bits, frames = packets(6, rng)
    weak = keyed("BPSK", np.concatenate(bits), rng)
    loud = shifted(keyed("BPSK", rng.integers(2, size=len(weak) // 8), rng)[: len(weak)], 0.25)
    assert frames_in(heard([weak + 12 * loud], rng, -0.2), frequency=-0.2 * 48_000) == frames


@pytest.mark.parametrize("name", ["BPSK", "QPSK", "2FSK"])
def test_a_signal_across_the_bands_edge(name, rng):
    found = analyze(heard([keyed(name, rng.integers(2, size=4000), rng)], rng, 0.47, 0.03), 48_000).signals
    assert [(one.modulation, one.frequency) for one in found] == [(name, pytest.approx(0.47 * 48_000, abs=200))]


@pytest.mark.parametrize("name", ["BPSK", "QPSK", "GMSK"])
def test_two_samples_per_symbol(name, rng):
    bits, frames = packets(6, rng)
    wave = signal.resample_poly(keyed(name, np.concatenate(bits), rng, gap=0), 1, 4)
    assert frames_in(heard([wave], rng, 0.01, 0.01)) == frames


@pytest.mark.parametrize("size", [2**15, 50_000, 2**17])
def test_any_size_of_block_gives_the_same_frames(size, rng, monkeypatch):
    bits, frames = packets(24, rng)
    samples = heard([keyed("GMSK", one, rng, gap=1500) for one in bits], rng, noise=0.05)
    monkeypatch.setattr(baseband, "SAMPLES_PER_BLOCK", size)
    assert frames_in(samples) == frames
