"""Takes a retune's PTX from the warehouse, and puts its results there."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from warphouse._ptx import logged_names
from warphouse._ptx.job import read_modules
from warphouse._ptx.module import Module
from warphouse._ptx.recipes import Recipe
from warphouse._sql.results import dicts
from warphouse._system.programs import cuda_program
from warphouse._trial.logged import describe_launch
from warphouse.errors import MissingExtraError, RetuneError

if TYPE_CHECKING:
    from warphouse import Warehouse


def find_modules(warehouse: Warehouse, given: str, out: Path) -> list[Module]:
    if (path := Path(given)).exists():
        if out.resolve().is_relative_to(path.resolve()):
            raise RetuneError(f"{out} is inside the input, where a later job would read it. Give --out another folder")
        return read_modules(path)
    with warehouse._connect() as connection:
        sql = "SELECT compilation_hash, min(content) AS content FROM artifacts WHERE kind = 'ptx' AND starts_with(compilation_hash, $start) GROUP BY ALL"
        found = dicts(connection, sql, {"start": given})
    if len(found) != 1:
        raise RetuneError(
            f"{given} is no file or folder, and begins the hash of {len(found)} compilations with PTX. See the view `compilations`"
        )
    return [Module(found[0]["content"], found[0]["compilation_hash"][:10])]


def with_logged_names(warehouse: Warehouse, given: str, modules: list[Module], recipes: list[Recipe]) -> list[Recipe]:
    """The recipes, with each fold's logged name resolved. PTX from a file has no log."""
    if Path(given).exists() or not any(recipe.fold for recipe in recipes):
        return recipes
    sql = """
        SELECT
            coalesce(min(content) FILTER (kind = 'ttir'), '') AS ttir,
            coalesce(min(content) FILTER (kind = 'python'), '') AS python,
            coalesce(any_value(map_keys(constants)), []) AS constants
        FROM artifacts
        JOIN compilations USING (compilation_hash)
        WHERE starts_with(compilation_hash, $start)
    """
    with warehouse._connect() as connection:
        build = logged_names.LoggedBuild(**dicts(connection, sql, {"start": given})[0])
    resolved = []
    for recipe in recipes:
        entry = modules[0].entries.get(recipe.entry)  # The job refuses an unknown entry.
        folds = [logged_names.resolve(fold, build, entry) for fold in recipe.fold] if entry else recipe.fold
        resolved.append(replace(recipe, fold=folds))
    return resolved


def store_launch(warehouse: Warehouse, given: str, out: Path, receipt: dict[str, Any]) -> None:
    """If the PTX is a compilation's, the job gets one of its logged launches for `trial`."""
    if Path(given).exists():
        return
    kernel = receipt["kernels"][0]
    (module,) = read_modules((out / kernel["original"]["filename"]).with_suffix(".ptx"))
    try:
        with warehouse._connect() as connection:
            describe_launch(connection, given, module.entries[kernel["entry"]], out)
    except (ValueError, TypeError, LookupError) as error:
        warnings.warn(f"`trial` will need --launch for {kernel['entry']}: {error}", stacklevel=3)


def ingest_results(warehouse: Warehouse, out: Path, receipt: dict[str, Any]) -> None:
    """Each variant is a run, since a run holds one body of a kernel."""
    stems = {kernel["filename"].removesuffix(".cubin"): kernel["filename"] for kernel in receipt["kernels"]}
    # A trial times each entry's original as a run of its own, which needs the machine code too.
    originals = {kernel["entry"]: kernel["original"]["filename"] for kernel in receipt["kernels"]}
    if len(originals) > 1:
        stems |= {f"original-{number}": name for number, name in enumerate(originals.values(), 1)}
    files = {"original": sorted((out / "original").iterdir())} | {
        stem: [out / f"{name.removesuffix('.cubin')}.ptx", out / name] for stem, name in stems.items()
    }
    try:
        cuda_program("nvdisasm", "the SASS of the cubins")
    except MissingExtraError as error:
        warnings.warn(f"only the PTX was ingested: {error}", stacklevel=3)
        files = {variant: [path for path in paths if path.suffix == ".ptx"] for variant, paths in files.items()}
    job = out.resolve().name
    for variant, paths in files.items():
        warehouse.ingest(*paths, run=f"{job}/{variant}", tags={"retune": job, "variant": variant})
