"""All the emitters in one baseband, from its blocks as they arrive."""

from dataclasses import dataclass, field, replace

import numpy as np

from blindrx.arrays import Array
from blindrx.detection.baseband import Block
from blindrx.dsp.filters import Waveform, power, smooth
from blindrx.dsp.segmentation import runs
from blindrx.hints import Hints
from blindrx.recognition import thresholds
from blindrx.recognition.emitter import Claim, Emitter, Reception
from blindrx.recognition.recognition import Recognition, recognise
from blindrx.recognition.trial import Trial

_MOST_EMITTERS = 4
_SHORTEST_BURST = 48
"""In symbols of the fastest known emitter. What its own bursts leave at their edges is shorter."""
_PROBE_SAMPLES = 2**17
_EXPLAINED_SHARE = 0.7
"""A block whose known emitters are on the air for this share of it is searched only where power is left."""


@dataclass
class Receiver:
    """`push` each block in turn, then `flush`. Each burst goes to the emitter that explains it best."""

    hints: Hints
    unkeyed: tuple[Recognition, Block] | None = None
    """The likeliest answer that has no symbols, or else the likeliest that was not accepted, and its block."""
    _emitters: list[Emitter] = field(default_factory=list)

    def push(self, block: Block) -> None:
        block = replace(block, waveform=dithered(block.waveform))
        claims = {emitter: emitter.demodulate(block) for emitter in self._emitters}
        if not claims and len(block.waveform.samples) > 4 * _PROBE_SAMPLES:
            self._probe(block, claims)
        self._search(block, claims)
        for emitter, claim in claims.items():
            rivals = [other for rival, other in claims.items() if rival is not emitter and rival.is_firm]
            emitter.keep(block, claim, rivals)

    def _probe(self, block: Block, claims: dict[Emitter, Claim]) -> None:
        """A strong, continuous signal shows all that is needed in a small piece from the middle."""
        waveform, length = block.waveform, _PROBE_SAMPLES / block.waveform.rate
        start = (waveform.duration - length) / 2
        found = recognise(waveform.excerpt(start, start + length), self.hints, deep=False)
        if found.probability > thresholds.SETTLED and found.score > 3 * thresholds.CONVINCING:
            self._admit(found, block, start, claims)

    def _search(self, block: Block, claims: dict[Emitter, Claim]) -> None:
        """Recognise what the known emitters leave unexplained, with their bursts blanked."""
        waveform, count = block.waveform, len(block.waveform.samples)
        searched, elsewhere = np.zeros(count, bool), list[Trial]()
        for attempt in range(_MOST_EMITTERS):
            explained = _explained(claims, waveform) | searched
            whole = not attempt and explained.mean() < _EXPLAINED_SHARE
            better = None if whole else _better_elsewhere(elsewhere, claims, waveform, searched)
            if (span := (0, count) if whole else better or _power_left(waveform, explained, claims)) is None:
                return
            part, blanked = slice(*span), explained.any() and not better
            left = Waveform(waveform.samples[part], waveform.rate)
            left = dithered(replace(left, samples=left.samples * ~explained[part])) if blanked else left
            # Beside a known emitter only a clear one counts, and that needs no slow search.
            found = recognise(left, self.hints, deep=not any(emitter.is_firm for emitter in claims))
            elsewhere, searched[part] = found.elsewhere if whole else elsewhere, not whole
            admitted = self._admit(found, block, span[0] / waveform.rate, claims)
            if not admitted and found.probability >= self._best_unkeyed:
                self.unkeyed = found, block

    def flush(self) -> list[Reception]:
        """An emitter in doubt is given only if nothing surer was found."""
        firm = [emitter for emitter in self._emitters if emitter.is_firm]
        doubtful = [e for e in self._emitters if e.recognition.probability >= self._best_unkeyed or not self.has_name]
        return [reception for emitter in firm or doubtful if (reception := emitter.reception())]

    @property
    def has_name(self) -> bool:
        """Whether `unkeyed` is a signal without symbols that is likely enough to name."""
        found = self.unkeyed and self.unkeyed[0]
        named = found is not None and found.winner is not None and found.winner.trial is None
        return named and (self._best_unkeyed >= thresholds.LEAST_NAMED or self.hints.modulation is not None)

    @property
    def _best_unkeyed(self) -> float:
        return self.unkeyed[0].probability if self.unkeyed else 0

    def _admit(self, found: Recognition, block: Block, start: float, claims: dict[Emitter, Claim]) -> bool:
        """Make an emitter of what was recognised from `start` on, unless it is known already or too unlikely."""
        hints = sum(hint is not None for hint in (self.hints.modulation, self.hints.symbol_rate))
        named = found.probability >= thresholds.LEAST_NAMED and found.score >= thresholds.LEAST_SCORE
        if not (named or found.score >= thresholds.LEAST_UNNAMED_SCORES[hints]):
            return False
        if known := next((emitter for emitter in self._emitters if emitter.is_same(found)), None):
            known.recognition = max(known.recognition, found, key=lambda one: one.probability)
            return True
        firm = [emitter for emitter in self._emitters if emitter.is_firm]
        further = (
            found.probability >= thresholds.LEAST_FURTHER_PROBABILITY and found.score >= thresholds.LEAST_FURTHER_SCORE
        )
        if firm and (not further or len(firm) == _MOST_EMITTERS):
            return True
        if all(emitter.is_firm or emitter.recognition.probability < found.probability for emitter in self._emitters):
            for emitter in {*self._emitters} - {*firm}:
                del claims[emitter]
            self._emitters = [*firm, Emitter(found, block.start + start, block.waveform.is_real, self.hints)]
            claims[self._emitters[-1]] = self._emitters[-1].demodulate(block)
        return True


