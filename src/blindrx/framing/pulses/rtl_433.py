"""A pulse code as the specification of a flex decoder, for rtl_433's option -X."""

from blindrx.framing.pulses.codes import (
    ManchesterPulses,
    NrzPulses,
    PulseCode,
    PulseDistance,
    PulseWidth,
    ReturnToZero,
)

_LONGEST_FSK_RUN = 64
"""In slots. rtl_433 fills a row up to its reset limit with zeros."""


def flex_specification(code: PulseCode, is_fsk: bool, row_gap: float) -> str | None:
    """None for the codes that rtl_433 has no slicer for on FSK. Rows up to `row_gap` apart are one message.

    >>> flex_specification(PulseDistance(pulse=500, short=1000, long=2000, gap=2500), False, 4000)
    'n=device,m=OOK_PPM,s=1000,l=2000,g=2500,r=5000'
    """
    reset, options = max(1.25 * row_gap, 1.25 * code.gap), ""
    match code:
        case PulseDistance() if not is_fsk:
            name, times = "PPM", {"s": code.short, "l": code.long, "g": code.gap, "r": reset}
        case PulseWidth():
            name, times = "PWM", {"s": code.short, "l": code.long, "t": code.spacing / 2, "g": code.gap, "r": reset}
            options = ",invert"  # Its short pulse is the 1.
        case ManchesterPulses(differential=False):
            name, times = "MC_ZEROBIT", {"s": code.slot, "l": code.slot, "r": code.gap}
        case ManchesterPulses() if not is_fsk:
            name, times = "DMC", {"s": code.slot, "l": 2 * code.slot, "t": 0.45 * code.slot, "r": 3 * code.slot}
        case ReturnToZero():
            name, times = "PCM", {"s": code.pulse, "l": code.period, "r": code.gap}
        case NrzPulses():
            name, times = "PCM", {"s": code.slot, "l": code.slot, "r": min(code.gap, _LONGEST_FSK_RUN * code.slot)}
        case _:
            return None
    widths = ",".join(f"{key}={round(time, 1 if time < 100 else None)}" for key, time in times.items())
    return f"n=device,m={'FSK' if is_fsk else 'OOK'}_{name},{widths}{options}"
