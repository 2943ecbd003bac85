"""Demodulating analogue signals to audio."""

import numpy as np

from blindrx.arrays import Array
from blindrx.dsp.filters import Waveform, flat_top, phasor, smooth
from blindrx.dsp.spectrum import Spectrum
from blindrx.dsp.tones import track_tone
from blindrx.sync.rates import discriminate

_LOWEST_VOICE = 0.08
"""Where speech begins, as a share of where it ends: 250 Hz of about 3 kHz."""


def demodulate_audio(waveform: Waveform, modulation: str) -> Array:
    """Real audio at the waveform's rate, with zero mean. Without a carrier, SSB's tuning is a guess."""
    spectrum = Spectrum.of(waveform, waveform.rate / 1024)
    audio: Array
    if modulation == "FM":
        audio = discriminate(waveform).samples
        audio = (
            Waveform(audio, waveform.rate)
            .lowpass(spectrum.width, flat_top(0.7 * spectrum.width, 0.3 * spectrum.width), waveform.rate)
            .samples
        )
    elif modulation == "AM-DSB-WC":
        audio = np.abs(waveform.samples)
    elif modulation == "AM-SSB-SC":
        low, high, weight = spectrum.edges(0.01)
        # Speech is strongest at its low end, so the carrier lies beyond the edge that the power is nearer to.
        carrier = (
            low - _LOWEST_VOICE * (high - low) if weight - low < high - weight else high + _LOWEST_VOICE * (high - low)
        )
        audio = (waveform.samples * phasor(-carrier / waveform.rate * np.arange(len(waveform.samples)))).real
    else:
        order = 2 if modulation == "AM-DSB-SC" else 1
        # The carrier is the strongest line, though a voice's harmonics may stand out more from their surroundings.
        tone = waveform.samples**order
        rough = np.fft.fftfreq(len(tone))[np.abs(np.fft.fft(tone)).argmax()] * np.arange(len(tone))
        cycles = (rough + track_tone(tone * phasor(-rough), 0.002, 1000, 1024, steady=True).cycles) / order
        audio = (waveform.samples * phasor(-cycles)).real
    return np.asarray(audio - smooth(audio, round(20 * waveform.rate / spectrum.width) + 256))[: len(waveform.samples)]
