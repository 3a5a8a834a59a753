"""What a model keeps of groups such as sites, or of one series, so that it needs no row again."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.models.linked.outcomes import LinkedRows
from mtlcore.models.linked.process import LinkedProcess


@dataclass(frozen=True, eq=False)
class Memory:
    """For some outcomes, each group's lasting effects, and where its drift had got to.

    Attributes
    ----------
    effects : (groups, terms, outcomes), with zeros for a drift.
    shares : (groups, outcomes) how much of those effects' variance is still unknown.
    latest : (groups, outcomes) the prediction for average features at the group's last time.
    """

    effects: Floats
    shares: Floats
    latest: Floats

    @classmethod
    def of(
        cls, process: LinkedProcess, rows: LinkedRows, places: Indices, last: Indices
    ) -> "Memory":
        """`places` has each row's group, from 0, and `last` has each group's last row."""
        covariance, blank = process.covariance, rows.take(last)
        smoothed = process.smooth(*rows.stack(blank._replace(X=0 * blank.X, Y=blank.Y + np.nan)))
        weights = smoothed.weights[: len(places)]
        effects = np.zeros((len(last), len(covariance.terms), weights.shape[1]))
        lasting, drifting = np.zeros((2, weights.shape[1]))
        for number, term in enumerate(covariance.terms):
            if term.drifts:
                drifting += np.diag(term.covariance)
                continue
            lasting += np.diag(term.covariance) * (term.feature is None)
            within = rows.links.units if term.kind == "outer" else rows.links.series
            scores = pd.DataFrame(weights * term.loadings(rows.X)[:, None]).groupby(within)
            effects[:, number] = scores.transform("sum").to_numpy()[last] @ term.covariance
        counts = pd.DataFrame(rows.Y).groupby(places).count().to_numpy()
        shares = 1 / (1 + lasting * counts / (np.diag(covariance.noise) + drifting * counts))
        latest = smoothed.means[len(places) :] + process.curve(0 * rows.X[:1])
        return cls(effects, shares, np.where(counts > 0, latest, np.nan))

    def recall(self, process: LinkedProcess, X: Floats, places: Indices) -> tuple[Floats, Floats]:
        """(rows, outcomes) what its group adds to each row, and the share that is unknown.

        A row at the place −1 has no group to recall.
        """
        offsets = np.einsum("ict,ict->it", self.effects[places], process.covariance.loadings(X))
        is_recalled = places[:, None] >= 0
        return offsets * is_recalled, np.where(is_recalled, self.shares[places], 1)
