"""Saying in words how a job's settings differ from another's, or from the present ones."""

from collections.abc import Sequence
from typing import Any

from mtlcore.base.settings import Control
from mtlcore.study.settings import GENERATED
from mtlcore.ui.controls import CONTROLS, GENERATOR
from mtlcore.ui.jobs import Job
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


def _name_of(control: Control) -> str:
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
    return f"{_name_of(control)} = {control.words(value)}"


def describe_changes(job: Job[Any]) -> str:
    values = visitor().values
    if not visitor().is_on_this_data(job):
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
    return f"{_name_of(control)}, from {control.words(old)} to {control.words(new)}"
