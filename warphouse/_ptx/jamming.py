"""Unrolls a loop by two and jams the copies, so that each unchanging shared load serves two iterations.

Every write of both copies gets a new register, and the body touches no other state. So any order that puts each write
before its readers computes the same values, and each accumulator keeps its order.
"""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from warphouse._ptx.loops import Flow, Loop, label_of, renamed
from warphouse._ptx.module import Entry, Module, Statement, names_in
from warphouse._ptx.sinking import PURE

PAIRINGS = ("ffn256", "boundary256")

_PREFIX = "%jam_"
# Anything that is not listed is refused.
_REPEATABLE = PURE | {"ld", "ldmatrix", "movmatrix", "testp"}
_STATEFUL = {"volatile", "relaxed", "acquire", "mmio", "cv", "cc"}
_STEADY_SPECIAL = re.compile(r"%(n?tid|n?ctaid|laneid|lanemask_\w+)")
_MOVABLE_TYPE = re.compile(r"\.(?:pred|[bsuf](16|32|64))")
_NOTES = ("{", "}", ".loc ", ".loc\t", ".pragma")  # Statements that neither compute nor declare.
_ROUNDED = {"rn", "rz", "rm", "rp"}


class _Step(NamedTuple):
    """One instruction of one copy, in new registers."""

    place: int  # The index of the original statement.
    is_second: bool
    statement: Statement
    text: str
    inputs: set[int]  # The steps whose results it reads.
    is_invariant: bool


def _is_shared_load(statement: Statement) -> bool:
    is_shared = not {"shared", "shared::cta"}.isdisjoint(statement.opcode)
    return statement.operation == "ldmatrix" or (statement.operation == "ld" and is_shared)


def _may_fuse(statement: Statement, *operations: str) -> bool:
    """ptxas may fuse a floating-point product and sum that name no rounding, and the result then rounds once."""
    is_float = statement.opcode[-1].startswith(("f", "bf"))
    return statement.operation in operations and is_float and _ROUNDED.isdisjoint(statement.opcode)


def _check_instruction(flow: Flow, statement: Statement) -> None:
    if statement.operation not in _REPEATABLE or not _STATEFUL.isdisjoint(statement.opcode):
        raise flow.entry.refusal(
            f"`{'.'.join(statement.opcode)}` cannot be reordered. "
            "A jammed loop holds only arithmetic, MMAs and plain loads",
            statement,
        )
    for name in sorted((statement.reads | statement.writes) - {"_"}):
        if register := flow.registers.get(name):
            if not _MOVABLE_TYPE.fullmatch(register.type.replace("f16x2", "b32")):
                raise flow.entry.refusal(
                    f"{register.name} is a {register.type} register, which is not copied", statement
                )
        elif name in statement.writes or (name.startswith("%") and not _STEADY_SPECIAL.fullmatch(name)):
            raise flow.entry.refusal(f"{name} is not a register of the kernel, and may change at any time", statement)


def _check_body(flow: Flow, loop: Loop) -> None:
    depth = 0
    for statement in flow.statements[loop.label + 1 : loop.test]:
        depth += (statement.text == "{") - (statement.text == "}")
        if depth < 0:
            break
        if statement.opcode:
            _check_instruction(flow, statement)
        elif flow.is_target(statement):
            raise flow.entry.refusal("this label splits the loop, which must be one basic block", statement)
        elif not label_of(statement) and not statement.text.startswith((*_NOTES, ".reg") if depth else _NOTES):
            raise flow.entry.refusal("this declaration cannot stand in a jammed loop", statement)
    if depth:
        raise flow.entry.refusal("the loop's label and branch are in different scopes", flow.statements[loop.test])
    if (trips := flow.trip_count(loop)) % 2:
        raise flow.entry.refusal(f"the loop's trip count is {trips}, which is odd", flow.statements[loop.test])


