"""Which columns are found to name subjects and give times, and which are left alone."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mtlcore import DataError, load_dataset, run_study
from mtlcore.cli import main
from mtlcore.study.settings import study_to_dict
from tests.inputs import INPUTS
from tests.planted_links import OUTCOMES, series, visits


def found(table, **roles):
    roles = load_dataset(table, targets=OUTCOMES, **roles).roles
    return roles.outer_group, roles.group, roles.time


def independent(n_rows=360, seed=0, **effects):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=n_rows)})
    return table.assign(**{n: table["x"] + rng.normal(size=n_rows) for n in OUTCOMES}, **effects)


def plus(table, effect):
    return table.assign(**{name: table[name] + effect for name in OUTCOMES})


@pytest.mark.parametrize(
    ("name", "written"),
    [("Subject", int), ("patient_id", "P{}".format), ("Tier", "P-{}".format), ("kuh", int)],
)
def test_subjects_are_found_in_words_or_numbers_under_any_heading(name, written):
    table = visits(0, 60, 1)
    table = table.assign(Subject=table["Subject"].map(written)).rename(columns={"Subject": name})
    dataset = load_dataset(table, targets=OUTCOMES)
    assert dataset.roles.found == (name, "visit")
    assert dataset.roles.features == ("visit", "age", "height", "dose")
    assert f"{name!r} names 60 subjects, and 'visit' orders their rows" in dataset.notes[0]


def test_the_order_of_the_rows_does_not_matter():
    assert found(visits(0, 60, 1).sample(frac=1, random_state=0)) == (None, "Subject", "visit")
    assert found(series(0, 200).sample(frac=1, random_state=0)) == (None, None, "date")


def test_a_year_orders_a_series_and_a_few_sensors_are_subjects():
    assert found(series(0, 60).drop(columns="date").assign(Year=range(1950, 2010)))[2] == "Year"
    sensors = pd.concat(series(seed, 100).assign(where=name) for seed, name in enumerate("ABC"))
    assert found(sensors) == (None, "where", "date")


@pytest.mark.parametrize("month", [lambda d: d.month, lambda d: d.month_name()])
def test_a_date_may_be_in_several_columns(month):
    dates = pd.date_range("2015-01-01", periods=96, freq="MS")
    table = series(0, 96).drop(columns="date").assign(Year=dates.year, Month=month(dates))
    dataset = load_dataset(table.sample(frac=1, random_state=0), targets=OUTCOMES)
    assert "'Year' with 'Month' orders the rows" in dataset.notes[0]
    np.testing.assert_allclose(np.sort(dataset.times), 2015 + np.arange(96) / 12)


@pytest.mark.parametrize(
    "written",
    [
        lambda n: f"{2000 + n // 12}-{n % 12 + 1:02}",
        lambda n: f"{2000 + n // 4}Q{n % 4 + 1}",
        lambda n: f"{2020 + n // 52}-W{n % 52 + 1:02}",
        lambda n: f"{pd.Timestamp('2021-01-01') + pd.Timedelta(days=n):%d%b%Y}",
        lambda n: f"{pd.Timestamp('2001-01-01') + pd.DateOffset(months=n):%b-%y}",
        lambda n: int(f"{pd.Timestamp('2021-01-01') + pd.Timedelta(days=n):%Y%m%d}"),
        lambda n: f"Week {n}" if n else "Baseline",
    ],
)
def test_times_in_words_keep_their_order(written):
    table = series(0, 120).assign(date=[written(n) for n in range(120)])
    dataset = load_dataset(table, targets=OUTCOMES)
    assert dataset.roles.found == ("date",)
    assert 0 < np.diff(dataset.times).min() > np.diff(dataset.times).max() / 2


def test_a_date_takes_its_time_of_day():
    times = pd.date_range("2024-01-01", periods=240, freq="h")
    table = series(0, 240).assign(date=times.normalize(), clock=times.strftime("%H:%M"))
    np.testing.assert_allclose(np.diff(load_dataset(table, targets=OUTCOMES).times), 1 / 24)


def test_unnamed_numbers_are_found_in_a_log_that_is_sorted_by_date():
    table = visits(0, 30, 0).rename(columns={"Subject": "kuh"}).drop(columns="visit")
    assert found(table.sample(frac=1, random_state=0))[1] == "kuh"


def test_numbers_that_start_again_in_each_site_are_other_subjects():
    table = visits(0, 30, 0)
    table = table.assign(site=table["Subject"] // 6, Subject=table["Subject"] % 6)
    assert found(table) == found(table, group="Subject") == ("site", "Subject", "visit")
    moving = visits(0, 30, 0).assign(site=np.random.default_rng(0).integers(3, size=180))
    assert found(moving) == (None, "Subject", "visit")


def test_sensors_are_found_though_their_clocks_differ():
    parts = [series(seed, 100).assign(unit=name) for seed, name in enumerate("ABC")]
    table = pd.concat(parts, ignore_index=True)
    table["date"] += pd.to_timedelta(np.random.default_rng(0).integers(60, size=300), "s")
    assert found(table) == (None, "unit", "date")


def test_people_of_many_occupations_and_ages_are_no_panel():
    rng = np.random.default_rng(0)
    jobs, age = rng.integers(20, size=360), rng.integers(20, 70, 360)
    table = independent(job=np.array([chr(97 + n) * 4 for n in jobs]), age=age, score=age + jobs)
    assert found(plus(table, rng.normal(size=20)[jobs] + (age - 45) ** 2 / 200)) == (None,) * 3


def test_a_trend_and_periods_that_subjects_share_make_a_time():
    days = np.arange(360)
    assert found(plus(independent(day=days), days / 100))[2] == "day"
    levels, shocks = np.random.default_rng(1).normal(size=(2, 20))
    panel = independent(patient=days // 18, week=days % 18)
    assert found(plus(panel, levels[days // 18] + shocks[days % 18])) == (None, "patient", "week")


def test_batches_that_follow_each_other_are_stretches_of_one_series():
    table = series(0, 300).assign(batch=np.arange(300) // 10)
    assert found(table) == (None, None, "date")


@pytest.mark.parametrize("are_names_reused", [False, True])
def test_classes_are_found_within_schools(are_names_reused):
    rng, classes = np.random.default_rng(0), np.arange(720) // 10
    effects = rng.normal(size=18)[classes // 4] + rng.normal(size=72)[classes]
    names = classes % 4 if are_names_reused else classes
    table = plus(independent(720, school=classes // 4, **{"class": names}), effects)
    assert found(table) == ("school", "class", None)
    assert (
        "72 subjects in the 18 groups of 'school'" in load_dataset(table, targets=OUTCOMES).notes[0]
    )
    if not are_names_reused:
        assert found(table, group="class") == ("school", "class", None)


@pytest.mark.parametrize("seed", range(5))
def test_harmless_ids_and_dates_get_no_role(seed):
    dates = pd.date_range("2024-01-01", periods=360)
    dataset = load_dataset(
        independent(seed=seed, Subject=np.arange(360) // 6, date=dates), targets=OUTCOMES
    )
    assert dataset.links is None
    assert (dataset.roles.features, dataset.roles.identifiers) == (("x", "date"), ("Subject",))


@pytest.mark.parametrize("name", ["birth_date", "DOB", "geboren"])
def test_a_birth_date_is_left_alone(name):
    days = np.random.default_rng(1).integers(20_000, size=360)
    table = independent(**{name: pd.Timestamp("1940-01-01") + pd.to_timedelta(days, "D")})
    assert found(plus(table, (days / 5000 - 2) ** 2)) == (None, None, None)


def test_categories_and_quantities_that_matter_are_left_alone():
    places = np.arange(360)
    for name, values in {"soil": np.array(list("abcde"))[places % 5], "site": places % 5}.items():
        assert found(plus(independent(**{name: values}), places % 5 % 3)) == (None, None, None)
    heat = places // 12
    assert found(plus(independent(heat=heat), 2 * np.sin(heat / 3))) == (None, None, None)


@pytest.mark.parametrize("name", ["household", "students"])
def test_a_count_of_people_stays_a_feature(name):
    sizes = 1 + np.random.default_rng(0).poisson(2, 360)
    for effect in (0, sizes):
        roles = load_dataset(plus(independent(**{name: sizes}), effect), targets=OUTCOMES).roles
        assert (roles.features, roles.found) == (("x", name), ())


def test_one_target_beside_an_id_needs_no_feature():
    table = visits(0, 30, 0)[["Subject", "a"]]
    table["Subject"] = table["Subject"].map("S{}".format)
    assert load_dataset(table, targets="a").roles.group == "Subject"


def test_one_step_undoes_it_also_in_a_saved_study(tmp_path):
    path, flags = INPUTS / "numbered_subjects.csv", ["--targets", "grip,walk"]
    assert "names 48 subjects" in CliRunner().invoke(main, ["inspect", str(path), *flags]).output
    undone = CliRunner().invoke(main, ["inspect", str(path), *flags, "--independent"]).output
    assert "subjects" not in undone

    study = study_to_dict(run_study({}, load_dataset(path, targets=["grip", "walk"])).study)
    assert run_study(study, path).dataset.roles.group == "Subject"
    study["data"]["roles"]["independent"] = True
    (saved := tmp_path / "study.json").write_text(json.dumps(study))
    expected = load_dataset(path, targets=["grip", "walk"], independent=True).roles
    assert run_study(saved, path).dataset.roles == expected
    assert expected.features[0] == "Subject"


def test_an_outer_group_needs_subjects():
    with pytest.raises(DataError, match="needs subjects within it"):
        load_dataset(independent(school=np.arange(360) // 10), targets="a", outer_group="school")
