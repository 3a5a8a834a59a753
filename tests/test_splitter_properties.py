"""No split leaks, whatever the table's shape, its gaps, its subjects and its times."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mtlcore.base.labels import Labels
from mtlcore.base.splitters import Subjects, SubjectsInTime, Time
from mtlcore.validation.splitters import SplitSettings, split_labels
from mtlcore.validation.tuning import count_folds

seeded = settings(derandomize=True, deadline=None, max_examples=150)
seeds = st.integers(0, 2**20)


@st.composite
def tables(draw, kinds=("rows", "subjects", "time", "both")):
    """Labels under a splitter, with the subjects and the times that it must respect."""
    rng, kind = np.random.default_rng(draw(seeds)), draw(st.sampled_from(kinds))
    n_rows, n_tasks = draw(st.integers(3, 120)), draw(st.integers(1, 4))
    Y = rng.normal(size=(n_rows, n_tasks))
    Y[1:][rng.random((n_rows - 1, n_tasks)) < draw(st.sampled_from([0, 0.3, 0.8]))] = np.nan
    subjects = rng.integers(draw(st.integers(1, 40)), size=n_rows)
    times = rng.integers(draw(st.integers(1, 60)), size=n_rows).astype(float)
    by_subject = Subjects.of(subjects, 0)
    splitter = {
        "rows": None,
        "subjects": by_subject,
        "time": Time(times),
        "both": SubjectsInTime(by_subject.keys, times),
    }[kind]
    units = subjects if kind in ("subjects", "both") else np.arange(n_rows)
    return Labels.from_dense(Y).under(splitter), units, times if kind in ("time", "both") else None


def assert_apart(earlier, later, units, times):
    assert not set(units[earlier]) & set(units[later])
    if times is not None and len(earlier) and len(later):
        assert times[earlier].max() < times[later].min()


@seeded
@given(tables(), seeds, st.sampled_from(["all", 5]), st.sampled_from([0, 0.1, 0.3]))
def test_no_part_shares_a_subject_with_another_or_comes_too_early(table, seed, limit, rotation):
    labels, units, times = table
    split = split_labels(labels, SplitSettings(limit, seed=seed, rotation=rotation))
    validation, test = labels.rows[split.validation], labels.rows[split.test]
    assert set(labels.rows[split.train]) <= set(split.training_rows)
    assert_apart(split.training_rows, validation, units, times)
    assert_apart(split.training_rows, test, units, times)
    assert_apart(validation, test, units, times)
    assert limit == "all" or labels.select(split.train).counts.max() <= limit


@seeded
@given(tables(), seeds)
def test_a_split_never_reads_the_labels(table, seed):
    labels, split = table[0], SplitSettings(5, seed=seed)
    first, second = (
        split_labels(labels.with_values(v), split) for v in (labels.values, labels.rows)
    )
    for name, mask in vars(first).items():
        assert np.array_equal(mask, getattr(second, name))


@seeded
@given(tables(("subjects", "time", "both")), st.integers(2, 10))
def test_inner_folds_keep_the_same_rules_and_hold_a_row_out_once_at_most(table, n_folds):
    labels, units, times = table
    folds = labels.splitter.folds(n_folds)
    for train, held_out in folds:
        assert_apart(train, held_out, units, times)
    held_out = [row for _, rows in folds for row in rows]
    assert len(held_out) == len(set(held_out))


@seeded
@given(tables(("rows",)), seeds, st.integers(2, 6))
def test_a_repeated_row_is_tuned_on_only_beside_its_original(table, seed, n_folds):
    labels = table[0]
    originals = np.arange(labels.shape[0]) // 2 * 2
    for train, validation in count_folds(labels, n_folds, seed, originals):
        assert_apart(train.rows, validation.rows, originals, None)
        assert len(train) + len(validation) == len(labels)


@seeded
@given(tables(("subjects",)), seeds, st.sampled_from([3, 5, 10]))
def test_the_folds_of_cross_validation_test_every_label_once(table, seed, n):
    splits = (SplitSettings("all", "own", 0, 1 / n, seed, rotation=fold / n) for fold in range(n))
    assert (sum(split_labels(table[0], each).test for each in splits) == 1).all()


def test_subjects_in_time_leave_labels_in_every_part_of_a_panel():
    subjects, times = np.divmod(np.arange(600), 10)
    splitter = SubjectsInTime(Subjects.of(subjects, 0).keys, times.astype(float))
    split = split_labels(Labels.from_dense(np.ones((600, 1))).under(splitter), SplitSettings("all"))
    assert (split.train.sum(), split.validation.sum(), split.test.sum()) == (26 * 6, 14 * 2, 20 * 2)
