"""One HTML file that needs no network: the findings, the figures and the settings.

It gets mailed, so it says nothing of single rows. Results give it only the blocks that name nothing
hidden, and the template passes every sentence through `Privacy.redact`.
"""

from dataclasses import replace

import pandas as pd
import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from mtlcore.base.errors import quote_names
from mtlcore.base.limits import MOST_TASKS
from mtlcore.base.wording import significant
from mtlcore.io.table import Found
from mtlcore.results.privacy import Privacy
from mtlcore.results.registry import results_of
from mtlcore.results.result import Export
from mtlcore.study.predictions import Predictions
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import study_to_json

_CONFIG = {"displaylogo": False, "showSendToCloud": False, "typesetMath": False}


def report(run: StudyRun, predictions: Predictions) -> str:
    privacy, study = Privacy(run.whole_dataset), run.exported_study()
    results = results_of(Export(run, predictions, hidden=privacy.hidden)).values()
    # What the file showed of itself includes its value labels, which may be people's names.
    data = replace(study.data, origin=replace(study.data.origin, found=Found()))
    templates = Environment(
        loader=PackageLoader("mtlcore.results"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"redact": privacy.redact, "cell": cell, "plot": _plot}
    return templates.get_template("report.html").render(
        dataset=run.dataset,
        sections=[(each.title, list(each.drawn())) for each in results],
        left_out=[each.title for each in results if each.title and each.hides(each.names)],
        named=quote_names(privacy.named, most=50),
        individuals=quote_names(sorted(privacy.individuals), most=50),
        settings=study_to_json(replace(study, data=data)),
        most_rows=MOST_TASKS,
        plotly=get_plotlyjs(),
    )


def cell(value: object) -> str:
    if pd.isna(value):
        return ""
    return significant(value, 4) if isinstance(value, float) else str(value)


def _plot(figure: go.Figure) -> str:
    height = f"{figure.layout.height or 450}px"
    return figure.to_html(
        config=_CONFIG, include_plotlyjs=False, full_html=False, default_height=height
    )
