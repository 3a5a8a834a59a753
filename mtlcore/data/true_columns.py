"""Pairing columns of predictions with the columns of their true values."""

import re
from collections.abc import Sequence

import pandas as pd

from mtlcore.base.columns import is_number
from mtlcore.base.errors import DataError, quote_names

PREDICTED_WORD = re.compile(
    r"(?<![a-z])(pred|preds|predicted|predictions?|forecast|hat)(?![a-z])", re.I
)
TRUE_WORD = re.compile(r"(?<![a-z])(true|truth|actual|observed|obs)(?![a-z])", re.I)


def pair_true_values(
    table: pd.DataFrame, predictions: Sequence[str], truths: Sequence[str]
) -> tuple[str, ...]:
    """Each prediction's true column, or "": by name, or else by order."""
    by_stem = {stem(name): name for name in truths}
    by_name = tuple(by_stem.get(stem(name), "") for name in predictions)
    if set(truths) <= set(by_name):
        return by_name
    if len(truths) == len(predictions) and len(set(truths)) < len(truths):
        return tuple(truths)
    # A word that every prediction has, such as the model's name, tells nothing.
    common = set.intersection(*map(_words, predictions))
    matches = [[t for t in truths if _words(t) & _words(name) - common] for name in predictions]
    by_word = tuple(each[0] if len(each) == 1 else "" for each in matches)
    if set(truths) <= set(by_word):
        return by_word
    if len(truths) == len(predictions) or (len(truths) == 1 and _overlap(table, predictions)):
        return tuple(truths) * (len(predictions) // len(truths))
    raise DataError(
        f"Cannot tell which predictions {quote_names(truths)} belong to. Pair each prediction with "
        f"its true column or with none, as in {predictions[0]}={truths[0]}."
    )


def likely_true_column(prediction: str, names: Sequence[str]) -> str:
    """The one other column that shares a word with it which no third has, or ""."""
    others = [name for name in names if name != prediction]
    by_stem = [name for name in others if stem(name) == stem(prediction)]
    sharing = ([name for name in others if word in _words(name)] for word in _words(prediction))
    found = by_stem or [each[0] for each in sharing if len(each) == 1]
    found = [name for name in found if not PREDICTED_WORD.search(name)]
    return found[0] if len(set(found)) == 1 else ""


def stem(name: str) -> str:
    """A name without the words that say whether it is predicted or true."""
    return re.sub(r"[\W_]+", "", _unmarked(name)).lower()


def _unmarked(name: str) -> str:
    return TRUE_WORD.sub("", PREDICTED_WORD.sub("", name))


def _words(name: str) -> set[str]:
    return set(
        re.findall(r"[^\W_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _unmarked(name)).lower())
    )


def _overlap(table: pd.DataFrame, predictions: Sequence[str]) -> bool:
    """Whether these could all be predictions of one quantity."""
    numbers = table[[name for name in predictions if is_number(table[name])]]
    return not numbers.min().max() > numbers.max().min()
