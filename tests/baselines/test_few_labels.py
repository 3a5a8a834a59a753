import pytest

from mtlcore import compare, make_tasks
from mtlcore.models.methods import METHODS
from tests.tables import yes_no_tasks


@pytest.mark.parametrize("name", ["curriculum", "sparse_low_rank", "mutual_information"])
def test_it_clearly_gains_on_closely_related_tasks_with_twenty_labels(name):
    dataset = yes_no_tasks() if METHODS[name].needs else make_tasks(n_clusters=1)[0]
    verdict = compare(dataset, [name], labels_per_task=20, refit=False).verdict
    assert verdict.sharing_helps
    assert (verdict.challenger, verdict.baseline) == (name, METHODS[name].unshared)
