"""The jobs behind a fit on all labels: the fit itself, and then its cross-validation."""

from collections.abc import Hashable
from dataclasses import replace

from mtlcore.evaluation.fitting import Fit
from mtlcore.study.run import StudyRun
from mtlcore.ui import waiting
from mtlcore.ui.frame import end_page
from mtlcore.ui.jobs import FITS, Kind

_FITTING, _SCORING = Kind("Fitting on all labels", FITS), Kind("Cross-validating", FITS)


def _key(run: StudyRun) -> Hashable:
    """Without the coverage, so that moving it ends no job."""
    return run.whole_dataset.key, run.study.tasks, run.procedure, run.study.split.seed


def _fit_and_predict(run: StudyRun) -> Fit:
    run.predictions()
    return run.exported


def fit_on_all_labels(run: StudyRun) -> None:
    """Give the run its exported fit, or end the page until a job has made it."""
    job = waiting.unasked(_FITTING, _key(run), run, _fit_and_predict)
    if (fit := waiting.result_of(job)) is None:
        waiting.end_earlier(_SCORING)
        waiting.pending(job, "Fitting on all labels. It goes on if you leave this page.")
        end_page()
    run.exported = replace(fit, work=run.work)


def is_scored(run: StudyRun, words: str) -> bool:
    """Give the run its held-out scores, or show `words` until a job has them."""
    job = waiting.unasked(
        _SCORING,
        (_key(run), tuple(map(run.plan, run.parts))),
        run,
        lambda own: {part: own.results(part) for part in own.parts},
    )
    if (scored := waiting.result_of(job)) is None:
        waiting.pending(job, words, "Cancelled before these predictions were scored.")
        return False
    run.scored.update(scored)
    return True
