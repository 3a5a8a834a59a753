"""The default model on rows with subjects or time: its fills, intervals, scores and files."""

from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.metrics import r2_score

from mtlcore import DataError, compare, export_results, load_dataset, load_model, plots, run_study
from mtlcore.results.scores import readable_scores, scores
from mtlcore.study.model_file import model_to_bytes
from tests.inputs import INPUTS
from tests.planted_links import OUTCOMES, holds, series, visits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def with_gaps(table, names=OUTCOMES, share=0.25):
    is_gap = np.random.default_rng(0).random((len(table), len(names))) < share
    return table.assign(**table[names].mask(is_gap))


def run_on(table, targets=OUTCOMES, method="joint", **roles):
    return run_study({"method": method}, load_dataset(table, targets=targets, **roles))


def error(run, truth, names=OUTCOMES):
    misses = (run.fill()[names] - truth[names].to_numpy()).to_numpy()
    return np.sqrt(np.mean(misses[run.dataset.table[names].isna()] ** 2))


def saved(run, folder):
    (folder / "model.mtl").write_bytes(model_to_bytes(run))
    return load_model(folder / "model.mtl")


@pytest.fixture(scope="module")
def whole():
    return visits(0, 50, 1)


@pytest.fixture(scope="module")
def run(whole):
    return run_on(with_gaps(whole), method="")


def test_the_fills_use_the_subjects_other_rows(whole, run):
    apart = run_on(with_gaps(whole), method="", independent=True)
    assert error(run, whole) < 0.8 * error(apart, whole)
    is_gap = run.dataset.Y.isna().to_numpy()
    assert 0.84 < holds(run.predict_interval(), whole[OUTCOMES])[is_gap].mean() < 0.97


@pytest.mark.parametrize("role", ["group", "task_column"])
def test_a_given_column_gives_the_model_of_a_found_one(whole, run, role):
    given = run_on(with_gaps(whole), method="", **{role: "Subject"})
    assert given.study.method == "auto"
    assert_allclose(given.fill()[OUTCOMES], run.fill()[OUTCOMES])


def test_numbered_subjects_are_scored_as_new_people():
    names = ["grip", "walk"]
    run = run_on(INPUTS / "numbered_subjects.csv", names, "")
    stated, truth = scores(run), pd.read_csv(INPUTS / "numbered_subjects_new_true.csv")[names]
    new = INPUTS / "numbered_subjects_new.csv"
    assert (stated["r2"].abs() < 0.2).all()
    assert abs(r2_score(truth, run.predict(new)[names])) < 0.15
    assert stated["coverage"].between(0.83, 0.96).all()
    assert 0.83 < holds(run.predict_interval(new), truth).mean() < 0.96
    assert (stated["later_r2"] > 0.9).all()
    assert set(stated["question"]) == {"a new subject"}


def test_the_three_questions_are_named_apart(run):
    stated = scores(run).mean(numeric_only=True)
    assert stated["r2"] + 0.2 < min(stated["later_r2"], stated["gap_r2"])
    assert [each.partition(",")[0] for each in readable_scores(run)] == [
        "Predicting a new subject", "Predicting a later time", "Filling gaps",
    ]  # fmt: skip
    assert run.verdicts()[0].text.startswith("Predicting a new subject: ")


def test_an_outage_gets_intervals_that_widen_towards_its_middle():
    names, truth = ["level", "salt"], pd.read_csv(INPUTS / "sensor_outage_true.csv")
    run = run_on(INPUTS / "sensor_outage.csv", names)
    ends, is_gap = run.predict_interval(), run.dataset.Y.isna().to_numpy()
    widths = (ends["level_upper"] - ends["level_lower"])[is_gap[:, 0]].to_numpy()
    assert widths[20] > 2 * max(widths[0], widths[-1])
    assert holds(ends, truth[names])[is_gap].mean() > 0.85
    stated = scores(run)
    assert set(stated["question"]) == {"a later time"}
    assert (stated["r2"] < 0.1).all()


