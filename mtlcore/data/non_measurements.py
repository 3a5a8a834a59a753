"""Cells that are no measurements: codes such as −999, zeros for a blank, and slipped decimals."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Mask, sample_rows
from mtlcore.base.columns import finite_numbers, is_number
from mtlcore.base.errors import count
from mtlcore.data.kinds.numbers import is_named
from mtlcore.data.roles import Roles
from mtlcore.data.rules.equations import step_of
from mtlcore.io.table import Found

_CODE = re.compile(r"-?(9+[6-9]?|88+|77+|66+)(\.(9+|25))?|-[1-8](00+)?")
_MOST_CODES = 4
_NEIGHBOURS = 10
_FEWEST_OTHERS = 15
_MOST_SLIPS = 0.03
_MOST_COMPARED_ROWS, _MOST_COMPARED_COLUMNS = 5000, 100
_MOST_NAMED = 5
_MAY_BE_NOTHING = (
    "hours?|hrs|minutes|days|spend[a-z]*|spent|cost|fee|tax|price|income|salary|wages?|earnings|pay"
    "|paid|amount|sales|bonus|rent|debt|dose|rain[a-z]*|precip[a-z]*|power|output|speed|flow|load"
    "|score|marks?|points|exam|n|num|number|count|shipping|delivery|tips?|deposit|subsidy|parking"
    "|discount|loan|savings|donations?|grant|commute|distance|km|miles|yield|gain|loss|change"
)
_NEVER_NOTHING = (
    "glucose|insulin|chol[a-z]*|pressure|[sd]?bp|bmi|weight|height|waist|pulse|thickness|ph"
)
# Beyond these shares of a column, zeros are taken to be true: in general, and under such a name.
_MOST_ZEROS = (0.2, 0.5)


class NonMeasurements(NamedTuple):
    """One column's values that stay out of the fit, by what they are taken for."""

    codes: tuple[float, ...]
    zeros: tuple[float, ...]
    slips: tuple[float, ...]

    @property
    def values(self) -> tuple[float, ...]:
        return self.codes + self.zeros + self.slips


def find_non_measurements(
    table: pd.DataFrame, roles: Roles, written: Found
) -> dict[str, NonMeasurements]:
    """In the modelled numbers. A value that stands for cells such as '<0.05' is none of these."""
    names, found = roles.modelled, {}
    exempt = {*roles.as_written, *roles.categorical, *dict(roles.order), *roles.predictions}
    exempt |= {name for name, kind in roles.kinds if kind == "category"}
    stand_ins = {name: [each.value for each in beyond] for name, beyond in written.beyond}
    for name in names:
        if name in exempt or not is_number(column := table[name]):
            continue
        values = column.to_numpy(float)
        if name in stand_ins:
            values = np.where(np.isin(values, stand_ins[name]), np.nan, values)
        levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        if len(levels) < 3:
            continue
        codes = _codes(levels, counts, 1) + _codes(-levels[::-1], counts[::-1], -1)
        kept = ~np.isin(levels, codes)
        most = _MOST_ZEROS[is_named(column, _NEVER_NOTHING)]
        zero, slips = _lone_zero(levels[kept], counts[kept], most)
        others = [other for other in names[:_MOST_COMPARED_COLUMNS] if other != name]
        if zero and (is_named(column, _MAY_BE_NOTHING) or _explain(table, others, values == 0)):
            zero = ()
        slips = tuple(slip for slip in slips if not _are_giants(table, others, values == slip))
        if codes or zero or slips:
            found[name] = NonMeasurements(codes, zero, slips)
    return found


def describe_non_measurements(
    table: pd.DataFrame, found: Mapping[str, NonMeasurements]
) -> Iterator[str]:
    for name, own in list(found.items())[:_MOST_NAMED]:
        yield (
            f"In {name!r}, these cells are not taken for measurements: {_cite(table[name], own)}. "
            "They stay out of the fit, and come back as you wrote them. If they are true, name "
            "the column under 'as written'."
            + " To have them filled, list them under 'missing'."
            * bool(own.codes or own.zeros)
        )
    if rest := [
        f"in {name!r}, {_cite(table[name], found[name])}" for name in list(found)[_MOST_NAMED:]
    ]:
        yield f"These cells stay out of the fit too: {'; '.join(rest)}."


