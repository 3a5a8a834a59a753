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

text.heading(
    "Groups", "How each group differs from the average one, once the features are allowed for."
)

run = current_run().with_settings(method="mixed", tuned=False)
if not run.dataset.roles.task_column:
    needs_other_data(
        "This data has no groups. On the Data page, choose a task column, such as a site.",
        "flights",
    )

fit_on_all_labels(run)
targets = Effects.of(run.exported, run.study.coverage)
with sidebar():
    effects = targets[choose_position("effects_of", [each.name for each in targets]) or 0]
    terms = [INTERCEPT, *effects.slopes]
    term = terms[choose_position("term", terms) or 0]
    control("coverage")

text.notices(effects.describe(term))
chart(
    effects_figure(effects, term),
    "effects",
    "Each group's effect",
    f"{run.dataset.key} {effects.target} {term}",
)
with st.container():
    if is_scored(run, "Cross-validating, to say how well this model predicts."):
        text.notices(*run.verdicts())
text.caption(
    f"{effects.describe_terms()} An effect is pulled towards 0, the more the fewer labels its "
    "group has. A raw mean is not, and also holds what the group's features explain. The model is "
    "fitted on all labels."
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
    "Every group's effects, in every target and term.",
)

text.how_to_read(r"""
The mixed model predicts a row $i$ of group $g$ as $f(x_i) + z_i^\top b_g$. The part $f$ is shared.
The effects $b_g$ are an intercept, and slopes where held-out labels support them.

- **An intercept** is how much higher the group lies than the average group, for a row with average
  features. **A slope** is how much more the target rises there with one unit of that feature.
- **Neighbours in the order rarely differ.** Where two intervals overlap widely, the data cannot
  rank those groups.
- **An effect is no cause.** It also holds whatever sets the group apart that no feature records.
""")
