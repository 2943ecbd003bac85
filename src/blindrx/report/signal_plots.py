"""The pictures that suit one signal. Each function draws on the Matplotlib axes that it is given."""

from typing import Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter
from scipy import fft

from blindrx.arrays import Array
from blindrx.demodulation.front_end import channel
from blindrx.dsp.filters import Waveform, smooth
from blindrx.results import Analysis, Signal
from blindrx.sync.rates import discriminate

INK, MARK = "#1565c0", "#e53935"
_TRACED_SYMBOLS, _TRACED_PULSES, _MOST_TRACED_SAMPLES = 96, 40, 2**21
_FINE = 12
"""Points to a symbol, when an eye's waveform is rebuilt from two."""


class Panel(Protocol):
    def __call__(self, axes: Axes, signal: Signal, analysis: Analysis) -> None: ...


def panels(signal: Signal) -> dict[str, Panel]:
    """The square ones, by title."""
    found: dict[str, Panel] = {}
    if displays := signal.displays:
        found["Spectrum"] = _draw_spectrum
        if displays.widths is not None:
            found["Pulse and gap widths"] = _draw_widths
        elif displays.eye is not None:
            found |= {"Eye diagram": _draw_eye, "Symbol levels": _draw_levels}
        elif signal.symbols is not None:
            found["Constellation"] = _draw_constellation
        if displays.track is not None:
            found["Carrier"] = _draw_track
    return found


def strips(signal: Signal) -> dict[str, Panel]:
    """The wide ones, which run along time."""
    what = "Envelope" if signal.modulation == "OOK" else "Frequency"
    if signal.displays and signal.displays.widths is not None:
        return {f"{what} of the first pulses, and where they were sliced": _draw_pulses}
    if signal.displays and signal.displays.eye is not None:
        return {f"{what} after filtering, and the decision on each symbol": _draw_decisions}
    return {}


def label_frequency(axes: Axes, which: str, in_hertz: bool) -> None:
    axis = getattr(axes, f"{which}axis")
    axis.set_label_text("Frequency, Hz" if in_hertz else "Cycles per sample")
    if in_hertz:
        axis.set_major_formatter(EngFormatter(sep=""))


def _draw_spectrum(axes: Axes, signal: Signal, analysis: Analysis) -> None:
    assert signal.displays is not None
    frequencies, levels = signal.displays.spectrum
    axes.plot(frequencies, np.maximum(levels - levels.max(), -70), color=INK, lw=1)
    axes.set(ylabel="dB")
    axes.locator_params(axis="x", nbins=4)
    label_frequency(axes, "x", analysis.sample_rate is not None)