def describe_as_used(table: pd.DataFrame, found: Mapping[str, NonMeasurements]) -> Iterator[str]:
    for name, own in list(found.items())[:_MOST_NAMED]:
        yield (
            f"In {name!r}, these cells may be no measurements: {_cite(table[name], own)}. They are "
            "learned from because 'plain' is on. Turn that off, or list them under 'missing'."
        )


def _cite(column: pd.Series, own: NonMeasurements) -> str:
    parts = [
        f"the code {_spell(code)} in {count(int((column == code).sum()), 'row')}"
        for code in own.codes
    ]
    if own.zeros:
        parts.append(f"0 in {count(int((column == 0).sum()), 'row')}, far from all other values")
    if len(rows := np.flatnonzero(column.isin(own.slips))):
        cells = (f"'{_spell(column.iloc[row])}' in row {row + 1:,}" for row in rows[:3])
        more = f" and {len(rows) - 3:,} more" * (len(rows) > 3)
        parts.append(f"{', '.join(cells)}{more} of the data, whose decimal point may have slipped")
    return "; ".join(parts)


def as_missing(found: Mapping[str, NonMeasurements]) -> list[str]:
    """The entries of the option 'missing' that make gaps of these cells."""
    return [f"{name}={_spell(value)}" for name, own in found.items() for value in own.values]


def _codes(levels: Floats, counts: Floats, sign: int) -> tuple[float, ...]:
    """The codes among the lowest of these ascending levels, which were multiplied by `sign`."""
    n_codes = next((n for n, level in enumerate(levels) if not is_code(sign * level)), len(levels))
    for n in range(min(n_codes, _MOST_CODES, len(levels) - 2), 0, -1):
        rest, gap = levels[n:], levels[n] - levels[n - 1]
        is_far = gap > 5 * np.median(np.diff(rest[:_NEIGHBOURS]))
        # A skewed column has a few wide steps at its top, where a 99 may be real.
        stands_out = gap > np.ptp(rest) * {1: 3, 2: 1}.get(counts[:n].sum(), 0.5)
        # So has a count with many zeros, where a 9 is no code.
        stands_out &= abs(levels[n - 1]) > 9 or sign > 0 or counts[n] > counts[:n].sum()
        is_lone_negative = sign > 0 and rest[0] >= 0 > levels[n - 1]
        is_usual = levels[n - 1] <= -99 or (levels[0] <= -9 and counts[:n].sum() > 2)
        # A rating scale has every step, and its last is well used.
        is_scale = sign < 0 and gap >= 2 and len(rest) > 2 and (np.diff(rest) == 1).all()
        is_off_scale = is_scale and rest[-1] == -1 and counts[n:].min() >= counts.sum() / 25
        if (is_far and stands_out) or (is_lone_negative and (is_far or is_usual)) or is_off_scale:
            return tuple((sign * levels[:n]).tolist())
    return ()


