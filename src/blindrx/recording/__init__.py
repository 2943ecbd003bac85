"""From files and arrays to a `Recording`, and from files to soft bits."""
