"""The poster's rival network."""

from mtlcore.data.arrays import Floats
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fetr.precisions import Precision, flip_flop_precision


class MTFRLNetwork(FETRNetwork):
    """`FETRNetwork` with MTFRL's unbounded flip-flop steps in place of the bounded Σ steps."""

    def _precisions(self, W: Floats) -> tuple[Precision, Precision]:
        features = flip_flop_precision(W, self.state_.tasks)
        return features, flip_flop_precision(W.T, features)
