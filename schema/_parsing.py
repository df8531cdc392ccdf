"""Reads one SQL file with sqlglot, into plain values that `_cache` can keep. DuckDB runs the original text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError

from warphouse.errors import QueryError
from warphouse.schema._comments import Layout

_Found = dict[str, Any]
_UNNAMED = "?"


def parse(kind: str, text: str, path: Path) -> _Found | list[_Found]:
    """One SELECT, or a list of tables or of macros."""
    dialect = Dialect.get_or_raise("duckdb")
    try:
        tokens = dialect.tokenize(text)
        trees = dialect.parser().parse(tokens, text)
    except TokenError as error:
        raise QueryError(f"{path}: sqlglot cannot read this file. Look for an unclosed quote. {error}") from None
    except ParseError as error:
        fault = error.errors[0]
        raise QueryError(
            f"{path}, line {fault['line']}: sqlglot cannot read the SQL at {fault['highlight']!r}: "
            f"{fault['description']}. If DuckDB accepts it, write the expression another way"
        ) from None
    statements = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    layout = Layout(text, tokens)
    if kind == "select":
        return _select(statements, layout, path)
    read = _table if kind == "tables" else _macro
    return [
        {"comment": comment, "sql": sql, **read(statement, sql, layout, path)}
        for statement, (comment, sql) in zip(statements, layout.statements(), strict=True)
    ]


def _table(statement: exp.Expr, sql: str, layout: Layout, path: Path) -> _Found:
    if statement.args.get("kind") != "TABLE" or not isinstance(statement.this, exp.Schema):
        raise QueryError(f"{path}: expected CREATE TABLE with a list of columns, not {sql.splitlines()[0]!r}")
    name = statement.this.this.name
    columns = []
    for column in statement.this.expressions:
        if not isinstance(column, exp.ColumnDef) or not column.kind or column.constraints:
            raise QueryError(f"{path}: write {column.sql('duckdb')!r} of {name} as a name and a type, and no more")
        columns.append([column.name, layout.comment_of(column.this), layout.type_of(column.this)])
    return {"name": name, "columns": columns}


def _macro(statement: exp.Expr, sql: str, layout: Layout, path: Path) -> _Found:
    if statement.args.get("kind") != "MACRO":
        raise QueryError(f"{path}: expected a CREATE MACRO that sqlglot can read, not {sql.splitlines()[0]!r}")
    return {
        "name": statement.this.this.name,
        "parameters": [parameter.name for parameter in statement.this.expressions],
        "reads": _reads(statement.expression),
    }


def _select(statements: list[exp.Expr], layout: Layout, path: Path) -> _Found:
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise QueryError(f"{path}: the file must hold exactly one SELECT")
    query = statements[0]
    return {
        "select_list": list(_result_columns(query, layout)),
        "reads": _reads(query),
        "relation_places": _relation_places(query),
        "placeholders": sorted({placeholder.name for placeholder in query.find_all(exp.Placeholder)}),
    }


def _reads(query: exp.Expr) -> list[str]:
    """The relations and table functions that a query reads, in the order in which its text names them."""
    items = [item for item in query.find_all(exp.Table, exp.Lateral) if _relation(item)]
    items.sort(key=lambda item: item.this.meta.get("start", 0))
    return list(dict.fromkeys(_relation(item) for item in items))


def _relation_places(query: exp.Expr) -> list[int]:
    """Where in the text the name of each table or view begins."""
    named = [table for table in query.find_all(exp.Table) if isinstance(table.this, exp.Identifier) and not table.db]
    return sorted(table.this.meta["start"] for table in named if _relation(table))


def _relation(item: exp.Expr) -> str:
    """The name of the relation or macro in a FROM or JOIN. Empty for a CTE, a subquery and the like."""
    if isinstance(item.this, exp.Identifier | exp.Anonymous) and not _cte(item):
        return str(item.this.name.lower())
    return ""


def _cte(item: exp.Expr) -> exp.CTE | None:
    """The CTE that a name means where it stands. A CTE may read the relation whose name it takes."""
    if not isinstance(item.this, exp.Identifier) or item.args.get("db"):
        return None
    inner = item
    while outer := inner.parent:
        visible = []
        if isinstance(outer, exp.With) and inner.index is not None:
            visible = outer.expressions[: inner.index + 1 if outer.recursive else inner.index]
        elif isinstance(outer, exp.Query) and not isinstance(inner, exp.With):
            visible = outer.ctes
        for cte in visible:
            if isinstance(cte, exp.CTE) and cte.alias.lower() == item.name.lower():
                return cte
        inner = outer
    return None


def _result_columns(query: exp.Expr, layout: Layout) -> Iterator[_Found]:
    """The fields of a `Selected` for each column. A star over another file's relation is left for later."""
    if isinstance(query, exp.Subquery):
        yield from _result_columns(query.this, layout)
    elif isinstance(query, exp.SetOperation):
        yield from _result_columns(query.this, layout)
        if query.args.get("by_name"):
            yield from _result_columns(query.expression, layout)
    elif isinstance(query, exp.Select):
        for column in query.expressions:
            if isinstance(column, exp.Star | exp.Column) and column.is_star:
                yield from _star_columns(column, query, layout)
            else:
                yield _one_column(column, layout)
    else:
        yield _unnamed(query)


def _one_column(column: exp.Expr, layout: Layout) -> _Found:
    name = column.args.get("alias") if isinstance(column, exp.Alias) else column.this
    if not isinstance(column, exp.Alias | exp.Column) or not isinstance(name, exp.Identifier):
        return _unnamed(column)
    return {"name": name.name, "comment": layout.comment_of(name)}


def _unnamed(expression: exp.Expr) -> _Found:
    return {"name": _UNNAMED, "expression": expression.sql("duckdb", comments=False)}


def _star_columns(column: exp.Expr, select: exp.Select, layout: Layout) -> Iterator[_Found]:
    star = column if isinstance(column, exp.Star) else column.this
    qualifier = column.text("table").lower()
    clauses = [clause for clause in [select.args.get("from_"), *select.args.get("joins", [])] if clause]
    if qualifier:
        clauses = [clause for clause in clauses if clause.this.alias_or_name.lower() == qualifier]
    if not clauses or star.args.get("rename"):
        yield _unnamed(column)
        return
    excluded = [each.name for each in star.args.get("except_") or []]
    for clause in clauses:
        if clause.text("kind").upper() in ("SEMI", "ANTI"):
            continue
        for found in _item_columns(clause.this, layout):
            if found["name"] == "*":
                yield found | {"excluded": [*found["excluded"], *excluded]}
            elif found["name"] not in excluded:
                yield found


def _item_columns(item: exp.Expr, layout: Layout) -> Iterator[_Found]:
    cte = _cte(item)
    if item.alias_column_names or item.args.get("pivots") or (cte and cte.alias_column_names):
        yield _unnamed(item)
    elif cte:
        yield from _result_columns(cte.this, layout)
    elif relation := _relation(item):
        yield {"name": "*", "expression": relation, "excluded": []}
    else:
        yield from _result_columns(item, layout)
