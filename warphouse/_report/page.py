"""Puts a report's sections and charts into one HTML page."""

from __future__ import annotations

import re
from collections.abc import Mapping
from concurrent.futures import Future
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from warphouse._compare.judging import Options, judge
from warphouse._report import drawing, opening, program
from warphouse._report.kernels import kernel_context, kernel_rows
from warphouse._report.sections import Section, compared
from warphouse._report.timeline import fetch_timeline
from warphouse._sql.results import dicts
from warphouse._system.hashing import make_id
from warphouse._wording.readable import heading, readable
from warphouse._wording.short_names import labels
from warphouse.errors import _missing_extra
from warphouse.schema._cache import cached

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FOLDER = Path(__file__).parent / "templates"
_COMPILED: dict[str, bytes] = {}  # Templates, for the next report. Jinja checks each against its source.
_MOST_BYTES = 4_800_000
_ELEMENT_ID = re.compile(r' id="([\w-]+)"')


def _charts(sections: dict[str, Section], label: dict[str, str], colour: dict[str, str]) -> dict[str, Any]:
    drawers: dict[str, Any] = {
        "compare": lambda rows: drawing.comparison(rows, label),
        "roofline": lambda rows: drawing.roofline(rows, label, colour),
        "phases": drawing.phases,
    }
    return {
        name: draw(sections[name].rows) for name, draw in drawers.items() if name in sections and sections[name].rows
    }


def _chart_library() -> str:
    """Vega as one script. Bundling it takes two seconds."""
    vega_lite = ".".join(drawing.alt.VEGALITE_VERSION.split(".")[:2])  # type: ignore[attr-defined, unused-ignore]

    def bundle() -> bytes:
        import vl_convert

        return vl_convert.javascript_bundle(vl_version=vega_lite).encode()  # type: ignore[call-arg, unused-ignore]

    return cached("vega", make_id(version("vl-convert-python"), vega_lite), bundle).decode()


def render(connection: DuckDBPyConnection, run: str, base: str | None, pending: Mapping[str, Future[Section]]) -> str:
    if not find_spec("vl_convert"):
        raise _missing_extra("altair", "a report")
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        extensions=["jinja2.ext.do"],
        bytecode_cache=jinja2.MemcachedBytecodeCache(SimpleNamespace(get=_COMPILED.get, set=_COMPILED.__setitem__)),
    )
    environment.filters["spec"] = lambda chart: chart.to_dict(validate=False)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["element_ids"] = lambda html: set(_ELEMENT_ID.findall(html))
    sections: dict[str, Section] = {}
    detailed, judgement = 40, None
    if base:
        judgement = judge(connection, base, run, Options())
        sections["compare"] = compared(connection, base, run, judgement.kernels)
    timeline = fetch_timeline(connection, run, pending["stragglers"].result().rows)
    for template in environment.list_templates(extensions=["html"]):
        environment.get_template(template)  # Compiled while the queries run.
    sections |= {name: future.result() for name, future in pending.items()}
    names = {name for section in sections.values() for row in section.rows if (name := row.get("kernel_name"))}
    names |= timeline.kernel_names if timeline else set()
    label, colour = labels(names, drawing.LABEL_WIDTH), drawing.kernel_colours(sections["top_kernels"].rows)
    environment.globals |= {"readable": readable, "heading": heading, "label": label, "colour": colour}
    given: dict[str, Any] = {
        "run": run,
        "base": base,
        "s": sections,
        "library": _chart_library(),
        "timeline": timeline,
    }
    given |= program.describe(connection, sections, run, base, label)
    given["about"] = given["sides"][-1]
    environment.globals["parts"] = given["parts"]
    given["replaying"] = {row["tool"]: row["title"] for row in dicts(connection, "FROM tools WHERE replays")}
    given["charts"] = _charts(sections, label, colour)
    given |= kernel_context(connection, run, sections)
    given["story"] = opening.story(judgement, given["changes"]) if judgement else []
    given["step_changes"] = opening.step_changes(judgement.costs) if judgement else []
    while True:
        page = environment.get_template("page.html").render(given, kernels=kernel_rows(sections, detailed), absent=[])
        if len(page.encode()) <= _MOST_BYTES or not detailed:
            return page
        detailed //= 2
