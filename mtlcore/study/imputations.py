"""Multiple imputation: the table completed several times, with other draws in its blanks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mtlcore.base.answers import MOST_LEVELS
from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.bends import Curve, bend_of
from mtlcore.base.columns import is_date, is_number
from mtlcore.base.drift import MOST_DRIFT_CELLS, Drift
from mtlcore.base.errors import DataError, check_count, quote_names
from mtlcore.base.labels import Scaling
from mtlcore.base.latent import Basis, Latent, chain
from mtlcore.base.limits import MOST_CELLS
from mtlcore.base.links import Links, copied_within, steady_columns
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.data.kinds import ColumnKind, Number, Quantity
from mtlcore.data.kinds.amounts import Amount
from mtlcore.data.kinds.angles import Angle
from mtlcore.data.kinds.answers import Category
from mtlcore.data.kinds.censored import Censored
from mtlcore.data.rules.equations import step_of
from mtlcore.data.rules.finding import describe_rules
from mtlcore.data.rules.rounding import possible_cells
from mtlcore.data.rules.rules import Rules

MOST_IMPUTATIONS, _MOST_ROWS, _MOST_LATENT = 1000, 200_000, 200
_MOST_STEPPED = 12
# Offsets, in standard deviations, that lead from a column's log scale towards its own units.
_MILDER = (0.1, 0.3, 1.0, 3.0)
_FIRST_SWEEPS, _SWEEPS_BETWEEN = 100, (10, 50)


class Imputations(NamedTuple):
    """For each column, the rows that are drawn, and their cells in each table (tables × rows)."""

    cells: dict[str, tuple[Mask, Floats]]
    m: int
    notes: tuple[str, ...]

    def tables(self, table: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """The table with those cells blank, and then each completed one."""
        for number in range(-1, self.m):
            completed = table.copy()
            for name, (rows, drawn) in self.cells.items():
                completed.loc[rows, name] = drawn[number] if number >= 0 else np.nan
            yield completed


@dataclass(frozen=True, eq=False)
class _Column:
    """One incomplete column as latent normal values (3, rows, width): each value and its range.

    Attributes
    ----------
    levels, cuts : if it has few values in an order, those, and the latent values between them.
    subjects : if it is constant within subjects, each row's.
    """

    kind: ColumnKind
    values: Floats
    is_drawn: Mask
    latent: Floats
    scaling: Scaling | None = None
    levels: Floats | None = None
    cuts: Floats | None = None
    subjects: Indices | None = None

    @classmethod
    def of(cls, kind: ColumnKind, values: Floats, is_drawn: Mask) -> "_Column":
        levels, places, counts = np.unique(values[~np.isnan(values)], False, True, True)
        if isinstance(kind, Category) and len(kind.words) > 2:
            classes = kind.labels(values)
            return cls(kind, values, is_drawn, np.array([classes, *[classes + np.nan] * 2]))
        is_stepped = len(levels) <= _MOST_STEPPED and counts.sum() >= 3 * len(levels)
        if kind.words or (is_stepped and not isinstance(kind, Angle | Censored)):
            cuts = ndtri(np.append(0, counts.cumsum()) / counts.sum())
            middles = ndtri((counts.cumsum() - counts / 2) / counts.sum())
            latent = np.full((3, len(values), 1), np.nan)
            latent[:, ~np.isnan(values), 0] = middles[places], cuts[places], cuts[places + 1]
            return cls(kind, values, is_drawn, latent, None, levels, cuts[1:-1])
        modelled = (
            kind.as_modelled(kind.labels(values))
            if isinstance(kind, Angle)
            else kind.as_modelled(values)[:, None]
        )
        latent = np.array([modelled, *[modelled + np.nan] * 2])
        if (ranges := kind.ranges(values)) is not None:
            latent[1:, :, 0] = ranges
        # A pile at a bound, as of zeros, is the part of a bell that lies beyond it.
        for bound, side in zip(kind.bounds, (1, 2), strict=True):
            if (rows := values == bound).sum() > 1:
                latent[1:, rows], latent[side, rows] = modelled[rows], (-1) ** side * np.inf
        scaling = Scaling.of_columns(modelled[~np.isnan(values)])
        return cls(kind, values, is_drawn, scaling.apply(latent), scaling)

    def under(self, links: Links) -> "_Column":
        """If it is constant within subjects, it is one measurement of each, and not one a row."""
        for subjects in () if isinstance(self.kind, Censored) else (links.units, links.series):
            if subjects.any() and steady_columns(self.values[:, None], subjects)[0]:
                is_repeat = pd.Series(np.where(np.isnan(self.values), -1, subjects)).duplicated()
                latent = np.where(is_repeat.to_numpy()[:, None], np.nan, self.latent)
                return replace(self, latent=latent, subjects=subjects)
        return self

    def bend(self) -> Curve | None:
        scaling, known = self.scaling, self.latent[0, ~np.isnan(self.latent[0, :, 0]), 0]
        if scaling is None or not self.kind.warp.bends or len(np.unique(known)) < 3:
            return None
        return bend_of(lambda each: self.kind.warp.back(scaling.invert(each)), known)

    def back(self, latent: Floats) -> Floats:
        """The column's numbers, with these latent values in the cells that are drawn."""
        if self.levels is not None and self.cuts is not None:
            drawn = self.levels[self.cuts.searchsorted(latent[:, 0])]
        else:
            drawn = self.kind.warp.back(self.scaling.invert(latent)) if self.scaling else latent
            drawn = np.asarray(self.kind.fill(drawn))
        if self.subjects is not None:
            known = copied_within(self.values[:, None], self.subjects)[:, 0]
            firsts = np.unique(self.subjects, return_index=True)[1]
            drawn = np.where(np.isnan(known), drawn[firsts[self.subjects]], known)
        return np.where(self.is_drawn, drawn, self.values)


