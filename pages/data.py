"""Choosing, generating and uploading data."""

import pandas as pd
import streamlit as st

from mtlcore.base.answers import BLANK
from mtlcore.base.wording import warning
from mtlcore.data.samples import PUBLIC, SAMPLES, is_local
from mtlcore.results.tables import columns_of
from mtlcore.study.settings import GENERATED, UPLOAD
from mtlcore.ui import text
from mtlcore.ui.controls import GENERATOR, SPLITTING
from mtlcore.ui.current_run import current_run
from mtlcore.ui.export import saved_model_form
from mtlcore.ui.page import sidebar
from mtlcore.ui.state import visitor
from mtlcore.ui.study_upload import study_form
from mtlcore.ui.table_upload import upload_form
from mtlcore.ui.widgets import control, controls
from mtlcore.validation.experiment import describe_labels
from mtlcore.validation.gains import metric_names

guest = visitor()


def use_button(name: str) -> None:
    in_use = guest.values["data"] == name
    st.button(
        "In use" if in_use else "Use this data",
        key=f"use_{name}",
        help="Every page then shows this data set.",
        disabled=in_use,
        on_click=lambda: guest.set("data", name),
    )


with sidebar():
    controls(*SPLITTING)

text.heading(
    "Data",
    "Pick a sample, generate tasks whose structure is known, or bring a table of your own. A task "
    "is a thing to predict, and a label is a known value of it.",
)

tab_names = {GENERATED: "Generator", UPLOAD: "Upload"}
first_tab = st.session_state.setdefault("first_tab", tab_names.get(guest.values["data"], "Gallery"))
gallery, generator, upload, study, model = st.tabs(
    ["Gallery", "Generator", "Upload", "Study file", "Saved model"], default=first_tab
)
with gallery:
    for (name, sample), card in zip(SAMPLES.items(), st.columns(3, border=True), strict=True):
        with card:
            st.markdown(f"**{sample.title}**\n\n{sample.description}")
            st.caption(sample.credit)
            use_button(name)
    with st.expander("The papers' data sets"):
        for name, public in PUBLIC.items():
            with st.container(horizontal=True, vertical_alignment="center"):
                download = "" if is_local(name) else " Downloads once, when you choose it."
                st.markdown(
                    f"**{public.title}.** {public.description} :gray[{public.credit}{download}]",
                    width="stretch",
                )
                use_button(name)
with generator:
    for start in range(0, len(GENERATOR), 3):
        for spec, column in zip(
            GENERATOR[start : start + 3], st.columns(3, gap="medium"), strict=True
        ):
            with column:
                control(spec.key)
    use_button(GENERATED)
with upload:
    upload_form()
with study:
    study_form()
with model:
    saved_model_form()

st.subheader("The data in use", anchor=False)
run = current_run()
dataset, experiment = run.dataset, run.experiment()
text.caption(f"{dataset.name}: {dataset.summary}. {describe_labels(experiment)}")
# Doubts come first.
text.notices(
    *(warning(note) for note in dataset.caveats),
    *(note for note in dataset.notes if note not in dataset.caveats),
)
blanks = {name: dataset.table[name].isna() for name in dataset.roles.targets if name}
n_gaps = sum(
    (is_blank & ~dataset.does_not_apply(name)).sum()
    for name, is_blank in blanks.items()
    if BLANK not in dataset.kinds[name].words  # A tick's blank is an answer.
)
if dataset.task_set.are_targets and n_gaps:
    st.caption(f"Blank cells in the targets: {n_gaps:,}. The Export page fills them.")

left, right = st.columns([3, 2])
left.dataframe(columns_of(run.work, dataset), hide_index=True, height=320)
counts = {
    "task": dataset.task_names,
    "labels": dataset.labels.counts,
    "training": experiment.train.counts,
    "scored by": metric_names(dataset),
}
right.dataframe(pd.DataFrame(counts), hide_index=True, height=320)
st.caption("The first rows, as they were read.")
st.dataframe(dataset.table.iloc[:100, :200], hide_index=True, height=320)
