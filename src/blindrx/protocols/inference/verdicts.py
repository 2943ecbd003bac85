"""Whether an inferred checksum is believed, and what would settle one that is not."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import xor

from blindrx.coding.layer import Layer
from blindrx.framing.checksums import Crc
from blindrx.framing.line_codes import Nrzi
from blindrx.framing.scramblers import SelfSynchronisingScrambler
from blindrx.protocols.inference.algebra import divide
from blindrx.protocols.inference.checksums import Check
from blindrx.protocols.significance import AGAINST_NOISE, AGAINST_OTHER_PACKETS

_PACKETS_FOR_ANY_CRC = 5
_UNSETTLED = "The checksum passes as well if the bytes are inverted, whitened or in the other bit order."


def is_believed(check: Check) -> bool:
    """A catalogued CRC of 16 bits or more needs less, since one packet can give no more. Its frames are in doubt."""
    is_strong = check.checksum.size >= 16 and bool(check.checksum.parameters.get("name"))
    return check.evidence > (AGAINST_OTHER_PACKETS if is_strong else AGAINST_NOISE)


def doubt_of(check: Check) -> str | None:
    if check.evidence <= AGAINST_NOISE:
        return f"Among all that was tried, a checksum fits this well by chance once in {2**check.evidence:,.0f} times."
    return None if check.is_settled else _UNSETTLED


def advice_on(check: Check | None, distinct: int, unit: str) -> str:
    def more(count: int) -> str:
        return f"{count} more different {unit}{'s' * (count > 1)}"

    if check and check.evidence > 1:
        needed = math.ceil((AGAINST_NOISE + 1 - check.evidence) / check.checksum.size)
        chance = f"as something would by chance once in {2**check.evidence:,.0f} times"
        return f"One check fits, {chance}: {check.checksum.label}. {more(needed)} would settle it."
    if distinct < _PACKETS_FOR_ANY_CRC:
        return f"No listed checksum fits. {more(_PACKETS_FOR_ANY_CRC - distinct)} would show an unlisted CRC."
    return f"No checksum fits the {unit}s. They may have none, have errors, or have one that is not linear."


def is_made_by_descrambling(layers: Sequence[Layer | None]) -> bool:
    """Undoing NRZI or a self-synchronising scrambler multiplies the bits by its polynomial, just as a CRC does."""
    product = 1
    for layer in layers:
        if isinstance(layer, Nrzi | SelfSynchronisingScrambler):
            lags = (layer.times,) if isinstance(layer, Nrzi) else layer.lags
            product = reduce(xor, (product << max(lags) - lag for lag in (0, *lags)))
        elif isinstance(layer, Crc) and not divide(product, 1 << layer.size | layer.model.polynomial)[1]:
            return True
    return False