def test_a_value_that_is_constant_within_subjects_is_copied(whole):
    names = [*OUTCOMES, "height"]
    table = with_gaps(whole, [*names, "age"], 0.2)
    run = run_on(table, names)
    assert_allclose(run.fill()["height"], whole["height"])
    ends = run.predict_interval()
    assert_allclose(ends["height_upper"], ends["height_lower"], atol=1e-6)
    unknown = table.assign(height=table["height"].mask(table["Subject"] == 100))
    assert np.ptp(run_on(unknown, names).fill()["height"][:6]) < 1e-9
    experiment = run.on_all_labels()
    assert_allclose(experiment.X[:, experiment.encoder.names.index("age")], whole["age"])


def test_a_saved_model_uses_earlier_rows_only_when_they_come_with_the_new(whole, tmp_path):
    earlier, last = whole.query("visit < 6"), whole.query("visit == 6")
    new, run = last.drop(columns=OUTCOMES), run_on(earlier)
    model = saved(run, tmp_path)
    with pytest.warns(UserWarning, match="no other measured row to go by: 50. .* add them"):
        alone = model.predict(new)[OUTCOMES]
    both = pd.concat([new, earlier])
    together = model.predict(both)[OUTCOMES][: len(new)]
    assert r2_score(last[OUTCOMES], alone) + 0.2 < r2_score(last[OUTCOMES], together)
    # A run has those rows itself, and does not count them twice.
    assert_allclose(run.predict(new)[OUTCOMES], together)
    assert_allclose(run.predict(both)[OUTCOMES][: len(new)], together)
    assert len(model.predictor.forecaster.part.groups) == 0
    with pytest.warns(UserWarning, match="have no column 'Subject'"):
        assert_allclose(model.predict(new.drop(columns="Subject"))[OUTCOMES], alone)


def test_a_saved_model_goes_on_from_where_its_series_ended(tmp_path):
    table = series(1, 230)
    new, run = table[200:].drop(columns=OUTCOMES), run_on(table[:200])
    model = saved(run, tmp_path)
    assert_allclose(model.predict(new)[OUTCOMES][:5], run.predict(new)[OUTCOMES][:5], atol=0.5)
    widths = model.predict_interval(new).eval("a_upper - a_lower")
    assert widths.iloc[-1] > 2.5 * widths.iloc[0]


def test_a_saved_model_knows_its_sites_but_not_their_names(tmp_path):
    rng, sites = np.random.default_rng(0), np.arange(400) % 20
    levels, slopes, x = rng.normal(0, 2, 20), rng.normal(size=20), rng.normal(size=400)
    means = levels[sites] + slopes[sites] * x
    table = pd.DataFrame({"site": [f"Upper Mill {n}" for n in sites], "x": x})
    run = run_on(table.assign(**{n: means + rng.normal(0, 0.3, 400) for n in OUTCOMES}))
    model, new = saved(run, tmp_path), table[:20].assign(x=1.0)
    assert_frame_equal(model.predict_interval(new), run.predict_interval(new))
    assert (scores(run)["known_r2"] > scores(run)["r2"] + 0.8).all()
    assert_allclose(model.predict(new)["a"], levels + slopes, atol=0.4)
    assert b"Upper Mill" not in ZipFile(tmp_path / "model.mtl").read("model.msgpack")