class _Unrolled:
    """Two iterations in their old order. The second omits what would give the same value as in the first."""

    def __init__(self, flow: Flow, loop: Loop) -> None:
        self.flow, self.loop = flow, loop
        self.steps: list[_Step] = []
        self._prefix = f"{_PREFIX}{loop.label}_"
        self._counts = Counter[str]()
        self._names = {name: register.name for name, register in flow.registers.items()}
        self._writers: dict[str, int] = {}
        self._carried: set[str] = set()
        places = [place for place in loop.body if flow.statements[place].opcode]
        self._written = {name for place in places for name in flow.statements[place].writes} - {"_"}
        firsts = [self._append(place, is_second=False) for place in places]
        for index, (place, results) in enumerate(zip(places, firsts, strict=True)):
            if self.steps[index].is_invariant:
                self._names |= results
                self._writers |= dict.fromkeys(results, index)
            else:
                self._append(place, is_second=True)

    def _new_register(self, name: str) -> str:
        kind = self.flow.registers[name].type[1:]
        self._counts[kind] += 1
        return f"{self._prefix}{kind}_{self._counts[kind] - 1}"

    def _move(self, name: str, target: str) -> str:
        kind = self.flow.registers[name].type.replace("f16x2", "b32")
        return f"mov.{'pred' if kind == '.pred' else 'b' + kind[2:]} {target}, {self._names[name]};"

    def _append(self, place: int, is_second: bool) -> dict[str, str]:
        statement = self.flow.statements[place]
        writes = sorted(statement.writes - {"_"})
        # A guarded instruction may leave the old value, so it reads that too.
        reads = statement.reads | set(writes if statement.guard else ())
        carried = (reads & self._written) - self._writers.keys()
        for name in sorted(reads - self._writers.keys()):
            if (register := self.flow.registers.get(name)) and register.declared in self.loop.body:
                raise self.flow.entry.refusal(f"{register.name} may be read before it is written", statement)
        self._carried |= carried
        inputs = {self._writers[name] for name in reads if name in self._writers}
        results = {name: self._new_register(name) for name in writes}
        operands = [renamed(statement.operands[0], results)]
        operands += [renamed(operand, self._names) for operand in statement.operands[1:]]
        words = [self._move(name, results[name]) for name in writes if statement.guard]
        words += [renamed(statement.guard, self._names), ".".join(statement.opcode), ", ".join(operands) + ";"]
        is_invariant = not is_second and not carried and all(self.steps[each].is_invariant for each in inputs)
        self._names |= results
        self._writers |= dict.fromkeys(results, len(self.steps))
        self.steps.append(_Step(place, is_second, statement, " ".join(" ".join(words).split()), inputs, is_invariant))
        return results

    def declarations(self) -> list[str]:
        return [f".reg .{kind} {self._prefix}{kind}_<{count}>;" for kind, count in self._counts.items()]

    def write_backs(self) -> list[str]:
        """Gives the old registers their values for the next iteration and for the code outside the loop."""
        outside = self.flow.statements[: self.loop.label] + self.flow.statements[self.loop.test :]
        named = {name for each in outside for name in each.reads | each.writes}
        kept = self._written & (self._carried | named)
        return [self._move(name, self.flow.registers[name].name) for name in sorted(kept)]


def _check_fusion(entry: Entry, steps: list[_Step]) -> None:
    products: set[int] = set()  # Steps that hold an unrounded product of the first copy.
    for index, step in enumerate(steps):
        if step.is_second and step.inputs & products and _may_fuse(step.statement, "add", "sub"):
            raise entry.refusal(
                "ptxas could fuse this sum with a product of the iteration before, and round it differently. "
                "Give either a rounding mode, such as .rn",
                step.statement,
            )
        passes_on = step.statement.operation in ("mov", "neg", "abs") and step.inputs & products
        if passes_on or (not step.is_second and _may_fuse(step.statement, "mul")):
            products.add(index)


def _check_fragments(entry: Entry, steps: list[_Step]) -> None:
    loads = [step for step in steps if not step.is_second and _is_shared_load(step.statement)]
    mmas = [step for step in steps if step.statement.operation == "mma"]
    for load in loads:
        feeds_a = any(
            load.statement.writes & names_in(mma.statement.operands[1]) and any(steps[i] is load for i in mma.inputs)
            for mma in mmas
        )
        if not load.is_invariant and (feeds_a or not any(each.is_invariant for each in loads)):
            raise entry.refusal(
                "this shared load may give another value in each iteration, so two cannot share it", load.statement
            )


def _users(steps: list[_Step]) -> dict[int, int]:
    """By place, the second copy's steps that should follow their twins, because they use what is loaded once."""
    loaded: set[int] = set()
    for index, step in enumerate(steps):
        if step.is_invariant and (_is_shared_load(step.statement) or step.inputs & loaded):
            loaded.add(index)
    users = {step.place: index for index, step in enumerate(steps) if step.is_second and step.inputs & loaded}
    return {place: index for place, index in users.items() if steps[index].statement.operation == "mma"} or users


def _missing(steps: list[_Step], index: int, done: set[int]) -> set[int]:
    """A step, and all that must still run before it."""
    found, waiting = set(), [index]
    while waiting:
        if (each := waiting.pop()) not in done and each not in found:
            found.add(each)
            waiting += steps[each].inputs
    return found


