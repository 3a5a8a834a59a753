"""`model.mtl`: a zip archive with a manifest, the study, and a model in one of two forms.

Format 2 holds the fitted model as general parts, with its encoding and its held-out errors. It has
no table, so every later release must read those as they are. A file with the training table in
their place is fitted again. Format 1 always is one; its stored state is not used.
"""

import hashlib
import io
import json
import warnings
import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import msgspec
import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, sample_rows
from mtlcore.base.columns import is_text
from mtlcore.base.errors import DataError, count, quote_names
from mtlcore.base.limits import MOST_BYTES, MOST_ROWS, check_bytes, check_expansion
from mtlcore.base.parts import NotStorableError
from mtlcore.base.solving import Progress, no_progress
from mtlcore.base.stages import StageCache, Work, stage
from mtlcore.data.building import build_dataset
from mtlcore.data.dataset import Dataset
from mtlcore.data.encoding import Encoding
from mtlcore.data.kinds import restore_kind
from mtlcore.data.kinds.interface import ColumnKind
from mtlcore.data.links.reading import links_of
from mtlcore.io.readers.inference import infer_types
from mtlcore.io.reading import read_bytes, read_content
from mtlcore.io.styles import NumberStyle
from mtlcore.io.table import ReadOptions
from mtlcore.models.fitting import fit
from mtlcore.models.interface import Rows
from mtlcore.models.linked.model import LinkedModel
from mtlcore.models.methods import METHODS
from mtlcore.models.parts import StoredPart
from mtlcore.study.fitted_model import FittedModel, Source
from mtlcore.study.forecasts import Forecaster
from mtlcore.study.predictions import Predictions, Predictor
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import DataSettings, Study, study_from_json, study_to_json
from mtlcore.validation.intervals import Errors
from mtlcore.validation.splitters import columns_in_use

FORMAT = "mtlcore-model"
# What `_Stored` holds may gain fields with defaults. Any other change needs a new version.
VERSION = 2
HOLDS_DATA = "It holds your training table, so share it only where you would share the data."

_MANIFEST, _STUDY, _MODEL, _TABLE = "manifest.json", "study.json", "model.msgpack", "table.parquet"
_MOST_JSON_BYTES = 16 * 2**20
# Even the model of a table of 0s and 1s packs only some fifteen times.
_MOST_PACKING, _UNCHECKED_BYTES = 25, 100 * 2**20
_PROBED_ROWS = 10
_DAMAGED = (
    "This is not a model file, or it is damaged. Choose a model.mtl that mtlcore wrote, or export "
    "it again."
)


class RefitWarning(UserWarning):
    """A saved model was fitted again, and its predictions are not quite the saved ones."""


@dataclass(frozen=True)
class _Manifest:
    """The last fields go with a table: `probe` has its first fit's predictions for a few rows."""

    format: str
    version: int
    note: str = ""
    data: str = ""
    probe: tuple[tuple[float | None, ...], ...] = ()
    styles: dict[str, NumberStyle] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Stored:
    encoding: Encoding
    part: StoredPart
    errors: list[Errors]


class SavedModel(FittedModel):
    """A model that came from a file. It predicts new rows as the run that wrote the file did.

    It has `StudyRun.predict`, `StudyRun.fill`, `StudyRun.predict_interval` and
    `StudyRun.predict_classes`, which must be given rows. If the file holds the training table, it
    has all that a `StudyRun` has.

    Attributes
    ----------
    study : object
        The settings that it was fitted with.
    notes : list of str
        How it differs from the saved model, if it does.

    Examples
    --------
    >>> import pandas as pd
    >>> import mtlcore
    >>> table = pd.DataFrame({"dose": range(30), "effect": range(0, 60, 2)})
    >>> _ = mtlcore.export_results(mtlcore.run_study({"method": "ridge"}, table), "results")
    >>> model = mtlcore.load_model("results/model.mtl")
    >>> model.study.method, model.notes
    ('ridge', [])
    """

    notes: list[str]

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
        if predictions is None:
            schema = self.predictor.encoding.schema
            targets = quote_names(schema.roles.predictions or schema.roles.targets)
            return (
                f"{METHODS[self.study.method].title}, fitted on {schema.name}: {schema.summary}. "
                f"Its targets are {targets}."
            )
        text, known = f"It predicted {count(len(predictions.values), 'row')}", predictions.known
        if known is not None and predictions.has_gaps and self.predictor.uses_known:
            given = compress(predictions.tasks, ~np.all(np.isnan(known), axis=0))
            names = quote_names(dict.fromkeys(task.column for task in given))
            text += f", using the given values of {names}"
        return f"{text}, with {100 * predictions.coverage:g}% intervals."


