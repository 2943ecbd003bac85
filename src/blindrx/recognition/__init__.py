"""Which modulation and rate explain a signal, and which emitter each burst belongs to."""
