"""The thresholds of recognition. None of them names a signal: `decision.py` does that. These limit the search.

Scores are in nats, as `Trial.score` defines them.
"""

SAME_RATE = 0.003
"""Relative. Two spectral lines closer than this are one, and the clock follows either."""
SAME_ANSWER_RATE, SAME_CARRIER = 0.01, 0.05
"""Relative, and in symbol rates. Trials this close give one answer; a carrier's next step is at least 0.06 away."""
LEAST_SCORE = 10.0
"""Below this, the symbols' noise is not known well enough to demodulate with."""
LEAST_UNNAMED_SCORES = (80.0, 40.0, LEAST_SCORE)
"""For the symbols of an unlikely signal, with no, one and two hints. Speech stays below 80, and noise below 40."""
LEAST_FURTHER_SCORE = 150.0
"""For another emitter in the same band. A preamble that is read at a wrong rate stays below it."""
CONVINCING = 600.0
"""No excerpt of noise or of an idle pattern was seen to reach this, so further rates are tried less and less."""
SETTLED = 0.97
"""The probability at which the slower hypotheses are not tried. It costs at most 3% of answers."""
LEAST_NAMED = 0.2
"""The probability below which the modulation is "unknown". Its name would be wrong four times in five."""
LEAST_RIVAL = 0.03
"""The probability from which a runner-up is demodulated too, to look for frames. It is what `SETTLED` leaves."""
FIRM = 0.5
"""The probability from which an emitter's bursts are not searched again: it is then likelier right than wrong."""
LEAST_FURTHER_PROBABILITY = 0.8
"""For another emitter in the same band, which takes its bursts from the first."""
BURST_RISE = 2.5
"""Power over the quietest moments' at which something is on the air. Noise in 16 symbols stays below 2."""
TELLING_SHARE = 0.2
"""Of a burst's likelihood ratio. A slower or simpler modulation fits too, but leaves less than this unpredictable."""
EQUALISER_MARGINS = (1.15, 1.03)
"""By which an equalised fit has to lead, for up to four points and for more. Dense ones seldom do without it."""
CONFIRMING_ODDS = 50
"""By which a standard code or a checked frame raises the odds. Few look-alikes give the same bits."""
MOST_SPECTRAL_OFFSET = 0.035
"""In symbol rates. A linear signal's filter is moved if it was this far off, about twice what noise leaves."""