class _StoredModel(SavedModel):
    def __init__(self, study: Study, content: bytes, work: Work) -> None:
        self.study, self.work, self.notes = study, work, []
        self._digest = hashlib.sha256(content).hexdigest()
        try:
            # Only the types that `_Stored` declares are built, and the file names none.
            self._stored = msgspec.msgpack.decode(content, type=_Stored, dec_hook=_decode)
            self._try_a_row()
        except DataError:
            raise
        except (msgspec.DecodeError, RecursionError, LookupError, ValueError, TypeError) as error:
            # msgspec hands on the refusal of an unknown kind of column as an error of its own.
            cause = error.__cause__
            raise DataError(str(cause) if isinstance(cause, DataError) else _DAMAGED) from error

    def _try_a_row(self) -> None:
        """Arrays that do not fit together should fail now, with a plain message."""
        schema, width = self._stored.encoding.schema, len(self._stored.encoding.features.names)
        groups = np.zeros(1, dtype=np.intp) if schema.roles.task_column else None
        predictor, row = self.predictor, Rows(np.zeros((1, width)), groups=groups)
        blank = pd.DataFrame(np.nan, [0], list(schema.columns))
        if isinstance(part := self._stored.part, LinkedModel):
            # Two rows of one subject reach the linked part, and one of another the blend.
            blank, rows = blank.reindex([0, 1]), np.array([0, 0, 1])
            links = links_of(blank, schema.roles, None)
            row, blank = row.take(0 * rows), blank.iloc[rows]
            row = row._replace(known=np.zeros((3, part.n_tasks)), links=links and links.take(rows))
        predictor.intervals(predictor.for_rows(blank, row, None, 0.5, []))

    @property
    def key(self) -> Hashable:
        return self._digest, self.study

    @property
    def source(self) -> Source:
        return Source(self._stored.encoding.schema.name, self._digest)

    @property
    def predictor(self) -> Predictor:
        stored, encoding = self._stored, self._stored.encoding
        schema, method = encoding.schema, METHODS[self.study.method]
        forecaster = Forecaster(
            method, stored.part, schema.task_set, encoding.features, encoding.targets,
            encoding.rules, schema.roles.plain, lambda: stored.errors, self.work.progress,
        )  # fmt: skip
        return Predictor(self.study, schema.roles, forecaster, lambda: encoding)

    def _own_rows(self, coverage: float) -> Predictions:
        raise DataError("A model file holds no rows. Give the rows to predict.")

    def __getattr__(self, name: str) -> NoReturn:
        needs_data = name == "dataset" or (hasattr(StudyRun, name) and not name.startswith("_"))
        remedy = " That needs the data: run the export's study.json, or export --model-with-data."
        raise AttributeError(f"A saved model has no {name!r}." + remedy * needs_data)


class _RefittedModel(StudyRun, SavedModel):
    """A model whose file holds its table, so that it can do all that a run can."""


def _refit(study: Study, content: bytes, manifest: _Manifest, work: Work) -> SavedModel:
    model = _RefittedModel(study, _read_table(content, study, manifest), work)
    # The study has what tuning chose, so that need not be done again.
    model.exported = fit(model.study.method, study, model.on_all_labels(), work)
    found, saved = _probe(model), np.array(manifest.probe, dtype=float, ndmin=2)
    tolerance = 1e-6 * np.nan_to_num(np.abs(saved)).max(axis=0, initial=0)
    agrees = found.shape == saved.shape and np.allclose(found, saved, 0, tolerance, equal_nan=True)
    note = (
        "The model was fitted again from the table in its file. Its predictions differ from the "
        "saved model's, as they may under other versions of the libraries."
    )
    model.notes = [] if agrees else [note]
    return model


def _probe(run: StudyRun) -> Floats:
    fitted, dataset = run.exported, run.dataset
    rows = sample_rows(len(dataset.table), _PROBED_ROWS)
    groups = dataset.row_groups[rows] if fitted.mixed or dataset.has_too_many_pairs else None
    wanted = Rows(fitted.experiment.X[rows], dataset.task_set.row_tasks(groups), groups)
    forecaster = run.predictor.forecaster
    return forecaster.values(forecaster.forecast(dataset.table.iloc[rows], wanted), medians=True)


