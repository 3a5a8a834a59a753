"""One HTML file that needs no network: the findings, the figures and the settings."""

from collections.abc import Iterable, Iterator
from html import escape

import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from mtlcore.evaluation.methods import METHODS
from mtlcore.export import tables
from mtlcore.plots.lines import convergence_figure
from mtlcore.plots.observed import CAPTION, observed_figure, panels
from mtlcore.plots.views import Views
from mtlcore.study.covariance import SIDES, Covariances
from mtlcore.study.findings import check_fit, describe_blends, describe_settings
from mtlcore.study.predicting import Predictions
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import study_to_json

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 1100px; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere; }
table { border-collapse: collapse; }
th, td { padding: 0.2rem 0.8rem; border-bottom: 1px solid #ddd; text-align: left; }
pre { white-space: pre-wrap; }
"""
_CONFIG = {"displaylogo": False, "showSendToCloud": False, "typesetMath": False}


def report(run: StudyRun, predictions: Predictions) -> str:
    title = escape(f"mtlcore report: {run.dataset.name}")
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{title}</title>'
        f"<style>{_STYLE}</style><script>{get_plotlyjs()}</script></head>"
        f"<body><h1>{title}</h1>{''.join(_sections(run, predictions))}</body></html>\n"
    )


def _sections(run: StudyRun, predictions: Predictions) -> Iterator[str]:
    fit, results, unshared = run.exported, run.results(), METHODS[run.study.method].unshared
    gains = results.gains(fit.method, unshared) if results and unshared else None
    views = Views(run, fit, gains, "Held-out gain")
    yield _paragraphs([f"{run.dataset.summary}.", *map(str, run.verdicts() + run.cautions())])
    model = [describe_settings(fit, run.procedure.tuned), *describe_blends(fit)]
    yield "<h2>The model</h2>" + _paragraphs(
        [*model, *predictions.notes, *run.without_intervals(predictions)]
    )
    if assessment := run.assessment():
        yield "<h2>Held-out scores</h2>"
        for question, table in tables.readable_scores(run).items():
            yield f"<h3>{escape(question)}</h3>{_table(table)}"
    findings = [each.text for each in check_fit(fit)]
    if covariances := Covariances.of(fit):
        yield "<h2>Covariances</h2>" + _paragraphs([*findings, views.fetr_rows_note()])
        yield from (_figure(views.relations(side)) for side in SIDES)
        yield _figure(views.weights()) + _figure(convergence_figure(covariances.model.history_))
    else:
        yield "<h2>Dependence</h2>" + _paragraphs([*findings, views.fsic_rows_note()])
        yield _figure(views.dependence())
        if fit.refiner is not None:
            yield _figure(convergence_figure(fit.refiner.history_))
    yield "<h2>Clusters</h2>" + _figure(views.embedding()) + _table(tables.clusters(run))
    if assessment:
        yield "<h2>Predicted against observed</h2>" + _paragraphs([CAPTION])
        yield from (_figure(observed_figure(assessment, each)) for each in panels(run.dataset))
    if run.dataset.notes:
        yield "<h2>What was changed in the data</h2>" + _paragraphs(run.dataset.notes)
    settings = escape(study_to_json(run.exported_study()))
    yield f"<details><summary>The study file</summary><pre>{settings}</pre></details>"


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def _figure(figure: go.Figure) -> str:
    height = f"{figure.layout.height}px"
    return figure.to_html(
        config=_CONFIG, include_plotlyjs=False, full_html=False, default_height=height
    )


def _table(table: pd.DataFrame) -> str:
    return table.to_html(index=False, border=0, na_rep="", float_format="{:.4g}".format)
