"""Giving the roles of subject, outer group and time to the candidates that the errors depend on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mtlcore.base.columns import is_number
from mtlcore.data.column_names import PERSON_NAME, PLACE_NAME
from mtlcore.data.links import candidates
from mtlcore.data.links.candidates import Clock, is_category, is_named
from mtlcore.data.links.evidence import Evidence
from mtlcore.data.links.reading import MANY_SUBJECTS
from mtlcore.data.roles import Roles

# In standard errors. Within subjects a false find changes no split, so less will do.
_CLEAR_DRIFT, _CLEAR_DRIFT_WITHIN = 3.5, 2.3


def with_found_links(table: pd.DataFrame, roles: Roles) -> Roles:
    """The roles, with a subject, an outer group and a time wherever none is given."""
    roles = roles.as_given(table)
    if roles.independent or roles.predictions or not roles.targets:
        return roles
    search = _Search(table, roles)
    outer, subject = search.subjects()
    clock = search.clock(outer, subject)
    if subject and subject != roles.subject and not PERSON_NAME.fullmatch(subject):
        # Batches that follow each other in time are stretches of one series.
        series = search.clock(None, None)
        if series and _follow_each_other(search.table[subject], series):
            outer, subject, clock = roles.outer_group, roles.subject, series
    given = roles.group, roles.outer_group, roles.time, roles.task_column
    named = subject, outer, clock.name if clock else None
    found = tuple(name for name in named if name and name not in given)
    # A category stays a feature too, for the methods that know nothing of subjects.
    unmodelled = {n for n in found if n in (subject, outer) and not is_category(table[n], roles)}
    # A person's number means nothing as a feature, even where people do not differ.
    numbered = {
        name
        for name in search.names
        if name in roles.features and name not in found and len(roles.features) > 1
        if is_number(table[name]) and PERSON_NAME.fullmatch(name)
    }
    if not (found or numbered):
        return roles
    identifiers = {*roles.identifiers, *numbered, *(unmodelled - set(roles.features))}
    return replace(
        roles, group=None if subject == roles.task_column else subject, outer_group=outer,
        time=roles.time or named[2], time_parts=clock.parts if clock else (), found=found,
        features=tuple(name for name in roles.features if name not in unmodelled | numbered),
        identifiers=tuple(name for name in table if name in identifiers),
    )  # fmt: skip


class _Search:
    def __init__(self, table: pd.DataFrame, roles: Roles) -> None:
        is_labelled = table[list(roles.targets)].notna().any(axis=1)
        self.table, self.roles = table if is_labelled.all() else table[is_labelled], roles
        self.clocks = candidates.clocks_of(self.table, roles)
        self.names = candidates.subjects_of(self.table, roles, self.clocks)
        self.evidence = Evidence(self.table, roles)

    def subjects(self) -> tuple[str | None, str | None]:
        """The outer group and the subject."""
        outer, subject = self.roles.outer_group, self.roles.subject
        if subject is None:
            # A named id goes before a column that only happens to tell the same rows apart.
            shares = {name: self._share(name) * (1 + is_named(name) / 4) for name in self.names}
            subject = max(filter(shares.get, shares), key=shares.__getitem__, default=None)
        if subject is None or outer:
            return outer, subject
        if not self.roles.group and (both := self._with_inner(subject)):
            return both
        larger = (name for name in self.names if name != subject and self._nests(name, subject))
        return next((name for name in larger if self._share(name, over=subject)), None), subject

    def _with_inner(self, group: str) -> tuple[str | None, str] | None:
        """The outer group and the subject, if this group's rows belong to smaller subjects."""
        others = [name for name in self.names if name != group]
        free = candidates.free_columns(self.table, self.roles)
        small = [name for name in free if PLACE_NAME.fullmatch(name) and name not in self.names]
        for name in [*others, *small[: candidates.MOST_CANDIDATES]]:
            is_nested = self._nests(group, name)
            if group == self.roles.task_column and name in others and self._share(name, group):
                is_many = self.table[group].nunique() >= MANY_SUBJECTS
                return group if is_nested and is_many else None, name
            # Each school may have a class 1.
            may_be_reused = PLACE_NAME.fullmatch(group) and is_named(name)
            if (is_nested or may_be_reused) and self._share(name, group, is_reused=True):
                return group, name
        return None

    def _share(
        self, name: str, within: str | None = None, over: str | None = None, is_reused: bool = False
    ) -> float:
        names = [within, name] if within and is_reused else [name]
        may_be_quantity = is_number(self.table[name]) and not is_named(name)
        return self.evidence.for_subjects(
            names, within=within, over=over, may_be_quantity=may_be_quantity
        )

    def _nests(self, outer: str, inner: str) -> bool:
        pairs = self.table[[outer, inner]].dropna().drop_duplicates()
        return bool(pairs[inner].is_unique and not pairs[outer].is_unique)

    def clock(self, outer: str | None, subject: str | None) -> Clock | None:
        """The given time, or that along which neighbouring errors are clearly most alike."""
        if self.roles.time:
            return next(iter(self.clocks), None)
        within, scores = [name for name in (outer, subject) if name], []
        clocks = [each for each in self.clocks if subject or each.suits_a_series(self.table)]
        for clock in clocks:
            # Where the rows are in no order, a curve in a date is a feature's effect, as of age.
            degree = 1 if subject or clock.is_sorted else 4
            columns = clock.name, *clock.parts
            scores.append(self.evidence.for_drift(clock.times, columns, within, degree))
        if max(scores, default=0) < (_CLEAR_DRIFT_WITHIN if subject else _CLEAR_DRIFT):
            return None
        # A date knows the distances that a visit's number does not.
        close = (each for each, z in zip(clocks, scores, strict=True) if z >= 0.97 * max(scores))
        return max(close, key=lambda clock: (clock.n_times, not clock.parts))


def _follow_each_other(subjects: pd.Series, clock: Clock) -> bool:
    in_time = subjects.iloc[np.argsort(clock.times, kind="stable")]
    return bool(in_time.ne(in_time.shift()).sum() <= 1.1 * subjects.nunique())
