"""Symbol rate, timing, carrier, Doppler and equalisation."""
