"""The names of the modulations."""

RADIOML_CLASSES = (
    "OOK", "4ASK", "8ASK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK", "16APSK", "32APSK", "64APSK", "128APSK",
    "16QAM", "32QAM", "64QAM", "128QAM", "256QAM", "AM-SSB-WC", "AM-SSB-SC", "AM-DSB-WC", "AM-DSB-SC", "FM",
    "GMSK", "OQPSK",
)  # fmt: skip
"""The classes of RadioML 2018.01A, in the order of its labels. Its own `classes.txt` has another order."""

MODULATIONS = (*RADIOML_CLASSES, "2FSK", "4FSK", "pi/4-DQPSK", "OFDM", "CW")
ANALOGUE = ("AM-SSB-WC", "AM-SSB-SC", "AM-DSB-WC", "AM-DSB-SC", "FM")
WITHOUT_SYMBOLS = (*ANALOGUE, "OFDM", "CW")
PI4 = "pi/4-DQPSK"
UNKNOWN = "unknown"
NOISE = "noise"
"""A class that networks may have besides the modulations."""
SAMPLES_PER_SYMBOL = 8
"""What the frame classifiers expect, as in RadioML."""
