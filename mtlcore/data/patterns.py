"""Patterns in a table that change how it is split or scaled, such as repeated rows and trends."""

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import finite_numbers, is_date
from mtlcore.base.labels import Labels
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task

# From this share of the rows, repeats are enough to fool leave-one-out tuning.
_MANY_REPEATS = 0.1
_TREND = 0.9
_YEARS = (1900, 2100)
_FEWEST_FOR_CONTINUUM, _LARGEST_STEP = 10, 30


def find_originals(table: pd.DataFrame, roles: Roles, labels: Labels) -> Indices | None:
    """For each row, the first labelled row with the same modelled values, or else itself.

    None if no row repeats. Also None if shuffling the targets gives half as many repeats: the
    columns then have so few values that equal rows are separate observations.
    """
    rows = labels.labelled_rows

    def digest(*names: str | None) -> Indices:
        total = np.zeros(len(rows), dtype=np.uint64)
        for name in filter(None, names):
            column = table[name]
            cells = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
            total = total * np.uint64(1_000_003) + pd.util.hash_array(cells)[rows]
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


def different_quantities(
    labels: Labels, task: Task, bounds: tuple[float, float], *, plain: bool
) -> bool:
    """Whether a tenth of the tasks vary on a far smaller scale than the others.

    A task's span is that of its central 80%, on the scale that models fit. It is far smaller if it
    is under a fiftieth of all tasks' joint span; or, given ten labels, if it is under an eighth of
    the widest task's and does not overlap it. Tasks that form a continuum are one quantity anyway.
    """
    if not plain and _is_continuum(*_spans(labels)):
        return False
    if task.log or task.logit:
        least, most = bounds if task.logit else (0, np.inf)
        labels = labels.select((labels.values > least) & (labels.values < most))
        room = most - labels.values if task.logit else 1
        labels = labels.with_values(np.log((labels.values - least) / room))
    low, high, counts = _spans(labels)
    if len(low) < 2:
        return False
    spans = high - low
    widest = spans.argmax()
    apart = (high < low[widest]) | (low > high[widest])
    smaller = (50 * spans < high.max() - low.min()) | (
        (8 * spans < spans[widest]) & apart & (counts >= 10)
    )
    return bool(smaller.mean() >= 0.1)


def _spans(labels: Labels) -> Floats:
    """(3, tasks): the ends of the central 80%, and the count, where five labels or more vary."""
    tasks = [labels.values[cells] for cells in labels.task_slices() if cells.stop - cells.start > 4]
    ends = np.array([(*np.quantile(task, (0.1, 0.9)), len(task)) for task in tasks]).reshape(-1, 3)
    return ends[ends[:, 1] > ends[:, 0]].T


def _is_continuum(low: Floats, high: Floats, counts: Floats) -> bool:
    """Whether there are many tasks, and each varies about as much as the next in level.

    One quantity's spread follows its level, however skewed it is. Different ones' do not.
    """
    if len(low) < _FEWEST_FOR_CONTINUUM:
        return False
    order = np.argsort(low + high)
    steps = np.diff(np.log(high - low)[order])
    # The variance of a log span from chance, and from tasks that truly differ by a quarter.
    variances = 0.8 / counts[order] + 0.25**2
    is_smooth = np.mean(steps**2 / (variances[1:] + variances[:-1])) < 2
    return bool(is_smooth and np.abs(steps).max() < np.log(_LARGEST_STEP))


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
