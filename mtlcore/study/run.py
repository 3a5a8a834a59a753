"""A study on its data, and everything that can be asked of it."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import asdict, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mtlcore.base.errors import MOST_TASKS, DataError, check_share, quote_names
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding
from mtlcore.data.dataset import Dataset
from mtlcore.data.encoding import Encoding
from mtlcore.data.schema import Schema
from mtlcore.data.synthetic import Truth, make_tasks
from mtlcore.io.reading import read_frame
from mtlcore.models.fitting import Fit, Procedure, fit
from mtlcore.models.group_methods import MixedMethod
from mtlcore.models.interface import Rows
from mtlcore.models.methods import METHODS
from mtlcore.models.settings import Settings
from mtlcore.study import relations
from mtlcore.study.assessment import Assessment
from mtlcore.study.clusters import Stability, affordable_refits, check_clusters
from mtlcore.study.dependence import task_graph
from mtlcore.study.effects import Effects
from mtlcore.study.fitted import FittedModel, Source
from mtlcore.study.predictions import (
    Predictions,
    Predictor,
)
from mtlcore.study.protocol import Protocol
from mtlcore.study.settings import (
    GENERATED,
    UPLOAD,
    DataSettings,
    GeneratorSettings,
    Study,
)
from mtlcore.study.trials import Results
from mtlcore.study.verdicts import (
    describe_test,
    does_harm,
    judge_procedure,
    try_out,
)
from mtlcore.validation.experiment import Experiment, Part, narrowed, prepare
from mtlcore.validation.intervals import Errors
from mtlcore.validation.splitters import SplitSettings


class StudyRun(FittedModel):
    """A study on its data, from `run_study`. Nothing is computed until it is asked for.

    All predictions come from one fit of the study's method, on all labels. What is computed is kept
    for later calls, and `export_results` writes it all.

    Attributes
    ----------
    study : object
        Every setting, frozen, under the names that `run_study` takes. Its `method` is the one in
        use.
    dataset : `Dataset`
        The data, with the tasks that the study keeps.

    Examples
    --------
    >>> import mtlcore
    >>> run = mtlcore.run_study({"method": "fetr"}, "voters")
    >>> run.study.method, run.study.coverage, run.dataset.task_names
    ('fetr', 0.9, ['selfLR', 'ClinLR', 'DoleLR', 'PID'])
    """

    def __init__(
        self, study: Study, dataset: Dataset, work: Work, difference: str | None = None
    ) -> None:
        """`difference` says so if the study was saved with other data."""
        self.difference = difference
        name = UPLOAD if dataset.origin.file else dataset.name
        data = DataSettings(
            name, dataset.origin, dataset.sha256, dataset.roles, study.data.generator
        )
        # Other settings may change which method is the default, so what was asked is kept.
        self.asked, self.whole_dataset, self.work = replace(study, data=data), dataset, work
        self.study = replace(self.asked, method=study.method_for(dataset))
        self.dataset = narrowed(work, dataset, study.tasks) if study.tasks else dataset
        self.scored: dict[Part, Results | None] = {}

    @property
    def key(self) -> Hashable:
        return self.whole_dataset.key, self.study

    @property
    def source(self) -> Source:
        return Source(self.dataset.name, self.dataset.sha256, self.dataset.origin)

    def with_settings(self, **changes: Any) -> "StudyRun":
        """The same data under other settings, sharing whatever is already computed."""
        return StudyRun(
            replace(self.asked, **changes), self.whole_dataset, self.work, self.difference
        )

    def at(self, values: Mapping[str, Any], work: Work | None = None) -> "StudyRun":
        """The same, with settings named by their controls' keys."""
        return StudyRun(
            self.asked.with_values(values), self.whole_dataset, work or self.work, self.difference
        )

    def reporting_to(self, progress: Progress) -> Self:
        """The same run, with all that it has computed, under another's progress."""
        run = super().reporting_to(progress)
        vars(run).pop("for_pairs", None)
        if "exported" in vars(self):
            run.exported = replace(self.exported, work=run.work)
        return run

    @cached_property
    def for_pairs(self) -> "StudyRun":
        """This run or, where a matrix of all pairs would be too large, the largest tasks'."""
        if not self.dataset.has_too_many_pairs:
            return self
        tasks = np.array(self.study.tasks or range(len(self.dataset.tasks)))
        largest = tuple(tasks[list(self.dataset.largest_tasks())].tolist())
        return self.with_settings(method=self.study.method, tasks=largest)

    @property
    def pairs_note(self) -> str | None:
        if self.for_pairs is self:
            return None
        return (
            f"Matrices, clusters and the embedding take the {MOST_TASKS} largest of the "
            f"{len(self.dataset.tasks):,} groups, fitted on their own."
        )

    @property
    def parts(self) -> tuple[Part, ...]:
        """The held-out parts whose scores the study reports."""
        return ("validation", "test") if self.study.test_scores else ("validation",)

    def experiment(self, split: SplitSettings | None = None) -> Experiment:
        return prepare(self.work, self.whole_dataset, split or self.study.split, self.study.tasks)

    def fit(self, method: str) -> Fit:
        """A method as its page shows it: at the sliders, on this split's training labels."""
        return fit(method, self._at_sliders(method), self.experiment(), self.work)

    def key_of(self, method: str) -> Hashable:
        """The key that `fit` would have, without fitting."""
        return method, self._at_sliders(method), self.experiment().key

    def _at_sliders(self, method: str) -> Settings:
        return METHODS[method].own(replace(self.study, chosen=None))

    def check(self, method: str) -> Finding:
        """The verdict on what `fit` gives, over other draws of the labels."""
        protocol = Protocol.other_draws(self.dataset, self.study.split)
        results = self._try_out(Procedure(method, self._at_sliders(method), False), protocol)
        verdict, unshared = (
            judge_procedure(results, method, self.dataset),
            METHODS[method].unshared,
        )
        if unshared and results and does_harm(results.gains(method, unshared)):
            remedy = METHODS[method].share_less(self.study)
            return replace(verdict, text=f"{verdict.text} {remedy}".strip())
        return verdict

    def stability(self, method: str | None = None) -> Stability:
        """Of the clusters of a method as its page shows it, or else of the exported fit."""
        study, whole = self.study, self.whole_dataset
        if method is None:
            fitted = self.exported
            split, procedure = affordable_refits(fitted, self.procedure.is_slow, study.split.seed)
        else:
            fitted, split = self.fit(method), study.split
            procedure = Procedure(method, fitted.settings, False)
        graph = task_graph(fitted, study.clusters)
        return check_clusters(
            self.work, graph, whole, study.tasks, split, procedure, study.clusters
        )

    @property
    def procedure(self) -> Procedure:
        """How the study's method is fitted for an export."""
        study, method = self.study, METHODS[self.study.method]
        if study.chosen is not None and study.chosen.method != study.method:
            study = replace(study, chosen=None)
        tuned = study.tuned or (study.chosen is None and not method.has_sliders)
        return Procedure(
            study.method, method.own(Settings(study.learners) if tuned else study), tuned
        )

    @cached_property
    def exported(self) -> Fit:
        """The procedure on all labels. Every prediction and every exported file comes from it."""
        return self.procedure.fit(self.on_all_labels(), self.work)

    def on_all_labels(self) -> Experiment:
        return self.experiment(SplitSettings("all", "own", 0, 0, self.study.split.seed))

    def exported_study(self) -> Study:
        """The study, with the settings that the exported fit has."""
        settings, reads = self.exported.settings, METHODS[self.study.method].reads
        fitted = {name: getattr(settings, name) for name in (*reads, "chosen")}
        return replace(self.study, **fitted, tuned=self.procedure.tuned)

    def plan(self, part: Part = "validation") -> Protocol:
        """How the procedure is scored: by cross-validation, or on the pages' test rows."""
        split = self.study.split
        if part == "validation":
            return Protocol.cross_validation(self.whole_dataset, self.procedure, split.seed)
        validation = split.validation if self.dataset.task_set.are_given else 0
        split = replace(split, labels_per_task="all", validation=validation)
        return Protocol.once(split)

    def results(self, part: Part = "validation") -> Results | None:
        if part not in self.scored:
            self.scored[part] = self._try_out(self.procedure, self.plan(part))
        return self.scored[part]

    def assessment(self, part: Part = "validation") -> Assessment | None:
        results = self.results(part)
        return Assessment(self.exported, results.held_out(self.study.method)) if results else None

    def _try_out(self, procedure: Procedure, protocol: Protocol) -> Results | None:
        return try_out(self.work, self.whole_dataset, self.study.tasks, procedure, protocol)

    def verdicts(self) -> list[Finding]:
        """Say whether sharing helps the predictions that `predict` gives.

        The whole procedure, tuning included, is cross-validated beside the same method with its
        sharing turned off. Like `predict`, it uses the labels that the pages hide. The intervals
        allow for the overlap between splits [1]_.

        Returns
        -------
        list of `Finding`
            The first is the verdict. Its tone is "good" only where sharing helps, "warning" where
            it does harm, a simple rival does better or the labels are too few, and otherwise
            "neutral". With `test_scores`, the second reads the test rows. Those are about new rows.
            If the method fills gaps from a row's other targets, the next says whether that helps.
            Any others are reasons in the data to doubt the scores.

        References
        ----------
        .. [1] C. Nadeau and Y. Bengio, "Inference for the Generalization Error", Machine Learning
           52, 2003.

        Examples
        --------
        With ρ = 0, FETR shares nothing.

        >>> import mtlcore
        >>> run = mtlcore.run_study({"method": "fetr", "fetr": {"rho": 0}}, "voters")
        >>> run.verdicts()[0].tone
        'neutral'
        """
        method, dataset = self.study.method, self.dataset
        results, unshared = self.results(), METHODS[method].unshared
        found = [judge_procedure(results, method, dataset)]
        gaps = None
        if results and METHODS[method].fills_gaps and (assessment := self.assessment()):
            gaps = assessment.judge_gaps(results.scoring)
            found = [replace(found[0], text=f"Predicting new rows: {found[0].text}")]
        helps_gaps = gaps is not None and gaps.tone == "good"
        if results and unshared and does_harm(results.gains(method, unshared)) and not helps_gaps:
            remedy = f"To leave sharing out, use the method {METHODS[unshared].title} ({unshared})."
            found = [replace(found[0], text=f"{found[0].text} {remedy}")]
        if self.study.test_scores and unshared:
            found.append(describe_test(self.results("test"), method, dataset))
        found += [gaps] if gaps else []
        return found + [Finding(caveat, "warning") for caveat in dataset.caveats]

    def pairs(self) -> pd.DataFrame:
        """Tell how each two targets relate, on all labels.

        The parts come from the joint process, whatever the study's method. :doc:`/relations` has
        the details.

        Returns
        -------
        DataFrame with a row for each pair
            `task` and `other` are the pair, and `n` counts the rows that have both. `measured` is
            their correlation. `explained` is the part of it that the features explain, and `left`
            the part that is left within a row; the two add up to about the first. `NAME_clear` says
            whether each can be told from zero. `explained_correlation` and `left_correlation` are
            those of the two predictions and of the two errors. What the data cannot show is
            missing.

        Raises
        ------
        DataError
            If the data has one target, or holds only predictions.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=150)
        >>> pair = mtlcore.run_study({}, data).pairs().iloc[0]  # Their noise is independent.
        >>> pair["task"], pair["other"], bool(pair["explained"] > 0.6 > 0.1 > pair["left"])
        ('t1', 't2', True)
        """
        return relations.pairs(self.work, self.on_all_labels()).table()

    def clusters(self) -> pd.DataFrame:
        """Cluster the tasks, and check each cluster on resampled labels.

        The clusters are those of the fit that `predict` uses. The check is by Jaccard overlap, as
        in [1]_. Beyond 500 groups it takes the largest, and there is a warning.

        Returns
        -------
        DataFrame with n_tasks rows
            Each `task`, its `cluster`, from 1, and whether that is `reliable`. `stability` is the
            cluster's mean overlap with those found on resampled labels, and is missing for a task
            that stands alone.

        References
        ----------
        .. [1] C. Hennig, "Cluster-wise assessment of cluster stability", Computational Statistics &
           Data Analysis 52(1), 2007.

        Examples
        --------
        >>> import mtlcore
        >>> found = mtlcore.run_study({"method": "fetr"}, mtlcore.make_tasks()[0]).clusters()
        >>> found[found["reliable"]]["cluster"].nunique()
        3
        """
        if self.pairs_note:
            warnings.warn(self.pairs_note, stacklevel=2)
        return self.for_pairs.stability().table(self.for_pairs.dataset.task_names)

    def stop_measuring(self, level: float | None = None) -> pd.DataFrame:
        """Find the targets that the features and the other targets can stand in for.

        Parameters
        ----------
        level : float, optional
            The held-out R² that a target must reach to be left out. By default it is the study's,
            which is 0.8 unless set.

        Returns
        -------
        DataFrame with n_tasks rows
            `keep` marks each `task` of the smallest set that predicts the rest. `r2_features`,
            `r2_with_others` and `r2_from_kept` are its held-out R² from the features alone, with
            all other targets, and with that set. `n` counts the labels behind the last that it has.
            `helped_by` names the kept targets that add most to it. `scale` is "log" where these R²
            are of the target's logarithm, and otherwise "own units".

        Raises
        ------
        DataError
            If the data has one target, or holds only predictions.

        Examples
        --------
        The features stand in for t1, but not for noise.

        >>> import numpy as np
        >>> import mtlcore
        >>> table = mtlcore.make_tasks(n_tasks=1, n_clusters=1, n_features=3, n_rows=150)[0].table
        >>> table["noise"] = np.random.default_rng(1).normal(size=150)
        >>> run = mtlcore.run_study({}, mtlcore.load_dataset(table, targets=["t1", "noise"]))
        >>> run.stop_measuring(level=0.6).set_index("task")["keep"].to_dict()
        {'t1': False, 'noise': True}
        """
        run = self if level is None else self.with_settings(level=level)
        return run.redundancy().table.copy()

    def redundancy(self) -> relations.Redundancy:
        return relations.stop_measuring(self.work, self.on_all_labels(), self.study.level)

    def measure_next(self, level: float | None = None) -> pd.DataFrame:
        """Rank the targets' blank cells by how much uncertainty measuring them would remove.

        Only the targets that `stop_measuring` keeps are ranked. The others' blanks still count
        in the uncertainty, so a cell is credited with what it tells about them.

        Parameters
        ----------
        level : float, optional
            As in `stop_measuring`. By default it is the study's, which is 0.8 unless set.

        Returns
        -------
        DataFrame with at most 10,000 rows
            The best cells, each with its `rank`, its `row` counted from 1, the identifiers and its
            `target`. `share_removed` is the share of all blanks' variance that it removes once
            those above it are measured, `share_own` the part that is its own, and `share_so_far`
            the sum.

        Raises
        ------
        DataError
            If the data has one target, or holds only predictions.

        Examples
        --------
        Row 8 lacks both targets, so measuring one tells about the other too.

        >>> import mtlcore
        >>> table = mtlcore.load_dataset("voters").table[["age", "vote", "selfLR", "PID"]][:200]
        >>> table.loc[[4, 7], "PID"] = table.loc[7, "selfLR"] = None
        >>> dataset = mtlcore.load_dataset(table, targets=["selfLR", "PID"])
        >>> mtlcore.run_study({}, dataset).measure_next()["row"].tolist()[0]
        8
        """
        run = self if level is None else self.with_settings(level=level)
        return run.priorities().table.copy()

    def priorities(self) -> relations.Priorities:
        return relations.measure_next(self.work, self.on_all_labels(), self.study.level)

    def effects(self, coverage: float | None = None) -> pd.DataFrame:
        """Tell how each group differs from the average one, under the method `mixed`.

        Parameters
        ----------
        coverage : float, optional
            The coverage of the intervals. By default it is the study's, which is 0.9 unless set.

        Returns
        -------
        DataFrame with a row for each group, target and term
            `task` is the group. `term` is "intercept", or a feature that has a slope in each group.
            `n` counts the group's labels of the `target`. `lower` and `upper` are an interval
            around `estimate`.

        Raises
        ------
        DataError
            If the data has no task column, or the study's method gives no effects.

        Examples
        --------
        >>> import mtlcore
        >>> effects = mtlcore.run_study({}, "flights").effects()
        >>> list(effects), effects["task"].nunique()
        (['task', 'target', 'term', 'n', 'estimate', 'lower', 'upper'], 65)
        """
        check_share("coverage", coverage := self.study.coverage if coverage is None else coverage)
        if self.dataset.roles.task_column is None:
            raise DataError("Effects need rows in groups. Choose a task column.")
        if not isinstance(METHODS[self.study.method], MixedMethod):
            raise DataError(
                f"{METHODS[self.study.method].title} gives no effects. Use the method 'mixed'."
            )
        tables = [each.table() for each in Effects.of(self.exported, coverage)]
        return pd.concat(tables, ignore_index=True)

    def explanation(self) -> pd.DataFrame:
        """Give what the method found besides its predictions: the order of `curriculum`.

        Returns
        -------
        DataFrame with a row for each task
            The table that an export has as `task_order.csv`: each `place`, its `task`, the task
            that it `learns_from`, and the `risk` and `distance` that chose it.

        Raises
        ------
        DataError
            If the study's method has no such table.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=3, n_clusters=1, n_features=3, n_rows=60)
        >>> order = mtlcore.run_study({"method": "curriculum"}, data).explanation()
        >>> order["place"].tolist(), order["learns_from"][1] == order["task"][0]
        ([1, 2, 3], True)
        """
        method = METHODS[self.study.method]
        if not (explanation := method.table and self.exported.explanation):
            others = quote_names(name for name, each in METHODS.items() if each.table)
            raise DataError(f"{method.title} gives no explanation. Use the method {others}.")
        return explanation.table.copy()

    @property
    def predictor(self) -> Predictor:
        fitted = self.exported

        def errors() -> list[Errors]:
            # A model that fills gaps has its own, in both questions.
            return each.errors if not fitted.fills_gaps and (each := self.assessment()) else []

        # The cached experiment may be of another file with the same table.
        encoding = Encoding(self._schema, fitted.experiment.encoder, fitted.experiment.targets)
        return Predictor(self.study, encoding, fitted.part, cache(errors), self.work.progress)

    @cached_property
    def _schema(self) -> Schema:
        return self.whole_dataset.schema_of(self.study.tasks)

    def _own_rows(self, coverage: float) -> Predictions:
        # Not in the cache, where another file with the same table would find it.
        reading = self.whole_dataset.reading or read_frame(self.dataset.table)
        return replace(self._predict_own(self.exported, coverage), reading=reading)

    @stage
    def _predict_own(self, fitted: Fit, coverage: float) -> Predictions:
        dataset, experiment = self.dataset, fitted.experiment
        groups = dataset.row_groups if dataset.roles.task_column else None
        table, rows = (
            dataset.table,
            Rows(experiment.X, None, groups, dataset.task_set.known(dataset.labels)),
        )
        if self.study.tasks and dataset.task_set.are_groups:
            kept = dataset.row_groups >= 0
            table, rows = table[kept], rows.take(kept)
        return self.predictor.for_rows(table, rows, coverage, list(experiment.notes))

    def truth(self) -> Truth | None:
        """What the generator planted, if this is its data."""
        if self.study.data.name != GENERATED:
            return None
        dataset, truth = generate(self.work, self.study.data.generator)
        if dataset.sha256 != self.dataset.sha256:
            return None
        return truth.of_tasks(self.study.tasks) if self.study.tasks else truth


@stage
def generate(work: Work, settings: GeneratorSettings) -> tuple[Dataset, Truth]:
    return make_tasks(**asdict(settings))
