"""Sinks the loads of A fragments in pairs, each pair to the first MMA that needs it."""

from collections import defaultdict

from warphouse._ptx import sinking
from warphouse._ptx.module import Entry, Module, Statement, names_in

PAIRINGS = ("qkv", "InpProj512", "OutProj512")
_REMEDY = 'To sink only the loads that can move, use "sinkLoads": {"group": 2}'


def _loads_shared(statement: Statement) -> bool:
    is_shared = any(part.startswith("shared") for part in statement.opcode)
    return statement.operation == "ldmatrix" or (statement.operation == "ld" and is_shared)


def _fragments(statements: list[Statement]) -> dict[int, list[int]]:
    """For each MMA that is the first to read its A operand from shared loads, those loads."""
    readers, fragments = sinking.readers_of(statements), defaultdict(list)
    for index, load in enumerate(statements):
        use = sinking.next_reader(statements, readers, index) if _loads_shared(load) else None
        if use is None or statements[use].operation != "mma":
            continue
        a_operand = names_in(" ".join(statements[use].operands[1:2]))
        if load.writes & a_operand:
            fragments[use].append(index)
    return dict(sorted(fragments.items()))


def _refuse_unsafe(entry: Entry, index: int, use: int) -> None:
    load = entry.statements[index]
    if not sinking.can_sink(load):
        raise entry.refusal(f"only a plain `ld.shared` or an unguarded `ldmatrix` can move. {_REMEDY}", load)
    if blocker := sinking.obstacle(entry.statements, index, use):
        line = entry.module.text.count("\n", 0, load.start) + 1
        shown = " ".join(blocker.text.split())
        raise entry.refusal(f"the load on line {line} cannot safely move past `{shown}` to its MMA. {_REMEDY}", blocker)


def _targets(fragments: dict[int, list[int]]) -> dict[int, int]:
    """For each load, the MMA that it will stand before. A fragment joins the one before, if it is loaded by then."""
    targets: dict[int, int] = {}
    unpaired: int | None = None
    for use, loads in fragments.items():
        if unpaired is not None and max(loads) < unpaired:
            targets |= dict.fromkeys(loads, unpaired)
            unpaired = None
        else:
            targets |= dict.fromkeys(loads, use)
            unpaired = use
    return targets


def pair_loads(entry: Entry) -> tuple[Module, int]:
    """The module, and how many loads now stand with their MMAs."""
    statements = entry.statements
    if not (fragments := _fragments(statements)):
        raise entry.refusal("no `mma` takes its A operand straight from a shared load, so there is nothing to pair")
    for use, loads in fragments.items():
        for index in loads:
            _refuse_unsafe(entry, index, use)
    targets = _targets(fragments)
    if not any(each.operation == "mma" for index, target in targets.items() for each in statements[index:target]):
        raise entry.refusal("no load would pass an MMA, so the loads are paired already", statements[min(targets)])
    return sinking.move_loads(entry, targets), len(targets)
