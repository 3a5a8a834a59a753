"""One task's held-out errors, which size its intervals and calibrate its probabilities."""

from dataclasses import dataclass

import numpy as np

from mtlcore.base.calibration import Probability, levels, margin
from mtlcore.data.arrays import Floats
from mtlcore.joint.process import Estimate

# The model's own error, as a multiple of the mean variance that it predicts.
_FLOORS = np.array([0.1, 0.3, 1.0, 3.0, 10.0])


@dataclass(frozen=True, eq=False)
class Errors:
    """Held-out errors in one question, each over √(its predicted variance + `floor`)."""

    scores: Floats
    floor: float
    least_variance: float
    codes: Floats | None
    probability: Probability | None

    @classmethod
    def of(cls, truth: Floats, estimate: Estimate, codes: Floats | None) -> "Errors":
        """`codes` are the values of no and yes, if the task has only those."""
        means, variances = estimate
        probability = None
        if codes is not None:
            probability = Probability.fit(_share(means, codes), truth > codes.mean())
            means = codes[0] + np.ptp(codes) * probability(_share(means, codes))
        if len(truth) == 0:
            return cls(truth, 1.0, 0.0, codes, probability)
        floors = _FLOORS * variances.mean() + 1e-30
        scales = np.sqrt(variances + floors[:, None])
        scores = np.abs(truth - means) / scales
        # The likelihood of Laplace errors, which a few large ones do not decide.
        best = np.argmin(np.log(scores.mean(axis=1) + 1e-30) + np.log(scales).mean(axis=1))
        return cls(scores[best], float(floors[best]), float(variances.min()), codes, probability)

    def values(self, means: Floats) -> Floats:
        """The means, or for a yes/no task the calibrated place between its two codes."""
        if self.codes is None or self.probability is None:
            return means
        return self.codes[0] + np.ptp(self.codes) * self.probability(_share(means, self.codes))

    def margins(self, variances: Floats, coverage: float) -> Floats:
        return margin(self.scores, coverage) * self._scales(variances)

    def levels(self, errors: Floats, variances: Floats) -> Floats:
        return levels(self.scores, np.abs(errors) / self._scales(variances))

    def _scales(self, variances: Floats) -> Floats:
        # No interval is narrower than any that held-out labels have put to the test.
        return np.sqrt(np.maximum(variances, self.least_variance) + self.floor)


def _share(values: Floats, codes: Floats) -> Floats:
    return (values - codes[0]) / np.ptp(codes)