def _read_table(content: bytes, study: Study, manifest: _Manifest) -> Dataset:
    if study.data.roles is None:
        raise DataError(_DAMAGED)
    try:
        source = read_content(content, ReadOptions(), _TABLE)
        # Its words stay as they were settled, in whatever letter case.
        words = [each.name for each in source.columns if not isinstance(each.values, np.ndarray)]
        table = infer_types(source, ReadOptions(as_text=tuple(words))).table
        dataset = build_dataset(manifest.data, table, study.data.roles, origin=study.data.origin)
    except DataError as error:
        raise DataError(f"The table in the model file is damaged or too large. {error}") from error
    dataset.styles.update(manifest.styles)
    return dataset


@stage
def can_be_saved(run: StudyRun) -> bool:
    """Whether the model can be stored as arrays, or the user has allowed its table instead."""
    if run.study.model_with_data:
        return True
    try:
        # A part that the format does not list would be written, and then not open.
        content = msgspec.msgpack.encode(run.exported.part.frozen(), enc_hook=_encode)
        msgspec.msgpack.decode(content, type=StoredPart, dec_hook=_decode)
    except (NotStorableError, msgspec.ValidationError):
        return False
    return True


def model_to_bytes(run: StudyRun) -> bytes:
    """The same run always gives the same bytes."""
    study, dataset = run.exported_study(), run.whole_dataset
    if study.model_with_data:
        table = dataset.table[columns_in_use(dataset)]
        # Categories come back as text, whatever they look like.
        table = table.astype({name: "category" for name in table if is_text(table[name])})
        probe, members = _probe(run).tolist(), {_TABLE: table.to_parquet(index=False)}
        manifest = _Manifest(FORMAT, VERSION, HOLDS_DATA, dataset.name, probe, dataset.styles)
    else:
        predictor = run.predictor
        frozen: Any = predictor.forecaster.part.frozen()
        stored = _Stored(predictor.encoding.anonymous(), frozen, predictor.forecaster.errors())
        members = {_MODEL: msgspec.msgpack.encode(stored, enc_hook=_encode)}
        # What a study says of its data can name individuals. The schema has the rest.
        study = replace(study, data=DataSettings(study.data.name))
        manifest = _Manifest(FORMAT, VERSION)
    members = {
        _MANIFEST: msgspec.json.encode(manifest),
        _STUDY: study_to_json(study).encode(),
    } | members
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
            _check_method(json.loads(settings := _member(archive, _STUDY, _MOST_JSON_BYTES)))
            study = study_from_json(settings)
            has_table = manifest.version == 1 or study.model_with_data
            member = _member(archive, _TABLE if has_table else _MODEL, 2 * MOST_BYTES)
    except DataError:
        raise
    except (BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError) as error:
        raise DataError(_DAMAGED) from error
    if has_table:
        return _refit(study, member, manifest, work)
    return _StoredModel(study, member, work)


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
    if manifest["version"] not in (1, VERSION):
        raise DataError(
            f"The model file has format {manifest['version']!r}, and this mtlcore reads formats up "
            f"to {VERSION}. Upgrade mtlcore."
        )


def _check_method(study: Any) -> None:
    name = study.get("method") if isinstance(study, dict) else None
    if name and isinstance(name, str) and name not in METHODS:
        raise DataError(
            f"The model's method is {name!r}, which this mtlcore does not have. Upgrade mtlcore "
            "or, if someone added that method to their own copy, use that copy."
        )


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise NotStorableError(f"A model file cannot hold a {type(value).__name__}.")
    return value.dtype.str, value.shape, value.tobytes()


def _decode(kind: Any, value: Any) -> Any:
    if kind is ColumnKind:
        return restore_kind(value, _decode)
    dtype, shape, content = value
    if max(shape, default=0) > max(len(content), MOST_ROWS):
        raise ValueError("An empty array may not have a huge side.")
    if np.dtype(dtype).kind not in "biuf":
        raise ValueError("An array must hold numbers.")
    return np.frombuffer(content, dtype).reshape(shape)


def load_model(path: str | PathLike[str], *, progress: Progress = no_progress) -> SavedModel:
    """Open the `model.mtl` of an export. It needs no other file, and runs no code from this one.

    The model is stored fitted, without the training table. A file that holds the table instead, as
    those of format 1 do, is fitted again at its saved settings.

    Parameters
    ----------
    path : path-like
        The model file.
    progress : callable, optional
        Called with a stage's name and the share that is done. It may raise to cancel.

    Returns
    -------
    `SavedModel`
        The model, which predicts new rows from a DataFrame or a file.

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