def test_a_new_class_borrows_from_its_school():
    rng, classes = np.random.default_rng(0), np.arange(480) // 6
    means = 2 * rng.normal(size=20)[classes // 4] + 0.7 * rng.normal(size=80)[classes]
    whole = pd.DataFrame({"school": classes // 4, "class": classes, "x": rng.normal(size=480)})
    whole = whole.assign(**{name: means + rng.normal(0, 0.5, 480) for name in OUTCOMES})
    run = run_on(whole.assign(**whole[OUTCOMES].mask(pd.Series(classes % 8 == 0), axis=0)))
    assert run.dataset.roles.found == ("class", "school")
    assert error(run, whole) < 1.3


def test_steps_in_the_features_are_found_beside_the_subjects_levels():
    rng, subjects = np.random.default_rng(0), np.arange(400) // 10
    X = pd.DataFrame(rng.random((400, 4))).add_prefix("x")
    steps = 8 * (X["x0"] > 0.5) * (X["x1"] > 0.4)
    noise = rng.normal(size=(40, 2))[subjects] + rng.normal(0, 0.5, (400, 2))
    whole = X.assign(patient=subjects, a=steps + noise[:, 0], b=steps**2 / 8 + noise[:, 1])
    run = run_on(with_gaps(whole), method="")
    assert run.exported.part.within.weights.min() > 0.3
    assert error(run, whole) < error(run_on(with_gaps(whole), method="", independent=True), whole)


def test_a_noisier_subject_gets_wider_intervals():
    rng, subjects = np.random.default_rng(0), np.arange(1200) // 30
    noise = np.where(subjects % 2, 1.5, 0.3)[:, None] * rng.normal(size=(1200, 2))
    table = pd.DataFrame(rng.normal(size=(40, 2))[subjects] + noise, columns=OUTCOMES)
    widths = run_on(table.assign(patient=subjects)).predict_interval().eval("a_upper - a_lower")
    assert widths[subjects % 2 == 1].mean() > 2 * widths[subjects % 2 == 0].mean()


def test_one_target_in_groups_that_drift_is_filled_from_its_neighbours(tmp_path):
    whole = pd.concat([series(n, 60).assign(site=f"S{n}") for n in range(6)], ignore_index=True)
    table = with_gaps(whole).drop(columns="b")
    run, mixed = (run_on(table, ["a"], method, task_column="site") for method in ("", "mixed"))
    assert run.study.method == "linked"
    assert error(run, whole, ["a"]) < 0.7 * error(mixed, whole, ["a"])
    files = {path.name: path for path in export_results(run, tmp_path)}
    assert pd.read_csv(files["effects.csv"])["task"].nunique() == 6
    assert pd.read_csv(files["scores.csv"])["gap_rmse"].notna().all()
    assert_allclose(load_model(files["model.mtl"]).fill(table)["a"], run.fill()["a"])


def test_answers_and_odd_rows_are_exported_and_no_subject_is_named(whole, tmp_path):
    table = whole.assign(
        Subject=whole["Subject"].map("Case {}x".format),
        ill=np.where(whole["a"] > 20, "yes", "no"),
        stage=pd.cut(whole["b"], 3, labels=["red", "green", "blue"]).astype("str"),
    )
    names = ["a", "ill", "stage"]
    table = with_gaps(table.drop(columns="b"), names)
    table.loc[:3, "Subject"], table.loc[10:12, "visit"] = None, None
    run = run_on(table, names)
    files = {path.name: path for path in export_results(run, tmp_path)}
    assert pd.read_csv(files["completed.csv"])[names].notna().all(axis=None)
    is_gap = table["ill"].isna()
    assert (run.predict_classes()["ill"] == np.where(whole["a"] > 20, "yes", "no"))[
        is_gap
    ].mean() > 0.8
    assert "Case 1" not in files["report.html"].read_text("utf-8")


def test_a_comparison_holds_out_found_subjects(whole):
    comparison = compare(load_dataset(whole, targets=OUTCOMES), ["joint"], repeats=3)
    assert "keeping each subject's rows together" in " ".join(comparison.notes)


def test_a_comparison_on_cells_lets_a_subjects_other_rows_fill_them(whole):
    dataset = load_dataset(whole, targets=OUTCOMES)
    results = compare(dataset, ["joint"], repeats=3, holdout="cells").results
    assert results.gain("joint", "ridge").mean > 50


def test_a_timeline_shows_one_subjects_points_fills_and_band(run):
    own = run.dataset.table["Subject"] == 103
    band, _, filled, measured = plots.timeline_figure(run, 103).data[:4]
    assert_allclose(measured.y, run.dataset.table["a"][own])
    assert_allclose(np.fmax(filled.y, measured.y), run.fill()["a"][own], atol=1e-3)
    is_gap = np.isnan(measured.y)
    assert is_gap.any()
    assert_allclose(band.y[:6][is_gap], run.predict_interval()["a_lower"][own][is_gap])
    with pytest.raises(DataError, match=r"no subject '7'\. Choose one such as '100'"):
        plots.timeline_figure(run, 7)
    with pytest.raises(DataError, match="no subjects and no time"):
        plots.timeline_figure(run_study({}, "voters"))
