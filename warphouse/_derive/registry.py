"""Every derivation, in the order in which they are built."""

from enum import Enum, auto
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from warphouse._derive.imports import imported_by
from warphouse._system.hashing import make_id
from warphouse.schema._categories import Rule
from warphouse.schema._definitions import FOLDER as SCHEMA
from warphouse.schema._definitions import scalar_macros, tables, view_texts
from warphouse.schema._statements import literal

RULES = Path(__file__).parent / "rules"
INGEST = SCHEMA.parent / "ingest"
# What any rule may call without importing it.
SHARED_CODE = (SCHEMA / "macros.sql", SCHEMA / "categories.csv", *sorted((RULES / "common").glob("*.sql")))
# A rule may read this like a table. It has a row for each `source_id` and each `table_name` that the source has rows in.
HOLDINGS = "holdings"


class Scope(Enum):
    """The unit that a derivation is built for, and built again for when something in it changes."""

    SOURCE = auto()
    RUN = auto()
    RUN_AND_SHARED_KEYS = auto()  # A run, and which of its kernel keys stand for several kernels in any run.
    CAPTURE = auto()  # The exports of one capture, and the sources that can add to its launches.


class Derivation(NamedTuple):
    """Its stages are in `rules/NAME/`, and its tables are declared in `schema/tables/derived/NAME.sql`.

    A stage is STAGE.sql, or STAGE.py with a function `build`. Later stages read its result as STAGE, and the result of the
    stage `x` is stored as the table `_x`. Rows that a Python stage gives under the name `_x` go straight to its files.
    """

    name: str
    scope: Scope
    reads: tuple[str, ...]  # Tables, which it sees only for the units being built, and views of them.
    stages: tuple[str, ...]
    only_with: str | None = None  # A table without whose rows it would find nothing, and is not run.
    least_sources: int = 1  # Likewise if no unit has this many sources.

    @property
    def declaration(self) -> Path:
        return SCHEMA / "tables" / "derived" / f"{self.name}.sql"

    @property
    def tables(self) -> list[str]:
        declaration = self.declaration
        return [table.name for table in tables().values() if table.path == declaration]

    @property
    def key(self) -> str:
        """The column that says which unit a row is of."""
        return "source_id" if self.scope in (Scope.SOURCE, Scope.CAPTURE) else "run"

    @property
    def needs(self) -> set[str]:
        """The tables that must be complete before it starts, including the one that its units are listed from."""
        listed_from = {Scope.CAPTURE: "_capture_inputs", Scope.RUN_AND_SHARED_KEYS: "_spellings"}.get(self.scope)
        return {name for name in (*self.reads, self.only_with, listed_from) if name}


