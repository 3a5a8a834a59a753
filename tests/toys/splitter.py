"""A new way to split: where rows have coordinates, whole squares of the map are held out."""

from mtlcore.base.splitters import Subjects


class Squares(Subjects):
    description = "keeping each square of the map together"


def squares(dataset, seed):
    if not {"east", "north"} <= set(dataset.table):
        return None
    return Squares.of(dataset.table["east"] // 10 * 1000 + dataset.table["north"] // 10, seed)
