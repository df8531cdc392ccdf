"""Replaces the bulk copies, barriers, elections, vector reductions and fences of sm_90 with instructions of sm_80."""

import re
from typing import Any

from warphouse._ptx.module import Entry, Module, Statement, names_in
from warphouse._ptx.transfers import delayed_arrivals, is_announcement, is_copy
from warphouse._ptx.values import ONE, Values, address_parts
from warphouse.errors import RetuneError

DEFAULT_TARGET = "sm_89"
_COPY_BYTES = 16  # The most that cp.async moves. A bulk copy's size and addresses must be multiples of it.
_COPY = re.compile(r"cp\.async\.bulk\.shared::(cta|cluster)\.global\.mbarrier::complete_tx::bytes(\.L2::cache_hint)?")
_VECTORS = {"v2", "v4", "v8"}
_ELEMENT_BYTES = {"f16": 2, "f16x2": 4, "f32": 4}
# Without these a barrier operation releases or acquires in its block, which is the strongest that they can ask for.
_BARRIER_ORDERING = {"release", "acquire", "relaxed", "cta"}
_CLUSTER_REGISTER = re.compile(r"%(n?clusterid|cluster_\w+|is_explicit_cluster)")
_NO_OLDER_FORM = {"wgmma", "tcgen05", "setmaxnreg", "stmatrix", "tensormap", "multimem", "griddepcontrol"}


def _is_vector_reduction(statement: Statement) -> bool:
    return statement.operation == "red" and not _VECTORS.isdisjoint(statement.opcode)


def _obstacle(statement: Statement) -> str | None:
    """What the statement is, if it cannot be lowered."""
    opcode, parts = ".".join(statement.opcode), set(statement.opcode)
    if statement.operation in _NO_OLDER_FORM:
        return f"`{statement.operation}`"
    if "bulk" in parts:
        if "tensor" in parts:
            return "a tensor copy"
        if "multicast" in opcode:
            return "a multicast copy"
        if not _COPY.fullmatch(opcode):
            return "a bulk operation other than a copy from global to shared memory"
        return None
    if opcode == "fence.mbarrier_init.release.cluster":
        return None
    if statement.opcode[:2] == ("fence", "proxy"):
        return None if parts & {"async", "alias"} else "this proxy fence"
    names_cluster = any(map(_CLUSTER_REGISTER.fullmatch, names_in(statement.text)))
    if "cluster" in opcode or statement.operation in ("mapa", "getctarank") or names_cluster:
        return "a use of clusters"
    if "complete_tx" in opcode:
        return "another way to complete a barrier's bytes"
    if statement.opcode[:2] == ("mbarrier", "arrive_drop") and "expect_tx" in parts:
        return "`arrive_drop` with `expect_tx`"
    if _is_vector_reduction(statement) and not ("add" in parts and parts & _ELEMENT_BYTES.keys()):
        return "a vector reduction other than a sum of f16, f16x2 or f32"
    if statement.operation == "atom" and parts & _VECTORS:
        return "a vector `atom`"
    return None


def _refuse_obstacles(entry: Entry) -> None:
    if found := re.search(r"\.(reqnctapercluster|explicitcluster|maxclusterrank)", entry.directives):
        at = entry.opening - len(entry.directives) + found.start()
        raise entry.module.refusal(at, f"{entry.name}: a use of clusters cannot be lowered. Recompile for the GPU")
    has_copies = any(map(is_copy, entry.statements))
    for each in entry.statements:
        if obstacle := _obstacle(each):
            raise entry.refusal(f"{obstacle} cannot be lowered. Recompile for the GPU", each)
        if has_copies and each.opcode[:2] == ("mbarrier", "pending_count"):
            raise entry.refusal("lowered copies would change this pending count. Recompile for the GPU", each)
        if (is_copy(each) and len(each.operands) < 4) or (is_announcement(each) and len(each.operands) < 2):
            raise entry.refusal("this instruction has too few operands", each)


def _guarded(statement: Statement, code: str) -> str:
    """`code` in a scope of its own, and run only when the statement would have."""
    if not statement.guard:
        return f"{{ {code} }}"
    opposite = statement.guard.replace("!", "") if "!" in statement.guard else statement.guard.replace("@", "@!")
    return f"{{ {opposite} bra $lowered_skip; {code} $lowered_skip: }}"