DERIVATIONS = (
    Derivation(
        "totals", Scope.SOURCE, reads=("_launch_records",), stages=("group_totals",), only_with="_launch_records"
    ),
    Derivation(
        "names",
        Scope.SOURCE,
        reads=("_group_totals", "_kernel_totals", "_functions", "_compilations"),
        stages=("listed_names", "parsed_names", "spellings"),
    ),
    Derivation(
        "signatures",
        Scope.SOURCE,
        reads=("_sources", "_group_totals", "_spellings", HOLDINGS, "problems", "_functions", "_compilations"),
        stages=("signatures",),
    ),
    Derivation("suspects", Scope.RUN, reads=("_sources", "_signatures"), stages=("suspects",), least_sources=2),
    Derivation(
        "repeats",
        Scope.RUN,
        reads=("_sources", "_suspects", "_launch_records", "metrics", "_group_totals", "_spellings"),
        stages=("copies_found", "passes_found", "repeats"),
        only_with="_suspects",
    ),
    Derivation(
        "processes",
        Scope.SOURCE,
        reads=("_group_totals", "graph_launches", "ranges", "_stated_ranks"),
        stages=("processes",),
    ),
    Derivation(
        "captures",
        Scope.RUN,
        reads=("_sources", "_source_tools", "_signatures", "_repeats", "_processes", "_clocks"),
        stages=(
            *("exports", "capture_ids", "originals", "members", "process_ranks"),
            *("captures", "partners", "borrowers", "capture_inputs"),
        ),
    ),
    Derivation(
        "counters",
        Scope.CAPTURE,
        reads=("_captures", "_launch_records", "metrics"),
        stages=("exported_records", "record_counters"),
        only_with="metrics",
    ),
    Derivation(
        "builds",
        Scope.CAPTURE,
        reads=("_captures", "_partners", "_launch_records", "_group_totals", "_spellings"),
        stages=("named_groups", "candidates", "build_matches", "build_pairs"),
        only_with="_compilations",
    ),
    Derivation(
        "bodies",
        Scope.CAPTURE,
        reads=("_sources", "_captures", "_group_totals", "_spellings", "_functions", "_devices"),
        stages=("only_bodies",),
        only_with="_functions",
    ),
    Derivation(
        "links",
        Scope.CAPTURE,
        reads=(
            *("_captures", "_partners", "_launch_records", "_group_totals", "_compilations"),
            *("_spellings", "_record_counters", "_build_matches", "_build_pairs", "_only_bodies", "_process_ranks"),
        ),
        stages=("counter_pairs", "links", "link_totals"),
        only_with="_launch_records",
    ),
    Derivation(
        "operators",
        Scope.SOURCE,
        reads=("ranges", "python_calls", "host_calls", "_launch_records", "copies", "graph_launches"),
        stages=("described", "trees"),
        only_with="ranges",
    ),
    Derivation(
        "borrowing",
        Scope.CAPTURE,
        reads=(
            *("_captures", "_partners", "_launch_records", "_group_totals", "_spellings"),
            *("host_calls", "ranges", "_call_sites"),
        ),
        stages=("sited_launches", "lent", "captured_calls", "captured", "borrowed"),
        only_with="_borrowers",
    ),
    Derivation(
        "timeline",
        Scope.CAPTURE,
        reads=(
            *("_captures", "_launch_records", "_group_totals", "copies", "graph_launches", "host_calls", "ranges"),
            *("_operators", "_stacks", "_stack_spans", "_call_sites", "_borrowed"),
            *("synchronizations", "event_records", "memory_events", "threads", "_process_ranks", HOLDINGS),
        ),
        stages=("waits", "mark_names", "timelines", "owners", "steps", "stream_times", "communicators"),
        only_with="_captures",
    ),
    # No other derivation reads these two. Listed late, they run only on a thread that has nothing more pressing.
    Derivation(
        "durations",
        Scope.SOURCE,
        reads=("_launch_records", "_group_totals"),
        stages=("duration_counts",),
        only_with="_launch_records",
    ),
    Derivation(
        "kernels",
        Scope.RUN_AND_SHARED_KEYS,
        reads=("_sources", "_source_tools", "_spellings"),
        stages=("identified_names", "labelled_spellings", "kernel_names"),
    ),
    Derivation(
        "statistics",
        Scope.CAPTURE,
        reads=("_captures", "_launch_records", "_group_totals", "_launch_places", "_owners", "_steps"),
        stages=(
            *("steady_steps", "counted_groups", "launched", "scoped_totals"),
            *("step_variances", "launch_variances", "kernel_statistics", "kernel_operators"),
        ),
        only_with="_launch_records",
    ),
    Derivation(
        "recordings",
        Scope.RUN,
        reads=(
            *("_sources", "_captures", "_group_totals", "_spellings"),
            *("_devices", "_clocks", "process_groups", "_process_ranks", "_steps", HOLDINGS),
        ),
        stages=("recorded", "recordings", "timelines"),
        only_with="_captures",
    ),
    Derivation(
        "ranks",
        Scope.RUN,
        reads=(
            *("_captures", "_launch_records", "_launch_places", "_owners", "_borrowed", "_operators", "_steps"),
            *("host_calls", "ranges", "process_groups", "_collective_arguments", "_clocks", "_recordings"),
            *("_element_types", "_lanes", "_process_ranks"),
        ),
        stages=(
            *("collective_calls", "communicator_members", "collective_launches", "launched", "habits"),
            *("matched", "collective_waits", "job_lanes"),
        ),
        only_with="_communicators",
    ),
    Derivation(
        "replay",
        Scope.RUN,
        reads=(
            *("_sources", "_steps", "_periods", "_lanes", "_timelines", "_main_kinds", "_collective_waits"),
            *("_launch_records", "_launch_places", "_owners", "copies", "graph_launches", "host_calls", "_waits"),
            *("_operators", "_stacks", "_stack_spans", "_devices", "_group_totals", "_captures"),
            *("devices", "_used_devices", "gpu_peaks", "_source_peaks", "_step_costs"),
        ),
        stages=(
            *("steady", "sampled", "calls", "kernels", "work", "host", "graphs", "labelled", "replay_costs"),
            *("labels", "remedies", "bases", "predicted", "replays", "replay_edges", "replay_labels", "replay_fixes"),
        ),
        only_with="_timelines",
    ),
)


