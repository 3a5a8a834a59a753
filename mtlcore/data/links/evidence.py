"""Whether what the features leave of the targets depends on a subject, or on the time."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import fdtrc

from mtlcore.base.arrays import Floats, Indices, sample_rows
from mtlcore.base.columns import as_text, finite_numbers, is_text
from mtlcore.data.column_names import is_named
from mtlcore.data.roles import Roles

_MOST_ROWS, _MOST_TARGETS, _MOST_FEATURES, _MOST_CATEGORIES = 20_000, 20, 100, 40
# The chance that a harmless column passes, and the least share of the errors that matters.
_CHANCE, _LEAST_SHARE = 1e-3, 0.02
# Outer groups are few, and a harmless one costs little.
_CHANCE_OF_OUTER = 0.1
_SHUFFLES, _FEWEST_ROWS = 40, 10
# The squared steps between unrelated values are twice their variance.
_LEAST_ROUGHNESS = 1.2


@dataclass(frozen=True, eq=False)
class Evidence:
    """The labelled rows of a table, and its roles."""

    table: pd.DataFrame
    roles: Roles

    def for_subjects(
        self, name: str, *, within: str | None = None, over: str | None = None
    ) -> float:
        """The mean share of the errors that lies between its subjects; 0 unless one is clear.

        The errors are those `within` a larger group, or their means `over` a smaller one.
        """
        return self._share([name], {name, within, over}, within, over)

    def for_pairs(self, outer: str, inner: str) -> float:
        """Likewise for each pair of their values, beyond what either says alone."""
        return self._share([outer, inner], set(), inner, None)

    def for_periods(self, time: str, subject: str) -> float:
        """Likewise for the times, once each subject's level is taken out."""
        periods = Evidence(self.table.assign(**{time: as_text(self.table[time])}), self.roles)
        return periods._share([time], {subject}, None, None, less=subject)

    def _share(
        self, names: list[str], without: set[str | None], within: str | None, over: str | None,
        less: str | None = None,
    ) -> float:  # fmt: skip
        codes, column = self._codes(names), self.table[names[0]]
        rows = sample_subjects(np.where(codes < 0, -1, self._codes([within] if within else names)))
        if len(rows) < _FEWEST_ROWS:
            return 0.0
        codes, groups = pd.factorize(codes[rows])[0], self._codes([within] if within else [])[rows]
        trend, is_rough = None, np.array(True)
        if len(names) > 1:
            trend = np.nan_to_num(np.c_[np.ones(len(rows)), _numbers(as_text(column.iloc[rows]))])
        elif not (is_text(column) or is_named(names[0])):
            # The effects of a quantity change smoothly with its value, and those of ids do not.
            values = finite_numbers(column)[rows]
            means = pd.DataFrame(self._errors(rows, without, codes)).groupby(values).mean()
            is_rough = ((means.diff() ** 2).mean() > _LEAST_ROUGHNESS * means.var()).to_numpy()
            trend = np.vander(_ranks(values), 5)
        errors = self._errors(rows, {*without, *names}, codes, trend)
        frame = pd.DataFrame(errors, pd.MultiIndex.from_arrays([groups, codes]))
        if less:
            frame -= frame.groupby(self._codes([less])[rows]).transform("mean")
        if over:
            frame = frame.groupby([groups, codes, self._codes([over])[rows]]).mean()
        frame -= frame.groupby(level=0).transform("mean")
        counts, means = frame.groupby(level=1).count(), frame.groupby(level=1).mean()
        n, n_subjects = frame.count(), (counts > 0).sum()
        n_groups, between = (frame.groupby(level=0).count() > 0).sum(), (counts * means**2).sum()
        freedoms = (n_subjects - n_groups).clip(lower=1), (n - n_subjects).clip(lower=1)
        ratios = between / freedoms[0] / (((frame**2).sum() - between + 1e-9) / freedoms[1])
        shares = ((ratios - 1) / (ratios - 1 + n / n_subjects)).clip(lower=0)
        chance = _CHANCE_OF_OUTER if over else _CHANCE
        is_clear = is_rough & (fdtrc(*freedoms, ratios) < chance / len(ratios))
        is_clear &= (shares > _LEAST_SHARE) & (n > n_subjects + 2)
        return float(shares.mean()) if is_clear.any() else 0.0

    def for_drift(
        self, times: Floats, columns: Sequence[str], subject: Sequence[str], degree: int
    ) -> float:
        """How much smaller the steps between errors are in time order, in standard errors.

        The time comes from these `columns`, and a polynomial of this `degree` in it is no drift.
        """
        codes, rng = np.where(np.isnan(times), -1, self._codes(subject)), np.random.default_rng(0)
        rows = sample_subjects(codes, times)
        times, codes = times[rows], pd.factorize(codes[rows])[0]
        if len(rows) < _FEWEST_ROWS or pd.Series(times).groupby(codes).nunique().max() < 2:
            return 0.0
        trend = np.vander(_ranks(times), degree + 1)
        errors = self._errors(rows, {*columns, *subject}, codes, trend)

        def steps(*keys: Floats) -> list[float]:
            """Each target's sum of squared steps within subjects. Ties are in random order."""
            order, found = np.lexsort((rng.random(len(rows)), *keys, codes)), []
            for column in errors.T:
                known = order[~np.isnan(column[order])]
                found.append(np.diff(column[known]) ** 2 @ (np.diff(codes[known]) == 0))
            return found

        shuffled = np.array([steps() for _ in range(_SHUFFLES)])
        gains = shuffled.mean(axis=0) - steps(times)
        gains *= gains > _LEAST_SHARE * shuffled.mean(axis=0)
        return float(np.max(gains / (shuffled.std(axis=0) + 1e-9)) - np.log(len(gains)) / 4)

    def _codes(self, names: Sequence[str]) -> Indices:
        """Each row's subject by these columns, or −1 if one is blank."""
        if not names:
            return np.zeros(len(self.table), dtype=np.intp)
        return self.table.groupby(list(names), sort=False).ngroup().fillna(-1).to_numpy(np.intp)

    def _errors(
        self, rows: Indices, without: Container[str | None], subjects: Indices,
        trend: Floats | None = None,
    ) -> Floats:  # fmt: skip
        """What a regression on the other features leaves of each target, with NaN in its gaps."""
        table, roles, none = self.table.iloc[rows], self.roles, np.zeros((len(rows), 0))
        names = [n for n in (*roles.features, roles.task_column) if n and n not in without]
        columns = (_numbers(table[names[n]]) for n in sample_rows(len(names), _MOST_FEATURES))
        X = np.nan_to_num(np.hstack([none, *columns]))
        is_steady = (pd.DataFrame(X).groupby(subjects).nunique() == 1).all().to_numpy(bool)
        moving = X[:, ~is_steady]
        if 60 * moving.shape[1] < min(len(rows), 2000):  # A curve that is left would hide a drift.
            moving = np.hstack([moving**power for power in (1, 2, 3, 4)])
        # As many features as subjects would explain any levels, so only a few of those count.
        parts = (X[:, is_steady], (subjects.max() + 1) // 5), (moving, len(rows) // 5)
        axes = [orth(each, 1e-8)[:, :most] for each, most in parts if each.size]
        design = np.hstack([np.ones((len(rows), 1)) if trend is None else trend, *axes])
        targets = (roles.targets[n] for n in sample_rows(len(roles.targets), _MOST_TARGETS))
        errors = np.column_stack([_numbers(table[name])[:, 0] for name in targets])
        for column in errors.T:
            is_known = ~np.isnan(column)
            column -= design @ np.linalg.lstsq(design[is_known], column[is_known])[0]
        return errors.round(8)


def sample_subjects(codes: Indices, times: Floats | None = None) -> Indices:
    """The rows of some subjects, without those of −1. Where subjects are long, their first rows."""
    rows = np.flatnonzero(codes >= 0)
    if len(rows) <= _MOST_ROWS:
        return rows
    rows = rows if times is None else rows[np.argsort(times[rows], kind="stable")]
    places = pd.Series(rows).groupby(codes[rows]).cumcount().to_numpy()
    rows = rows[places < max(_MOST_ROWS // (codes.max() + 1), 100)]
    turns = np.random.default_rng(0).permutation(codes.max() + 1)[codes[rows]]
    return np.sort(rows[np.argsort(turns, kind="stable")[:_MOST_ROWS]])


def _numbers(column: pd.Series) -> Floats:
    """Ranks, which no odd cell can upset, and for text a 0/1 column for each common answer."""
    if not is_text(column):
        return _ranks(finite_numbers(column))[:, None]
    common = column.value_counts().index[:_MOST_CATEGORIES].to_numpy()
    is_answer = column.to_numpy()[:, None] == (common if len(common) else [""])
    return np.where(column.isna().to_numpy()[:, None], np.nan, is_answer - is_answer.mean(axis=0))


def _ranks(values: Floats) -> Floats:
    return 2 * pd.Series(values).rank(pct=True).to_numpy() - 1
