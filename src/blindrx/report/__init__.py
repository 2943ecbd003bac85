"""Presenting results: on a terminal, as JSON, and as files."""
