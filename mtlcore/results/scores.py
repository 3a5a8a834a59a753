"""How well held-out labels were predicted: each task's scores, and predicted against observed."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mtlcore.models.methods import METHODS
from mtlcore.plots.scatter import CAPTION, observed_figure, panels
from mtlcore.results.privacy import blurred
from mtlcore.results.result import Block, File, Gallery, Result, Table
from mtlcore.study.assessment import Assessment
from mtlcore.study.run import StudyRun
from mtlcore.study.trials import Results
from mtlcore.validation.gains import METRIC_NAMES, metric_names


class Scores(Result):
    title = "Held-out scores"
    needs, names = "scores", "nobody"

    def applies(self) -> bool:
        return len(self.dataset.labels) > 0

    def blocks(self) -> Iterator[Block]:
        yield "Each task is scored on held-out labels, with RMSE in its own units."
        for question, table in readable_scores(self.run).items():
            if self.hides("tasks"):
                yield Table(_medians(table), question)
            else:
                yield Table(table, question, "tasks")

    def files(self) -> dict[str, File]:
        about = "Each task's held-out error, gain and coverage, for new rows and for gaps."
        return {"scores.csv": File.csv(partial(scores, self.run), about)}


def _medians(table: pd.DataFrame) -> pd.DataFrame:
    table = table.drop(columns=["coverage (%)", "±"], errors="ignore")
    table = table.assign(task="median of the groups")
    labels = [name for name in ("task", "rows") if name in table]
    return table.groupby(labels, as_index=False).median(numeric_only=True)


def scores(run: StudyRun) -> pd.DataFrame:
    """Each task's held-out scores, as the verdict saw them: for new rows, and then for gaps."""
    dataset, method, parts = run.dataset, run.study.method, []
    metrics = metric_names(dataset)
    for part in run.study.parts:
        columns: dict[str, Any] = {
            "task": dataset.task_names,
            "rows": part,
            "labels": 0,
            "metric": metrics,
        }
        if (results := run.results(part)) is not None:
            gains = results.gains(method, METHODS[method].unshared or method)
            margins = np.where(np.isfinite(gains.margins), gains.margins, np.nan)
            n_labels = results.counts("test").sum(axis=0) // run.protocol(part).n_rounds
            columns |= {"labels": n_labels, "baseline": gains.before}
            columns |= {method: gains.after, "gain": gains.per_task, "margin": margins}
            columns |= dict(zip(("rmse", "r2"), results.errors(method), strict=True))
            if assessment := run.assessment(part):
                # On a log scale, the predictions are the means that the medians lead to.
                is_warped = np.array([bool(task.scale) for task in dataset.tasks])
                is_warped |= results.protocol.has_periods(dataset)
                for name, of_means in zip(("rmse", "r2"), assessment.own_errors(), strict=True):
                    columns[name] = np.where(is_warped, of_means, columns[name])
                columns |= _for_gaps_and_intervals(assessment, results, run.study.coverage, columns)
                columns |= {"question": assessment.question} if dataset.links else {}
            if part == "validation" and (known := run.assessment("known")):
                found = *known.own_errors(), known.coverages(run.study.coverage)[0]
                prefix = _prefix_for_known(run)
                columns |= {
                    prefix + n: each
                    for n, each in zip(("rmse", "r2", "coverage"), found, strict=True)
                }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _prefix_for_known(run: StudyRun) -> str:
    return "later_" if run.dataset.roles.time else "known_"


def _for_gaps_and_intervals(
    assessment: Assessment, results: Results, coverage: float, for_new_rows: dict[str, Any]
) -> dict[str, object]:
    new, gaps = assessment.coverages(coverage)
    if not assessment.has_gaps.any():
        return {"coverage": new}
    names = assessment.fit.method, "rmse", "r2"
    score, rmse, r2 = (np.where(assessment.has_gaps, for_new_rows[each], np.nan) for each in names)
    gain = np.where(assessment.has_gaps, 0, np.nan)
    if assessment.uses_row:
        gains = assessment.gap_gains(results.scoring)
        rmse, r2 = np.where(assessment.has_gaps, assessment.own_errors(of_gaps=True), np.nan)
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
    r2 = "R² (own units)" if any(task.scale for task in run.dataset.tasks) else "R²"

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
    question, is_linked = results.protocol.question(run.dataset), bool(run.exported.links)
    source = ", from the features alone" * (not is_linked or "new subject" in question)
    found = {f"Predicting {question}{source}": new}
    if known := run.assessment("known"):
        prefix, own = _prefix_for_known(run), table[table["rows"] == "validation"]
        found[f"Predicting {known.question}, from the subject's other rows too"] = pd.DataFrame({
            "task": own["task"], "RMSE": own[f"{prefix}rmse"], r2: own[f"{prefix}r2"],
            "coverage (%)": (100 * own[f"{prefix}coverage"]).round(),
        })  # fmt: skip
    if "gap_score" in table and (assessment := run.assessment()) and assessment.uses_row:
        gaps = table[start].assign(**readable("gap_", "gap_score"))
        source = "other measurements" if is_linked else "other targets"
        gaps[f"gain from {source} ({unit})"] = table["gap_gain"].round(1) + 0
        if (helpers := table["helped_by"].fillna("")).ne("").any():
            gaps["helped by"] = helpers
        source = "the measurements around them" if is_linked else "the row's other targets too"
        found[f"Filling gaps, from {source}"] = gaps[table["gap_score"].notna()]
    return {name: each.dropna(axis=1, how="all") for name, each in found.items() if len(each)}


class Observed(Result):
    title = "Predicted against observed"
    needs, names = "scores", "nobody"

    def blocks(self) -> Iterator[Gallery]:
        if assessment := self.run.assessment():
            drawers = {
                f"{tasks.start + 1} to {tasks.stop}": partial(self._draw, assessment, tasks)
                for tasks in panels(self.dataset)
            }
            yield Gallery("Tasks to draw, in the order of the scores", drawers, CAPTION)

    def _draw(self, assessment: Assessment, tasks: range) -> go.Figure:
        figure = observed_figure(assessment, tasks)
        # Tasks that are different quantities have a panel each, under their names.
        if self.hides("tasks") and not self.dataset.is_one_quantity:
            figure.update_annotations(text="")
        return blurred(figure) if self.hides("rows") else figure
