"""Working out layers that are in no table, from the bits alone."""
