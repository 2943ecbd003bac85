"""What is measured of each candidate, for the decision. Nothing here is a threshold, or depends on a rate in Hz."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blindrx.arrays import Array
from blindrx.demodulation.eye import SYMBOLS_PER_GROUP, Eye
from blindrx.demodulation.front_end import channel
from blindrx.demodulation.linear import LINEAR
from blindrx.demodulation.ofdm import cyclic_prefix
from blindrx.dsp.filters import Waveform, agc, phase, phasor, power, smooth, spectrogram
from blindrx.dsp.spectrum import Spectrum
from blindrx.modulation.constellations import CONSTELLATIONS, UNIPOLAR
from blindrx.modulation.mixture import posterior
from blindrx.modulation.table import PI4, WITHOUT_SYMBOLS
from blindrx.recognition.proposals import class_probabilities
from blindrx.recognition.thresholds import LEAST_SCORE
from blindrx.recognition.trial import Trial
from blindrx.sync.band_edges import marks
from blindrx.sync.carrier import harmonic
from blindrx.sync.timing import interpolate

Measurements = dict[str, float]
_MOST_SAMPLES, _MOST_SYMBOLS = 2**13, 2**12
_LINE_FRAME = 512
_LAGS = (1, 2, 3, 4, 5, 6, 8)
_CLASS_GROUPS = {
    "4FSK": "4FSK",
    "2FSK": "2FSK",
    "GMSK": "2FSK",
    "OQPSK": "OQPSK",
    "BPSK": "BPSK",
    "OOK": "OOK",
    PI4: PI4,
}


@dataclass(frozen=True, eq=False)
class Candidate:
    """One answer, with the trial that supports it if it has symbols."""

    modulation: str
    measurements: Measurements
    """One that does not apply is left out."""
    trial: Trial | None = None
    step: float = 0.0
    """How far its carrier lies above the trial's, in Hz. The same symbols fit at several."""

    @property
    def symbol_rate(self) -> float | None:
        return None if self.trial is None else self.trial.hypothesis.symbol_rate(self.modulation)


def candidates_of(trial: Trial, is_audio: bool) -> Iterator[Candidate]:
    """One for each modulation that is still in question. They share the best one's eye, and differ in deficit."""
    hypothesis, eye, segment = trial.hypothesis, trial.fit.eye, trial.segment
    times = trial.fit.times[eye.active]
    shared = {
        f"family {hypothesis.family.name}": 1.0,
        f"line in {trial.line.feature}": 1.0,
        "audio": is_audio,
        "subcarrier": hypothesis.outer is not None,
        "equalised": hypothesis.equalised,
        "centred": hypothesis.centred,
        "line strength": np.log1p(trial.line.strength),
        "filter width": hypothesis.half_width / hypothesis.rate,
        "score": np.log1p(trial.score),
        **_eye_measurements(eye),
        **_band_measurements(segment.waveform, segment.spectrum, hypothesis.center, hypothesis.width, times),
    }
    if eye.staggered:
        shared["envelope swing"] = _envelope_swing(trial)
    best = trial.fit.modulation
    (_, _, own), *others = _carriers(trial) if hypothesis.family is LINEAR else [(best, 0.0, {})]
    for fitted, deficit in trial.deficits.items():
        for name in (fitted,) if hypothesis.forced else hypothesis.family.alike(fitted):
            yield Candidate(name, shared | own | _standing(trial, name, deficit, fitted != best), trial)
    for name, step, measured in others:
        yield Candidate(name, shared | measured | _standing(trial, name, 0, False), trial, step)


def _standing(trial: Trial, name: str, deficit: float, is_behind: bool) -> Measurements:
    """What kind of modulation it is, and how it compares with the others under its hypothesis."""
    group = _CLASS_GROUPS.get(name, "ASK" if name in UNIPOLAR else name.lstrip("0123456789"))
    return {
        f"class {group}": 1.0,
        "bits": np.log2(len(CONSTELLATIONS.get(name, trial.fit.eye.points))),
        "behind": is_behind,
        "deficit": np.log1p(max(deficit, 0)),
        "deficit share": deficit / (max(trial.fit.eye.log_likelihood_ratio, 0) + 10),
        "lead": np.log1p(np.clip(trial.lead, 0, 1e4)),
    }


