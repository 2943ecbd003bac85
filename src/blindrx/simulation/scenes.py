"""Random recordings with known answers, as varied as real ones: the data that the receiver's decision is trained on."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from blindrx.arrays import Array, Bits
from blindrx.dsp.filters import Waveform, flat_top, phasor, power, smooth, unit_power
from blindrx.modulation.table import ANALOGUE
from blindrx.simulation import foreign
from blindrx.simulation.analogue import modulate_audio, ofdm, speech
from blindrx.simulation.channel import band_limited, clipped, shifted, wandering, white_noise
from blindrx.simulation.digital import DIGITAL, FREQUENCY_KEYED, Modulator
from blindrx.sync.rates import discriminate

_WEIGHTS = {
    "2FSK": 9,
    "GMSK": 5,
    "4FSK": 4,
    "BPSK": 7,
    "QPSK": 6,
    "OQPSK": 4,
    "pi/4-DQPSK": 3,
    "8PSK": 3,
    "16QAM": 3,
    "OOK": 5,
}
"""How often each class is drawn. Any other has 1."""
_MOST_SAMPLES = 50_000


@dataclass(frozen=True, eq=False)
class Scene:
    """Rates and frequencies are per sample."""

    samples: Array
    modulation: str | None
    """None for what is in none of the classes."""
    symbol_rate: float | None = None
    """None where any will do, as for pulses of uneven widths."""
    carrier: Array | None = None
    """Its frequency at each sample."""


def scene_without_symbols(rng: np.random.Generator) -> Scene:
    """Weaker ones too, such as a receiver's own spurs, which only a long recording shows."""
    kind = rng.random()
    if kind > 0.75:
        # Carriers that beat against each other look keyed behind a discriminator.
        count = int(_between(rng, 2e4, 1e5))
        crowd = unit_power(foreign.narrow_stations(count, _between(rng, 0.03, 0.4), rng))
        return Scene(shifted(crowd, rng.uniform(-0.2, 0.2)) + white_noise(count, _between(rng, 1e-4, 0.1), rng), None)
    if kind < 0.12:
        count = int(_between(rng, 2e4, 4e5))
        spur = shifted(np.full(count, _between(rng, 12 / np.sqrt(count), 1)), rng.uniform(-0.45, 0.45))
        return Scene(spur + white_noise(count, 1, rng), "CW")
    return _unkeyed(rng) if rng.random() < 0.7 else _foreign(rng)


