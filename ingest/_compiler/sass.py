"""SASS bodies, however a tool lists them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from warphouse.ingest import Output
from warphouse.ingest._instructions import without_annotations

FUNCTION_START = re.compile(
    r"^[ \t]*(?:Function ?: ?(\S.*?)|\.section[ \t]+\.text\.([^,\s]+).*?)[ \t\r]*$", re.MULTILINE
)
ARCH = re.compile(r"(?:code for |\.target\s+|EF_CUDA_)(?:sm_|SM)(\d+[af]?)")
_LINE = re.compile(
    r'^[ \t]*(?:/\*([0-9a-f]{4,})\*/[ \t{]+([@A-Z][^;\n]*(?=;)|[@A-Z][^}\n]*(?=\}))|//## File "(.*?)", line (\d+)'
    r"|(?:[-\d]+:){3}[-Y]:[0-9a-f]+\s+([@A-Z][^;\n]*);|([.\w$]+):[ \t\r]*$)",
    re.MULTILINE,
)
# nvdisasm writes `(.L_x_1), and Triton's own disassembler LBB1.
_LABELLED_BRANCH = re.compile(r"((?:@\S+\s+)?(?:BRA|BSSY)\b.*?)(?:`\((.*)\)|\b(LBB\d+))\s*")
_LABELLED_ADDRESS = re.compile(r"`\([^)]*\) (?=0x)")
_ABSOLUTE_ADDRESS = re.compile(r"0x[0-9a-f]{9,}\b")
_REGISTERS = re.compile(r"SHI_REGISTERS=(\d+)")


@dataclass
class Body:
    spelling: str
    arch: str | None = None
    registers: int | None = None
    mangled: str | None = None
    pcs: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    places: list[tuple[str | None, int | None, int | None]] = field(default_factory=list)  # File, line and PTX line.

    def add_to(self, out: Output) -> int | None:
        return out.function(
            self.spelling,
            self.pcs,
            self.texts,
            arch=self.arch,
            registers=self.registers,
            mangled_name=self.mangled,
            places=self.places,
        )


def rebase(text: str, base: int, size: int) -> str:
    """Nsight Compute prints jump targets as absolute addresses. Make them offsets, as listings do."""

    def offset(found: re.Match[str]) -> str:
        return hex(target) if 0 <= (target := int(found[0], 16) - base) <= size else found[0]

    return _ABSOLUTE_ADDRESS.sub(offset, _LABELLED_ADDRESS.sub("", text)) if "0x" in text else text


def _read_body(name: str, text: str, arch: str | None) -> Body:
    registers = _REGISTERS.search(text, 0, 2000)
    body = Body(name, arch, int(registers[1]) if registers else None)
    place: tuple[str | None, int | None, int | None] = (None, None, None)
    fresh = True
    labelled: dict[str, int] = {}  # The number of the instruction that follows each label.
    for pc, instruction, file, line, unaddressed, label in _LINE.findall(text):
        if label:
            labelled[label] = len(body.pcs)
        elif file.startswith(".nv_debug_ptx_txt"):
            place = (*place[:2], int(line))
        elif line:
            # For inlined code, the first of a run of markers is the innermost.
            place, fresh = (file, int(line), place[2]) if fresh else place, False
        else:
            body.pcs.append(int(pc, 16) if pc else 16 * len(body.pcs))
            body.texts.append(instruction or unaddressed)
            body.places.append(place)
            fresh = True
    _restore_padding(body)
    _resolve_labels(body, labelled)
    return body


def _resolve_labels(body: Body, labelled: dict[str, int]) -> None:
    """Labels are not stored, so a branch to one gets its offset, as cuobjdump prints it."""
    offsets = {label: body.pcs[number] for label, number in labelled.items() if number < len(body.pcs)}
    for index, text in enumerate(body.texts if offsets else ()):
        branch = _LABELLED_BRANCH.fullmatch(without_annotations(text))
        if branch and (label := branch[2] or branch[3]) in offsets:
            body.texts[index] = branch[1] + hex(offsets[label])


def _restore_padding(body: Body) -> None:
    """A life-range listing stops at the closing jump. From sm_80 on, 8 to 15 NOPs follow it, up to a multiple of 8."""
    if body.arch and int(body.arch[3:].rstrip("af")) >= 80 and body.texts and body.texts[-1].startswith("BRA `("):
        for index in range(len(body.pcs), (len(body.pcs) + 15) // 8 * 8):
            body.pcs.append(16 * index)
            body.texts.append("NOP")
            body.places.append(body.places[-1])


def read_listing(text: str, arch: str | None = None) -> Iterator[tuple[Body, str]]:
    """Each function of a cuobjdump, nvdisasm or Triton listing, with its own stretch of the text."""
    starts, reached = list(FUNCTION_START.finditer(text)), 0
    for start, end in zip(starts, [*(each.start() for each in starts[1:]), len(text)], strict=False):
        # A banner may have named another architecture since the last function, and flags follow the name.
        named = ARCH.findall(text, max(reached, start.start() - 4000) if reached else 0, min(start.end() + 120, end))
        arch, reached = f"sm_{named[-1]}" if named else arch, start.end()
        yield _read_body(start[1] or start[2], text[start.end() : end], arch), text[start.start() : end]
