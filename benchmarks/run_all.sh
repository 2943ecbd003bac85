#!/usr/bin/env bash
# Every timing in docs/speed.md. Needs Debian's gnuradio, gr-satellites and rtl-433, and BLINDRX_RECORDINGS.
set -eu
cd "$(dirname "$0")"
python=${PYTHON:-../.venv/bin/python}

OMP_NUM_THREADS=1 $python viterbi.py
OMP_NUM_THREADS=1 $python classifiers.py
OMP_NUM_THREADS=1 $python code_search.py speed
OMP_NUM_THREADS=1 $python protocols.py "$BLINDRX_RECORDINGS"
OMP_NUM_THREADS=1 $python devices.py captures "$BLINDRX_RECORDINGS"
for part in peer stages; do $python receiver.py $part "$BLINDRX_RECORDINGS"; done
for part in start scaling large archive training; do $python receiver.py $part; done
