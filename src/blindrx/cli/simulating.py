"""`blindrx simulate` and `blindrx demo`."""

from pathlib import Path
from typing import Annotated

import typer

from blindrx.cli.common import Overwrite, Seed, hertz

_TRUTH_FORMAT = 1


def simulate(
    file: Annotated[Path, typer.Argument(help="The recording to write: .wav or .cf32.")],
    modulation: Annotated[
        str | None, typer.Option(help="QPSK, 2FSK, GMSK... [default: the protocol's, or BPSK]")
    ] = None,
    code: Annotated[
        str | None, typer.Option(help="Such as 133,171:1110, or none. [default: 171,~133; none with --protocol]")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Send random frames in this protocol.")
    ] = None,
    line_code: Annotated[
        str | None,
        typer.Option(
            help="Send rows as a sensor does: pulse-width, pulse-distance, manchester, differential-manchester, "
            "return-to-zero or nrz. The shortest pulse is one symbol."
        ),
    ] = None,
    repeats: Annotated[int, typer.Option(help="Of each row of pulses.")] = 4,
    jitter: Annotated[float, typer.Option(help="RMS error of each pulse's edges, in symbols.")] = 0,
    clip: Annotated[float | None, typer.Option(metavar="DB", help="Clip I and Q this far below the peak.")] = None,
    sample_rate: Annotated[float, hertz()] = 48000,
    symbol_rate: Annotated[float | None, hertz("[default: the protocol's, or 4800]", "BD")] = None,
    esn0: Annotated[float, typer.Option(metavar="DB", help="Es/N0 per channel symbol.")] = 10,
    offset: Annotated[float, hertz("Carrier offset at the start.")] = 0,
    drift: Annotated[float, hertz("Carrier drift.", "HZ/S")] = 0,
    clock_error: Annotated[float, typer.Option(metavar="PPM", help="Error of the symbol clock.")] = 0,
    bits: Annotated[
        int | None, typer.Option(help="Data bits in each burst, or about so many in frames. [default: 4000; a row 36]")
    ] = None,
    bursts: Annotated[int, typer.Option(help="Number of bursts.")] = 1,
    gap: Annotated[float, typer.Option(metavar="SECONDS", help="Before, between and after bursts.")] = 0.1,
    pulse: Annotated[str | None, typer.Option(help="rrc, sinc, rectangular or gaussian.")] = None,
    rolloff: Annotated[float, typer.Option(help="Roll-off, or a Gaussian pulse's BT.")] = 0.35,
    index: Annotated[float | None, typer.Option(help="FSK's modulation index. [default: 1; GMSK 0.5]")] = None,
    output: Annotated[str, typer.Option(help="iq, or mono audio: ssb or fm.")] = "iq",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write a simulated recording, and its truth as FILE.truth.json."""
    import numpy as np

    from blindrx.coding.convolutional.code import ConvolutionalCode
    from blindrx.errors import InputError
    from blindrx.files import refuse_existing, write_json
    from blindrx.protocols.known import protocols_called
    from blindrx.protocols.protocol import Protocol
    from blindrx.recording.writing import write_recording
    from blindrx.simulation import link
    from blindrx.simulation.digital import Modulator
    from blindrx.simulation.pulses import usual_code

    truth = file.parent / f"{file.name}.truth.json"
    refuse_existing(file, overwrite)
    refuse_existing(truth, overwrite)
    framing = None if protocol is None else protocols_called(protocol)[0]
    if line_code is not None:
        if framing or not (symbol_rate is None or 1e-3 < symbol_rate < 1e12):
            raise InputError("--line-code takes the place of --protocol, and needs a positive symbol rate")
        framing = Protocol.of(None, (usual_code(line_code, 1e6 / (symbol_rate or 2000)),))
    if pulses := framing.pulse_codes if framing else ():
        modulation, symbol_rate = modulation or (framing and framing.modulation) or "OOK", 1e6 / pulses[0].shortest
    if framing:
        modulation = modulation or framing.modulation or next(iter(framing.modulations), None)
        symbol_rate = framing.symbol_rate if symbol_rate is None else symbol_rate
    code = ("none" if framing else "171,~133") if code is None else code
    settings = link.Link(
        Modulator(modulation or "BPSK", pulse, rolloff, index),
        None if code == "none" else ConvolutionalCode.parse(code),
        protocol=framing,
        data_bits=(36 if pulses else 4000) if bits is None else bits,
        repeats=repeats,
        jitter=jitter,
        clipping_db=clip,
        bursts=bursts,
        gap=gap,
        sample_rate=sample_rate,
        symbol_rate=4800.0 if symbol_rate is None else symbol_rate,
        clock_error_ppm=clock_error,
        esn0_db=esn0,
        offset_hz=offset,
        drift_hz_per_s=drift,
        output=output,
    )
    simulation = link.simulate(settings, np.random.default_rng(seed))
    write_recording(file, simulation.samples, sample_rate)
    write_json(truth, {"format_version": _TRUTH_FORMAT, "seed": seed, **simulation.truth()})
    typer.echo(f"Wrote {file} ({len(simulation.samples):,} samples at {sample_rate:g} Hz) and {truth}")


def demo(seed: Seed = 0) -> None:
    """Simulate a satellite's downlink, analyse it blind, and show the truth beside the result."""
    import numpy as np

    from blindrx.analysis import analyze
    from blindrx.coding.convolutional.code import ConvolutionalCode
    from blindrx.report.terminal import show_table
    from blindrx.simulation import link

    settings = link.Link(
        code=ConvolutionalCode.parse("171,~133"),
        bursts=2,
        symbol_rate=7300,
        clock_error_ppm=150,
        esn0_db=3,
        offset_hz=5200,
        drift_hz_per_s=-60,
    )
    simulation = link.simulate(settings, np.random.default_rng(seed))
    signals = analyze(simulation.samples, settings.sample_rate).signals
    if not signals or (match := signals[0].code) is None or match.decoded_bits is None:
        raise typer.BadParameter("no coded signal was found with this seed")
    signal, middle = signals[0], len(simulation.samples) / settings.sample_rate / 2
    errors = sum(link.bit_errors(match.decoded_bits, data) for data in simulation.data)
    rows = [
        ("Modulation", settings.modulator.modulation, signal.modulation),
        ("Symbol rate, Bd", f"{settings.actual_symbol_rate:.1f}", f"{signal.symbol_rate:.1f}"),
        (
            "Frequency, Hz",
            f"{settings.offset_hz + settings.drift_hz_per_s * middle:.0f}",
            f"{signal.frequency:.0f}",
        ),
        ("Es/N0, dB", f"{settings.esn0_db:.1f}", f"{signal.esn0_db:.1f}"),
        ("Bursts", str(settings.bursts), str(len(signal.bursts))),
        ("Code", str(settings.code), f"{match.code} ({', '.join(match.standards)})"),
        ("Data bits", f"{simulation.data.size:,}", f"{simulation.data.size - errors:,} right"),
    ]
    show_table("A simulated downlink, analysed with no hints", rows, ("", "Sent", "Found"))
