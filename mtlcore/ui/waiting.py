"""A page's side of jobs: starting them, showing their progress, and dating their results."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

import streamlit as st

from mtlcore.base.errors import DataError
from mtlcore.base.settings import Control
from mtlcore.base.solving import Progress
from mtlcore.base.wording import Finding
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import GENERATED, UPLOAD
from mtlcore.ui import text
from mtlcore.ui.components import mount, reveal
from mtlcore.ui.controls import CONTROLS, GENERATOR
from mtlcore.ui.jobs import FILES, MOST_OF_A_KIND, About, Job, Kind
from mtlcore.ui.routes import FILES_PATH, WRITTEN, File
from mtlcore.ui.state import visitor


def what_differs(job: Job[Any], among: Sequence[Job[Any]]) -> str:
    """A job's data, and those of its settings that another job has otherwise."""
    phrases = [_describe_data(job, among)]
    for key in job.kind.settings:
        control, value = CONTROLS[key], job.values[key]
        others = {each.values[key] for each in among if _has(each, control)} - {value}
        if key != "data" and _has(job, control) and others:
            phrases.append(_describe_setting(job, control))
    return "; ".join(phrases)


def name_of(control: Control) -> str:
    """The generator's controls stand in a tab of their own, and share names with others."""
    if control in GENERATOR and not control.symbol.startswith("Generator"):
        return f"Generator's {control.symbol.lower()}"
    return control.symbol


def _has(job: Job[Any], control: Control) -> bool:
    return control not in GENERATOR or job.values["data"] == GENERATED


def _describe_data(job: Job[Any], among: Sequence[Job[Any]]) -> str:
    """Its name and, if an earlier job had another table of that name, how the two differ."""
    namesakes = [
        each
        for each in among
        if each.data.name == job.data.name
        and each.upload != job.upload
        and each.number < job.number
    ]
    if not namesakes:
        return job.data.name
    other = max(namesakes, key=lambda each: each.number)
    changed = "roles" if job.data.sha256 == other.data.sha256 else "contents"
    return f"{job.data.name} with other {changed} than in {other.title}"


def _describe_setting(job: Job[Any], control: Control) -> str:
    value = job.values[control.key]
    if control.key == "relate":
        return f"relating the groups in target {value[0]}" if value else "relating the targets"
    if control.key == "tasks":
        numbers = ", ".join(str(position + 1) for position in value)
        return f"only tasks {numbers}" if value else "all tasks"
    if control.kind == "several":
        return f"{control.label} = {', '.join(map(control.words, value)) or 'the usual'}"
    return f"{name_of(control)} = {control.words(value)}"


T = TypeVar("T")

# A job that finds its result in the cache ends within this, and never shows a progress bar.
PATIENCE_SECONDS = 0.1

_WRITING = Kind("Writing", FILES)


def _start(kind: Kind, key: Hashable, run: StudyRun, compute: Callable[[StudyRun], T]) -> Job[T]:
    def work(progress: Progress) -> T:
        return compute(run.reporting_to(progress))

    guest, data = visitor(), About(run.dataset.name, run.dataset.sha256)
    job = Job[T](kind, key, _upload_key(), dict(guest.values), data)
    return guest.jobs.start(job, work)


def _upload_key() -> Hashable:
    guest = visitor()
    return guest.upload.key if guest.upload and guest.values["data"] == UPLOAD else None


def unasked(kind: Kind, key: Hashable, run: StudyRun, compute: Callable[[StudyRun], T]) -> Job[T]:
    """The job for what a page shows without a button. It ends the one for earlier settings."""
    end_earlier(kind, key)
    found = visitor().jobs.find(kind, key)
    return found if found and not found.has_result else _start(kind, key, run, compute)


def end_earlier(kind: Kind, key: Hashable = None) -> None:
    for job in visitor().jobs.of(kind):
        if job.key != key and not job.has_result:
            visitor().jobs.forget(job)


def result_of(job: Job[T]) -> T | None:
    """None until there is one, and then the page runs again. A job that failed raises, once."""
    if job.is_active:
        st.session_state["awaited"].append(job)
        return None
    if job.is_cancelled:
        return None
    if not job.has_result:
        visitor().jobs.forget(job)
    return job.result


