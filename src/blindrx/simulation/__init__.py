"""Transmitter and channel: the source of the demo, the tests' signals and all training data."""
