"""Writes the reference pages from the comments in the SQL: python -m warphouse._wording.reference FOLDER."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import warphouse
from warphouse.queries._library import definitions
from warphouse.queries._needs import NEEDS
from warphouse.queries._signatures import signature
from warphouse.schema._definitions import Definition, each_run, scalar_macros, tables, views

_GENERATED = "This page is written from the comments in the SQL of `{}/`."


def _section(definition: Definition, types: dict[str, str]) -> str:
    lines = [
        f"## {definition.name}",
        "",
        f"`{signature(definition)}`. {definition.comment}" if definition.parameters else definition.comment,
        "",
    ]
    lines += [f"- `{p.name}`: {p.comment}" for p in definition.parameters if p.comment]
    lines += [f"- Needs {NEEDS[need].what}." for need in definition.needs]
    lines += [""] * bool(lines[-1])
    if definition.columns:
        lines += ["| column | type | meaning |", "| --- | --- | --- |"]
        lines += [f"| `{c.name}` | {types[c.name]} | {c.comment} |" for c in definition.columns] + [""]
    return "\n".join(lines)


def _page(title: str, introduction: str, listed: Iterable[Definition]) -> str:
    ordered, sections = sorted((each for each in listed if each.public), key=lambda each: each.name), []
    with tempfile.TemporaryDirectory() as empty, warphouse.open(empty)._connect() as connection:
        for definition in ordered:
            arguments = ", ".join("'1'" for parameter in definition.parameters if parameter.default is None)
            relation = f"{definition.name}({arguments})" if definition.parameters else definition.name
            described = connection.execute(f"DESCRIBE FROM {relation}").fetchall() if definition.columns else []
            sections.append(_section(definition, {row[0]: row[1] for row in described}))
    index = " · ".join(f"[{each.name}](#{each.name})" for each in ordered)
    return "\n".join([f"# {title}\n\n{introduction}\n\n{index}\n", *sections])


def pages() -> dict[str, str]:
    conventions = (
        "Times are integer nanoseconds on their source's own clock, and sizes are bytes. A column's suffix is its unit. "
        "Unknown is NULL. Names that start with `_` are private and may change."
    )
    usage = (
        "Run one with `warphouse query NAME --param K=V`, with `wh.query(NAME, K=V)`, or in SQL as `FROM NAME(K := V)`, "
        'where arguments must be constants, and a name that is a keyword needs quotes, as in `"limit" := 5`. '
        "`kernel` is a whole name, or a function's name without namespace and arguments."
    )
    relations = [*tables().values(), *views().values(), *scalar_macros(), each_run()]
    return {
        "schema.md": _page("Tables and views", f"{_GENERATED.format('schema')} {conventions}", relations),
        "queries.md": _page("Named queries", f"{_GENERATED.format('queries')} {usage}", definitions().values()),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(sys.argv[1]) / name).write_text(text, encoding="utf-8")
