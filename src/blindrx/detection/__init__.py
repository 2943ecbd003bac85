"""Where in a recording the signals are, and one baseband waveform for each."""
