"""What a user should know about a data set, in words."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mtlcore.base.answers import BLANK
from mtlcore.base.columns import finite_numbers, is_number, is_text
from mtlcore.base.errors import quote_names
from mtlcore.base.limits import MOST_TASKS
from mtlcore.data.dataset import Dataset
from mtlcore.data.kinds.amounts import Amount
from mtlcore.data.kinds.censored import Censored
from mtlcore.data.links.reading import describe_links, has_links
from mtlcore.data.non_measurements import describe_non_measurements
from mtlcore.data.patterns import count_repeats, has_many_repeats

ONE_TASK = "There is one task, so there is nothing to share. Add targets, or a task column."

_FEW_LABELS = 5
# A value this many spans beyond a column's central 90% is more likely a slip than a measurement.
_WILD_SPANS = 50
_MOST_NAMED_OUTLIERS = 5


def remarks(dataset: Dataset) -> Iterator[str]:
    table, roles, task_set = dataset.table, dataset.roles, dataset.task_set
    named = roles.by_column()
    # A tick's blanks are no gaps.
    features = [table[name] for name in roles.features if BLANK not in dataset.kinds[name].words]
    constant_tasks = [
        task.name
        for task, cells in zip(dataset.tasks, dataset.labels.task_slices(), strict=True)
        if cells.stop - cells.start >= _FEW_LABELS
        and np.ptp(dataset.labels.values[cells]) == 0
        and not (task.binary and task_set.are_groups)
    ]
    by_heading = defaultdict[str, list[str]](list)
    for name, kind in dataset.fitted_kinds.items():
        if heading := kind.target_heading if name in roles.targets else kind.heading:
            by_heading[heading].append(name)
    filled = "get the training rows' median, or the average category"
    filled = filled if roles.plain else "are predicted from the other features"
    substituted = [
        name
        for name, _ in dataset.origin.found.beyond
        if name in dataset.kinds and not isinstance(dataset.kinds[name], Censored)
    ]
    unread = dataset.reading.unread if dataset.reading else {}
    inapplicable = dataset.reading.inapplicable if dataset.reading else {}
    counts = zip(dataset.task_names, dataset.labels.counts, strict=True)
    lists = {
        "Left out": [name for name in table if name not in named],
        "Kept to identify rows, and not modelled": roles.identifiers,
        "Modelled on a log scale": roles.log,
        **by_heading,
        "Targets with words among their numbers, which completed.csv keeps unless they are listed "
        "under 'missing'": [name for name in roles.targets if name in unread],
        "Cells that are marked as not applicable are never filled, in": [
            name for name in roles.targets if name in inapplicable
        ],
        "Predictions with no true values, which are refined but not scored": [
            p for p, t in zip(roles.predictions, roles.targets, strict=False) if not t
        ],
        "Cells below a limit count as half of it, and those above as the limit, in": substituted,
        f"Gaps and infinities {filled}, in": [
            column.name for column in features if _has_gaps(column)
        ],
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
    yield from filter(None, [describe_links(table, roles)])
    yield from (f"{what}: {quote_names(names)}." for what, names in lists.items() if names)
    if coded := _numeric_yes(dataset):
        yield f"2 counts as yes and 1 as no in {quote_names(coded)}. Set 'yes' to turn that round."
    if not (has_links(roles) or any(table[name].count() for name in roles.inputs)):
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
    if len(dataset.tasks) == 1 and not has_links(roles):
        yield ONE_TASK
    if (originals := dataset.originals) is not None:
        once = ", and count once" if has_many_repeats(originals, dataset.labels) else ""
        yield (
            f"Rows that repeat an earlier row in every modelled column: "
            f"{count_repeats(originals):,}. They stay on its side of every split{once}."
        )
    if task_set.are_groups and not task_set.is_one_quantity:
        yield (
            f"The values of {roles.targets[0]!r} differ so much between the tasks that they are "
            "taken for different quantities, and each task gets its own scale."
        )
    if task_set.are_targets and roles.task_column:
        others = "Other methods see it as a category"
        if dataset.encoder.group is None:
            others = "It has too many values for other methods, which ignore it"
        models = (
            "mixed model and the automatic blend give" if has_links(roles) else "mixed model gives"
        )
        yield f"The {models} each {roles.task_column!r} its effects. {others}."
        yield from _unmeasured_groups(dataset)
    if dataset.has_too_many_pairs:
        yield (
            f"With over {MOST_TASKS} groups, only the mixed model, ridge and pooling take them "
            f"all. Views of pairs take the {MOST_TASKS} largest."
        )
    if len(features) > len(table):
        yield "There are more features than rows, so the models lean heavily on their penalties."
    yield from describe_non_measurements(table, dataset.set_aside)
    explained = {*roles.as_written, *dataset.set_aside}
    explained |= {
        n for n, kind in dataset.kinds.items() if isinstance(kind, Amount) and kind.is_warped
    }
    modelled = (name for name in dataset.kinds if name not in explained)
    outliers = [found for name in modelled if (found := _wild_value(table[name]))]
    if outliers:
        yield (
            f"Far outliers, which are kept and can dominate a fit: "
            f"{'; '.join(outliers[:_MOST_NAMED_OUTLIERS])}. Check that they are true."
        )
    if roles.plain and dataset.origin.file:
        yield (
            "All numbers are modelled just as they are, because 'plain' is on, as it is in a study "
            "from an earlier release. Turn it off to have kinds, codes and rules recognised."
        )
    yield from dataset.caveats


def _unmeasured_groups(dataset: Dataset) -> Iterator[str]:
    labels, names = dataset.labels, np.array(dataset.group_names, dtype=object)
    # A target with classes has several tasks, which the same groups lack.
    columns = dict(zip((task.column for task in dataset.tasks), labels.task_slices(), strict=True))
    for name, cells in columns.items():
        is_measured = np.isin(np.arange(len(names)), dataset.row_groups[labels.rows[cells]])
        if not is_measured.all():
            yield (
                f"Groups with no value of {name!r}, which get the average for rows like theirs: "
                f"{quote_names(names[~is_measured])}."
            )


def _numeric_yes(dataset: Dataset) -> list[str]:
    """Where the codes are 1 and 2, which surveys use both ways round."""
    outputs = zip(dataset.task_set.outputs, dataset.task_kinds, strict=False)
    return [kind.column for task, kind in outputs if 2 in task.codes]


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
