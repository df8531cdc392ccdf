"""Proves that a barrier can wait for each bulk copy without counting bytes.

On sm_90 a phase stays open until the bytes announced by `expect_tx` have landed, whoever copies them and whenever.
Before sm_90 a thread can only hold a phase open for copies that it has already started. The two agree when one thread
announces exactly the bytes that it copies, with nothing in between that another thread could see, and arrives last.
"""

from collections import defaultdict
from collections.abc import Iterator

from warphouse._ptx.module import Entry, Statement, names_in
from warphouse._ptx.values import ARITHMETIC, ZERO, Sum, Values

_ORDERED_LOADS = {"volatile", "relaxed", "acquire", "mmio"}


def is_copy(statement: Statement) -> bool:
    return statement.opcode[:3] == ("cp", "async", "bulk")


def is_announcement(statement: Statement) -> bool:
    return statement.operation == "mbarrier" and "expect_tx" in statement.opcode


def _is_private(statement: Statement, values: Values) -> bool:
    """Whether control passes straight through it, and no other thread can tell that it ran."""
    if not statement.opcode:
        return not values.starts_block(statement)
    if statement.operation == "ld":
        return _ORDERED_LOADS.isdisjoint(statement.opcode)
    return statement.operation in ARITHMETIC or statement.opcode[:2] == ("fence", "proxy")


def _transfers(entry: Entry, values: Values) -> Iterator[list[int]]:
    """The positions of each run of copies and announcements whose bytes cancel, for each barrier and guard."""
    owed: dict[tuple[Sum, tuple[bool, Sum]], Sum] = defaultdict(Sum)
    members: list[int] = []
    end = "the end of the kernel"
    for at, each in enumerate(entry.statements):
        if is_copy(each) or is_announcement(each):
            barrier, size = (each.operands[3], each.operands[2]) if is_copy(each) else each.operands[-2:]
            key = values.address(barrier, at), values.guard(each, at)
            owed[key] = owed[key].plus(values.number(size, at), -1 if is_copy(each) else 1)
            members.append(at)
            if all(balance == ZERO for balance in owed.values()):
                yield members
                members = []
        elif members and not _is_private(each, values):
            end = (
                f"`{each.text.split()[bool(each.guard)]}` on line {entry.module.text.count(chr(10), 0, each.start) + 1}"
            )
            break
    if members:
        raise entry.refusal(
            f"cannot prove that the bytes copied equal the bytes of `expect_tx` between here and {end}. "
            "Put the copies and their `expect_tx` together, with the same barrier and guard",
            entry.statements[members[0]],
        )


def _check_delay(entry: Entry, values: Values, at: int, copy: int) -> None:
    arrival = entry.statements[at]
    token, barrier = arrival.operands[:2]
    is_same = values.address(barrier, at) == values.address(barrier, copy)
    is_same &= values.guard(arrival, at) == values.guard(arrival, copy)
    if values.is_read(token, at):
        is_same &= values.register(token, at) == values.register(token, copy)
        is_same &= not any(token in names_in(each.text) for each in entry.statements[at + 1 : copy + 1])
    if not is_same:
        raise entry.refusal(
            "this arrival must move after its copies, but its token, address or guard is used or changed on the way. "
            "Put it after them",
            arrival,
        )


def delayed_arrivals(entry: Entry, values: Values) -> dict[int, int]:
    """For each arrival that comes before its copies, the position of the copy that it must follow."""
    delayed = {}
    for members in _transfers(entry, values):
        last_copy = max((at for at in members if is_copy(entry.statements[at])), default=-1)
        for at in members:
            if at < last_copy and entry.statements[at].opcode[:2] == ("mbarrier", "arrive"):
                _check_delay(entry, values, at, last_copy)
                delayed[at] = last_copy
    return delayed
