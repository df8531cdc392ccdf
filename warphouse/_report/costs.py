"""The tree behind the picture of where a step's time goes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Row = dict[str, Any]

PARTS = ("compute", "communication", "copy", "idle")
_LEVELS = ("phase", "module", "operator")
_LEAST_SHARE = 0.0005  # Smaller nodes are merged, which bounds each level at a few thousand.
_LONGEST_NAME = 200


def _total(rows: Sequence[Row], side: str, column: str = "time_ns") -> float:
    return float(sum(row[column] or 0 for row in rows if row["side"] == side))


def part_times(rows: Sequence[Row], side: str) -> list[float]:
    return [_total([row for row in rows if row["part"] == part], side) for part in PARTS]


def _known_levels(rows: Sequence[Row]) -> list[str]:
    """A level that one side lacks would show all of its names as new."""
    sides = {row["side"] for row in rows}
    return [level for level in _LEVELS if {row["side"] for row in rows if row[level]} == sides]


class _Group(NamedTuple):
    depth: int  # Its level's place.
    rows: list[Row]
    is_rest: bool  # Whether more of its name lies inside the groups beside it.


def _size(rows: Sequence[Row]) -> float:
    """Work that other work hides owns no time, and is still worth a row."""
    return max(_total(rows, side, column) for side in ("base", "new") for column in ("time_ns", "kernel_ns"))


class _Tree:
    def __init__(self, rows: Sequence[Row], label: Mapping[str, str], places: Mapping[str, int]) -> None:
        self.levels = [*_known_levels(rows), "kernel"]
        self._label, self._places = label, places
        self._least_ns = _LEAST_SHARE * max(_total(rows, "base"), _total(rows, "new"))

    def _name(self, group: _Group) -> str:
        return self._own_name(group) + (" (the rest)" if group.is_rest else "")

    def _own_name(self, group: _Group) -> str:
        level, row = self.levels[group.depth], group.rows[-1]  # The new side's spelling, if it has one.
        if level != "kernel":
            return str(row[level])[:_LONGEST_NAME]
        if row["part"] == "idle":
            return f"idle: {row['idle_cause']}"
        return self._label.get(row["kernel_name"]) or str(row["kernel_name"])[:_LONGEST_NAME]

    def _groups(self, rows: Sequence[Row], depth: int) -> list[_Group]:
        """Each row goes to the first level, from `depth` on, at which it has a name."""
        groups: defaultdict[tuple[int, object], list[Row]] = defaultdict(list)
        deeper: set[tuple[int, object]] = set()
        for row in rows:
            names = [*(row[level] for level in self.levels[:-1]), (row["kernel_key"], row["idle_cause"])]
            named = next(place for place in range(depth, len(names)) if names[place])
            groups[named, names[named]].append(row)
            deeper.update(list(enumerate(names))[named + 1 :])
        return [_Group(key[0], members, key in deeper) for key, members in groups.items()]

    def _node(self, group: _Group) -> Row:
        level = self.levels[group.depth]
        node = _figures(self._name(group), level, group.rows)
        if level == "kernel":
            return node | {"kernel": self._places.get(group.rows[-1]["kernel_name"])}
        return node | {"children": self.children(group.rows, group.depth + 1)}

    def children(self, rows: Sequence[Row], depth: int) -> list[Row]:
        groups = sorted(self._groups(rows, depth), key=lambda group: -_total(group.rows, "new"))
        children = [self._node(group) for group in groups if _size(group.rows) >= self._least_ns]
        if small := [group for group in groups if _size(group.rows) < self._least_ns]:
            name = f"{len(small)} others" if len(small) > 1 else self._name(small[0])
            level = self.levels[min(group.depth for group in small)]
            children.append(_figures(name, level, [row for group in small for row in group.rows]))
        return children


def _idle_levels(rows: Sequence[Row]) -> list[str]:
    """The levels at which idle time is known. Names that come from another capture say nothing of this one's host."""
    if not rows[-1]["is_step"]:
        return []
    idle = [row for row in rows if row["side"] == "new" and row["part"] == "idle"]
    return [level for level in _LEVELS if not idle or any(row[level] for row in idle)]


def _figures(name: str, level: str, rows: Sequence[Row]) -> Row:
    work = [row for row in rows if row["part"] != "idle"]
    hidden_ns = sum(max((row["kernel_ns"] or 0) - row["time_ns"], 0) for row in work if row["side"] == "new")
    return {
        "name": name,
        "level": level,
        "parts": [round(time) for time in part_times(rows, "new")],
        "hidden": round(hidden_ns),
        "base": round(_total(rows, "base")),
        "launches": [round(_total(rows, side, "launches"), 1) for side in ("base", "new")],
    }


def cost_tree(rows: Sequence[Row], label: Mapping[str, str], places: Mapping[str, int]) -> Row:
    """`rows` are those of costs.sql, each with its `side`, the base first. `places` numbers the kernels' rows."""
    tree = _Tree(rows, label, places)
    root = _figures("step" if rows[-1]["is_step"] else "all kernels", "step", rows)
    root["children"] = tree.children(rows, 0)
    return {
        "levels": tree.levels,
        "compared": rows[0]["side"] == "base",
        "idleLevels": _idle_levels(rows),
        "root": root,
    }
