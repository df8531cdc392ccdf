"""The statements that define every view and macro, so that they work under any alias of the catalog.

DuckDB looks up a view's names in the view's own database, but a macro's in the caller's. So a table macro holds its
SQL as text, and takes `_home`, the alias of its database, to put before each name. What users call is a thin entrance,
which finds that alias:

    FROM wh.overview()  ->  FROM "wh".main._at_overview(_home := 'wh')  ->  ... FROM "wh".main.runs ...
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import pairwise

from warphouse.schema._definitions import (
    PRIVATE,
    QUERIES,
    Definition,
    Parameter,
    each_run,
    scalar_macros,
    tables,
    views,
)
from warphouse.schema._durations import duration_macro, size_macro
from warphouse.schema._statements import (
    UNBOUND,
    category_statements,
    constant_macro,
    identifier,
    literal,
    point_at_files,
    tagged_runs_macro,
)

BLANK_MARK = "_is_0000000000000000"  # The mark of a catalog that is no warehouse's yet.
INNER = "_at_"  # Begins the name of the macro behind a public one.
_HOME = "\0"  # Stands for the database's alias and a dot, or for nothing where it is the current one.
_COMMENT = "\n-- "
_QUOTED = r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/"""
_CALL_OR_BRACKET = re.compile(rf"{_QUOTED}|(?<![\w.$])(?P<name>\w+)\s*\(|(?P<bracket>[()])", re.DOTALL)
_PLACEHOLDER = re.compile(rf"{_QUOTED}|\$(?P<name>\w+)(?P<cast>::JSON)?|(?P<home>{_HOME})", re.DOTALL)
_GENERATED_MACROS = ("_category", "_duration", "_size", "_tagged_runs", "_built_in_descriptions", "_saved_descriptions")


def mark_of(warehouse_id: int) -> str:
    """The name of a view that only this warehouse's catalog has."""
    return f"_is_{warehouse_id:016x}"


def _found_home(mark: str) -> str:
    """SQL for `_home`. A macro cannot ask where it is, but DuckDB says where a name that it did not find is instead."""
    suggestion = f"json_extract_string(json_serialize_plan('FROM {mark}'), 'candidates')"
    return f"coalesce(regexp_extract({suggestion}, '(?s)^(.+)\\.{PRIVATE}\\.{mark}$', 1), '')"


@cache
def _table_macro_names() -> frozenset[str]:
    queries = (path.stem for path in QUERIES.rglob("[!_]*.sql"))
    return frozenset([each_run().name, *queries, *(view.name for view in views().values() if view.parameters)])


@cache
def _scalar_macros() -> dict[str, Definition]:
    return {macro.name: macro for macro in scalar_macros()}


def _inner_name(macro: str) -> str:
    return macro if macro.startswith("_") else INNER + macro


def _schema_of(relation: str) -> str:
    return PRIVATE if relation.startswith("_") else "main"


def _with_full_relations(definition: Definition, home: str) -> str:
    """Its SQL, with the schema before each table and view."""
    edges = [0, *definition.relation_places, len(definition.sql)]
    first, *others = (definition.sql[start:end] for start, end in pairwise(edges))
    return first + "".join(f"{home}{_schema_of(piece)}.{piece}" for piece in others)


def _with_full_calls(sql: str, home: str, saved: Collection[str] = ()) -> str:
    """With the schema before each macro. In a macro's text, each call of a table macro also hands on `_home`."""
    endings: list[str] = []  # For each open bracket, what closes it.

    def rewritten(found: re.Match[str]) -> str:
        name = (found["name"] or "").lower()
        if found["bracket"] == ")":
            return endings.pop()
        if name in _table_macro_names():
            has_arguments = not sql[found.end() :].lstrip().startswith(")")
            endings.append(f"{', ' * has_arguments}_home := $_home)" if home else ")")
            return f"{home}main.{_inner_name(name)}("
        if name or found["bracket"]:
            endings.append(")")
        is_ours = name in _scalar_macros() or name in _GENERATED_MACROS or name in saved
        return f"{home}main.{found[0]}" if is_ours else found[0]

    return _CALL_OR_BRACKET.sub(rewritten, sql)


def _inlined(sql: str) -> str:
    """With the body of each scalar macro in place of its call, which only a caller's own database could resolve."""
    macros = _scalar_macros()

    def body(call: re.Match[str]) -> str:
        macro = macros[call[1]]
        text = macro.sql.partition(") AS")[2].rstrip("; \n")
        for parameter, argument in zip(macro.parameters, call[2].split(","), strict=bool(call[2])):
            text = re.sub(rf"\b{parameter.name}\b", f"({argument.strip()})", text)
        return f"({_inlined(text)}\n)"

    return re.sub(rf"\b({'|'.join(macros)})\(([^()]*)\)", body, sql)


def _view(view: Definition, sql: str) -> Iterator[str]:
    target = view.name if view.public else f"{PRIVATE}.{view.name} {UNBOUND}"
    yield f"CREATE VIEW {target} AS {sql}\n"
    if view.public:
        yield f"COMMENT ON VIEW {view.name} IS {literal(view.comment)}"
        for column in view.columns:
            yield f"COMMENT ON COLUMN {view.name}.{identifier(column.name)} IS {literal(column.comment)}"


