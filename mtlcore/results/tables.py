"""Results as tables, and tables as CSV that a spreadsheet opens safely."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats
from mtlcore.base.columns import as_text, is_date, is_number
from mtlcore.base.estimator import LinearMultiTaskRegressor
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import significant
from mtlcore.data.dataset import Dataset
from mtlcore.data.kinds import LogTransform
from mtlcore.data.roles import Roles
from mtlcore.models.methods import METHODS
from mtlcore.study.assessment import Assessment
from mtlcore.study.comparison import Comparison
from mtlcore.study.dependence import (
    SIDES,
    Covariances,
    Relations,
    Subject,
    View,
    measured,
    task_graph,
)
from mtlcore.study.relations import why_no_pairs
from mtlcore.study.run import StudyRun
from mtlcore.study.trials import Results
from mtlcore.validation.experiment import Experiment, metrics_of
from mtlcore.validation.gains import METRIC_NAMES, Interval

Tables = dict[str, Callable[[], pd.DataFrame]]

# A spreadsheet runs text that starts like this as a formula, unless it is just a number.
_FORMULA = r"^(?:\s*[=@]|\s*[+-][0-9.]*[^0-9.]|[\t\r])"


def result_tables(run: StudyRun) -> Tables:
    """Every table of the exported fit but its predictions, by name, each built on demand."""
    fit, related = run.exported, run.for_pairs
    names = related.dataset.task_names
    tables: Tables = {"scores": partial(scores, run)} if len(run.dataset.labels) else {}
    if fit.mixed:
        tables["effects"] = run.effects
    if explanation := fit.explanation:
        tables[str(METHODS[fit.method].table)] = explanation.table.copy
    if not why_no_pairs(run.dataset):
        tables |= {"pairs": run.pairs, "stop_measuring": run.stop_measuring}
        if len(run.dataset.labels) < np.prod(run.dataset.labels.shape):
            tables["measure_next"] = run.measure_next
    if isinstance(fit.model, LinearMultiTaskRegressor):
        tables["weights"] = partial(_weights, fit.model, fit.experiment)
    if covariances := Covariances.of(fit):
        views: tuple[View, ...] = ("covariance", "precision")
        for each in map(covariances.relations, SIDES):
            tables |= {f"{each.side}_{view}": partial(_matrix, each, view) for view in views}
    if fit.method != "fetr":

        def fsic(subject: Subject) -> pd.DataFrame:
            return _labelled(measured(related.exported, subject), "task", names, names)

        tables |= {"fsic_before": partial(fsic, "before"), "fsic_after": partial(fsic, "after")}
    return tables | {
        "clusters": run.clusters,
        "embedding": lambda: _labelled(
            task_graph(related.exported, run.study.clusters, 3).embedding, "task", names, "xyz"
        ),
    }


def scores(run: StudyRun) -> pd.DataFrame:
    """Each task's held-out scores, as the verdict saw them: for new rows, and then for gaps."""
    dataset, method, parts = run.dataset, run.study.method, []
    metrics = [
        METRIC_NAMES[metric] + " of log" * (task.log and metric == "mse")
        for task, metric in zip(dataset.tasks, metrics_of(dataset), strict=True)
    ]
    for part in run.parts:
        columns: dict[str, object] = {
            "task": dataset.task_names,
            "rows": part,
            "labels": 0,
            "metric": metrics,
        }
        if (results := run.results(part)) is not None:
            gains = results.gains(method, METHODS[method].unshared or method)
            margins = np.where(np.isfinite(gains.margins), gains.margins, np.nan)
            n_labels = results.counts("test").sum(axis=0) // run.plan(part).n_rounds
            columns |= {"labels": n_labels, "baseline": gains.before}
            columns |= {method: gains.after, "gain": gains.per_task, "margin": margins}
            columns |= dict(zip(("rmse", "r2"), results.errors(method), strict=True))
            if method == "auto" or (method == "mixed" and dataset.layout == "grouped"):
                was_tried = "fsic" in results.methods
                columns["fsic"] = results.gains("fsic", method).after if was_tried else np.nan
            if assessment := run.assessment(part):
                columns |= _for_gaps_and_intervals(assessment, results, run.study.coverage, columns)
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _for_gaps_and_intervals(
    assessment: Assessment, results: Results, coverage: float, for_new_rows: dict[str, Any]
) -> dict[str, object]:
    new, gaps = assessment.coverages(coverage)
    if not assessment.has_gaps.any():
        return {"coverage": new}
    names = assessment.fit.method, "rmse", "r2"
    score, rmse, r2 = (np.where(assessment.has_gaps, for_new_rows[each], np.nan) for each in names)
    gain = np.where(assessment.has_gaps, 0, np.nan)
    if assessment.fit.joint:
        gains, (rmse, r2) = assessment.gap_gains(results.scoring), assessment.gap_errors()
        score, gain = gains.after, gains.per_task
    helpers = ["; ".join(each) for each in assessment.helpers]
    return {
        "coverage": new, "gap_score": score, "gap_gain": gain, "gap_rmse": rmse, "gap_r2": r2,
        "gap_coverage": gaps, "helped_by": helpers,
    }  # fmt: skip


