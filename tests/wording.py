"""What must never reach the screen, and a reader who does as a warning says."""

import re

from mtlcore.study.settings import CONTROLS

# An exponent, a missing value by its programmer's name, or a zero with a sign.
UNREADABLE = re.compile(
    r"\de[+-]\d|\b(None|nan|NaN|inf)\b|<NA>|&lt;NA|(?<!\w)[-−+]0(\.0+)?(?![.\d])"
)

_BY_LABEL = {control.label: control for control in CONTROLS.values()}
_ASKED = re.compile(
    r"(?i)(set|and|lower|raise|turn off) “(.+?)”(?: to (.+?)(?= and “| \(under|[.,]|$))?"
)


def remedies(text):
    """Each alternative that a message offers, as a list of (verb, control, the value's words)."""
    found = (_ASKED.findall(each) for each in text.split(", or "))
    return [
        [(verb.lower(), _BY_LABEL[label], words) for verb, label, words in each]
        for each in found
        if each
    ]


def follow(run, remedy):
    """The run after doing that, with sliders moved one step. A step past an end fails."""
    values = {}
    for verb, control, words in remedy:
        now = control.read(run.study)
        if verb in ("lower", "raise"):
            now = getattr(run.fit("fetr").model, f"{control.key}_") if now == "auto" else now
            values[control.key] = (
                max(step for step in control.numbers if step < now)
                if verb == "lower"
                else min(step for step in control.numbers if step > now)
            )
        elif verb == "turn off":
            values[control.key] = False
        else:
            (values[control.key],) = (v for v in control.options if control.words(v) == words)
        assert values[control.key] != now
    return run.at(values)
