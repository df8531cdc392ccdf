"""Moves shared-memory loads down to their first use, which shortens the lives of their registers."""

import re
from collections import defaultdict

from warphouse._ptx.module import Entry, Module, Statement
from warphouse._ptx.recipes import Sinking

# Anything that is not listed is a wall.
PURE = {
    "abs", "add", "and", "bfe", "bfi", "brev", "clz", "copysign", "cos", "cvt", "cvta", "div", "dp2a", "dp4a", "ex2",
    "fma", "lg2", "lop3", "mad", "mad24", "max", "min", "mma", "mov", "mul", "mul24", "neg", "not", "or", "popc",
    "prmt", "rcp", "rem", "rsqrt", "selp", "set", "setp", "shf", "shl", "shr", "sin", "slct", "sqrt", "sub", "tanh",
    "xor",
}  # fmt: skip
_ORDERED = {"volatile", "relaxed", "acquire", "release", "mmio", "async", "bulk"}
# Special registers whose value depends on when they are read.
_CHANGING = re.compile(r"%(clock|globaltimer|pm\d|smid|warpid)")


def _is_plain(statement: Statement, operation: str) -> bool:
    return statement.operation == operation and _ORDERED.isdisjoint(statement.opcode)


def can_sink(statement: Statement) -> bool:
    if statement.operation == "ldmatrix":
        return not statement.guard
    return _is_plain(statement, "ld") and not {"shared", "shared::cta"}.isdisjoint(statement.opcode)


def _can_cross(statement: Statement) -> bool:
    if _is_plain(statement, "st"):
        return not {"global", "local"}.isdisjoint(statement.opcode)
    return (
        statement.operation in PURE
        or statement.operation == "ldmatrix"
        or _is_plain(statement, "ld")
        or statement.text.startswith((".loc ", ".loc\t"))
    )


def obstacle(statements: list[Statement], index: int, target: int) -> Statement | None:
    """The first statement that keeps the one at `index` from moving down to just before `target`."""
    touched = statements[index].writes | statements[index].reads
    between = statements[index + 1 : target]
    return next((other for other in between if not _can_cross(other) or other.writes & touched), None)


def readers_of(statements: list[Statement]) -> dict[str, list[int]]:
    """For each register, the statements that read it."""
    readers = defaultdict(list)
    for index, each in enumerate(statements):
        for name in each.reads:
            readers[name].append(index)
    return readers


def next_reader(statements: list[Statement], readers: dict[str, list[int]], index: int) -> int | None:
    later = (place for name in statements[index].writes for place in readers[name] if place > index)
    return min(later, default=None)


def _first_uses(statements: list[Statement]) -> dict[int, int]:
    """For each load that can reach its first use, that use."""
    readers, uses = readers_of(statements), {}
    for index, each in enumerate(statements):
        use = next_reader(statements, readers, index) if can_sink(each) else None
        if use is not None and not obstacle(statements, index, use):
            uses[index] = use
    return uses


def _targets(statements: list[Statement], options: Sinking) -> dict[int, int]:
    """For each load that moves, the statement that it will stand before."""
    uses = _first_uses(statements)
    groups: list[list[int]] = []
    for index in uses:
        if groups and len(groups[-1]) < options.group and index < min(uses[each] for each in groups[-1]):
            groups[-1].append(index)
        else:
            groups.append([index])
    targets = {}
    for group in groups:
        use = min(uses[index] for index in group)
        for index in group:
            stops = [index, *(i for i in range(index, use) if statements[i].operation == "mma"), use]
            target = stops[max(len(stops) - 1 - options.ahead, 0)]
            if any(each.opcode and not can_sink(each) for each in statements[index:target]):
                targets[index] = target
    return targets


def _writers(statements: list[Statement]) -> dict[object, int | None]:
    """The statement whose write each read sees, and the last to write each register."""
    last: dict[str, int] = {}
    seen: dict[object, int | None] = {}
    for each in statements:
        seen.update(((each.start, name), last.get(name)) for name in each.reads)
        last.update(dict.fromkeys(each.writes, each.start))
    seen.update(last.items())
    return seen


def _is_arithmetic(statement: Statement) -> bool:
    """Whether it gives the same result wherever it stands. `.cc` also writes the carry flag."""
    return (
        statement.operation in PURE - {"mma"}
        and "cc" not in statement.opcode
        and not statement.guard
        and not any(_CHANGING.match(name) for name in statement.reads)
    )


def _with_addresses(statements: list[Statement], loads: dict[int, int]) -> dict[int, int]:
    """Adds the arithmetic whose results are read only by statements that all move to one place."""
    readers, targets = readers_of(statements), dict(loads)
    for index in reversed(range(max(loads))):
        if not _is_arithmetic(statements[index]):
            continue
        users = {place for name in statements[index].writes for place in readers[name]}
        if not users or min(users) <= index or not users <= targets.keys():
            continue
        target, *others = {targets[user] for user in users}
        if not others and not obstacle(statements, index, target):
            targets[index] = target
    return targets


def move_loads(entry: Entry, loads: dict[int, int]) -> Module:
    """Puts each load, with its own address arithmetic, before the statement that `loads` gives for it."""
    before, text = entry.statements, entry.module.text
    targets = _with_addresses(before, loads)
    # No MMA moves, so the statements and the order of MMAs are the same by construction.
    after = [before[i] for i in sorted(range(len(before)), key=lambda i: (targets.get(i, i), i))]
    if _writers(after) != _writers(before):
        raise entry.refusal("sinking would change the value that an instruction reads")
    edits = [(before[i].start, before[i].end, "") for i in targets]
    for target in set(targets.values()):
        arriving = "".join(" ".join(before[i].text.split()) + " " for i in sorted(targets) if targets[i] == target)
        own = "" if target in targets else text[before[target].start : before[target].end]
        edits = [edit for edit in edits if edit[0] != before[target].start] + [
            (before[target].start, before[target].end, arriving + own)
        ]
    return entry.module.edited(edits)


def sink_loads(entry: Entry, options: Sinking, expected: int) -> tuple[Module, int]:
    targets = _targets(entry.statements, options)
    if not targets or expected not in (0, len(targets)):
        raise entry.refusal(
            f"{len(targets)} shared loads can be sunk{f', and the recipe expects {expected}' if expected else ''}"
        )
    return move_loads(entry, targets), len(targets)
