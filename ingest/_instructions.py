"""A function's instructions in one form, so that every tool's listing of it gets the same id."""

import re
from collections.abc import Sequence

_OPCODE = re.compile(r"^(?:@\S+ )?(\w*)", re.MULTILINE)
_JUMP = (
    r"^((?:@\S+ )?(?:BRA|BRXU?|BSSY|CALL|RET|JMP|JMXU?|SSY|PBK|PCNT|PRET|CAL|JCAL|LEPC|WARPSYNC\.COLLECTIVE)\b\S*).*"
)
_TARGETS = re.compile(_JUMP, re.MULTILINE)
_TARGET = re.compile(r"`\(.*\)$|\b0x[0-9a-f]+$")
_DESCRIBED = re.compile(r"^.*desc\[.*", re.MULTILINE)
# What some versions of nvdisasm add: notes such as (*"SpillRefill"*), and scheduling such as &req={0} and ?trans1.
_ANNOTATION = re.compile(r"[ \t]*\(\*.*?\*\)|[ \t]+[&?]\w\S*")


def without_annotations(listing: str) -> str:
    return _ANNOTATION.sub("", listing)


def tidied(texts: Sequence[str]) -> str:
    """One instruction a line, without padding or the reuse flags that only some tools print."""
    return "\n".join(" ".join(text.split()) for text in texts).replace(".reuse", "")


def opcodes(listing: str) -> list[str]:
    return _OPCODE.findall(listing)


def split_jump(text: str) -> tuple[str, str]:
    """An instruction without its jump target, and that target: an offset, a label, or nothing."""
    text = without_annotations(text)
    target = _TARGET.search(text) if _TARGETS.match(text) else None
    return (text[: target.start()], target[0]) if target else (text, "")


def common_form(listing: str) -> str:
    """Tools differ in padding, commas, annotations, jump targets, and the order of operands beside a descriptor."""
    lines = _TARGETS.sub(r"\1", without_annotations(listing)).split("\n")
    while len(lines) > 1 and lines[-1] in ("NOP", "BRA"):
        lines.pop()
    listing = "\n".join(lines).replace(",", " ")
    return _DESCRIBED.sub(lambda found: "".join(sorted(found[0].replace(".", " ").split())), listing).replace(" ", "")
