"""Φ before and after refinement, with what refinement gains."""

from functools import partial

import streamlit as st

from mtlcore.plots import convergence_figure
from mtlcore.study import findings
from mtlcore.study.dependence import disagreements, measured
from mtlcore.ui import actions, text
from mtlcore.ui.components import chart
from mtlcore.ui.details import choose_pair, measured_pairs, pair_details
from mtlcore.ui.frame import current_views, end_page, related_run, revision, sidebar
from mtlcore.ui.widgets import controls, more_controls, page_heading, sliders

with sidebar():
    sliders("fsic")
    tuning = actions.tune_button("fsic")
    with st.expander("What to show"):
        controls("measure", "of", "no_sparsity", "test")
    more_controls("fsic")

mode = page_heading(
    "How predictions from the features depend on each other (Φ), before and after refinement.",
    "view",
)

run = related_run()
views = current_views(run, "fsic")
if mode != "explore":
    actions.watch(views, mode)
    actions.gain_map(run, "fsic", tuning)
    end_page()

fit, zoom, on_click = views.fit, revision(views), partial(choose_pair, views.fsic_rows())
chart(views.dependence(), "fsic", "Dependence between tasks, and each task's gain", zoom, on_click)
recovery = None
if (true := views.true_fsic()) is not None:
    recovery = findings.describe_matrix_recovery(
        {"Φ before": (measured(fit, "before"), true), "Φ after": (measured(fit, "after"), true)}
    )
actions.gain_notices(views, *findings.check_fit(fit), recovery)
pair_details(views)
text.caption(
    f"Click a cell to see that pair. {views.fsic_rows_note()}{views.skill_note()}"
    + findings.describe_labels(fit.experiment)
)
actions.gain_map(run, "fsic", tuning)
st.subheader("How the measurements relate", anchor=False)
measurements = st.container()
found = disagreements(fit.unrefined(), "labels" if views.of_labels else "before")
text.caption(findings.describe_disagreements(found, run.dataset.task_names))

assert fit.refiner is not None
chart(convergence_figure(fit.refiner.history_), "admm", "ADMM's history", zoom)
text.caption(
    f"ADMM {fit.refiner.report_.describe()} on {len(fit.unrefined().sample()):,} rows. Its ρ "
    "changes this path and, unless it is held fixed, hardly the answer."
)
text.caption(findings.describe_learners(fit))

with st.expander("How to read this page"):
    st.markdown(
        r"""
Each task first gets a model of its own. Their predictions $S$ are then moved to the $F$ that
minimises

$$\frac{\lVert F - S\rVert^2}{N}
+ \frac{-\lambda_1 \lVert\Phi(F)\rVert^2 + \lambda_2 \lVert\Phi(F)\rVert_1}{T - 1}$$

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

# Last, since the joint model takes some seconds. No slider changes it.
with measurements:
    measured_pairs(views)
