"""Moves shared-memory loads down to their first use, which shortens the lives of their registers."""

from warphouse._ptx.module import Entry, Module, Statement
from warphouse._ptx.recipes import Sinking

# Anything that is not listed is a wall.
_PURE = {
    "abs", "add", "and", "bfe", "bfi", "brev", "clz", "copysign", "cos", "cvt", "cvta", "div", "dp2a", "dp4a", "ex2",
    "fma", "lg2", "lop3", "mad", "mad24", "max", "min", "mma", "mov", "mul", "mul24", "neg", "not", "or", "popc",
    "prmt", "rcp", "rem", "rsqrt", "selp", "set", "setp", "shf", "shl", "shr", "sin", "slct", "sqrt", "sub", "tanh",
    "xor",
}  # fmt: skip
_ORDERED = {"volatile", "relaxed", "acquire", "release", "mmio", "async", "bulk"}


def _is_plain(statement: Statement, operation: str) -> bool:
    return statement.operation == operation and _ORDERED.isdisjoint(statement.opcode)


def _can_sink(statement: Statement) -> bool:
    if statement.operation == "ldmatrix":
        return not statement.guard
    return _is_plain(statement, "ld") and not {"shared", "shared::cta"}.isdisjoint(statement.opcode)


def _can_cross(statement: Statement) -> bool:
    if _is_plain(statement, "st"):
        return not {"global", "local"}.isdisjoint(statement.opcode)
    return (
        statement.operation in _PURE
        or statement.operation == "ldmatrix"
        or _is_plain(statement, "ld")
        or statement.text.startswith((".loc ", ".loc\t"))
    )


def _first_use(statements: list[Statement], index: int) -> int | None:
    results, inputs = statements[index].writes, statements[index].reads
    for place in range(index + 1, len(statements)):
        other = statements[place]
        if results & other.reads:
            return place
        if not _can_cross(other) or other.writes & (results | inputs):
            break
    return None


def _targets(statements: list[Statement], options: Sinking) -> dict[int, int]:
    """For each load that moves, the statement that it will stand before."""
    uses = {i: use for i, each in enumerate(statements) if _can_sink(each) and (use := _first_use(statements, i))}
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
            if any(each.opcode and not _can_sink(each) for each in statements[index:target]):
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


def sink_loads(entry: Entry, options: Sinking, expected: int) -> tuple[Module, int]:
    before, text = entry.statements, entry.module.text
    targets = _targets(before, options)
    if not targets or expected not in (0, len(targets)):
        raise entry.refusal(
            f"{len(targets)} shared loads can be sunk{f', and the recipe expects {expected}' if expected else ''}"
        )
    # Only the loads move, so the statements and the order of MMAs are the same by construction.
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
    return entry.module.edited(edits), len(targets)
