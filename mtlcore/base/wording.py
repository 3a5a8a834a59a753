"""Numbers and remedies as people read them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

UNKNOWN = "unknown"
MORE_ROWS = "Use data with more labelled rows."
NONE_TO_HOLD_OUT = f"There are too few labels to hold any out. {MORE_ROWS}"

# Beyond these, the zeros are too many to count.
_PLAIN_RANGE = (1e-6, 1e12)
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def fixed(value: float, decimals: int = 2) -> str:
    """So many decimals. What rounds to zero has no sign."""
    return f"{value:z.{decimals}f}".replace("-", "−") if math.isfinite(value) else UNKNOWN


def signed(value: float, decimals: int = 1) -> str:
    """A gain or a loss. What rounds to zero is neither."""
    is_gain = math.isfinite(value) and round(float(value), decimals) > 0
    return "+" * is_gain + fixed(value, decimals)


def percent(share: float) -> str:
    return f"{fixed(100 * share, 0)}%" if math.isfinite(share) else UNKNOWN


def significant(value: float, digits: int = 3) -> str:
    """At most so many significant digits, and never a programmer's exponent."""
    if not math.isfinite(value):
        return UNKNOWN
    if value and not _PLAIN_RANGE[0] <= abs(value) < _PLAIN_RANGE[1]:
        start, _, power = f"{value:.{digits - 1}e}".partition("e")
        return f"{significant(float(start), digits)} × 10{str(int(power)).translate(_RAISED)}"
    text = np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")
    return text.replace("-", "−")


Tone = Literal["good", "neutral", "warning", "error"]


@dataclass(frozen=True)
class Finding:
    """A result in words. Printing it gives its text.

    Attributes
    ----------
    text : str
        Plain text, which may hold the user's own names.
    tone : {"good", "neutral", "warning"}
        "good" only where sharing helps, "warning" where it hurts or the result needs care, and
        otherwise "neutral".

    Examples
    --------
    >>> import mtlcore
    >>> finding = mtlcore.run_study({"method": "ridge"}, "voters").verdicts()[0]
    >>> finding.tone, finding.text
    ('neutral', '... shares nothing between the tasks.')
    """

    text: str
    tone: Tone = "neutral"

    def __str__(self) -> str:
        return self.text


def warning(*sentences: str) -> Finding:
    """A finding that needs care, from those of the sentences that are not empty."""
    return Finding(" ".join(filter(None, sentences)), "warning")
