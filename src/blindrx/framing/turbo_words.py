"""Finding turbo words that have no marker, by their two encoders.

The first encoder's parity checks hold all along a word, which shows the rate and the phase of any randomiser. The
second encoder reads the data in a permuted order, so it fits only from the word's true start.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from blindrx.arrays import Array, Bits, SoftBits
from blindrx.coding.convolutional.checks import check_products, parity_checks
from blindrx.coding.iterative import design_llrs
from blindrx.coding.layer import Layer, Message, Packet, rows, signs
from blindrx.coding.turbo import code
from blindrx.coding.turbo.decoder import log_likelihoods
from blindrx.framing.scramblers import AdditiveScrambler

LONGEST_WORD = code.word_length(max(code.SIZES), "1/6")
_RANDOMISER_PERIOD = 255
_STEPS = 1530
"""That are looked at in a word. The shortest has 1,788."""
_SEARCHED_BITS = 2**15
_SIGNIFICANT = 5.5
"""Standard deviations, for some 10^5 tries."""
_LEAST_NATS, _LEAST_SEARCHED_NATS = 2.0, 12.0
"""Of an encoder's likelihood, for one start and for the best of thousands."""
_MOST_AGREEMENT = 0.65
"""Of bits with those one byte earlier. Idle patterns and sparse data have more, and pass any parity check."""


class _Suspect(NamedTuple):
    rate: code.Rate
    is_randomised: bool
    sign: int
    starts: Array
    """Where a word may begin."""


class TurboWords(Layer, frozen=True, tag="turbo words"):
    """Words of the CCSDS turbo code follow each other with no marker."""

    kind = "sync word"
    transforms = False

    @property
    def label(self) -> str:
        return "words without a marker"

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        return [Message(np.concatenate([message.bits for message in messages]))]

    def undo_one(self, packet: Packet) -> Iterator[Packet]:
        for suspect in _suspects(packet.soft[:_SEARCHED_BITS]):
            if found := _word_start(packet.soft, suspect):
                start, length = found
                for first in range(start % length, len(packet.soft) - length + 1, length):
                    place = packet.position + first * packet.stride
                    inverted = None if packet.inverted is None else packet.inverted != (suspect.sign < 0)
                    soft = packet.soft[first : first + length] * np.float32(suspect.sign)
                    yield packet.after(self, soft, position=place, origin=place, extent="known", inverted=inverted)
                return


def _suspects(soft: SoftBits) -> Iterator[_Suspect]:
    """A word at the very start can be weaker than one that has to be searched for."""
    head = soft[: code.word_length(min(code.SIZES), "1/2")] < 0
    if len(head) < 2 * _STEPS or (head[8:] == head[:-8]).mean() > _MOST_AGREEMENT:
        return
    ways = [(rate, is_randomised, sign) for rate in code.RATES for is_randomised in (True, False) for sign in (1, -1)]
    at_start = [_Suspect(*way, np.zeros(1, int)) for way in ways]
    scores = log_likelihoods(np.concatenate([_encoder_llrs(soft, one, min(code.SIZES), 0) for one in at_start]))
    yield from (at_start[index] for index in np.argsort(-scores)[:2].tolist() if scores[index] > _LEAST_NATS)
    score, searched = max((_by_parity_checks(soft, rate) for rate in code.RATES), key=lambda option: option[0])
    yield from searched * (score > _SIGNIFICANT)