def _some_symbols(signal: Signal) -> Array:
    assert signal.symbols is not None
    return signal.symbols[:: len(signal.symbols) // 6000 + 1]


def _draw_constellation(axes: Axes, signal: Signal, analysis: Analysis) -> None:
    symbols = _some_symbols(signal)
    axes.plot(symbols.real, symbols.imag, ".", color=INK, ms=2, alpha=0.35, mew=0)
    axes.set(xlim=(-2, 2), ylim=(-2, 2), aspect="equal", xlabel="I", ylabel="Q")


def _draw_levels(axes: Axes, signal: Signal, analysis: Analysis) -> None:
    axes.hist(_some_symbols(signal).real, 60, range=(-2, 2), color=INK, histtype="stepfilled")
    axes.set(xlabel="Level", ylabel="Count")


def _fine_eye(signal: Signal) -> Array:
    assert signal.displays is not None
    assert signal.displays.eye is not None
    symbols, between = signal.displays.eye.reshape(-1, 2).T
    # Only the symbols have been equalised, so the midpoints are brought to their gain and offset.
    middles = np.column_stack([between, np.ones(len(between))])
    between = middles @ np.linalg.lstsq(middles, (symbols + np.roll(symbols, -1)) / 2)[0]
    samples = np.column_stack([symbols, between]).ravel()
    return np.asarray(fft.irfft(fft.rfft(samples), _FINE * len(symbols)) * (_FINE // 2))


def _draw_eye(axes: Axes, signal: Signal, analysis: Analysis) -> None:
    traces = np.lib.stride_tricks.sliding_window_view(_fine_eye(signal), 2 * _FINE + 1)[4 * _FINE : -4 * _FINE : _FINE]
    axes.plot(np.linspace(-1, 1, 2 * _FINE + 1), traces.T, color=INK, lw=0.5, alpha=0.2)
    axes.set(xlim=(-1, 1), ylim=(-2, 2), xlabel="Symbols")


def _draw_decisions(axes: Axes, signal: Signal, analysis: Analysis) -> None:
    assert signal.displays is not None
    assert signal.displays.levels is not None
    fine, levels = _fine_eye(signal), signal.displays.levels
    fine = fine[max(len(fine) // _FINE - _TRACED_SYMBOLS, 0) // 2 * _FINE :][: _TRACED_SYMBOLS * _FINE]
    symbols = fine[::_FINE]
    axes.plot(np.arange(len(fine)) / _FINE, fine, color=INK, lw=1)
    axes.plot(levels[np.abs(symbols[:, None] - levels).argmin(axis=1)], ".", color=MARK, ms=5)
    axes.set(xlabel="Symbols", ylabel="Level", xlim=(0, len(symbols)), ylim=(levels.min() - 1, levels.max() + 1))


def _draw_pulses(axes: Axes, signal: Signal, analysis: Analysis) -> None:
    assert signal.displays is not None
    assert signal.displays.widths is not None
    assert signal.symbol_rate is not None
    widths = signal.displays.widths[:_TRACED_PULSES].ravel() / 1e6
    stretch, margin = analysis.recording.stretch_at(signal.start), 2 / signal.symbol_rate
    edges = signal.start + np.cumsum(np.append(0, widths))
    edges = edges[edges <= signal.start + signal.bursts[0].duration + margin]
    first = stretch.sample_at(edges[0] - margin)
    samples = analysis.recording.read(first, min(stretch.sample_at(edges[-1] + margin), first + _MOST_TRACED_SAMPLES))
    scaled = Waveform(samples / max(np.abs(samples.view(np.float32)).max(), np.float32(1e-37)), stretch.rate)
    band = channel(
        scaled, signal.frequency - stretch.shift, min(signal.bandwidth / 2 + 2 * signal.symbol_rate, stretch.rate / 3)
    )
    is_ook, in_hertz = signal.modulation == "OOK", analysis.sample_rate is not None
    trace = np.abs(band.samples) if is_ook else discriminate(band).samples * band.rate / (2 * np.pi)
    trace, unit = smooth(trace, max(round(band.rate / signal.symbol_rate / 4), 1)), 1e3 if in_hertz else 1
    axes.plot((stretch.time_of(first) - edges[0] + np.arange(len(trace)) / band.rate) * unit, trace, color=INK, lw=1)
    low, high = np.quantile(trace, [0.03, 0.97]) if is_ook else signal.parameters["deviation"] * np.array([-1, 1])
    axes.stairs(np.resize([high, low], len(edges) - 1), (edges - edges[0]) * unit, baseline=None, color=MARK, lw=0.8)
    axes.set(
        xlabel="Milliseconds" if in_hertz else "Samples",
        ylabel="Amplitude",
        ylim=(1.4 * low - 0.4 * high, 1.4 * high - 0.4 * low),
    )
    axes.margins(x=0)
    if not is_ook:
        label_frequency(axes, "y", in_hertz)


def _draw_widths(axes: Axes, signal: Signal, analysis: Analysis) -> None:
    assert signal.displays is not None
    assert signal.displays.widths is not None
    in_hertz = analysis.sample_rate is not None
    pulses, gaps = (own[(own > 0) & (own < np.inf)] / (1 if in_hertz else 1e6) for own in signal.displays.widths.T)
    bins = np.geomspace(0.7 * min(pulses.min(), gaps.min()), 1.4 * max(pulses.max(), gaps.max()), 80).tolist()
    axes.hist([pulses, gaps], bins, stacked=True, histtype="stepfilled", color=[INK, MARK], label=["Pulses", "Gaps"])
    axes.set(xscale="log", xlabel="Microseconds" if in_hertz else "Samples", ylabel="Count")
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5) if bins[-1] < 60 * bins[0] else (1,)), minor_formatter=NullFormatter()
    )
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.legend()


def _draw_track(axes: Axes, signal: Signal, analysis: Analysis) -> None:
    assert signal.displays is not None
    assert signal.displays.track is not None
    in_hertz = analysis.sample_rate is not None
    axes.plot(*signal.displays.track, ".-", color=INK, lw=1, ms=2)
    axes.set(
        xlabel="Time, s" if in_hertz else "Time, samples", ylabel="Frequency, Hz" if in_hertz else "Cycles per sample"
    )
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(axis="x", nbins=5)