def readable_scores(run: StudyRun) -> dict[str, pd.DataFrame]:
    """The scores under headings for people, by question, without columns that say nothing."""
    table, method = scores(run), run.study.method
    if (results := run.results()) is None or method not in table:
        return {"Predicting new rows": table[["task", "labels"]]}
    unit, start = results.scoring.unit, ["task", *["rows"] * run.study.test_scores]
    r2 = "R² (own units)" if any(task.log for task in run.dataset.tasks) else "R²"

    def readable(prefix: str, score: str) -> dict[str, pd.Series]:
        ranked = (METRIC_NAMES["tau"], METRIC_NAMES["auc"])
        return {
            "RMSE": table[f"{prefix}rmse"],
            r2: table[f"{prefix}r2"],
            **{name: table[score].where(table["metric"] == name) for name in ranked},
            "coverage (%)": (100 * table[f"{prefix}coverage"]).round(),
        }

    new = table[start].assign(**{"labels scored": table["labels"]}, **readable("", method))
    if METHODS[method].unshared:
        new[f"gain from sharing ({unit})"] = table["gain"].round(1) + 0
        new["±"] = table["margin"].round(1)
    found = {"Predicting new rows, from the features alone": new}
    if run.exported.uses_known and "gap_score" in table:
        gaps = table[start].assign(**readable("gap_", "gap_score"))
        gaps[f"gain from other targets ({unit})"] = table["gap_gain"].round(1) + 0
        if (helpers := table["helped_by"].fillna("")).ne("").any():
            gaps["helped by"] = helpers
        found["Filling gaps, from the row's other targets too"] = gaps[table["gap_score"].notna()]
    return {name: each.dropna(axis=1, how="all") for name, each in found.items() if len(each)}


def readable_summary(comparison: Comparison) -> pd.DataFrame:
    """A comparison's summary as text, a row a method, with a blank where there is no figure."""
    summary, unit = comparison.summary(), comparison.results.scoring.unit

    def gains(mean: str, margin: str) -> list[str]:
        intervals = map(Interval, summary[mean], summary[margin])
        return ["" if np.isnan(each.mean) else str(each) for each in intervals]

    titles = [METHODS[name].title for name in summary.index]
    columns = {
        f"Gain over ridge ({unit})": gains("gain_over_ridge", "margin"),
        f"Gain from sharing ({unit})": gains("gain_from_sharing", "sharing_margin"),
        "Its form without sharing": [name and METHODS[name].title for name in summary["unshared"]],
        "Seconds a split": [significant(each, 2) for each in summary["seconds"]],
    }
    return pd.DataFrame(columns, pd.Index(titles, name="Method"))


def _matrix(relations: Relations, view: View) -> pd.DataFrame:
    return _labelled(relations.matrix(view), relations.side, relations.names, relations.names)


def _weights(model: LinearMultiTaskRegressor, experiment: Experiment) -> pd.DataFrame:
    logs = {each.column: getattr(each, "log", None) for each in experiment.encoder.encodings}
    features = [_as_modelled(name, logs.get(name)) for name in experiment.encoder.names]
    tasks = list(map(_as_modelled, experiment.dataset.task_names, experiment.transforms))
    weights = np.vstack([model.intercept_, model.coef_.T])
    return _labelled(weights, "feature", ["(intercept)", *features], tasks)


def _as_modelled(name: str, log: LogTransform | None) -> str:
    return name if log is None else f"log({name} + {log.offset:.12g})"


def _labelled(
    matrix: Floats, corner: str, rows: Sequence[str], columns: Sequence[str]
) -> pd.DataFrame:
    return pd.concat(
        [pd.Series(rows, name=corner), pd.DataFrame(matrix, columns=list(columns))], axis=1
    )


def describe_columns(table: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """A row for each column: its type, its role, its gaps and a glimpse of its values."""
    words = roles.by_column()
    rows = [
        (name, *_type_and_values(column), int(column.isna().sum()), words.get(name, "left out"))
        for name, column in table.items()
    ]
    described = pd.DataFrame(rows, columns=["column", "type", "values", "missing", "role"])
    return described[["column", "role", "type", "missing", "values"]]


@stage
def columns_of(work: Work, dataset: Dataset) -> pd.DataFrame:
    return describe_columns(dataset.table, dataset.roles)


def _type_and_values(column: pd.Series) -> tuple[str, str]:
    if column.count() == 0:
        return "empty", ""
    if is_number(column):
        return "number", f"{column.min():z.10g} to {column.max():z.10g}"
    if is_date(column):
        return "date", f"{column.min()} to {column.max()}".replace(" 00:00:00", "")
    distinct = column.dropna().unique()
    return "text", f"{len(distinct):,} distinct, such as {distinct[0][:30]!r}"


def to_csv(table: pd.DataFrame) -> bytes:
    """Every digit of the numbers, and text that stays text: formulas get an apostrophe."""
    safe = pd.DataFrame(
        {position: _safe(column) for position, (_, column) in enumerate(table.items())}
    )
    header = _safe(pd.Series(table.columns, dtype="str")).tolist()
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    return safe.to_csv(index=False, header=header, lineterminator="\r\n").encode("utf-8-sig")


def _safe(column: pd.Series) -> pd.Series:
    if is_date(column):
        return column
    if not is_number(column):
        text = column.astype("str")
        return text.mask(text.str.contains(_FORMULA), "'" + text)
    # Identifiers are stored as floats, and 1001.0 would no longer match 1001 in a join.
    return (
        as_text(column) if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all() else column
    )
