"""The Python API. Engines are imported on use, so that the command line starts quickly."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from warphouse._compare.results import Comparison, Trend
from warphouse._pipeline.summary import IngestSummary
from warphouse._store.opening import open_backend
from warphouse._store.reports import Compacted, Damage
from warphouse._system.files import write_text
from warphouse.errors import IngestError, UsageError

if TYPE_CHECKING:
    import polars as pl
    from duckdb import DuckDBPyConnection

    from warphouse._store.log import Log

StrPath = str | os.PathLike[str]


class Warehouse:
    """A warehouse. Each call sees the newest commit, and holds nothing open afterwards. Get one from `open`."""

    def __init__(self, location: StrPath) -> None:
        self._backend = open_backend(os.fspath(location))

    def __repr__(self) -> str:
        return f"warphouse.open({self._backend.location!r})"

    def _repr_html_(self) -> str:
        from warphouse._sql.browsing import notebook_html

        with self._connect() as connection:
            return notebook_html(connection, self._backend.location)

    def _log(self) -> Log:
        from warphouse._store.log import Log

        return Log(self._backend)

    def _existing_log(self) -> Log:
        if not (log := self._log()).head_version():
            raise UsageError(f"there is no warehouse at {self._backend.location}. Check --warehouse")
        return log

    def _connect(self) -> DuckDBPyConnection:
        from warphouse._sql import catalog

        return catalog.connect(self._backend)

    def connect(self) -> DuckDBPyConnection:
        """A DuckDB connection with every view and macro. It keeps the snapshot that it opened on."""
        from warphouse._sql.browsing import warn_if_missing
        from warphouse._sql.catalog import ATTACHED

        warn_if_missing(self._log())
        connection = self._connect()
        connection.execute(f"USE {ATTACHED}.main")  # So that SHOW TABLES lists only public relations.
        # A cursor starts in the database that has been attached longest.
        connection.execute("DETACH memory; ATTACH ':memory:' AS memory")
        return connection

    def ingest(
        self,
        *paths: StrPath,
        run: str | None = None,
        tags: Mapping[str, object] | None = None,
        pattern: str | None = None,
        replace: bool = False,
        strict: bool = False,
        decimal: Literal["point", "comma"] | None = None,
        progress: Callable[[int, int], None] | None = None,
        scheduler: str | None = None,
    ) -> IngestSummary:
        """Load files and folders, each a run unless `run` or `pattern` names it.

        `run` may use the fields of `pattern`, as in `{commit}-{repeat}`.
        Raises IngestError if a file was refused, once the others are stored. `progress` is called with the bytes read
        so far and in all. `scheduler` is the address of a Dask cluster to read on.
        """
        from warphouse._pipeline.cluster import cluster_workers
        from warphouse._pipeline.discovery import discover
        from warphouse._pipeline.ingesting import Ingest, Options
        from warphouse._pipeline.step_patterns import check_patterns, warn_of_unmatched
        from warphouse._pipeline.step_times import check_step_times
        from warphouse._sql.catalog import publish
        from warphouse._wording.masking import masked_tags

        if decimal not in (None, "point", "comma"):
            raise UsageError(f"decimal is 'point' or 'comma', not {decimal!r}")
        labels = {key: str(value) for key, value in (tags or {}).items()}
        log = self._log()
        stored = log.refresh().sources.values()
        candidates = discover([os.fspath(path) for path in paths], run, labels, pattern, stored, replace)
        candidates = [candidate._replace(tags=masked_tags(candidate.tags)) for candidate in candidates]
        check_patterns(candidate.tags for candidate in candidates)
        check_step_times(candidate.tags for candidate in candidates)
        with cluster_workers(scheduler) as cluster:
            options = Options(replace, strict, decimal, progress, cluster, tuple(labels))
            summary = IngestSummary(Ingest(log, options).run(candidates))
        publish(log)
        warn_of_unmatched(log, {candidate.run for candidate in candidates})
        if summary.with_status("refused"):
            raise IngestError(summary)
        return summary

    def tag(self, run: str, /, tags: Mapping[str, object] | None = None, *, remove: str | Sequence[str] = ()) -> None:
        """Set and remove tags of a stored run, in one commit. `step_pattern` finds its steps anew, without the files."""
        from warphouse._pipeline import tagging

        labels = {key: str(value) for key, value in (tags or {}).items()}
        tagging.tag(self._existing_log(), run, labels, [remove] if isinstance(remove, str) else remove)

    def remove(self, *runs: str) -> int:
        """Remove runs from every table, and return how many sources they had. `compact` erases them from the disk."""
        from warphouse._pipeline import upkeep

        return upkeep.remove(self._log(), runs)

    def remove_matching(
        self,
        pattern: str | None = None,
        *,
        tagged: str | Sequence[str] = (),
        older_than: timedelta | None = None,
        dry_run: bool = False,
    ) -> list[str]:
        """Remove the runs that match a glob, have these KEY=VALUE tags and are older than this. Returns their names."""
        from warphouse._pipeline.choosing_runs import matching_runs

        runs = matching_runs(self._existing_log(), pattern, [tagged] if isinstance(tagged, str) else tagged, older_than)
        if runs and not dry_run:
            self.remove(*runs)
        return runs

    def rename(self, old: str, new: str, /) -> None:
        """Rename a stored run, in one commit. Its files are not needed, and its ids stay."""
        from warphouse._own_tables.keeping import warn_of_old_name
        from warphouse._pipeline import renaming

        renaming.rename(log := self._existing_log(), old, new)
        warn_of_old_name(log, old)

    def save_table(
        self,
        name: str,
        data: Any = None,
        /,
        *,
        sql: str | None = None,
        types: Mapping[str, str] | None = None,
        replace: bool = False,
    ) -> None:
        """Keep a table of your own, from a frame, a CSV, Parquet or DuckDB file, or `sql`. `types` are for CSV columns."""
        from warphouse._own_tables import keeping

        keeping.save(self._existing_log(), name, data, sql, types or {}, replace)

    def tables(self) -> pl.DataFrame:
        """A row for each table of your own."""
        from warphouse._own_tables import keeping

        return self.sql(keeping.LISTING)

    def drop_table(self, name: str, /) -> None:
        """Delete a table of your own, at once."""
        from warphouse._own_tables import keeping

        keeping.drop(self._existing_log(), name)

    def compact(self, *, grace_seconds: float = 24 * 3600) -> Compacted:
        """Merge small files, checkpoint the log, and delete the files that have been out of use for the grace period."""
        from warphouse._pipeline import upkeep

        if not grace_seconds >= 0:
            raise UsageError("the grace period cannot be negative")
        return upkeep.compact(self._existing_log(), grace_seconds)

    def verify(self, *, repair: bool = False) -> list[Damage]:
        """Every missing or corrupt file. `repair` removes the sources that they affect, so that ingest reads them again."""
        from warphouse._derive import current
        from warphouse._derive.places import Places
        from warphouse._sql import catalog
        from warphouse._store.upkeep import verify

        found = verify(log := self._existing_log(), repair)
        places = Places(self._backend)
        found += current.verify(places, places.warehouse, repair)
        if repair:
            catalog.publish(log)
        return found

    def runs(self) -> pl.DataFrame:
        """A row for each run, with its tags, GPUs, tools, date, launches and step time."""
        return self.sql("FROM runs ORDER BY run")

    def relations(self) -> pl.DataFrame:
        """A row for each public table, view and macro."""
        from warphouse._sql import browsing, results

        with self._connect() as connection:
            return results.frame(results.execute(connection, browsing.RELATIONS))

    def queries(self) -> pl.DataFrame:
        """A row for each named query, ours and the saved ones. A broken saved query gives a warning."""
        from warphouse._sql import browsing, results
        from warphouse.queries._library import warn_of_broken

        with self._connect() as connection:
            warn_of_broken(connection)
            return results.frame(results.execute(connection, browsing.QUERIES))

    def describe(self, name: str, /) -> pl.DataFrame:
        """A relation's or query's columns and parameters, or the relations that have a column of this name."""
        from warphouse._sql import browsing, results

        with self._connect() as connection:
            return results.frame(results.execute(connection, browsing.description_sql(connection, name)))

    def sql(self, query: str, /, **parameters: Any) -> pl.DataFrame:
        """Run DuckDB SQL, in which `$name` stands for a parameter. A polars, pandas or Arrow frame is a table."""
        from warphouse._sql import browsing, frames, results

        with self.connect() as connection:
            values = frames.register_frames(connection, parameters)
            browsing.warn_of_unknown_runs(connection, browsing.runs_named_in(connection, query, values))
            return results.frame(results.execute(connection, query, values))

    def scan(self, relation: str, /, *, run: str | Sequence[str] | None = None, **parameters: Any) -> pl.LazyFrame:
        """A table, view, macro or named query as of now.

        polars filters a view after reading it, so give `run`, a name or a list, to read only those runs.
        """
        from warphouse._sql import frames, results

        connection = self.connect()
        sql = frames.scan_sql(connection, relation, [run] if isinstance(run, str) else run, parameters)
        return results.lazy_frame(connection, sql)

    def query(self, name: str, /, **parameters: Any) -> pl.DataFrame:
        """Run a named query. Raises MissingDataError if the run lacks the capture that it reads."""
        from warphouse._sql import browsing, results
        from warphouse.queries._library import prepare

        browsing.warn_if_missing(self._log())
        with self._connect() as connection:
            return results.frame(results.execute(connection, prepare(connection, name, parameters)))

    def query_each_run(
        self,
        name: str,
        /,
        *,
        runs: Sequence[str] | None = None,
        tagged: str | Sequence[str] = (),
        scheduler: str | None = None,
        **parameters: Any,
    ) -> pl.DataFrame:
        """A named query on each run, as one table. Runs that lack its data are left out, with a warning.

        `runs` chooses runs by name, and `tagged` by one KEY=VALUE tag or by all of several.
        """
        import polars as pl

        from warphouse._pipeline.cluster import cluster_workers
        from warphouse._pipeline.workers import Workers
        from warphouse._sql.fleet import query_each_run, tagged_runs

        if tagged:
            runs = tagged_runs(self._backend, [tagged] if isinstance(tagged, str) else tagged, runs)
        with cluster_workers(scheduler) as cluster:
            return pl.DataFrame(query_each_run(self._backend, name, parameters, runs, cluster or Workers()))

    def compare(
        self,
        base: str,
        new: str,
        /,
        *,
        by: str = "kernel",
        max_slowdown: float | None = None,
        fail_above: float | None = None,
        step_ratio: float | None = None,
        kind: str | None = None,
        max_memory_growth: float | None = None,
    ) -> Comparison:
        """How the step changed, and why. Each side is a run, or KEY=VALUE for all runs with that tag, as repeats.

        The gate fails if the step is over `max_slowdown` percent slower, or a kernel over `fail_above` percent, beyond
        noise. `step_ratio` is the new run's steps over the base run's, and is inferred if left out. `kind` is the kind
        of step. By default the rows are of the base's main kind, and the gate checks every kind that both sides have.
        It also fails if the peak of memory is over `max_memory_growth` percent higher.
        """
        from warphouse._compare import judging
        from warphouse._sql import results

        with self._connect() as connection:
            options = judging.Options(by, fail_above, max_slowdown, step_ratio, kind, max_memory_growth)
            judgement = judging.judge(connection, base, new, options)
            statements = (judging.rows_sql(judgement.by), judging.KERNELS, judging.COSTS, judging.SETUPS)
            rows, kernels, costs, setups = (results.frame(results.execute(connection, sql)) for sql in statements)
            memory = results.frame(results.execute(connection, judging.memory_sql(judgement)))
        return Comparison(rows, kernels, costs, setups, judgement.summary, judgement.failures, memory)

    def trend(self, *, max_slowdown: float | None = None, since: str | None = None, **parameters: Any) -> Trend:
        """The query `trend` with these parameters, and its gate.

        The gate fails if the newest commit is over `max_slowdown` percent slower than the fastest level since `since`.
        """
        from warphouse._compare import trends
        from warphouse._sql import results

        with self._connect() as connection:
            rows, failures = trends.judge(connection, parameters, max_slowdown, since)
            return Trend(results.frame(results.execute(connection, rows)), failures)

    def whatif(
        self,
        run: str,
        *,
        gpu: Sequence[tuple[str, float]] = (),
        host: Sequence[tuple[str, float]] = (),
        no_sync: Sequence[str] = (),
        graph: Sequence[str] = (),
        on_time: Sequence[int] = (),
    ) -> pl.DataFrame:
        """One row with the step after these changes. Each text is a SQL condition, and each factor multiplies a time."""
        import polars as pl

        from warphouse import _whatif

        with self._connect() as connection:
            asked = _whatif.asked_changes(gpu, host, no_sync, graph, on_time)
            return pl.DataFrame(_whatif.whatif(connection, run, asked))

    def sass_diff(
        self, base: str, new: str, kernel: str, /, *, context: int | None = 3, ignore_registers: bool = False
    ) -> pl.DataFrame:
        """Two runs' SASS of a kernel, aligned, with each row marked same, changed, added or removed.

        It keeps `context` rows around each difference, or all rows if that is None.
        """
        import polars as pl

        from warphouse._compare.sass_diff import sass_diff

        with self._connect() as connection:
            return pl.DataFrame(sass_diff(connection, base, new, kernel, context, ignore_registers))

    def files(self, name: str, /, *, out: StrPath | None = None) -> list[str]:
        """A table or view as of now, as Parquet files. A view is written to your cache, or to the folder `out`."""
        from warphouse._export.plain_parquet import relation_files

        return relation_files(self._backend, name, None if out is None else os.fspath(out))

    def to_dask(self, relation: str, /, *, runs_per_partition: int = 16) -> Any:
        """A table or view as of now, as a Dask DataFrame whose partitions hold whole runs."""
        from warphouse._sql.fleet import dask_frame

        return dask_frame(self._backend, relation, runs_per_partition)

    def export(
        self,
        *runs: str,
        out: StrPath,
        tagged: str | Sequence[str] = (),
        bins: int = 512,
        window: str | tuple[int, int] | None = None,
        channels: str | None = None,
        labels: Mapping[str, str] | None = None,
        scheduler: str | None = None,
    ) -> list[Path]:
        """Write trace tensors for each timeline of each run. Returns the folders written.

        `tagged` chooses the runs, or among them, by one KEY=VALUE tag or by all of several.
        `window` is a range's name or a span in nanoseconds, `channels` is SQL, and `labels` maps names to classes.
        """
        from warphouse._export.bundles import Settings, chosen_runs, export_run
        from warphouse._export.empty_channels import warn_of_empty
        from warphouse._pipeline.cluster import cluster_workers

        runs = chosen_runs(self._backend, runs, [tagged] if isinstance(tagged, str) else tagged)
        settings = Settings(bins, window, channels, labels)
        with cluster_workers(scheduler) as cluster:
            if cluster:
                version = self._log().head_version()
                written = cluster.map(
                    export_run, [(self._backend, version, run, Path(out).absolute(), settings) for run in runs]
                )
            else:
                written = [export_run(self._backend, None, run, Path(out), settings) for run in runs]
        folders = [folder for of_run in written for folder in of_run]
        warn_of_empty(folders, Path(out))
        return folders

    def export_arrays(
        self,
        query: str,
        /,
        *,
        out: StrPath,
        parameters: Mapping[str, Any] | None = None,
        keys: Sequence[str] = (),
        axes: Sequence[str] = (),
        groups: Sequence[str] = (),
        fill: float | None = math.nan,
        dtype: str = "float32",
        shard_size: int | None = None,
        vocabularies: StrPath | None = None,
    ) -> list[Path]:
        """Write a query's result as a matrix, a pivot over `axes`, or padded `groups`. Returns the shards written.

        NULL becomes `fill`, or an error if that is None. `vocabularies` is an earlier export whose indices to keep.
        """
        from warphouse._export.shards import Layout, export_arrays

        named = ([names] if isinstance(names, str) else list(names) for names in (axes, groups, keys))
        layout = Layout(next(named), next(named), next(named), fill, dtype, shard_size)
        earlier = None if vocabularies is None else Path(vocabularies)
        return export_arrays(self._backend, query, parameters or {}, Path(out), layout, earlier)

    def export_trace(self, run: str, /, *, output: StrPath, separate: bool = False) -> list[Path]:
        """Write a run as Chrome traces, and return the files. Ranks on one clock share a file, unless `separate`."""
        from warphouse._export.trace import write_traces

        return write_traces(self._backend, run, Path(output), separate)

    def report(self, run: str, new: str | None = None, /, *, output: StrPath) -> Path:
        """Write one HTML page on a run, or on how `new` differs from it."""
        from warphouse._report.fetching import fetching, within_memory
        from warphouse._sql.damage import check_files

        def make_page() -> str:
            with fetching(connection, new or run) as pending:
                from warphouse._report.page import render  # Altair loads while the queries run.

                return render(connection, new or run, run if new else None, pending)

        with self._connect() as connection:
            check_files(connection, [run, new or run])
            write_text(Path(output), within_memory(connection, new or run, make_page))
        return Path(output)

    def reproduce(
        self,
        run: str | None = None,
        kernel: str | None = None,
        launch: int = 0,
        *,
        record_id: int | None = None,
        log: StrPath | None = None,
        line: int | None = None,
        template: str | None = None,
        source: str | None = None,
        constants: dict[str, Any] | None = None,
        warps: int | list[int] | None = None,
        stages: int | list[int] | None = None,
        grid: str | None = None,
        block_shapes: dict[str, str] | None = None,
    ) -> str:
        """A script that repeats one Triton launch. `template` and `source`, the kernel's file, are text.

        Give `run` and `kernel`, or `record_id`, or a `log` file, which need not be ingested, and its `line`, from 1.
        With other `constants`, `warps` or `stages`, each a value or a list, it checks and times every combination.
        `grid` and `block_shapes` are formulas, such as "cdiv(M, BM), N", for where the log does not prove them.
        """
        from warphouse._reproduce import finding
        from warphouse._reproduce.plan import Sweep
        from warphouse._reproduce.script import write_script
        from warphouse._sql.damage import check_files

        with self._connect() if log is None else finding.connect_to_log(Path(log)) as connection:
            if log is not None and line is not None:
                found = finding.by_line(connection, Path(log), line)
            elif record_id is not None:
                found = finding.by_id(connection, record_id)
            elif run is not None and kernel is not None:
                found = finding.by_number(connection, run, kernel, launch)
            else:
                raise UsageError("give a run and a kernel, a record_id, or a log and a line")
            check_files(connection, [found[0]])
            sweep = Sweep(constants or {}, warps, stages, grid, block_shapes or {})
            return write_script(connection, *found, template, source, sweep)

    def retune(self, ptx: StrPath, /, *, recipe: StrPath, out: StrPath) -> dict[str, Any]:
        """Apply a recipe file to PTX files or a compilation's PTX, compile, and ingest. Returns the receipt."""
        from warphouse._ptx import job, recipes, storing

        listed = recipes.read_recipes(Path(recipe))
        modules = storing.find_modules(self, os.fspath(ptx), Path(out))
        receipt = job.retune(modules, storing.with_logged_names(self, os.fspath(ptx), modules, listed), Path(out))
        storing.store_launch(self, os.fspath(ptx), Path(out), receipt)
        storing.ingest_results(self, Path(out), receipt)
        return receipt
