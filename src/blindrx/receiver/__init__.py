"""From one signal's samples to its modulation, symbol rate and soft bits."""
