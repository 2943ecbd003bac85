"""A result in plain words: what is sure, and what is not."""

from dataclasses import dataclass, field

from blindrx.modulation.table import UNKNOWN
from blindrx.report.advice import SURE_CONFIDENCE
from blindrx.report.wording import describe_code, figure
from blindrx.results import Analysis, Signal

_SURE_NATS = 30
_WEAK_DB = 6


@dataclass
class Verdict:
    sure: list[str] = field(default_factory=list)
    ambiguous: list[str] = field(default_factory=list)


def nothing_found(analysis: Analysis) -> Verdict:
    what = "No symbols were found in this audio." if analysis.recording.is_real else "Nothing stands above the noise."
    return Verdict([what], ["A signal weaker than its noise, or shorter than about 200 symbols, can go unseen."])


def verdict(signal: Signal, in_hertz: bool, searched_codes: bool) -> Verdict:
    result = Verdict()
    unit = "Bd" if in_hertz else "symbols per sample"
    name = signal.modulation + (f" at {figure(signal.symbol_rate)} {unit}" if signal.symbol_rate else "")
    if signal.modulation == UNKNOWN:
        result.sure.append("Something stands above the noise here, but no modulation that blindrx knows explains it.")
    elif signal.confidence >= SURE_CONFIDENCE:
        result.sure.append(f"The signal is {name}.")
    else:
        result.ambiguous.append(f"{name} explains the signal best, with a probability of {signal.confidence:.2f}.")
    is_explained = bool(signal.protocol or signal.rows) or signal.undone_bits is not None
    if signal.soft_bits is not None and searched_codes and (signal.code or not is_explained):
        _about_code(signal, result)
    if signal.rows:
        result.sure.append(f"Its pulses follow a line code: {signal.layers[0].description}.")
    if signal.protocol and (signal.frames or signal.packets):
        result.sure.append(f"Its protocol is {signal.protocol}, by its {'checks' if signal.frames else 'sync word'}.")
    doubtful = sum(bool(frame.doubts) for frame in signal.frames)
    if sure := len(signal.frames) - doubtful:
        result.sure.append(f"{sure:,} of its frames passed their check, which confirms every step before them.")
        result.ambiguous = []
    if doubtful:
        result.ambiguous.append(f"{doubtful:,} of its frames passed a check that does not settle their bytes.")
    result.ambiguous += signal.notes
    return result


def _about_code(signal: Signal, result: Verdict) -> None:
    if (match := signal.code) is None:
        is_weak = signal.esn0_db is not None and signal.esn0_db < _WEAK_DB
        said = "No code was found among those that were searched, which are listed below."
        (result.ambiguous if is_weak else result.sure).append(said + " The noise could hide one." * is_weak)
        return
    certain = match.evidence > _SURE_NATS and not match.alternatives
    (result.sure if certain else result.ambiguous).append(f"It carries a code: {describe_code(match.code)}.")
    result.ambiguous += [f"About as likely: {describe_code(other.code)}." for other in match.alternatives]
