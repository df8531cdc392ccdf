"""One ingest, from its candidates to its summary."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from warphouse._pipeline.committing import Batch, by_run, clash
from warphouse._pipeline.discovery import Candidate, printable
from warphouse._pipeline.own_files import gives_way
from warphouse._pipeline.renaming import Renames
from warphouse._pipeline.source_ids import SourceIds
from warphouse._pipeline.summary import FileResult
from warphouse._pipeline.survey import Seen, Surveyed, Unnumbered, reading_of, result, survey
from warphouse._store.log import Log, Reading, Source
from warphouse._system.parallel import in_threads, worker_count
from warphouse._system.scratch import delete_abandoned
from warphouse.errors import CommitUnknownError, MissingExtraError, StoreError

if TYPE_CHECKING:
    from warphouse._pipeline.tasks import Job, Rows
    from warphouse._pipeline.workers import Workers

_BATCH_BYTES = 32 << 20
_BATCH_SECONDS = 30
_WORTH_A_POOL_BYTES = 4 << 20


class Options(NamedTuple):
    replace: bool = False
    strict: bool = False
    decimal: str | None = None  # `point` or `comma`.
    progress: Callable[[int, int], None] | None = None  # Hears of the bytes read so far, and in all.
    cluster: Workers | None = None
    given_tags: tuple[str, ...] = ()  # The keys of --tag.


def _survey_here(calls: Sequence[tuple[Candidate, Source | None, str | None, bool]]) -> Iterator[Seen]:
    """Hashing lets other threads run, so large files are looked at side by side."""
    large = sum(candidate.file.size > _WORTH_A_POOL_BYTES for candidate, *_ in calls)
    return in_threads(lambda call: survey(*call), calls, max(min(large, worker_count()), 1))


def _why_left_out(file: Surveyed) -> str:
    return (
        f"`warphouse {file.candidate.file.written_by}` wrote it, and the run has a profiler's own files. "
        "To load it, ingest it as a run of its own"
    )


class Ingest:
    def __init__(self, log: Log, options: Options) -> None:
        self._log, self._options = log, options
        self._results: list[FileResult] = []
        self._surveyed: defaultdict[str, list[Surveyed]] = defaultdict(list)
        self._ready: defaultdict[str, list[Surveyed]] = defaultdict(list)
        self._left_out: list[Surveyed] = []
        self._rows: dict[int, Rows] = {}
        self._unread: Counter[str] = Counter()

    def run(self, candidates: Sequence[Candidate]) -> list[FileResult]:
        delete_abandoned()
        start = self._log.refresh().version
        if unread := self._survey(candidates):
            self._read(unread)
        self._commit()
        if self._log.snapshot.version > start:
            from warphouse._store.upkeep import merge_small_files

            # The sources are stored, and a later ingest merges what this one could not.
            with suppress(StoreError, CommitUnknownError):
                merge_small_files(self._log, thorough=False)
        skipped = [result(file.candidate, "skipped", _why_left_out(file)) for file in self._left_out]
        return sorted([*self._results, *skipped], key=lambda file: (file.run, file.path))

    def _survey(self, candidates: Sequence[Candidate]) -> list[list[Surveyed]]:
        """The files that need reading, with equal ones together."""
        options = self._options
        stored = by_run(self._log.snapshot, {candidate.run for candidate in candidates})
        at_path = {(source.run, source.path): source for sources in stored.values() for source in sources}
        calls = [
            (candidate, at_path.get((candidate.run, printable(candidate.file.path))), options.decimal, options.strict)
            for candidate in candidates
        ]
        source_ids = SourceIds(self._log.snapshot.sources.values())
        for seen in options.cluster.map(survey, calls) if options.cluster else _survey_here(calls):
            if isinstance(seen, FileResult):
                self._results.append(seen)
            elif isinstance(seen, Unnumbered):
                self._surveyed[seen.candidate.run].append(seen.numbered(source_ids.of(seen.identity)))
            else:
                self._surveyed[seen.candidate.run].append(seen)
        self._follow_renames()
        stored = by_run(self._log.snapshot, self._surveyed)
        unread: defaultdict[int, list[Surveyed]] = defaultdict(list)
        for run, files in self._surveyed.items():
            held = [] if options.replace else stored[run]
            seen_ids = {file.source_id for file in files}
            unseen = [source for source in held if source.id not in seen_ids]
            self._leave_out_own_files(files, unseen)
            if reason := clash(files, held) or self._own_trace_in_the_way(files, unseen):
                self._results += [result(file.candidate, "refused", reason) for file in files]
                continue
            for file in files:
                if self._needs_reading(file):
                    unread[file.source_id].append(file)
                else:
                    self._ready[run].append(file)
        self._unread.update(files[0].candidate.run for files in unread.values())
        return list(unread.values())

    def _follow_renames(self) -> None:
        renames, as_found = Renames(self._log.snapshot), self._surveyed
        self._surveyed = defaultdict(list)
        for run, files in as_found.items():
            followed = renames.follow(run, files, self._options.replace)
            if isinstance(followed, str):
                self._results += [result(file.candidate, "refused", followed) for file in files]
                continue
            for file in followed:
                self._surveyed[file.candidate.run].append(file)

    def _profilers(self, files: Sequence[Surveyed]) -> set[str]:
        """The tools of the files that are not our own."""
        stored = self._log.snapshot.sources
        profiles = [file for file in files if not file.candidate.file.written_by]
        readings = [reading_of(file, stored.get(file.source_id)) for file in profiles]
        return {reading.tool for reading in readings if reading}

    def _leave_out_own_files(self, files: list[Surveyed], unseen: Sequence[Source]) -> None:
        """Takes those that give way out of a run's `files`. `unseen` are the run's other sources."""
        own = [(file, command) for file in files if (command := file.candidate.file.written_by)]
        if not own:
            return
        tools = self._profilers(files)
        tools |= {source.reading.tool for source in unseen if source.reading and not source.written_by}
        for file, command in own:
            if gives_way(command, tools):
                files.remove(file)
                self._left_out.append(file)

    def _own_trace_in_the_way(self, files: Sequence[Surveyed], unseen: Sequence[Source]) -> str | None:
        """Why new timelines cannot join a run. Its trace is not dropped unasked, since that file may be gone."""
        paths = {printable(file.candidate.file.path) for file in files}
        traces = [source for source in unseen if source.written_by == "trace" and source.path not in paths]
        if not traces or not gives_way("trace", self._profilers(files)):
            return None
        return (
            f"the run {traces[0].run!r} holds {traces[0].path}, which `warphouse trace` wrote and which may repeat "
            "this profile. Pass --replace to replace the run, or give this one another name with --run"
        )

    def _reading(self, file: Surveyed) -> Reading:
        """How to read a file. Stored bytes keep their decimal mark until --decimal gives another."""
        assert file.reading is not None
        stored = self._log.snapshot.sources.get(file.source_id)
        if stored and stored.reading and file.reading.decimal is None:
            return msgspec.structs.replace(file.reading, decimal=stored.reading.decimal)
        return file.reading

    def _needs_reading(self, file: Surveyed) -> bool:
        if file.reading is None:
            return False
        stored = self._log.snapshot.sources.get(file.source_id)
        if stored is None or stored.reading != self._reading(file):
            return True
        return self._options.strict and stored.damaged  # Reading it finds the damage to refuse it for.

    def _job(self, file: Surveyed) -> Job:
        from warphouse._pipeline.tasks import Job
        from warphouse.ingest import _limits

        job = Job(file, self._reading(file), self._log.backend, self._options.strict, _limits.PART_BYTES)
        stored = self._log.snapshot.sources.get(file.source_id)
        if stored and not self._options.replace and stored.path.startswith(f"{stored.origin}/"):
            # A folder's name may have given it a rank, which a PATH further down would not show.
            return job._replace(known_as=stored.path.removeprefix(f"{stored.origin}/"))
        return job

    def _read(self, unread: list[list[Surveyed]]) -> None:
        from warphouse._pipeline.scheduling import read_all
        from warphouse._pipeline.tasks import Rows
        from warphouse._pipeline.workers import local_workers
        from warphouse._sql.catalog import load_rules

        options, copies = self._options, {files[0].source_id: files for files in unread}
        jobs = [self._job(files[0]) for files in unread]
        total, done, held, since = sum(files[0].candidate.file.size for files in unread), 0, 0, time.monotonic()

        def advance(size: int) -> None:
            nonlocal done
            done += size
            if options.progress:
                options.progress(done, total)

        advance(0)
        chosen = nullcontext(options.cluster) if options.cluster else local_workers(total > _WORTH_A_POOL_BYTES)
        with chosen as workers, closing(read_all(jobs, workers, advance, load_rules)) as outcomes:
            for job, outcome in outcomes:
                files, run = copies[job.surveyed.source_id], job.surveyed.candidate.run
                self._unread[run] -= 1
                if isinstance(outcome, Rows):
                    if options.cluster and not all(job.backend.shows(file.path) for file in outcome.files):
                        raise StoreError(
                            f"a worker has its own {job.backend.location}. Use S3, or a folder that all machines share"
                        )
                    self._ready[run] += files
                    self._rows[job.surveyed.source_id] = outcome
                    held += sum(rows.nbytes for pieces in outcome.small.values() for rows in pieces)
                else:
                    for file in files:
                        optional = isinstance(outcome, MissingExtraError) and not file.candidate.file.named
                        self._results.append(result(file.candidate, "skipped" if optional else "refused", str(outcome)))
                if held > _BATCH_BYTES or time.monotonic() - since > _BATCH_SECONDS:
                    self._commit()
                    held, since = 0, time.monotonic()

    def _commit(self) -> None:
        left_out = {file.source_id for file in self._left_out}
        options = self._options
        batch = Batch(self._log, self._surveyed, left_out, options.replace, options.decimal, options.given_tags)
        failed = {file.run for file in self._results if file.message} if self._options.replace else set()
        # A run is replaced in one commit, and only by a whole one.
        for run in [run for run in self._ready if not (self._options.replace and self._unread[run])]:
            files = self._ready.pop(run)
            rows = {file.source_id: self._rows.pop(file.source_id) for file in files if file.source_id in self._rows}
            if run in failed and run in self._log.snapshot.runs():
                reason = "--replace left the run as it was, because another of its files could not be read"
                self._results += [result(file.candidate, "refused", reason) for file in files]
            else:
                batch.files += files
                batch.rows |= rows
        stored = batch.commit()
        for file in batch.files:
            if reason := batch.clashes.get(file.candidate.run, ""):
                self._results.append(result(file.candidate, "refused", reason))
            elif file.source_id in stored:
                stored.remove(file.source_id)
                read = batch.rows[file.source_id]
                loaded = result(file.candidate, "loaded")
                self._results.append(
                    loaded._replace(
                        format=read.reading.format if read.reading else None,
                        launches=read.launches,
                        problems=read.problems,
                    )
                )
            else:
                self._results.append(result(file.candidate, "unchanged"))
