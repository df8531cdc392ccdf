"""The statements that change with a warehouse's content, and text as SQL must have it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from warphouse.schema._categories import Rule, built_in_rules
from warphouse.schema._definitions import PRIVATE, tables

UNBOUND = "WITH (defer_binding)"  # Binding is most of the time that building a catalog takes.


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _file_list(files: Sequence[str]) -> str:
    # DuckDB takes each name for a glob, in which only a bracket makes a wildcard literal.
    return "[" + ", ".join(literal(re.sub(r"[*?\[]", r"[\g<0>]", file)) for file in files) + "]"


def rows_of_files(table: str, files: Sequence[str]) -> str:
    """A query for a stored table, read through its declared schema: a column that a file lacks is NULL."""
    columns = tables()[table].columns
    if not files:
        nulls = ", ".join(f"NULL::{column.type} AS {identifier(column.name)}" for column in columns)
        return f"SELECT {nulls} WHERE false"
    schema = ", ".join(
        f"{literal(column.name)}: {{name: {literal(column.name)}, type: {literal(column.type)}, default_value: NULL}}"
        for column in columns
    )
    return f"FROM read_parquet({_file_list(files)}, hive_partitioning = false, schema = MAP {{{schema}}})"


def point_at_files(table: str, files: Sequence[str], replaced: Sequence[str] = ()) -> str:
    """The one view per stored table that changes with each commit. Each of `replaced` is `EXPRESSION AS COLUMN`."""
    rows = rows_of_files(table, files)
    if replaced:
        rows = f"SELECT * REPLACE ({', '.join(replaced)}) FROM ({rows})"
    return f"CREATE OR REPLACE VIEW {PRIVATE}._files_{table} {UNBOUND} AS {rows}"


def constant_macro(name: str, text: str) -> str:
    return f"CREATE OR REPLACE MACRO {name}() AS {literal(text)}"


def tagged_runs_macro(tags: Mapping[str, Iterable[str]]) -> str:
    """Each run with its KEY=VALUE tags. `each_run` builds its SQL from constants, so it cannot read them from a table."""
    runs = json.dumps([{"run": run, "tags": sorted(tags[run])} for run in sorted(tags)])
    return f"CREATE OR REPLACE MACRO _tagged_runs() AS {literal(runs)}::JSON::STRUCT(run VARCHAR, tags VARCHAR[])[]"


def _matches(rule: Rule) -> str:
    patterns = {"_kernel": rule.kernel_pattern, "_operator": rule.operator_pattern}
    return " AND ".join(f"regexp_matches({name}, {literal(text)}, 'i')" for name, text in patterns.items() if text)


def category_statements(own_rules: Sequence[Rule] = (), schema: str = "main") -> list[str]:
    """The view `_category_rules` and the macro `_category(kernel_name, operator_name)`.

    The macro spells the rules out, because DuckDB compiles a pattern that comes from a table again for every row.
    """
    rules = [*own_rules, *built_in_rules()]
    rows = ", ".join(f"({place}, {', '.join(map(literal, rule))})" for place, rule in enumerate(rules, 1))
    columns = ", ".join(["place", *Rule._fields])
    cases = " ".join(f"WHEN {_matches(rule)} THEN {literal(rule.category)}" for rule in rules)
    return [
        f"CREATE OR REPLACE VIEW {schema}._category_rules AS FROM (VALUES {rows}) AS rules({columns})",
        f"CREATE OR REPLACE MACRO _category(_kernel, _operator) AS CASE {cases} ELSE 'other' END",
    ]
