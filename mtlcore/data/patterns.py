"""Patterns in a table that change how it is read, split or scaled, or cast doubt on its scores."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import BLANK, finite_numbers, is_date, is_number, says_yes
from mtlcore.base.errors import quote_names
from mtlcore.base.labels import Labels
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task

# From this share of the rows, repeats are enough to fool leave-one-out tuning.
_MANY_REPEATS = 0.1
_TREND = 0.9
_YEARS = (1900, 2100)


def find_originals(table: pd.DataFrame, roles: Roles, labels: Labels) -> Indices | None:
    """For each row, the first labelled row with the same modelled values, or else itself.

    None if no row repeats. Also None if shuffling the targets gives half as many repeats: the
    columns then have so few values that equal rows are separate observations.
    """
    rows = labels.labelled_rows

    def digest(*names: str | None) -> Indices:
        total = np.zeros(len(rows), dtype=np.uint64)
        for name in filter(None, names):
            column = pd.util.hash_pandas_object(table[name], index=False).to_numpy()
            total = total * np.uint64(1_000_003) + column[rows]
        return total.view(np.intp)

    inputs = digest(*roles.inputs, roles.task_column, roles.group, roles.time)
    targets = pd.util.hash_array(digest(*roles.targets)).view(np.intp)
    _, firsts, kinds = np.unique(inputs ^ targets, return_index=True, return_inverse=True)
    if len(firsts) == len(rows):
        return None
    shuffled = np.unique(inputs ^ np.random.default_rng(0).permutation(targets))
    if 2 * (len(rows) - len(shuffled)) > len(rows) - len(firsts):
        return None
    originals = np.arange(len(table))
    originals[rows] = rows[firsts[kinds]]
    return originals


def count_repeats(originals: Indices) -> int:
    return int((originals != np.arange(len(originals))).sum())


def has_many_repeats(originals: Indices, labels: Labels) -> bool:
    return count_repeats(originals) >= _MANY_REPEATS * len(labels.labelled_rows)


def different_quantities(labels: Labels, log: bool) -> bool:
    """Whether a tenth of the tasks vary on a far smaller scale than the others.

    A task's span is that of its central 80%. It is far smaller if it is under a fiftieth of all
    tasks' joint span; or, given ten labels, if it is under an eighth of the widest task's and
    does not overlap it.
    """
    if log:
        labels = labels.select(labels.values > 0)
        labels = labels.with_values(np.log(labels.values))
    tasks = [labels.values[cells] for cells in labels.task_slices() if cells.stop - cells.start > 4]
    ends = np.array([(*np.quantile(task, (0.1, 0.9)), len(task)) for task in tasks]).reshape(-1, 3)
    low, high, counts = ends[ends[:, 1] > ends[:, 0]].T
    if len(low) < 2:
        return False
    spans = high - low
    widest = spans.argmax()
    apart = (high < low[widest]) | (low > high[widest])
    smaller = (50 * spans < high.max() - low.min()) | (
        (8 * spans < spans[widest]) & apart & (counts >= 10)
    )
    return bool(smaller.mean() >= 0.1)


def is_trend(column: pd.Series, times: Floats | None) -> bool:
    """Whether a column is a date or a year, or moves steadily with time or else down the rows."""
    if is_date(column):
        return True
    step = 1 + len(column) // 2000
    values = finite_numbers(column.iloc[::step])
    order = np.arange(len(values)) if times is None else times[::step]
    known = ~np.isnan(values + order)
    values, order = values[known], order[known]
    if len(values) < 3 or np.ptp(values) == 0 or np.ptp(order) == 0:
        return False
    if (values % 1 == 0).all() and _YEARS[0] <= values.min() and values.max() <= _YEARS[1]:
        return True
    first, second = (np.searchsorted(np.sort(each), each) for each in (values, order))
    return bool(abs(np.corrcoef(first, second)[0, 1]) > _TREND)


def was_drawn_with(seed: int, numbers: Floats) -> bool:
    """Whether one of these columns follows the first uniform draws of NumPy's generator."""
    draws = np.random.default_rng(seed).random(len(numbers))
    with np.errstate(all="ignore"):
        centred, draws = numbers - numbers.mean(axis=0), draws - draws.mean()
        correlations = draws @ centred / np.linalg.norm(centred, axis=0) / np.linalg.norm(draws)
    # Six standard errors, which chance reaches in no table.
    return bool((np.abs(correlations) * np.sqrt(len(numbers)) > 6).any())


_CODE = re.compile(r"-?(9+[6-9]?|88+|77+|66+)(\.(9+|25))?|-[1-8](00+)?")
_MOST_CODES = 4
_NEIGHBOURS = 10


