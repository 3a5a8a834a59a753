"""Φ before and after refinement, with what refinement gains."""

from functools import partial

import streamlit as st

from mtlcore.base.wording import Finding
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.models.fsic import describe_admm_rho
from mtlcore.models.methods import METHODS
from mtlcore.plots.lines import convergence_figure
from mtlcore.plots.replays import admm_replay_figure
from mtlcore.plots.views import Views
from mtlcore.study.dependence import measured, why_no_labels
from mtlcore.study.recovery import describe_matrix_recovery
from mtlcore.ui import replays, text
from mtlcore.ui.current_run import related_run
from mtlcore.ui.method_page import (
    gain_notices,
    live_views,
    more_controls,
    score_last,
    sliders,
)
from mtlcore.ui.navigation import link_to
from mtlcore.ui.page import end_page, sidebar
from mtlcore.ui.pair_details import measured_pairs, pair_details
from mtlcore.ui.state import visitor
from mtlcore.ui.tuning import tune_button, tuning_map
from mtlcore.ui.why_related import show_curved_pairs
from mtlcore.ui.widgets import controls, page_heading
from mtlcore.ui.zooming import way_back, zoom_hint, zoom_or_choose_pair
from mtlcore.validation.experiment import describe_labels

with sidebar():
    sliders("fsic")
    tune_button("fsic")
    if visitor().values["view"] == "explore":
        controls("change")
    with st.expander("What to show"):
        # A replay shows the solver's own matrices, and a sweep has room for one.
        shown = {"explore": ("measure", "of", "no_sparsity"), "sweep": ("measure",), "replay": ()}
        controls(*shown[visitor().values["view"]], "test")
    more_controls("fsic")

mode = page_heading(
    "Dependence", "See how the outcomes in a table relate, and use that to predict them.", "view"
)

run = related_run()
live = live_views(run, "fsic", hurried=mode == "explore")
views = live.subject
if mode == "replay":
    letters = (
        "S holds each task's own predictions, and F the refined ones. H is a copy of Φ that λ2 "
        "makes sparse, and Y is the price that pulls the two together. Y reaches λ2 wherever H is "
        "above 0, so it is often all one colour."
    )
    replays.replay(views, admm_replay_figure, "step", f"{letters} {replays.UNCHECKED}")
elif mode == "sweep":
    replays.sweep(views, "sweep")
if mode != "explore":
    tuning_map(run, "fsic")
    end_page()


def check(views: Views) -> list[Finding | None]:
    if (true := views.true_fsic()) is None:
        return [*views.fit.warnings()]
    pairs = {f"Φ {when}": (measured(views.fit, when), true) for when in ("before", "after")}
    return [*views.fit.warnings(), describe_matrix_recovery(pairs)]


def refiner(views: Views) -> FSICRefiner:
    assert views.fit.refiner is not None
    return views.fit.refiner


def describe_admm(views: Views) -> str:
    return (
        f"ADMM {refiner(views).report_.describe()} on {len(views.fit.unrefined().sample()):,} "
        f"rows. {describe_admm_rho(views.fit.settings.fsic)}"
    )


fit, bands = views.fit, views.fsic_bands()
with st.container(horizontal=True, vertical_alignment="center", key="front_door"):
    text.notices(views.main_finding())
    with st.container(key="ways_on", gap="small", width="content"):
        link_to("data", "Bring your table", icon=":material/upload:")
        link_to("learn", "Start the lessons", icon=":material/school:")
with st.container(gap="xxsmall"):
    no_labels = views.measured_on == "labels" and why_no_labels(run.dataset)
    text.caption(
        f"{no_labels} These are predictions." if no_labels else views.why_measurements or ""
    )
    way_back("zoom", bands)
    on_click = partial(zoom_or_choose_pair, "zoom", bands)
    live.chart(Views.dependence, "fsic", "Dependence between tasks, and each task's gain", on_click)
gain_notices(live, check)
pair_details(views)
about_phi = (
    "Each outcome is a task with a model of its own, and Φ says how strongly two tasks' "
    "predictions depend on each other. The sliders refine the predictions to strengthen that. "
)
text.caption(
    about_phi * (not views.why_measurements)
    + f"Click a cell to see that pair. {zoom_hint(bands)}{views.skill_note()}",
    describe_labels(fit.experiment),
)
tuning_map(run, "fsic")
st.subheader("How the measurements relate", anchor=False)
with st.container():
    measured_pairs(views, live.revision)
st.subheader("What a correlation misses", anchor=False)
show_curved_pairs(views)

st.subheader("How the solver got there", anchor=False)
live.chart(lambda each: convergence_figure(refiner(each).history_), "admm", "ADMM's history")
live.caption(describe_admm, "admm")
live.follow()
text.caption(" ".join(METHODS["fsic"].describe(fit.model, fit.settings, run.dataset.task_names)))

text.how_to_read(r"""
Each task first gets a model of its own. Their predictions $S$ are then moved to the $F$ that
minimises

$$
\frac{\lVert F - S\rVert^2}{N}
+ \frac{-\lambda_1 \lVert\Phi(F)\rVert^2 + \lambda_2 \lVert\Phi(F)\rVert_1}{T - 1}
$$

- **The mark on the colour bar** is λ2 / (2 λ1). Pairs above it are pulled together, and pairs
  below it are pushed apart.
- **A brighter Φ after is no evidence.** The objective asks for it. Only the held-out gain says
  whether it was a good idea, and **Check the gain** says whether other splits agree.
- **A dark cell is no proof of independence.** The paper's paired locations miss many curved
  relationships. Try the grid at width 0.5.
- **Predictions can depend on each other when the labels do not,** since all are made from the
  same features. And labels can when predictions do not: that is the part **left within a row**,
  which lets one measurement fill a gap in another.
""")

score_last(views)
