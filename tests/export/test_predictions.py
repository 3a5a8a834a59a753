import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtlcore import FETR, DataError, FSICRefiner, load_dataset, run_study
from tests.tables import plots_table, predictions_table, sites_table

CROPS = ["wheat", "barley", "oats"]


def test_the_method_is_refitted_on_all_labels_even_hidden_ones():
    dataset = load_dataset(plots_table())
    found = run_study({"method": "fetr", "split": {"labels_per_task": 5}}, dataset).predict()
    assert list(found) == ["row", "plot_id", *CROPS]
    assert_allclose(found[CROPS], FETR().fit(dataset.X, dataset.Y).predict(dataset.X))


@pytest.mark.parametrize("method", ["fsic", "fetr", "independent"])
def test_gaps_are_filled_in_the_targets_own_units(method):
    table, whole = plots_table(), plots_table(missing=0)
    run = run_study({"method": method}, load_dataset(table, log=["barley"]))
    filled, known = run.fill()[CROPS], table[CROPS].notna()
    assert_array_equal(filled[known], table[CROPS])
    assert ((filled - whole[CROPS])[~known].abs().mean() < 0.4 * whole[CROPS].std()).all()


def test_new_rows_are_matched_by_name_and_fallbacks_are_reported():
    table = plots_table()
    run = run_study({"method": "fsic"}, table)
    new = table.loc[[7, 3], ["soil", "sun", "plot_id", "rain"]]
    assert_allclose(
        run.predict(new)[["plot_id", *CROPS]], run.predict().loc[[7, 3], ["plot_id", *CROPS]]
    )
    with pytest.warns(UserWarning, match="unseen 'peat' in 2 rows"):
        assert run.predict(new.assign(soil="peat"))[CROPS].notna().all(axis=None)
    with pytest.raises(DataError, match="no column 'rain'"):
        run.predict(new.drop(columns="rain"))
    with pytest.raises(DataError, match="'rain' must hold numbers"):
        run.predict(new.assign(rain=["dry", "wet"]))


@pytest.mark.parametrize(
    ("method", "fallback"), [("fetr", "pooled model"), ("fsic", "mean over all tasks")]
)
def test_grouped_rows_get_their_own_task_and_an_unseen_task_its_fallback(method, fallback):
    run = run_study(
        {"method": method}, load_dataset(sites_table(), targets="effect", task_column="site")
    )
    with pytest.warns(UserWarning, match=f"'9'.*{fallback}"):
        found = run.predict(pd.DataFrame({"dose": 0.5, "site": [4, 1, 9]}))
    assert_allclose(found.effect, [9, 6, 7.5], atol=0.3)


def test_given_predictions_go_straight_to_the_refiner():
    table = predictions_table()
    run = run_study({}, table)
    S = table[run.dataset.task_names]
    assert_allclose(run.predict()[list(S)], FSICRefiner().fit(S).transform(S))
    assert run.verdicts()[0].tone == "good"
    assert list(run.clusters()["cluster"]) == [1, 1, 1]
    with pytest.raises(DataError, match="only predictions"):
        run.fit("fetr")


def test_a_row_that_lacks_a_prediction_comes_back_as_it_was():
    table = predictions_table().filter(like="pred")
    table.loc[0, "a_pred"] = np.nan
    with pytest.warns(UserWarning, match="lack a prediction.*: 1"):
        found = run_study({}, table).predict()
    assert_array_equal(found.loc[0, list(table)], table.loc[0])


def test_after_narrowing_grouped_data_only_the_kept_tasks_rows_are_exported():
    table = sites_table()
    table.loc[::5, "effect"] = np.nan
    run = run_study({"tasks": [0, 2]}, load_dataset(table, targets="effect", task_column="site"))
    filled = run.fill()
    kept = table[table.site.isin([1, 3])]
    assert list(filled.row) == list(kept.index + 1)
    assert_array_equal(filled.effect[kept.effect.notna().to_numpy()], kept.effect.dropna())


def test_new_rows_read_codes_as_the_training_data_did(tmp_path):
    table = plots_table().replace({"soil": {"clay": "1.10", "loam": "1.20", "sand": "A3"}})
    table[table.soil != "A3"].to_csv(tmp_path / "new.csv", index=False)
    run = run_study({}, load_dataset(table, as_text=["soil"]))
    assert_allclose(
        run.predict(tmp_path / "new.csv")[CROPS], run.predict()[CROPS][table.soil != "A3"]
    )


def test_refined_probabilities_stay_probabilities():
    table = 1 / (1 + np.exp(-4 * predictions_table().filter(like="pred")))
    found = run_study({}, table).predict()[list(table)]
    assert 0 <= found.min(axis=None) < found.max(axis=None) <= 1


def test_predict_for_takes_numbers_as_names_where_tasks_are_named_so():
    dataset = load_dataset(sites_table(), targets="effect", task_column="site")
    model = FETR(shared_mean=True).fit(dataset.X, dataset.Y)
    for sites in (dataset.table.site, dataset.table.site.astype(int)):
        assert_allclose(model.predict_for(dataset.X, sites), dataset.table.effect, atol=0.5)