def find_sentinels(table: pd.DataFrame, names: Iterable[str]) -> dict[str, list[str]]:
    """By column, the codes at either end of its values that stand apart from the rest."""
    found = {}
    for name in names:
        column = table[name]
        if is_number(column) and any(map(_is_code, (column.min(), column.max()))):
            levels, counts = np.unique(column[np.isfinite(column)], return_counts=True)
            codes = _apart(levels, counts, 1) + _apart(-levels[::-1], counts[::-1], -1)
            if codes:
                found[name] = [_spell(code) for code in codes]
    return found


def describe_sentinels(found: Mapping[str, list[str]]) -> str:
    codes = dict.fromkeys(code for each in found.values() for code in each)
    places = (f"{c} in {quote_names(n for n in found if c in found[n])}" for c in codes)
    # A short code may well be a real value in another column.
    entries = (c if float(c) <= -99 else f"{name}={c}" for name in found for c in found[name])
    return (
        f"Values that stand apart and may mean 'missing' are used as numbers: {'; '.join(places)}. "
        f"If they are gaps, add {quote_names(dict.fromkeys(entries))} to the option 'missing'."
    )


def _apart(levels: Floats, counts: Floats, sign: int) -> list[float]:
    """The codes among the lowest of these ascending levels, which were multiplied by `sign`."""
    n_codes = next((n for n, level in enumerate(levels) if not _is_code(sign * level)), len(levels))
    for n in range(min(n_codes, _MOST_CODES, len(levels) - 2), 0, -1):
        rest, gap = levels[n:], levels[n] - levels[n - 1]
        is_far = gap > 5 * np.median(np.diff(rest[:_NEIGHBOURS]))
        # A skewed column has a few wide steps at its top, where a 99 may be real.
        stands_out = gap > np.ptp(rest) * {1: 3, 2: 1}.get(counts[:n].sum(), 0.5)
        is_lone_negative = sign > 0 and rest[0] >= 0 > levels[n - 1]
        is_usual = levels[n - 1] <= -99 or (levels[0] <= -9 and counts[:n].sum() > 2)
        if (is_far and stands_out) or (is_lone_negative and (is_far or is_usual)):
            return list(sign * levels[:n])
    return []


def _is_code(value: float) -> bool:
    return _CODE.fullmatch(_spell(value)) is not None


def _spell(value: float) -> str:
    # Stored in single precision, -999.9 comes back as -999.900024414.
    if abs(value) < 2**23 and value % 1 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return f"{value:.12g}"


_FEWEST_OF_AN_ANSWER = 5


def find_caveats(
    table: pd.DataFrame,
    roles: Roles,
    tasks: Sequence[Task],
    labels: Labels,
    sentinels: Mapping[str, list[str]],
    doubts: Mapping[str, str],
) -> Iterator[str]:
    for name in _split_subjects(table, roles):
        yield (
            f"Several rows share each {name!r}. If they belong to one person or thing, the "
            "scores and verdicts flatter: choose it under Keep together, or as group."
            + " If it is a group to compare, such as a site, make it the task column."
            * (roles.task_column is None)
        )
    if rare := list(_tasks_with_a_rare_answer(tasks, labels)):
        yield f"One answer is too rare for AUC to mean much in {quote_names(rare)}."
    if lone := _tasks_with_a_lone_yes(tasks):
        yield (
            f"Every label of {quote_names(lone)} says yes, so its blanks count as no. If they "
            "are gaps, name both answers under 'order'."
        )
    if sentinels:
        yield describe_sentinels(sentinels)
    yield from (doubts[name] for name in (*roles.inputs, *roles.targets) if name in doubts)


def _split_subjects(table: pd.DataFrame, roles: Roles) -> Iterator[str]:
    """The identifiers of things, such as patients, whose rows a random split would set apart."""
    if roles.group or roles.time or roles.predictions:
        return
    tasks = table[roles.task_column] if roles.task_column else None
    for name in roles.identifiers:
        known = pd.concat([table[name], tasks], axis=1).dropna()
        are_many = 4 * table[name].nunique() ** 2 >= len(known)
        if are_many and known.duplicated().sum() > 0.2 * len(known):
            yield name


def _tasks_with_a_rare_answer(tasks: Sequence[Task], labels: Labels) -> Iterator[str]:
    for task, cells in zip(tasks, labels.task_slices(), strict=True):
        counts = np.unique(labels.values[cells], return_counts=True)[1] if task.binary else ()
        if len(counts) == 2 and min(counts) < _FEWEST_OF_AN_ANSWER:
            yield task.name


def _tasks_with_a_lone_yes(tasks: Sequence[Task]) -> list[str]:
    """Where other targets write their no out, a yes among blanks may be no tick."""
    if all(BLANK in task.words for task in tasks if task.binary and not task.class_of):
        return []
    return [task.name for task in tasks if BLANK in task.words and says_yes(task.words[1])]
