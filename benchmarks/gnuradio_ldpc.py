"""Decode a file of float32 soft bits with GNU Radio's `fec.ldpc_decoder`. Prints CPU seconds, words and wrong words.

`iterative.py` runs this with the Python that has GNU Radio. The words that were sent are all zeros.
"""

import sys
import time

import numpy as np
from gnuradio import blocks, fec, gr

alist, source, sigma = sys.argv[1:]
decoder = fec.ldpc_decoder.make(alist, float(sigma), 100)
graph, sink = gr.top_block(), blocks.vector_sink_b()
graph.connect(blocks.vector_source_f(-np.fromfile(source, np.float32)), fec.decoder(decoder, 4, 1), sink)
started = time.process_time()
graph.run()
seconds, data = time.process_time() - started, np.reshape(sink.data(), (-1, fec.get_decoder_output_size(decoder)))
print(seconds, len(data), data.any(axis=1).sum())
