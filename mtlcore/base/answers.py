"""Answers in words: their natural order, which one means yes, and ticks."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mtlcore.base.columns import as_text, is_number
from mtlcore.base.spellings import match_spellings, spelling_keys

BLANK = "(blank)"
"""Stands for "no" among the answers of a column of ticks."""

MOST_LEVELS = 30
NOT_APPLICABLE = r"(not|non)[ _-]?applicable|does(n.t| not) apply|inapplicable|n/app"
_FEWEST_TICKS = 5
_TICK = re.compile(r"[x×✓✔☑✅☒✗✘√*•]\ufe0f?|checked|selected|ticked")
_NO_ANSWER = re.compile(
    r"(i )?(do(n['’]?t| not) know|prefer not to (say|answer)|can['’]?t say)|not applicable"
    r"|does not apply|no (answer|opinion|response)|refused|declined|skipped|dk"
)
_NO = re.compile(
    r"no?|f(alse)?|neg(ative)?|[-−–]|0|nein|non|nee|não|absent|fail(ed)?|low?|bad|poor|small|off"
    r"|none|controls?|normal|healthy|benign|sensitive|susceptible|placebo|wild[ -]?type|wt|ham"
    r"|inactive|un(checked|selected)|(no|not|non)[ _-].*|rejected|denied"
    r"|[✗✘☒❌×]\ufe0f?|нет|ne|nej|nie|όχι|否|いいえ|아니요"
)
_YES = re.compile(
    r"y(es)?|t(rue)?|pos(itive)?|\+|1|ja|oui|s[ií]|sim|present|pass(ed)?|cases?|patients?|sick"
    r"|diseased?|malignant|resistant|toxic|detected|active|treated|treatment|mutant|approved"
    r"|[✓✔☑✅]\ufe0f?|да|da|ano|tak|evet|ναι|是|はい|예"
)
# From the lowest step to the highest. A bar sets apart the words for one step.
_LADDERS = (
    "never, almost never|very rarely|hardly ever, rarely|seldom, occasionally, sometimes, "
    "about half the time, often|frequently, very often|very frequently, usually|most of the time, "
    "almost always, always",
    "never, yearly|once a year, a few times a year, monthly|once a month, a few times a month, "
    "weekly|once a week, a few times a week|several times a week, daily|every day|once a day",
    "none|no|absent|normal, minimal, slight, mild, moderate, marked, severe, very severe, "
    "critical|extreme",
    "none|not at all, a little|little, some|somewhat, a moderate amount, quite a bit, a lot|much, "
    "very much|a great deal",
    "none, very low, low, medium|moderate|middle|mid|med|normal|average|intermediate, high, "
    "very high, critical|extreme",
    "terrible|awful, very poor|very bad, poor|bad, below average, fair, "
    "average|ok|okay|neutral|satisfactory, above average, good, very good, great, excellent, "
    "outstanding",
    "very small|tiny|xs, small|s, medium|m, large|big|l, very large|extra large|xl, huge|xxl",
    "no, maybe|unsure|not sure|partly|partially, yes",
    "definitely not, probably not, might or might not|maybe|unsure|not sure, "
    "probably|probably yes, definitely|definitely yes",
    "sensitive|susceptible|s, intermediate|i, resistant|r",
    "-|neg|negative, ±|+/-|trace, +|1+, ++|2+, +++|3+, ++++|4+",
    "0, i, ii, iii, iv, v",
    "none, primary, secondary|high school, bachelor|bachelors|bachelor's|tertiary, "
    "master|masters|master's, phd|doctorate",
)
_STEPS = [
    {word: step for step, words in enumerate(ladder.split(", ")) for word in words.split("|")}
    for ladder in _LADDERS
]
_STRENGTHS = {
    "not at all": -6, "not very": -2, "not so": -2, "not": -4, "slightly": 1, "a little": 1,
    "somewhat": 2, "tend to": 2, "moderately": 2.3, "fairly": 2.5, "rather": 2.5, "mostly": 2.7,
    "": 3, "quite": 3.5, "much": 4, "very": 4, "highly": 4, "strongly": 4, "extremely": 5,
    "very strongly": 5, "completely": 6, "totally": 6,
}  # fmt: skip
_STRENGTH = "|".join(sorted(filter(None, _STRENGTHS), key=len, reverse=True))
_OPPOSITES = {
    "bad": "good", "poor": "good", "difficult": "easy", "hard": "easy", "negative": "positive",
    "worse": "better", "oppose": "support", "sad": "happy", "false": "true", "less": "more",
}  # fmt: skip
_NEUTRAL = re.compile(r"neutral|neither\b.*|undecided|unsure|not sure|(about )?the same|no change")
_BAND = re.compile(
    r"(?P<under>[<≤]=?|under|below|less than|up to)? ?(?P<over>[>≥]=?|over|above|more than)? ?"
    r"[$€£]?(?P<number>\d[\d,.]*)k?(?P<span> ?(-|–|to) ?[$€£]?\d[\d,.]*k?| ?\+)?[a-z %]*"
)


def natural_order(words: Sequence[str]) -> tuple[str, ...] | None:
    """The words from lowest to highest, without those such as "Don't know"; None if no scale."""
    answers = [word for word in words if not _NO_ANSWER.fullmatch(_key(word))]
    if not 2 <= len(answers) <= MOST_LEVELS:
        return None
    keys = [_key(word) for word in answers]
    # As in "Stage II" and "5 - Very good".
    bare = [
        re.sub(r"^(stage|grade|level) |^\d+ ?[-–=.:)] ?(?=[a-z])| \(\d+\)$", "", k) for k in keys
    ]
    readings: list[list[float | None]] = [[steps.get(key) for key in bare] for steps in _STEPS]
    for ranks in (*readings, _strengths(bare), _bands(keys)):
        if None not in ranks and len(set(ranks)) == len(answers):
            return tuple(word for _, word in sorted(zip(ranks, answers, strict=True)))
    return None


def _strengths(keys: list[str]) -> list[float | None]:
    """Scales such as 'strongly disagree' to 'very satisfied', of one word and its opposite."""
    scores: list[float | None] = []
    parts = [
        re.fullmatch(rf"(?:({_STRENGTH})\b ?)?(.*?)(?: ({_STRENGTH}))?", key, re.S) for key in keys
    ]
    stems = {part[2] for part in parts if part and not _NEUTRAL.fullmatch(part[0])}
    negative = {
        stem
        for stem in stems
        if {_OPPOSITES.get(stem), re.sub("^(dis|un|in|im|non[ -]?)", "", stem)} & (stems - {stem})
    }
    for part in filter(None, parts):
        strength = _STRENGTHS[part[1] or part[3] or ""]
        is_low = part[2] in negative or bool(re.match("dis|un", part[2]) and len(stems) == 1)
        scores.append(0 if _NEUTRAL.fullmatch(part[0]) else -strength if is_low else strength)
    return scores if len(stems - negative) == 1 else [None]


def _bands(keys: list[str]) -> list[float | None]:
    """Bands such as '<18', '18-24' and '65+'."""
    bands = [band for key in keys if (band := _BAND.fullmatch(key))]
    if len(bands) == len(keys) and any(b["under"] or b["over"] or b["span"] for b in bands):
        starts = pd.to_numeric([band["number"].replace(",", "") for band in bands], "coerce")
        shifts = [bool(band["over"]) - bool(band["under"]) for band in bands]
        return list(starts + 1e-6 * np.array(shifts)) if np.isfinite(starts).all() else [None]
    return [None]


def no_and_yes(words: Sequence[str]) -> tuple[str, ...]:
    """Two answers, with the one that counts as yes last. Where no word says, the alphabet does."""

    def rank(word: str) -> tuple[int, str]:
        key = _key(word)
        return bool(_YES.fullmatch(key)) - bool(_NO.fullmatch(key)), key

    return natural_order(words) or tuple(sorted(words, key=rank))


def says_yes(word: str) -> bool:
    return _YES.fullmatch(_key(word)) is not None


def says_no(word: str) -> bool:
    return _NO.fullmatch(key := _key(word)) is not None or key == "never"


def choices_of(column: pd.Series) -> list[str]:
    """A column's answers, among which a blank is one if the other is a tick."""
    return [BLANK, tick] if (tick := tick_of(column)) else words_of(column)


def words_of(column: pd.Series) -> list[str]:
    """A column's answers, each in its commonest spelling."""
    spellings = as_text(column).str.strip().value_counts().index
    keys = spelling_keys(spellings)
    return list({keys[word]: word for word in spellings[::-1]}.values())


def tick_of(column: pd.Series) -> str | None:
    """The mark of a column that has one mark and blanks, as a ticked box exports."""
    if not column.hasnans or (is_number(column) and column.min() != column.max()):
        return None
    if column.nunique() > 2 or len(words := words_of(column)) != 1:
        return None
    key = _key(words[0])
    # A few labels that all happen to say yes are no reason to take every gap for a no.
    is_common_yes = _YES.fullmatch(key) and column.count() >= _FEWEST_TICKS
    is_tick = _TICK.fullmatch(key) or _key(str(column.name)).endswith(f": {key}") or is_common_yes
    return words[0] if is_tick else None


def uncovered(words: Sequence[str], order: Sequence[str]) -> list[str]:
    """The answers that have no place in an order."""
    placed = match_spellings(words, order)
    return [w for w in words if w not in placed and not _NO_ANSWER.fullmatch(_key(w))]


def _key(word: str) -> str:
    return word.strip().casefold()
