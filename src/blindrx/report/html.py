"""The report: one HTML file with its pictures inside it."""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.protocols.files import toml_value
from blindrx.protocols.link import FoundLayer
from blindrx.report import advice, packets, plots, signal_plots, verdicts
from blindrx.report.documents import Document
from blindrx.report.overview import SURVEY_HEADER, survey_rows
from blindrx.report.templates import render
from blindrx.report.wording import describe_field, measured_rows, signal_code_rows
from blindrx.results import Analysis, Signal

_HEX_BYTES = 512
_MOST_PICTURED = 12
_WIDE, _STRIP, _SMALL = (10, 3.6), (10, 2.4), (3.6, 3)
_LONGEST_VALUE = 72


class _Picture(NamedTuple):
    uri: str
    axes: Axes


def render_report(title: str, analysis: Analysis, document: Document, run: advice.Run) -> str:
    spectrogram = _picture(partial(plots.draw_spectrogram, analysis=analysis), _WIDE)
    return render(
        "report",
        title=title,
        analysis=analysis,
        header=SURVEY_HEADER,
        survey=survey_rows(document),
        spectrogram=spectrogram.uri,
        boxes=[_percentages(spectrogram.axes, plots.extent_of(signal, analysis)) for signal in analysis.signals],
        nothing=None
        if analysis.signals
        else (verdicts.nothing_found(analysis), advice.when_nothing_is_found(analysis, run)),
        sections=[_section(analysis, number, run) for number in range(1, len(analysis.signals) + 1)],
    )


def _section(analysis: Analysis, number: int, run: advice.Run) -> dict[str, Any]:
    signal, pictured = analysis.signals[number - 1], number <= _MOST_PICTURED
    code = signal.code and signal.code.code

    def drawn(panels: dict[str, signal_plots.Panel], size: tuple[float, float]) -> dict[str, str]:
        bound = {title: partial(draw, signal=signal, analysis=analysis) for title, draw in panels.items() if pictured}
        return {title: _picture(draw, size).uri for title, draw in bound.items()}

    return {
        "signal": signal,
        "rows": [*measured_rows(signal, analysis)],
        "code_rows": [*signal_code_rows(signal, analysis)],
        "verdict": verdicts.verdict(signal, analysis.sample_rate is not None, analysis.codes_searched is not None),
        "steps": advice.next_steps(analysis, number, run),
        "pictures": drawn(signal_plots.panels(signal), _SMALL),
        "strips": drawn(signal_plots.strips(signal), _STRIP),
        "layers": [(layer, _parameters(layer)) for layer in signal.layers],
        "code": code if isinstance(code, ConvolutionalCode) else None,
        "listings": [(one, [(x.kind, describe_field(x)) for x in one.fields]) for one in packets.listings(signal)],
        "raster": _raster(signal) if pictured else None,
    }


def _parameters(layer: FoundLayer) -> list[tuple[str, str]]:
    """As a protocol file has them."""
    texts = {key: toml_value(key, value).strip('"') for key, value in layer.parameters.items() if key != "type"}
    return [(key, text[:_LONGEST_VALUE] + "..." * (len(text) > _LONGEST_VALUE)) for key, text in texts.items()]


def _raster(signal: Signal) -> dict[str, Any] | None:
    if (rows := packets.aligned_raster(signal)) is not None:
        return {
            "picture": _picture(partial(plots.draw_raster, rows=rows), _STRIP).uri,
            "caption": "One packet to a row.",
            "hex": "",
        }
    if signal.frames or signal.rows or (bits := signal.payload_start(2**20)) is None or not len(bits):
        return None
    period = plots.strongest_period(bits)
    width = period * -(-48 // period) if period else min(128, len(bits))
    rows = bits[: min(len(bits) // width, 512) * width].reshape(-1, width)
    kind = "payload" if signal.undone_bits is not None else "channel" if signal.decoded_bits is None else "data"
    found = f"they repeat most after {period:,}" if period else "no period stands out"
    return {
        "picture": _picture(partial(plots.draw_raster, rows=rows), _WIDE).uri,
        "caption": f"The {kind} bits, {width:,} to a row; {found}.",
        "hex": hex_dump(np.packbits(bits[: 8 * _HEX_BYTES]).tobytes()),
    }


def hex_dump(data: bytes) -> str:
    """Sixteen bytes to a line, as hex and as text."""
    lines = (data[start : start + 16] for start in range(0, len(data), 16))
    return "\n".join(f"{line.hex(' '):<48} {packets.as_text(line)}" for line in lines)


def _picture(draw: Callable[[Axes], None], size: tuple[float, float]) -> _Picture:
    canvas = Figure(size, layout="constrained")
    draw(axes := canvas.add_subplot())
    png = io.BytesIO()
    canvas.savefig(png, format="png", dpi=100, pil_kwargs={"compress_level": 3})
    return _Picture("data:image/png;base64," + base64.b64encode(png.getvalue()).decode(), axes)


def _percentages(axes: Axes, corners: tuple[float, float, float, float]) -> list[float]:
    """Left, top, width and height within the whole picture, of a box from left, bottom, right and top in data."""
    within = axes.transLimits.transform(np.reshape(corners, (2, 2))).clip(0, 1)
    (left, bottom), (right, top) = axes.get_position().min + within * axes.get_position().size
    return [round(100 * float(share), 2) for share in (left, 1 - top, right - left, top - bottom)]
