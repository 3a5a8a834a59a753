"""Finding the columns that name subjects and give times, where the errors depend on them.

Names and layout make a column a candidate. It gets the role only if what a linear model leaves of
the targets is alike within its subjects, or between rows that are near in its time.
"""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.stats import f as f_distribution

from mtlcore.base.arrays import Floats, Indices, sample_rows
from mtlcore.base.columns import finite_numbers, is_date, is_number, is_text
from mtlcore.data.column_names import PERSON_NAME, PLACE_NAME
from mtlcore.data.linking import MANY_SUBJECTS
from mtlcore.data.roles import Roles
from mtlcore.io.readers.inference import ID_NAME

_MOST_ROWS, _MOST_TARGETS, _MOST_FEATURES, _MOST_CANDIDATES = 20_000, 20, 100, 8
_FEWEST_NAMED, _FEWEST_UNNAMED, _FEWEST_TIMES = 6, 15, 20
_MOST_CATEGORIES, _CATEGORY_ROWS = 40, 8
# The chance that a harmless column passes, and the least share of the errors that matters.
_CHANCE, _LEAST_SHARE = 1e-3, 0.02
# In standard errors, for one series and within subjects. There a false find changes no split.
_CLEAR_DRIFT, _SHUFFLES = (3.5, 2.3), 40

_WORD = r"(?<![a-z])({})(?![a-z])"
_CLOCK = "date|datetime|time|timestamp|t|hour|day|week|month|quarter|year|yr|period|step"
_TIME_NAME = re.compile(_WORD.format(_CLOCK))
# Within a subject, a duration or a count of visits orders the rows too.
_VISIT_NAME = re.compile(
    _WORD.format(f"({_CLOCK}|minute|visit|wave|session|round|trial|occasion|timepoint|age)s?")
)
_BIRTH_NAME = re.compile(r"birth|born|(?<![a-z])[dy]ob(?![a-z])")


def with_found_links(table: pd.DataFrame, roles: Roles) -> Roles:
    """The roles, with a subject, an outer group and a time wherever none is given."""
    roles = roles.as_given(table)
    if roles.independent or roles.predictions or not roles.targets:
        return roles
    search = _Search(table, roles)
    outer, subject = search.subjects()
    time = roles.time or search.time(outer, subject)
    is_found = subject not in (roles.group, roles.task_column)
    if subject and is_found and not PERSON_NAME.fullmatch(subject):
        # Batches that follow each other in time are stretches of one series.
        series = roles.time or search.time(None, None)
        if series and _follow_each_other(table[subject], table[series]):
            outer, subject, time = None, roles.subject, series
    group = None if subject == roles.task_column else subject
    found = [
        n
        for n in (group, outer, time)
        if n not in (None, roles.group, roles.outer_group, roles.time)
    ]
    # A category stays a feature too, for the methods that know nothing of subjects.
    names = {n for n in (group, outer) if n and n in found and not search.is_category(n)}
    numbered = {
        name
        for name in search.candidates
        if name not in found and name in roles.features and is_number(table[name])
        if PERSON_NAME.fullmatch(name) and len(roles.features) > 1
    }
    identifiers = {*roles.identifiers, *numbered, *(names - {*roles.features, roles.task_column})}
    if not (found or numbered):
        return roles
    return replace(
        roles, group=group, outer_group=outer, time=time, found=tuple(map(str, found)),
        features=tuple(name for name in roles.features if name not in names | numbered),
        identifiers=tuple(name for name in table if name in identifiers),
    )  # fmt: skip


