"""`model.mtl`: a study, its training table and its fitted model, in one zip archive.

The study and the table are the format. The fitted state only saves time: it is used if it still
gives the predictions that the manifest records, and otherwise the study is fitted again.
"""

import io
import json
import warnings
import zlib
from dataclasses import dataclass, field
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import msgspec
import numpy as np

from mtlcore.base.arrays import Floats, sample_rows
from mtlcore.base.columns import is_text
from mtlcore.base.errors import (
    MOST_BYTES,
    DataError,
    check_bytes,
    check_expansion,
    count,
    quote_names,
)
from mtlcore.base.solving import Progress, no_progress
from mtlcore.base.stages import StageCache, Work
from mtlcore.data.building import build_dataset
from mtlcore.data.dataset import Dataset
from mtlcore.io.readers.inference import infer_types
from mtlcore.io.reading import read_bytes, read_content
from mtlcore.io.styles import NumberStyle
from mtlcore.io.table import ReadOptions
from mtlcore.models.fitting import Fit, fit
from mtlcore.models.joint.model import JointModel
from mtlcore.models.methods import METHODS
from mtlcore.study.assessment import Assessment
from mtlcore.study.predictions import Predictions
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import Study, study_from_json, study_to_json
from mtlcore.study.trials import HeldOutLabels
from mtlcore.validation.experiment import Part

FORMAT = "mtlcore-model"
# Only a change to the manifest, the study or the table needs a new version, with a migration.
VERSION = 1
HOLDS_DATA = "It holds your training table, so share it only where you would share the data."

_MANIFEST, _STUDY, _TABLE, _STATE = "manifest.json", "study.json", "table.parquet", "state.msgpack"
_MOST_JSON_BYTES = 16 * 2**20
# Even the model of a table of 0s and 1s packs only some fifteen times.
_MOST_PACKING, _UNCHECKED_BYTES = 25, 100 * 2**20
_PROBED_ROWS = 10


class RefitWarning(UserWarning):
    """A saved model was fitted again, and its predictions are not quite the saved ones."""


@dataclass(frozen=True)
class _Manifest:
    """`probe` has predictions for a few training rows, by which a model is recognised."""

    format: str
    version: int
    note: str = ""
    data: str = ""
    probe: tuple[tuple[float | None, ...], ...] = ()
    styles: dict[str, NumberStyle] = field(default_factory=dict)


class _State(NamedTuple):
    """A model that sizes its own intervals, or else the held-out errors that size them."""

    model: JointModel | None = None
    held_out: HeldOutLabels | None = None


