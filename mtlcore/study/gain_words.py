"""Gains as a sentence says them."""

import math

from mtlcore.base.wording import fixed
from mtlcore.validation.gains import Gains

_WHOLE_FROM = 10


def against(*comparisons: tuple[Gains, str]) -> str:
    """What a method does beside each baseline, in words that follow its name.

    For example, "cuts the error by 69% (59 to 78%) compared with ridge per task".
    """
    clauses, last_verb = [], ""
    for gains, baseline in comparisons:
        is_loss, amount = round(gains.overall.mean, 1) < 0, _amount(gains)
        if not gains.unit.startswith("%"):
            verb = f"{'lowers' if is_loss else 'raises'} {gains.unit.removeprefix('points of ')} "
            rest = f"by {amount} compared with {baseline}"
        elif is_loss:
            # A loss is a share of the larger error, so it is the baseline that is so much lower.
            verb, rest = "loses ", f"to {baseline}, whose error is {amount} lower"
        else:
            verb, rest = "cuts the error ", f"by {amount} compared with {baseline}"
        clauses.append(rest if verb == last_verb else verb + rest)
        last_verb = verb
    return ", and ".join(clauses)


def _amount(gains: Gains) -> str:
    """The size of the gain or the loss, with its 95% interval if it has one."""
    mean, margin = gains.overall
    size = -mean if round(mean, 1) < 0 else mean
    decimals = 1 if size < _WHOLE_FROM or margin < 1 else 0
    unit, sign = ("%", "%") if gains.unit.startswith("%") else (" points", "")
    words = fixed(size, decimals) + unit
    if math.isfinite(margin):
        low, high = (fixed(end, decimals) for end in (size - margin, min(size + margin, 100)))
        words += f" ({low} to {high}{sign})"
    return words
