"""From expected values to cells that a column can have, and that still obey the rules."""

from collections.abc import Mapping

import numpy as np

from mtlcore.base.arrays import Floats, Mask
from mtlcore.data.kinds.interface import ColumnKind
from mtlcore.data.kinds.numbers import Number
from mtlcore.data.rules.rules import Rules


def possible_cells(
    cells: Mapping[str, Floats],
    variances: Mapping[str, Floats],
    kinds: Mapping[str, ColumnKind],
    rules: Rules,
    steps: Mapping[str, float],
) -> dict[str, Floats]:
    """Round the cells that have a variance, and leave the others.

    `steps` has the precision that a column is written to. Columns in a rule are rounded one by one,
    the coarsest first, and the others then follow from the rounded cells.
    """
    found, names = {}, rules.columns
    for name in (name for name in cells if name not in names):
        values, is_open = cells[name].copy(), variances[name] > 0
        low, high = (np.full(is_open.sum(), end) for end in kinds[name].bounds)
        is_free = is_open[is_open]
        values[is_open] = _round(
            values[is_open], is_free, low, high, kinds[name], steps.get(name, 0)
        )
        found[name] = values
    if not names:
        return found
    values, unsure = (np.column_stack([each[n] for n in names]) for each in (cells, variances))
    unsure[np.isnan(values)] = 0
    was_given, sources = unsure == 0, {gate.column for gate in rules.gates}

    def coarseness(name: str) -> tuple[bool, float]:
        return name in sources, _step(kinds[name], steps.get(name, 0)) / rules.spreads[name]

    for name in sorted(names, key=coarseness, reverse=True):
        rows = np.flatnonzero(unsure[:, place := names.index(name)] > 0)
        own, slack = rules.obey(values[rows], unsure[rows])
        low, high = (end[:, place] for end in rules.limits(own, unsure[rows] > 0))
        is_free = np.isnan(slack[:, place])
        own[:, place] = _round(own[:, place], is_free, low, high, kinds[name], steps.get(name, 0))
        for gate, target, is_closed in rules.closed(own):
            # A row that gives its car's mileage owns a car.
            has_value = ~np.isnan(own[:, target]) & (gate.is_blank | (own[:, target] != 0))
            if gate.column == name:
                own[is_closed & has_value & was_given[rows, target], place] = gate.otherwise
        values[rows], unsure[rows, place] = own, 0
    # A gate's column may have been rounded after its target, if that opens a gate too.
    for gate, target, is_closed in rules.closed(values):
        values[is_closed & ~was_given[:, target], target] = np.nan if gate.is_blank else 0
    return found | dict(zip(names, values.T, strict=True))


def _step(kind: ColumnKind, written: float) -> float:
    is_whole = isinstance(kind, Number) and (kind.is_whole or bool(kind.levels))
    return 1.0 if is_whole else written


def _round(
    values: Floats, is_free: Mask, low: Floats, high: Floats, kind: ColumnKind, written: float
) -> Floats:
    """Codes and whole numbers keep the total of the free cells, which no rule determines."""
    if not isinstance(kind, Number):
        return values
    if kind.levels:
        levels = np.array(kind.levels)
        # The nearest levels within the limits, on either side.
        first = levels.searchsorted(low - 1e-9).clip(max=len(levels) - 1)
        last = (levels.searchsorted(high + 1e-9) - 1).clip(first)
        below = (levels.searchsorted(values, "right") - 1).clip(first, last)
        return _choose(values, levels[below], levels[np.minimum(below + 1, last)], is_free)
    low = np.where(is_free, np.maximum(low, np.minimum(kind.least_fill, high)), low)
    if not (step := _step(kind, written)):
        return np.maximum(values, low)
    first = np.maximum(
        np.ceil(low / step - 1e-6), np.where(is_free & (kind.least_fill > 0), 1, -np.inf)
    )
    steps = (values / step).clip(first, np.maximum(np.floor(high / step + 1e-6), first))
    is_kept = is_free & kind.is_whole
    rounded = _choose(steps, np.floor(steps), np.ceil(steps), is_kept) * step
    return rounded.round(max(0, round(-np.log10(step)))) + 0.0


def _choose(values: Floats, below: Floats, above: Floats, keeps_total: Mask) -> Floats:
    """The nearer of two neighbours or, to keep a total, the upper one for those nearest to it."""
    widths = np.nan_to_num(above - below)
    shares = np.nan_to_num((values - below) / np.where(widths > 0, widths, np.inf)).clip(0, 1)
    goes_up, rows = shares > 0.5, np.flatnonzero(keeps_total & (widths > 0))
    # Shuffled, or among equal cells the first rows of the table would always go up.
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(-shares[rows], kind="stable")]
    goes_up[rows] = np.cumsum(widths[rows]) - widths[rows] / 2 < shares[rows] @ widths[rows]
    return np.where(np.isnan(values), np.nan, np.where(goes_up, above, below))
