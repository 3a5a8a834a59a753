"""From a study and its data to a run."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mtlcore.base.errors import DataError, quote_names
from mtlcore.base.solving import Progress, no_progress
from mtlcore.base.stages import StageCache, Work, stage
from mtlcore.data.chosen_roles import RoleChoices
from mtlcore.data.dataset import Dataset, digest_of
from mtlcore.data.loading import NAMES, DataSource, open_table
from mtlcore.study.migrations import with_detected_encoding, with_present_names
from mtlcore.study.recovery import generate
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import (
    GENERATED,
    UPLOAD,
    DataSettings,
    Study,
    study_from_dict,
    study_from_json,
)

StudySource = Study | Mapping[str, Any] | str | PathLike[str]


class DataChangedWarning(UserWarning):
    """A study is being run on other data than it was saved with."""


class Opened(NamedTuple):
    """A run, and the file that it read."""

    run: StudyRun
    path: Path | None


def open_study(
    study: StudySource,
    data: Dataset | DataSource | None,
    work: Work,
    options: Mapping[str, Any] | None = None,
    choose_roles: Callable[[pd.DataFrame], RoleChoices] | None = None,
) -> Opened:
    """The one way from a study to a run. `options` and `choose_roles` override how it reads."""
    folders = [Path()]
    if isinstance(study, str | PathLike):
        folders = [Path(study).parent, Path(study).resolve().parent.parent, Path()]
        try:
            study = study_from_json(Path(study).read_bytes())
        except OSError as error:
            raise DataError(
                f"Cannot open {str(study)!r}: {error.strerror}. Check the path."
            ) from error
    elif not isinstance(study, Study):
        study = study_from_dict(study)

    saved = study.data
    source = _find_data(saved, folders) if data is None else data
    table = None
    if isinstance(source, Dataset):
        dataset = source
    elif isinstance(source, str) and source == GENERATED:
        dataset = generate(work, saved.generator)[0]
    elif isinstance(source, str) and source in NAMES and not (options or choose_roles):
        dataset = _load_named(work, source, saved)
    else:
        # Cached, so that the usual file is read only once.
        read = lru_cache(1)(partial(open_table, source, progress=work.progress))
        table = read(
            with_detected_encoding(replace(saved.origin.options, **(options or {})), saved, read)
        )
        table = replace(table, roles=with_present_names(saved.roles or table.roles, table.reading))
        dataset = table.with_choices(choose_roles(table.reading.table) if choose_roles else {})
    is_same = (
        (saved.origin.sha256 is not None and saved.origin.sha256 == dataset.origin.sha256)
        or saved.table_sha256 in (None, dataset.sha256)
        # Studies have also been saved with the digest of the table before it has roles.
        or (table is not None and saved.table_sha256 == digest_of(table.reading.table))
    )
    difference = (
        f"The data in {dataset.name!r} differs from the data that the study was saved with, "
        "so the results will differ too."
    )
    return Opened(
        StudyRun(study, dataset, work, None if is_same else difference),
        Path(source) if isinstance(source, str | PathLike) and dataset.origin.file else None,
    )


def check_data_name(name: str) -> None:
    if name not in (*NAMES, GENERATED, UPLOAD):
        known = quote_names([*NAMES, GENERATED], most=20)
        raise DataError(f"There is no data set called {name!r}. Choose one of {known}.")


def _find_data(data: DataSettings, folders: list[Path]) -> str | Path:
    """A data set's name is never taken for a path."""
    check_data_name(data.name)
    if data.name != UPLOAD:
        return data.name
    name = Path(data.origin.file or "").name
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise DataError(
        f"The study's data {name!r} is missing. Put it beside the study, or give its path."
    )


@stage
def _load_named(work: Work, name: str, data: DataSettings) -> Dataset:
    table = open_table(name, progress=work.progress)
    return table.with_roles(data.roles or table.roles)


def run_study(
    study: StudySource,
    data: Dataset | DataSource | None = None,
    *,
    progress: Progress = no_progress,
) -> StudyRun:
    """Open a study on its data, as the dashboard and the command line do.

    Parameters
    ----------
    study : dict or path-like
        The settings, or the path of a study file. Those that are left out take their defaults, so
        `{}` will do. The main keys are:

        - "method": a name from :doc:`/comparing`. The default is "auto" for a wide table. For
          one target in groups it is "mixed", or "linked" if they drift in time. It is "fsic" for
          predictions only, or where "fsic", "learners" or "tuned" is set.
        - "tuned": whether cross-validation chooses the method's settings.
        - "coverage": the share of true values that intervals should hold, by default 0.9.
        - "fsic", "fetr", "clusters", "split" and "data": dictionaries of their own settings, such
          as `{"fsic": {"lambda1": 0.4}}`. An export's `study.json` lists them all.
    data : `Dataset`, DataFrame, path-like or str, optional
        A data set, or a table, file or name to read with the study's roles. By default, the data
        that the study names. Its file is looked for beside the study, one folder up, and in the
        working folder.
    progress : callable, optional
        Called with a stage's name and the share that is done. It may raise to cancel.

    Returns
    -------
    `StudyRun`
        The study on its data. Nothing is fitted until it is asked for.

    Raises
    ------
    DataError
        If a setting is unknown or out of range, or the data is missing or cannot be read.

    Warns
    -----
    DataChangedWarning
        If the data differs from the data that the study was saved with.

    See Also
    --------
    export_results : Write a run's files.
    mtlcore.plots.study_figure : Draw a run's figures.

    Examples
    --------
    >>> import mtlcore
    >>> run = mtlcore.run_study({"method": "fetr"}, "voters")
    >>> run.predict().shape  # The row's number and four targets
    (944, 5)
    >>> mtlcore.run_study({}, "flights").study.method
    'mixed'
    """
    opened = open_study(study, data, Work(StageCache(2048), progress))
    if opened.run.difference:
        warnings.warn(opened.run.difference, DataChangedWarning, stacklevel=2)
    return opened.run
