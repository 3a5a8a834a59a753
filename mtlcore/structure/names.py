"""A name for each cluster, from the words that its tasks share or else its most central task."""

import re
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from mtlcore.base.arrays import Floats, Indices, Mask

# Shorter ones are mostly units and counters, such as the "mg" of "iron_mg".
_WORD = re.compile(r"[^\W\d_]{3,}")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Some of scikit-learn's stop words name things.
_FILLERS = (ENGLISH_STOP_WORDS | {"log"}) - set(
    "amount back bill bottom fire front full interest side system thick thin top".split()  # noqa: SIM905
)
_MOST_WORDS = 3
# Of a cluster's tasks: those that its name must cover, and that each word must add.
_COVERED, _ADDED = 0.6, 0.12
# A word must be so many times as common in the cluster as outside, with such a share of its uses.
_TYPICAL, _LEAST_PURITY = 3, 0.2


def name_clusters(names: Sequence[str], clusters: Indices, strengths: Floats) -> list[str]:
    """No two clusters get the same name, and a task that stands alone keeps its own."""
    if len(names) > 1 and not clusters.any():
        return ["All together"]
    words = [_words_of(name) for name in names]
    vocabulary = list(dict.fromkeys(word for own in words for word in own))
    has_word = np.zeros((len(vocabulary), len(names)), dtype=bool)
    rows = {word: row for row, word in enumerate(vocabulary)}
    for task, own in enumerate(words):
        has_word[[rows[word] for word in own], task] = True

    shared, titles = [], []
    for members in clusters == np.arange(clusters.max() + 1)[:, None]:
        tasks = np.flatnonzero(members)
        centre = names[tasks[strengths[np.ix_(tasks, tasks)].sum(axis=1).argmax()]]
        titles.append(f"Like {centre}" if len(tasks) > 1 else centre)
        typical = _typical_words(has_word, members)
        if len(typical) == 1:
            # Words that always come together are a phrase.
            twins = np.flatnonzero((has_word == has_word[typical[0]]).all(axis=1))
            text = " ".join(vocabulary[row] for row in twins[:_MOST_WORDS])
        else:
            text = ", ".join(vocabulary[row] for row in typical)
        shared.append(text[:1].upper() + text[1:])
    # Of the clusters that the same words would name, the largest gets them.
    for cluster in np.argsort(-np.bincount(clusters), kind="stable"):
        if shared[cluster] and shared[cluster] not in titles:
            titles[cluster] = shared[cluster]
    return titles


def _words_of(name: str) -> list[str]:
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", name))
    return [
        word if word.isupper() else word.lower() for word in words if word.lower() not in _FILLERS
    ]


def _typical_words(has_word: Mask, members: Mask) -> list[int]:
    """A few words that between them cover most members, or none."""
    inside, n_outside = has_word[:, members], has_word[:, ~members].sum(axis=1)
    is_typical = inside.mean(axis=1) * (~members).sum() >= _TYPICAL * n_outside
    purity = inside.sum(axis=1) / has_word.sum(axis=1)
    purity *= is_typical & (purity >= _LEAST_PURITY)
    chosen, uncovered = list[int](), np.ones(members.sum(), dtype=bool)
    while len(chosen) < _MOST_WORDS:
        added = inside[:, uncovered].sum(axis=1)
        scores = added * purity * (added >= max(2, _ADDED * len(uncovered)))
        if not scores.any():
            break
        chosen.append(int(scores.argmax()))
        uncovered &= ~inside[chosen[-1]]
    return chosen if 1 - uncovered.mean() >= _COVERED else []
