"""The report: one HTML file with its pictures inside it."""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from blindrx.coding.convolutional.code import ConvolutionalCode
from blindrx.errors import printable
from blindrx.report import plots, verdicts
from blindrx.report.wording import figure, signal_rows
from blindrx.results import Analysis, Signal

_HEX_BYTES = 512
_MOST_PICTURED = 12
_MOST_FRAMES = 100


def render_report(file: str, analysis: Analysis) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("blindrx.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["figure"] = figure
    return environment.get_template("report.html.jinja").render(
        file=printable(file),
        analysis=analysis,
        most_shown=_MOST_FRAMES,
        spectrogram=_picture(partial(plots.draw_spectrogram, analysis=analysis), (10, 3.6), (0.085, 0.14)),
        nothing=None if analysis.signals else verdicts.nothing_found(analysis),
        sections=[_section(signal, analysis, i < _MOST_PICTURED) for i, signal in enumerate(analysis.signals)],
    )


def _section(signal: Signal, analysis: Analysis, pictured: bool) -> dict[str, Any]:
    in_hertz, code = analysis.sample_rate is not None, signal.code and signal.code.code
    panels = plots.panels(signal) if pictured else {}
    section = {
        "signal": signal,
        "rows": list(signal_rows(signal, analysis)),
        "verdict": verdicts.verdict(signal, in_hertz, analysis.codes_searched is not None),
        "pictures": {
            title: _picture(lambda axes, draw=draw: draw(axes, signal, in_hertz), (3.6, 3), (0.22, 0.16))  # type: ignore[misc]
            for title, draw in panels.items()
        },
        "code": code if isinstance(code, ConvolutionalCode) else None,
        "frames": [(frame, hex_dump(frame.data)) for frame in signal.frames[:_MOST_FRAMES]],
        "packets": signal.packets and "\n".join(packet.hex(" ") for packet in signal.packets.packets[:_MOST_FRAMES]),
        "data": None,
    }
    if pictured and (bits := signal.payload_start(2**20)) is not None:
        period = plots.strongest_period(bits)
        width = period * -(-48 // period) if period else min(128, len(bits))
        section["data"] = {
            "kind": "Payload bits"
            if signal.undone_bits is not None
            else "Channel bits"
            if signal.decoded_bits is None
            else "Data bits",
            "hex": hex_dump(np.packbits(bits[: 8 * _HEX_BYTES]).tobytes()),
            "period": period,
            "width": width,
            "raster": _picture(partial(plots.draw_raster, bits=bits, width=width), (10, 3), (0.07, 0.17)),
        }
    return section


def hex_dump(data: bytes) -> str:
    """Sixteen bytes to a line, as hex and as text."""
    lines = (data[start : start + 16] for start in range(0, len(data), 16))
    return "\n".join(f"{line.hex(' '):<48} {''.join(chr(b) if 32 <= b < 127 else '.' for b in line)}" for line in lines)


def _picture(draw: Callable[[Axes], None], size: tuple[float, float], corner: tuple[float, float]) -> str:
    """A data URI. The margins are fixed, since fitting them would draw everything twice."""
    canvas = Figure(size)
    draw(canvas.add_axes((*corner, 0.98 - corner[0], 0.97 - corner[1])))
    png = io.BytesIO()
    canvas.savefig(png, format="png", dpi=100, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
