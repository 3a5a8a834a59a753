"""Roles decide types, and what people write in their cells keeps its meaning."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from mtlcore import DataError, load_dataset, read_table, run_study
from mtlcore.base.answers import natural_order, no_and_yes
from mtlcore.cli import main
from mtlcore.models.methods import METHODS
from tests.inputs import AGREEMENT, CASES, INPUTS, WATER, notes

RANDOM = np.random.default_rng(0)
BASE = pd.DataFrame({"x": RANDOM.random(24).round(2), "y": RANDOM.random(24).round(2)})


@pytest.fixture
def load(tmp_path):
    """A CSV whose first column, `c`, repeats these cells."""

    def load(cells, **roles):
        table = BASE.copy()
        table.insert(0, "c", np.resize(cells, len(BASE)))
        table.to_csv(tmp_path / "t.csv", index=False)
        return load_dataset(tmp_path / "t.csv", **{"targets": "y"} | roles)

    return load


@pytest.mark.parametrize("name", CASES)
def test_each_file_gives_its_right_result_in_python_and_on_the_command_line(name):
    roles, read, expected = CASES[name]
    dataset = load_dataset(INPUTS / name, **roles)
    assert read(dataset) == expected
    flags = [
        f"--{role.replace('_', '-')}={','.join(np.atleast_1d(names))}"
        for role, names in roles.items()
    ]
    output = CliRunner().invoke(main, ["inspect", str(INPUTS / name), *flags]).output
    assert all(line in output for line in (dataset.summary, *dataset.notes))


CODES = [
    ["1.1", "1.10", "2.0"],
    ["1", "2", "3b"],
    ["1E3", "2E3", "3E3"],
    ["1,3", "1,30", "2"],
    ["01/02/2024", "03/04/2024", "1/2/2024"],
    ["10%", "20%", "<5%"],
    ["+1", "1", "2"],
    ["NA", "EU", "AS"],
    ["5 kg", "10 kg", "15 kg"],
]


@pytest.mark.parametrize("role", ["identifiers", "task_column", "group", "categorical"])
@pytest.mark.parametrize("codes", CODES, ids=" ".join)
def test_codes_stay_as_written(load, codes, role):
    dataset = load(codes, **{role: "c"})
    assert list(dataset.table.c[:3]) == codes
    assert "Column 'c'" not in notes(dataset)


def test_plain_codes_stay_numbers_and_gaps_name_no_group(load):
    assert load(["10", "2", "NA"], task_column="c").task_names == ["2", "10"]
    assert load(["10.1", "2.10", "-9"], task_column="c", missing=-9).task_names == ["2.10", "10.1"]
    assert list(load(["a", "A", "NA"], identifiers="c").table.c[:3]) == ["a", "A", "NA"]


@pytest.mark.parametrize("codes", [["1.1", "1.10", "2.1"], [*"12" * 11, "3", "3b"]])
def test_a_feature_whose_codes_numbers_would_merge_is_suggested_as_categories(load, codes):
    assert set(load(codes).table.c) == set(codes)


@pytest.mark.parametrize("form", ["{}.{}", "{}E{}"])
def test_numbered_samples_are_identifiers_under_any_name(tmp_path, form):
    codes = [form.format(batch, number) for batch in (1, 2) for number in range(1, 13)]
    rows = (f"{code};1.{100 + n * n};{n % 5},5" for n, code in enumerate(codes))
    (tmp_path / "t.csv").write_text("\n".join(["Probe;Masse;Wert", *rows]))
    dataset = load_dataset(tmp_path / "t.csv")
    assert (list(dataset.row_ids.Probe), dataset.table.Masse[0]) == (codes, 1100)


@pytest.mark.parametrize("choices", [["1,2,4", "2", "3,4"], ["1,3", "2", "2,4", "1,4"]])
def test_ticked_choices_among_whole_numbers_are_text(choices):
    content = "q,age\n" + "".join(f'"{each}",30\n' for each in choices)
    assert list(read_table(content.encode()).q) == choices


def test_y_and_yes_are_one_answer(load):
    assert list(load(["Yes", "y", "N", "no"], targets="c").Y.c[:4]) == [1, 1, 0, 0]


def test_a_mixed_column_is_refused_only_where_it_is_measured(load):
    cells = ["1.5", "2.5", "pending", "3.5", "lost"]
    with pytest.raises(DataError, match="mixes numbers with"):
        load(cells)
    assert load(cells, features="x").roles.features == ("x",)


def test_letter_case_is_kept_where_it_is_all_that_differs_or_on_request(load):
    assert load(["AA", "Aa", "aa"]).table.c.nunique() == 3
    assert load(["North", "north", "South"], task_column="c").task_names == ["North", "South"]
    assert load(["North", "north", "South"], as_text="c").table.c.nunique() == 3


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        ("0,4|< 0,1|≥10|5+", {}, [0.4, 0.05, 10, 5]),
        ("4 mg/L|<=1 mg/L|2 mg/L|BDL", {}, [4, 0.5, 2, 0.5]),
        ("0.2|0.9|<LOD|>ULOQ|n.d.", {}, [0.2, 0.9, 0.1, 0.9, 0.1]),
        ("0.7|(0.3)|ND (0.1)|TNTC", {}, [0.7, -0.3, 0.05, 0.7]),
        ("0 - Not at all|4|10 (Very)", {}, [0, 4, 10]),
        ("-3|<-5|2", {}, [-3, -5, 2]),
        ("<0.1|<0.2|ND", {}, [0.05, 0.1, 0.05]),
        ("1.5|<1|>9", {"below_limit": "zero"}, [1.5, 0, 9]),
        ("1.5|<1|>9", {"below_limit": "limit"}, [1.5, 1, 9]),
        ("1.5|<1|>9", {"below_limit": "sqrt2"}, [1.5, 0.5**0.5, 9]),
        ("1.5|<1|>9", {"below_limit": "missing"}, [1.5, np.nan, np.nan]),
        ("0.5|1.5|ND", {"missing": "ND"}, [0.5, 1.5, np.nan]),
        ("0.5|1.5|ND|-999.0", {"missing": -999}, [0.5, 1.5, 0.25, np.nan]),
        ("0.5|1.5|ND|-999", {}, [0.5, 1.5, 0.25, -999]),
        ("1990|2001|n.d.", {}, [1990, 2001, np.nan]),
        ("0|1|ND", {}, [0, 1, np.nan]),
    ],
)
def test_laboratory_values(cells, options, values):
    content = "well;v\n" + "".join(f"w{n};{cell}\n" for n, cell in enumerate(cells.split("|")))
    assert_allclose(read_table(content.encode(), **options)["v"], values)


def test_a_first_row_of_laboratory_values_is_data():
    assert len(read_table(b"well,a,b\nw1,ND,BDL\nw2,0.4,0.2\nw3,0.9,0.7\nw4,0.2,0.1\n")) == 4


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(18, 90), -9, -9, -9], ["-9"]),
        ([*range(24, 64), 99, 99, 99], ["99"]),
        ([1, 2, 3, 4, 5, 98, 99, 99], ["99", "98"]),
        ([0, 1, 0, -9, -8], ["-9", "-8"]),
        ([*np.linspace(-5, 30), -999.9], ["-999.9"]),
        ([*np.linspace(0, 9000), -200], ["-200"]),
        ([*range(-9, 30)], None),
        ([*range(40, 100)], None),
        ([-1, 0, 1], None),
        ([1, 1, 2, 3, 5, 9], None),
        ([1, 2, 4, 9, 20, 45, 99], None),
    ],
)
def test_sentinels_are_noticed_only_where_they_stand_apart(values, codes):
    table = pd.DataFrame({"x": np.arange(len(values)) % 3, "v": values}, dtype=float)
    set_aside = load_dataset(table, targets="v").kinds["v"].set_aside
    assert set_aside == tuple(map(float, codes or ()))


@pytest.mark.parametrize(
    "missing",
    [[-200, -999], ["-200", -999.0], np.array([-200, -999]), {"nitrate": -200, "lead": [-999]}],
)
def test_sentinels_are_declared_by_numbers(missing):
    dataset = load_dataset(INPUTS / "sentinels.csv", **WATER, missing=missing)
    assert (dataset.labels.counts.tolist(), dataset.caveats) == ([33, 29], ())
    assert read_table(INPUTS / "sentinels.csv", missing=missing)["lead"].min() > 0


def test_a_code_for_one_column_spares_the_others():
    table = read_table(b"age,rating\n99,99\n40,3\n", missing={"rating": 99})
    assert table.count().tolist() == [2, 1]


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly Disagree|Somewhat disagree|Neither agree nor disagree|Somewhat agree|Agree",
        "Very dissatisfied|Dissatisfied|Neutral|Satisfied|Very satisfied",
        "Not at all important|Slightly important|Moderately important|Very important",
        "Extremely unlikely|Unlikely|Likely|Extremely likely",
        "Very difficult|Difficult|Easy|Very easy",
        "Never|Rarely|Sometimes|Often|Always",
        "Poor|Fair|Good|Very good|Excellent",
        "none|mild|moderate|severe",
        "low|medium|high",
        "Much worse|Worse|About the same|Better|Much better",
        "1 - Never|2 - Sometimes|3 - Always",
        "Never|Once a month|Once a week|Daily",
        "neg|trace|1+|2+|3+",
        "<18|18-24|25-64|65+",
        "Under $9,000|$9,000 - $49,999|$50,000 or more",
        "Stage I|Stage II|Stage IV",
        "-|+|++|+++",
    ],
)
def test_scales_have_their_natural_order(load, scale):
    words = tuple(scale.split("|"))
    assert natural_order([*words[::-1], "Don't know"]) == words
    dataset = load(words[::-1], targets="c")
    assert list(dataset.Y.c[: len(words)]) == list(range(len(words), 0, -1))


@pytest.mark.parametrize("words", ["red|green|blue", "1 - North|2 - South|3 - East", "A1|A2|B1"])
def test_other_words_have_none(words):
    assert natural_order(words.split("|")) is None


@pytest.mark.parametrize(
    "pair",
    [
        "Control|Case",
        "sensitive|Resistant",
        "Non-smoker|Current",
        "Disagree|Agree",
        "neg|+",
        "✗|✓",
        "нет|да",
    ],
)
def test_yes_comes_last(pair):
    assert no_and_yes(words := pair.split("|")) == no_and_yes(words[::-1]) == tuple(words)


def test_the_user_decides_what_is_yes_and_the_order(load):
    assert list(load(["Case", "Healthy"], targets="c", yes={"c": "healthy"}).Y.c[:2]) == [0, 1]
    assert "2 counts as yes" in notes(load([1, 2], targets="c"))
    assert list(load([1, 2], targets="c", yes={"c": 1}).Y.c[:2]) == [1, 0]
    order = {"c": ["bronze", "silver", "gold"]}
    assert list(load(["gold", "bronze", "silver"], targets="c", order=order).Y.c[:3]) == [3, 1, 2]
    assert list(load(["gold", "bronze", "silver"], order=order).X.c[:3]) == [2, 0, 1]
    assert len(load(AGREEMENT, targets="c", categorical="c").tasks) == 5
    with pytest.raises(DataError, match="lacks 'tin'"):
        load(["gold", "tin"], order=order)
    with pytest.raises(DataError, match="'ill' cannot be the yes of 'c'"):
        load(["Case", "Healthy"], targets="c", yes={"c": "ill"})


def test_yes_and_order_are_flags_too():
    flags = ["--targets=a5,a1", "--yes=a5=Healthy", "--order=a1=Checked,Unchecked"]
    output = CliRunner().invoke(main, ["inspect", str(INPUTS / "yes_words.csv"), *flags]).output
    assert "counts 'Healthy' as yes" in output and "counts 'Unchecked' as yes" in output


def test_ordered_categoricals_keep_their_order(tmp_path):
    medals = pd.Categorical(["tin", "gold", "lead"] * 8, ["tin", "lead", "gold"], ordered=True)
    BASE.assign(c=medals).to_parquet(tmp_path / "t.parquet")
    for source in (BASE.assign(c=medals), tmp_path / "t.parquet"):
        assert list(load_dataset(source, targets="c").Y.c[:3]) == [1, 3, 2]


def test_ticks_inform_as_features_and_a_few_yeses_are_no_ticks(load):
    assert list(load(["✓", ""]).X.c[:2]) == [1, 0]
    assert load(["Yes", *[""] * 11], targets="c").labels.counts.tolist() == [2]


def gappy(kinds):
    """A column a letter: complete, with a few gaps, or sparse."""
    random, shares = np.random.default_rng(1), {"c": 0, "g": 2, "s": 20}
    table = pd.DataFrame(random.random((50, len(kinds)))).add_prefix("v")
    for name, kind in zip(table, kinds, strict=True):
        table.loc[random.permutation(50)[: shares[kind]], name] = np.nan
    return table


@pytest.mark.parametrize(
    ("kinds", "targets"),
    [
        ("ssss", "0123"),
        ("ggsss", "234"),
        ("csssc", "123"),
        ("ccsscs", "235"),
        ("cssc", "3"),
        ("sssccc", "5"),
        ("ccgg", "23"),
    ],
)
def test_a_block_of_sparse_measurements_is_suggested_whole(kinds, targets):
    found = load_dataset(gappy(kinds)).roles.targets
    assert {name for name in found if gappy(kinds)[name].hasnans or len(found) == 1} == {
        f"v{n}" for n in targets
    }


def test_counters_are_identifiers_but_times_and_a_lone_x_are_features():
    table = BASE.assign(person=np.delete(np.arange(501, 527), [3, 9]), year=range(1990, 2014))
    assert load_dataset(table, targets="y").roles.features == ("x", "year")
    assert load_dataset(table, targets="y", time="person").roles.features == ("x", "person", "year")
    assert "day" in load_dataset(BASE.assign(day=range(24)), targets="y").roles.features
    assert load_dataset(BASE.assign(x=range(24))).roles.features == ("x",)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_with_no_feature_gaps_are_filled_from_the_other_targets():
    random = np.random.default_rng(0)
    whole = pd.DataFrame(random.normal(size=(150, 1)) + 0.3 * random.normal(size=(150, 3)))
    whole = whole.add_prefix("assay ")
    table = whole.mask(random.random(whole.shape) < 0.25)
    error = (run_study({}, table).fill()[list(whole)] - whole)[table.isna()]
    assert np.sqrt(np.nanmean(error**2)) < 0.6 * whole.std().min()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", [name for name, each in METHODS.items() if not each.needs])
def test_every_method_runs_without_features(method):
    predicted = run_study({"method": method}, gappy("sss")).predict()
    assert np.isfinite(predicted).all(axis=None)


def test_predictions_are_paired_by_the_user_or_by_name_and_never_blindly():
    path, models = INPUTS / "house_predictions.csv", ["xgb_price", "xgb_rent"]
    assert load_dataset(path, predictions=models, targets="sold_price").roles.targets == (
        "sold_price",
        "",
    )
    pairs = {"xgb_price": None, "xgb_tax": "let_rent"}
    assert load_dataset(path, predictions=pairs).roles.targets == ("", "let_rent")
    unnamed = pd.read_csv(path).rename(columns={"sold_price": "truth"})
    with pytest.raises(DataError, match="Pair each prediction"):
        load_dataset(unnamed, predictions=models, targets="truth")
    flag = "--predictions=xgb_price=sold_price,xgb_tax"
    output = CliRunner().invoke(main, ["inspect", str(path), flag]).output
    assert "scored: 'xgb_price' by 'sold_price'." in output and "not scored: 'xgb_tax'" in output


def test_one_of_anything_is_singular():
    assert load_dataset(BASE).summary == "24 rows, 1 feature, 1 task, 24 labels"
