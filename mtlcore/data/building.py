"""From a table and its roles to a `Dataset`, with what a user should know about it."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mtlcore.base.columns import BLANK, finite_numbers, is_date, is_number, is_text
from mtlcore.base.errors import MOST_TASKS, DataError, count, quote_names
from mtlcore.data.dataset import Dataset, Origin
from mtlcore.data.kinds import CategoryEncoding, ScaleEncoding
from mtlcore.data.patterns import count_repeats, has_many_repeats
from mtlcore.data.roles import Roles
from mtlcore.data.targets import make_labels
from mtlcore.io.table import Reading

ONE_TASK = "There is one task, so there is nothing to share. Add targets, or a task column."

_FEW_LABELS = 5
# A value this many spans beyond a column's central 90% is more likely a slip than a measurement.
_WILD_SPANS = 50
_MOST_NAMED_OUTLIERS = 5


def remarks(dataset: Dataset) -> Iterator[str]:
    table, roles = dataset.table, dataset.roles
    named = roles.by_column()
    features = [table[name] for name in roles.features]
    constant_tasks = [
        task.name
        for task, cells in zip(dataset.tasks, dataset.labels.task_slices(), strict=True)
        if cells.stop - cells.start >= _FEW_LABELS
        and np.ptp(dataset.labels.values[cells]) == 0
        and not (task.binary and dataset.layout == "grouped")
    ]
    encodings = dataset.encoder.encodings
    scales = {each.column: each.order for each in encodings if isinstance(each, ScaleEncoding)}
    ticks = [name for name, order in scales.items() if order[0] == BLANK]
    features = [column for column in features if column.name not in ticks]
    unread = dataset.reading.unread if dataset.reading else {}
    counts = zip(dataset.task_names, dataset.labels.counts, strict=True)
    lists = {
        "Left out": [name for name in table if name not in named],
        "Kept to identify rows, and not modelled": roles.identifiers,
        "Modelled on a log scale": roles.log,
        "Encoded with one column a category": [
            each.column for each in encodings if isinstance(each, CategoryEncoding)
        ],
        "Features with ticks, where a blank counts as no": ticks,
        "Targets with words among their numbers, which completed.csv keeps unless they are listed "
        "under 'missing'": [name for name in roles.targets if name in unread],
        "Predictions with no true values, which are refined but not scored": [
            p for p, t in zip(roles.predictions, roles.targets, strict=False) if not t
        ],
        "Dates, encoded as days and as any daily, weekly or yearly cycle": [
            column.name for column in features if is_date(column)
        ],
        "Gaps and infinities are filled from the training rows, by the median or the average "
        "category, in": [column.name for column in features if _has_gaps(column)],
        "Features that never vary, and so add nothing": [
            c.name for c in features if _is_constant(c)
        ],
        "Rows are left unrefined where a prediction is missing, as in": [
            name for name in roles.predictions if _has_gaps(table[name])
        ],
        "Yes/no tasks, ranked and scored by AUC": [t.name for t in dataset.tasks if t.binary],
        "Tasks whose labels never vary, so that there is nothing to learn": constant_tasks,
        f"Tasks with under {_FEW_LABELS} labels, whose own models and scores mean little": [
            name for name, count in counts if count < _FEW_LABELS and not roles.predictions
        ],
    }
    yield from (f"{what}: {quote_names(names)}." for what, names in lists.items() if names)
    for order in dict.fromkeys(scales[name] for name in scales if name not in ticks):
        names = quote_names(name for name in scales if scales[name] == order)
        yield f"Features on the scale {quote_names(order, 12)}: {names}."
    if coded := _numeric_yes(dataset):
        yield f"2 counts as yes and 1 as no in {quote_names(coded)}. Set 'yes' to turn that round."
    if not any(table[name].count() for name in roles.inputs):
        yield (
            "There are no features, so a gap is filled from its row's other targets, and a row "
            "with none gets the average."
        )
    if molecules := [name for name in table if _holds_smiles(table[name])]:
        yield (
            f"{quote_names(molecules)} holds SMILES, which mtlcore does not read as chemistry. To "
            "predict from the structures, add descriptors or fingerprints, as from RDKit."
        )
    if pairs := [
        f"{p!r} by {t!r}" for p, t in zip(roles.predictions, roles.targets, strict=False) if t
    ]:
        yield f"Predictions are scored: {', '.join(pairs)}."
        if len(set(filter(None, roles.targets))) < len(pairs):
            yield "Several predictions share one true column. If that is wrong, pair them yourself."
    if len(dataset.tasks) == 1:
        yield ONE_TASK
    if (originals := dataset.originals) is not None:
        once = ", and count once" if has_many_repeats(originals, dataset.labels) else ""
        yield (
            f"Rows that repeat an earlier row in every modelled column: "
            f"{count_repeats(originals):,}. They stay on its side of every split{once}."
        )
    if dataset.layout == "grouped" and not dataset.is_one_quantity:
        yield (
            f"The values of {roles.targets[0]!r} differ so much between the tasks that they are "
            "taken for different quantities, and each task gets its own scale."
        )
    if dataset.layout == "wide" and roles.task_column:
        others = "Other methods see it as a category"
        if dataset.encoder.group is None:
            others = "It has too many values for other methods, which ignore it"
        yield f"The mixed model gives each {roles.task_column!r} its effects. {others}."
    if dataset.has_too_many_pairs:
        yield (
            f"With over {MOST_TASKS} groups, only the mixed model, ridge and pooling take them "
            f"all. Views of pairs take the {MOST_TASKS} largest."
        )
    if len(features) > len(table):
        yield "There are more features than rows, so the models lean heavily on their penalties."
    explained = {"", *roles.log, *dataset.sentinels}
    modelled = (name for name in (*roles.inputs, *roles.targets) if name not in explained)
    outliers = [found for name in modelled if (found := _wild_value(table[name]))]
    if outliers:
        yield (
            f"Far outliers, which are kept and can dominate a fit: "
            f"{'; '.join(outliers[:_MOST_NAMED_OUTLIERS])}. Correct them, or use a log scale."
        )
    yield from dataset.caveats


def _numeric_yes(dataset: Dataset) -> list[str]:
    """Where the codes are 1 and 2, which surveys use both ways round."""
    tasks = dataset.tasks[:1] if dataset.layout == "grouped" else dataset.tasks
    names = [task.column for task in tasks] if dataset.layout == "wide" else dataset.roles.targets
    return [
        name
        for position, (task, name) in enumerate(zip(tasks, names, strict=True))
        if task.binary and not task.words and dataset.codes(position)[1] == 2
    ]


def _holds_smiles(column: pd.Series) -> bool:
    if not is_text(column) or (sample := column.iloc[:200].dropna()).empty:
        return False
    if re.search("smiles", str(column.name), re.I):
        return True
    are_formulas = sample.str.fullmatch(r"(Cl|Br|[BCNOPSFIcnops]|\[[^]]+\]|[-=#()\d/\\.%@+])+")
    return bool(are_formulas.all() and sample.str.contains(r"[Cc]\d?\(|[Cc]=|c1c").mean() > 0.3)


def _has_gaps(column: pd.Series) -> bool:
    return not np.isfinite(column.to_numpy()).all() if is_number(column) else column.hasnans


def _is_constant(column: pd.Series) -> bool:
    return not column.min() < column.max()


def _wild_value(column: pd.Series) -> str | None:
    if not is_number(column):
        return None
    values = finite_numbers(column)
    sample = values[:: 1 + len(values) // 10_000]
    if len(known := np.sort(sample[~np.isnan(sample)])) < 10:
        return None
    tail = 1 + len(known) // 20
    low, high = known[tail], known[-1 - tail]
    beyond = np.maximum(low - values, values - high)
    row = int(np.nanargmax(beyond))
    if high > low and beyond[row] > _WILD_SPANS * (high - low):
        return f"{values[row]:g} in row {row + 1:,} of {column.name!r}"
    return None


_FEWEST_ROWS = 3


def build_dataset(
    name: str,
    table: pd.DataFrame,
    roles: Roles,
    labels_per_task: int | None = None,
    *,
    notes: tuple[str, ...] = (),
    origin: Origin | None = None,
    reading: Reading | None = None,
) -> Dataset:
    """Check everything here, so that a data set that exists can be fitted."""
    roles.check(table)
    _check_values(table, roles)
    changes = list(notes)
    tasks, labels = make_labels(table, roles, changes)
    dataset = Dataset(
        name, table, roles, tuple(tasks), labels, (), labels_per_task, origin or Origin(), reading
    )
    if roles.task_column and not dataset.group_names:
        raise DataError(
            f"No row with a label names its group in {roles.task_column!r}. Choose another column."
        )
    if not any(table[name].count() for name in roles.inputs) and len(tasks) < 2:
        raise DataError("The features hold no values. Choose columns with something in them.")
    # Set in place: a copy would lose what the remarks worked out, such as the repeated rows.
    object.__setattr__(dataset, "notes", (*dict.fromkeys(changes), *remarks(dataset)))
    return dataset


def with_one_target(dataset: Dataset, target: str) -> Dataset:
    """Of several targets in groups, one alone. Its groups are then the tasks."""
    others = set(dataset.roles.targets) - {target}
    log, rank = (
        tuple(name for name in names if name not in others)
        for names in (dataset.roles.log, dataset.roles.rank)
    )
    roles = replace(dataset.roles, targets=(target,), log=log, rank=rank)
    return build_dataset(
        dataset.name, dataset.table, roles, origin=dataset.origin, reading=dataset.reading
    )


def _check_values(table: pd.DataFrame, roles: Roles) -> None:
    if len(table) < _FEWEST_ROWS:
        raise DataError(
            f"The table has {count(len(table), 'row')}. Learning needs at least {_FEWEST_ROWS}."
        )
    for name in roles.log:
        if not is_number(table[name]) or (finite_numbers(table[name]) < 0).any():
            raise DataError(
                f"A log scale needs numbers of 0 or more, and {name!r} holds others. "
                "Take it off the log scale."
            )
    for name in (*roles.inputs, *filter(None, roles.targets)):
        # Squares and their sums must stay finite.
        if is_number(table[name]) and (np.abs(finite_numbers(table[name])) > 1e100).any():
            raise DataError(
                f"{name!r} holds values beyond 1e100. Rescale it, or list them under the option "
                "'missing' if they stand for gaps."
            )
    if roles.time and not (is_number(table[roles.time]) or is_date(table[roles.time])):
        raise DataError(
            f"{roles.time!r} holds neither dates nor numbers. Choose another time column."
        )
    if roles.group and table[roles.group].nunique() < 3:
        raise DataError(
            f"{roles.group!r} has under 3 groups, too few for training, validation and test. "
            "Choose another column, or split at random."
        )
    if roles.predictions:
        complete = np.all([~np.isnan(finite_numbers(table[name])) for name in roles.predictions], 0)
        if complete.sum() < _FEWEST_ROWS:
            raise DataError(
                "Refinement needs rows on which every model has made a prediction, and there are "
                f"{complete.sum()}. Leave out the columns with most gaps."
            )
