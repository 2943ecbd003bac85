"""An analysis as a SigMF recording with annotations, for inspectrum, IQEngine and the like."""

from datetime import UTC
from pathlib import Path
from typing import Any

from blindrx.files import atomic, write_json
from blindrx.recording.recording import Recording
from blindrx.report.documents import RESULT_FORMAT
from blindrx.report.plots import frequency_edges
from blindrx.results import Analysis, Signal

META, DATA = "annotated.sigmf-meta", "annotated.sigmf-data"
MOST_COPIED_SAMPLES = 2**25


def write_annotations(folder: Path, analysis: Analysis, *, link: bool = True) -> list[str]:
    """Viewers want the samples beside the metadata: a link to a plain input, or else a copy of a small one."""
    recording = analysis.recording
    plain = recording.plain_file if link else None
    stored = plain is not None or recording.length <= MOST_COPIED_SAMPLES
    if stored:
        with atomic(folder / DATA) as partial:
            if plain is not None:
                partial.symlink_to(plain[0].resolve())
            else:
                with partial.open("wb") as file:
                    file.writelines(block.tobytes() for block in recording.blocks())
    common = {
        "core:datatype": plain[1] if plain else "rf32_le" if recording.is_real else "cf32_le",
        "core:version": "1.2.0",
        "core:extensions": [{"name": "blindrx", "version": f"{RESULT_FORMAT}.0.0", "optional": True}],
        **({"core:sample_rate": recording.sample_rate} if recording.sample_rate else {}),
        **({} if stored else {"core:metadata_only": True}),
    }
    boxes = [
        box for number, signal in enumerate(analysis.signals, 1) for box in _annotations(number, signal, recording)
    ]
    boxes.sort(key=lambda box: box["core:sample_start"])
    write_json(folder / META, {"global": common, "captures": _captures(recording), "annotations": boxes})
    return [META, DATA] if stored else [META]


def _captures(recording: Recording) -> list[dict[str, Any]]:
    center = _center(recording)
    captures: list[dict[str, Any]] = [
        {"core:sample_start": start, "core:frequency": center + shift} for start, _, shift in recording.tunings()
    ]
    # SigMF's times are UTC, so one without a zone is left out.
    if recording.start_time and recording.start_time.tzinfo:
        captures[0]["core:datetime"] = recording.start_time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return captures


def _center(recording: Recording) -> float:
    """Audio frequencies say nothing of where on the air a signal was."""
    return 0.0 if recording.is_real else recording.center_frequency or 0.0


def _annotations(number: int, signal: Signal, recording: Recording) -> list[dict[str, Any]]:
    rate, code = recording.sample_rate or 1.0, signal.code
    low, high = (_center(recording) + edge for edge in frequency_edges(signal, recording.is_real))
    own = {
        "signal": number,
        "modulation": signal.modulation,
        "confidence": signal.confidence,
        "symbol_rate": signal.symbol_rate if recording.sample_rate else None,
        "samples_per_symbol": signal.symbol_rate and rate / signal.symbol_rate,
        "code_rate": code and str(code.rate),
        "constraint_length": code and code.constraint_length,
        "code": str(code.code) if code and code.decoded_bits is not None else None,
    }
    shared = {
        **({"core:freq_lower_edge": low, "core:freq_upper_edge": high} if recording.sample_rate else {}),
        "core:label": signal.label if recording.sample_rate else signal.modulation,
        "core:generator": "blindrx",
        **{f"blindrx:{name}": value for name, value in own.items() if value is not None},
    }
    spans = (
        (min(max(round(b.start * rate), 0), recording.length - 1), round(b.duration * rate)) for b in signal.bursts
    )
    return [
        {"core:sample_start": start, "core:sample_count": max(min(count, recording.length - start), 1), **shared}
        for start, count in spans
    ]