def _copy(entry: Entry, values: Values, at: int) -> str:
    statement = entry.statements[at]
    destination, source, size, barrier, *policy = statement.operands
    to, to_offset = address_parts(entry, statement, destination)
    origin, origin_offset = address_parts(entry, statement, source)
    # A shared address may be in a register of 32 or 64 bits, and cvt takes both.
    take_address = "cvt.u32.u32" if values.register(to, at) else "mov.u32"
    opcode = "cp.async.cg.shared.global" + (".L2::cache_hint" if policy else "")
    operands = [f"[%lowered_to+{to_offset}]", f"[%lowered_from+{origin_offset}]", str(_COPY_BYTES), *policy]
    steps = [
        ".reg .b32 %lowered_to, %lowered_left; .reg .b64 %lowered_from; .reg .pred %lowered_done;",
        f"{take_address} %lowered_to, {to}; mov.u64 %lowered_from, {origin}; mov.u32 %lowered_left, {size};",
        "$lowered_next: setp.le.s32 %lowered_done, %lowered_left, 0; @%lowered_done bra $lowered_end;",
        f"{opcode} {', '.join(operands)};",
        f"add.u32 %lowered_to, %lowered_to, {_COPY_BYTES}; add.u64 %lowered_from, %lowered_from, {_COPY_BYTES};",
        f"sub.u32 %lowered_left, %lowered_left, {_COPY_BYTES}; bra $lowered_next;",
        # This adds one to the pending count now, and takes it away when the copies have landed.
        f"$lowered_end: cp.async.mbarrier.arrive.shared.b64 {barrier};",
    ]
    return _guarded(statement, " ".join(steps))


def _election(statement: Statement) -> str:
    """Elects the lowest lane. The vote waits for the members as elect.sync does, and leaves out those that exited."""
    lane, _, elected = (each.strip() for each in statement.operands[0].partition("|"))
    steps = [
        ".reg .b32 %lowered_leader, %lowered_lane; .reg .pred %lowered_true; setp.eq.u32 %lowered_true, 0, 0;",
        f"vote.sync.ballot.b32 %lowered_leader, %lowered_true, {statement.operands[-1]};",
        "brev.b32 %lowered_leader, %lowered_leader; clz.b32 %lowered_leader, %lowered_leader;",
        f"mov.u32 %lowered_lane, %laneid; setp.eq.u32 {elected}, %lowered_lane, %lowered_leader;",
    ]
    if lane != "_":
        steps.append(f"mov.b32 {lane}, %lowered_leader;")
    return _guarded(statement, " ".join(steps))


def _instruction(statement: Statement, opcode: list[str], *operands: str) -> str:
    return f"{statement.guard} {'.'.join(opcode)} {', '.join(operands)}".strip() + ";"


def _plain_opcode(statement: Statement) -> list[str]:
    return [part for part in statement.opcode if part not in _BARRIER_ORDERING and part != "expect_tx"]


def _barrier(statement: Statement, values: Values, at: int) -> str | None:
    opcode, operands = _plain_opcode(statement), statement.operands
    if statement.opcode[1] == "expect_tx":
        return ""
    if opcode[1] in ("try_wait", "test_wait"):
        opcode[1], operands = "test_wait", operands[:3]  # A fourth operand limits how long try_wait may sleep.
    elif opcode[1] in ("arrive", "arrive_drop") and "noComplete" not in opcode and len(operands) == 3:
        if not is_announcement(statement) and values.number(operands[2], at) != ONE:
            return _counted_arrival(statement)
        operands = operands[:2]
    if (tuple(opcode), operands) == (statement.opcode, statement.operands):
        return None
    return _instruction(statement, opcode, *operands)


def _counted_arrival(statement: Statement) -> str:
    """Before sm_90 only an arrival that cannot complete the phase has a count, so the last one is made alone."""
    token, barrier, count = statement.operands
    opcode = _plain_opcode(statement)
    not_completing = ".".join([*opcode[:2], "noComplete", *opcode[2:]])
    steps = [
        ".reg .b32 %lowered_rest; .reg .b64 %lowered_token; .reg .pred %lowered_more;",
        f"sub.u32 %lowered_rest, {count}, 1; setp.gt.s32 %lowered_more, %lowered_rest, 0;",
        f"@%lowered_more {not_completing} %lowered_token, {barrier}, %lowered_rest;",
        f"{'.'.join(opcode)} {token}, {barrier};",
    ]
    return _guarded(statement, " ".join(steps))


