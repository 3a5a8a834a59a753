"""`why_unsuited` objects exactly where a method cannot be fitted."""

import numpy as np
import pandas as pd
import pytest

from mtlcore import DataError, load_dataset, make_tasks, run_study
from mtlcore.models import fitting
from mtlcore.models.methods import METHODS, why_unsuited
from mtlcore.models.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

GROUPS = {"mixed", "mixed_unshared"}
POOLED = {"pooled", "pooled_intercepts"}
YES_NO = {"mutual_information", "logistic_unshared"}
FEATURES = {"features": ["a", "b"]}


def table(n_rows=48, n_groups=3):
    rng = np.random.default_rng(0)
    a, b, first, second = rng.normal(size=(4, n_rows))
    groups = [f"g{row % n_groups}" for row in range(n_rows)]
    numbers = pd.DataFrame({"a": a, "b": b, "y": a + first, "z": b + second, "group": groups})
    return numbers.assign(p=numbers["y"] > 0, q=np.where(numbers["z"] > 0, "Yes", "No"))


@pytest.mark.parametrize(
    ("size", "roles", "unsuited"),
    [
        ((), {"targets": ["y"], **FEATURES}, GROUPS | POOLED | YES_NO),
        ((), {"targets": ["y", "p"], **FEATURES}, GROUPS | POOLED | YES_NO),
        ((), {"targets": ["p", "q"], **FEATURES}, GROUPS | POOLED),
        ((), {"targets": ["y", "z"], "task_column": "group", **FEATURES}, POOLED | YES_NO),
        ((), {"targets": ["y"], "task_column": "group", **FEATURES}, YES_NO),
        ((), {"targets": ["q"], "task_column": "group", **FEATURES}, set()),
        (
            (1503, 501),
            {"targets": ["y"], "task_column": "group", **FEATURES},
            set(METHODS) - GROUPS - POOLED - {"ridge"},
        ),
        (
            (),
            {"targets": ["y", "z"], "predictions": ["a", "b"]},
            set(METHODS) - {"fsic", "independent"},
        ),
    ],
    ids=[
        "one target",
        "wide",
        "yes/no",
        "wide in groups",
        "grouped",
        "yes/no in groups",
        "many groups",
        "predictions",
    ],
)
def test_a_method_fits_exactly_where_there_is_no_objection(size, roles, unsuited):
    run = run_study({}, load_dataset(table(*size), **roles))
    reasons = {name: why_unsuited(name, run.dataset) for name in METHODS}
    assert {name for name, reason in reasons.items() if reason} == unsuited | {"linked"}  # No time
    for name, reason in reasons.items():
        if reason is None:
            assert np.isfinite(run.fit(name).held_out("test", None)).all()
            continue
        with pytest.raises(DataError) as caught:
            run.fit(name)
        assert str(caught.value).startswith(f"{reason} ")
        if METHODS[name].unshared:
            with pytest.raises(DataError) as caught:
                run.with_settings(method=name).verdicts()
            assert str(caught.value).startswith(f"{reason} ")


@pytest.mark.parametrize(
    ("name", "n_tasks", "n_rows"),
    [
        ("gpmtl", 3, 2700),
        ("gpmtl_unshared", 2, 8001),
        ("spike_and_slab", 2, 68_000),
        ("fsic_grid", 101, 30),
    ],
)
def test_a_size_that_is_objected_to_really_fails(name, n_tasks, n_rows, monkeypatch):
    dataset = make_tasks(n_tasks=n_tasks, n_clusters=1, n_features=2, n_rows=n_rows)[0]
    assert why_unsuited(name, dataset)
    monkeypatch.setattr("mtlcore.models.interface.Method.check", lambda *_: None)
    run = run_study({}, dataset)
    # Only tuning reaches the grid. The others fail in the fit itself.
    procedure = fitting.Procedure(name, Settings("ridge"), tuned=name == "fsic_grid")
    with pytest.raises(DataError, match=r"limit|too much memory|too large"):
        procedure.fit(run.on_all_labels(), run.work)


def test_only_training_labels_count_towards_a_limit():
    run = run_study({}, make_tasks(n_tasks=3, n_clusters=1, n_features=2, n_rows=2700)[0])
    assert why_unsuited("gpmtl", run.dataset)
    assert np.isfinite(run.fit("gpmtl").scores("test")).all()
