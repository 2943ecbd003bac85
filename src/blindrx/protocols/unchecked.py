"""Packets that no check has passed: those of a protocol without one, and those that failed theirs."""

import math
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from blindrx.arrays import Bits
from blindrx.framing.frame import Packets
from blindrx.framing.parts import Header
from blindrx.framing.repeats import period_of
from blindrx.framing.sync_words import SyncWord
from blindrx.protocols.matches import Catch, Match
from blindrx.protocols.significance import FOR_ONE_FRAME


def confirmed(catches: Sequence[Catch]) -> list[Catch]:
    """Those whose headers pass their own checks. In DMR, only that tells a voice burst from an inverted data burst."""
    return [
        catch
        for catch in catches
        if all(bits > FOR_ONE_FRAME for layer, bits in catch.steps if isinstance(layer, Header) and layer.layers)
    ]


def unchecked_packets(matches: Sequence[Match], edges: Sequence[int]) -> tuple[Packets | None, list[Bits]]:
    """Those of the best match, also as bits. `edges` are those of the bursts, if the stream has any.

    Beside frames there are none unless a packet failed, or the sync word has a period to report.
    """
    best = matches[0]
    layer = next((step.layer for step in best.steps if isinstance(step.layer, SyncWord)), None)
    if layer is None:
        return None, []
    if best.protocol.has_checks:
        framed = sorted((catch.origin, catch.stop) for match in matches for catch in match.catches)
        reached = [-1, *accumulate((stop for _, stop in framed), max)]
        catches = [c for c in best.failures if reached[bisect(framed, (c.origin, math.inf))] <= c.origin + 8]
    else:
        catches = confirmed(best.catches) or best.catches
    origins = sorted({catch.origin for catch in (*catches, *best.catches)})
    period = period_of(np.array(origins))
    # A preamble from the table is not a measured one, so there a packet keeps all up to the next word.
    preamble = 0 if best.protocol.has_checks else 4 * len(layer.preamble)
    payloads = [_whole(catch, preamble, origins, edges) for catch in catches]
    word, positions = "".join(map(str, layer.pattern.tolist())), tuple(catch.origin for catch in catches)
    packets = tuple(np.packbits(payload).tobytes() for payload in payloads)
    return Packets(word, preamble, period, positions, packets) if catches or period else None, payloads


def _whole(catch: Catch, preamble: int, origins: Sequence[int], edges: Sequence[int]) -> Bits:
    """A packet of unknown length ends with its burst, or where the next one's preamble begins."""
    if any(step.layer.kind == "length" for step in catch.steps):
        return catch.payload
    stride = max(catch.stop - catch.origin, 1) / catch.payload_length
    ends = [catch.stop, *edges[bisect(edges, catch.position) :][:1]]
    if (index := bisect(origins, catch.origin)) < len(origins):
        ends.append(round(origins[index] - preamble * stride))
    elif len(origins) > 1 and len(edges) <= 2:
        # With nothing to end it, the last packet is taken to be no longer than the others.
        ends.append(round(catch.origin + np.diff(origins).max() - preamble * stride))
    return catch.payload[: 8 * math.ceil(max((min(ends) - catch.origin) / stride, 8) / 8)]
