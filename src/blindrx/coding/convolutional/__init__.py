"""Convolutional codes: encoding, decoding and blind identification."""