def _word_start(soft: SoftBits, suspect: _Suspect) -> tuple[int, int] | None:
    """And the word's length. Each round keeps the likeliest eighth of the starts, and reads more of their steps."""
    options = []
    for size in code.SIZES:
        length = code.word_length(size, suspect.rate)
        starts = suspect.starts[suspect.starts > suspect.starts[-1] - length]
        # Of a word that the stream begins in, the next one's start can be found.
        starts = np.where(starts < 0, starts + length, starts)
        for steps in (_STEPS // 8, _STEPS // 2, _STEPS) if len(soft) >= length and len(starts) else ():
            parts = np.array_split(starts, len(starts) // 512 + 1)
            llrs = (_encoder_llrs(soft, suspect._replace(starts=part), size, 1, steps) for part in parts)
            scores = np.concatenate(list(map(log_likelihoods, llrs)))
            starts = starts[np.argsort(-scores)[: max(len(starts) // 8, 32)]]
            options += [(float(scores.max()), int(starts[0]), length)] * (steps == _STEPS)
    score, start, length = max(options, default=(0, 0, 0))
    return (start, length) if score > (_LEAST_NATS if len(suspect.starts) == 1 else _LEAST_SEARCHED_NATS) else None


def _encoder_llrs(soft: SoftBits, suspect: _Suspect, size: int, encoder: int, steps: int = _STEPS) -> Array:
    """(starts, steps, outputs)."""
    where = code.places(size, suspect.rate)[encoder, :steps]
    sent, llrs = where >= 0, np.zeros((len(suspect.starts), *where.shape), np.float32)
    places = suspect.starts[:, None] + where[sent]
    received = soft.take(places, mode="clip") * (places < len(soft))
    factors = suspect.sign * signs(_randomiser()[where[sent] % _RANDOMISER_PERIOD] * suspect.is_randomised)
    llrs[:, sent] = design_llrs(received * factors, 1 / code.bits_per_step(suspect.rate))
    return llrs


def _by_parity_checks(soft: SoftBits, rate: code.Rate) -> tuple[float, list[_Suspect]]:
    """The check's sums repeat with the randomiser, so they are folded at its period and correlated with each phase."""
    period, taps, templates = _check(rate)
    fold, count = period * _RANDOMISER_PERIOD, _STEPS * code.bits_per_step(rate) // period // _RANDOMISER_PERIOD
    products = check_products(np.tanh(design_llrs(soft, 1 / code.bits_per_step(rate)) / 2), taps)
    if len(blocks := rows(products, fold)) < count:
        return 0, []
    totals = np.cumsum(np.pad(blocks, ((1, 0), (0, 0))), axis=0)
    folded = (totals[count:] - totals[:-count]).reshape(-1, _RANDOMISER_PERIOD, period).transpose(0, 2, 1)
    spreads = folded.std(axis=2, keepdims=True) * np.sqrt(_RANDOMISER_PERIOD) + 1e-30
    scores = np.abs(np.ascontiguousarray(folded) @ templates.T) / spreads
    block, offset, phase = map(int, np.unravel_index(scores.argmax(), scores.shape))
    first = block * fold + offset
    middle = first + count // 2 * fold
    starts, is_randomised = np.arange(middle - LONGEST_WORD // period * period, middle + 1, period), phase > 0
    starts = starts[(first - starts) % _RANDOMISER_PERIOD == phase - 1] if is_randomised else starts
    suspects = [_Suspect(rate, is_randomised, sign, starts) for sign in (1, -1) if len(starts)]
    return float(scores[block, offset, phase]), suspects


@cache
def _randomiser() -> Bits:
    return AdditiveScrambler("CCSDS").sequence(_RANDOMISER_PERIOD)


@cache
def _check(rate: code.Rate) -> tuple[int, tuple[int, ...], Array]:
    """Its period and taps in a word, and the signs of its sums with no randomiser and from each of its phases."""
    encoder, where = code.first_encoder(rate), code.places(min(code.SIZES), rate)[0]
    period = encoder.trellis.period_steps * code.bits_per_step(rate)
    lightest = min(parity_checks(encoder), key=len)
    taps = where[where >= 0][list(lightest)]
    phases = np.arange(_RANDOMISER_PERIOD)[:, None] + period * np.arange(_RANDOMISER_PERIOD)
    sums = np.bitwise_xor.reduce(_randomiser()[(phases[..., None] + taps) % _RANDOMISER_PERIOD], axis=2)
    return period, tuple(taps.tolist()), signs(np.pad(sums, ((1, 0), (0, 0))))
