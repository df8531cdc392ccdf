"""Proves that two operands in one basic block hold the same number, without knowing the number."""

import re
from collections import defaultdict
from dataclasses import dataclass

from warphouse._ptx.module import NAME, Entry, Statement, names_in

_WORD = 1 << 32  # Shared addresses and byte counts have 32 bits, so higher bits never matter.
_INTEGER = re.compile(r"(-?(?:0[xX][\da-fA-F]+|[1-9]\d*|0))U?")
_INTEGER_TYPES = {"b32", "s32", "u32", "b64", "s64", "u64"}
_FIXED_IN_A_THREAD = {"%tid", "%ntid", "%ctaid", "%nctaid", "%laneid"}
_DEEPEST_PROOF = 12  # Each step may double the work, and real proofs take two or three.
ARITHMETIC = {
    *("mov", "cvt", "cvta", "add", "sub", "mul", "mad", "div", "rem", "min", "max", "neg", "abs"),
    *("and", "or", "xor", "not", "shl", "shr", "shf", "bfe", "bfi", "prmt", "lop3", "setp", "selp"),
}


@dataclass(frozen=True)
class Sum:
    """Unknown numbers, each with a factor. The unknown named "" is 1."""

    terms: frozenset[tuple[str, int]] = frozenset()

    @staticmethod
    def of(unknown: str) -> "Sum":
        return Sum(frozenset({(unknown, 1)}))

    def plus(self, other: "Sum", times: int = 1) -> "Sum":
        factors = dict(self.terms)
        for unknown, factor in other.terms:
            factors[unknown] = (factors.get(unknown, 0) + factor * times) % _WORD
        return Sum(frozenset(term for term in factors.items() if term[1]))

    @property
    def constant(self) -> int | None:
        factors = dict(self.terms)
        return factors.get("", 0) if factors.keys() <= {""} else None


ZERO, ONE = Sum(), Sum.of("")


def address_parts(entry: Entry, statement: Statement, operand: str) -> tuple[str, int]:
    """The base and the offset of `[base+offset]`."""
    base, plus, offset = re.sub(r"[\s\[\]]", "", operand).partition("+")
    number = _INTEGER.fullmatch(offset if plus else "0")
    if not number or not (re.fullmatch(NAME, base) or _INTEGER.fullmatch(base)):
        raise entry.refusal(f"cannot read the address {operand}. Write it as [register+number]", statement)
    return base, int(number[1], 0)


class Values:
    """Positions are indexes into the entry's statements, and mean the moment before that statement runs."""

    def __init__(self, entry: Entry) -> None:
        self._entry, self._statements = entry, entry.statements
        self._scopes: list[tuple[int, ...]] = []
        self._declared: dict[int, set[str]] = defaultdict(set)
        self._read_scopes()
        self._jumped_to = {
            name for each in self._statements if not each.text.endswith(":") for name in names_in(each.text)
        }
        self._writers: dict[str | None, list[int]] = defaultdict(list)
        for at, each in enumerate(self._statements):
            for name in each.writes:
                self._writers[self.register(name, at)].append(at)

    def _read_scopes(self) -> None:
        scopes: tuple[int, ...] = (-1,)
        for at, each in enumerate(self._statements):
            if each.text == "{":
                scopes = (at, *scopes)
            elif each.text == "}":
                scopes = scopes[1:]
            elif each.text.startswith(".reg"):
                self._declared[scopes[0]] |= names_in(each.text)
                for stem, count in re.findall(rf"({NAME})\s*<\s*(\d+)\s*>", each.text):
                    self._declared[scopes[0]] |= {f"{stem}{number}" for number in range(int(count))}
            self._scopes.append(scopes)

    def register(self, name: str, at: int) -> str | None:
        """A name for the register that no other scope shares, or None if `name` is not a register."""
        return next((f"{name} of {scope}" for scope in self._scopes[at] if name in self._declared[scope]), None)

    def is_read(self, name: str, at: int) -> bool:
        register = self.register(name, at)
        return any(
            name in each.reads and self.register(name, index) == register for index, each in enumerate(self._statements)
        )

    def starts_block(self, statement: Statement) -> bool:
        """Labels that only debug information names do not count."""
        return statement.text.endswith(":") and statement.text[:-1].strip() in self._jumped_to

    def guard(self, statement: Statement, at: int) -> tuple[bool, Sum]:
        predicate = statement.guard.lstrip("@! \t\n")
        return "!" in statement.guard, self.number(predicate, at) if predicate else ONE

    def address(self, operand: str, at: int) -> Sum:
        base, offset = address_parts(self._entry, self._statements[at], operand)
        return self.number(base, at).plus(ONE, offset)

    def number(self, operand: str, at: int, depth: int = 0) -> Sum:
        if literal := _INTEGER.fullmatch(operand):
            return ZERO.plus(ONE, int(literal[1], 0))
        if not (register := self.register(operand, at)):
            is_fixed = operand.partition(".")[0] in _FIXED_IN_A_THREAD or self._is_variable(operand, at)
            return Sum.of(operand if is_fixed else f"{operand} at {at}")
        writer = self._writer_in_block(register, at)
        if writer is None and self._never_changes(register, depth):
            writer = self._writers[register][0]
        if writer is None:
            return Sum.of(f"{register} on entering the block")
        return self._result(writer, depth + 1) or Sum.of(f"{register} from {writer}")

    def _is_variable(self, operand: str, at: int) -> bool:
        return bool(re.fullmatch(NAME, operand)) and not operand.startswith("%") and not self.register(operand, at)

    def _writer_in_block(self, register: str, at: int) -> int | None:
        writer = max((each for each in self._writers[register] if each < at), default=None)
        if writer is None or any(map(self.starts_block, self._statements[writer:at])):
            return None
        return writer

    def _never_changes(self, register: str, depth: int) -> bool:
        """Whether it is written in one place, from numbers that are the same each time that place is reached."""
        if len(self._writers[register]) != 1 or depth > _DEEPEST_PROOF:
            return False
        (at,) = self._writers[register]
        writer = self._statements[at]
        if writer.opcode[:2] == ("ld", "param"):
            return writer.reads <= {each.name for each in self._entry.parameters}
        return writer.operation in ARITHMETIC and all(
            self._never_changes(source, depth + 1)
            if (source := self.register(name, at))
            else name in _FIXED_IN_A_THREAD or self._is_variable(name, at)
            for name in writer.reads
        )

    def _result(self, at: int, depth: int) -> Sum | None:
        """What an instruction computes, if that is a sum of its operands."""
        statement = self._statements[at]
        form = ".".join(part for part in statement.opcode if part not in _INTEGER_TYPES)
        is_linear = form in ("mov", "cvt", "add", "sub", "shl", "mul.lo")
        if not is_linear or statement.guard or "{" in statement.text or depth > _DEEPEST_PROOF:
            return None
        first, *others = (self.number(each, at, depth) for each in statement.operands[1:])
        if not others:
            return first
        if form in ("add", "sub"):
            return first.plus(others[0], 1 if form == "add" else -1)
        if (constant := others[0].constant) is None:
            return None
        return ZERO.plus(first, 1 << min(constant, 32) if form == "shl" else constant)