def candidates_without_symbols(waveform: Waveform, model: str | Path, wanted: str | None) -> Iterator[Candidate]:
    """The analogue classes, OFDM and a bare carrier, on the loudest part of the waveform."""
    powers = smooth(power(waveform.samples), 2**12)
    middle, reach = int(powers.argmax()) / waveform.rate, 2**17 / waveform.rate
    waveform = waveform.excerpt(middle - reach, middle + reach)
    spectrum, powers = Spectrum.of(waveform, waveform.rate / 1024), smooth(power(waveform.samples), 2**8)
    times = np.flatnonzero(powers > np.quantile(powers, 0.9) / 10) / waveform.rate
    width = max(spectrum.width, waveform.rate / 256)
    said = class_probabilities(waveform, spectrum, model)
    shared = {
        "audio": waveform.is_real,
        "cyclic prefix": cyclic_prefix(waveform, spectrum.width) is not None,
        "network: symbols": 1 - sum(said[name] for name in WITHOUT_SYMBOLS),
        "narrowness": np.log(spectrum.width / width),
        **_band_measurements(waveform, spectrum, spectrum.center(width), 1.4 * width, times),
        **sideband_measurements(waveform),
    }
    # Noise is alike in phase and in quadrature, and the log of their ratio has a spread of about 3/sqrt(samples).
    is_modulated = shared["in phase"] > 9 / np.sqrt(min(len(waveform.samples), 8 * _MOST_SAMPLES))
    has_its_mark = {"OFDM": shared["cyclic prefix"], "AM-DSB-WC": is_modulated}
    for name in [wanted] if wanted else ("CW",) if waveform.is_real else WITHOUT_SYMBOLS:
        if wanted or has_its_mark.get(name, True):
            yield Candidate(name, shared | {f"class {name}": 1.0, "network": np.log(said[name] + 1e-3)})


