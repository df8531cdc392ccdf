"""Finds the files of ours that some Python files import, without running any of them."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from warphouse._system.hashing import make_id
from warphouse.schema._cache import cached
from warphouse.schema._definitions import FOLDER as SCHEMA

# Where each package is. In the repository, the first three are beside the last and not inside it.
_PACKAGES = {
    "warphouse.ingest": SCHEMA.parent / "ingest",
    "warphouse.queries": SCHEMA.parent / "queries",
    "warphouse.schema": SCHEMA,
    "warphouse": Path(__file__).parent.parent,
}


def imported_by(files: Iterable[Path]) -> list[Path]:
    """Directly or through others, and also inside functions. Their order is the same wherever they are installed."""
    found: dict[Path, None] = {}
    waiting = [file for file in files if file.suffix == ".py"]
    while waiting:
        new = [file for file in _directly_imported(waiting.pop()) if file not in found]
        found |= dict.fromkeys(new)
        waiting += new
    return list(found)


@cache
def _directly_imported(file: Path) -> tuple[Path, ...]:
    code = file.read_bytes()
    # Parsing every rule would add to the start of each command, so the names are kept in the user's cache.
    listed = cached("imports", make_id(_finder_id(), code), lambda: " ".join(_names(ast.parse(code))).encode())
    return tuple(dict.fromkeys(filter(None, (_file_of(name, file) for name in listed.decode().split()))))


@cache
def _finder_id() -> int:
    return make_id(Path(__file__).read_bytes())


def _names(node: ast.AST) -> Iterator[str]:
    """The dotted name of each thing imported. One that is imported only for type checkers never runs."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (f"{node.module}." if node.module else "")
        yield from (module + alias.name for alias in node.names)
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if isinstance(node, ast.If) and is_for_types else ast.iter_child_nodes(node):
        yield from _names(child)


def _file_of(name: str, importer: Path) -> Path | None:
    """None for what is not ours."""
    if dots := len(name) - len(name.lstrip(".")):
        return _file_below(importer.parents[dots - 1], name[dots:])
    for package, folder in _PACKAGES.items():
        if f"{name}.".startswith(f"{package}."):
            return _file_below(folder, name[len(package) + 1 :])
    return None


@cache
def _file_below(folder: Path, name: str) -> Path | None:
    """The module of that name or, if it names something inside a module, that module."""
    path = folder.joinpath(*name.split("."))
    for file in (path / "__init__.py", path.with_suffix(".py")):
        if file.is_file():
            return file
    return _file_below(folder, name.rpartition(".")[0]) if name else None
