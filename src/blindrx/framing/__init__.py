"""From bits to checked frames: line codes, scramblers, sync words and checks."""
