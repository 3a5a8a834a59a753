"""A study, which is everything that decides a run's numbers, and its file."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, TypeGuard

import msgspec

from mtlcore.base.errors import DataError, check_share, quote_names
from mtlcore.base.settings import SEEDS, Checked, controls_of, setting, steps
from mtlcore.data.dataset import Dataset, Origin
from mtlcore.data.roles import Roles
from mtlcore.data.samples import PUBLIC, SAMPLES
from mtlcore.data.synthetic import Link
from mtlcore.models.methods import TITLES, default_method
from mtlcore.models.settings import Settings
from mtlcore.validation.splitters import LABEL_COUNTS, SplitSettings

GENERATED = "generated"
UPLOAD = "upload"
DATA_NAMES = {name: sample.title for name, sample in SAMPLES.items()}
DATA_NAMES |= {name: public.title for name, public in PUBLIC.items()}
DATA_NAMES |= {GENERATED: "Generated tasks", UPLOAD: "Your data"}

FORMAT = "mtlcore-study"
# A new setting whose default keeps old results needs no new version. Anything else does, with
# a migration here and a fixture in the tests.
VERSION = 1
# Given without a method, these mean FSIC, as a study file without one does.
FSIC_FIELDS = ("fsic", "learners", "chosen")
_AFTER_THE_FIT = ("clusters.", "test_scores", "coverage", "level", "model_with_data", "imputations")


@dataclass(frozen=True)
class GeneratorSettings:
    """The arguments of `make_tasks`, which checks them."""

    n_tasks: int = setting(
        12, "gen_tasks", "Tasks", "All tasks, the outliers included.",
        (2, 3, 4, 6, 8, 12, 16, 20, 30, 50, 100, 200, 500),
    )  # fmt: skip
    n_clusters: int = setting(
        3, "gen_clusters", "Clusters",
        "Groups of related tasks. Each relies on its own block of features.", tuple(range(1, 11)),
    )  # fmt: skip
    n_outliers: int = setting(
        0, "gen_outliers", "Outlier tasks", "Tasks related to no other.", tuple(range(11))
    )
    n_features: int = setting(
        15, "gen_features", "Features", "Independent normal columns, a block for each cluster.",
        (2, 3, 5, 8, 10, 15, 20, 30, 50, 100, 200),
    )  # fmt: skip
    labels_per_task: int = setting(
        40, "gen_labels", "Labels per task", "Training labels for each task, out of 1,000 rows.",
        LABEL_COUNTS[:-1],
    )  # fmt: skip
    noise: float = setting(
        0.5, "gen_noise", "Noise", "The noise's standard deviation; the signal's is 1.",
        steps("0 .1 .25 .5 .75 1 1.5 2"),
    )  # fmt: skip
    relatedness: float = setting(
        0.95, "gen_relatedness", "Relatedness",
        "The share of a task's weights that comes from its cluster.", steps("0 .3 .5 .7 .85 .95 1"),
    )  # fmt: skip
    link: Link = setting(
        "linear", "gen_link", "Links between tasks",
        "Non-linear links pass a cluster's tasks through different curves, such as a square.",
        {"linear": "Linear", "nonlinear": "Non-linear"},
    )  # fmt: skip
    random_state: int = setting(
        0, "gen_seed", "Generator's seed", "Draws other tasks.", SEEDS, "number"
    )


@dataclass(frozen=True)
class DataSettings:
    """Which data.

    Attributes
    ----------
    origin : the user's file: its name, its SHA-256 and how it is read.
    table_sha256 : a digest of the table as read, which outlives saving the file in another form.
    roles : None for the data set's own, or the suggested ones.
    """

    name: str = setting(
        "foods", "data", "Data set",
        "The Data page describes the samples, generates tasks and takes your own files.",
        DATA_NAMES,
    )  # fmt: skip
    origin: Origin = field(default_factory=Origin)
    table_sha256: str | None = None
    roles: Roles | None = None
    generator: GeneratorSettings = field(default_factory=GeneratorSettings)


@dataclass(frozen=True)
class ClusterSettings(Checked):
    source: Literal["fsic_after", "fsic_before", "fetr", "labels", "explained", "left"] = setting(
        "fsic_after", "source", "Similarity",
        "What makes two tasks neighbours. Φ compares their predictions, with or without refining. "
        "The last three compare the measurements, or a part of them, by squared correlation. Where "
        "the features predict next to nothing, the measurements stand in for the default.",
        {"fsic_after": "Φ after", "fsic_before": "Φ before",
         "fetr": "FETR's weights", "labels": "The measurements",
         "explained": "What the features explain", "left": "What is left within a row"},
    )  # fmt: skip
    n_clusters: int | Literal["auto"] = setting(
        "auto", "n_clusters", "Number of clusters",
        "The level at which the tree of clusters is cut. A task that stands alone counts as one. "
        "'auto' takes the number that the Laplacian's eigenvalues suggest, but at most 20.",
        ("auto", *range(1, 21), 24, 30, 40, 50, 70, 100),
    )  # fmt: skip


@dataclass(frozen=True)
class Study(Settings):
    """A data set and every setting. The same study always gives the same numbers.

    An empty `method` stands for the default.
    `tasks` has the positions of the tasks to keep, in ascending order, or is empty for all.
    """

    data: DataSettings = field(default_factory=DataSettings)
    split: SplitSettings = field(default_factory=SplitSettings)
    clusters: ClusterSettings = field(default_factory=ClusterSettings)
    method: str = setting(
        "", "method", "Method",
        "The method that is fitted on all labels and exported. FSIC and FETR take the settings "
        "that you choose for them, and the other methods tune themselves. The default is the mixed "
        "model for one target in groups, FSIC for predictions only, and otherwise the automatic "
        "blend.",
        TITLES,
    )  # fmt: skip
    tuned: bool = setting(
        False, "tuned", "Tune it automatically",
        "Choose the settings by cross-validation on all labels, instead of taking the given ones.",
        flag="tune",
    )  # fmt: skip
    test_scores: bool = setting(
        False, "test", "Show test scores",
        "Choose settings by validation scores. Test scores are for reporting, and tuning by hand "
        "while you watch them spends them.",
        flag="test-scores",
    )  # fmt: skip
    coverage: float = setting(
        0.9, "coverage", "Coverage of the intervals",
        "The share of true values that the intervals should hold.", steps(".5 .8 .9 .95 .99"),
    )  # fmt: skip
    level: float = setting(
        0.8, "level", "R² to reach",
        "A task need not be measured if the features and the tasks that are kept explain this "
        "share of its variance, on a log scale if it has one. Only the kept tasks are ranked for "
        "measuring next.", steps(".3 .4 .5 .6 .7 .75 .8 .85 .9 .95 .99"),
    )  # fmt: skip
    model_with_data: bool = setting(
        False, "model_with_data", "Keep the table in the model file",
        "The model file then holds the training table, and is fitted again when it is opened. "
        "Share such a file only where you would share the data.",
    )  # fmt: skip
    imputations: int = setting(
        0, "imputations", "Imputations",
        "Also write imputations.csv, with so many completed tables to analyse and pool. Each has "
        "other random draws in the blanks. 20 is usual.", (0, 5, 10, 20, 50, 100),
    )  # fmt: skip
    tasks: tuple[int, ...] = setting((), "tasks", "", "", widget="positions", flag="")

    def __post_init__(self) -> None:
        check_share("coverage", self.coverage)
        check_share("level", self.level)
        super().__post_init__()

    @property
    def named_method(self) -> str:
        """The method, or FSIC if only its settings are given. It is empty for the default."""
        is_untouched = Settings(self.learners, self.fsic, chosen=self.chosen) == Settings()
        return self.method or ("" if is_untouched else "fsic")

    @property
    def parts(self) -> tuple[Literal["validation", "test"], ...]:
        """The held-out parts whose scores it reports."""
        return ("validation", "test") if self.test_scores else ("validation",)

    def method_for(self, dataset: Dataset) -> str:
        """The method, or the default if none is named."""
        # FSIC cannot take so many groups, so there its settings are no choice of it.
        named = self.method if dataset.has_too_many_pairs else self.named_method
        return named or default_method(dataset)

    def with_values(self, values: Mapping[str, Any]) -> "Study":
        """The study with these controls' values, by key. What tuning chose then no longer holds."""
        study = self
        for key, value in values.items():
            if key in CONTROLS and (control := CONTROLS[key]).read(study) != value:
                study = control.write(study, value)
                if not control.path.startswith(_AFTER_THE_FIT):
                    study = replace(study, chosen=None)
        return study


