"""A PTX module as text, and one of its entries as statements. Comments and strings are blanked, so offsets carry over."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from warphouse.errors import RetuneError

NAME = r"[%$A-Za-z_][\w$]*"
_BLANKED = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"', re.DOTALL)
# A `.loc` has no semicolon, and an instruction may follow it on its line.
_LOCATION = r"\.loc(?:\s+\d+){3}(?:\s*,\s*function_name[^,]*,\s*inlined_at(?:\s+\d+){3})?"
_STATEMENT = re.compile(rf"[{{}}]|{NAME}\s*:(?!:)|{_LOCATION}|\.(?:loc|file)\b[^\n]*|[^\s;][^;]*;")
_INSTRUCTION = re.compile(rf"(?:(@!?\s*{NAME})\s+)?([a-z][\w.:]*)\s*(.*);", re.DOTALL)
_PARAMETER = re.compile(rf"\.param\b.*?\.([a-z]+)(\d+)\b.*?\s({NAME})\s*(?:\[\s*(\d+)\s*\])?\s*$", re.DOTALL)


def names_in(text: str) -> set[str]:
    return set(re.findall(rf"(?<![\w.$%]){NAME}", text))


class Statement(NamedTuple):
    start: int
    end: int
    text: str
    guard: str = ""
    opcode: tuple[str, ...] = ()  # Split at its dots. Empty for a directive, label or brace.
    operands: tuple[str, ...] = ()

    @property
    def operation(self) -> str:
        return self.opcode[0] if self.opcode else ""

    @property
    def writes(self) -> set[str]:
        return names_in(self.operands[0]) if self.operands and not self.operands[0].startswith("[") else set()

    @property
    def reads(self) -> set[str]:
        return names_in(" ".join((self.guard, *self.operands[bool(self.writes) :])))


class Parameter(NamedTuple):
    name: str
    size: int
    is_float: bool
    is_pointer: bool
    is_struct: bool


class Module:
    def __init__(self, text: str, origin: str) -> None:
        self.text, self.origin = text.removeprefix("\ufeff").replace("\r", ""), origin
        self.code = _BLANKED.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), self.text)
        version, target = (
            re.search(r"\.version\s+(\d+)\.(\d+)", self.code),
            re.search(r"\.target\s+(sm_\w+)", self.code),
        )
        if not version or not target or not re.search(r"\.address_size\s+64\b", self.code):
            raise self.refusal(0, "a module needs .version, .target and .address_size 64")
        self.version, self.target = (int(version[1]), int(version[2])), target
        self.entries: dict[str, Entry] = {}
        for found in re.finditer(rf"\.entry\s+({NAME})\s*(?:\(([^)]*)\))?", self.code):
            if found[1] in self.entries:
                raise self.refusal(found.start(), f"{found[1]} is defined twice")
            self.entries[found[1]] = Entry(self, found)

    def refusal(self, offset: int, reason: str) -> RetuneError:
        return RetuneError(f"{self.origin}: line {self.text.count(chr(10), 0, offset) + 1}: {reason}")

    def edited(self, edits: Iterable[tuple[int, int, str]]) -> "Module":
        """Edits keep to their lines, so that a later refusal names a line of the user's own file."""
        text = self.text
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + "\n" * (text.count("\n", start, end) - new.count("\n")) + text[end:]
        return Module(text, self.origin)


class Entry:
    def __init__(self, module: Module, header: re.Match[str]) -> None:
        self.module, self.name, self.start, self._header = module, header[1], header.start(), header
        self.opening, depth = module.code.find("{", header.end()), 0
        self.directives = re.sub(
            r"\.pragma\s*;", lambda match: " " * len(match[0]), module.code[header.end() : self.opening]
        )
        if self.opening < 0 or ";" in self.directives or ".entry" in self.directives:
            raise module.refusal(self.start, f"{self.name} has no body")
        for brace in re.compile(r"[{}]").finditer(module.code, self.opening):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                self.end = brace.end()
                return
        raise module.refusal(self.start, f"the body of {self.name} does not close")

    @property
    def text(self) -> str:
        return self.module.text[self.start : self.end]

    def refusal(self, reason: str, at: Statement | None = None) -> RetuneError:
        return self.module.refusal(at.start if at else self.start, f"{self.name}: {reason}")

    def directive(self, name: str) -> list[re.Match[str]]:
        return list(
            re.compile(rf"\.{name}\s+(\d+(?:\s*,\s*\d+)*)").finditer(self.module.code, self._header.end(), self.opening)
        )

    @cached_property
    def parameters(self) -> list[Parameter]:
        found = []
        for text in filter(str.strip, (self._header[2] or "").split(",")):
            if not (match := _PARAMETER.search(text)):
                raise self.refusal(f"cannot read the parameter {text.strip()!r}")
            found.append(
                Parameter(
                    match[3], int(match[2]) // 8 * int(match[4] or 1), match[1] == "f", ".ptr" in text, bool(match[4])
                )
            )
        return found

    @cached_property
    def statements(self) -> list[Statement]:
        found = []
        for match in _STATEMENT.finditer(self.module.code, self.opening + 1, self.end - 1):
            statement = Statement(match.start(), match.end(), match[0])
            if parts := _INSTRUCTION.fullmatch(match[0]):
                operands = re.findall(r"(?:\{[^}]*\}|\[[^\]]*\]|\([^)]*\)|[^,])+", parts[3])
                statement = statement._replace(
                    guard=parts[1] or "", opcode=tuple(parts[2].split(".")), operands=tuple(map(str.strip, operands))
                )
            found.append(statement)
        return found

    def refuse_operation(self, operation: str, reason: str) -> None:
        if found := next((each for each in self.statements if each.operation == operation), None):
            raise self.refusal(reason, found)
