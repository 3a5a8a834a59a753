"""`Method`: all that the rest of the product knows about a way to predict."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import compress
from typing import Any, ClassVar, Literal, NamedTuple

from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import has_fit_parameter

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.errors import DataError, quote_names
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.limits import MOST_TASKS
from mtlcore.base.links import Links
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding
from mtlcore.data.dataset import Dataset
from mtlcore.data.links.reading import has_links
from mtlcore.data.tasks import TaskSet
from mtlcore.models.settings import Chosen, Settings
from mtlcore.validation.experiment import Experiment
from mtlcore.validation.intervals import Doubt
from mtlcore.validation.tuning import best_point, joint_merit

Kind = Literal["unshared", "simple", "sharing"]


class Rows(NamedTuple):
    """Rows to predict.

    Attributes
    ----------
    tasks : each row's own task, if only that one is wanted.
    groups : each row's group, if the data has groups. Here and in `tasks`, −1 is an unseen one.
    known : the labels that the rows have, with NaN elsewhere.
    links : their subjects and times, if the data has any.
    """

    X: Floats
    tasks: Indices | None = None
    groups: Indices | None = None
    known: Floats | None = None
    links: Links | None = None

    def take(self, rows: slice | Mask | Indices) -> "Rows":
        tasks, groups, known = (None if each is None else each[rows] for each in self[1:-1])
        return Rows(self.X[rows], tasks, groups, known, self.links and self.links.take(rows))


class Prediction(NamedTuple):
    """Means (rows × tasks), and how far they may be off if the model can tell."""

    means: Floats
    doubts: tuple[Doubt, ...] = ()


class Obstacle(NamedTuple):
    """Why a method cannot be fitted, and what to do instead."""

    reason: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.reason} {self.remedy}"

    @classmethod
    def no_features(cls, what: str) -> "Obstacle":
        return cls(
            f"{what} needs features to train on, and this data holds only predictions.",
            "Use FSIC without tuning, or give the data features.",
        )


@dataclass(frozen=True, eq=False)
class Method:
    """One way to predict: an estimator, and how the product tunes it, fits it and judges it.

    As it stands, it serves any `MultiTaskRegressor`. A subclass overrides what differs.

    Attributes
    ----------
    estimator : makes the estimator, which is then told those facts about the data that it takes.
    unshared : the name of the same method with only its sharing turned off; None if it is one.
    group : its heading in the pickers. Without one, it is reached only by its name.
    grid : the parameters that tuning tries; by default the estimator's `GRID`.
    is_simple : whether it shares in a way that any paper should beat.
    beside : another method that a comparison sets it against, as the papers do.
    needs : what the data must be like.
    needs_pairs : whether it is limited to as many tasks as a matrix of all pairs may have.
    why_too_large : the reason, if it cannot take so many labels.
    has_sliders : whether it runs without tuning.
    table : if its estimator can `explain` itself, the name of that table in an export.
    reads : the fields of `Settings` that it is given. It never sees the others.
    section : the one of those that has its sliders, if any does.
    fills_gaps : whether it predicts from the labels that a row already has.
    gives_effects : whether its fit says how each group differs from the average one.
    quotes_names : whether its warnings have every name in quotes, where a report can hide it.
    quick_form : the method that stands in for it where it is slow, and must be fitted many times.
    tunes_itself : whether its fit holds labels out, to tune itself and to size its own intervals.
    learns_from_validation : whether validation labels train it, and do not only choose.
    """

    title: str
    estimator: Callable[[], Any]
    unshared: str | None = None
    _: KW_ONLY
    group: str = ""
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    is_simple: bool = False
    beside: str | None = None
    needs: Literal["groups", "one target in groups", "yes/no targets"] | None = None
    needs_pairs: bool = True
    why_too_large: Callable[[Labels], str | None] | None = None
    has_sliders: bool = False
    table: str | None = None

    reads: ClassVar[tuple[str, ...]] = ("chosen",)
    section: ClassVar[str | None] = None
    fills_gaps: ClassVar[bool] = False
    gives_effects: ClassVar[bool] = False
    quotes_names: ClassVar[bool] = False
    quick_form: ClassVar[str] = "independent"
    tunes_itself: ClassVar[bool] = False
    learns_from_validation: ClassVar[bool] = False

    @property
    def kind(self) -> Kind:
        return "unshared" if self.unshared is None else "simple" if self.is_simple else "sharing"

    def uses_known(self, tasks: TaskSet) -> bool:
        """Whether a row's other targets change its predictions. An unshared form ignores them."""
        return self.fills_gaps and self.unshared is not None and tasks.are_targets

    def uses_links(self, dataset: Dataset) -> bool:
        """Whether it predicts a row from its subject's other rows, or from those near in time."""
        return self.fills_gaps and dataset.task_set.are_targets and has_links(dataset.roles)

    def own(self, settings: Settings) -> Settings:
        return Settings(**{name: getattr(settings, name) for name in self.reads})

    def obstacle(self, dataset: Dataset, labels: Labels | None = None) -> Obstacle | None:
        """Why it cannot be fitted to this kind of data or, given `labels`, to so many."""
        if dataset.task_set.are_given:
            return Obstacle.no_features(self.title)
        if unmet := self._unmet_need(dataset):
            return unmet
        if self.needs_pairs and dataset.has_too_many_pairs:
            return Obstacle(
                f"{self.title} takes up to {MOST_TASKS} tasks, and this data has "
                f"{len(dataset.tasks):,} groups.",
                "Use the method Mixed model (mixed), or fewer groups.",
            )
        if labels is not None and self.why_too_large and (reason := self.why_too_large(labels)):
            remedy = "Choose another method or, in a comparison, lower “Labels per task”."
            return Obstacle(reason, remedy)
        return None

    def _unmet_need(self, dataset: Dataset) -> Obstacle | None:
        if self.needs == "yes/no targets":
            # A target that has shown only one of its answers has nothing to learn.
            varying = compress(dataset.tasks, dataset.labels.varying_tasks())
            if others := [task.name for task in varying if not task.binary]:
                named = dataset.roles.targets if dataset.task_set.are_groups else others
                return Obstacle(
                    f"{self.title} needs yes/no targets, unlike {quote_names(named)}.",
                    "Choose only yes/no targets, or another method.",
                )
        elif self.needs and dataset.roles.task_column is None:
            return Obstacle(
                f"{self.title} needs rows in groups, and this data has none.",
                "Choose a task column, or another method.",
            )
        elif self.needs == "one target in groups" and not dataset.task_set.are_groups:
            return Obstacle(
                f"{self.title} needs one target, and this data has several.",
                "Choose one target, or another method.",
            )
        return None

    def check(self, dataset: Dataset, labels: Labels | None = None) -> None:
        if obstacle := self.obstacle(dataset, labels):
            raise DataError(str(obstacle))

    def build(self, experiment: Experiment) -> Any:
        """The estimator, before it is fitted."""
        estimator = self.estimator()
        offered = {
            "loss": experiment.losses,
            "warm_start": True,
            "random_state": experiment.seed,
            "estimator__random_state": experiment.seed,
            "shared_scale": experiment.dataset.is_one_quantity,
        }
        taken = offered.keys() & estimator.get_params()
        return estimator.set_params(**{name: offered[name] for name in taken})

    def fit(self, work: Work, experiment: Experiment, settings: Settings) -> Any:
        """The estimator, fitted on the training labels. It is cached, as every override must be."""
        return _fitted(work, self, experiment, settings)

    def train(self, work: Work, estimator: Any, experiment: Experiment) -> Any:
        """Call the estimator's `fit`, with those arguments that it takes."""
        hooks: dict[str, Any] = {
            "callback": work.callback("Fitting", 50),
            "progress": work.progress,
        }
        if has_fit_parameter(estimator, "sample"):
            hooks["sample"] = experiment.sample()
        taken = {name: hook for name, hook in hooks.items() if has_fit_parameter(estimator, name)}
        return estimator.fit(experiment.X, experiment.train, **taken)

    @property
    def points(self) -> list[dict[str, Any]]:
        """What tuning tries."""
        return list(ParameterGrid(dict(self.grid or getattr(self.estimator, "GRID", {}))))

    def at(self, name: str, point: dict[str, Any]) -> Settings:
        """The settings at one of the `points`, for the method under this name."""
        return Settings(chosen=Chosen(name, tuple(point.items())))

    def tune(self, work: Work, experiment: Experiment, name: str, start: Settings) -> Settings:
        """The point that does best on the experiment's folds."""
        grid, folds = [self.at(name, point) for point in self.points], experiment.folds
        if len(grid) == 1:
            return grid[0]
        is_pooled = experiment.dataset.is_one_quantity
        scales = None if is_pooled else Scaling.of_tasks(experiment.train).scale

        def merits(number: int) -> Iterator[float]:
            fold = experiment.in_fold(number)
            estimator = self.build(fold)
            for position, point in enumerate(grid):
                step = work.part("Tuning", number * len(grid) + position, len(folds) * len(grid))
                if point.chosen and getattr(estimator, "warm_start", False):
                    # One estimator serves every point, to go on from its last solution.
                    estimator.set_params(**dict(point.chosen.parameters))
                    model = self.train(step, estimator, fold)
                else:
                    model = self.fit(step, fold, point)
                predicted = model.predict_cells(fold.X, fold.validation)
                yield joint_merit(fold.validation, predicted, fold.losses, scales)

        return grid[best_point(list(merits(number)) for number in range(len(folds)))]

    def predict(self, part: Any, rows: Rows, progress: Progress) -> Prediction:
        """Predict with the fitted estimator's `Part`, or with the one that a model file holds."""
        if rows.tasks is None:
            return Prediction(part.predict(rows.X))
        return Prediction(part.predict_for(rows.X, rows.tasks)[:, None])

    def predict_cells(self, work: Work, part: Any, on: Experiment, cells: Labels) -> Floats:
        """Predict some of the experiment's held-out labels."""
        if len(rows := cells.labelled_rows) == len(cells):
            return part.predict_for(on.X[cells.rows], cells.tasks)
        return cells.pick(part.predict(on.X[rows]))

    def for_unseen_group(self, tasks: TaskSet, settings: Settings) -> str:
        """What a row gets whose group has no label."""
        if not tasks.are_groups:
            return "the prediction for an average group"
        return "the mean over all tasks"

    def predict_as_gaps(self, part: Any, rows: Rows, shown: Mask, progress: Progress) -> Prediction:
        """Each task t, as if its row had only those known labels that `shown[:, t]` marks."""
        return self.predict(part, rows._replace(known=None), progress)

    def describe(self, model: Any, settings: Settings, task_names: list[str]) -> list[str]:
        """Sentences on what was fitted."""
        return []

    def warnings(
        self, work: Work, on: Experiment, model: Any, settings: Settings, matrices: bool
    ) -> list[Finding]:
        """What needs care in a fitted model and, if they are shown, in its `matrices`."""
        return []

    def source_of_gain(self, dataset: Dataset, settings: Settings) -> str:
        """A sentence for settings at which a gain does not come from the method's own sharing."""
        return ""

    def in_sentence(self, dataset: Dataset) -> str:
        """Its title in the middle of a sentence."""
        title = self.title
        is_proper = not title[1:].partition(" ")[0].islower() or title.startswith("Gaussian")
        title = title if is_proper else title[0].lower() + title[1:]
        return f"the {title}" if self.tunes_itself or title.startswith("best ") else title

    def simple_rival(self, dataset: Dataset) -> str | None:
        """What it must also beat before its gain from sharing is worth having."""
        if self.needs == "one target in groups":
            return None  # It pools already.
        # A penalty that shares also shrinks, which is no gain over a ridge that is tuned well.
        return "pooled_intercepts" if dataset.is_one_quantity else "ridge"

    def fixed_baseline(self, dataset: Dataset) -> str:
        """What to measure it against while its sliders move, so that a larger gain is better."""
        return str(self.unshared)

    def share_less(self, settings: Settings) -> str:
        """A sentence on which slider to move where sharing does harm, if it has one."""
        return ""

    def is_slow(self, settings: Settings) -> bool:
        """Whether one fit takes so long that it should be repeated less often."""
        return False


@stage
def _fitted(work: Work, method: Method, experiment: Experiment, settings: Settings) -> Any:
    estimator = method.build(experiment)
    parameters = dict(settings.chosen.parameters if settings.chosen else ())
    if unknown := set(parameters) - set(estimator.get_params()):
        raise DataError(
            f"{method.title} has no parameter {min(unknown)!r}. If a study names it, tune the "
            "method again. If the method's grid does, correct that."
        )
    return method.train(work, estimator.set_params(**parameters), experiment)
