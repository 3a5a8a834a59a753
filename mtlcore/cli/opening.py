"""From a command's FILE and flags to a study and its data."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import click

from mtlcore.base.solving import Progress
from mtlcore.base.stages import StageCache, Work
from mtlcore.cli.options import given, given_read_options, role_choices
from mtlcore.models.methods import METHODS
from mtlcore.study.opening import DataChangedWarning, Opened, open_study
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import CONTROLS, FSIC_FIELDS, Study


def open_file(
    file: str | None, study_path: Path | None, values: dict[str, Any], progress: Progress
) -> Opened:
    """FILE is a data file, a data set's name, or a study file."""
    if study_path is None and file is not None and file.lower().endswith(".json"):
        study_path, file = Path(file), None
    if file is None and study_path is None:
        raise click.UsageError("Give a data file, a data set's name, or a study file.")
    work, overrides = Work(StageCache(2048), progress), given_read_options(values)
    opened = open_study(study_path or Study(), file, work, overrides, partial(role_choices, values))
    if opened.run.difference:
        warnings.warn(opened.run.difference, DataChangedWarning, stacklevel=1)
    return opened


def open_with_settings(
    file: str | None, study_path: Path | None, values: dict[str, Any], progress: Progress
) -> StudyRun:
    """The run with every setting that a flag gives. A setting of FSIC's asks for that method."""
    settings = given(values)
    if values["method"] and not values["source"]:
        # The clusters follow the method, whatever a study file had chosen for another.
        source, section = CONTROLS["source"], METHODS[values["method"]].section
        settings["source"] = section if section in source.options else source.default
    sections = {control.section for key, control in CONTROLS.items() if key in settings}
    run = open_file(file, study_path, values, progress).run
    if not run.asked.method and not sections.isdisjoint(FSIC_FIELDS):
        run = run.with_settings(method="fsic")
    return run.at(settings)
