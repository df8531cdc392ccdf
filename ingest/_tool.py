"""What the warehouse must know of a profiler, to join its files with those of others."""

import importlib
import json
from dataclasses import asdict, dataclass
from functools import cache
from typing import Literal, get_args

Addition = Literal["counters", "builds", "operators"]

# Each of these packages declares a TOOL and the VERSION of its readers, and imports no reader.
_BUILTIN_PACKAGES = (
    "_nsys",
    "_torch",
    "_xla",
    "_proton",
    "_ncu",
    "_triton",
    "_bundle",
    "_compiler",
    "_rocprofv3",
    "_rocprof",
    "_trial",
    "_allocator",
)


@dataclass(frozen=True)
class Tool:
    """A profiler, declared once for all of its readers."""

    name: str  # Shown in `sources.tool`.
    title: str = ""  # Its name for people. By default, `name`.
    priority: int = 90  # Of the tools in a run, the one with the lowest supplies the launches.
    has_clock: bool = True  # Whether its launches have start times on one timeline.
    replays: bool = False  # Whether it runs a kernel again to measure it, which changes its duration.
    adds: tuple[Addition, ...] = ()  # What it can add to another tool's launches.
    shortens_names: bool = False  # Whether it may print a kernel's name without namespaces.
    splits_captures: bool = False  # Whether one capture may be several files with different launches.
    exports: tuple[str, ...] = ()  # Its formats, the most exact first. Those that are not listed come last.
    # For a tool whose GPUs NVIDIA's profilers cannot measure, what to suggest in place of those.
    timeline_command: str = ""
    counters_command: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ValueError(f"a Tool needs a name, not {self.name!r}")
        if not isinstance(self.priority, int):
            raise ValueError(f"the priority of {self.name} must be a whole number, not {self.priority!r}")
        if not set(self.adds) <= set(get_args(Addition)):
            raise ValueError(f"`adds` must be a tuple of some of {get_args(Addition)}, not {self.adds!r}")
        if isinstance(self.exports, str):
            raise ValueError(f"`exports` must be a tuple of formats, not {self.exports!r}")
        if not self.title:
            object.__setattr__(self, "title", self.name)


def builtin_tools() -> list[Tool]:
    return [importlib.import_module(f"{__package__}.{package}").TOOL for package in _BUILTIN_PACKAGES]


@cache
def builtin_versions() -> dict[str, int]:
    """The version of each built-in tool's readers, by the tool's name."""
    packages = [importlib.import_module(f"{__package__}.{package}") for package in _BUILTIN_PACKAGES]
    return {package.TOOL.name: package.VERSION for package in packages}


def as_tool(tool: Tool | str) -> Tool:
    """A plain name means the built-in tool of that name, or else a tool with the defaults."""
    if isinstance(tool, Tool):
        return tool
    return next((builtin for builtin in builtin_tools() if builtin.name == tool), Tool(tool))


def declaration(tool: Tool) -> str:
    """The tool as JSON. Each source stores it, so a warehouse knows a plug-in's tool without the plug-in."""
    return json.dumps(asdict(tool))