def pending(job: Job[Any], words: str, cancelled: str = "Cancelled.") -> None:
    """Stands in for a result that an `unasked` job does not have."""
    with st.container(horizontal=True, vertical_alignment="center"):
        text.notices(Finding(cancelled, "warning") if job.is_cancelled else Finding(words))
        if job.is_cancelled:
            st.button(
                "Go on",
                key=f"go_on_{job.name}",
                help="Start this work again.",
                on_click=partial(visitor().jobs.forget, job),
            )


def button(label: str, name: str, help: str, **look: Any) -> None:
    """A button that asks for a job, under a `name` that `on_request` is given too.

    Streamlit tells only one run of a press, and a moved slider may end that run too early.
    """
    presses, guest = _presses(), visitor()
    st.button(label, name, help, lambda: presses.update({name: dict(guest.values)}), **look)


def _presses() -> dict[str, dict[str, Any]]:
    """The buttons whose jobs have yet to start, each with the controls' values at its press."""
    return st.session_state.setdefault("presses", {})


def drop_presses() -> None:
    """For a page that has failed. Its jobs would otherwise start unasked, once it is mended."""
    _presses().clear()
    _drop_waiting_files(_waiting_files())


def on_request(
    kind: Kind, key: Hashable, run: StudyRun, compute: Callable[[StudyRun], T], button_name: str
) -> Job[T] | None:
    """Start a job if its button was pressed. Return the job for `key`, unless it failed."""
    jobs, presses = visitor().jobs, _presses()
    with st.container():
        try:
            if button_name in presses:
                if sum(job.is_active for job in jobs.of(kind)) >= MOST_OF_A_KIND:
                    del presses[button_name]
                    raise DataError(
                        f"{MOST_OF_A_KIND} of these are under way. Wait, or cancel one."
                    )
                started = _start(kind, key, run, compute)
                # The other values are the press's, so that Tune sees a slider moved since then.
                used = {name: started.values[name] for name in kind.settings}
                started.values, started.is_seen = presses.pop(button_name) | used, False
                started.is_to_announce = True
            if (job := jobs.find(kind, key)) is None or job.is_cancelled:
                return None
            result_of(job)
        except DataError as problem:
            text.error(problem)
            return None
    return job


def latest(kind: Kind, key: Hashable) -> Job[Any] | None:
    """The job that has the result for `key` or, failing that, the last one on the same data."""
    data = visitor().values["data"], _upload_key()
    jobs = [job for job in visitor().jobs.of(kind) if job.has_result]
    found = [job for job in jobs if job.key == key]
    found += [job for job in jobs if (job.values["data"], job.upload) == data]
    return next(iter(found), None)


