"""The turbo codes of CCSDS 131.0-B."""
