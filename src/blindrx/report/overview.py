"""The survey table: one row for each signal, for the terminal, the report, a notebook and an archive's index."""

from blindrx.report.documents import Document, analysis_document
from blindrx.report.wording import counted, figure, hertz, seconds
from blindrx.results import Analysis

SURVEY_HEADER = (
    "Signal",
    "Frequency",
    "Modulation",
    "Rate",
    "Confidence",
    "Protocol or code",
    "Gives",
    "Width",
    "Time",
)


def survey_rows(document: Document) -> list[tuple[str, ...]]:
    """From a result as it is stored, which may be that of an earlier release."""
    in_hertz, center = bool(document["sample_rate"]), document["center_frequency"]
    return [
        (
            str(number),
            f"{(center + one['frequency']) / 1e6:.4f} MHz"
            if center and in_hertz
            else hertz(one["frequency"], in_hertz),
            one["modulation"],
            "" if one["symbol_rate"] is None else figure(one["symbol_rate"]) + (" Bd" if in_hertz else "/sample"),
            f"{one['confidence']:.2f}",
            protocol_or_code(one),
            _gives(one),
            hertz(one["bandwidth"], in_hertz),
            seconds(one["start"], one["start"] + one["duration"], in_hertz),
        )
        for number, one in enumerate(document["signals"], 1)
    ]


def notebook_table(analysis: Analysis) -> str:
    from blindrx.report.templates import render

    return render("notebook", analysis=analysis, header=SURVEY_HEADER, survey=survey_rows(analysis_document(analysis)))


def protocol_or_code(signal: Document) -> str:
    """Or else the kinds of its layers."""
    if signal.get("protocol"):
        return str(signal["protocol"])
    if code := signal["code"]:
        return f"{code['rate']} K={code['constraint_length']} {','.join(code['generators'])}"
    layers = [layer for layer in signal.get("layers", ()) if layer["kind"] != "labelling"]
    return str(layers[0]["description"]) if signal.get("rows") else ", ".join(layer["kind"] for layer in layers)


def counts(signal: Document) -> dict[str, int]:
    packets = signal.get("unchecked_packets")
    found = signal["frames"], signal.get("rows", ()), packets["packets"] if packets else ()
    return dict(zip(("frame", "row", "packet"), map(len, found), strict=True))


def _gives(signal: Document) -> str:
    bits = {"bit": (signal.get("payload_bits") or {}).get("count", 0)}
    return next((counted(count, noun) for noun, count in (counts(signal) | bits).items() if count), "")