CONTROLS = controls_of(Study())


def study_to_dict(study: Study) -> dict[str, Any]:
    settings = json.loads(json.dumps(asdict(study)))
    first = {name: settings[name] for name in ("method", "tuned", "chosen", "data", "split")}
    return {"format": FORMAT, "version": VERSION} | first | settings


def study_to_json(study: Study) -> str:
    return json.dumps(study_to_dict(study), indent=2, ensure_ascii=False) + "\n"


def study_from_json(content: bytes) -> Study:
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DataError(f"The study file is not valid JSON ({error}). Save it again.") from error
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise DataError("This is not a study file. Choose a study.json that mtlcore wrote.")
    return study_from_dict(stored)


def study_from_dict(stored: Mapping[str, Any]) -> Study:
    """Read a study's settings. Any that are left out take their defaults."""
    settings = {key: value for key, value in stored.items() if key not in ("format", "version")}
    if (version := stored.get("version", VERSION)) != VERSION:
        raise DataError(
            f"The study has format {version!r}, and this mtlcore reads format {VERSION}. "
            "Upgrade mtlcore."
        )
    if stored.keys() & {"format", "version", *FSIC_FIELDS}:
        settings.setdefault("method", "fsic")
    if stored.keys() & {"format", "version"} and _is_from_before_kinds(data := stored.get("data")):
        settings["data"] = {**data, "roles": {**data["roles"], "plain": True, "independent": True}}
    try:
        study = msgspec.convert(settings, Study)
    except msgspec.ValidationError as error:
        reason = str(error).removesuffix(".")
        raise DataError(f"The study has a bad setting: {reason}. Correct it.") from error
    if unknown := list(_unknown_keys(settings, study_to_dict(study))):
        raise DataError(
            f"The study has settings that this mtlcore does not know: {quote_names(unknown)}. "
            "Check their spelling, or upgrade mtlcore."
        )
    return study


def _is_from_before_kinds(data: Any) -> TypeGuard[Mapping[str, Any]]:
    """Earlier releases took all numbers as they were and all rows as independent, as theirs do."""
    roles = data.get("roles") if isinstance(data, Mapping) else None
    return isinstance(roles, Mapping) and not roles.keys() & {"kinds", "plain"}


def _unknown_keys(
    given: Mapping[str, Any], known: Mapping[str, Any], path: str = ""
) -> Iterator[str]:
    for key, value in given.items():
        if key not in known:
            yield path + key
        elif isinstance(value, Mapping):
            yield from _unknown_keys(value, known[key], f"{path}{key}.")
