"""Studies that release fc91a58 wrote, with its predictions."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mtlcore import DataError, run_study
from mtlcore.study.settings import study_to_dict

STUDIES = Path(__file__).parent / "fixtures" / "study-v1"
NAMES = sorted(path.parent.name for path in STUDIES.glob("*/predictions.csv"))


def is_within(part, whole):
    if isinstance(part, dict):
        return all(is_within(value, whole[key]) for key, value in part.items())
    return part == whole


@pytest.mark.parametrize("name", [".", *NAMES])
def test_a_study_opens_whole_and_gives_its_predictions(name):
    run = run_study(STUDIES / name / "study.json")
    assert is_within(
        json.loads((STUDIES / name / "study.json").read_text()), study_to_dict(run.study)
    )
    expected, found = pd.read_csv(STUDIES / name / "predictions.csv"), run.predict()
    assert list(found) == list(expected)
    # Networks and ADMM work in float32, whose rounding differs between processors.
    assert_allclose(found, expected, rtol=2e-2 if "network" in name else 1e-3, atol=1e-5)


def test_fetr_on_predictions_alone_opens_and_says_why_it_cannot_run():
    run = run_study(STUDIES / "predictions-fetr" / "study.json")
    with pytest.raises(DataError, match="only predictions"):
        run.predict()
