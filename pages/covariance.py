"""FETR's task and feature matrices, its weights, and what it gains."""

from functools import partial

import streamlit as st

from mtlcore.models.covariances import SIDES
from mtlcore.models.fetr import describe_solver, describe_zero_rho
from mtlcore.plots.replays import fetr_replay_figure
from mtlcore.plots.views import Views
from mtlcore.study.recovery import describe_matrix_recovery
from mtlcore.ui import replays, text
from mtlcore.ui.components import chart
from mtlcore.ui.current_run import related_run
from mtlcore.ui.fallbacks import with_suitable_fetr
from mtlcore.ui.method_page import (
    await_network,
    gain_notices,
    live_views,
    more_controls,
    sliders,
)
from mtlcore.ui.page import end_page, sidebar
from mtlcore.ui.state import visitor
from mtlcore.ui.tuning import tune_button, tuning_map
from mtlcore.ui.widgets import control, page_heading
from mtlcore.ui.zooming import way_back, zoom_hint, zoom_in
from mtlcore.validation.experiment import describe_labels

is_linear = visitor().values["model"] == "linear"
with sidebar():
    sliders("fetr")
    below_sliders = st.container(key="absolute_values")
    if is_linear:
        tune_button("fetr")
    view = control("matrix")
    more_controls("fetr")
    control("test")

mode = page_heading(
    "Covariance",
    "Which tasks use the features in the same way, and which features are used together? FETR "
    "learns both while it fits a model for each task. Red means alike, and blue means opposite.",
    "fetr_view",
)

run = with_suitable_fetr(related_run())
if not is_linear and mode != "explore":
    st.info("These views follow the linear model. Under More settings, set Model to Linear.")
    end_page()
await_network(run)
live = live_views(run, "fetr")
views = live.subject
with below_sliders:
    live.caption(Views.absolute_values, "absolute")
# At ρ = 0 the page has said so already.
about_zero_rho = describe_zero_rho(run.dataset) if run.study.fetr.rho else ""
if mode == "replay":
    letters = (
        "X holds the features, Y the labels and W the weights. Σ₁ and Σ₂ are the inverses of the "
        "feature and the task covariance, with their eigenvalues between l and u. In the fast "
        "solver, P₁ or P₂ stands in for the two together."
    )
    replays.replay(views, fetr_replay_figure, "fetr_step", letters)
elif mode == "sweep":
    replays.sweep(views, "fetr_sweep")
elif mode == "race":
    replays.race(run)
if mode != "explore":
    tuning_map(run, "fetr", about_zero_rho)
    end_page()

text.caption(views.rows_note())
for side, column in zip(SIDES, st.columns([3, 2]), strict=True):
    with column, st.container(gap="xxsmall"):
        draw, bands = partial(Views.relations, side=side, view=view), views.fetr_bands(side)
        way_back(f"{side}_zoom", bands, side)
        on_click = partial(zoom_in, f"{side}_zoom", bands)
        live.chart(draw, f"{side}_matrix", f"The {side} matrix", on_click)
gain_notices(live, lambda each: each.fit.warnings())
text.caption(zoom_hint(*map(views.fetr_bands, SIDES)), describe_labels(views.fit.experiment))
with st.container():
    truths = {side: true for side in SIDES if (true := views.true_correlation(side)) is not None}
    for side, column in zip(truths, st.columns([3, 2]) if truths else (), strict=True):
        with column:
            figure = views.true_relations(side, truths[side])
            chart(figure, f"true_{side}", f"The true {side} correlation", live.revision)
    learned = {
        f"{side}s": (views.covariances.relations(side).matrix("correlation"), truths[side])
        for side in truths
    }
    text.notices(describe_matrix_recovery(learned))
if is_linear:
    tuning_map(run, "fetr", about_zero_rho)

on_click = partial(zoom_in, "feature_zoom", views.fetr_bands("feature"))
live.chart(Views.weights, "weights", "The weights of each feature in each task", on_click)
left, right = st.columns([2, 3])
with left:
    live.chart(Views.bounds, "bounds", "The precisions' eigenvalues between their bounds")
with right:
    live.chart(Views.fetr_history, "fetr_history", "FETR's history")
live.caption(lambda each: describe_solver(each.covariances.model), "solver")
live.follow()

text.how_to_read(r"""
FETR minimises, with every eigenvalue of the precisions $\Sigma_1$ (features) and $\Sigma_2$
(tasks) between $l$ and $u$,

$$
\lVert Y - XW\rVert^2 + \eta\lVert W\rVert^2
+ \rho\,\mathrm{tr}(\Sigma_1 W \Sigma_2 W^\top) - \rho\,(m\log|\Sigma_1| + d\log|\Sigma_2|)
$$

- **The matrices describe the weights, not the data.** Two features correlate here when tasks
  tend to use them together.
- **An eigenvalue at $u$ is a direction that FETR has given up** and shrinks hardest. The few
  below it are what the tasks share.
- **Only the held-out gain is evidence** that the structure is real. **Check the gain** repeats the
  fit on other splits.
- **The first gain, and each task's bar, is what sharing adds at this η.** Its baseline has the same
  η, with ρ = 0 and, for groups, no pooled model. A poor η makes that baseline easy to beat.
- **Compare settings by the second gain,** whose baseline no slider changes. **Tune** and **Sweep**
  draw that one.
""")
