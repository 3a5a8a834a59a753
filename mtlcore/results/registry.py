"""The table of results. A new result is one subclass of `Result`, and one line here."""

from mtlcore.results import effects, measuring, model, notes, relations, scores
from mtlcore.results.imputations import Imputations
from mtlcore.results.predictions import CompletedTable
from mtlcore.results.reproduce import Reproduction
from mtlcore.results.result import Export, Result
from mtlcore.results.timelines import Timelines

# In the order in which they are shown.
RESULTS: dict[str, type[Result]] = {
    "verdicts": notes.Verdicts,
    "warnings": notes.Warnings,
    "completed": CompletedTable,
    "imputations": Imputations,
    "model": model.ModelSummary,
    "effects": effects.GroupEffects,
    "scores": scores.Scores,
    "observed": scores.Observed,
    "timelines": Timelines,
    "tasks": model.EachTask,
    "weights": model.Weights,
    "dependence": relations.Dependence,
    "covariances": relations.LearnedCovariances,
    "pairs": relations.Pairs,
    "clusters": relations.Clusters,
    "stop_measuring": measuring.StopMeasuring,
    "measure_next": measuring.MeasureNext,
    "data": notes.DataNotes,
    "reproduction": Reproduction,
}


def results_of(export: Export) -> dict[str, Result]:
    """The results that apply to an export, by name."""
    results = {name: kind(export) for name, kind in RESULTS.items()}
    return {name: result for name, result in results.items() if result.applies()}
