"""Runs a comparison and its gates. It needs no polars, so that the command line starts quickly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from warphouse._compare import findings, gates, host_speed, leftovers, memory, story
from warphouse._compare.certainty import Pairing, is_host_evenly_slower
from warphouse._compare.findings import Row
from warphouse._compare.gates import Measured
from warphouse._compare.kinds import Kinds, kinds_of_sides
from warphouse._compare.lateness import waiting_sentence
from warphouse._compare.results import LEVELS, GateFailure, check_percent
from warphouse._sql.results import dicts, execute, run_together
from warphouse._trial.results import UNTRUSTED
from warphouse.errors import MissingDataError, UsageError, _unknown
from warphouse.queries._library import call, check_needs, find, runs_of_side
from warphouse.queries._recordings import refuse_mixed
from warphouse.schema._statements import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# The rows stay on the connection, so that they can be read again with their types.
KERNELS = "FROM memory.main.compared_kernels"
COSTS = "FROM memory.main.compared_costs"
SETUPS = "FROM memory.main.compared_setups"
MEMORY = "FROM memory.main.compared_memory"

_TOTAL = Path(__file__).with_name("total.sql")
_KERNELS_AFTER_STEP = 3  # How many sentences on kernels follow the step's.


class Options(NamedTuple):
    by: str = "kernel"
    fail_above: float | None = None
    max_slowdown: float | None = None
    step_ratio: float | None = None
    kind: str | None = None
    max_memory_growth: float | None = None


class Judgement(NamedTuple):
    kernels: list[Row]
    costs: list[Row]
    on_setups: list[str]
    on_step: list[str]
    on_kernels: list[str]
    on_host: list[str]
    on_gate: list[str]
    failures: tuple[GateFailure, ...]
    by: str  # The level of the rows. It is `memory` if the sides have nothing else to compare.
    memory: Sequence[Row] = ()
    on_memory: Sequence[str] = ()

    @property
    def summary(self) -> tuple[str, ...]:
        return (*self.on_setups, *self.on_step, *self.on_kernels, *self.on_host, *self.on_memory, *self.on_gate)


class _UntimedError(MissingDataError):
    """A side has no times, as a run of allocator snapshots does."""


def rows_sql(by: str) -> str:
    """SQL for the rows at one level, once `judge` has run."""
    if by == "memory":
        return MEMORY
    return KERNELS if by == "kernel" else f"SELECT * EXCLUDE (level) {COSTS} WHERE level = {literal(by)}"


def _check(options: Options) -> None:
    if options.by not in LEVELS:
        raise _unknown("level", options.by, LEVELS)
    check_percent("--fail-above", options.fail_above)
    check_percent("--max-slowdown", options.max_slowdown)
    check_percent("--max-memory-growth", options.max_memory_growth)
    if options.step_ratio is not None and not 0 < options.step_ratio < math.inf:
        raise UsageError(f"--step-ratio is a number above 0, not {options.step_ratio}")


def _keeping(rows: str, query: str, given: dict[str, Any], *, has_data: bool = True) -> str:
    """SQL that runs a query into the table that `rows` reads."""
    return (
        f"CREATE OR REPLACE TABLE {rows.removeprefix('FROM ')} AS {call(query, given)}{'' if has_data else ' LIMIT 0'}"
    )


def _lack(connection: DuckDBPyConnection, query: str, runs: list[str]) -> MissingDataError | None:
    try:
        check_needs(connection, find(connection, query), runs)
    except MissingDataError as error:
        return error
    return None


def _keep_rows(pairing: Pairing, kinds: Kinds, options: Options, runs: list[str]) -> list[list[Row]]:
    """Runs the three queries into their tables, and gives the costs, the kernels and the set-ups."""
    connection = pairing.connection
    no_steps, no_times = _lack(connection, "compare_steps", runs), _lack(connection, "compare", runs)
    if options.kind is not None and not kinds.compared:
        raise MissingDataError(f"both sides need steps of the kind {options.kind!r}, but {kinds.listing}")
    if options.by not in ("kernel", "memory") and (no_steps or kinds.are_unlike):
        raise no_steps or MissingDataError(f"{kinds.sentences()[0]} Only their kernels can be compared.")
    of_kernels = pairing.arguments | {"step_ratio": options.step_ratio}
    keep_costs = _keeping(COSTS, "compare_steps", pairing.arguments | {"level": "all"}, has_data=not no_steps)
    keep_kernels = _keeping(KERNELS, "compare", of_kernels, has_data=not no_times)
    keep_setups = _keeping(SETUPS, "compare_setups", {"base": pairing.base, "new": pairing.new})
    run_together(connection, keep_kernels, f"{keep_costs}; {keep_setups}")
    costs, kernels, setups = (dicts(connection, rows) for rows in (COSTS, KERNELS, SETUPS))
    if no_times and not costs:
        raise _UntimedError(str(no_times))
    return [costs, kernels, setups]


def _of_steps(pairing: Pairing, kinds: Kinds, costs: list[Row], kernels: list[Row]) -> Measured:
    wall = next(row for row in costs if (row["level"], row["name"]) == ("step", "wall"))
    return Measured(pairing, kinds.subject(wall["kind"]), wall, kernels, is_host_evenly_slower(pairing, wall))


def _of_other_kind(pairing: Pairing, kinds: Kinds, options: Options) -> Measured:
    costs = dicts(pairing.connection, call("compare_steps", pairing.arguments))
    kernels = [] if options.fail_above is None else dicts(pairing.connection, call("compare", pairing.arguments))
    # The kernels outside all steps are judged with the main kind.
    return _of_steps(pairing, kinds, costs, [row for row in kernels if row["base_steps"]])


def _failures(
    measured: list[Measured], setups: list[Row], recorded: list[Row], options: Options
) -> list[GateFailure | None]:
    main = measured[0]
    failures = []
    if (percent := options.max_slowdown) is not None:
        is_heavier = any(row["what"] == "tool" or (row["base"], row["new"]) == ("off", "on") for row in setups)
        failures += [gates.slowdown_gate(each, percent, costs_more_to_record=is_heavier) for each in measured]
        if not failures[0] or failures[0].rule == "undecided":
            failures[0] = leftovers.gate(main.pairing.connection, recorded, percent) or failures[0]
    if (percent := options.fail_above) is not None:
        slower = gates.kernel_gate(main.pairing, main.kernels, percent)
        if not slower or slower.rule == "undecided":
            slower = leftovers.kernel_gate(main.pairing, recorded, percent) or slower
        failures.append(slower)
        failures += [
            gates.kernel_gate(other.pairing, other.kernels, percent) for other in measured[1:] if other.kernels
        ]
    return failures


def _on_kernels(costs: list[Row], kernels: list[Row]) -> list[str]:
    if not costs:
        return list(findings.summary(kernels))
    if kernels and story.kernels_matter(costs):
        return list(findings.summary(kernels, _KERNELS_AFTER_STEP))
    return list(filter(None, [findings.compilation(kernels)]))


def _refuse_untrusted(connection: DuckDBPyConnection, runs: list[str]) -> None:
    """A variant that a trial did not find right has no speed worth comparing."""
    verdicts = "SELECT run, tags['outputs'] AS outputs FROM sources WHERE tool = 'trial' ORDER BY run"
    for row in dicts(connection, verdicts):
        if row["run"] in runs and row["outputs"] in UNTRUSTED:
            raise MissingDataError(
                f"a trial marked {row['run']} as {row['outputs']}, so its speed is not compared. "
                "The view `problems` says why"
            )


def _judge_times(pairing: Pairing, base_runs: list[str], new_runs: list[str], options: Options) -> Judgement:
    connection, base, new, _ = pairing
    kinds = kinds_of_sides(connection, base, new, options.kind)
    costs, kernels, setups = _keep_rows(pairing, kinds, options, [*base_runs, *new_runs])

    if costs:
        main = _of_steps(pairing, kinds, costs, kernels)
        delta_ns = main.whole["delta_ns"] if main.whole else 0
        waiting = waiting_sentence(connection, base_runs, new_runs, kinds.compared, delta_ns)
        names_operators = not findings.compilation(kernels)
        on_step = story.step_sentences(main.subject, costs, names_operators=names_operators, waiting=waiting)
        on_step += [story.EVEN_HOST] if main.is_host_even else []
    else:
        total = next(iter(dicts(connection, _TOTAL.read_text(encoding="utf-8"))), None)
        main = Measured(pairing, "The total kernel time", total, kernels)
        on_step = [story.without_steps(main.subject, total, kernels, are_unlike=kinds.are_unlike)]
    other_kinds = kinds.others if costs and options.kind is None else []
    others = [_of_other_kind(pairing._replace(kind=kind), kinds, options) for kind in other_kinds]
    on_step += [story.other_kind(other.subject, other.whole) for other in others if other.whole]

    recorded = leftovers.runs_of_sides(connection, base, new, kinds.compared)
    on_setups = [*map(story.setup_sentence, setups), *kinds.sentences(), *leftovers.sentences(recorded)]
    failures, on_gate = _failures([main, *others], setups, recorded, options), []
    if kinds.are_unlike and options.max_slowdown is not None:
        failures = [gates.incomparable(kinds.listing)]
    elif options.max_slowdown is not None:
        for each in (main, *others):
            on_gate += gates.slowdown_doubt(each.subject, each.whole, options.max_slowdown)
    distinct_failures = tuple(dict.fromkeys(filter(None, failures)))
    on_host = []
    if costs and kinds.compared:
        on_host = host_speed.sentences(connection, base_runs, new_runs, kinds.compared, setups)
    return Judgement(
        kernels, costs, on_setups, on_step, _on_kernels(costs, kernels), on_host, on_gate, distinct_failures, options.by
    )


def _without_times(lack: MissingDataError, options: Options) -> Judgement:
    has_gate = options.max_slowdown is not None or options.fail_above is not None
    failures = (gates.incomparable(str(lack)),) if has_gate else ()
    return Judgement(
        [], [], [], ["A side has no kernel times, so only memory is compared."], [], [], [], failures, "memory"
    )


def judge(connection: DuckDBPyConnection, base: str, new: str, options: Options) -> Judgement:
    _check(options)
    base_runs, new_runs = runs_of_side(connection, base), runs_of_side(connection, new)
    runs = [*base_runs, *new_runs]
    refuse_mixed(connection, runs)
    _refuse_untrusted(connection, runs)
    no_memory = _lack(connection, "compare_memory", runs)
    if no_memory and options.by == "memory":
        raise no_memory
    try:
        judgement = _judge_times(Pairing(connection, base, new, options.kind), base_runs, new_runs, options)
    except _UntimedError as no_times:
        if no_memory:
            raise (no_times if options.max_memory_growth is None else no_memory) from None
        judgement = _without_times(no_times, options)

    rows = []
    if not no_memory:
        execute(connection, _keeping(MEMORY, "compare_memory", {"base": base, "new": new}))
        rows = dicts(connection, MEMORY)
    failures = judgement.failures
    if (percent := options.max_memory_growth) is not None:
        failure = gates.incomparable(str(no_memory)) if no_memory else memory.gate(rows, percent)
        failures += (failure,) if failure else ()
    return judgement._replace(memory=rows, on_memory=memory.sentences(rows), failures=failures)


def memory_sql(judgement: Judgement) -> str:
    """SQL for the rows of `compare_memory`, or for its columns alone if a side has no memory events."""
    return MEMORY if judgement.memory else f"{call('compare_memory', {'base': None, 'new': None})} LIMIT 0"
