"""Finds an entry's loops, tells its registers apart across scopes, and proves how often a loop runs."""

import operator
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from warphouse._ptx.module import NAME, Entry, Statement, names_in

_MOST_TRIPS = 65_536
_DECLARATION = re.compile(r"\.reg\s*((?:\.\w+\s*)+)(.*);", re.DOTALL)
_ARITHMETIC: dict[str, Callable[..., int]] = {
    "mov": operator.pos, "add": operator.add, "sub": operator.sub, "mul.lo": operator.mul, "and": operator.and_,
    "setp.eq": operator.eq, "setp.ne": operator.ne, "setp.lt": operator.lt, "setp.le": operator.le,
    "setp.gt": operator.gt, "setp.ge": operator.ge,
}  # fmt: skip


class Register(NamedTuple):
    name: str  # As it is written.
    type: str
    declared: int  # The index of its `.reg` statement.


class Loop(NamedTuple):
    """Indices of statements. `test` is the branch `back` itself, or a branch out that stands just before it."""

    label: int
    test: int
    back: int

    @property
    def body(self) -> range:
        return range(self.label + 1, self.test)


def renamed(text: str, names: Mapping[str, str]) -> str:
    return re.sub(rf"(?<![\w.$%]){NAME}", lambda match: names.get(match[0], match[0]), text)


def label_of(statement: Statement) -> str | None:
    return statement.text[:-1].strip() if statement.text.endswith(":") else None


def _integer(operand: str, known: Mapping[str, int]) -> int | None:
    if literal := re.fullmatch(r"(-?(?:0[xX][0-9a-fA-F]+|[1-9]\d*|0))U?", operand):
        return int(literal[1], 0)
    return known.get(operand)


def _result(statement: Statement, known: Mapping[str, int]) -> int | None:
    """The bits that an integer instruction writes, or None if they are not known."""
    form = re.fullmatch(r"(.+)\.([sub])(16|32|64)", ".".join(statement.opcode))
    if not form or form[1] not in _ARITHMETIC or statement.guard or statement.writes != {statement.operands[0]}:
        return None
    modulus = 1 << int(form[3])
    lowest = -modulus // 2 if form[2] == "s" else 0
    inputs = []
    for operand in statement.operands[1:]:
        if (value := _integer(operand, known)) is None:
            return None
        inputs.append((value - lowest) % modulus + lowest)
    return _ARITHMETIC[form[1]](*inputs) % modulus


def _execute(statement: Statement, known: dict[str, int]) -> None:
    result = _result(statement, known)
    for name in statement.writes:
        if result is None:
            known.pop(name, None)
        else:
            known[name] = result


class Flow:
    """An entry's statements, whose guards and operands have a name for each register that no other scope uses."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.registers: dict[str, Register] = {}
        self.statements: list[Statement] = []
        scopes: list[dict[str, str]] = [{}]
        for index, statement in enumerate(entry.statements):
            if statement.text == "{":
                scopes.append(dict(scopes[-1]))
            elif statement.text == "}":
                scopes.pop()
            elif declaration := _DECLARATION.fullmatch(statement.text):
                scopes[-1] |= self._declare(declaration, index)
            operands = tuple(renamed(operand, scopes[-1]) for operand in statement.operands)
            self.statements.append(statement._replace(guard=renamed(statement.guard, scopes[-1]), operands=operands))
        self.mentions = Counter(name for each in self.statements if not label_of(each) for name in names_in(each.text))

    def _declare(self, declaration: re.Match[str], index: int) -> dict[str, str]:
        unique = {}
        for stem, count in re.findall(rf"({NAME})\s*(?:<\s*(\d+)\s*>)?", declaration[2]):
            for name in [f"{stem}{number}" for number in range(int(count))] if count else [stem]:
                unique[name] = f"{name}${index}"
                self.registers[unique[name]] = Register(name, "".join(declaration[1].split()), index)
        return unique

    def is_target(self, statement: Statement) -> bool:
        """Whether this is a label that something may jump to. Others only serve debug information."""
        return (label_of(statement) or "") in self.mentions

    def loops(self) -> list[Loop]:
        found, labels = [], {}
        for index, statement in enumerate(self.statements):
            if label := label_of(statement):
                labels[label] = index
            elif statement.operation == "bra" and statement.operands[0] in labels:
                test = index - 1
                while self.statements[test].text.startswith(".loc"):
                    test -= 1
                leaves_first = not statement.guard and self.statements[test].operation == "bra"
                found.append(Loop(labels[statement.operands[0]], test if leaves_first else index, index))
        return found

    def _constants_before(self, loop: Loop) -> dict[str, int]:
        writers = Counter(name for each in self.statements for name in each.writes)
        fixed: dict[str, int] = {}
        for statement in self.statements[: loop.label]:
            if all(writers[name] == 1 for name in statement.writes):
                _execute(statement, fixed)
        known = dict(fixed)
        for statement in self.statements[: loop.label]:
            if self.is_target(statement):
                known = dict(fixed)
            _execute(statement, known)
        return known

    def trip_count(self, loop: Loop) -> int:
        """Runs the loop's counter. The body must be one basic block."""
        label, test = self.statements[loop.label], self.statements[loop.test]
        name = label_of(label) or ""
        namesakes = [each for each in self.statements if label_of(each) == name]
        if self.mentions[name] > 1 or len(namesakes) > 1:
            raise self.entry.refusal(f"{name} is named elsewhere too, so the loop may have another way in", label)
        if loop.test != loop.back and any(
            label_of(each) == test.operands[0] for each in self.statements[loop.label : loop.back]
        ):
            raise self.entry.refusal("the loop has a second branch back", test)
        body = [self.statements[index] for index in loop.body]
        predicate = test.guard.lstrip("@!").strip()
        needed = {predicate}
        while more := {name for each in body if each.writes & needed for name in each.reads} - needed:
            needed |= more
        counting = [each for each in body if each.writes & needed]
        repeats_on = ("!" not in test.guard) == (loop.test == loop.back)
        known = self._constants_before(loop)
        for trips in range(1, _MOST_TRIPS + 1):
            for statement in counting:
                _execute(statement, known)
            if predicate not in known:
                raise self.entry.refusal(
                    "the loop's trip count is not a proven constant. If a parameter sets it, `fold` that parameter",
                    test,
                )
            if known[predicate] != repeats_on:
                return trips
        raise self.entry.refusal(f"the loop does not end within {_MOST_TRIPS:,} iterations", test)
