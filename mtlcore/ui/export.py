"""The fit on all labels: its job, new rows to predict, and files to take away."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from mtlcore.base.errors import DataError, count
from mtlcore.base.stages import Work
from mtlcore.base.wording import Finding, warning
from mtlcore.models.fitting import Fit
from mtlcore.models.methods import METHODS
from mtlcore.results.export import zipped
from mtlcore.results.imputations import ABOUT, imputations_csv
from mtlcore.results.predictions import prediction_files, preview
from mtlcore.results.result import File
from mtlcore.study.fits import Scored
from mtlcore.study.fitted_model import FittedModel
from mtlcore.study.model_file import model_from_bytes
from mtlcore.study.predictions import Predictions
from mtlcore.study.run import StudyRun
from mtlcore.ui import text, waiting
from mtlcore.ui.controls import CONTROLS, EXPORT_KEYS
from mtlcore.ui.downloads import download_button
from mtlcore.ui.jobs import FITS, Kind
from mtlcore.ui.page import end_page
from mtlcore.ui.read_options import read_options_form
from mtlcore.ui.results import show_table
from mtlcore.ui.state import Belongings, NewRows, OpenModel, visitor
from mtlcore.ui.uploader import Upload, uploader

_FITTING, _SCORING = Kind("Fitting on all labels", FITS), Kind("Cross-validating", FITS)

Model = TypeVar("Model", bound=FittedModel)


def new_rows_form(
    run: FittedModel, label: str, place: str, owner: Belongings | OpenModel
) -> tuple[Predictions, NewRows] | None:
    """Predictions for an uploaded file, and that file. It is kept by `owner`, and ends with it."""

    def take(file: Upload | None) -> None:
        owner.new_rows = NewRows(file) if file else None

    uploader(
        label,
        place,
        owner.new_rows.file if owner.new_rows else None,
        take,
        help="The file can have any format that the Data page takes. Its columns are matched by "
        "name. If the rows have some of the outcomes, the automatic blend uses those too.",
    )
    if owner.new_rows is None:
        return None
    file, options = owner.new_rows
    with st.expander("How to read the file"):
        options = read_options_form(options, None, file.id, "As in training")
    rows = owner.new_rows = NewRows(file, options)
    arguments = file.content, run.study.coverage, file.name, options.given()
    predict = partial(run.predictor.for_new_rows, *arguments)
    try:
        # In the visitor's own cache, never in the shared one.
        about = rows.key, run.key, run.source
        return visitor().work.cache.get(about, predict), rows
    except DataError as problem:
        text.error(f"The rows of {file.name} are not predicted. {problem}")
        return None


def offer_explored(run: StudyRun) -> None:
    """Where the other pages stand at other settings than the export, a button takes them over."""
    values = visitor().values
    differing = [key for key, own in EXPORT_KEYS.items() if values[key] != values[own]]
    # Export has controls for these, and moving those is no reason for an offer.
    for key in {"learners", "coverage", "test"}.intersection(differing):
        if values[key] == CONTROLS[key].default:
            differing.remove(key)
    others = [key for key in differing if key != "tasks"]
    with st.container(key="explored", gap="xsmall"):
        # A method that has a page is called as the section of the settings with its sliders.
        for name in (name for name, method in METHODS.items() if name == method.section):
            method = METHODS[name]
            keys = [key for key in differing if CONTROLS[key].section in method.reads]
            others = [key for key in others if key not in keys]
            if keys and not method.obstacle(run.dataset, run.dataset.labels):
                label = f"Export {method.title} with these settings"
                _offer(label, _describe(keys), keys, method=name, tuned=False)
        # While groups are related, the kept tasks are groups, and the export's are targets.
        if "tasks" in differing and values["tasks"] and not values["relate"]:
            _offer("Export only these", f"{count(len(values['tasks']), 'task')} only", ["tasks"])
        if others:
            _offer("Export with these settings", _describe(others), others)


def _describe(keys: list[str]) -> str:
    return "; ".join(CONTROLS[key].describe(visitor().study) for key in keys)


def _offer(label: str, explored: str, keys: list[str], **chosen: Any) -> None:
    guest = visitor()
    chosen |= {EXPORT_KEYS[key]: guest.values[key] for key in keys}
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(label, on_click=guest.set_for_this_data, args=(chosen,), size="small")
        text.caption(f"The other pages show {explored}, which this export does not use.")


def _key(run: StudyRun) -> Hashable:
    """Without the coverage, so that moving it ends no job."""
    return run.whole_dataset.key, run.study.tasks, run.procedure, run.study.split.seed


def _fit_and_predict(run: StudyRun) -> Fit:
    run.predictions()
    run.for_effects.exported  # noqa: B018
    return run.exported


def fit_on_all_labels(run: StudyRun) -> None:
    """Give the run its exported fit, or end the page until a job has made it."""
    words = "Fitting on all labels. You can leave this page while it runs."
    if (fit := waiting.result(_FITTING, _key(run), run, _fit_and_predict, words)) is None:
        waiting.end_earlier(_SCORING)
        end_page()
    run.exported = replace(fit, work=run.work)


def is_scored(run: StudyRun, words: str) -> bool:
    """Give the run its held-out scores, or show `words` until a job has them."""

    parts: tuple[Scored, ...] = (*run.study.parts, "known")
    scored = waiting.result(
        _SCORING,
        (_key(run), tuple(map(run.protocol, run.study.parts))),
        run,
        lambda own: {part: own.results(part) for part in parts},
        words,
        "You cancelled the scoring, so the quality of these predictions is unknown.",
    )
    run.scored.update(scored or {})
    return scored is not None


def download_buttons(run: Model, key: Hashable, files: Callable[[Model], dict[str, File]]) -> None:
    """`key` tells which new rows the files are about, and is None without any."""
    button = partial(download_button, key=(run.key, run.source, key), run=run)
    with st.container(horizontal=True, gap="small"):
        button(
            "mtlcore-results.zip",
            write=lambda own: zipped(files(own)),
            help="One archive with all of these files.",
            label="Everything, zipped",
        )
        for name, file in files(run).items():
            button(name, write=partial(lambda name, own: files(own)[name](), name), help=file.about)


def imputations_form(run: StudyRun) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        help = "Take about as many as the percentage of rows with a blank."
        m = st.number_input("Imputed tables", 2, 100, 20, key="n_imputations", help=help, width=160)
        write = partial(imputations_csv, m=m)
        download_button(
            "imputations.csv", write=write, help=ABOUT, key=(run.key, run.source, m), run=run
        )


def saved_model_form() -> None:
    guest = visitor()

    def take(file: Upload | None) -> None:
        guest.model = OpenModel(file) if file else None

    help = "The model.mtl from the Export page or from `mtlcore fit`."
    uploader(
        "A model file", "model_file", guest.model.file if guest.model else None, take, help=help
    )
    if guest.model is None:
        st.caption("Predict new rows with an exported model. The training file is not needed.")
        return
    try:
        _predict_with(guest.model)
    except DataError as problem:
        text.error(problem)


def _predict_with(opened: OpenModel) -> None:
    if opened.model is None:
        with st.spinner("Opening the model"):
            opened.model = model_from_bytes(opened.file.content, Work())
    model = opened.model
    text.notices(Finding(model.describe(), "good"), *(warning(n) for n in model.notes))
    if (found := new_rows_form(model, "Rows to predict", "model_rows", opened)) is None:
        return
    predictions, rows = found
    text.notices(model.describe(predictions))
    text.warnings(*predictions.notes, *model.predictor.without_intervals(predictions))
    download_buttons(model, rows.key, lambda own: prediction_files(own, predictions))
    show_table(preview(model, predictions, "the new file"))
