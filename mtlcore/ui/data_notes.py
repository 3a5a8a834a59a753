"""What was done to a table: the doubts about it, and one short list of the rest."""

from mtlcore.data.dataset import Dataset
from mtlcore.data.non_measurements import describe_non_measurements
from mtlcore.data.remarks import ONE_TASK
from mtlcore.ui import text

_FEWEST_SHOWN = 4
# How the notes begin that need a look, beside the data set's caveats.
_DOUBTFUL = ("Far outliers", "Tasks whose labels never vary", "Tasks with under", ONE_TASK)
# How those begin that only say how a column is modelled, beside the kinds' own headings.
_ROUTINE = ("Kept to identify", "Modelled on", "Yes/no tasks", "Gaps and infinities", "These rules")


def doubts_about(dataset: Dataset) -> list[str]:
    odd_cells = describe_non_measurements(dataset.table, dataset.set_aside)
    others = (note for note in dataset.notes if note.startswith(_DOUBTFUL))
    return list(dict.fromkeys((*dataset.caveats, *others, *odd_cells)))


def list_changes(dataset: Dataset, title: str, *first: str) -> None:
    """Every note that is no doubt. Only routine ones are ever folded away."""
    kinds, doubts = dataset.fitted_kinds.values(), doubts_about(dataset)
    headings = {heading for kind in kinds for heading in (kind.heading, kind.target_heading)}
    starts = (*_ROUTINE, *filter(None, headings))
    notes = [note for note in (*first, *dataset.notes) if note not in doubts]
    notes.sort(key=lambda note: note.startswith(starts))
    n_shown = max(_FEWEST_SHOWN, sum(not note.startswith(starts) for note in notes))
    if len(notes) == n_shown + 1:  # The fold itself would take that line.
        n_shown += 1
    text.short_list(title, notes[:n_shown], notes[n_shown:])
