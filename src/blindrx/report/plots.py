"""Pictures of an analysis. Each function draws on the Matplotlib axes that it is given."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy import fft

from blindrx.arrays import Bits
from blindrx.dsp.filters import spectrogram
from blindrx.results import Analysis, Signal

_COLUMNS, _BINS, _FRAMES_PER_COLUMN = 700, 256, 16
_BOX = "#ff5252"
_MOST_BOXES = 200
_INK = "#1565c0"


def overview(analysis: Analysis) -> Figure:
    shown = analysis.signals[:4]
    figure = Figure((10, 3.4 + 2.5 * len(shown)), layout="constrained")
    grid = figure.add_gridspec(1 + len(shown), 3, height_ratios=[3.4, *[2.5] * len(shown)])
    draw_spectrogram(figure.add_subplot(grid[0, :]), analysis)
    for row, signal in enumerate(shown, 1):
        for column, (title, draw) in enumerate(panels(signal).items()):
            axes = figure.add_subplot(grid[row, column], title=f"{row}: {title}")
            draw(axes, signal, analysis.sample_rate is not None)
    return figure


def panels(signal: Signal) -> dict[str, Any]:
    """The pictures that this signal has, by title."""
    displays = signal.displays
    found: dict[str, Any] = {}
    if displays is not None:
        found["Spectrum"] = _draw_spectrum
        if displays.widths is not None:
            found["Pulse and gap widths"] = _draw_widths
        elif signal.symbols is not None:
            found["Constellation" if displays.eye is None else "Eye diagram"] = _draw_symbols
        if displays.track is not None:
            found["Carrier"] = _draw_track
    return found


def _units(in_hertz: bool) -> tuple[str, str]:
    return ("Time, s", "Frequency, Hz") if in_hertz else ("Time, samples", "Cycles per sample")


def draw_spectrogram(axes: Axes, analysis: Analysis) -> None:
    recording, rate = analysis.recording, analysis.sample_rate or 1.0
    size = _BINS * (1 + recording.is_real)
    count = min(max(recording.length // size, 1), _COLUMNS)
    step = recording.length // count
    # A long recording is sampled, not read whole.
    taken = min(max(step // size, 1), _FRAMES_PER_COLUMN) * size
    if recording.length <= 2**24:
        whole = recording.read(0, recording.length + size)
        pieces = [whole[i * step : i * step + taken] for i in range(count)]
    else:
        pieces = [recording.read(i * step, i * step + taken) for i in range(count)]
    samples = np.concatenate(pieces)
    samples = samples / max(float(np.abs(samples.view(np.float32)).max()), 1e-30)
    image = 10 * np.log10(spectrogram(samples, size, size).reshape(count, taken // size, -1).mean(axis=1).T + 1e-12)
    low = 0 if recording.is_real else -rate / 2
    top = np.quantile(image, 0.9995)
    axes.imshow(
        image if recording.is_real else fft.fftshift(image, axes=0),
        origin="lower",
        aspect="auto",
        extent=(0, recording.length / rate, low, rate / 2),
        vmin=min(max(np.quantile(image, 0.1), top - 60), top - 15),
        vmax=top,
    )
    for number, signal in enumerate(analysis.signals, 1):
        # The picture shows the samples as they lie in the file: without pauses, and all at the first capture's rate.
        stretch = recording.stretch_at(signal.start)
        scale = rate / stretch.rate
        bottom, upper = (scale * (edge - stretch.shift) for edge in frequency_edges(signal, recording.is_real))
        for burst in signal.bursts[:_MOST_BOXES]:
            corner, width = (stretch.sample_at(burst.start) / rate, bottom), burst.duration / scale
            axes.add_patch(Rectangle(corner, width, upper - bottom, fill=False, color=_BOX, lw=1.2))
        corner = (stretch.sample_at(signal.start) / rate, min(upper, rate / 2))
        axes.annotate(
            str(number), corner, color="white", va="top", weight="bold", bbox={"fc": _BOX, "lw": 0, "pad": 1.5}
        )
    axes.set(
        xlabel=_units(rate != 1)[0] + ", with the captures end to end" * (len(recording.stretches) > 1),
        ylabel=_units(rate != 1)[1],
        xlim=(0, recording.length / rate),
        ylim=(low, rate / 2),
    )


def frequency_edges(signal: Signal, is_audio: bool) -> tuple[float, float]:
    """A discriminator's output lies from 0 Hz up. Everything else lies around its frequency."""
    low = signal.frequency - signal.bandwidth / 2
    low = max(low, 0) if is_audio else low
    return low, low + signal.bandwidth


