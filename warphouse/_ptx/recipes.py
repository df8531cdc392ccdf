"""The recipe file. `warphouse manual retune` says what each field does."""

import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from warphouse.errors import RetuneError

_Count = Annotated[int, Meta(ge=0)]
_Size = Annotated[int, Meta(ge=1)]
_Hex = Annotated[str, Meta(pattern=r"^([0-9a-fA-F]{2})+$")]


class _Fields(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    pass


class Fold(_Fields):
    parameter: str | _Count
    offset: _Count = 0
    bytes: _Size | None = None
    value: int | float | None = None
    value_hex: _Hex | None = None


class FoldedLoad(_Fields):
    offset: _Count
    bytes: _Size
    value_hex: _Hex


class Specialization(_Fields):
    folded_loads: list[FoldedLoad]
    parameter_bytes: _Size | None = None
    pointer_mask: _Count | str = 0
    unused_mask: _Count | str = 0
    dynamic_offsets: list[_Count] = []
    slot: int | str | None = None
    resolution: str | None = None


class Sinking(_Fields):
    group: _Size = 1
    ahead: _Count = 0


class Jamming(_Fields):
    line: _Size | None = None


class Recipe(_Fields):
    filename: Annotated[str, Meta(pattern=r"^\w[\w.+=-]{0,200}\Z")]
    entry: str
    parameter_bytes: _Size | None = None
    registers: Annotated[int, Meta(ge=1, le=255)] | None = None
    bound: Literal["reqntid", "maxntid"] | None = None
    block: tuple[_Size, _Size, _Size] | None = None
    shared_spilling: bool = False
    fold: list[Fold] = []
    specialization: Specialization | None = None
    unroll_and_jam: Jamming | bool = False
    sink_loads: Sinking | bool = False
    deferred_shared_loads: _Count = 0
    target: Annotated[str, Meta(pattern=r"^sm_\d+[af]?\Z")] | None = None
    mma_throughput: bool = False
    lowering: Literal["retarget", "async"] | None = None
    copies: _Count | None = None
    reductions: _Count | None = None
    pairing: Literal["qkv", "InpProj512", "OutProj512", "ffn256", "boundary256"] | None = None

    @property
    def stem(self) -> str:
        return self.filename.removesuffix(".cubin")


class _File(_Fields):
    kernels: Annotated[list[Recipe], Meta(min_length=1)]
    schema_version: Literal[1] = 1


def _objection(recipe: Recipe, stems: list[str]) -> str | None:
    if recipe.lowering != "async" and (recipe.copies or recipe.reductions):
        return '`copies` and `reductions` count what is lowered, so they need "lowering": "async"'
    if recipe.bound and not recipe.block:
        return "`bound` needs the three sizes of `block`"
    if (
        stems.count(recipe.stem.lower()) > 1
        or recipe.stem.lower() in ("original", "receipt.json")
        or re.fullmatch(r"(?i)original-\d+", recipe.stem)
        or recipe.stem.endswith(".ptx")
    ):
        return "its filename is taken. Choose another"
    return None


def read_recipes(path: Path) -> list[Recipe]:
    try:
        recipes = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_File).kernels
    except (msgspec.DecodeError, OSError, UnicodeDecodeError) as error:
        raise RetuneError(f"{path}: {error}. `warphouse manual retune` lists the fields") from None
    stems = [each.stem.lower() for each in recipes]
    for recipe in recipes:
        if objection := _objection(recipe, stems):
            raise RetuneError(f"{path}: {recipe.filename}: {objection}")
    return recipes
