"""One emitter's symbols, gathered burst by burst and block by block."""

from dataclasses import dataclass, replace

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import BLOCK, Eye
from blindrx.demodulation.readings import Demodulation, Reading
from blindrx.detection.baseband import Block
from blindrx.dsp.segmentation import best_regimes, runs
from blindrx.modulation.table import PI4
from blindrx.recognition.confidence import standing
from blindrx.recognition.following import Anchor, demodulate_all
from blindrx.recognition.look import Look, look_at
from blindrx.recognition.trial import Trial
from blindrx.recognition.views import RunnerUp, Views
from blindrx.spool import Spool
from blindrx.sync.carrier import harmonic

_MARGIN_BLOCKS = 3
"""Kept on both sides of a burst, since its edges are uncertain."""
_BURST_COST = 12.0
_SEAM_SYMBOLS = 64


@dataclass(frozen=True, eq=False)
class Reception:
    """A staggered reading has one real symbol for each I and each Q."""

    reading: Reading
    modulation: str
    score: float
    confidence: float
    runners_up: tuple[RunnerUp, ...]
    symbol_rate: float
    frequency: float
    bandwidth: float
    esn0_db: float
    symbols: Array
    variance: Array
    bursts: tuple[tuple[float, float, int], ...]
    """Start and stop in seconds, and the number of symbols."""
    views: Views


