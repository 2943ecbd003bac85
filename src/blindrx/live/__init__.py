"""Receiving a stream as it arrives: the chain of `analyze`, run on a sliding window."""
