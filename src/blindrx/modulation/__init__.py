"""The modulations that blindrx knows: their names, constellations and pulses."""
