"""A whole simulated recording, with its truth."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from blindrx.arrays import Array, Bits
from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.dsp.filters import Waveform, flat_top
from blindrx.errors import InputError
from blindrx.modulation.table import PI4
from blindrx.protocols.protocol import Protocol
from blindrx.simulation.channel import clipped, shifted, white_noise
from blindrx.simulation.digital import FREQUENCY_KEYED, Modulator
from blindrx.simulation.frames import transmit, transmit_row
from blindrx.simulation.pulses import keyed, pulse_edges
from blindrx.sync.rates import discriminate

MOST_SAMPLES = 2**26
_SETTLING_BITS = 64
"""Before and after a burst's frames, as a transmitter is keyed for a little longer than they last."""
OUTPUTS = ("iq", "ssb", "fm")


@dataclass(frozen=True)
class Link:
    """One transmitter and its channel. Frequencies are in Hz and times in seconds."""

    modulator: Modulator = field(default_factory=lambda: Modulator("BPSK"))
    code: ConvolutionalCode | None = None
    data_bits: int = 4000
    """In each burst. The encoder starts afresh for each, and adds no tail."""
    bursts: int = 1
    gap: float = 0.1
    """Before, between and after the bursts."""
    sample_rate: float = 48000.0
    symbol_rate: float = 4800.0
    clock_error_ppm: float = 0.0
    esn0_db: float = 10.0
    offset_hz: float = 0.0
    drift_hz_per_s: float = 0.0
    output: str = "iq"
    """"iq", or mono audio: "ssb" with the signal at `offset_hz`, or "fm" from a discriminator."""
    protocol: Protocol | None = None
    """With one, a burst's data is its frames as that protocol sends them."""
    repeats: int = 4
    """Of each row, if the protocol has a pulse code. Each burst is then one row."""
    jitter: float = 0.0
    """RMS error of each edge of such pulses, as a share of the shortest."""
    clipping_db: float | None = None
    """By how much the signal's peak exceeds the converter's range."""

    def __post_init__(self) -> None:
        for item in fields(self):
            if isinstance(value := getattr(self, item.name), float) and not math.isfinite(value):
                raise InputError(f"{item.name} must be finite, not {value}")
        if min(self.data_bits, self.bursts, self.actual_symbol_rate) <= 0 or self.gap < 0:
            raise InputError("data bits, bursts and the symbol rate must be positive, and the gap not negative")
        if self.repeats < 1 or not 0 <= self.jitter <= 1 or abs(self.clipping_db or 0) > 100:
            raise InputError("repeats must be positive, the jitter from 0 to 1, and the clipping within 100 dB")
        if (
            self.protocol
            and self.protocol.pulse_codes
            and (self.code or self.modulator.modulation not in ("OOK", "2FSK"))
        ):
            raise InputError("pulses are sent as OOK or 2FSK, and without a convolutional code")
        if self.sample_rate < 2 * self.symbol_rate:
            raise InputError(f"sample rate {self.sample_rate:g} is below two samples per symbol")
        if abs(self.offset_hz) >= self.sample_rate / 2:
            raise InputError(f"offset {self.offset_hz:g} Hz lies outside a recording at {self.sample_rate:g} Hz")
        if self.output not in OUTPUTS:
            raise InputError(f"unknown output {self.output!r}; choose from {', '.join(OUTPUTS)}")
        if self.clipping_db is not None and self.output != "iq":
            raise InputError("only IQ can be clipped")
        if self.output == "ssb" and self.offset_hz < self.symbol_rate / 2:
            raise InputError("SSB audio needs an offset of at least half the symbol rate, to lie above 0 Hz")
        if self.output == "fm" and self.modulator.modulation not in FREQUENCY_KEYED:
            raise InputError(f"a discriminator's output makes sense only for {', '.join(FREQUENCY_KEYED)}")

    @property
    def actual_symbol_rate(self) -> float:
        return self.symbol_rate * (1 + 1e-6 * self.clock_error_ppm)


@dataclass(frozen=True, eq=False)
class Simulation:
    link: Link
    samples: Array
    data: Bits
    """(bursts, data bits)."""
    channel_bits: Bits
    bursts: tuple[tuple[float, float], ...]
    """Start and duration."""
    frames: tuple[tuple[bytes, ...], ...] = ()
    """Of each burst."""

    def truth(self) -> dict[str, Any]:
        link = self.link
        return {
            "sample_rate": link.sample_rate,
            "modulation": link.modulator.modulation,
            "symbol_rate": link.actual_symbol_rate,
            "esn0_db": link.esn0_db,
            "frequency": link.offset_hz,
            "drift_hz_per_s": link.drift_hz_per_s,
            "code": link.code and str(link.code),
            "protocol": link.protocol and link.protocol.name,
            "frames": [frame.hex() for burst in self.frames for frame in burst],
            "bursts": [
                {"start": start, "duration": duration, "data": "".join(map(str, data.tolist()))}
                for (start, duration), data in zip(self.bursts, self.data, strict=True)
            ],
        }


