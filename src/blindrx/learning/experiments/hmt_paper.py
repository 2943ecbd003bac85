"""Figures as printed in "HMT-Net: A Multi-Task Learning Based Framework for Enhanced Convolutional Code
Recognition". Accuracies are in percent, and pairs are (rate, constraint length)."""

TABLE_4 = {"hst-net": (62.01, 59.21), "hct-net": (64.42, 57.83), "hmt-net": (66.31, 60.68)}

TABLE_5 = {
    "rate": {
        "1/2": (92.60, 90.52), "1/3": (94.41, 94.03), "1/4": (81.40, 82.06), "2/3": (97.40, 96.48),
        "3/4": (79.70, 82.04), "mean": (89.10, 89.03),
    },
    "length": {
        "3": (84.02, 84.99), "4": (81.12, 82.35), "5": (81.38, 81.59), "6": (82.68, 82.81),
        "7": (86.80, 85.35), "8": (84.68, 83.56), "mean": (83.45, 83.44),
    },
}  # fmt: skip
"""Recall and F1 from 0 dB up."""

TABLE_6 = {
    "hst-net": (304.02, 18.4, 5.73),
    "hst-net-length": (304.27, 18.4, 5.84),
    "hct-net": (612.15, 36.7, 11.08),
    "hmt-net": (385.16, 22.5, 6.94),
}
"""Thousands of parameters, millions of operations, and milliseconds for 128 frames on an RTX 3090 Ti."""

TABLE_7 = {
    "mar-net": ((93.16, 86.21), (61.74, 56.37)),
    "amscn": ((87.84, 84.93), (59.98, 56.20)),
    "ffmnet": ((72.38, 51.81), (51.05, 37.58)),
    "convlstm-tfn": ((86.60, 78.15), (59.58, 53.62)),
    "hmt-net": ((95.01, 88.05), (66.31, 60.68)),
}
"""From 0 dB up, then over all SNRs."""

TABLE_8 = {
    0.1: (30.19, 59.53), 0.2: (59.73, 59.33), 0.3: (64.82, 59.61), 0.4: (65.77, 59.74), 0.5: (65.39, 58.87),
    0.6: (64.83, 57.82), 0.7: (64.97, 53.77), 0.8: (63.89, 42.48), 0.9: (63.21, 24.31),
}  # fmt: skip
"""By the fixed weight of the rate's loss."""

TABLE_9 = {
    "hmt-net-no-dca": (63.46, 58.26),
    "hmt-net-no-ct": (58.93, 52.29),
    "hmt-net-no-cwt": (60.08, 55.52),
}