def _schedule(steps: list[_Step], end: int) -> dict[int, list[_Step]]:
    """The steps that stand at each place. The second copy joins the first after each run of users, and ends the loop."""
    users = _users(steps)
    firsts = [index for index, step in enumerate(steps) if not step.is_second]
    schedule: dict[int, list[_Step]] = defaultdict(list)
    done: set[int] = set()
    waiting: list[int] = []
    for index in firsts:
        place = steps[index].place
        due = {index} - done
        done |= due
        if place in users:
            waiting.append(users[place])
        if index == firsts[-1] or steps[index + 1].place not in users:
            for user in waiting:
                missing = _missing(steps, user, done)
                # A user that needs a later MMA of the first copy continues that accumulator, so it stays behind.
                if not any(steps[each].statement.operation == "mma" and not steps[each].is_second for each in missing):
                    due |= missing
                    done |= missing
            waiting.clear()
        schedule[place] = [steps[each] for each in sorted(due)]
    schedule[end] = [step for index, step in enumerate(steps) if index not in done]
    return schedule


def _source_lines(flow: Flow) -> list[str]:
    """For each statement, the `.loc` that is in force."""
    current, found = "", []
    for statement in flow.statements:
        if re.match(r"\.loc\s", statement.text):
            current = " ".join(statement.text.split())
        found.append(current)
    return found


def _edits(unrolled: _Unrolled) -> list[tuple[int, int, str]]:
    flow, loop = unrolled.flow, unrolled.loop
    lines = _source_lines(flow)
    texts = {loop.label: [*unrolled.declarations(), flow.statements[loop.label].text]}
    for place, steps in _schedule(unrolled.steps, loop.test).items():
        texts[place], current = [], lines[place]
        for step in steps:
            # A later `.loc` may be inlined at a line that ptxas has not met yet.
            line = lines[step.place] if step.place <= place else lines[step.place].partition(",")[0]
            texts[place] += [line, step.text] if line != current else [step.text]
            current = line
        if current != lines[place]:
            texts[place].append(lines[place])
    texts[loop.test] += [*unrolled.write_backs(), flow.statements[loop.test].text]
    for place in loop.body:
        if flow.statements[place].text.startswith(("{", "}", ".reg")):
            texts[place] = []
    return [(flow.statements[place].start, flow.statements[place].end, " ".join(text)) for place, text in texts.items()]


def _line(entry: Entry, statement: Statement) -> int:
    return entry.module.text.count("\n", 0, statement.start) + 1


def _chosen_loops(flow: Flow, line: int | None) -> list[Loop]:
    """The innermost loops that load from shared memory: the one at `line`, or else those with MMAs if any has one."""
    bodies = {loop: flow.statements[loop.label : loop.back] for loop in flow.loops()}
    loading = [loop for loop, body in bodies.items() if any(map(_is_shared_load, body))]
    if line:
        loading = [loop for loop in loading if _line(flow.entry, flow.statements[loop.label]) == line]
    innermost = [loop for loop in loading if not any(loop.label < each.label < loop.back for each in loading)]
    if not innermost:
        raise flow.entry.refusal(f"no loop{f' with its label on line {line}' if line else ''} loads from shared memory")
    return [loop for loop in innermost if any(each.operation == "mma" for each in bodies[loop])] or innermost


def unroll_and_jam(entry: Entry, line: int | None) -> tuple[Module, list[dict[str, int]]]:
    """The rewritten module, and what the receipt should say of each loop."""
    if earlier := next((each for each in entry.statements if _PREFIX in each.text), None):
        raise entry.refusal("the kernel is already jammed. Start from the original PTX", earlier)
    flow = Flow(entry)
    edits, facts = [], []
    for loop in _chosen_loops(flow, line):
        _check_body(flow, loop)
        unrolled = _Unrolled(flow, loop)
        _check_fragments(entry, unrolled.steps)
        _check_fusion(entry, unrolled.steps)
        edits += _edits(unrolled)
        trips = flow.trip_count(loop)
        facts.append(
            {
                "line": _line(entry, flow.statements[loop.label]),
                "iterations_before": trips,
                "shared_loads_before": trips * sum(_is_shared_load(flow.statements[place]) for place in loop.body),
                "shared_loads_after": trips // 2 * sum(_is_shared_load(step.statement) for step in unrolled.steps),
            }
        )
    return entry.module.edited(edits), facts