def views_read() -> dict[str, str]:
    """The SQL of each view that a derivation reads."""
    return view_texts(frozenset(name for derivation in DERIVATIONS for name in derivation.reads))


@cache
def macros_called() -> list[str]:
    """The statements that define the macros which rules may call. Most are only for queries, and slow to define."""
    rules = (path.read_text(encoding="utf-8") for path in RULES.glob("*/*") if path.suffix in (".sql", ".py"))
    callers, called = " ".join([*rules, *views_read().values()]), list[str]()
    for macro in reversed(scalar_macros()):  # Each calls only those before it.
        if f"{macro.name}(" in callers:
            callers += macro.sql
            called.insert(0, macro.sql)
    return called


def python_stage(derivation: Derivation, stage: str) -> ModuleType | None:
    """None for a stage in SQL."""
    if (RULES / derivation.name / f"{stage}.sql").exists():
        return None
    return import_module(f"{__package__}.rules.{derivation.name}.{stage}")


def builtin_tools_view(schema: str = "main") -> str:
    """The declarations of the built-in tools. The nameless row has those of a tool that declares nothing."""
    from warphouse.ingest._tool import Tool, builtin_tools, declaration

    rows = [f"({literal(tool.name)}, {literal(declaration(tool))})" for tool in builtin_tools()]
    rows.append(f"('', {literal(declaration(Tool('?')))})")
    return f"CREATE VIEW {schema}._builtin_tools AS FROM (VALUES {', '.join(rows)}) AS declared(tool, declaration)"


@cache
def versioned_names(own_rules: tuple[Rule, ...] = ()) -> dict[str, str]:
    """Each derivation's name with its version, which is a hash of its rules, all that they import, and the versions that it reads."""
    shared = make_id(builtin_tools_view(), *(path.read_bytes() for path in SHARED_CODE))
    versions: dict[str, str] = dict(views_read())
    names = {}
    for derivation in DERIVATIONS:
        stages = sorted(path for path in (RULES / derivation.name).iterdir() if path.suffix in (".sql", ".py"))
        rules = [path.read_bytes() for path in (derivation.declaration, *stages)]
        helpers = [path.read_bytes() for path in imported_by(stages)]
        version = make_id(
            shared, repr(derivation), *rules, *helpers, *(versions.get(read) for read in derivation.reads)
        )
        texts = [*map(bytes.decode, rules), *(versions.get(read, "") for read in derivation.reads)]
        if own_rules and any("_category(" in text for text in texts):
            version = make_id(version, repr(own_rules))
        names[derivation.name] = f"{derivation.name}-{version:016x}"
        versions |= dict.fromkeys(derivation.tables, names[derivation.name])
    return names