def _signature(name: str, parameters: Iterable[Parameter]) -> str:
    listed = (identifier(p.name) + (f" := {p.default}" if p.default else "") for p in parameters)
    return f"{identifier(name)}({', '.join(listed)})"


def _pieces(sql: str, reference: Callable[[str], str]) -> str:
    """The arguments of a `concat` that gives this SQL, with each argument quoted into it."""
    pieces, reached = [], 0
    for found in _PLACEHOLDER.finditer(sql):
        if found["name"]:
            argument = f"_quoted({reference(found['name'])}{found['cast'] or ''})"
            pieces += [literal(sql[reached : found.start()]), _inlined(argument)]
            reached = found.end("name")
        elif found["home"]:
            pieces += [literal(sql[reached : found.start()]), "_prefix"]
            reached = found.end()
    return ", ".join([*pieces, literal(sql[reached:])])


def _text(sql: str, reference: Callable[[str], str] = identifier) -> str:
    """An expression for this SQL, which is bound only when the macro is called. `reference` spells a parameter.

    Binding every query at each rebuild would take seconds, and a parameter would capture any column of its name.
    """
    return f"list_transform([{_inlined('_qualifier(_home)')}], lambda _prefix: concat({_pieces(sql, reference)}))[1]"


def _as_placeholder(parameter: str) -> str:
    return parameter if parameter == "_home" else f"${parameter}"


def _at_home(sql: str, home: str, reference: Callable[[str], str] = identifier) -> str:
    """Like `_text`, for a macro that users call. `home` is SQL for its database's alias."""
    return f"list_transform([{home}], lambda _home: {_text(sql, reference)})[1]"


def _entrance(query: Definition, pieces: str) -> str:
    """What follows CREATE MACRO, for one that users call. It runs the SQL that `concat` makes of `pieces`."""
    # DuckDB binds a constant text at once, and a fault in it would stop the catalog. This one waits for a call.
    parameters = query.parameters or (Parameter("_nothing", "NULL", ""),)
    waiting = f"{literal(_COMMENT)}, hash({identifier(parameters[0].name)})"
    return f"{_signature(query.name, parameters)} AS TABLE FROM query(concat({pieces}, {waiting}))"


def saved_macro(query: Definition, mark: str, relations: Collection[str], saved: Collection[str]) -> str:
    """A user's query is not parsed, so each relation that it may read becomes a CTE of the same name."""
    named = map(identifier, sorted(set(re.findall(r"\w+", query.sql.lower())).intersection(relations)))
    inputs = ", ".join(f"{name} AS NOT MATERIALIZED (FROM {_HOME}main.{name})" for name in named)
    body = _with_full_calls(query.sql, _HOME, saved)
    sql = f"WITH {inputs} FROM ({body}\n)" if inputs else body
    return f"CREATE MACRO {_entrance(query, _at_home(sql, _found_home(mark)))}"


def temporary_macro(query: Definition) -> str:
    return f"CREATE TEMP MACRO {_entrance(query, _at_home(query.sql, literal('')))}"


def _table_macros(queries: Iterable[Definition]) -> list[Definition]:
    return [*(view for view in views().values() if view.parameters), *queries, each_run()]


def entrances(queries: Iterable[Definition], mark: str) -> Iterator[str]:
    """Defines the public table macros anew, for the catalog with this mark."""
    yield f"CREATE VIEW {PRIVATE}.{mark} AS SELECT 1"
    for macro in (each for each in _table_macros(queries) if each.public):
        casts = {found["name"]: found["cast"] for found in _PLACEHOLDER.finditer(macro.sql) if found["cast"]}
        arguments = ", ".join(f"${each.name}{casts.get(each.name, '')}" for each in macro.parameters)
        call = _with_full_calls(f"FROM {macro.name}({arguments})", _HOME)
        # Each new warehouse defines every entrance again, which is twice as quick if the search for it is only text.
        search = f"FROM query({_at_home(call, _found_home(mark), _as_placeholder)})"
        yield f"CREATE OR REPLACE MACRO {_entrance(macro, _pieces(search, identifier))}"
        yield f"COMMENT ON MACRO TABLE {macro.name} IS {literal(macro.comment)}"


def _inner_macro(macro: Definition) -> str:
    sql = _with_full_calls(_with_full_relations(macro, _HOME), _HOME)
    signature = _signature(_inner_name(macro.name), [*macro.parameters, Parameter("_home", "''", "")])
    return f"CREATE MACRO {signature} AS TABLE FROM query({_text(sql)})"


def empty_catalog(queries: Collection[Definition], descriptions: str) -> Iterator[str]:
    yield constant_macro("_built_in_descriptions", descriptions)
    yield constant_macro("_saved_descriptions", "[]")
    yield tagged_runs_macro({})
    yield from category_statements(schema=PRIVATE)
    for table in tables().values():
        yield point_at_files(table.name, [])
        yield from _view(table, f"FROM {PRIVATE}._files_{table.name}")
    yield duration_macro()
    yield size_macro()
    for macro in scalar_macros():
        head, parting, body = macro.sql.partition(") AS")
        yield head + parting + _inlined(body)
        yield f"COMMENT ON MACRO {macro.name} IS {literal(macro.comment)}"
    yield from map(_inner_macro, _table_macros(queries))
    yield from entrances(queries, BLANK_MARK)
    for view in views().values():
        if not view.parameters:
            yield from _view(view, _with_full_calls(_with_full_relations(view, ""), ""))