def has_cells_to_draw(dataset: Dataset) -> bool:
    if dataset.task_set.are_given:
        return False
    has_odd_cells = dataset.set_aside or any(
        isinstance(k, Censored) for k in dataset.kinds.values()
    )
    return bool(has_odd_cells) or any(dataset.table[name].hasnans for name in dataset.kinds)


def check_imputable(dataset: Dataset, m: int) -> None:
    check_count("The number of imputations", m)
    if dataset.task_set.are_given:
        raise DataError("Imputation needs features and targets, and this data holds predictions.")
    n_rows, most = len(dataset.table), min(MOST_IMPUTATIONS, MOST_CELLS // dataset.table.size)
    if n_rows > _MOST_ROWS:
        raise DataError(
            f"Imputation takes up to {_MOST_ROWS:,} rows, and the table has {n_rows:,}. Use a "
            "sample of the rows."
        )
    if m > most:
        raise DataError(
            f"A table of this size allows up to {most:,} imputations, and not {m:,}. Ask for fewer."
        )


@stage
def imputations(work: Work, dataset: Dataset, m: int, seed: int) -> Imputations:
    """One Gibbs chain over the incomplete columns, given the complete ones and the rows' links."""
    check_imputable(dataset, m)
    table, rng = dataset.table, np.random.default_rng([seed, 3])
    inputs, incomplete, left_blank = [np.zeros((len(table), 1))], [], []
    for name, kind in dataset.kinds.items():
        kind = kind.fit(table[name], slice(None))
        kind = replace(kind, middle=None) if isinstance(kind, Angle) else kind
        values = kind.read(table[name])
        # An answer such as "Don't know" is no blank.
        is_drawn = np.isnan(values) & (isinstance(kind, Number) | table[name].isna().to_numpy())
        if (ranges := kind.ranges(values)) is not None:
            is_drawn |= ~np.isnan(ranges[0])
        can_be_drawn = isinstance(kind, Quantity) and len(kind.words) <= MOST_LEVELS
        if is_drawn.any() and can_be_drawn and not (is_date(table[name]) or np.isnan(values).all()):
            incomplete.append((kind, values, is_drawn))
            continue
        left_blank += [name] * bool(is_drawn.any())
        # An analysis may take a skewed column in its own units or on a log scale.
        inputs += [kind.encode(table[name]), *[np.nan_to_num(values[:, None])] * kind.warp.bends]
    notes = (
        f"The blanks of {quote_names(left_blank)} stay blank in the imputations. Dates, empty "
        f"columns and columns with over {MOST_LEVELS} categories are not drawn.",
    ) * bool(left_blank)
    if not incomplete:
        return Imputations({}, m, notes)

    # Features are drawn here too, so they have rules that the fills have no use for.
    drawn_names = [kind.column for kind, _, _ in incomplete]
    rules = dataset.rules_for(drawn_names, np.arange(len(table)), {})
    if gates := [g for g in rules.gates if g.is_blank and g.target in dataset.roles.features]:
        lines = describe_rules(Rules(gates=tuple(gates)), dataset.fitted_kinds)
        notes += (f"In the imputations, {'; '.join(lines)}. To change that, use 'no rules'.",)

    X = np.hstack(inputs[len(inputs) > 1 :])
    basis = Basis.of(X)
    Z = basis(X)
    columns = _columns(dataset, rules, incomplete, Z[:, basis.blocks < 2])
    groups = dataset.row_groups if dataset.groups is None else dataset.groups
    outer = drift = None
    if links := dataset.links:
        columns = [each.under(links) for each in columns]
        groups = groups if links.subjects is None else links.series
        outer = None if links.outer is None else links.units
    latent, places = _joined(columns)
    if links and links.times is not None:
        if len(table) * places[-1].stop ** 2 <= MOST_DRIFT_CELLS:
            drift = Drift(links, places[-1].stop)
        else:
            notes += (
                "The imputations ignore the rows' order in time, because the table is too large. "
                "To have them follow it, use fewer rows or fewer columns with blanks.",
            )
    sweeps = chain(Z, basis.blocks, groups, int(groups.max()) + 1, latent, rng, outer, drift)
    # The more of a column is blank, the longer the chain remembers its last draw.
    known = min(float(np.mean(~each.is_drawn)) for each in columns)
    between = int(np.clip(5 / max(known, 0.01), *_SWEEPS_BETWEEN))
    n_sweeps, drawn = _FIRST_SWEEPS + m * between, []
    for number, parameters in enumerate(islice(sweeps, n_sweeps), 1):
        work.progress("Drawing the imputations", number / n_sweeps)
        if number > _FIRST_SWEEPS and (n_sweeps - number) % between == 0:
            spreads = np.diag(parameters.precision) ** -0.5
            drawn.append(_as_cells(dataset, rules, columns, places, latent.values, spreads))
    cells = {}
    for each in columns:
        name, rows = (
            each.kind.column,
            each.is_drawn & ~dataset.does_not_apply(each.kind.column, rules),
        )
        cells[name] = (
            rows,
            np.array([_written(each.kind, table[name], one[name][rows]) for one in drawn]),
        )
    return Imputations(cells, m, notes)


def _columns(
    dataset: Dataset, rules: Rules, incomplete: list[tuple[ColumnKind, Floats, Mask]], Z: Floats
) -> list[_Column]:
    """Each on its kind's scale, unless a milder one makes its errors likelier."""
    for gate in (gate for gate in rules.gates if not gate.is_blank):
        # The zeros behind a closed gate say nothing about the values behind an open one.
        is_closed = dataset.fitted_kinds[gate.column].read(dataset.table[gate.column]) == gate.value
        for kind, values, _ in incomplete:
            values[is_closed & (kind.column == gate.target)] = np.nan
    columns = [_Column.of(*each) for each in incomplete]
    if (width := sum(each.latent.shape[2] for each in columns)) > _MOST_LATENT:
        raise DataError(
            f"Imputation takes up to {_MOST_LATENT} columns with blanks, where each category "
            f"counts as one, and the table has {width:,}. Leave some out."
        )
    for place, column in enumerate(columns):
        kind = column.kind
        if not isinstance(kind, Amount) or kind.offset is None or kind.plain() is kind:
            continue
        if column.scaling and np.isnan(column.latent[1]).all():
            others = [each.latent[0] for each in columns if each is not column]
            size = float(np.nanstd(column.values))
            offsets = [*(kind.offset + size * each for each in _MILDER), None]
            milder = (replace(kind, offset=offset) for offset in offsets)
            choices = [column, *(_Column.of(k, column.values, column.is_drawn) for k in milder)]
            columns[place] = choices[np.argmax([_evidence(each, Z, others) for each in choices])]
    return columns


def _evidence(column: _Column, Z: Floats, others: list[Floats]) -> float:
    """The log-likelihood of the column's values in own units, under a line on its latent scale."""
    assert column.scaling is not None
    rows = np.flatnonzero(~np.isnan(column.values))
    rows = rows[sample_rows(len(rows), 2000)]
    design = np.hstack([Z[rows], *(np.nan_to_num(each[rows]) for each in others)])
    y, warp = column.latent[0, rows, 0], column.kind.warp
    weights = np.linalg.solve(design.T @ design + 0.1 * np.eye(design.shape[1]), design.T @ y)
    ahead, behind = (warp.back(column.scaling.invert(y + step)) for step in (1e-4, -1e-4))
    return float(
        -np.log(np.std(y - design @ weights) + 1e-12) - np.log(ahead - behind + 1e-300).mean()
    )


def _joined(columns: list[_Column]) -> tuple[Latent, list[slice]]:
    ends = np.cumsum([0, *(each.latent.shape[2] for each in columns)]).tolist()
    places = list(map(slice, ends, ends[1:]))
    choices = [
        (own, np.where(np.isnan(each.latent[0, :, 0]), -1, each.values).astype(int))
        for each, own in zip(columns, places, strict=True)
        if each.scaling is None and each.levels is None
    ]
    values, low, high = np.concatenate([each.latent for each in columns], axis=2)
    bends = {end: bend for each, end in zip(columns, ends, strict=False) if (bend := each.bend())}
    return Latent(values, low, high, choices, bends if ends[-1] > 1 else {}), places


def _as_cells(
    dataset: Dataset,
    rules: Rules,
    columns: list[_Column],
    places: list[slice],
    latent: Floats,
    spreads: Floats,
) -> dict[str, Floats]:
    """One draw in the columns' own numbers, as precise as theirs and within the rules."""
    kinds = dataset.fitted_kinds
    cells = {name: kinds[name].read(dataset.table[name]) for name in rules.columns}
    variances, steps = {name: np.zeros(len(latent)) for name in cells}, {}
    for column, own in zip(columns, places, strict=True):
        name = column.kind.column
        cells[name] = np.where(
            column.is_drawn, column.back(latent[:, own]), cells.get(name, column.values)
        )
        widths = np.subtract(
            *(column.back(latent[:, own] + side * spreads[own]) for side in (1, -1))
        )
        least = rules.spreads.get(name, 1.0) / 1e3
        variances[name] = column.is_drawn * np.fmax(np.abs(widths), least) ** 2
        # A censored value is drawn finely, or rounding would put it back at its limit.
        steps[name] = 0 if isinstance(column.kind, Censored) else step_of(column.values)
    return possible_cells(cells, variances, kinds, rules, steps)


def _written(kind: ColumnKind, column: pd.Series, values: Floats) -> Floats:
    """Numbers, or words if that is what the column holds."""
    is_known = ~np.isnan(values)
    if (words := kind.write(values[is_known])) is None:
        return values
    cells = np.full(len(values), np.nan, dtype=object)
    cells[is_known] = words
    return cells.astype(float) if is_number(column) else cells