def _explained(claims: dict[Emitter, Claim], waveform: Waveform) -> Array:
    """For each sample, whether it lies in a burst that an emitter reads as clocked, unpredictable symbols."""
    mask = np.zeros(len(waveform.samples), bool)
    for emitter, claim in claims.items():
        for start, stop in claim.telling_spans() if emitter.is_firm else ():
            mask[max(round(start * waveform.rate), 0) : round(stop * waveform.rate)] = True
    return mask


def _better_elsewhere(
    trials: list[Trial], claims: dict[Emitter, Claim], waveform: Waveform, searched: Array
) -> tuple[int, int] | None:
    """The samples of a trial that explains its moments clearly better than any emitter does."""
    for trial in trials:
        times, first = trial.telling_times[[0, -1]], round(trial.start * waveform.rate)
        needed = max(
            (1.2 * claim.score(times) + thresholds.LEAST_FURTHER_SCORE for claim in claims.values()), default=0
        )
        own = Claim(trial.fit, [(0, len(trial.fit.times))]).score(times - trial.start)
        if trial.score >= thresholds.LEAST_SCORE and own > needed and not searched[int(times.mean() * waveform.rate)]:
            return first, first + len(trial.segment.waveform.samples)
    return None


def _power_left(waveform: Waveform, explained: Array, claims: dict[Emitter, Claim]) -> tuple[int, int] | None:
    """The samples around the longest burst in IQ that no emitter explains."""
    if waveform.is_real or not any(emitter.is_firm for emitter in claims) or explained.all():
        return None
    symbol = waveform.rate / max(emitter.hypothesis.rate for emitter in claims)
    levels = smooth(power(waveform.samples), round(16 * symbol))
    left = runs(((levels > thresholds.BURST_RISE * np.quantile(levels[::16], 0.02)) & ~explained) - 1)
    if not (left := [(start, stop) for start, stop in left if stop - start > _SHORTEST_BURST * symbol]):
        return None
    start, _ = max(left, key=lambda span: span[1] - span[0])
    near = [span for span in left if abs(span[0] - start) < _PROBE_SAMPLES / 2]
    margin = round(32 * symbol)
    return max(near[0][0] - margin, 0), min(near[-1][1], start + 2 * _PROBE_SAMPLES) + margin


def dithered(waveform: Waveform) -> Waveform:
    """At unit power, over fixed noise 80 dB down, so that digital silence is merely more noise."""
    peak = np.abs(waveform.samples.view(np.float32)).max(initial=0)
    samples = waveform.samples / peak if 0 < peak < np.inf else np.zeros_like(waveform.samples)
    level = np.sqrt(power(samples).mean(dtype=np.float64)) or 1.0
    noise = np.random.default_rng(0).random(len(samples.view(np.float32)), np.float32) - np.float32(0.5)
    return Waveform(samples / np.float32(level) + np.float32(3e-4) * noise.view(samples.dtype), waveform.rate)