def simulate(link: Link, rng: np.random.Generator) -> Simulation:
    """Random data through the link. Each burst has its own carrier phase and symbol timing."""
    rate, step = link.sample_rate, link.actual_symbol_rate / link.sample_rate
    if link.data_bits * link.bursts > MOST_SAMPLES:
        raise InputError(f"the recording would have more samples than the limit of {MOST_SAMPLES:,}")
    if link.protocol and link.protocol.pulse_codes:
        return _pulsed(link, link.protocol, rng)
    data, frames = _data(link, rng)
    symbol_count = data.shape[1] / (link.code.rate if link.code else 1) / link.modulator.bits_per_symbol
    # Room for the pulses' tails on both sides of each burst.
    tail = min(12 / step, link.gap * rate / 2)
    stride = (symbol_count + 2) / step + link.gap * rate
    length = int(link.bursts * stride + link.gap * rate)
    _check_length(length)
    channel_bits = link.code.encode(data) if link.code else data
    samples, bursts = np.zeros(length, np.complex64), []
    for index, bits in enumerate(channel_bits):
        symbols = link.modulator.symbols(_labelled(bits, link))
        start = link.gap * rate + index * stride + rng.random() / step
        n = np.arange(int(start - tail), min(int(start + len(symbols) / step + tail) + 1, length))
        samples[n] += link.modulator.waveform(symbols, (n - start) * step - 0.5) * np.exp(2j * np.pi * rng.random())
        bursts.append((start / rate, len(symbols) / link.actual_symbol_rate))
    return Simulation(link, _received(samples, link, rng), data, channel_bits, tuple(bursts), frames)


def _pulsed(link: Link, protocol: Protocol, rng: np.random.Generator) -> Simulation:
    rate, code = link.sample_rate, protocol.pulse_codes[0]
    _check_length(round(link.bursts * link.repeats * link.data_bits * rate / link.symbol_rate))
    sent = [transmit_row(protocol, link.data_bits, rng) for _ in range(link.bursts)]
    scale = rate / 1e6 * link.symbol_rate / link.actual_symbol_rate
    trains = [scale * pulse_edges(code, row.bits, link.repeats, link.jitter, rng) for row in sent]
    sizes, pause = [int(train.max()) + 2 for train in trains], round(link.gap * rate)
    _check_length(sum(sizes) + pause * (link.bursts + 1))
    spacing = link.modulator.tone_spacing * link.symbol_rate / rate * (link.modulator.modulation != "OOK")
    parts = [np.pad(keyed(train, size, spacing), (pause, 0)) for train, size in zip(trains, sizes, strict=True)]
    ends = np.cumsum([len(part) for part in parts]).tolist()
    bursts = tuple(((end - size) / rate, size / rate) for end, size in zip(ends, sizes, strict=True))
    samples, rows = np.pad(np.concatenate(parts), (0, pause)), np.stack([row.bits for row in sent])
    return Simulation(link, _received(samples, link, rng), rows, rows, bursts, tuple(row.frames for row in sent))


def _check_length(length: int) -> None:
    if length > MOST_SAMPLES:
        raise InputError(f"the recording would have {length:,} samples, beyond the limit of {MOST_SAMPLES:,}")


def _received(samples: Array, link: Link, rng: np.random.Generator) -> Array:
    rate = link.sample_rate
    samples = shifted(samples, link.offset_hz / rate, link.drift_hz_per_s / rate**2)
    noise = white_noise(len(samples), 10 ** (-link.esn0_db / 10) / (link.actual_symbol_rate / rate), rng)
    if link.clipping_db is not None:
        return clipped(samples + noise, float(np.abs(samples).max()) * 10 ** (-link.clipping_db / 20))
    return _recorded(samples, noise, link)


def _data(link: Link, rng: np.random.Generator) -> tuple[Bits, tuple[tuple[bytes, ...], ...]]:
    """The bits and the frames of each burst. Random bits after the frames make the bursts equally long."""
    if link.protocol is None:
        return rng.integers(2, size=(link.bursts, link.data_bits), dtype=np.uint8), ()
    sent = [transmit(link.protocol, link.data_bits, rng) for _ in range(link.bursts)]
    longest = max(len(burst.bits) for burst in sent)
    data = rng.integers(2, size=(link.bursts, longest + 2 * _SETTLING_BITS), dtype=np.uint8)
    for row, burst in zip(data, sent, strict=True):
        row[_SETTLING_BITS:][: len(burst.bits)] = burst.bits
    return data, tuple(burst.frames for burst in sent)


def _labelled(bits: Bits, link: Link) -> Bits:
    """A protocol's dibits go onto the levels of C4FM and the steps of P25, which the modulator numbers otherwise."""
    if link.protocol is None or link.modulator.modulation not in ("4FSK", PI4):
        return bits
    dibits = np.pad(bits, (0, len(bits) % 2)).reshape(-1, 2)
    return np.asarray(
        (dibits[:, ::-1] if link.modulator.modulation == PI4 else dibits ^ np.array([0, 1], np.uint8)).ravel()
    )


def _recorded(signal: Array, noise: Array, link: Link) -> Array:
    if link.output == "iq":
        return np.asarray(signal + noise)
    if link.output == "ssb":
        # The real part folds the noise of negative frequencies onto the signal, so that noise is halved.
        return np.asarray(np.sqrt(np.float32(2)) * signal.real + noise.real)
    index = link.modulator.tone_spacing
    edge = link.symbol_rate * (0.5 + index * (2**link.modulator.bits_per_symbol - 1) / 2) + abs(link.offset_hz)
    band = Waveform(signal + noise, link.sample_rate).band(0, 1.2 * edge, flat_top(edge, 0.2 * edge), link.sample_rate)
    return discriminate(band).samples


def bit_errors(received: Bits, sent: Bits) -> int:
    """How many bits of `sent` are wrong or missing where it fits `received` best, either way up."""
    size = len(received) + len(sent)
    spectra = np.fft.rfft(1 - 2.0 * received, size) * np.fft.rfft(1 - 2.0 * sent[::-1], size)
    agreement = np.fft.irfft(spectra, size)
    shift = int(np.abs(agreement).argmax())
    overlap = min(shift + 1, len(sent), len(received), size - 1 - shift)
    return len(sent) - round((overlap + float(abs(agreement[shift]))) / 2)
