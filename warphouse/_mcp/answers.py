"""An answer as JSON of bounded size, which says where it was cut."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from warphouse._mcp.limits import MAX_ANSWER_BYTES, MAX_CELL_CHARACTERS, MAX_MESSAGE_CHARACTERS, MAX_ROWS
from warphouse._sql.results import cursor, query_errors
from warphouse._wording.json_numbers import with_exact_ids
from warphouse.errors import QueryError, UsageError
from warphouse.schema._statements import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MOST_WARNINGS = 5
_NARROW_DOWN = "Filter, aggregate or select fewer columns, or page with LIMIT and OFFSET in the tool sql."


@dataclass
class Answer:
    columns: list[str]
    rows: list[list[Any]]
    has_more_rows: bool
    cut_cells: list[bool]  # For each row, whether one of its cells was cut.
    summary: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)


def shortened(text: str, characters: int = MAX_MESSAGE_CHARACTERS) -> str:
    return text if len(text) <= characters else f"{text[:characters]}…[{len(text) - characters:,} more characters]"


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _cell(as_json: str | None, column: str, characters: int) -> tuple[Any, bool]:
    """The value, and whether it was cut. A list or map that is too long becomes the start of its JSON."""
    value = json.loads(as_json or "null", parse_constant=str)  # JSON has no NaN or Infinity.
    value = with_exact_ids(value, column)
    text = value if isinstance(value, str) else _compact(value)
    return (value, False) if len(text) <= characters else (shortened(text, characters), True)


def fetch(
    connection: DuckDBPyConnection, sql: str, *, rows: int = MAX_ROWS, characters: int = MAX_CELL_CHARACTERS
) -> Answer:
    # Inside query(), the statement may end in a semicolon or a comment, and DuckDB refuses a COPY in its WITH clause.
    try:
        result = cursor(connection, f"SELECT to_json(COLUMNS(*)) FROM query({literal(sql)}) LIMIT {rows + 1}")
    except QueryError as error:  # DuckDB would point at a place in the line above, which the assistant never wrote.
        raise QueryError(str(error).partition("\n\nLINE ")[0]) from error.__cause__
    columns = [column[0] for column in result.description]
    with query_errors():
        fetched = result.fetchall()
    cells = [
        [_cell(each, column, characters) for each, column in zip(row, columns, strict=True)] for row in fetched[:rows]
    ]
    return Answer(
        columns=columns,
        rows=[[value for value, _ in row] for row in cells],
        has_more_rows=len(fetched) > rows,
        cut_cells=[any(was_cut for _, was_cut in row) for row in cells],
    )


def _with_first_rows(answer: Answer, count: int, warnings: Sequence[str]) -> str:
    notes = list(answer.notes)
    if count < len(answer.rows):
        notes.append(f"Cut to the first {count} rows, to fit {MAX_ANSWER_BYTES:,} bytes. {_NARROW_DOWN}")
    elif answer.has_more_rows:
        notes.append(f"Cut to the first {count} rows. There are more. {_NARROW_DOWN}")
    if any(answer.cut_cells[:count]):
        notes.append("Long cells were cut. Read the rest with substr() in the tool sql.")
    if len(warnings) > _MOST_WARNINGS:
        notes.append(f"Only the first {_MOST_WARNINGS} of {len(warnings)} warnings are shown.")
    remarks = {"summary": answer.summary, "warnings": warnings[:_MOST_WARNINGS], "notes": notes}
    said = {key: list(map(shortened, texts)) for key, texts in remarks.items() if texts}
    return _compact(said | {"columns": answer.columns, "rows": answer.rows[:count]})


def render(answer: Answer, warnings: Sequence[str]) -> str:
    """The answer with as many rows as fit."""
    for count in range(len(answer.rows), -1, -1):
        text = _with_first_rows(answer, count, warnings)
        if len(text.encode()) <= MAX_ANSWER_BYTES:
            return text
    raise UsageError(f"the names of the columns take over {MAX_ANSWER_BYTES:,} bytes. Select fewer, or rename them")
