"""The rows of the view `catalog`, which describes what users can query."""

from collections.abc import Iterable, Iterator
from typing import Any

from warphouse.queries._needs import NEEDS
from warphouse.queries._signatures import signature
from warphouse.schema._definitions import Definition, each_run, scalar_macros, tables, views

Row = dict[str, Any]
_CALLED_KINDS = ("macro", "query", "saved query")


def described(definition: Definition, kind: str, path: str | None = None) -> Iterator[Row]:
    is_called = kind in _CALLED_KINDS
    rows: list[Row] = [{"description": definition.comment, "signature": signature(definition) if is_called else None}]
    for parameter in definition.parameters:
        details = {"description": parameter.comment, "default_value": parameter.default}
        rows.append({"role": "parameter", "item": parameter.name, **details})
    rows += [{"role": "need", "item": need, "description": NEEDS[need].what} for need in definition.needs]
    rows += [{"role": "column", "item": column.name, "description": column.comment} for column in definition.columns]
    for place, row in enumerate(rows):
        yield {"name": definition.name, "kind": kind, "path": path, "place": place, **row}


def built_in(queries: Iterable[Definition]) -> list[Row]:
    kinds = [
        *((table, "table") for table in tables().values()),
        *((view, "macro" if view.parameters else "view") for view in views().values()),
        *((macro, "macro") for macro in [*scalar_macros(), each_run()]),
        *((query, "query") for query in queries),
    ]
    return [row for definition, kind in kinds if definition.public for row in described(definition, kind)]
