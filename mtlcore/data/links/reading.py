"""From the columns that name subjects and give times to `Links`."""

from hashlib import blake2b

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Indices
from mtlcore.base.columns import as_text
from mtlcore.base.links import Links
from mtlcore.data.links.times import times_of
from mtlcore.data.roles import Roles

# From so many, there are enough to hold whole subjects out.
MANY_SUBJECTS = 8
# The keys from 0 upwards are left for the task column's groups.
_SIGN = np.uint64(2**63)


def has_links(roles: Roles) -> bool:
    return bool(roles.subject or roles.time) and not (roles.independent or roles.predictions)


def links_of(table: pd.DataFrame, roles: Roles, groups: Indices | None) -> Links | None:
    """A subject has the same key in every table. One of the known `groups` has its position.

    A row whose subject is blank, or whose table lacks that column, is a subject of its own.
    """
    if not has_links(roles):
        return None
    subjects = outer = times = None
    if roles.outer_group:
        outer = _keys(table, [roles.outer_group])
    if roles.subject:
        # Each school may have a class 1.
        subjects = _keys(table, [*filter(None, [roles.outer_group]), roles.subject])
    if subjects is not None and groups is not None and not roles.group:
        subjects = np.where(groups >= 0, groups, subjects)
    if roles.time:
        times = times_of(table.reindex(columns=[roles.time, *roles.time_parts]))
    return Links(subjects, outer, times)


def _keys(table: pd.DataFrame, names: list[str]) -> Indices:
    """A digest of these columns' cells, whatever their letter case and leading zeros."""
    keys, codes = np.zeros(len(table), dtype=np.uint64), np.full(len(table), -1)
    for name in names:
        column = table[name] if name in table else pd.Series(np.nan, table.index)
        codes, distinct = pd.factorize(column)
        words = as_text(pd.Series(distinct)).str.strip().str.casefold().str.lstrip("0")
        # A model file keeps these, so they may not change with a library's version.
        joined = b"".join(blake2b(word.encode(), digest_size=8).digest() for word in words)
        digests = np.append(np.frombuffer(joined, "<u8"), np.uint64(0))
        keys = keys * np.uint64(1_000_003) + digests[codes]
    if (is_blank := codes < 0).any():
        keys[is_blank] = pd.util.hash_pandas_object(table[is_blank]).to_numpy()
    return (keys | _SIGN).view(np.int64)


def describe_links(table: pd.DataFrame, roles: Roles) -> str | None:
    """One line on the subjects and the time and, if they were found, on how to undo that."""
    if not (has_links(roles) and (roles.group or roles.time)):
        return None
    parts = []
    if name := roles.subject:
        n_subjects = table.groupby([*filter(None, [roles.outer_group]), name]).ngroups
        parts.append(f"{name!r} names {n_subjects:,} subjects")
    if name := roles.outer_group:
        parts[0] += f" in the {table[name].nunique():,} groups of {name!r}"
    if roles.time:
        time = " with ".join(map(repr, (roles.time, *roles.time_parts)))
        parts.append(f"{time} orders {'their' if parts else 'the'} rows in time")
    undo = " To undo it, use --independent, independent=True or “Independent rows”."
    return (
        f"Rows belong together: {', and '.join(parts)}. The fills, scores and tests allow for that."
        + undo * bool(roles.found)
    )