def random_scene(rng: np.random.Generator) -> Scene:
    kinds = {_keyed: 0.53, _discriminator_audio: 0.14, _subcarrier: 0.08, _pulses: 0.04, _unkeyed: 0.09, _foreign: 0.12}
    return list(kinds)[rng.choice(len(kinds), p=list(kinds.values()))](rng)


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _payload(count: int, rng: np.random.Generator, plain: bool) -> Bits:
    """Scrambled bits, or with `plain` what else is sent: sparse fields, text or Manchester, behind a preamble."""
    bits = rng.integers(2, size=count + 16, dtype=np.uint8)
    style = rng.integers(6) if plain else 0
    if style == 1:
        bits *= np.resize(np.repeat(rng.random(count // 16 + 1) < rng.uniform(0.3, 0.8), 16), len(bits))
    elif style == 2:
        bits = np.unpackbits(rng.integers(44, rng.choice([58, 123]), size=count // 8 + 1, dtype=np.uint8))
    elif style == 3:
        bits = np.column_stack([bits, 1 - bits]).ravel()
    bits = bits[:count]
    if plain and rng.random() < 0.6:
        pattern = [[0, 1], [0, 1], [0, 0, 1, 1], [0] * 7 + [1], [0] * 7 + [1] * 8 + [0]][rng.integers(5)]
        idle = rng.random() < 0.3 and count > 1000
        length = int(count - _between(rng, 150, count / 2) if idle else min(_between(rng, 24, 600), 0.6 * count))
        bits[:length] = np.resize(pattern, length)
    return bits


def _modulator(name: str, rng: np.random.Generator) -> Modulator:
    if name == "GMSK":
        return Modulator(name, rolloff=rng.uniform(0.25, 0.6))
    if name in FREQUENCY_KEYED:
        c4fm = name == "4FSK" and rng.random() < 0.5
        index = (
            rng.uniform(0.22, 0.4) if c4fm else _between(rng, 0.3, 1.6) if rng.random() < 0.8 else _between(rng, 1.5, 8)
        )
        pulse = str(rng.choice(["rrc", "gaussian"] if c4fm else ["rectangular", "gaussian"]))
        return Modulator(name, pulse, rng.uniform(0.2, 0.6) if pulse == "rrc" else rng.uniform(0.3, 1), index)
    rectangular = rng.random() < (0.5 if name == "OOK" else 0.2)
    return Modulator(name, "rectangular" if rectangular else "rrc", rng.uniform(0.12, 0.55))


def _bursts(modulator: Modulator, step: float, rng: np.random.Generator) -> Array:
    """At `step` symbols per sample, with unit power while they last."""
    total = int(min(_between(rng, 110, 4000) if rng.random() < 0.5 else rng.uniform(1500, 4200), _MOST_SAMPLES * step))
    count = 1 if rng.random() < 0.6 else int(rng.integers(1, max(total // 130, 1) + 1) % 8 + 1)
    gap = (
        0
        if count == 1 and rng.random() < 0.45
        else min(_between(rng, 30, 6000 / count) / step, 2 * _MOST_SAMPLES / count)
    )
    plain = rng.random() < (0.6 if modulator.bits_per_symbol == 1 else 0.15)
    parts = []
    for _ in range(count):
        symbols = modulator.symbols(_payload(max(total // count, 64) * modulator.bits_per_symbol, rng, plain))
        times = np.arange(-gap * step * rng.uniform(0.3, 1) - rng.random(), len(symbols) + gap * step / 2 - 1, step)
        parts.append(
            modulator.waveform(symbols, times) * np.complex64(rng.uniform(0.6, 1.3) * np.exp(7j * rng.random()))
        )
    return np.concatenate(parts)


def _multipath(samples: Array, step: float, rng: np.random.Generator) -> Array:
    taps = np.zeros(int(_between(rng, 0.5, 8) / step) + 2, np.complex64)
    if rng.random() < 0.5:
        taps[[0, -1]] = 1, rng.uniform(0.15, 0.97) * np.exp(7j * rng.random())
    else:
        delays = rng.integers(len(taps), size=rng.integers(2, 6))
        taps[delays] = white_noise(len(delays), 1, rng)
    return np.convolve(samples, taps / np.linalg.norm(taps))[: len(samples)]


def _received(
    signal: Array, step: float, width: float, esn0_db: float, rng: np.random.Generator, center: float | None = None
) -> tuple[Array, Array]:
    """Through an amplifier, a channel and a receiver. Gives the carrier's frequency too."""
    if rng.random() < 0.12:
        size = np.abs(signal) * np.float32(_between(rng, 0.2, 1.2))
        signal = signal / np.sqrt(1 + size**2) * phasor(rng.uniform(-0.1, 0.1) * size**2 / (1 + size**2))
    if rng.random() < (0.45 if step > 1 / 12 and center is None else 0.1):
        signal = _multipath(signal, step, rng)
    if rng.random() < 0.12:
        fading = unit_power(smooth(white_noise(len(signal), 1, rng), int(_between(rng, 300, 5000) / step)))
        signal = signal * (1 + np.float32(rng.uniform(0.1, 0.7)) * fading)
    if rng.random() < 0.2:
        signal = wandering(signal, _between(rng, 0.002, 0.04) * np.sqrt(step), rng)
    room = max(0.45 - width / 2, 0.02)
    offset = (
        center
        if center is not None
        else rng.uniform(-room, room) * rng.choice([0, 0.1, 0.5, 1], p=[0.05, 0.3, 0.45, 0.2])
    )
    drift = min(_between(rng, 0.005, 1) * step, 1e-4 * step**2 * len(signal)) * rng.choice(
        [0, 1, -1], p=[0.7, 0.15, 0.15]
    )
    carrier = offset + drift * np.linspace(-0.5, 0.5, len(signal))
    samples = shifted(signal, carrier[0], drift / len(signal)) + white_noise(
        len(signal), 10 ** (-esn0_db / 10) / step, rng
    )
    if center is None and rng.random() < 0.15:
        samples += np.complex64(rng.uniform(0, 0.3) * np.exp(7j * rng.random())) + rng.uniform(0, 0.05) * np.conj(
            samples
        )
    if center is None and rng.random() < 0.14:
        level = _between(rng, 0.15, 1.5)
        samples = clipped(samples, level)
    if center is None and rng.random() < 0.15:
        samples = band_limited(samples, min(abs(offset) + width * rng.uniform(0.5, 1.5) + abs(drift), 0.48), 0.02)
    return samples.astype(np.complex64), carrier


def _keyed(rng: np.random.Generator) -> Scene:
    weights = np.array([_WEIGHTS.get(name, 1) for name in DIGITAL], float)
    modulator = _modulator(name := str(rng.choice(DIGITAL, p=weights / weights.sum())), rng)
    width = 1.3 + (name in FREQUENCY_KEYED) * (modulator.tone_spacing * (len(modulator.points) - 1) - 0.5)
    step = min(1 / _between(rng, *((1.9, 12) if rng.random() < 0.8 else (12, 100))), 0.9 / width)
    esn0_db = rng.uniform(3.3 * modulator.bits_per_symbol + (3 if name in (*FREQUENCY_KEYED, "OOK") else -3), 38)
    esn0_db += 15 * rng.random() * (step < 1 / 12)
    if rng.random() < (0.65 if name == "BPSK" else 0.88) or width * step > 0.3:
        samples, carrier = _received(_bursts(modulator, step, rng), step, width * step, esn0_db, rng)
        return Scene(samples, name, step, carrier)
    center = rng.uniform(0.6 * width * step, 0.5 - 0.6 * width * step)
    samples, carrier = _received(_bursts(modulator, step, rng), step, width * step, esn0_db, rng, center)
    return Scene(
        _as_audio(samples.real, min(center + width * step * rng.uniform(0.5, 2), 0.5), 0, rng), name, step, carrier
    )


def _as_audio(samples: Array, edge: float, coupling: float, rng: np.random.Generator) -> Array:
    """Through a radio's audio stages: a low-pass, a coupling capacitor, perhaps de-emphasis, and clipping."""
    f = fft.rfftfreq(len(samples)).astype(np.float32)
    response = flat_top(edge, 0.2 * edge)(f) * (1j * f + 1e-12) / (1j * f + coupling + 1e-12)
    if rng.random() < 0.3:
        response /= 1 + 1j * f / (edge * _between(rng, 0.3, 1.5))
    audio = unit_power(fft.irfft(fft.rfft(samples) * response, len(samples)).astype(np.float32))
    level = _between(rng, 0.2, 2) if rng.random() < 0.25 else np.inf
    return np.asarray(np.clip(audio, -level, level) + rng.normal(0, _between(rng, 1e-3, 0.03), len(audio)), np.float32)


def _through_fm_receiver(signal: Array, width: float, cnr_db: float, rng: np.random.Generator) -> Array:
    """Between bursts, a discriminator's noise is louder than the signal, unless a squelch closes."""
    edge = min(width * _between(rng, 0.5, 1.3), 0.48)
    noise = white_noise(len(signal), 10 ** (-cnr_db / 10) / (2 * edge), rng)
    band = band_limited(shifted(signal, width * rng.uniform(-0.1, 0.1)) + noise, edge, 0.15 * edge)
    audio = discriminate(Waveform(band, 1)).samples
    return audio * (smooth(power(signal), 64) > 0.01) if rng.random() < 0.15 else audio


def _discriminator_audio(rng: np.random.Generator) -> Scene:
    modulator = _modulator(name := str(rng.choice(FREQUENCY_KEYED, p=[0.5, 0.15, 0.35])), rng)
    width = 1 + modulator.tone_spacing * (len(modulator.points) - 1)
    step = min(1 / _between(rng, 2.4, 40), 0.8 / width)
    audio = _through_fm_receiver(_bursts(modulator, step, rng), width * step, rng.uniform(6, 28), rng)
    return Scene(
        _as_audio(audio, min(step * _between(rng, 0.55, 6), 0.5), step * _between(rng, 1e-4, 0.02), rng), name, step
    )


def _subcarrier(rng: np.random.Generator) -> Scene:
    """Audio FSK on FM, as it is on the air or behind a receiver."""
    # Bell 202 and the usual MSK modems, as index and centre in symbol rates; or any other.
    modems = [(5 / 6, 17 / 12)] * 2 + [(0.5, 0.75)] * 2 + [(0.5, 1.25), (1, 1.5), (2 / 3, 17 / 3)]
    index, middle = (
        modems[rng.integers(len(modems))] if rng.random() < 0.8 else (rng.uniform(0.5, 1), rng.uniform(0.8, 3))
    )
    step = 1 / min(middle * _between(rng, 7, 32), 160)
    center, tones = middle * step, _bursts(Modulator("2FSK", index=index), step, rng)
    wave = shifted(tones, center, 0, rng.random()).real
    audio = _as_audio(np.tanh(8 * wave) if rng.random() < 0.3 else wave, 0.4, center * rng.choice([0, 0, 2]), rng)
    deviation = center * rng.uniform(0.3, 1.3)
    signal = phasor(np.cumsum(audio * deviation, dtype=np.float64)) * (smooth(power(tones), int(20 / step)) > 1e-3)
    width = min(3 * (deviation + center), 0.9)
    if rng.random() < 0.25:
        return Scene(
            shifted(signal, rng.uniform(-0.03, 0.03)) + white_noise(len(signal), _between(rng, 1e-3, 0.3), rng),
            "2FSK",
            step,
        )
    heard = _through_fm_receiver(signal, width, rng.uniform(5, 30), rng)
    return Scene(
        _as_audio(heard, min(center * _between(rng, 1.7, 10), 0.5), center * _between(rng, 0.01, 0.3), rng),
        "2FSK",
        step,
    )


def _pulses(rng: np.random.Generator) -> Scene:
    """A remote control's repeated row of short and long pulses or gaps."""
    short, bits = _between(rng, 6, 40), rng.integers(2, size=rng.integers(20, 80))
    long = short * rng.uniform(1.8, 4.2)
    widths = np.where(bits, long, short)
    pairs = [(widths, long + short - widths), (np.full(len(bits), short), 2 * widths)][rng.integers(2)]
    row = np.append(np.column_stack(pairs).ravel(), [short, long * rng.uniform(3, 12)])
    edges = np.cumsum(np.tile(row, rng.integers(1, 8)) * rng.normal(1, 0.01)) + 500
    keying = smooth(
        (np.searchsorted(np.append(500, edges), np.arange(min(edges[-1] + 500, _MOST_SAMPLES))) % 2).astype(np.float32),
        2,
    )
    signal = wandering(keying.astype(np.complex64), _between(rng, 0.003, 0.2), rng)
    return Scene(_received(signal, 1 / short, 2 / short, rng.uniform(18, 45), rng)[0], "OOK")


def _unkeyed(rng: np.random.Generator) -> Scene:
    count, width = int(_between(rng, 8000, _MOST_SAMPLES)), _between(rng, 0.02, 0.2)
    name = str(rng.choice([*ANALOGUE, "FM", "AM-SSB-SC", "OFDM", "OFDM", "CW"]))
    if name == "OFDM":
        signal = ofdm(count, int(_between(rng, 24, 400)), width := 3.5 * width, 1 / rng.choice([4, 8, 16]), rng)
    elif name == "CW":
        signal = np.pad(np.ones(count, np.complex64), rng.choice([0, count // 3]))
    else:
        audio = foreign.spoken(count, width / 2, rng) if rng.random() < 0.6 else speech(count, width / 2, rng)
        signal = unit_power(
            modulate_audio(name, audio, width * _between(rng, 0.04, 0.5) if name == "FM" else rng.uniform(0.3, 1))
        )
    signal = np.conj(signal) if rng.random() < 0.5 else signal
    if rng.random() < 0.4:
        return Scene(_received(signal, width, width, rng.uniform(10, 35), rng)[0], name)
    noise = white_noise(len(signal), _between(rng, 3e-4, 0.2) / width, rng)
    samples = shifted(signal, rng.uniform(-0.5, 0.5) * (0.8 - width)) + noise
    return Scene(samples.real.copy() if name == "CW" and rng.random() < 0.3 else samples, name)


def _foreign(rng: np.random.Generator) -> Scene:
    count, width = int(_between(rng, 6000, _MOST_SAMPLES)), _between(rng, 0.04, 0.4)
    if rng.random() < 0.2:
        noise = white_noise(int(_between(rng, 260, _MOST_SAMPLES)), 1, rng) + np.float32(_between(rng, 0.01, 3))
        return Scene(noise if rng.random() < 0.6 else _as_audio(noise.real, _between(rng, 0.05, 0.5), 1e-3, rng), None)
    if rng.random() < 0.25:
        # What an FM receiver gives with no data on the air.
        talk = modulate_audio("FM", foreign.spoken(count, width / 4, rng), width / 8) * np.float32(rng.integers(2))
        return Scene(
            _as_audio(
                _through_fm_receiver(talk, width, rng.uniform(0, 30), rng), width * _between(rng, 0.2, 1.2), 1e-3, rng
            ),
            None,
        )
    signal = unit_power(foreign.SIGNALS[rng.integers(len(foreign.SIGNALS))](count, width, rng))
    if rng.random() < 0.3:
        samples = _received(
            signal, width, width, rng.uniform(5, 35), rng, rng.uniform(0.55 * width, 0.5 - 0.55 * width)
        )[0]
        return Scene(_as_audio(samples.real, 0.48, 0, rng), None)
    return Scene(_received(signal, width, width, rng.uniform(5, 35), rng)[0], None)
