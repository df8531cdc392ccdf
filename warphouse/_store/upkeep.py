"""Keeps a warehouse small and sound."""

from warphouse._store.log import Commit, Log, Snapshot
from warphouse._store.rewrite import merge, small_batches


def merge_small_files(log: Log, thorough: bool) -> int:
    """Returns how many files fewer there are. A batch that a racing writer touched is dropped, not redone."""
    merged = [(batch, merge(log.backend, batch)) for batch in small_batches(log.refresh(), thorough)]

    def plan(snapshot: Snapshot) -> Commit | None:
        commit = Commit(operation="merge")
        for batch, file in merged:
            if all(old.path in snapshot.files for old in batch):
                commit.remove_files += [old.path for old in batch]
                commit.add_files.append(file)
        return commit if commit.add_files else None

    commit = log.transact(plan) if merged else None
    return len(commit.remove_files) - len(commit.add_files) if commit else 0
