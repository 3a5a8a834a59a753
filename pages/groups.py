"""How each group differs from the others."""

import streamlit as st

from mtlcore.plots.rankings import effects_figure
from mtlcore.results.tables import to_csv
from mtlcore.study.effects import INTERCEPT, Effects
from mtlcore.ui import text
from mtlcore.ui.components import chart
from mtlcore.ui.current_run import current_run
from mtlcore.ui.downloads import download_button
from mtlcore.ui.export import fit_on_all_labels, is_scored
from mtlcore.ui.page import needs_other_data, sidebar
from mtlcore.ui.widgets import choose_position, control

text.heading("Groups", "Which groups differ from the average, after allowing for the features?")

run = current_run().with_settings(method="mixed", tuned=False)
if not run.dataset.roles.task_column:
    needs_other_data(
        "This data has no groups. If a column of your table names a site or a school, choose the "
        "layout “Rows in groups” on the Data page, and pick that column.",
        "flights",
    )

fit_on_all_labels(run)
targets = Effects.of(run.exported, run.study.coverage)
with sidebar():
    control("coverage")
with st.container(horizontal=True):
    effects = targets[
        choose_position("effects_of", [each.name for each in targets], width=240) or 0
    ]
    terms = [INTERCEPT, *effects.slopes]
    term = terms[choose_position("term", terms, width=240) or 0]

text.notices(effects.describe(term))
chart(
    effects_figure(effects, term),
    "effects",
    "Each group's effect",
    f"{run.dataset.key} {effects.target} {term}",
)
with st.container():
    if is_scored(run, "Cross-validating, to find out how well this model predicts."):
        text.notices(*run.verdicts())
text.caption(
    f"{effects.describe_terms()} A group with few rows has its effect pulled towards 0. Raw means "
    "are not pulled in, and they include differences that the features explain. The model learns "
    "from all known values."
)
table = effects.table()
st.dataframe(
    table[table["term"] == term].drop(columns=["target", "term"]),
    hide_index=True,
    height=min(320, 38 + 35 * len(table)),
)
download_button(
    "effects.csv",
    run.key,
    run,
    lambda own: to_csv(own.effects()),
    "Every group's intercept and slopes, for every outcome.",
)

text.how_to_read(r"""
The mixed model predicts a row $i$ of group $g$ as $f(x_i) + z_i^\top b_g$. The part $f$ is shared.
The effects $b_g$ are an intercept, and slopes where held-out labels support them.

- **An intercept** is how much higher the group lies than the average group, for a row with average
  features. **A slope** is how much more the outcome rises there with one unit of that feature.
- **Groups next to each other in the ranking rarely differ.** Where two intervals overlap widely,
  the data cannot rank those groups.
- **An effect does not show a cause.** It includes every difference between the groups that the
  features do not record.
""")
