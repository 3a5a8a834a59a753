"""The study that a page shows: the visitor's settings on the data in use."""

from dataclasses import replace

import streamlit as st

from mtlcore.base.errors import DataError
from mtlcore.base.stages import StageCache, Work, stage
from mtlcore.data.building import with_one_target
from mtlcore.data.dataset import Dataset
from mtlcore.plots.views import Views
from mtlcore.study.opening import open_study
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import UPLOAD, Study
from mtlcore.ui import text
from mtlcore.ui.state import visitor
from mtlcore.ui.visits import KEPT_MINUTES
from mtlcore.ui.widgets import choose_position, position

# Work on bundled and generated data is the same for everyone, so visitors share it.
SHARED_CACHE = StageCache(megabytes=256)


def current_work(*, shared: bool) -> Work:
    work = replace(visitor().work, progress=st.session_state["progress_bar"])
    return replace(work, cache=SHARED_CACHE) if shared else work


def current_run() -> StudyRun:
    """The data with all its targets. Chosen groups hold only where groups are related."""
    run = _with_all_tasks(visitor().study)
    if position("relate", 1 + len(_relatable(run.dataset))):
        return run
    return run.with_settings(tasks=visitor().values["tasks"])


def exported_run() -> StudyRun:
    """The data with the settings that were chosen for the export, whatever the pages explore."""
    study = visitor().exported_study
    return _with_all_tasks(study).with_settings(tasks=study.tasks)


def related_run(*, of_pairs: bool = True) -> StudyRun:
    """The data as the visitor relates it; for a view `of_pairs`, with few enough tasks."""
    whole = _with_all_tasks(study := visitor().study)
    dataset, targets = whole.dataset, _relatable(whole.dataset)
    with st.session_state["data_controls"]:
        options = ["The targets", *(f"The groups, in {name}" for name in targets)]
        if chosen := choose_position("relate", options):
            dataset = _one_target(whole.work, dataset, targets[chosen - 1])
    run = StudyRun(study, dataset, whole.work)
    if not of_pairs:
        return run
    text.notices(run.pairs_note)
    return run.for_pairs


def _relatable(dataset: Dataset) -> list[str]:
    """The targets whose groups can stand in for the tasks."""
    in_groups = dataset.task_set.are_targets and dataset.roles.task_column
    return [task.name for task in dataset.tasks if not task.class_of] if in_groups else []


@stage
def _one_target(work: Work, dataset: Dataset, target: str) -> Dataset:
    return with_one_target(dataset, target)


def _with_all_tasks(study: Study) -> StudyRun:
    guest = visitor()
    is_own = guest.values["data"] == UPLOAD
    # Checked here, so that no study can make the server look for a file.
    if is_own and guest.upload is None:
        raise DataError(_why_missing(study.data.origin.file))
    upload, work = guest.upload if is_own else None, current_work(shared=not is_own)
    run = open_study(replace(study, tasks=()), upload, work).run
    warned = [run.difference]
    if is_own and (draft := guest.draft) and draft.unconfirmed:
        warned.append(f"{draft.name} is not in use yet. Confirm its new columns on the Data page.")
    if any(warned):
        with st.sidebar:
            text.warnings(*warned)
    return run


def _why_missing(file: str | None) -> str:
    if file:
        return f"The study's data is missing. Upload {file!r} on the Data page."
    where = "on the Data page, where these settings will be kept, or choose another data set."
    if visitor().came_too_late:
        return (
            f"The upload has expired, or is another browser's. It is kept for {KEPT_MINUTES} "
            f"minutes after its tab was closed or went offline. Upload it again {where}"
        )
    return f"The data is missing: an uploaded file is never part of a link. Upload it {where}"


def compute_first_page() -> None:
    """Use the seconds in which the first browser is still loading."""
    Views.of(open_study(Study(), None, Work(SHARED_CACHE)).run, "fsic").fsic_bands()
