"""From a waveform to symbols or audio, under one hypothesis."""