def _reduction(entry: Entry, statement: Statement) -> str:
    """A vector reduction is atomic only element by element, so nothing is lost."""
    address, vector, *policy = statement.operands
    base, offset = address_parts(entry, statement, address)
    opcode = [part for part in statement.opcode if part not in _VECTORS]
    size = next(_ELEMENT_BYTES[part] for part in opcode if part in _ELEMENT_BYTES)
    return " ".join(
        _instruction(statement, opcode, f"[{base}+{offset + index * size}]", element.strip(), *policy)
        for index, element in enumerate(vector.strip("{}").split(","))
    )


def _fence(statement: Statement) -> str | None:
    if statement.opcode[1:3] == ("proxy", "async"):
        return ""  # Nothing uses the asynchronous proxy any more.
    if "mbarrier_init" in statement.opcode:
        return _instruction(statement, ["fence", "acq_rel", "cta"])
    opcode = ["acq_rel" if part in ("release", "acquire") else part for part in statement.opcode]
    return None if tuple(opcode) == statement.opcode else _instruction(statement, opcode)


def _replacement(entry: Entry, values: Values, at: int) -> str | None:
    """None if the statement stays as it is."""
    statement = entry.statements[at]
    if is_copy(statement):
        return _copy(entry, values, at)
    if _is_vector_reduction(statement):
        return _reduction(entry, statement)
    if statement.operation == "mbarrier":
        return _barrier(statement, values, at)
    if statement.operation == "elect":
        return _election(statement)
    return _fence(statement) if statement.operation == "fence" else None


def _edits(entry: Entry) -> list[tuple[int, int, str]]:
    _refuse_obstacles(entry)
    values, statements = Values(entry), entry.statements
    new = {at: code for at in range(len(statements)) if (code := _replacement(entry, values, at)) is not None}
    for at, copy in delayed_arrivals(entry, values).items():
        token, barrier = statements[at].operands[:2]
        token = token if values.is_read(token, at) else "_"  # An unread token may be out of scope after the copy.
        new[at] = ""
        new[copy] += " " + _instruction(statements[at], _plain_opcode(statements[at]), token, barrier)
    return [(statements[at].start, statements[at].end, code.replace("\n", " ")) for at, code in new.items()]


def _refuse_transfers_in_functions(module: Module) -> None:
    for found in re.finditer(r"\bcp\.async\.bulk\b|\b(expect|complete)_tx\b", module.code):
        if not any(entry.start <= found.start() < entry.end for entry in module.entries.values()):
            raise module.refusal(
                found.start(), "a bulk copy or its `expect_tx` in a device function cannot be lowered. Inline it"
            )


def _removal(entry: Entry) -> tuple[int, int, str]:
    linkage = re.search(r"\.(visible|weak)\s+\Z", entry.module.code[: entry.start])
    return linkage.start() if linkage else entry.start, entry.end, ""


def lower_async(entry: Entry, copies: int | None, reductions: int | None) -> tuple[Module, dict[str, Any]]:
    """The module, and what the receipt should say of it. A module has one target, so its other kernels go along."""
    module, edits, dropped = entry.module, _edits(entry), []
    _refuse_transfers_in_functions(module)
    counts = {
        "copies": sum(map(is_copy, entry.statements)),
        "reductions": sum(map(_is_vector_reduction, entry.statements)),
    }
    for field, expected in (("copies", copies), ("reductions", reductions)):
        if expected not in (None, counts[field]):
            raise entry.refusal(f"`{field}` is {expected}, but it has {counts[field]}. Check the PTX, or the recipe")
    for other in (each for each in module.entries.values() if each is not entry):
        try:
            edits += _edits(other)
        except RetuneError:
            edits.append(_removal(other))
            dropped.append(other.name)
    return module.edited(edits), counts | {"dropped_entries": dropped}
