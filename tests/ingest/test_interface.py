"""The built-in readers prove the public reader interface, by needing nothing else of it."""

import ast
import inspect
from pathlib import Path

import pytest

import warphouse.ingest
from warphouse.ingest import Input, Output, Reader, Tool
from warphouse.ingest._reader import reader_named, readers
from warphouse.ingest._tool import as_tool, builtin_tools, builtin_versions
from warphouse.schema._definitions import tables

INGEST = Path(warphouse.ingest.__file__).parent
NAMED_TUPLE_MEMBERS = {"_replace", "_asdict", "_fields"}
PRIVATE_TABLES = {name for name in tables() if name.startswith("_")}
INTERFACE_MODULES = {f"warphouse.ingest.{name}" for name in ("_input", "_output", "_reader", "_tool")}


def private_uses(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.startswith("__"):
            if ast.unparse(node.value) not in ("self", "cls") and node.attr not in NAMED_TUPLE_MEMBERS:
                yield node.attr
        elif isinstance(node, ast.Constant) and node.value in PRIVATE_TABLES:
            yield node.value
        elif isinstance(node, ast.ImportFrom) and node.module in INTERFACE_MODULES:
            yield node.module


def test_the_scan_finds_private_uses():
    code = 'from warphouse.ingest._output import LAUNCHES\nself.out._rank = self._own\nout.add("_devices")'
    assert set(private_uses(code)) == {"warphouse.ingest._output", "_rank", "_devices"}


def test_built_in_readers_use_only_public_members():
    # `_launches` is not a reader's helper: it takes the rows out of an Output.
    files = [path for path in INGEST.glob("_*/*.py") if path.parent.name != "_launches"]
    assert {Path(inspect.getfile(type(reader))) for reader in readers()} <= set(files)
    assert [(path.name, use) for path in files for use in private_uses(path.read_text())] == []
    assert [name for name in vars(Reader) if not name.startswith(("__", "_abc")) and name.startswith("_")] == []


def test_each_built_in_reader_has_its_tool_s_declaration_and_version():
    """An unchanged file is judged by these, without importing its reader."""
    assert {reader.tool for reader in readers()} == set(builtin_tools())
    for reader in readers():
        assert reader.version == builtin_versions()[reader.tool.name]
    for tool in builtin_tools():
        assert [reader_named(export).tool for export in tool.exports] == [tool] * len(tool.exports)


def test_a_tool_may_be_a_plain_name():
    assert (as_tool("ncu").title, as_tool("ncu").adds) == ("Nsight Compute", ("counters",))
    assert (as_tool("mine").title, as_tool("mine").priority) == ("mine", 90)
    with pytest.raises(ValueError, match="adds"):
        Tool("mine", adds="counters")


@pytest.mark.parametrize("interface", [Input, Output, Reader, Tool])
def test_every_public_member_is_documented(interface):
    page = (Path(__file__).parents[2] / "docs" / "readers.md").read_text()
    members = {*vars(interface), *getattr(interface, "__annotations__", ())}
    prefix = {Input: "file.", Output: "out."}.get(interface, "")
    assert [name for name in members if not name.startswith("_") and f"`{prefix}{name}" not in page] == []
