"""Every part that a model file may hold as a whole fitted model."""

from mtlcore.base.parts import InnerPart
from mtlcore.fsic.new_rows import Refined
from mtlcore.models.joint.model import JointModel
from mtlcore.models.linked.model import LinkedModel
from mtlcore.models.mixed.model import GroupModel

StoredPart = InnerPart | Refined | JointModel | LinkedModel | GroupModel
