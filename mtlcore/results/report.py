"""One HTML file that needs no network: the findings, the figures and the settings.

It says nothing of single rows. Every sentence goes through `Privacy.redact`, and every picture of
rows or groups through `blurred`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from html import escape

import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from mtlcore.base.errors import MOST_TASKS, quote_names
from mtlcore.base.wording import Finding, significant
from mtlcore.io.table import Found
from mtlcore.models.methods import METHODS
from mtlcore.plots.lines import convergence_figure
from mtlcore.plots.rankings import effects_figure, priorities_figure, redundancy_figure
from mtlcore.plots.scatter import CAPTION, observed_figure, panels
from mtlcore.plots.views import ABOUT_PHI, Views
from mtlcore.results import tables
from mtlcore.results.privacy import Privacy, blurred, unnamed
from mtlcore.study import relations
from mtlcore.study.dependence import SIDES, Covariances
from mtlcore.study.effects import Effects
from mtlcore.study.findings import check_fit, describe_blends, describe_settings
from mtlcore.study.predictions import Predictions
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import study_to_json

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 1100px; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere; }
table { border-collapse: collapse; }
th, td { padding: 0.2rem 0.8rem; border-bottom: 1px solid #ddd; text-align: left; }
.warning { background: #fff4d6; border-left: 4px solid #c98a00; padding: 0.4rem 0.8rem; }
pre { white-space: pre-wrap; }
"""
_CONFIG = {"displaylogo": False, "showSendToCloud": False, "typesetMath": False}
_MOST_TARGETS = 30
_NO_ROWS = (
    "It holds no row numbers, and no values of the columns that identify rows. Its points are "
    "shuffled, and only as precise as their pictures."
)


def report(run: StudyRun, predictions: Predictions) -> str:
    title, body = escape(f"mtlcore report: {run.dataset.name}"), _Report(run).sections(predictions)
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{title}</title>'
        f"<style>{_STYLE}</style><script>{get_plotlyjs()}</script></head>"
        f"<body><h1>{title}</h1>{''.join(body)}</body></html>\n"
    )


