"""Methods side by side over repeated splits, with a verdict."""

from functools import partial
from pathlib import Path

import streamlit as st

from mtlcore.base.wording import Finding, warning
from mtlcore.models.methods import METHODS, TITLES, default_methods
from mtlcore.plots.gains import methods_figure, task_gains_figure
from mtlcore.results.comparison import comparison_files, readable_summary
from mtlcore.study.comparison import Comparison, run_comparison
from mtlcore.study.protocol import Protocol
from mtlcore.study.run import StudyRun
from mtlcore.ui import text, waiting
from mtlcore.ui.components import chart
from mtlcore.ui.controls import ABOUT_DATA, PROTOCOL, SPLITTING
from mtlcore.ui.current_run import related_run
from mtlcore.ui.downloads import download_button
from mtlcore.ui.fallbacks import suitable_methods
from mtlcore.ui.job_differences import what_differs
from mtlcore.ui.jobs import COMPARISONS, MOST_OF_A_KIND, MOST_RESULT_BYTES, Job, Kind
from mtlcore.ui.own_process import in_own_process
from mtlcore.ui.page import end_page, sidebar
from mtlcore.ui.state import visitor
from mtlcore.ui.widgets import control, controls

COMPARING = Kind("Comparison", COMPARISONS, (*ABOUT_DATA, "methods", *PROTOCOL), is_listed=True)

with sidebar():
    controls("repeats", "holdout", "refit")
    with st.expander("More settings"):
        controls("compared_learners", *SPLITTING)

text.heading(
    "Compare",
    "Does it help to learn the tasks together, and which method does it best? A task is one thing "
    "to predict. Every method is compared with ridge, a plain linear model for each task.",
)

run, values = related_run(of_pairs=False), visitor().values
with st.container(horizontal=True, vertical_alignment="bottom"):
    usual = ", ".join(TITLES[name] for name in default_methods(run.dataset))
    asked = control("methods", placeholder=f"The usual: {usual}")
    waiting.button(
        "Compare",
        "compare",
        "Tests each method's predictions on held-out rows. It can take minutes.",
        type="primary",
    )

methods, protocol = suitable_methods(asked, run.dataset), Protocol.of(run.study.split, values)
key = run.dataset.key, methods, protocol


def compare(run: StudyRun) -> Comparison:
    """Through the cache, so that a class that presses the same button waits for one comparison."""
    work = partial(run_comparison, run.whole_dataset, run.study.tasks, methods, protocol)
    return run.work.cache.get(key, partial(in_own_process, work, run.work.progress), run.work.wait)


def choose(done: list[Job[Comparison]], current: Job[Comparison] | None) -> Job[Comparison]:
    """The one that was picked under these settings, or else their own, or else the latest."""
    picks, by_name = st.session_state, {job.name: job for job in done}
    if current and current.has_result and not current.is_seen:
        picks.pop("picked_comparison", None)
    picked_under, name = picks.get("picked_comparison", (None, None))
    if picked_under != key or name not in by_name:
        picks.pop("picked_comparison", None)
        name = (current if current in done else done[0]).name
    if len(done) > 1:
        # Streamlit knows an option only by its label, and the title makes each one unique.
        labels = {job.name: f"{job.title}: {what_differs(job, done)}" for job in done}
        picks["comparison_list"] = name
        st.selectbox(
            "Your last comparisons",
            labels,
            format_func=labels.__getitem__,
            key="comparison_list",
            help="The latest first, each with the settings in which they differ.",
            on_change=lambda: picks.update(picked_comparison=(key, picks["comparison_list"])),
        )
    return by_name[name]


def describe_ended(jobs: list[Job[Comparison]]) -> str:
    """The last comparison that has finished, those cancelled since, and those that made room."""
    sentences: list[str] = []
    for job in jobs:
        if job.is_cancelled:
            sentences.insert(0, f"{job.title} was cancelled.")
        elif job.has_result:
            sentences.insert(0, f"{job.title} has finished.")
            break
    if dropped := visitor().jobs.dropped.get(COMPARING):
        sentences += [f"{title} was dropped to make room." for title in dropped]
        megabytes = MOST_RESULT_BYTES // 2**20
        sentences.append(f"Your last {MOST_OF_A_KIND} are kept, up to {megabytes} MB in all.")
    return " ".join(sentences)


def show(shown: Job[Comparison], is_current: bool) -> None:
    comparison = shown.result
    verdict, results = comparison.verdict, comparison.results
    failures = [
        warning(f"{TITLES[name]} has no result. {why}") for name, why in comparison.failures.items()
    ]
    text.notices(Finding(verdict.text, verdict.tone), *failures)
    if verdict.winner is None:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"The winner is **{TITLES[verdict.winner]}**, the simplest method that ties with the "
            "best. "
            f"{verdict.winner_caveat}",
            width="content",
            help="Two methods tie if their test scores are within one standard error.",
        )
        help = "The Export page will tune it again, and fit it on all labels."
        if st.button("Send it to Export", help=help, disabled=not is_current):
            chosen = {"method": verdict.winner, "tuned": True}
            if "learners" in METHODS[verdict.winner].reads:
                chosen["export_learners"] = protocol.learners
            visitor().set_for_this_data(chosen)
            st.switch_page(Path(__file__).with_name("export.py"))

    left, right = st.columns(2)
    with left:
        chart(methods_figure(results), "methods", "Each method's test gain over ridge", shown.name)
    if verdict.challenger and verdict.baseline:
        with right:
            figure = task_gains_figure(results, verdict.challenger, verdict.baseline)
            chart(figure, "task_gains", "Who gains and who loses", shown.name)

    st.markdown(
        "The table has each task's test score, as its mean ± standard deviation over the splits. "
        "A ★ marks the best method for that task."
    )
    st.dataframe(comparison.table().rename(columns=TITLES), placeholder="")
    st.dataframe(readable_summary(comparison), placeholder="")
    text.caption(" ".join(comparison.notes[: len(comparison.notes) - len(failures)]))


job = waiting.on_request(COMPARING, key, run, compare, "compare")
if job is None:
    now = f"Press Compare to test the methods on {protocol.explain(run.dataset)}"
else:
    now = (
        f"{job.title} is under way. It goes on if you leave this page or reload it." * job.is_active
    )
jobs = visitor().jobs.of(COMPARING)
text.caption(describe_ended(jobs), now)

done = [each for each in jobs if each.has_result]
if not done:
    end_page()
with st.container():
    shown = choose(done, job)
with waiting.dated(shown, key, "comparison") as is_current:
    show(shown, is_current)
with st.container(horizontal=True):
    for name, content in comparison_files(shown.result).items():
        write = partial(lambda content, _: content(), content)
        download_button(name, shown.key, run, write, f"From {shown.title}.")
