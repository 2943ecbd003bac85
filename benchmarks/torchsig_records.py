"""How often `analyze` names signals from another generator: TorchSig 2.2 with its level-2 impairments.

python benchmarks/torchsig_records.py [RECORDS_PER_CLASS] [SEED]

TorchSig is not a dependency; install it beside blindrx first.
"""

import sys
from collections import Counter

import numpy as np
from torchsig.datasets.datasets import TorchSigIterableDataset
from torchsig.transforms.impairments import Impairments
from torchsig.utils.defaults import TorchSigDefaults

import blindrx

LENGTH = 16384
CLASSES = {
    **{name.lower(): name for name in ("OOK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK", "16APSK", "32APSK")},
    "16qam": "16QAM",
    "32qam_cross": "32QAM",
    "64qam": "64QAM",
    "128qam_cross": "128QAM",
    "256qam": "256QAM",
    "2fsk": "2FSK",
    "2gfsk": "2FSK",
    "4fsk": "4FSK",
    "4gfsk": "4FSK",
    "2gmsk": "2FSK",
}


def records(name: str, count: int, seed: int) -> list[tuple[np.ndarray, float]]:
    """One signal in each, from 10 dB up and not cut off by the band's edge. The rest is TorchSig's defaults."""
    metadata = TorchSigDefaults().default_dataset_metadata | {
        "num_iq_samples_dataset": LENGTH,
        "signal_duration_in_samples_min": 0.8 * LENGTH,
        "signal_duration_in_samples_max": LENGTH,
        "snr_db_min": 10,
        "signal_center_freq_min": -1e6,
        "signal_center_freq_max": 1e6,
        "frequency_min": -5e6,
        "frequency_max": 5e6 - 1,
    }
    impairments = Impairments(2)
    dataset = TorchSigIterableDataset(
        signal_generators=[name],
        metadata=metadata,
        transforms=[impairments.dataset_transforms],
        component_transforms=[impairments.signal_transforms],
        seed=seed,
    )
    drawn = [next(dataset) for _ in range(count)]
    return [(record.data, record.component_signals[0].snr_db) for record in drawn]


def answer(samples: np.ndarray) -> tuple[str, float]:
    signals = blindrx.analyze(samples, 1e7, code="none").signals
    return (signals[0].modulation.replace("GMSK", "2FSK"), signals[0].confidence) if signals else ("nothing", 0)


def main(count: int = 10, seed: int = 0) -> None:
    right = unknown = misled = 0
    for number, (name, truth) in enumerate(CLASSES.items()):
        answers = [answer(samples) for samples, _ in records(name, count, 100 * seed + number)]
        said = Counter(modulation for modulation, _ in answers)
        right += said[truth]
        unknown += said["unknown"] + said["nothing"]
        misled += sum(modulation != truth and confidence > 0.9 for modulation, confidence in answers)
        print(name, dict(said.most_common()), flush=True)
    print(f"{right} of {count * len(CLASSES)} named right: {right / count / len(CLASSES):.0%}; {unknown} unknown")
    print(f"{misled} wrong with a confidence over 0.9")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