class _Report:
    def __init__(self, run: StudyRun) -> None:
        self.run, self.privacy = run, Privacy(run.whole_dataset)
        self.hides_groups = run.dataset.roles.task_column in self.privacy.individuals
        self.hides_tasks = self.hides_groups and run.dataset.layout == "grouped"

    def sections(self, predictions: Predictions) -> Iterator[str]:
        run, fit = self.run, self.run.exported
        warnings = [run.difference or "", *predictions.notes, *run.without_intervals(predictions)]
        findings = [*run.verdicts(), *run.cautions(), *check_fit(fit, matrices=False)]
        yield self._paragraphs(f"{run.dataset.summary}.")
        yield self._notices([*findings, *(Finding(each, "warning") for each in warnings if each)])
        yield from self._model()
        if assessment := run.assessment():
            yield from self._scores()
        if not self.hides_tasks:
            yield from self._relations()
        if not relations.why_no_pairs(run.dataset):
            yield from self._measuring()
        if assessment:
            yield "<h2>Predicted against observed</h2>" + self._paragraphs(CAPTION)
            # Tasks that are different quantities have a panel each, under their names.
            is_named = self.hides_tasks and not run.dataset.is_one_quantity
            for figure in (observed_figure(assessment, each) for each in panels(run.dataset)):
                yield _figure(blurred(figure.update_annotations(text="") if is_named else figure))
        if run.dataset.notes:
            yield "<h2>What was changed in the data</h2>" + self._paragraphs(*run.dataset.notes)
        named = f"It may name the values of {quote_names(self.privacy.named, most=50)}."
        yield "<h2>What this report holds</h2>"
        yield self._paragraphs(_NO_ROWS, named * bool(self.privacy.named)) + self._settings()

    def _model(self) -> Iterator[str]:
        run, fit = self.run, self.run.exported
        yield "<h2>The model</h2>"
        if self.hides_tasks:
            yield self._paragraphs(
                f"{METHODS[fit.method].title}. The values of {run.dataset.roles.task_column!r} may "
                "identify individuals, so the results for each are in the CSV files, and not here."
            )
        else:
            yield self._paragraphs(
                describe_settings(fit, run.procedure.tuned), *describe_blends(fit)
            )
            yield _table(fit.explanation.table) if fit.explanation else ""
        for effects in Effects.of(fit, run.study.coverage)[:_MOST_TARGETS]:
            figure = blurred(effects_figure(effects), "y")
            yield f"<h2>The groups' effects on {escape(effects.name)}</h2>"
            yield self._paragraphs(
                effects.describe().text, effects.describe_terms() * self.hides_tasks
            )
            yield _figure(unnamed(figure) if self.hides_groups else figure)

    def _scores(self) -> Iterator[str]:
        yield "<h2>Held-out scores</h2>"
        for question, table in tables.readable_scores(self.run).items():
            if self.hides_tasks:
                table = table.drop(columns=["coverage (%)", "±"], errors="ignore")
                table = table.assign(task="median of the groups")
                labels = [name for name in ("task", "rows") if name in table]
                table = table.groupby(labels, as_index=False).median(numeric_only=True)
            yield f"<h3>{escape(question)}</h3>{_table(table)}"

    def _relations(self) -> Iterator[str]:
        whole, run = self.run, self.run.for_pairs
        unshared = METHODS[whole.study.method].unshared
        fit, results = run.exported, run.results() if run is whole else None
        gains = results.gains(fit.method, unshared) if results and unshared else None
        views = Views(run, fit, gains, "Held-out gain")
        stated = check_fit(whole.exported, matrices=False)
        findings = self._notices(each for each in check_fit(fit) if each not in stated)
        if covariances := Covariances.of(fit):
            yield "<h2>Covariances</h2>" + findings
            yield self._paragraphs(whole.pairs_note or "", views.fetr_rows_note())
            if self.privacy.individuals:  # Each would be a feature, under its name.
                yield _figure(views.relations("task"))
                yield self._paragraphs(
                    "The features' pictures are left out, because the values of "
                    f"{quote_names(sorted(self.privacy.individuals))} may identify individuals."
                )
            else:
                yield from (_figure(views.relations(side)) for side in SIDES)
                yield _figure(views.weights())
            yield _figure(convergence_figure(covariances.model.history_))
        else:
            yield "<h2>Dependence</h2>" + findings
            yield self._paragraphs(ABOUT_PHI, whole.pairs_note or "", views.fsic_rows_note())
            yield _figure(views.dependence())
            if fit.refiner is not None:
                yield _figure(convergence_figure(fit.refiner.history_))
        if not relations.why_no_pairs(run.dataset):
            yield "<h2>How the measurements relate</h2>"
            yield self._paragraphs(views.pairs.describe_strongest())
            yield _figure(views.pair_matrices()) + self._paragraphs(views.pairs_note())
        stability = run.stability()
        yield "<h2>Clusters</h2>" + self._paragraphs(stability.describe().text)
        yield _figure(views.embedding(reliable=stability.reliable_tasks))
        yield _table(stability.table(run.dataset.task_names))

    def _measuring(self) -> Iterator[str]:
        redundancy, priorities = self.run.redundancy(), self.run.priorities()
        yield "<h2>What could we stop measuring?</h2>"
        yield self._paragraphs(redundancy.describe().text)
        yield _figure(redundancy_figure(redundancy)) + _table(redundancy.table)
        if priorities.n_blanks:
            yield "<h2>What should we measure next?</h2>"
            yield self._paragraphs(priorities.describe().text)
        if len(priorities.table):
            yield _figure(priorities_figure(priorities))
            yield self._paragraphs("The cells are listed in the export's CSV files.")

    def _settings(self) -> str:
        study = self.run.exported_study()
        # What the file showed of itself includes its value labels, which may be people's names.
        data = replace(study.data, origin=replace(study.data.origin, found=Found()))
        settings = escape(study_to_json(replace(study, data=data)))
        return f"<details><summary>The settings</summary><pre>{settings}</pre></details>"

    def _notices(self, findings: Iterable[Finding]) -> str:
        redact = self.privacy.redact
        return "".join(f'<p class="{f.tone}">{escape(redact(f.text))}</p>' for f in findings)

    def _paragraphs(self, *texts: str) -> str:
        return "".join(f"<p>{escape(self.privacy.redact(text))}</p>" for text in texts if text)


def _figure(figure: go.Figure) -> str:
    height = f"{figure.layout.height}px"
    return figure.to_html(
        config=_CONFIG, include_plotlyjs=False, full_html=False, default_height=height
    )


def _table(table: pd.DataFrame) -> str:
    # pandas applies na_rep to NaN only, and would write out None and <NA>.
    shown = table.head(MOST_TASKS).astype(object)
    html = shown.mask(shown.isna(), "").to_html(
        index=False, border=0, float_format=partial(significant, digits=4)
    )
    note = f"These are the first {MOST_TASKS} of {len(table):,} rows. The CSV file has them all."
    return html + f"<p>{note}</p>" * (len(table) > MOST_TASKS)
