"""Decode a file of float32 soft bits with GNU Radio's `fec.cc_decoder`, and print the CPU seconds taken.

`viterbi.py` runs this with the Python that has GNU Radio. Only the decoder block is timed in earnest:
its input is converted to offset bytes beforehand.
"""

import sys
import time
from pathlib import Path

import numpy as np
from gnuradio import blocks, fec, gr

source, target = map(Path, sys.argv[1:])
levels = source.with_suffix(".u8")
np.clip(128 - 48 * np.fromfile(source, np.float32), 0, 255).astype(np.uint8).tofile(levels)

decoder = fec.cc_decoder.make(8192, 7, 2, [79, 109], 0, -1, fec.CC_STREAMING, False)
graph = gr.top_block()
sink = blocks.file_sink(1, str(target))
graph.connect(blocks.file_source(1, str(levels)), fec.decoder(decoder, 1, 1), sink)
started = time.process_time()
graph.run()
print(time.process_time() - started)
sink.close()