def sideband_measurements(waveform: Waveform) -> Measurements:
    """What lies beside the strongest line: in phase with it for AM, in quadrature for FM, and on one side for SSB."""
    ringing = min(16, len(waveform.samples) // 8)
    samples = waveform.samples[ringing : len(waveform.samples) - ringing][: 8 * _MOST_SAMPLES]
    line = spectrogram(samples, 2**12, 2**11).sum(axis=0).argmax() / 2**12
    still = samples * phasor(-line * np.arange(len(samples)))
    carrier = smooth(still, 2**9)
    rest = (still - carrier) * phasor(-phase(carrier))
    spectrum = np.fft.fftshift(spectrogram(rest, 2**8, 2**8).mean(axis=0)) + 1e-30
    sides = np.log([spectrum[:127].sum(), spectrum[130:].sum()])
    return {
        "in phase": np.log((rest.real.var() + 1e-30) / (rest.imag.var() + 1e-30)),
        "one-sidedness": np.log(abs(sides[1] - sides[0]) + 0.05),
        "carrier share": power(carrier).mean() / (power(samples).mean() + 1e-30),
        "sideband swell": np.log(np.std(np.log(smooth(power(rest), 2**8) + 1e-30)) + 0.02),
    }


def _eye_measurements(eye: Eye) -> Measurements:
    count, ratio = max(int(eye.active.sum()), 1), max(eye.log_likelihood_ratio, 0)
    clocked = np.repeat(eye.clocked, SYMBOLS_PER_GROUP)[: len(eye.active)] & eye.active
    chosen = np.flatnonzero(clocked if clocked.sum() > 4 * SYMBOLS_PER_GROUP else eye.active)[:_MOST_SYMBOLS]
    symbols, variance = eye.symbols[chosen], eye.variance[chosen]
    decided = posterior(symbols, eye.points, variance).mean
    errors, centred = power(symbols - decided), decided - decided.mean()
    energy = power(centred).sum() + 1e-9
    places = np.abs(symbols[:, None] - eye.points).argmin(axis=1)
    shares = np.bincount(places, minlength=len(eye.points)) / len(places) + 1e-9
    return {
        "ratio": np.log1p(ratio),
        "ratio per symbol": ratio / count,
        "score share": eye.score / (ratio + 10),
        "symbols": np.log(count),
        "active share": count / len(eye.active),
        "clocked share": clocked.sum() / count,
        "novel share": eye.novel_share,
        "midpoint share": float((eye.group_ratios - eye.contrast(1)) @ (eye.group_ratios > 0)) / (ratio + 10),
        "variance": np.log(np.median(variance)),
        "variance spread": float(np.std(np.log(variance))),
        "outliers": np.log(np.mean(errors > 6 * variance) + 2e-3),
        "error peakiness": np.log((errors**2).mean() / (errors.mean() ** 2 + 1e-12) + 0.1),
        "entropy": float(-shares @ np.log2(shares)) / np.log2(len(shares)),
        "points": np.log2(len(shares)),
        **_run_measurements(places, chosen),
        "neighbours": float(np.vdot(centred[:-1], centred[1:]).real / energy),
        "correlation": max(abs(np.vdot(centred[:-lag], centred[lag:])) for lag in _LAGS) / energy,
        "conjugate correlation": max(abs(centred[:-lag] @ centred[lag:]) for lag in _LAGS) / energy,
        "power correlation": _correlation(power(centred)),
        "error correlation": _correlation(symbols - decided),
    }


def _run_measurements(places: Array, chosen: Array) -> Measurements:
    """Symbols that are read at a multiple of their rate change only at every so many, and never stand alone."""
    changes = chosen[1:][(np.diff(places) != 0) & (np.diff(chosen) == 1)]
    lengths = np.append(np.diff(changes), [1, 2])
    return {
        "lone symbols": np.mean(lengths == 1),
        "common run": max(np.cos(2 * np.pi * lengths / multiple).mean() for multiple in (2, 3, 4, 5, 6, 8)),
        "changes": len(changes) / len(places),
    }


def _carriers(trial: Trial) -> Iterator[tuple[str, float, Measurements]]:
    """The fitted carrier, then the others at which the same symbols fit, each with the modulation that they are there.

    A constellation fixes its carrier only to the rate over its symmetry, and pi/4-DQPSK is QPSK half such a step away.
    The spectrum has to tell them apart, and an echo moves each estimate of its middle differently.
    """
    fit, segment, rate, name = trial.fit, trial.segment, trial.hypothesis.rate, trial.fit.modulation
    twins = ["QPSK", PI4][:: 1 if name == "QPSK" else -1] if name in ("QPSK", PI4) else [name]
    steps = harmonic("QPSK" if name == PI4 else name).symmetry * len(twins)
    in_doubt = (
        steps in (4, 8) and trial.score > LEAST_SCORE and (trial.hypothesis.equalised or not trial.hypothesis.centred)
    )
    shifts = np.array([0, *(k / steps for k in (-1, 1, -2, 2)[: steps // 2] if in_doubt)])
    # The segment has had any sweep taken off, and the filter's middle has not moved in it.
    carrier = trial.hypothesis.center + rate * float(np.average(fit.detuning, weights=fit.eye.active[1:] + 1e-9))
    middles = {"centre": segment.center, "edges": sum(segment.spectrum.edges(0.005)[:2]) / 2}
    middles |= {"cyclic centre": segment.cyclic_center} if in_doubt else {}
    fits = marks(segment.fine_spectrum, rate, carrier, shifts)
    for index, shift in enumerate(shifts.tolist()):
        distances = {f"carrier from {key}": (carrier - middle) / rate + shift for key, middle in middles.items()}
        distances["spectral offset"] = fit.spectral_offset - shift
        measured = {key: np.log(abs(distance) + 0.01) for key, distance in distances.items()}
        measured |= {"carrier step": abs(shift), "edge depth": fits[0, index], "null depth": fits[1, index]}
        for key, values in zip(("edge", "null", "level", "drop"), fits, strict=True) if in_doubt else ():
            measured[f"{key} lead"] = np.arcsinh(values[index] - np.delete(values, index).max())
        there = twins[round(shift * steps) % len(twins)]
        if there == name or not trial.hypothesis.forced:
            yield there, shift * rate, measured


def _correlation(values: Array) -> float:
    values = values - values.mean()
    return float(max(abs(np.vdot(values[:-lag], values[lag:])) for lag in _LAGS) / (power(values).sum() + 1e-9))


def _band_measurements(
    waveform: Waveform, spectrum: Spectrum, center: float, width: float, times: Array
) -> Measurements:
    """Of the samples themselves at these times, whatever symbols were made of them."""
    band = channel(waveform, center, 0.7 * width)
    step = band.rate / width
    marks = np.zeros(len(band.samples) + 1, np.float32)
    marks[np.minimum(times * band.rate, len(band.samples)).astype(int)] = 1
    on = smooth(marks[:-1], round(4 * step)) > 1e-2
    raw = band.samples[on][:_MOST_SAMPLES] if on.sum() > 64 else np.resize(band.samples, 128)
    samples = agc(raw, round(64 * step))
    powers, turns = power(samples) + np.float32(1e-9), phase(samples[1:] * np.conj(samples[:-1])) * step
    turns -= np.median(turns)
    near = np.abs(spectrum.frequencies - center) <= max(0.4 * width, spectrum.frequencies[1] - spectrum.frequencies[0])
    levels = np.log(spectrum.density[near]) if near.any() else np.zeros(1)
    frames = spectrogram(raw, 128, 128).mean(axis=1) + 1e-30
    measured = {
        "ripple": np.log(powers.var() / powers.mean() ** 2 + 2e-3),
        "dark share": np.mean(powers < 0.1),
        "swell": np.log(np.std(np.log(frames)) + 0.02),
        "frequency spread": np.log(np.abs(turns).mean() + 1e-3),
        "frequency peakiness": np.log((turns**2).mean() / (np.abs(turns).mean() ** 2 + 1e-12) + 0.1),
        "width": np.log(spectrum.width / width),
        "unevenness": np.log(levels.std() + 0.05),
        "tilt": abs(levels[: len(levels) // 2 + 1].mean() - levels[len(levels) // 2 :].mean()),
        **{f"share within {reach}": spectrum.share(center, reach * width) for reach in (0.1, 0.3, 0.6, 1)},
    }
    for order in (1, 2, 4):
        first, second = _two_lines(samples**order / powers ** ((order - 1) / 2))
        measured |= {f"line in power {order}": first, f"second line in power {order}": second}
    return measured


def _two_lines(samples: Array) -> tuple[float, float]:
    """The logarithm of the share of the power in the strongest line of each frame, and in the next."""
    spectra = spectrogram(samples, _LINE_FRAME, _LINE_FRAME) + 1e-30
    total, peaks = spectra.sum(), spectra.argmax(axis=1)[:, None]
    first = spectra.max(axis=1).sum()
    np.put_along_axis(spectra, (peaks + np.arange(-6, 7)) % _LINE_FRAME, 0, axis=1)
    return float(np.log(first / total)), float(np.log(spectra.max(axis=1).sum() / total + 1e-4))


def _envelope_swing(trial: Trial) -> float:
    """How much more power there is at a symbol whose two neighbours agree: 0 in MSK, 0.7 in shaped OQPSK."""
    fit, eye, rate = trial.fit, trial.fit.eye, trial.hypothesis.rate
    wide = channel(trial.segment.waveform, trial.hypothesis.center, 0.8 * rate)
    levels = power(interpolate(wide.samples, np.minimum(fit.times * wide.rate, len(wide.samples) - 1)))[1:-1]
    agree, active = eye.symbols[:-2] * eye.symbols[2:] > 0, eye.active[1:-1]
    steady, changing = (float(levels @ on) / max(int(on.sum()), 1) + 1e-30 for on in (active & agree, active & ~agree))
    return float(2 * (steady - changing) / (steady + changing) * (1 + 1.6 * np.median(eye.variance[eye.active])))


def as_matrix(candidates: Sequence[Mapping[str, float]], names: Sequence[str]) -> Array:
    """NaN where a measurement does not apply."""
    return np.array([[one.get(name, np.nan) for name in names] for one in candidates], np.float32)