class SavedModel(StudyRun):
    """A run that came from a model file. It predicts as the run that wrote the file did.

    It has all that a `StudyRun` has, such as `StudyRun.predict`, `StudyRun.fill`,
    `StudyRun.predict_interval` and `StudyRun.predict_classes`.

    Attributes
    ----------
    notes : list of str
        How it differs from the saved model, if it does.

    Examples
    --------
    >>> import pandas as pd
    >>> import mtlcore
    >>> table = pd.DataFrame({"dose": range(30), "effect": range(0, 60, 2)})
    >>> _ = mtlcore.export_results(mtlcore.run_study({"method": "ridge"}, table), "results")
    >>> model = mtlcore.load_model("results/model.mtl")
    >>> model.study.method, model.dataset.table.shape, model.notes
    ('ridge', (30, 2), [])
    """

    def __init__(
        self, study: Study, dataset: Dataset, work: Work, state: _State, probe: Floats
    ) -> None:
        super().__init__(study, dataset, work)
        self._held_out, self.notes = state.held_out, list[str]()
        experiment, name = self.on_all_labels(), self.study.method
        # The study has what tuning chose, so that need not be done again.
        self.exported = fit(name, study, experiment, work)
        if not _agrees(self.exported, probe):
            self._held_out = None
            self.notes.append(
                "The model was fitted again from the table in its file. Its predictions differ "
                "from the saved model's, as they may under other versions of the libraries."
            )

    def assessment(self, part: Part = "validation") -> Assessment | None:
        if self._held_out is None or part != "validation":
            return super().assessment(part)
        return Assessment(self.exported, self._held_out)

    def describe(self, predictions: Predictions | None = None) -> str:
        """Say in words what the model is.

        Parameters
        ----------
        predictions : object, optional
            For the command line and the dashboard, which have it describe their predictions
            instead.

        Returns
        -------
        str
            The method, the data that it was fitted on, and its targets.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"dose": range(30), "effect": range(0, 60, 2)})
        >>> _ = mtlcore.export_results(mtlcore.run_study({"method": "fetr"}, table), "results")
        >>> print(mtlcore.load_model("results/model.mtl").describe())
        FETR, fitted on table: 30 rows, 1 feature, 1 task, 30 labels. Its targets are 'effect'.
        """
        method, dataset = METHODS[self.study.method], self.dataset
        if predictions is None:
            targets = dataset.roles.predictions or dataset.roles.targets
            return (
                f"{method.title}, fitted on {dataset.name}: {dataset.summary}. "
                f"Its targets are {quote_names(targets)}."
            )
        text = f"It predicted {count(len(predictions.values), 'row')}"
        known = predictions.known
        if known is not None and predictions.has_gaps and self.exported.uses_known:
            given = compress(predictions.tasks, ~np.all(np.isnan(known), axis=0))
            names = quote_names(dict.fromkeys(task.column for task in given))
            text += f", using the given values of {names}"
        return f"{text}, with {100 * predictions.coverage:g}% intervals."


def _agrees(fitted: Fit, saved: Floats) -> bool:
    try:
        probe = _probe(fitted)
    except (IndexError, ValueError, TypeError):
        return False  # The stored arrays do not fit together.
    tolerance = 1e-6 * np.nan_to_num(np.abs(saved)).max(axis=0, initial=0)
    return probe.shape == saved.shape and np.allclose(probe, saved, 0, tolerance, equal_nan=True)


def _probe(fitted: Fit) -> Floats:
    X, dataset = fitted.experiment.X, fitted.experiment.dataset
    rows, by_group = sample_rows(len(X), _PROBED_ROWS), fitted.mixed or dataset.has_too_many_pairs
    return fitted.predict(X[rows], dataset.row_groups[rows] if by_group else None).values


def model_to_bytes(run: StudyRun) -> bytes:
    """The same run always gives the same bytes. Columns that have no role are left out."""
    fitted, dataset = run.exported, run.whole_dataset
    table = dataset.table[[name for name in dataset.table if name in dataset.roles.by_column()]]
    # Categories come back as text, whatever they look like.
    table = table.astype({name: "category" for name in table if is_text(table[name])})
    assessment = None if fitted.joint else run.assessment()
    state = _State(
        getattr(fitted.model, "model_", None), assessment.held_out if assessment else None
    )
    manifest = _Manifest(
        FORMAT, VERSION, HOLDS_DATA, dataset.name, _probe(fitted).tolist(), dataset.styles
    )
    members = {
        _MANIFEST: msgspec.json.encode(manifest),
        _STUDY: study_to_json(run.exported_study()).encode(),
        _TABLE: table.to_parquet(index=False),
        _STATE: msgspec.msgpack.encode(state, enc_hook=_encode),
    }
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def model_from_bytes(content: bytes, work: Work) -> SavedModel:
    check_bytes(len(content), subject="The model file holds")
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            _check_padding(sum(each.file_size for each in archive.infolist()), len(content))
            _check_version(stored := json.loads(_member(archive, _MANIFEST, _MOST_JSON_BYTES)))
            manifest = msgspec.convert(stored, _Manifest)
            probe = np.array(manifest.probe, dtype=float, ndmin=2)
            study = study_from_json(_member(archive, _STUDY, _MOST_JSON_BYTES))
            parquet, state = (_member(archive, name, 2 * MOST_BYTES) for name in (_TABLE, _STATE))
        if study.data.roles is None:
            raise KeyError("roles")
    except DataError:
        raise
    except (BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError) as error:
        raise DataError(
            "This is not a model file, or it is damaged. Choose a model.mtl that mtlcore wrote, "
            "or export it again."
        ) from error
    try:
        source = read_content(parquet, ReadOptions(), _TABLE)
        # Its words stay as they were settled, in whatever letter case.
        words = tuple(
            each.name for each in source.columns if not isinstance(each.values, np.ndarray)
        )
        table = infer_types(source, ReadOptions(as_text=words)).table
        dataset = build_dataset(manifest.data, table, study.data.roles, origin=study.data.origin)
    except DataError as error:
        raise DataError(f"The table in the model file is damaged or too large. {error}") from error
    try:
        # Only the types that `_State` declares are built, and the file names none.
        decoded = msgspec.msgpack.decode(state, type=_State, dec_hook=_decode)
    except (msgspec.DecodeError, RecursionError):
        decoded = _State()
    dataset.styles.update(manifest.styles)
    return SavedModel(study, dataset, work, decoded, probe)


