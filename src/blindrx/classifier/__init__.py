"""Naming the modulation of frames of 1,024 samples."""