class Emitter:
    def __init__(self, trial: Trial, rivals: list[Trial], start: float) -> None:
        """`start` is the time, in the baseband, from which the trial counts."""
        self.reading, self.modulation = trial.result.reading, trial.result.modulation
        self._trial, self._rivals = trial, rivals
        self._symbols, self._variance = Spool(np.complex64), Spool(np.float32)
        self._bursts: list[list[float]] = []
        self._sums = np.zeros(4)
        """Over the sure symbols: their number, duration, carrier cycles and log noise power."""
        self._track: list[Array] = []
        self._last = -np.inf
        self._tail: tuple[float, Array] | None = None
        self._look: Look | None = None
        self._anchor = _anchor(trial.result, start + trial.start)

    def add(self, block: Block) -> Array:
        """Demodulate a block and keep its bursts. Returns their starts and stops within the block, (N, 2)."""
        anchor = self._anchor[0] - block.start, self._anchor[1]
        result = demodulate_all(block.waveform, self.reading, self.modulation, anchor)
        spans = _burst_spans(result.eye) if result else []
        if result is None or not spans:
            self._tail = None
            return np.zeros((0, 2))
        eye, times, interval = result.eye, block.start + result.times, 1 / self.reading.rate
        symbols = self._continued(eye.symbols, times)
        first, end = np.searchsorted(times, [self._last + interval / 2, block.stop]).tolist()
        for start, stop in ((max(a, first), min(b, end)) for a, b in spans if max(a, first) < min(b, end)):
            self._keep(result, symbols, times, start, stop)
        self._tail = (times[end], symbols[end : end + _SEAM_SYMBOLS]) if end < len(times) else None
        start, stop = max(spans, key=lambda span: span[1] - span[0])
        if self._look is None or min(stop - start, 2**14) > self._look.symbols:
            self._look = look_at(block.waveform, result, start, min(stop, start + 2**14))
        if self.reading.is_coherent:
            # The next block begins where this one's carrier ended.
            self._anchor = _anchor(result, block.start, spans[-1][1])
            self.reading = replace(self.reading, center=self._anchor[1])
        return np.asarray(result.times[np.array(spans) - [0, 1]])

    def _continued(self, symbols: Array, times: Array) -> Array:
        """Turn a block's symbols to agree with the block before, where the two overlap."""
        if self._tail is None or not self.reading.is_coherent:
            return symbols
        at = int(np.searchsorted(times, self._tail[0] - 0.5 / self.reading.rate))
        shared = symbols[at : at + len(self._tail[1])]
        agreement = self._tail[1][: len(shared)] * np.conj(shared)
        if self.reading.kind == "staggered":
            signs = np.roll([1 if agreement[i::2].sum() >= 0 else -1 for i in (0, 1)], at)
            return np.asarray(symbols * np.resize(signs.astype(np.float32), len(symbols)))
        turns = harmonic("QPSK" if self.modulation == PI4 else self.modulation).symmetry / (2 * np.pi)
        return np.asarray(symbols * np.complex64(np.exp(1j * np.rint(np.angle(agreement.sum()) * turns) / turns)))

    def _keep(self, result: Demodulation, symbols: Array, times: Array, start: int, stop: int) -> None:
        eye, interval = result.eye, 1 / self.reading.rate
        if times[start] - self._last > 1.5 * interval:
            self._bursts.append([times[start] - interval / 2, 0, 0])
            self._track.append(np.full((2, 1), np.nan))
        self._last = times[stop - 1]
        self._bursts[-1][1:] = self._last + interval / 2, self._bursts[-1][2] + stop - start
        self._symbols.append(symbols[start:stop])
        self._variance.append(eye.variance[start:stop])
        sure = start + np.flatnonzero(eye.active[start : stop - 1])
        steps = times[sure + 1] - times[sure], result.carrier[sure + 1] - result.carrier[sure]
        self._sums += (
            len(sure),
            steps[0].sum(),
            steps[1].sum(),
            len(sure) and len(sure) * np.log(np.median(eye.variance[sure])),
        )
        marks = np.linspace(start, stop - 1, min((stop - start) // 256, 100) + 2).astype(int)
        if stop - start > 1:
            self._track.append(np.array([times[marks[1:]], np.diff(result.carrier[marks]) / np.diff(times[marks])]))

    def reception(self, is_audio: bool) -> Reception | None:
        count, duration, cycles, noise = self._sums
        if self._look is None or count < BLOCK:
            return None
        _, bandwidth, swing, views = self._look
        reading, name = self.reading, self.modulation
        if reading.kind == "staggered" and swing < 0.35:
            # In audio, MSK is usually a subcarrier's keying, which counts as 2FSK.
            name = "2FSK" if is_audio or reading.outer else "GMSK"
        pairs, has_carrier = 2 if name == "OQPSK" else 1, reading.is_coherent and not reading.outer
        confidence, runners_up = standing(self._trial, self._rivals, is_audio)
        return Reception(
            reading=reading,
            modulation=name,
            score=self._trial.score,
            confidence=confidence,
            runners_up=runners_up,
            symbol_rate=float(count / duration / pairs),
            frequency=reading.outer[0] if reading.outer else float(cycles / duration),
            bandwidth=2.5 * reading.outer[1] if reading.outer else bandwidth,
            esn0_db=float(-10 * np.log10(np.exp(noise / count) * (1 if reading.kind == "linear" else 2 / pairs))),
            symbols=self._symbols.array(),
            variance=self._variance.array(),
            bursts=tuple((float(start), float(stop), int(symbols)) for start, stop, symbols in self._bursts),
            views=replace(views, track=np.concatenate(self._track, axis=1) if has_carrier else None),
        )


def _anchor(result: Demodulation, start: float, stop: int | None = None) -> Anchor:
    """From the last sure symbols before the one at `stop`. The result's times count from `start`."""
    sure = np.flatnonzero(result.eye.active[:stop][:-1])[-1024:]
    cycles, seconds = (np.diff(values)[sure].sum() for values in (result.carrier, result.times))
    return start + float(result.times[sure].mean()), float(cycles / seconds)


def _burst_spans(eye: Eye) -> list[tuple[int, int]]:
    """Ranges of symbols that fit the constellation, if some part of each shows a symbol clock."""
    path, _ = best_regimes(eye.contrast(0.7)[None], _BURST_COST)
    strict = eye.contrast(1.2)
    for start, stop in runs(path):
        if best_regimes(strict[None, start:stop], _BURST_COST)[1] <= 0:
            path[start:stop] = -1
    margin = _MARGIN_BLOCKS * (2 if len(eye.points) > 16 else 1)
    padded = np.convolve(path >= 0, np.ones(2 * margin + 1))[margin:-margin] > 0
    return [
        (a * BLOCK, min(b * BLOCK, len(eye.symbols))) for a, b in runs(padded - 1) if a * BLOCK + 2 < len(eye.symbols)
    ]
