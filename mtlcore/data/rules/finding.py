"""Finding the rules that hold in every row that can show them, and putting them in words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pandas as pd
from scipy.special import gammaln

from mtlcore.base.answers import BLANK, says_no
from mtlcore.base.arrays import Floats, Indices, Mask, cosines, sample_rows
from mtlcore.base.errors import count, quote_names
from mtlcore.base.wording import significant
from mtlcore.data.kinds.amounts import Amount, Count, Log, Share
from mtlcore.data.kinds.angles import Angle
from mtlcore.data.kinds.censored import Censored
from mtlcore.data.kinds.interface import ColumnKind
from mtlcore.data.kinds.numbers import Number, YesNoCode, is_named
from mtlcore.data.rules.equations import Terms, find_equations
from mtlcore.data.rules.rules import Equation, Gate, Order, Rules
from mtlcore.io.readers.units import unit_in_name, unit_key

# The chance that a table of unrelated columns shows any order, and likewise any gate.
_CHANCE = 0.001
_SEARCHED_ROWS, _GATE_ROWS = 600, 5000
_MOST_COLUMNS, _MOST_GATE_COLUMNS = 60, 200
_MOST_ANSWERS, _MOST_CODES = 30, 6
_MOST_LISTED = 12
# Where such a column explains the blanks, they were not measured, and do apply.
_COLLECTION = (
    "sites?|lab|laboratory|cent(er|re)|clinic|hospital|station|school|country|region|city|batch"
    "|plate|run|study|source|dataset|cohort|wave|round|year|month|visit|phase|form|version|panel"
    "|protocol|instrument|device|split|set|fold|train(ing)?|test(ed)?|measured|sampled|labell?ed"
    "|assay(ed)?|observed|respond(ed|er)|follow[ _.-]?up|dropout|missing|new"
    "|ward|unit|department|team|technician|operator|analyst|nurse|doctor|interviewer|rater|observer"
    "|machine|analy[sz]er|method|kit|farm|store|plant|supplier|vendor|group|arm|season|week|day"
)

_LABEL = re.compile(r"[A-EG-LO-Z]|[A-Za-z]+[ _-]?\d+")
_ENDS = re.compile(
    "min(imum)?|max(imum)?|low(er|est)?|high(er|est)?|upper|start|end|first|last", re.I
)


@dataclass(frozen=True, eq=False)
class Cells:
    """A table's modelled columns, as their fitted kinds read them.

    Attributes
    ----------
    rows : those with a label that may be looked at.
    shown : by target, the rows whose labels may be, unless all may.
    """

    table: pd.DataFrame
    kinds: Mapping[str, ColumnKind]
    targets: Sequence[str]
    rows: Indices
    shown: Mapping[str, Indices]

    def read(self, names: Sequence[str], rows: Indices, *, hides: bool = True) -> Floats:
        columns = []
        for name in names:
            values = self.kinds[name].read(self.table[name].iloc[rows])
            if hides and name in self.shown:
                values = np.where(np.isin(rows, self.shown[name]), values, np.nan)
            columns.append(values)
        return np.column_stack(columns)


def find_rules(cells: Cells) -> Rules:
    """Each is found on a sample of the rows, and then checked on all."""
    numbers = [name for name, kind in cells.kinds.items() if _is_quantity(kind)]
    equations, orders = list[Equation](), list[Order]()
    if len(numbers) > 1 and set(numbers) & set(cells.targets) and len(cells.rows):
        sample = cells.read(numbers, cells.rows[sample_rows(len(cells.rows), _SEARCHED_ROWS)])
        is_target = np.isin(numbers, cells.targets)
        kept = _most_related(sample, is_target)
        numbers, sample, is_target = (
            [numbers[each] for each in kept],
            sample[:, kept],
            is_target[kept],
        )
        for each in find_equations(numbers, sample, is_target):
            terms = Terms.of(each.columns, cells.read(each.columns, cells.rows), each.in_logs)
            equations += filter(None, [terms.checked(each)])
        pairs = [set(each.columns) for each in equations if len(each.columns) == 2]
        for order in _orders([cells.kinds[name] for name in numbers], sample, is_target):
            lower, upper = cells.read([order.lower, order.upper], cells.rows).T
            if not (lower > upper).any() and {order.lower, order.upper} not in pairs:
                orders.append(order)
    gates = list(_gates(cells))
    names = [name for each in equations for name in each.columns]
    names += [name for each in orders for name in (each.lower, each.upper)]
    names += [name for each in gates for name in (each.column, each.target)]
    bounds, spreads = {}, {}
    for name in dict.fromkeys(names):
        values, (low, high) = cells.read([name], cells.rows), cells.kinds[name].bounds
        is_unsigned = np.isinf(low) and _is_quantity(cells.kinds[name]) and not (values < 0).any()
        bounds[name] = (0.0 if is_unsigned else low, high)
        spreads[name] = float(np.nan_to_num(pd.Series(values[:, 0]).std())) or 1.0
    return Rules(tuple(equations), tuple(orders), tuple(gates), bounds, spreads)


def _is_quantity(kind: ColumnKind) -> bool:
    return isinstance(kind, Number) and not isinstance(kind, Angle | Censored | YesNoCode)


def _most_related(values: Floats, is_target: Mask) -> Indices:
    """All columns or, of very many, those that go most closely with a target."""
    if len(is_target) <= _MOST_COLUMNS:
        return np.arange(len(is_target))
    centred = np.nan_to_num(values - pd.DataFrame(values).mean().to_numpy())
    centred /= np.linalg.norm(centred, axis=0) + 1e-300
    closeness = np.abs(centred.T @ centred[:, is_target])
    closeness[is_target] = np.abs(cosines(centred[:, is_target].T)) * (1 - np.eye(is_target.sum()))
    best = closeness.max(axis=1)
    targets = np.flatnonzero(is_target)[np.argsort(-best[is_target])][: 2 * _MOST_COLUMNS // 3]
    best[targets] = np.inf
    return np.sort(np.argsort(-best, kind="stable")[:_MOST_COLUMNS])


def _orders(kinds: Sequence[ColumnKind], values: Floats, is_target: Mask) -> Iterator[Order]:
    """Pairs that keep their order, though their ranges overlap too much for that to be chance."""
    is_varied = np.array([len(np.unique(each[~np.isnan(each)])) > 2 for each in values.T])
    for lower in np.flatnonzero(is_varied).tolist():
        is_kept = ~(values[:, [lower]] > values).any(axis=0) & is_varied
        for upper in np.flatnonzero(is_kept & (is_target | is_target[lower])).tolist():
            pair = values[:, [lower, upper]]
            a, b = pair[~np.isnan(pair).any(axis=1)].T
            if (a < b).any() and _may_be_ordered(kinds[lower], kinds[upper], b - a):
                # The share of all ways to pair the two columns' cells that keep the order.
                choices = len(b) - np.sort(b).searchsorted(np.sort(a)[::-1]) - np.arange(len(b))
                chance = np.log(choices).sum() - gammaln(len(b) + 1)
                if chance < np.log(_CHANCE / len(kinds) ** 2):
                    yield Order(kinds[lower].column, kinds[upper].column)


def _may_be_ordered(lower: ColumnKind, upper: ColumnKind, differences: Floats) -> bool:
    """A waist in cm may exceed the weight in kg in every row, and still be no rule.

    The two must be like quantities, or else some rows must press against the order.
    """
    units = [unit_in_name(kind.column) for kind in (lower, upper)]
    if units[0] and units[1]:
        return unit_key(units[0]) == unit_key(units[1])
    n_close = np.sum(differences <= np.median(differences) / 10)
    are_amounts = all(type(kind) in (Amount, Count, Share, Log) for kind in (lower, upper))
    is_met = not (differences % 1).any() and np.sum(differences == 0) >= 2
    are_ends = _ENDS.sub("", lower.column) == _ENDS.sub("", upper.column)
    return bool(are_amounts or are_ends or is_met or n_close >= max(3, len(differences) / 50))


def _gates(cells: Cells) -> Iterator[Gate]:
    everything = np.arange(len(cells.table))
    rows = sample_rows(len(everything), _GATE_ROWS)
    # Which cells are blank is no label, so the labels that a split hides do not count as blanks.
    is_blank = np.isnan(cells.read(cells.targets, rows, hides=False))
    values = cells.read(cells.targets, rows)
    values[:, [not _is_quantity(cells.kinds[name]) for name in cells.targets]] = np.nan
    # For blanks and then for zeros: which cells are like that, and which can show it.
    is_like = np.hstack([is_blank, values == 0]).astype(float)
    can_show = np.hstack([np.ones_like(is_blank), ~np.isnan(values)]).astype(float)
    if not is_like.any():
        return
    found, answers = [], list(_answers(cells, rows))
    for name, value, column in answers:
        has_value, is_known = column == value, ~np.isnan(column)
        n, n_like = has_value @ can_show, has_value @ is_like
        total, like = is_known @ can_show, is_known @ is_like
        # The chance that n rows, drawn from all, are all like that.
        chance = gammaln(like + 1) - gammaln(np.maximum(like - n, 0) + 1)
        chance -= gammaln(total + 1) - gammaln(total - n + 1)
        is_gate = (n == n_like) & (chance < np.log(_CHANCE / len(answers) / len(n)))
        if is_blank[has_value].all() and not _may_close_all(cells.kinds[name], value, column):
            continue
        for place in np.flatnonzero(is_gate).tolist():
            is_open = is_known & (can_show[:, place] > is_like[:, place])
            otherwise = float(pd.Series(column[is_open]).mode()[0])
            zeros, target = divmod(place, len(cells.targets))
            gate = Gate(name, value, otherwise, cells.targets[target], not zeros)
            found += [(gate, has_value)] * (gate.target != name)
    kept: list[tuple[Gate, Mask]] = []
    for gate, closed in sorted(found, key=lambda each: -each[1].sum()):
        if any(other.target == gate.target and wider[closed].all() for other, wider in kept):
            continue
        column, target = cells.read(
            [gate.column, gate.target], everything, hides=not gate.is_blank
        ).T
        if not ((column == gate.value) & ~np.isnan(target) & (gate.is_blank | (target != 0))).any():
            kept.append((gate, closed))
            yield replace(gate, n_rows=int(np.sum(column == gate.value)))


def _answers(cells: Cells, rows: Indices) -> Iterator[tuple[str, float, Floats]]:
    """Each value that might close a gate: an answer, one of a few codes, or a zero."""
    names = [name for name, kind in cells.kinds.items() if kind.words or isinstance(kind, Number)]
    for name in names[:_MOST_GATE_COLUMNS]:
        kind, column = cells.kinds[name], cells.read([name], rows, hides=False)[:, 0]
        levels = np.unique(column[~np.isnan(column)])
        if len(levels) > (_MOST_ANSWERS if kind.words else _MOST_CODES) or (levels % 1).any():
            levels = levels[:0] if kind.words or levels[0] != 0 else levels[:1]
        # Labels such as A and W3 name places or batches, and answer no question.
        are_labels = len(kind.words) > 1 and all(map(_LABEL.fullmatch, kind.words))
        if not (are_labels or is_named(cells.table[name], _COLLECTION)):
            yield from ((name, level, column) for level in levels.tolist())


def _may_close_all(kind: ColumnKind, value: float, column: Floats) -> bool:
    """Rows with no label at all are more often the ones to predict, unless they said no."""
    word = _word(kind, value)
    return word == BLANK or says_no(word) or len(np.unique(column[~np.isnan(column)])) == 2


def _word(kind: ColumnKind, value: float) -> str:
    return (kind.write(np.array([value])) or [significant(value, 12)])[0]


def describe_rules(rules: Rules, kinds: Mapping[str, ColumnKind]) -> list[str]:
    """A line for each rule, but for the orders that follow from others."""
    lines = [_formula(each) for each in rules.equations]
    pairs = {(each.lower, each.upper) for each in rules.orders}
    for order in rules.orders:
        ends = {order.lower, order.upper}
        is_implied = any(ends <= set(each.columns) and not each.in_logs for each in rules.equations)
        is_implied |= any({(order.lower, n), (n, order.upper)} <= pairs for n in rules.columns)
        lines += [f"{order.lower!r} ≤ {order.upper!r}"] * (not is_implied)

    def condition(gate: Gate) -> tuple[str, float, bool, int]:
        return gate.column, gate.value, gate.is_blank, gate.n_rows

    for (name, value, is_blank, n), gates in groupby(sorted(rules.gates, key=condition), condition):
        targets, word = [gate.target for gate in gates], _word(kinds[name], value)
        answer = "blank" if word == BLANK else repr(word) if kinds[name].words else word
        verb = ("stays blank", "stay blank") if is_blank else ("is 0", "are 0")
        where = f"in the {count(n, 'row')} where {name!r} is {answer}"
        lines.append(f"{where}, {quote_names(targets)} {verb[len(targets) > 1]}")
    return lines


def note_on_rules(lines: Sequence[str]) -> str:
    more = f"; and {len(lines) - _MOST_LISTED} more" * (len(lines) > _MOST_LISTED)
    return (
        f"These rules hold in every row that can show them, so the fills obey them: "
        f"{'; '.join(lines[:_MOST_LISTED])}{more}. To free a column of them, name it under "
        "'no rules'."
    )


def _formula(equation: Equation) -> str:
    sides: tuple[list[str], list[str]] = ([], [])
    for name, weight in zip(equation.columns, equation.weights, strict=True):
        size = significant(abs(weight), 6)
        term = f"{name!r}^{size}" if equation.in_logs else f"{size} × {name!r}"
        sides[weight < 0].append(repr(name) if size == "1" else term)
    constant = significant(abs(equation.constant), 8)
    if equation.in_logs:
        factor = significant(np.exp(abs(equation.constant)), 8)
        sides[equation.constant > 0][:0] = [factor] * (factor != "1")
    elif equation.constant:
        sides[equation.constant > 0].append(constant)
    sign, nothing = (" × ", "1") if equation.in_logs else (" + ", "0")
    return " = ".join(sign.join(side) or nothing for side in sides)
