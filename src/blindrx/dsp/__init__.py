"""Filters, spectra, tones and segmentation. Nothing here knows a modulation."""
