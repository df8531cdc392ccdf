"""The rewrites that change directives and no instruction."""

import math
import re

from warphouse._ptx.module import NAME, Entry, Module, names_in


def cap_registers(entry: Entry, registers: int) -> Module:
    entry.refuse_operation("setmaxnreg", "it moves registers between warps with setmaxnreg, so a cap could deadlock it")
    edits = [(*found.span(1), str(registers)) for found in entry.directive("maxnreg")]
    return entry.module.edited(edits or [(entry.opening, entry.opening, f".maxnreg {registers} ")])


def block_bound(entry: Entry) -> tuple[str, tuple[int, ...]] | None:
    for kind in ("reqntid", "maxntid"):
        for found in entry.directive(kind):
            return kind, (*map(int, found[1].split(",")), 1, 1)[:3]
    return None


def bound_block(entry: Entry, kind: str, block: tuple[int, int, int]) -> Module:
    if math.prod(block) > 1024:
        raise entry.refusal(f"a block has at most 1024 threads, not {math.prod(block)}")
    if (existing := block_bound(entry)) and existing != (kind, block):
        raise entry.refusal(f"it already has .{existing[0]} {existing[1]}, which conflicts with .{kind} {block}")
    return entry.module.edited(
        [] if existing else [(entry.opening, entry.opening, ".{} {}, {}, {} ".format(kind, *block))]
    )


def spill_to_shared(entry: Entry) -> Module:
    module = entry.module
    if not block_bound(entry):
        raise entry.refusal("spilling to shared memory needs a block bound. Add `bound` and `block`")
    if module.version < (8, 7):
        raise entry.refusal("spilling to shared memory needs PTX .version 8.7 or later. Recompile with a newer toolkit")
    entry.refuse_operation("call", "a kernel with a call cannot spill to shared memory")
    entry.refuse_operation("setmaxnreg", "a kernel with setmaxnreg cannot spill to shared memory")
    dynamic = {"%dynamic_smem_size", *re.findall(rf"\.extern\s+\.shared\b[^;]*?({NAME})\s*\[", module.code)}
    if used := next((each for each in entry.statements if dynamic & names_in(each.text)), None):
        raise entry.refusal("a kernel with dynamic shared memory cannot spill to shared memory", used)
    return module.edited([(entry.opening + 1, entry.opening + 1, ' .pragma "enable_smem_spilling";')])


def hint_mma(entry: Entry) -> Module:
    at = next((each.start for each in entry.statements if each.opcode), entry.opening + 1)
    return entry.module.edited([(at, at, '.pragma "mma_throughput"; ')])


def retarget(module: Module, target: str) -> Module:
    return module.edited([(*module.target.span(1), target)])
