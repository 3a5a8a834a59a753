"""From a command's FILE and flags to a study and its data."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import click

from mtlcore.base.solving import Progress
from mtlcore.base.stages import StageCache, Work
from mtlcore.cli.options import given_read_options, role_choices
from mtlcore.study.opening import DataChangedWarning, Opened, open_study
from mtlcore.study.settings import Study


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