def _lone_zero(
    levels: Floats, counts: Floats, most: float
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Zero, if it stands far from a bell-shaped column; and the slips among the other values."""
    is_zero = levels == 0
    if not is_zero[0] or len(levels) < 3:
        return (), _slips(levels, counts)
    slips = _slips(levels[1:], counts[1:])
    kept = ~is_zero & ~np.isin(levels, slips)
    mean, spread, skew = _moments(levels[kept], counts[kept])
    is_apart = mean > 3.5 * spread and levels[kept][0] > 1.3 * spread and abs(skew) < 1.5
    if is_apart and kept.sum() >= _FEWEST_OTHERS and counts[0] <= most * counts.sum():
        return (0.0,), slips
    # Beside true zeros, a small value is nothing odd.
    return (), tuple(slip for slip in slips if slip > mean)


def _slips(levels: Floats, counts: Floats) -> tuple[float, ...]:
    """The few values that lie far outside the others, and among them once the point is moved.

    A heavy tail is wide on every scale, so the step up to its largest value is small beside it.
    """
    most = max(2, int(_MOST_SLIPS * counts.sum()))
    n_low, n_high = (int(np.sum(np.cumsum(each) <= most)) for each in (counts, counts[::-1]))
    if len(levels) - n_low - n_high < _FEWEST_OTHERS:
        return ()
    is_outside = np.zeros(len(levels), dtype=bool)
    core = slice(n_low, len(levels) - n_high)
    is_bell = abs(_moments(levels[core], counts[core])[2]) < 0.75
    scales = [(levels, 2.0, 0.0)] if is_bell else []
    scales += [(np.log(levels), 1.25, np.log(3))] if levels[0] > 0 else []
    for scale, widths, least in scales:
        steps, positions = np.diff(scale), np.arange(len(scale) - 1)
        # A step is measured against all that lies between it and the far end of the core.
        above = (positions >= core.stop - 1) & (steps > widths * (scale[:-1] - scale[n_low]))
        below = (positions < n_low) & (steps > widths * (scale[core.stop - 1] - scale[1:]))
        is_outside[1:] |= np.cumsum(above & (steps > least)) > 0
        is_outside[:-1] |= np.cumsum((below & (steps > least))[::-1])[::-1] > 0
    if is_bell:
        # A bell that comes near 0 has a long lower tail on a log scale.
        mean, spread, _ = _moments(levels[~is_outside], counts[~is_outside])
        is_outside &= np.abs(levels - mean) > 4.5 * spread
    others = levels[~is_outside]
    if not is_outside.any() or _has_heavy_tails(others, counts[~is_outside]):
        return ()
    moved, room = levels[:, None] * 10.0 ** np.arange(-9, 10), np.ptp(others) / 10
    fits = (moved >= others[0] - room) & (moved <= others[-1] + room)
    # Several that would need more decimals than the column has are more likely a sort of their own.
    step = step_of(others)
    if step and is_outside.sum() > 2:
        fits &= np.abs(moved / step - np.round(moved / step)) < 1e-6
    return tuple(levels[is_outside & fits.any(axis=1)].tolist())


def _has_heavy_tails(levels: Floats, counts: Floats) -> bool:
    """Whether the ends lie further out than a bell's, in own units and on a log scale alike."""
    n_cells = counts.sum()
    quartiles = np.searchsorted(np.cumsum(counts), [n_cells / 4, 3 * n_cells / 4])
    usual = 2 * np.sqrt(2 * np.log(n_cells)) / 1.35
    scales = [levels, np.log(levels)] if levels[0] > 0 else [levels]
    return all(np.ptp(each) > 1.25 * usual * np.ptp(each[quartiles]) for each in scales)


def _moments(levels: Floats, counts: Floats) -> tuple[float, float, float]:
    """The mean, the standard deviation and the skewness."""
    n = counts.sum()
    mean = (levels * counts).sum() / n
    z = (levels - mean) / (unit := np.ptp(levels) or 1)
    spread = np.sqrt((z * z * counts).sum() / n) or 1
    return mean, spread * unit, (z * z * z * counts).sum() / n / spread**3


def _are_giants(table: pd.DataFrame, names: Sequence[str], rows: Mask) -> bool:
    """Whether another column is far out in the same rows, as an elephant's are among dogs."""
    for name in (name for name in names if is_number(table[name])):
        values = finite_numbers(table[name])
        own, rest = (each[~np.isnan(each)] for each in (values[rows], values[~rows]))
        if len(own) and len(rest) >= _FEWEST_OTHERS and (width := np.ptp(rest)):
            is_small = 0 < 2 * own.max() < rest.min()
            is_far = own.min() > rest.max() + width / 2 or own.max() < rest.min() - width / 2
            if (is_far or is_small) and not any(map(is_code, own)) and own.all():
                return True
    return False


def _explain(table: pd.DataFrame, names: Sequence[str], is_zero: Mask) -> bool:
    """Whether one of these columns tells which rows have a zero, which is then a true one."""
    rows = sample_rows(len(table), _MOST_COMPARED_ROWS)
    for name in names:
        column = table[name].iloc[rows]
        has_few = column.nunique() <= min(_FEWEST_OTHERS, len(rows) / 10)
        # Another measurement may be missing in the same rows, and be written as 0 too.
        is_usable = column.notna() if has_few else column.notna() & (column != 0)
        column, zeros = column[is_usable], pd.Series(is_zero[rows], column.index)[is_usable]
        if (n_zeros := zeros.sum()) < 5 or n_zeros == len(zeros):
            continue
        if has_few or is_number(column):
            scores = zeros.groupby(column).transform("mean") if has_few else column
            auc = (scores.rank()[zeros].mean() - (n_zeros + 1) / 2) / (len(zeros) - n_zeros)
            if abs(auc - 0.5) > max(0.4, 0.5 - 0.005 * n_zeros):
                return True
    return False


def is_code(value: float) -> bool:
    return _CODE.fullmatch(_spell(value)) is not None


def _spell(value: float) -> str:
    # Stored in single precision, -999.9 comes back as -999.900024414.
    if abs(value) < 2**23 and value % 1 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return f"{value:.12g}"
