"""Reed-Solomon codes: the algebra, and the layer that finds where their words begin and end."""
