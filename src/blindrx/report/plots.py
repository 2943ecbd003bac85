"""Pictures of a whole analysis, and of bits. Each function draws on the Matplotlib axes that it is given."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy import fft

from blindrx.arrays import Array, Bits
from blindrx.dsp.filters import spectrogram
from blindrx.report.signal_plots import label_frequency, panels
from blindrx.results import Analysis, Burst, Signal

_COLUMNS, _BINS, _FRAMES_PER_COLUMN = 700, 256, 16
_BOX = "#ff5252"
_MOST_BOXES = 200


def overview(analysis: Analysis) -> Figure:
    shown = analysis.signals[:4]
    figure = Figure((10, 3.4 + 2.5 * len(shown)), layout="constrained")
    grid = figure.add_gridspec(1 + len(shown), 3, height_ratios=[3.4, *[2.5] * len(shown)])
    draw_spectrogram(figure.add_subplot(grid[0, :]), analysis)
    for row, signal in enumerate(shown, 1):
        for column, (title, draw) in enumerate(panels(signal).items()):
            axes = figure.add_subplot(grid[row, column], title=f"{row}: {title}")
            draw(axes, signal, analysis)
    return figure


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
        for burst in signal.bursts[:_MOST_BOXES]:
            left, bottom, right, upper = extent_of(signal, analysis, burst)
            axes.add_patch(Rectangle((left, bottom), right - left, upper - bottom, fill=False, color=_BOX, lw=1.2))
        left, _, _, upper = extent_of(signal, analysis)
        corner = left, min(upper, rate / 2)
        axes.annotate(
            str(number),
            corner,
            (-2, 0),
            textcoords="offset points",
            color="white",
            ha="right" if left > 0.03 * recording.length / rate else "left",
            va="top",
            weight="bold",
            bbox={"fc": _BOX, "lw": 0, "pad": 1.5},
        )
    axes.set(
        xlabel=("Time, s" if rate != 1 else "Time, samples")
        + ", with the captures end to end" * (len(recording.stretches) > 1),
        xlim=(0, recording.length / rate),
        ylim=(low, rate / 2),
    )
    label_frequency(axes, "y", rate != 1)


def extent_of(signal: Signal, analysis: Analysis, burst: Burst | None = None) -> tuple[float, float, float, float]:
    """Left, bottom, right and top in the spectrogram, which shows the samples as they lie in the file.

    That is without pauses, and all at the first capture's rate.
    """
    stretch, rate, span = analysis.recording.stretch_at(signal.start), analysis.sample_rate or 1.0, burst or signal
    scale, left = rate / stretch.rate, stretch.sample_at(span.start) / rate
    bottom, top = (scale * (edge - stretch.shift) for edge in frequency_edges(signal, analysis.recording.is_real))
    return left, bottom, left + span.duration / scale, top


def frequency_edges(signal: Signal, is_audio: bool) -> tuple[float, float]:
    """A discriminator's output lies from 0 Hz up. Everything else lies around its frequency."""
    low = signal.frequency - signal.bandwidth / 2
    low = max(low, 0) if is_audio else low
    return low, low + signal.bandwidth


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


def draw_raster(axes: Axes, rows: Array) -> None:
    """Ones are black, and NaN is grey."""
    smoothing = "nearest" if rows.shape[1] < 900 else "auto"
    axes.imshow(rows, cmap="gray_r", aspect="auto", vmin=0, vmax=1, interpolation=smoothing)
    axes.set(xlabel="Bit in the row", ylabel="Row", facecolor="#d5dbe3")
    axes.locator_params(integer=True)
