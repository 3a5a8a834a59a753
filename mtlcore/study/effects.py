"""How each group differs from the others, under the mixed model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import quote_names
from mtlcore.base.wording import Finding, percent, warning
from mtlcore.models.fitting import Fit
from mtlcore.models.mixed.estimators import MixedModel
from mtlcore.models.mixed.selection import MixedFit

INTERCEPT = "intercept"
_FEW_GROUPS = 5


@dataclass(frozen=True, eq=False)
class Effects:
    """The effects in one target, on the scale that models fit.

    `target` is its position, and `own` its part of the model.
    """

    fit: Fit
    model: MixedModel
    target: int
    own: MixedFit
    coverage: float

    @classmethod
    def of(cls, fit: Fit, coverage: float) -> list["Effects"]:
        """For each target that has labels in groups; none for another method's fit."""
        if (model := fit.mixed) is None:
            return []
        return [
            cls(fit, model, number, each, coverage)
            for number, each in enumerate(model.fits_)
            if each
        ]

    @property
    def name(self) -> str:
        return self.fit.experiment.dataset.task_set.outputs[self.target].name

    @property
    def scale(self) -> str:
        """What goes before the name, such as "log "."""
        scale = self.fit.experiment.dataset.tasks[self.target].scale
        scale = "log-odds of" if self.own.linear.is_logistic else scale
        return f"{scale} " if scale else ""

    @property
    def slopes(self) -> list[str]:
        names = self._terms
        return [names[feature] for feature in self.own.linear.slopes.tolist()]

    @property
    def _terms(self) -> list[str]:
        """By a feature's position, and the intercept at −1."""
        encoder, asked = self.fit.experiment.encoder, self.fit.experiment.dataset.roles.log
        # A scale that the user did not ask for must show in the term.
        pairs = zip(encoder.names, encoder.labels, strict=True)
        names = [name if name in asked else label for name, label in pairs]
        return [*(name + " (feature)" * (name == INTERCEPT) for name in names), INTERCEPT]

    def table(self) -> pd.DataFrame:
        experiment, found = self.fit.experiment, self.model.effects(self.target, self.coverage)
        named = {
            "task": np.array(experiment.dataset.group_names, dtype=object)[found.pop("group")],
            "target": self.name,
            "term": np.array(self._terms, dtype=object)[found.pop("feature")],
        }
        return pd.concat([pd.DataFrame(named), found], axis=1)

    def raw_means(self) -> Floats:
        """Each group's mean label less the mean of those, in the order of a term's rows."""
        labels = self.model.labels_[self.target]
        means = labels.task_means(labels.values)[labels.counts > 0]
        if self.own.linear.is_logistic:
            scaling, counts = self.model.scalings_[self.target], labels.counts[labels.counts > 0]
            shares = (means - scaling.mean[0]) / scaling.scale[0]
            # One more label, of the average answer, keeps a group with no yes on the plot.
            average = (shares @ counts + 0.5) / (counts.sum() + 1)
            means = logit((counts * shares + average) / (counts + 1))
        return means - means.mean()

    def describe(self, term: str = INTERCEPT) -> Finding:
        """The share of the variance between groups, and how many stand out in one term."""
        labels = self.model.labels_[self.target]
        if not self.model.shared_scale:
            return warning(
                f"The groups of {self.name!r} are taken for different quantities, each on its own "
                "scale, so their effects say little."
            )
        if np.ptp(labels.values) == 0:
            return Finding(f"{self.name!r} never varies, so its groups do not differ.")
        if labels.counts.max() < 2:
            return warning(
                f"Every group has one label of {self.name!r}, so a group's effect cannot be told "
                "from noise. Choose a task column whose values repeat."
            )
        table = self.table()
        table, (raw, adjusted) = table[table["term"] == term], self.own.shares
        n_apart = ((table["lower"] > 0) | (table["upper"] < 0)).sum()
        slope = f" for the slope in {term!r}" * (term != INTERCEPT)
        quantity = "the " * self.own.linear.is_logistic + f"{self.scale}{self.name!r}"
        return Finding(
            f"{n_apart:,} of the {len(table):,} groups differ{'s' * int(n_apart == 1)} from the "
            f"average, judging by the {100 * self.coverage:g}% intervals{slope}. "
            f"{percent(raw)} of the variance of {quantity} lies between groups, or "
            f"{percent(adjusted)} after allowing for the features."
            + " With so few groups, these shares are rough."
            * (len(table) < _FEW_GROUPS)
        )

    def describe_terms(self) -> str:
        shared = "linear, with boosted trees on top" if self.own.trees else "linear"
        slopes = f"its own slope in {quote_names(self.slopes)}"
        if not self.slopes:
            slopes = "no slope of its own, as held-out labels support none"
        text = (
            f"For {self.name!r}, the shared part is {shared}. Each group has its own intercept, "
            f"and {slopes}."
        )
        if self.own.linear.is_logistic:
            text += " The model is logistic, so effects are in log-odds: +0.7 doubles the odds."
        if (noises := self.own.linear.noises) is not None:
            text += (
                " Some groups are noisier than others, so each has its own noise variance: the "
                f"largest standard deviation is {np.sqrt(noises.max() / noises.min()):.1f} times "
                "the smallest."
            )
        return text
