"""Runs one thread of a PTX kernel on symbols. It shares no code with warphouse.

Integers that steer the control flow are computed. Any other value is a hash of its opcode and its inputs in order, so
two kernels store equal values only if they apply the same operations in the same order.
"""

import hashlib
import operator
import re
from collections import ChainMap

_TOKEN = re.compile(
    r"\.loc \d+ \d+ \d+(?:, function_name \S+ inlined_at \d+ \d+ \d+)?|[{}]|[$\w]+:(?!:)|[^\s;][^;]*;",
)
_COMPUTED = {"add": operator.add, "sub": operator.sub, "shl": operator.lshift} | {
    f"setp.{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def _symbol(*parts):
    return hashlib.md5(repr(parts).encode()).hexdigest()


def run(text, entry, **given):
    """Returns the stores and barriers, and the opcodes that ran. `given` holds parameters."""
    text = re.sub(r"//.*", "", text).partition(f".entry {entry}(")[2].partition(".visible")[0]
    tokens = [" ".join(token.split()) for token in _TOKEN.findall(re.sub(r"[ \t]+", " ", text[text.index("{") :]))]
    scopes, effects, opcodes, place = ChainMap({"%tid.x": 0}), [], [], 0

    def read(word):
        if re.fullmatch(r"-?(\d+|0x[\da-fA-F]+)", word):
            return int(word, 0)
        assert word in scopes or not word.startswith("%") or word.endswith(".x"), f"{word} is not declared"
        return scopes.get(word, word)

    def write(word, value):
        next(scope for scope in scopes.maps if word in scope)[word] = value

    while (token := tokens[place]) != "ret;":
        place += 1
        if token in "{}":
            scopes = scopes.new_child() if token == "{" else scopes.parents
        elif token.startswith(".reg"):
            for stem, count in re.findall(r"([%\w]+)(?:<(\d+)>)?", token.split(None, 2)[2]):
                for name in [f"{stem}{n}" for n in range(int(count))] if count else [stem]:
                    scopes[name] = "undefined"
        elif token.endswith(";") and not token.startswith("."):
            negated, guard, opcode, rest = re.fullmatch(r"(?:@(!?)(\S+) )?(\S+) (.*);", token).groups()
            if guard:
                assert isinstance(read(guard), bool)
                if read(guard) == bool(negated):
                    continue
            opcodes.append(opcode)
            first, others = re.fullmatch(r"(\{.*?\}|[^,]*),?(.*)", rest).groups()
            targets, sources = (re.findall(r"-?[%$\w.]+", part) for part in (first, others))
            inputs = [read(word) for word in sources]
            computed = _COMPUTED.get(opcode.rpartition(".")[0])
            if opcode.startswith("bra"):
                place = tokens.index(f"{first}:")
            elif opcode.startswith(("st.", "bar.")):
                effects.append((opcode, [read(word) for word in targets], inputs))
            elif opcode.startswith("ld.param"):
                write(first, given.get(inputs[0], inputs[0]))
            elif opcode.startswith("mov") and len(inputs) == len(targets) == 1:
                write(first, inputs[0])
            elif computed and all(isinstance(each, int) for each in inputs):
                write(first, computed(*inputs))
            else:
                memory = len(effects) if opcode.startswith("ld") else None
                for number, word in enumerate(targets):
                    write(word, _symbol(opcode, number, inputs, memory))
    return effects, opcodes
