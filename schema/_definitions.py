"""The tables, views and macros that our SQL files define, with their columns, comments and dependencies."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from warphouse.errors import QueryError
from warphouse.schema._cache import parsed

FOLDER = Path(__file__).parent
QUERIES = FOLDER.parent / "queries"
VIEW_LAYERS = ("base", "model", "analysis")  # Each may read the tables, and the layers before it.
PRIVATE = "private"  # The schema of the tables and views whose names start with `_`.
_PARAMETER = re.compile(r"\$(\w+)(?: = (.+?))?: (.*)")  # In a header: `$name = default: meaning`.
_NEEDS = "needs: "


class Column(NamedTuple):
    name: str
    comment: str
    type: str = ""


class Parameter(NamedTuple):
    name: str
    default: str | None  # SQL text; None when the parameter is required.
    comment: str


class Selected(NamedTuple):
    """An entry of a select list, as far as its own file tells."""

    name: str  # `*` for the columns of another relation, and `?` for an expression that has no name.
    comment: str = ""
    expression: str = ""  # That relation, or that expression.
    excluded: Sequence[str] = ()


class Definition(NamedTuple):
    """A stored table, a view, or a macro (which has parameters)."""

    name: str
    comment: str
    columns: tuple[Column, ...]
    sql: str = ""
    parameters: tuple[Parameter, ...] = ()
    needs: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()  # Relations and table functions, in the order of the text, without its own CTEs.
    path: Path = FOLDER
    select_list: tuple[Selected, ...] = ()
    placeholders: tuple[str, ...] = ()  # Each `$name` that the SQL uses.
    relation_places: tuple[int, ...] = ()  # Where in `sql` the name of each table or view begins.

    @property
    def public(self) -> bool:
        return not self.name.startswith("_")


_OWNER = (
    Column("run", "Name of the run.", "VARCHAR"),
    Column("source_id", "The file that the row came from; see `sources`.", "BIGINT"),
)


@cache
def tables() -> dict[str, Definition]:
    """The tables that are stored as Parquet."""
    paths = sorted((FOLDER / "tables").rglob("*.sql"))
    return by_name(table for path in paths for table in read_tables(path))


def _view_paths() -> list[Path]:
    paths = [path for layer in VIEW_LAYERS for path in sorted((FOLDER / layer).rglob("*.sql"))]
    return paths + sorted(QUERIES.rglob("_*.sql"))  # What only one query reads lies beside it.


@cache
def view_texts(names: frozenset[str]) -> dict[str, str]:
    """The SQL of those that are views. An ingest needs only a few, and `views` takes a tenth of a second."""
    paths = (path for path in _view_paths() if path.stem in names)
    return {path.stem: read_header(path, path.read_text(encoding="utf-8")).sql for path in paths}


@cache
def views() -> dict[str, Definition]:
    """Views and table macros, each after those that it reads."""
    found = by_name(map(read_select, _view_paths()))
    graph = {name: [read for read in view.reads if read in found] for name, view in found.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = error.args[1]
        raise QueryError(f"{found[circle[0]].path}: these views read each other: {', '.join(circle)}") from None
    known = dict(tables())
    for name in order:
        known[name] = inherit_comments(found[name], known)
    return {name: known[name] for name in order}


def each_run() -> Definition:
    """The one macro whose columns depend on its arguments."""
    path = FOLDER / "each_run.sql"
    return read_header(path, path.read_text(encoding="utf-8"))


def scalar_macros() -> list[Definition]:
    path = FOLDER / "macros.sql"
    return [
        Definition(
            macro["name"],
            macro["comment"],
            columns=(),
            sql=macro["sql"],
            parameters=tuple(Parameter(name, None, "") for name in macro["parameters"]),
            reads=tuple(macro["reads"]),
            path=path,
        )
        for macro in parsed("macros", path.read_text(encoding="utf-8"), path)
    ]


def by_name(definitions: Iterable[Definition]) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for each in definitions:
        if each.name in found:
            raise QueryError(f"{each.path}: {each.name} is also defined in {found[each.name].path}. Rename one")
        found[each.name] = each
    return found


def read_tables(path: Path) -> Iterator[Definition]:
    """A file of CREATE TABLE statements."""
    for table in parsed("tables", path.read_text(encoding="utf-8"), path):
        columns = (Column(*fields) for fields in table["columns"])
        definition = Definition(table["name"], table["comment"], (*_OWNER, *columns), path=path)
        if definition.public:
            _require_comments(definition)
        yield definition


def read_header(path: Path, text: str) -> Definition:
    """A query as far as its opening comments describe it."""
    header = list(takewhile(lambda line: line.startswith("--"), text.splitlines(keepends=True)))
    prose, parameters, needs = [], [], []
    for line in (line.removeprefix("--").strip() for line in header):
        if parameter := _PARAMETER.fullmatch(line):
            parameters.append(Parameter(parameter[1], parameter[2], parameter[3]))
        elif line.startswith(_NEEDS):
            needs += line.removeprefix(_NEEDS).split(", ")
        else:
            prose.append(line)
    sql = text.removeprefix("".join(header))
    return Definition(path.stem, " ".join(prose), (), sql, tuple(parameters), tuple(needs), path=path)


def read_select(path: Path) -> Definition:
    """A file with one SELECT, by itself. `inherit_comments` adds what depends on other files."""
    text = path.read_text(encoding="utf-8")
    described = read_header(path, text)
    header_length = len(text) - len(described.sql)
    query = parsed("select", text, path)
    select_list = tuple(Selected(**fields) for fields in query["select_list"])
    return described._replace(
        columns=tuple(Column(entry.name, entry.comment) for entry in select_list),
        reads=tuple(query["reads"]),
        select_list=select_list,
        placeholders=tuple(query["placeholders"]),
        relation_places=tuple(start - header_length for start in query["relation_places"]),
    )


def inherit_comments(definition: Definition, known: dict[str, Definition]) -> Definition:
    """Spell out each `*`, and give a column without a comment that of the first relation read that has it."""
    _require_declared_parameters(definition)
    inherited: dict[str, str] = {}
    for read in (known[name] for name in reversed(definition.reads) if name in known):
        inherited |= {column.name: column.comment for column in read.columns if column.comment}
    columns: dict[str, Column] = {}
    for name, comment in _spelled_out(definition, known):
        # USING and UNION BY NAME give a name once, however many of their inputs have it.
        columns.setdefault(name, Column(name, comment or inherited.get(name, "")))
    definition = definition._replace(columns=tuple(columns.values()))
    if definition.public:
        _require_comments(definition)
    return definition


def _spelled_out(definition: Definition, known: dict[str, Definition]) -> Iterator[tuple[str, str]]:
    """Each column's name and comment. A private view's columns need not be known, and keep their `*` or `?`."""
    for entry in definition.select_list:
        if entry.name == "*" and entry.expression in known:
            columns = known[entry.expression].columns
            yield from ((column.name, column.comment) for column in columns if column.name not in entry.excluded)
        elif entry.expression and definition.public:
            raise QueryError(
                f"{definition.path}: cannot tell the column names of {entry.expression!r}. "
                "List each column, and name each expression with AS"
            )
        else:
            yield entry.name, entry.comment


def _require_comments(definition: Definition) -> None:
    for column in definition.columns:
        if not column.comment:
            raise QueryError(
                f"{definition.path}: the column {column.name!r} of {definition.name} has no comment. "
                "Write `-- its meaning` beside it or on the line above it"
            )


def _require_declared_parameters(definition: Definition) -> None:
    declared = [parameter.name for parameter in definition.parameters]
    for name in definition.placeholders:
        if name not in declared:
            raise QueryError(f"{definition.path}: ${name} is not declared. Add `-- ${name}: its meaning` to the header")