@contextmanager
def dated(job: Job[Any], key: Hashable, place: str) -> Iterator[bool]:
    """Around a result: scrolls to it when it is new, and fades it when it is out of date.

    It gives whether the result is for the present settings.
    """
    guest, is_current = visitor(), job.key == key
    if not job.is_seen:
        job.is_seen = True
        reveal(place)
    with st.container(key=place, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            if not is_current:
                text.notices(Finding(f"Out of date. {describe_changes(job)}", "warning"))
            if not is_current and job.upload in (None, guest.upload and guest.upload.key):
                st.button(
                    "Go back to its settings",
                    key=f"restore_{place}",
                    help="Set the controls as they were when this was computed.",
                    on_click=partial(
                        guest.values.update, {name: job.values[name] for name in job.kind.settings}
                    ),
                )
        with st.container(key=f"{'current' if is_current else 'outdated'}_{place}"):
            yield is_current


def describe_changes(job: Job[Any]) -> str:
    values = visitor().values
    if (job.values["data"], job.upload) != (values["data"], _upload_key()):
        return f"This is about other data or roles: {job.data.name}, as it was then."
    changes = [
        _describe_change(CONTROLS[key], job.values[key], values[key])
        for key in job.kind.settings
        if job.values[key] != values[key]
    ]
    return f"Changed since: {'; '.join(changes) or 'the study'}."


def _describe_change(control: Control, old: Any, new: Any) -> str:
    if control.kind in ("positions", "several"):
        return control.label or "the chosen tasks"
    return f"{name_of(control)}, from {control.words(old)} to {control.words(new)}"


def download_button(
    name: str,
    key: Hashable,
    run: StudyRun,
    write: Callable[[StudyRun], bytes],
    help: str,
    label: str | None = None,
) -> None:
    """The file is written by a job, and saved from whichever page is open when that ends.

    `key` is everything that decides its content. A `label` makes it the main button.
    """
    # Each run of the page has a list of its own, which so tells it from later runs.
    awaited, drawn_for = st.session_state["awaited"], _page_and_values()

    def save() -> None:
        job = _start(_WRITING, (name, key), run, lambda own: File(name, write(own)))
        job.subject, job.name = name, uuid4().hex
        job.is_seen, job.is_to_announce = False, True

    def pressed() -> None:
        if st.session_state["awaited"] is awaited and _page_and_values() == drawn_for:
            save()
        else:
            # The visitor has changed something, and means the result that is on its way.
            _waiting_files()[name] = _page_and_values()

    st.button(
        label or name, f"save_{name}", help, pressed, type="primary" if label else "secondary"
    )
    if _waiting_files().get(name) == drawn_for:
        save()
        del _waiting_files()[name]
    if (job := visitor().jobs.find(_WRITING, (name, key))) and job.is_active:
        awaited.append(job)


def _page_and_values() -> object:
    return st.context.url, dict(visitor().values)


def _waiting_files() -> dict[str, object]:
    """The files that were asked for ahead of their result, each with where that was."""
    return st.session_state.setdefault("waiting_files", {})


def _drop_waiting_files(names: Iterable[str]) -> None:
    for name in list(names):
        del _waiting_files()[name]
        why = "because its result changed. Press its button again."
        st.toast(f"{text.plain(name)} was not saved, {why}", duration="infinite")


def deliver_files() -> None:
    """Hand the browser the files that are ready, and say how other jobs have ended."""
    # A page that awaits no job has drawn all the buttons that it is going to.
    here = _page_and_values() if st.session_state["awaited"] else None
    _drop_waiting_files(name for name, where in _waiting_files().items() if where != here)
    for job in visitor().jobs:
        if job.is_to_announce and not job.is_active:
            job.is_to_announce = False
            _announce(job)
    files = [job for job in visitor().jobs.of(_WRITING) if job.has_result and not job.is_seen]
    WRITTEN.update({job.name: job for job in files})
    if files:
        mount("save", "save", {"paths": [f"{FILES_PATH}/{job.name}" for job in files]})


def _announce(job: Job[Any]) -> None:
    title = f"**{text.plain(job.title)}**"
    if job.is_cancelled:
        st.toast(f"{title} was cancelled.")
    elif not job.has_result:
        visitor().jobs.forget(job)
        if not isinstance(problem := job.future.exception(), DataError):
            result_of(job)
        st.toast(f"{title} failed. {text.plain(str(problem))}", duration="infinite")
    elif not job.is_seen and job.kind != _WRITING:
        st.toast(f"{title} has finished.", duration="long")


def show_jobs() -> None:
    """Every job under way, with its progress and Cancel. The page runs again when one ends."""
    awaited = st.session_state["awaited"]
    if awaited and wait([job.future for job in awaited], PATIENCE_SECONDS, FIRST_COMPLETED).done:
        st.rerun()
    watched = [job for job in visitor().jobs if job.is_active or job in awaited]
    # Each look costs the server a run, so it looks less often at what takes minutes.
    seconds = min((job.kind.queue.seconds_between_looks for job in watched), default=None)
    # Also with no job, since a last look may still be on its way from the browser.
    st.fragment(_draw_jobs, run_every=seconds)(watched)


def _draw_jobs(watched: list[Job[Any]]) -> None:
    if not all(job.is_active for job in watched):
        st.rerun()
    for job in reversed(watched):
        place = job.kind.queue.place(job)
        status = f"waiting, number {place} in the queue" if place else job.stage
        label = f"**{text.plain(job.title)}**"
        alike = [each for each in watched if each.kind == job.kind]
        if job.kind.settings and len(set(alike)) > 1:
            label += f" ({text.plain(what_differs(job, alike))})"
        if status != job.title:
            label += f": {text.plain(status)}"
        with st.container(key=f"job_{job.name}", horizontal=True, vertical_alignment="center"):
            st.progress(float(job.done), label)
            st.button("Cancel", f"cancel_{job.name}", "Stop, and change nothing.", job.cancel)
