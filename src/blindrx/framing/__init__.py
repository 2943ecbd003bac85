"""The layers between bits and frames: line codes, scramblers, sync words, lengths, checksums and HDLC."""
