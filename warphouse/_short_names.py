"""Kernel names that fit a column, and still tell the kernels apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_NOISE = re.compile(r"^(?:void |std::enable_if<.*?>::type )|(?:\w+|<?unnamed>|\(anonymous namespace\))::")
_CAST = re.compile(r"\([\w ]+\)(?=-?\d)")


def _without_parameters(name: str) -> str:
    depth = 0
    for at in reversed(range(len(name))):
        depth += (name[at] == ")") - (name[at] == "(")
        if not depth:
            return name[:at] if name[at] == "(" and name[:at].endswith(">") else name
    return name


def short_name(name: str) -> str:
    """A kernel's name without its return type, namespaces and casts, and a template's without its parameters."""
    if "(" not in name and "<" not in name:
        return name
    return _without_parameters(_CAST.sub("", _NOISE.sub("", name)))


def _cut(name: str, width: int, shown_from: int) -> str:
    """The name's start, and a later piece that is its end unless `shown_from` comes before that."""
    if len(name) <= width:
        return name
    tail = width // 3
    piece = name[-tail:] if shown_from >= len(name) - tail else f"{name[shown_from : shown_from + tail - 1]}…"
    return f"{name[: width - 1 - tail]}…{piece}"


def _parting(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def fitted(names: Iterable[str], width: int) -> dict[str, str]:
    """Generated names mostly differ at their ends. Those that would look alike show where they part, or a number."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for name in sorted(set(names)):
        alike[_cut(name, width, len(name))].append(name)
    found, uses = {}, Counter[str]()
    for group in alike.values():
        for place, name in enumerate(group):
            neighbours = [other for other in group[max(place - 1, 0) : place + 2] if other != name]
            parting = max((_parting(name, other) for other in neighbours), default=len(name))
            word = len(re.sub(r"[^\W_]+$", "", name[:parting]))
            text = _cut(name, width, max(word, parting - width // 6))
            uses[text] += 1
            number = f"…#{uses[text]}"
            found[name] = text if uses[text] == 1 else text[: width - len(number)] + number
    return found


def labels(kernel_names: Iterable[str], width: int) -> dict[str, str]:
    short = {name: short_name(name) for name in set(kernel_names)}
    cut = fitted(short.values(), width)
    return {name: cut[each] for name, each in short.items()}