def _draw_spectrum(axes: Axes, signal: Signal, in_hertz: bool) -> None:
    assert signal.displays is not None
    frequencies, levels = signal.displays.spectrum
    axes.plot(frequencies, np.maximum(levels - levels.max(), -70), color=_INK, lw=1)
    axes.set(xlabel=_units(in_hertz)[1], ylabel="dB")
    axes.locator_params(axis="x", nbins=4)


def _draw_symbols(axes: Axes, signal: Signal, _: bool) -> None:
    assert signal.displays is not None
    assert signal.symbols is not None
    if signal.displays.eye is None:
        symbols = signal.symbols[:: len(signal.symbols) // 6000 + 1]
        axes.plot(symbols.real, symbols.imag, ".", color=_INK, ms=2, alpha=0.35, mew=0)
        axes.set(xlim=(-2, 2), ylim=(-2, 2), aspect="equal", xlabel="I", ylabel="Q")
        return
    # Two samples to a symbol are enough to rebuild the filtered waveform.
    fine = fft.irfft(fft.rfft(signal.displays.eye), 6 * len(signal.displays.eye)) * 6
    traces = np.lib.stride_tricks.sliding_window_view(fine, 25)[48:-48:12]
    axes.plot(np.linspace(-1, 1, 25), traces.T, color=_INK, lw=0.5, alpha=0.2)
    axes.set(xlim=(-1, 1), ylim=(-2, 2), xlabel="Symbols")


def _draw_widths(axes: Axes, signal: Signal, in_hertz: bool) -> None:
    assert signal.displays is not None
    assert signal.displays.widths is not None
    pulses, gaps = (own[(own > 0) & (own < np.inf)] / (1 if in_hertz else 1e6) for own in signal.displays.widths.T)
    bins = np.geomspace(0.7 * min(pulses.min(), gaps.min()), 1.4 * max(pulses.max(), gaps.max()), 80).tolist()
    axes.hist([pulses, gaps], bins, stacked=True, color=[_INK, _BOX], label=["Pulses", "Gaps"])
    axes.set(xscale="log", xlabel="Microseconds" if in_hertz else "Samples", ylabel="Count")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.legend()


def _draw_track(axes: Axes, signal: Signal, in_hertz: bool) -> None:
    assert signal.displays is not None
    assert signal.displays.track is not None
    axes.plot(*signal.displays.track, ".-", color=_INK, lw=1, ms=2)
    axes.set(xlabel=_units(in_hertz)[0], ylabel=_units(in_hertz)[1])
    axes.ticklabel_format(useOffset=False)


def strongest_period(bits: Bits) -> int | None:
    """The lag at which the bits repeat most, if it stands out from chance; of its multiples, the first."""
    signs = 1 - 2.0 * bits[: 2**20]
    longest = min(len(signs) // 3, 16384)
    if longest <= 8:
        return None
    spectrum = fft.rfft(signs - signs.mean(), 2 * len(signs))
    scores = fft.irfft(np.abs(spectrum) ** 2)[: longest + 1] / np.sqrt(len(signs) - np.arange(longest + 1))
    scores[:8] = 0
    return int((scores > 0.9 * scores.max()).argmax()) if scores.max() > 5 else None


def draw_raster(axes: Axes, bits: Bits, width: int) -> None:
    rows = bits[: min(len(bits) // width, 512) * width].reshape(-1, width)
    axes.imshow(rows, cmap="gray_r", aspect="auto", vmin=0, vmax=1, interpolation="nearest" if width < 900 else "auto")
    axes.set(xlabel="Bit in the row", ylabel="Row")
