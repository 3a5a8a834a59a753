import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import r2_score, roc_auc_score

from mtlcore import TaskKFold
from mtlcore.base.labels import Labels
from mtlcore.base.metrics import auc, kendall_tau, masked_score
from mtlcore.validation.splitters import SplitSettings, split_labels

FULL = Labels.from_dense(np.zeros((200, 3)))


@pytest.mark.parametrize("rows", ["own", "same"])
def test_parts_share_no_row_and_tasks_get_their_labels(rows):
    split = split_labels(FULL, SplitSettings(labels_per_task=30, rows=rows))
    parts = [FULL.select(cells) for cells in (split.train, split.validation, split.test)]
    assert [list(part.counts) for part in parts] == [[30] * 3, [40] * 3, [40] * 3]
    for one, other in itertools.combinations(parts, 2):
        assert not set(one.rows) & set(other.rows)
    assert (len(parts[0].labelled_rows) == 30) == (rows == "same")


def test_the_seed_decides_the_split():
    first, again, other = (split_labels(FULL, SplitSettings(seed=seed)).test for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


def test_every_group_is_split_in_proportion_and_trains_on_something():
    tasks = np.repeat([0, 1, 2], [1, 10, 100])
    labels = Labels.from_grouped(tasks, np.zeros(111), 3)
    split = split_labels(labels, SplitSettings())
    assert list(labels.select(split.train).counts) == [1, 6, 60]
    assert list(labels.select(split.test).counts) == [0, 2, 20]


def test_folds_spread_a_rare_task_evenly():
    Y = np.zeros((100, 2))
    Y[5:, 1] = np.nan
    held_out = [test for _, test in TaskKFold(5).split(Y, Y)]
    assert [(test < 5).sum() for test in held_out] == [1] * 5
    assert sorted(np.concatenate(held_out)) == list(range(100))


@pytest.mark.parametrize("n_ranks", [4, 60])
def test_tau_counts_the_pairs_whose_true_ranks_differ(n_ranks):
    truth, predicted = np.random.default_rng(0).integers(0, n_ranks, (2, 50)).astype(float)
    true_signs = np.sign(np.subtract.outer(truth, truth))
    agreement = true_signs * np.sign(np.subtract.outer(predicted, predicted))
    assert kendall_tau(truth, predicted) == pytest.approx(
        agreement.sum() / np.abs(true_signs).sum()
    )
    assert auc(1.0 * (truth > 1), predicted) == pytest.approx(roc_auc_score(truth > 1, predicted))
    assert kendall_tau(truth, np.zeros(50)) == 0
    assert np.isnan(kendall_tau(np.zeros(50), predicted))


def test_the_masked_score_skips_gaps_and_keeps_weights():
    truth, predicted, weights = np.random.default_rng(0).random((3, 20))
    Y = np.column_stack([np.where(np.arange(20) < 5, np.nan, truth), np.full(20, np.nan)])
    found = masked_score(Y, np.column_stack([predicted] * 2), sample_weight=weights)
    assert found == pytest.approx(r2_score(truth[5:], predicted[5:], sample_weight=weights[5:]))
