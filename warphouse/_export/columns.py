"""Prepares the value columns of a query's result: lists and maps are spread out, and numbers as text are caught."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from warphouse._export.arrays import is_text
from warphouse._export.session import Session
from warphouse.errors import UsageError
from warphouse.schema._statements import identifier, literal

_MOST_PARTS = 1024  # Places of a list, or keys of a map.


class Spread(NamedTuple):
    """How lists and maps became columns. The manifest keeps it, so that a later export can have the same columns."""

    list_lengths: dict[str, int]
    map_keys: dict[str, list[str]]
    numeric_entries: list[str]  # The entries of maps of text that were read as numbers.


def spread_columns(session: Session, schema: pa.Schema, kept: Sequence[str], earlier: Spread) -> Spread:
    """Makes the view `result` of the table `selected`, with columns such as `grid[1]` and `tags['size']`."""
    spreader = _Spreader(session, earlier)
    selection = ['"#row"']
    for field in schema:
        whole = (field.name, identifier(field.name))
        columns = [whole] if field.name in kept else spreader.columns(*whole, field.type)
        selection += [f"{expression} AS {identifier(name)}" for name, expression in columns]
    session.run(f"CREATE TEMP VIEW result AS SELECT {', '.join(selection)} FROM selected")
    return spreader.spread


class _Spreader:
    def __init__(self, session: Session, earlier: Spread) -> None:
        self._session, self._earlier = session, earlier
        self.spread = Spread({}, {}, [])

    def columns(self, name: str, expression: str, kind: pa.DataType) -> Iterator[tuple[str, str]]:
        """The name and the SQL of each column that this one becomes."""
        if pa.types.is_map(kind):
            for key in self._keys(name, expression):
                entry, value = f"{name}[{literal(key)}]", f"{expression}[{literal(key)}]"
                if is_text(kind.item_type):
                    yield entry, self._as_number_if_one(name, entry, value)
                else:
                    yield from self.columns(entry, value, kind.item_type)
        elif pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
            for place in range(1, self._length(name, expression) + 1):
                yield from self.columns(f"{name}[{place}]", f"{expression}[{place}]", kind.value_type)
        else:
            yield name, expression

    def _over_all_rows(self, aggregate: str) -> Any:
        return self._session.rows(f"SELECT {aggregate} AS answer FROM selected")[0]["answer"]

    def _length(self, name: str, expression: str) -> int:
        earlier = self._earlier.list_lengths
        longest: int = self._over_all_rows(f"max(length({expression}))") or 1
        if longest > (most := earlier.get(name, _MOST_PARTS)):
            limit = f"the earlier export has {most}" if name in earlier else f"the limit is {most}"
            raise UsageError(
                f"the list {name} has up to {longest} items, and {limit}. Cut it with [:{most}], or unnest it"
            )
        self.spread.list_lengths[name] = earlier.get(name, longest)
        return self.spread.list_lengths[name]

    def _keys(self, name: str, expression: str) -> list[str]:
        listed = f"SELECT DISTINCT unnest(map_keys({expression})) AS key FROM selected"
        rows = self._session.rows(f"SELECT key::VARCHAR AS text FROM ({listed}) ORDER BY key LIMIT {_MOST_PARTS + 1}")
        found = [row["text"] for row in rows]
        remedy = f"Select the entries that you want, as in {name}['KEY']"
        if len(found) > _MOST_PARTS:
            raise UsageError(f"the map {name} has over {_MOST_PARTS} keys. {remedy}")
        keys = self._earlier.map_keys.get(name, found)
        if new := set(found) - set(keys):
            raise UsageError(f"the map {name} has the key {min(new)!r}, which the earlier export lacks. {remedy}")
        self.spread.map_keys[name] = keys
        return keys

    def _as_number_if_one(self, map_name: str, entry: str, value: str) -> str:
        """Tags and constants are text in their maps, where a query cannot cast one of them and leave the others."""
        word = self._over_all_rows(f"min({value}) FILTER (try_cast({value} AS DOUBLE) IS NULL)")
        is_numeric = entry in self._earlier.numeric_entries if map_name in self._earlier.map_keys else word is None
        if not is_numeric:
            return value
        if word is not None:
            raise UsageError(f"{entry} has the text {word!r}, and the earlier export has numbers. Filter it out")
        self.spread.numeric_entries.append(entry)
        is_whole = self._over_all_rows(f"count({value}) = count_if(try_cast({value} AS BIGINT)::VARCHAR = {value})")
        return f"{value}::{'BIGINT' if is_whole else 'DOUBLE'}"


def refuse_numbers_as_text(session: Session, text_columns: Sequence[str]) -> None:
    """As text, 16, 128 and 256 would become the indices 1, 0 and 2, which look like numbers and are not."""
    for name in text_columns:
        column = identifier(name)
        (found,) = session.rows(
            f"SELECT min({column}) AS example, count({column}) = count(try_cast({column}::VARCHAR AS DOUBLE)) AS is_numeric FROM result"
        )
        if found["is_numeric"] and found["example"] is not None:
            raise UsageError(
                f"the column {name} is text that holds only numbers, such as {found['example']!r}. To export the "
                "numbers, cast it with ::DOUBLE, or take a Triton constant from numeric_constants. "
                f"To export indices into a vocabulary, make it words, as in 'v' || {column}"
            )
