"""Small invented files of the kinds that people bring, each with its roles and its right result."""

from pathlib import Path

INPUTS = Path(__file__).parent / "fixtures" / "inputs"
WATER = {"targets": ["nitrate", "lead"]}
TRIAL = {"targets": ["yield_kg", "height", "moisture", "survived"], "identifiers": ["sample_id"]}
BY_SITE = {"targets": ["nitrate"], "task_column": "site"}
AGREEMENT = ("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")


def notes(dataset):
    return " ".join(dataset.notes)


def labels(dataset):
    return dataset.labels.counts.tolist()


def yes_of(dataset, name):
    return set(dataset.table[name][dataset.Y[name] == 1])


# By file: the roles, something to read from the data set, and what that must be.
CASES = {
    "dotted_ids.csv": (TRIAL, lambda d: list(d.table.sample_id[[0, 9]]), ["1.1", "1.10"]),
    "rerun_ids.xlsx": (
        TRIAL,
        lambda d: (d.table.sample_id.nunique(), "1010B" in set(d.table.sample_id)),
        (200, True),
    ),
    "id_few_letters.csv": (WATER, lambda d: d.row_ids["Vendor ID"].nunique(), 40),
    "id_many_letters.csv": (WATER, lambda d: list(d.row_ids.sample_id[:2]), ["1000B", "1001"]),
    "site_codes.csv": (BY_SITE, lambda d: d.task_names, ["1.1", "1.10", "2.1", "2.10"]),
    "site_letter.csv": (BY_SITE, lambda d: d.task_names, ["1", "2", "3", "3b"]),
    "multiselect.csv": (WATER, lambda d: list(d.table.devices[:3]), ["1,3", "1,2", "2"]),
    "case.csv": (
        WATER,
        lambda d: (set(d.table.soil), "'Clay' is read as 'clay'" in notes(d)),
        ({"clay", "sand"}, True),
    ),
    "limit_quarter.csv": (
        WATER,
        lambda d: (labels(d), d.Y.nitrate[1], "'nitrate' is censored" in notes(d), d.caveats),
        ([40, 40], 0.26, True, ()),
    ),
    "limit_most.csv": (
        WATER,
        lambda d: (labels(d), list(d.Y.nitrate[:3]), "24 of its values count only" in notes(d)),
        ([40, 40], [10, 0.05, 0.025], True),
    ),
    "nd.csv": (
        WATER,
        lambda d: (labels(d), d.Y.nitrate[2], "'ND' in row 4" in notes(d)),
        ([40, 40], 0.355, True),
    ),
    "sentinels.csv": (
        WATER,
        lambda d: (labels(d), "the code -200 in" in notes(d), "the code -999 in" in notes(d)),
        ([33, 29], True, True),
    ),
    "likert.csv": (
        {"targets": ["q1", "q2"]},
        lambda d: (d.tasks[1].kind, d.tasks[1].words, list(d.Y.q2[:4])),
        ("rank", AGREEMENT, [4, 5, 1, 3]),
    ),
    "ticks.csv": (
        {"targets": ["a1", "a2"]},
        lambda d: (labels(d), list(d.Y.a1[:3]), "a blank as no" in notes(d)),
        ([40, 40], [1, 0, 1], True),
    ),
    "yes_words.csv": (
        {"targets": [f"a{n}" for n in range(1, 7)]},
        lambda d: [yes_of(d, name) for name in d.task_names],
        [{"Checked"}, {"resistant"}, {"Toxic"}, {"Detected"}, {"Case"}, {"+"}],
    ),
    "qualtrics.csv": ({}, lambda d: (len(d.table), d.table.Q1[0]), (30, 39)),
    "surveymonkey.csv": ({}, lambda d: (len(d.table), d.table["Age group"][0]), (30, "old")),
    "surveymonkey_matrix.csv": (
        {},
        lambda d: (len(d.table), list(d.table)[2:]),
        (30, [*(f"Rate each meal: {m}" for m in ("Breakfast", "Lunch", "Dinner")), "Gender"]),
    ),
    "units_dashes.csv": ({}, lambda d: len(d.table), 14),
    "stata.dta": (WATER, lambda d: (d.table.shape, d.table.ph[0]), ((40, 5), 6.86)),
    "last_year_empty.csv": ({}, lambda d: (d.task_names, labels(d)), (["2022"], [20])),
    "row_counters.txt": (WATER, lambda d: d.roles.identifiers, ("FID", "IID")),
    "smiles_assays.csv": (
        {},
        lambda d: (d.task_names, d.roles.features, "descriptors" in notes(d)),
        (["assay_a", "assay_b", "assay_c", "assay_d"], (), True),
    ),
    "two_targets_site.csv": (
        WATER | {"task_column": "site"},
        lambda d: (d.task_names, d.group_names),
        (["nitrate", "lead"], ["A", "B", "C", "D"]),
    ),
    "house_predictions.csv": (
        {
            "predictions": ["xgb_price", "xgb_rent", "xgb_tax"],
            "targets": ["sold_price", "let_rent"],
        },
        lambda d: d.roles.targets,
        ("sold_price", "let_rent", ""),
    ),
}
