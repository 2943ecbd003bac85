"""Recovering codes that are in no table: find parity checks, solve for an encoder, verify by likelihood."""
