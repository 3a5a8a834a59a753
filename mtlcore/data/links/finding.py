"""Giving the roles of subject, outer group and time to the candidates that the errors depend on."""

from dataclasses import replace
from itertools import chain, product

import numpy as np
import pandas as pd

from mtlcore.base.columns import is_number
from mtlcore.data.column_names import PERSON_NAME, PLACE_NAME, is_named
from mtlcore.data.links import candidates
from mtlcore.data.links.candidates import Clock, is_category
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
        if is_number(table[name]) and is_named(name) and PERSON_NAME.fullmatch(name)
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
        if outer:
            return outer, subject
        if both := self._with_reused_names():
            return both
        share = self.evidence.for_subjects
        if subject is None:
            # A named id goes before a column that only happens to tell the same rows apart.
            shares = {name: share(name) * (1 + is_named(name) / 4) for name in self.names}
            subject = max(filter(shares.get, shares), key=shares.__getitem__, default=None)
        if subject is None:
            return None, self._with_series_of_its_own()
        others = [name for name in self.names if name != subject]
        for name in () if self.roles.group else others:
            is_nested = self._nests(subject, name)
            if (is_nested or subject == self.roles.task_column) and share(name, within=subject):
                is_few = (
                    subject == self.roles.task_column
                    and self.table[subject].nunique() < MANY_SUBJECTS
                )
                return subject if is_nested and not is_few else None, name
        larger = (name for name in others if self._nests(name, subject))
        return next((name for name in larger if share(name, over=subject)), None), subject

    def _with_reused_names(self) -> tuple[str, str] | None:
        """A place, and subjects whose names start again in each, as every school has a class 1."""
        roles, table = self.roles, self.table
        named = [name for name in candidates.free_columns(table, roles) if is_named(name)]
        sizes = {name: table[name].nunique() for name in named[: candidates.MOST_CANDIDATES]}
        named = [name for name in sizes if 1 < sizes[name] <= len(table) / 4]
        places = [roles.task_column] if roles.task_column else filter(PLACE_NAME.fullmatch, named)
        pairs = [
            (place, name)
            for place, name in product(places, [roles.group] if roles.group else named)
            if place != name and not (self._nests(place, name) or self._nests(name, place))
        ]
        # Of two places, the outer is the one that matters more by itself.
        shares = {name: self.evidence.for_subjects(name) for name in {*chain(*pairs)}}
        for place, name in sorted(pairs, key=lambda pair: -shares[pair[0]]):
            if self.evidence.for_pairs(place, name) > shares[name]:
                return place, name
        return None

    def _with_series_of_its_own(self) -> str | None:
        """A few sensors, say, whose rows drift far more clearly apart than as one series."""
        for clock in (each for each in self.clocks if each.suits_a_series(self.table)):
            names = candidates.few_valued(self.table, self.roles)
            scores = {name: self._drift(clock, [name]) for name in names}
            best = max(scores, key=scores.__getitem__, default=None)
            if best and scores[best] > max(2 * _CLEAR_DRIFT, 1.5 * self._drift(clock, [])):
                return best
        return None

    def _nests(self, outer: str, inner: str) -> bool:
        pairs = self.table[[outer, inner]].dropna().drop_duplicates()
        return bool(pairs[inner].is_unique and not pairs[outer].is_unique)

    def clock(self, outer: str | None, subject: str | None) -> Clock | None:
        """The given time, or that along which neighbouring errors are clearly most alike."""
        if self.roles.time:
            return self.clocks[0]
        clocks = [each for each in self.clocks if subject or each.suits_a_series(self.table)]
        scores = [
            self._drift(clock, [name for name in (outer, subject) if name]) for clock in clocks
        ]
        if max(scores, default=0) < (_CLEAR_DRIFT_WITHIN if subject else _CLEAR_DRIFT):
            # Subjects may also have good and bad days together.
            shared = (
                each for each in clocks if subject and self._has_shared_periods(each, subject)
            )
            return next(shared, None)
        # A date knows the distances that a visit's number does not.
        close = (each for each, z in zip(clocks, scores, strict=True) if z >= 0.97 * max(scores))
        return max(close, key=lambda clock: (clock.n_times, not clock.parts))

    def _has_shared_periods(self, clock: Clock, subject: str) -> bool:
        is_panel = not clock.parts and candidates.is_panel(self.table[subject], [clock])
        return is_panel and self.evidence.for_periods(clock.name, subject) > 0

    def _drift(self, clock: Clock, within: list[str]) -> float:
        # A trend is a drift only in rows that are written in its order. Elsewhere a curve is the
        # effect of a feature, as that of age is.
        subjects = self.table.groupby(within).ngroup().to_numpy() if within else None
        degree = 0 if clock.is_sorted(subjects) else 4
        return self.evidence.for_drift(clock.times, (clock.name, *clock.parts), within, degree)


def _follow_each_other(subjects: pd.Series, clock: Clock) -> bool:
    in_time = subjects.iloc[np.argsort(clock.times, kind="stable")]
    return bool(in_time.ne(in_time.shift()).sum() <= 1.1 * subjects.nunique())
