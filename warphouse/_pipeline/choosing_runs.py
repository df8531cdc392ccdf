"""Chooses the runs that `remove` takes by pattern, tag and age."""

import warnings
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

from warphouse._store.log import Log, Snapshot
from warphouse._store.parquet import read_file
from warphouse._wording.masking import masked_tags
from warphouse.errors import UsageError, _unknown


def _tagged_throughout(snapshot: Snapshot, runs: set[str], tags: Sequence[str]) -> set[str]:
    """A sweep may have a tag on a few of its files, which is no reason to lose the others."""
    run_tags = snapshot.run_tags()
    known = {tag for each in run_tags.values() for tag in each}
    for tag in sorted(set(tags) - known):
        warnings.warn(str(_unknown("tag", tag, known)), stacklevel=1)
    tagged = {run for run in runs if run_tags[run].issuperset(tags)}
    in_part = set()
    for source in snapshot.sources.values():
        own_tags = {f"{key}={value}" for key, value in masked_tags(source.tags).items()}
        if source.run in tagged and not own_tags.issuperset(tags):
            in_part.add(source.run)
    for run in sorted(in_part):
        warnings.warn(f"the run {run!r} stays, because only some of its files have {' '.join(tags)}", stacklevel=1)
    return tagged - in_part


def _written_within(log: Log, age: timedelta) -> set[str]:
    """The runs with a file that is younger than this, or of unknown age."""
    now = datetime.now(UTC).replace(tzinfo=None)
    return {
        row["run"]
        for file in log.snapshot.of_table("_sources")
        for row in read_file(log.backend, file).select(["run", "modified_at"]).to_pylist()
        if row["modified_at"] is None or now - row["modified_at"] <= age
    }


def matching_runs(log: Log, pattern: str | None, tags: Sequence[str], older_than: timedelta | None) -> list[str]:
    """The runs that meet every condition given."""
    if pattern is None and not tags and older_than is None:
        raise UsageError("say which runs to remove: by name, or with --match, --tag or --older-than")
    if older_than is not None and older_than <= timedelta(0):
        raise UsageError("--older-than needs an age above zero")
    runs = log.refresh().runs()
    if pattern is not None:
        runs = {run for run in runs if fnmatchcase(run, pattern)}
    if older_than is not None:
        runs -= _written_within(log, older_than)
    return sorted(_tagged_throughout(log.snapshot, runs, tags))
