"""Kernel names that fit a column, and still tell the kernels apart."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import zip_longest
from string import ascii_letters, digits

_NOISE = re.compile(r"^(?:void |std::enable_if<.*?>::type )|(?:\w+|<?unnamed>|\(anonymous namespace\))::")
_CAST = re.compile(r"\([\w ]+\)(?=-?\d)")
_WORD = re.compile(r"-?\w+")
_WORDS_APART = 3  # How many words may follow a label to tell it from others.
_REMEMBERED_NAMES = 4096  # The runs of a history mostly have the same kernels.

# PyTorch and CUTLASS run many kernels through a few templates, whose arguments say what the work is.
_TEMPLATES = {
    "elementwise": re.compile(r"(vectorized_(templated_)?|unrolled_|index_)?elementwise_kernel\w*<"),
    "random": re.compile(r"distribution_elementwise_grid_stride_kernel<"),
    "reduce": re.compile(r"reduce_kernel<"),
    "foreach": re.compile(r"multi_tensor_apply_kernel<"),
}
_CUTLASS = re.compile(r"(?:Kernel2?|device_kernel)<(cutlass\w+)>")
_PLUMBING = re.compile(
    r"gpu_\w+|[AB]?UnaryFunctor|BinaryFunctor|ReduceOp|func_wrapper_t|\w*TensorListMetadata"
    r"|(Unary|Binary|Ternary|Pointwise)Op\w*Functor|void|const|unsigned"
)
_AFFIXES = re.compile(
    r"^(CUDAFunctor(OnSelf|OnOther)?_|launch_|direct_)|(_?[Ff]unctor|Ops|_?[Kk]ernel|_cuda|CUDA|_impl|_out|Impl|Internal|Math)+$"
)
_PLAIN_WORDS = {
    "elementwise_kernel": "strided",
    "vectorized_elementwise_kernel": "vectorized",
    "unrolled_elementwise_kernel": "unrolled",
    "gpu_kernel_impl": "casting",
    "gpu_kernel_impl_nocast": "same type",
    "AUnaryFunctor": "left scalar",
    "BUnaryFunctor": "right scalar",
    "BinaryFunctor": "tensors",
    "CUDAFunctorOnSelf_add": "scalar",
    "CUDAFunctor_add": "tensors",
}
_TYPES = {
    "BFloat16": "bf16",
    "Half": "fp16",
    "float": "fp32",
    "double": "fp64",
    "long": "int64",
    "int": "int32",
    "bool": "bool",
    "signed char": "int8",
    "unsigned char": "uint8",
}
_TYPE = rf"({'|'.join(_TYPES)}|Float8_\w+|complex)\b"


def _without_parameters(name: str) -> str:
    depth = 0
    for at in reversed(range(len(name))):
        depth += (name[at] == ")") - (name[at] == "(")
        if not depth:
            return name[:at] if name[at] == "(" and name[:at].endswith(">") else name
    return name


def _bare(name: str) -> str:
    """A kernel's name without its return type, namespaces and casts, and a template's without its parameters."""
    if "(" not in name and "<" not in name:
        return name
    return _without_parameters(_CAST.sub("", _NOISE.sub("", name)))


def _work(arguments: str) -> str | None:
    """The function that a template's arguments name, and the type of its elements: `mul bf16`."""
    functions = re.finditer(r"([A-Za-z_]\w*)[<(]", arguments)
    function = next((found for found in functions if not _PLUMBING.fullmatch(found[1])), None)
    if not function:
        return None
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", _AFFIXES.sub("", function[1])).lower()
    # A functor's type is the first in the template's arguments, and a plain function's is its lambda's.
    is_functor = function[0].endswith("<")
    typed = re.search(rf"<{_TYPE}" if is_functor else rf"\) .lambda\({_TYPE}", arguments)
    if not typed or "OpaqueType" in arguments:  # That stands for any type of its size.
        return words
    return f"{words} {_TYPES.get(typed[1], typed[1])}"


@lru_cache(maxsize=_REMEMBERED_NAMES)
def short_name(name: str) -> str:
    """What a kernel does, such as `elementwise mul bf16`, or else its name with less noise."""
    bare = _bare(name)
    if wrapped := _CUTLASS.fullmatch(bare):
        return wrapped[1]
    for kind, template in _TEMPLATES.items():
        if (found := template.match(bare)) and (work := _work(bare[found.end() :])):
            return f"{kind} {work}"
    return bare


def _words_apart(words: dict[str, list[str]], count: int) -> dict[str, list[str]]:
    """For each name, its word at the first place where the names differ, and so on among those that share that."""
    places = enumerate(zip_longest(*words.values()))
    place = next((place for place, found in places if len(set(found)) > 1), None)
    if place is None or not count:
        return {name: [] for name in words}
    branches: defaultdict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for name, own in words.items():
        branches[tuple(own[place : place + 1])][name] = own[place + 1 :]
    return {
        name: [*word, *later]
        for word, branch in branches.items()
        for name, later in _words_apart(branch, count - 1).items()
    }


def _as_seen(text: str) -> str:
    """Without what a reader cannot see, and so cannot tell two labels apart by."""
    printable = "".join(each for each in " ".join(text.split()) if each.isprintable())
    return unicodedata.normalize("NFC", " ".join(printable.split())) or "(no name)"


def _numbered(texts: dict[str, str], with_number: Callable[[str, int], str]) -> dict[str, str]:
    """Each repeat of a text gets the next number that makes it no other's text."""
    found, taken, uses = {}, set(texts.values()), Counter[str]()
    for name, text in texts.items():
        uses[text] += 1
        if uses[text] == 1:
            found[name] = text
            continue
        while with_number(text, uses[text]) in taken:
            uses[text] += 1
        found[name] = with_number(text, uses[text])
        taken.add(found[name])
    return found


def distinct_labels(kernel_names: Iterable[str]) -> dict[str, str]:
    """Each kernel's short name. Kernels that share one are told apart by a word of their own, or a number."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for name in sorted(set(kernel_names)):
        alike[short_name(name)].append(name)
    found = {}
    for short, names in alike.items():
        apart = _words_apart({name: _WORD.findall(_CAST.sub("", name)) for name in names}, _WORDS_APART)
        for name, words in apart.items():
            plain = ", ".join(_PLAIN_WORDS.get(word, word) for word in words)
            found[name] = f"{short} ({plain})" if plain else short
    return _numbered(found, lambda label, number: f"{label} #{number}")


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
    found = {}
    for group in alike.values():
        for place, name in enumerate(group):
            neighbours = [other for other in group[max(place - 1, 0) : place + 2] if other != name]
            parting = max((_parting(name, other) for other in neighbours), default=len(name))
            word = len(name[:parting].rstrip(ascii_letters + digits))
            found[name] = _cut(name, width, max(word, parting - width // 6))
    return _numbered(found, lambda text, number: f"{text[: width - len(f'…#{number}')]}…#{number}")


def labels(kernel_names: Iterable[str], width: int) -> dict[str, str]:
    """Labels for a page, no two of which look alike."""
    seen = {name: _as_seen(label) for name, label in distinct_labels(kernel_names).items()}
    short = _numbered(seen, lambda label, number: f"{label} #{number}")
    cut = fitted(short.values(), width)
    return {name: cut[each] for name, each in short.items()}