def _check_padding(expanded: int, packed: int) -> None:
    check_expansion(expanded, 2 * MOST_BYTES)
    if expanded > _UNCHECKED_BYTES + _MOST_PACKING * packed:
        raise DataError(
            f"The model file expands from {packed / 2**20:,.1f} to {expanded / 2**20:,.0f} MB, far "
            "more than any that mtlcore writes, so it is damaged. Export it again."
        )


def _member(archive: ZipFile, name: str, most: int) -> bytes:
    check_expansion(size := archive.getinfo(name).file_size, most)
    with archive.open(name) as file:
        return file.read(size + 1)


def _check_version(manifest: Any) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise KeyError("format")
    if manifest["version"] != VERSION:
        raise DataError(
            f"The model file has format {manifest['version']!r}, and this mtlcore reads format "
            f"{VERSION}. Upgrade mtlcore."
        )


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return value.dtype.str, value.shape, value.tobytes()


def _decode(kind: Any, value: Any) -> Any:
    dtype, shape, content = value
    if np.dtype(dtype).kind not in "biuf":
        raise ValueError("An array must hold numbers.")
    return np.frombuffer(content, dtype).reshape(shape)


def load_model(path: str | PathLike[str], *, progress: Progress = no_progress) -> SavedModel:
    """Open the `model.mtl` of an export. It needs no other file, and runs no code from this one.

    The file holds the training table. `auto` and `joint` are stored fitted, and other methods are
    fitted again from the table, at their saved settings.

    Parameters
    ----------
    path : path-like
        The model file.
    progress : callable, optional
        Called with a stage's name and the share that is done. It may raise to cancel.

    Returns
    -------
    `SavedModel`
        A run that predicts new rows from a DataFrame or a file.

    Raises
    ------
    DataError
        If the file is missing, damaged, too large or of a later format.

    Warns
    -----
    RefitWarning
        If fitting again changed the predictions, as other versions of the libraries may.

    See Also
    --------
    export_results : Write the file.

    Examples
    --------
    >>> import pandas as pd
    >>> import mtlcore
    >>> table = pd.DataFrame({"dose": range(30), "effect": range(0, 60, 2)})
    >>> _ = mtlcore.export_results(mtlcore.run_study({}, table), "results")
    >>> model = mtlcore.load_model("results/model.mtl")
    >>> model.predict(pd.DataFrame({"dose": [10.5]}))["effect"].round().tolist()
    [21.0]
    """
    content = read_bytes(path)
    try:
        model = model_from_bytes(content, Work(StageCache(2048), progress))
    except DataError as problem:
        raise DataError(f"{Path(path).name}: {problem}") from problem
    for note in model.notes:
        warnings.warn(note, RefitWarning, stacklevel=2)
    return model
