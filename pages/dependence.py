"""Φ before and after refinement, with what refinement gains."""

from functools import partial

import streamlit as st

from mtlcore.base.wording import Finding
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.plots import convergence_figure
from mtlcore.plots.views import Views
from mtlcore.study import findings
from mtlcore.study.dependence import disagreements, measured, why_no_labels
from mtlcore.study.findings import check_fit
from mtlcore.ui import fit_jobs, text
from mtlcore.ui.details import choose_pair, measured_pairs, pair_details
from mtlcore.ui.live import live_views
from mtlcore.ui.page import current_views, end_page, related_run, revision, sidebar
from mtlcore.ui.replays import watch
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import controls, more_controls, page_heading, sliders

with sidebar():
    sliders("fsic")
    fit_jobs.tune_button("fsic")
    with st.expander("What to show"):
        # A replay shows the solver's own matrices, and a sweep has room for one.
        shown = {"explore": ("measure", "of", "no_sparsity"), "sweep": ("measure",), "replay": ()}
        controls(*shown[visitor().values["view"]], "test")
    more_controls("fsic")

mode = page_heading(
    "Dependence",
    "Each task, a thing to predict, has a model of its own. Φ is FSIC, a measure of how their "
    "predictions depend on each other. ADMM, a solver, refines them to strengthen it.",
    "view",
)

run = related_run()
views = current_views(run, "fsic", hurried=mode == "explore")
if mode != "explore":
    watch(views, mode)
    fit_jobs.gain_map(run, "fsic")
    end_page()


def check(views: Views) -> list[Finding | None]:
    if (true := views.true_fsic()) is None:
        return [*check_fit(views.fit)]
    pairs = {f"Φ {when}": (measured(views.fit, when), true) for when in ("before", "after")}
    return [*check_fit(views.fit), findings.describe_matrix_recovery(pairs)]


def refiner(views: Views) -> FSICRefiner:
    assert views.fit.refiner is not None
    return views.fit.refiner


def describe_admm(views: Views) -> str:
    return (
        f"ADMM {refiner(views).report_.describe()} on {len(views.fit.unrefined().sample()):,} "
        f"rows. {findings.describe_admm_rho(views.fit.settings.fsic)}"
    )


fit, zoom, on_click = views.fit, revision(views), partial(choose_pair, views.fsic_rows())
no_labels = visitor().values["of"] == "labels" and why_no_labels(run.dataset)
text.caption(views.fsic_rows_note() + (f"{no_labels} These are predictions." if no_labels else ""))
live = live_views(views)
live.chart(
    Views.dependence, "fsic", "Dependence between tasks, and each task's gain", zoom, on_click
)
fit_jobs.gain_notices(live, check)
pair_details(views)
text.caption(
    f"Click a cell to see that pair. {views.skill_note()}"
    + findings.describe_labels(fit.experiment)
)
fit_jobs.gain_map(run, "fsic")
st.subheader("How the measurements relate", anchor=False)
with st.container():
    measured_pairs(views)
found = disagreements(fit.unrefined(), "labels" if views.of_labels else "before")
text.caption(findings.describe_disagreements(found, run.dataset.task_names))

live.chart(lambda each: convergence_figure(refiner(each).history_), "admm", "ADMM's history", zoom)
live.caption(describe_admm, "admm")
live.follow()
text.caption(findings.describe_learners(fit))

with st.expander("How to read this page"):
    st.markdown(
        r"""
Each task first gets a model of its own. Their predictions $S$ are then moved to the $F$ that
minimises

$$
\frac{\lVert F - S\rVert^2}{N}
+ \frac{-\lambda_1 \lVert\Phi(F)\rVert^2 + \lambda_2 \lVert\Phi(F)\rVert_1}{T - 1}
$$

- **The mark on the colour bar** is λ2 / (2 λ1). Pairs above it are pulled together, and pairs
  below it are pushed apart.
- **A brighter Φ after is no evidence.** The objective asks for it. Only the held-out gain says
  whether it was a good idea, and **Does it hold?** whether other draws of the labels agree.
- **A dark cell is no proof of independence.** The paper's paired locations miss many curved
  relationships. Try the grid at width 0.5.
- **Predictions can depend on each other when the labels do not,** since all are made from the
  same features. And labels can when predictions do not: that is the part **left within a row**,
  which lets one measurement fill a gap in another.
"""
    )

fit_jobs.score_last(views)
