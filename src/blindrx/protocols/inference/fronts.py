"""The layers that may come before an unknown sync word: a self-synchronising scrambler, NRZI or Manchester."""

from collections.abc import Iterator

import numpy as np

from blindrx.coding.layer import Packet, undo_all
from blindrx.framing.line_codes import Manchester, Nrzi
from blindrx.protocols.inference import scramblers
from blindrx.protocols.inference.recurrences import idle_recurrences
from blindrx.protocols.inference.structure import idle
from blindrx.protocols.protocol import Stack

_REVEALED_IDLE_BITS = 64
_MOST_SCRAMBLERS = 4


def fronts(stream: Packet, effort: int) -> Iterator[tuple[Stack, Packet]]:
    """Each with the stream behind it. A scrambler is tried only if it uncovers an idle pattern."""
    yield (), stream
    was_idle, stacks = idle(stream.bits), list[Stack]()
    own = (scramblers.self_synchronising(lags) for lags, _ in idle_recurrences(stream.bits[: 2**16 * effort], effort))
    for layer in list(dict.fromkeys([*scramblers.USUAL, *own]))[:_MOST_SCRAMBLERS]:
        if np.count_nonzero(idle(layer.undo([stream])[0].bits) & ~was_idle) > _REVEALED_IDLE_BITS:
            stacks += [(layer,), (layer, Nrzi())]
    for stack in (*stacks, (Nrzi(),), (Manchester(),)):
        for behind in undo_all(stack, [stream])[:1]:
            yield stack, Packet(behind.soft, behind.position, behind.stride, memo={})