class _Search:
    def __init__(self, table: pd.DataFrame, roles: Roles) -> None:
        is_labelled = table[list(roles.targets)].notna().any(axis=1)
        self.table, self.roles = table if is_labelled.all() else table[is_labelled], roles
        taken = {*roles.targets, *dict(roles.order), roles.subject, roles.outer_group, roles.time}
        self.free = [name for name in table if name not in taken]

    @cached_property
    def clocks(self) -> list[str]:
        """The columns that could order a subject's rows."""
        names = [
            name
            for name in self.free
            if not _BIRTH_NAME.search(words := _words(name))
            if is_date(self.table[name])
            or (is_number(self.table[name]) and _VISIT_NAME.search(words))
        ]
        return [self.roles.time] if self.roles.time else names[:_MOST_CANDIDATES]

    @cached_property
    def candidates(self) -> list[str]:
        """The columns that could name subjects, those with such a name first."""
        names = [
            name for name in self.free if not _VISIT_NAME.search(_words(name)) or _is_named(name)
        ]
        names = [name for name in names if self._could_name_subjects(self.table[name])]
        return sorted(names, key=lambda name: not _is_named(name))[:_MOST_CANDIDATES]

    def _could_name_subjects(self, column: pd.Series) -> bool:
        name, first = str(column.name), column.iloc[:1000].dropna()
        is_named = _is_named(name)
        if is_date(column) or (is_number(column) and not is_named and (first % 1 != 0).any()):
            return False
        n_rows, n_values = column.count(), column.nunique()
        if n_values < 2 or n_rows - n_values < max(5, n_rows / 20):
            return False
        if is_named and n_values >= (
            MANY_SUBJECTS if PLACE_NAME.fullmatch(name) else _FEWEST_NAMED
        ):
            return True
        if name in self.roles.categorical and not is_named:
            return False
        is_many = n_values >= _FEWEST_UNNAMED and 2 * n_values**2 >= n_rows
        if is_text(column):
            is_coded = first.astype("str").str.fullmatch(r"\D{1,10}\d+").all()
            is_many |= is_coded and n_values >= MANY_SUBJECTS
        else:  # Numbers that are codes come in one run each.
            is_many &= column.ne(column.shift()).sum() <= 1.1 * n_values
        is_enough = is_named or is_text(column) or n_values >= MANY_SUBJECTS
        return bool(is_many or (is_enough and self._is_panel(column)))

    def _is_panel(self, column: pd.Series) -> bool:
        """Whether each of its values has one row at a time, where chance would give several."""
        rows = self._sample(codes := pd.factorize(column)[0])
        shuffled = np.random.default_rng(0).permutation(codes[rows])
        for name in self.clocks:
            times = pd.factorize(self.table[name].iloc[rows])[0] * (codes.max() + 2)
            real, by_chance = (
                pd.Index(times + e).duplicated().mean() for e in (codes[rows], shuffled)
            )
            if by_chance > 0.1 and real < by_chance / 10 and by_chance * len(rows) > 10:
                return True
        return False

    def is_category(self, name: str) -> bool:
        """Whether a feature's values are no individuals, and have rows enough to be learned."""
        column, roles = self.table[name], self.roles
        is_category = name in roles.features and (is_text(column) or name in roles.categorical)
        is_personal = PERSON_NAME.fullmatch(name) or ID_NAME.fullmatch(name)
        return is_category and not is_personal and len(column) >= _CATEGORY_ROWS * column.nunique()

    def subjects(self) -> tuple[str | None, str | None]:
        """The outer group and the subject."""
        outer, subject = self.roles.outer_group, self.roles.subject
        if subject is None:
            shares = {name: self._share([name]) for name in self.candidates}
            passed = [name for name in shares if shares[name]]
            # A named id goes before a column that only happens to tell the same rows apart.
            subject = max(passed, key=lambda n: shares[n] * (1 + _is_named(n) / 4), default=None)
        if subject is None or outer:
            return outer, subject
        others = [name for name in self.candidates if name != subject]
        small = [n for n in self.free if PLACE_NAME.fullmatch(n) and n not in (*others, subject)]
        for name in [] if self.roles.group else [*others, *small[:_MOST_CANDIDATES]]:
            is_nested, is_place = self._nests(subject, name), bool(PLACE_NAME.fullmatch(subject))
            if (
                subject == self.roles.task_column
                and name in others
                and self._share([name], subject)
            ):
                is_many = self.table[subject].nunique() >= MANY_SUBJECTS
                return subject if is_nested and is_many else None, name
            if (is_nested or (is_place and _is_named(name))) and self._share(
                [subject, name], subject
            ):
                return subject, name
        outers = (name for name in others if self._nests(name, subject))
        return next((name for name in outers if self._share([name], over=subject)), None), subject

    def _nests(self, outer: str, inner: str) -> bool:
        pairs = self.table[[outer, inner]].dropna().drop_duplicates()
        return bool(pairs[inner].is_unique and not pairs[outer].is_unique)

    def _share(self, names: list[str], within: str | None = None, over: str | None = None) -> float:
        """The mean share of the errors that lies between these subjects; 0 if none is clear.

        The errors are those `within` a larger group, or the means `over` a smaller one.
        """
        rows = self._sample(self._codes([within] if within else names))
        codes = pd.factorize(self._codes(names)[rows])[0]
        errors = self._errors(rows, {*names, within, over}, codes)
        groups = self._codes([within])[rows] if within else np.zeros(len(rows), dtype=np.intp)
        frame = pd.DataFrame(errors, pd.MultiIndex.from_arrays([groups, codes]))
        if over:
            frame = frame.groupby([groups, codes, self._codes([over])[rows]]).mean()
        frame -= frame.groupby(level=0).transform("mean")
        subjects, n = frame.groupby(level=1), frame.count()
        counts, means = subjects.count(), subjects.mean()
        n_subjects, n_groups = (counts > 0).sum(), (frame.groupby(level=0).count() > 0).sum()
        between = (counts * means**2).sum()
        freedoms = (n_subjects - n_groups).clip(lower=1), (n - n_subjects).clip(lower=1)
        ratios = between / freedoms[0] / ((((frame**2).sum() - between) + 1e-12) / freedoms[1])
        shares = ((ratios - 1) / (ratios - 1 + n / n_subjects)).clip(lower=0)
        is_clear = f_distribution.sf(ratios, *freedoms) < _CHANCE / len(ratios)
        is_clear &= (shares > _LEAST_SHARE) & (n > n_subjects + 2)
        if is_number(self.table[names[-1]]) and not _is_named(names[-1]):
            # The effects of a quantity change smoothly with its value, and those of ids do not.
            ordered = means.iloc[
                np.argsort(self.table[names[-1]].iloc[rows].groupby(codes).first())
            ]
            is_clear &= (ordered.diff() ** 2).mean() > 1.2 * ordered.var()
        return float(shares.mean()) if is_clear.any() else 0.0

    def time(self, outer: str | None, subject: str | None) -> str | None:
        """The column along which neighbouring errors are most alike, if they clearly are."""
        names = [name for name in (outer, subject) if name]
        clocks = self.clocks if subject else filter(self._could_order_a_series, self.clocks)
        scores = {name: self._drift(name, names) for name in clocks}
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or scores[best] < _CLEAR_DRIFT[bool(subject)]:
            return None
        # A date knows the distances that a visit's number does not.
        close = [name for name in scores if scores[name] >= 0.97 * scores[best]]
        return max(close, key=lambda name: self.table[name].nunique())

    def _could_order_a_series(self, name: str) -> bool:
        column = self.table[name].dropna()
        if column.nunique() < _FEWEST_TIMES or is_date(column):
            return column.nunique() >= _FEWEST_TIMES
        is_calendar = column.between(1800, 2200).all()
        return bool(_TIME_NAME.search(_words(name)) and (is_calendar or _is_sorted(column)))

    def _drift(self, name: str, subject: list[str]) -> float:
        """How much smaller the steps between errors are in this order, in standard errors."""
        times, rng = finite_numbers(self.table[name]), np.random.default_rng(0)
        codes = np.where(np.isnan(times), -1, self._codes(subject))
        rows = self._sample(codes, times)
        times, codes = times[rows], pd.factorize(codes[rows])[0]
        if len(rows) < 10 or not pd.Series(times).groupby(codes).nunique().gt(1).any():
            return 0.0
        # Where the rows are in no order, a curve in a date is the effect of a feature, such as age.
        degree = 1 if subject or _is_sorted(self.table[name].dropna()) else 4
        errors = self._errors(rows, {name, *subject}, codes, np.vander(_scores(times), degree + 1))

        def steps(order: Indices) -> Floats:
            found = []
            for column in errors[order].T:
                is_known = ~np.isnan(column)
                found.append(
                    np.diff(column[is_known]) ** 2 @ (np.diff(codes[order][is_known]) == 0)
                )
            return np.array(found)

        shuffled = np.array(
            [steps(np.lexsort((rng.random(len(rows)), codes))) for _ in range(_SHUFFLES)]
        )
        gains = shuffled.mean(axis=0) - steps(np.lexsort((rng.random(len(rows)), times, codes)))
        scores = (
            gains / (shuffled.std(axis=0) + 1e-9) * (gains > _LEAST_SHARE * shuffled.mean(axis=0))
        )
        return float(scores.max() - np.log(len(scores)) / 4)

    def _codes(self, names: list[str]) -> Indices:
        """Each row's subject by these columns, or −1 if one is blank."""
        if not names:
            return np.zeros(len(self.table), dtype=np.intp)
        return self.table.groupby(names, sort=False).ngroup().fillna(-1).to_numpy(np.intp)

    def _sample(self, codes: Indices, times: Floats | None = None) -> Indices:
        """The rows of some subjects. Where those are long, their first rows."""
        rows = np.flatnonzero(codes >= 0)
        if len(rows) <= _MOST_ROWS:
            return rows
        rows = rows if times is None else rows[np.argsort(times[rows], kind="stable")]
        places = pd.Series(rows).groupby(codes[rows]).cumcount().to_numpy()
        rows = rows[places < max(_MOST_ROWS // (codes.max() + 1), 100)]
        turns = np.random.default_rng(0).permutation(codes.max() + 1)[codes[rows]]
        return np.sort(rows[np.argsort(turns, kind="stable")[:_MOST_ROWS]])

    def _errors(
        self,
        rows: Indices,
        without: set[str | None],
        subjects: Indices,
        beside: Floats | None = None,
    ) -> Floats:
        """What a line in the other features leaves of each target's ranks, with NaN in its gaps."""
        table, roles = self.table.iloc[rows], self.roles
        names = [
            name for name in (*roles.features, roles.task_column) if name and name not in without
        ]
        names = [names[place] for place in sample_rows(len(names), _MOST_FEATURES)]
        X = np.nan_to_num(
            np.hstack([np.zeros((len(rows), 0)), *(_numbers(table[n]) for n in names)])
        )
        # As many features as subjects would explain any levels, so only a few of those count.
        is_steady = (pd.DataFrame(X).groupby(subjects).nunique() == 1).all().to_numpy()
        moving = X[:, ~is_steady]
        if 60 * moving.shape[1] < min(len(rows), 2000):  # A curve that is left would hide a drift.
            moving = np.hstack([moving**power for power in (1, 2, 3, 4)])
        parts = (X[:, is_steady], (subjects.max() + 1) // 5), (moving, len(rows) // 5)
        axes = [orth(each, 1e-8)[:, :most] for each, most in parts if each.size]
        design = np.hstack([np.ones((len(rows), 1)) if beside is None else beside, *axes])
        targets = (roles.targets[place] for place in sample_rows(len(roles.targets), _MOST_TARGETS))
        errors = np.column_stack([_numbers(table[name])[:, 0] for name in targets])
        for column in errors.T:
            known = ~np.isnan(column)
            column -= design @ np.linalg.lstsq(design[known], column[known])[0]
        return errors.round(8)


def _numbers(column: pd.Series) -> Floats:
    """Ranks, which no odd cell can upset, and for text a 0/1 column for each common answer."""
    if not is_text(column):
        return _scores(finite_numbers(column))[:, None]
    common = column.value_counts().index[:_MOST_CATEGORIES].to_numpy()
    is_answer = column.to_numpy()[:, None] == (common if len(common) else [""])
    return np.where(column.isna().to_numpy()[:, None], np.nan, is_answer - is_answer.mean(axis=0))


def _scores(values: Floats) -> Floats:
    return 2 * pd.Series(values).rank(pct=True).to_numpy() - 1


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _is_named(name: str) -> bool:
    return any(each.fullmatch(name) for each in (ID_NAME, PERSON_NAME, PLACE_NAME))


def _is_sorted(column: pd.Series) -> bool:
    steps = np.sign(np.diff(finite_numbers(column)))
    return bool(abs(steps.sum()) > 0.9 * np.abs(steps).sum())


def _follow_each_other(subjects: pd.Series, times: pd.Series) -> bool:
    in_time = subjects.iloc[np.argsort(finite_numbers(times), kind="stable")]
    return bool(in_time.ne(in_time.shift()).sum() <= 1.1 * subjects.nunique())
