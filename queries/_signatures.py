"""How a call of a query or macro is written in SQL, for people to copy."""

from functools import cache

from warphouse._store.engine import engine
from warphouse.schema._definitions import Definition
from warphouse.schema._statements import identifier


@cache
def _keywords() -> frozenset[str]:
    """The words that DuckDB does not take for a name in every place, such as `limit`."""
    with engine() as connection:
        found = connection.execute("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'")
        return frozenset(word for (word,) in found.fetchall())


def _name(name: str) -> str:
    return name if name.isidentifier() and name.lower() not in _keywords() else identifier(name)


def signature(macro: Definition) -> str:
    """A required parameter stands for its value, and the others are given their defaults."""
    parameters = (_name(each.name) + (f" := {each.default}" if each.default else "") for each in macro.parameters)
    return f"{_name(macro.name)}({', '.join(parameters)})"
