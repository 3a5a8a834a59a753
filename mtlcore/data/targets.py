"""Until study/predictions.py asks the schema."""

from typing import Any


def known_targets(dataset: Any, table: Any, notes: list[str]) -> Any:
    return dataset.schema.known_targets(table, notes)
