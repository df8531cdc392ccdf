"""Turns loads of a parameter into constants. The kernel is then right only for those values."""

import re
import struct

from warphouse._ptx.module import NAME, Entry, Module, Parameter, Statement, names_in
from warphouse._ptx.recipes import Fold, Specialization

_ADDRESS = re.compile(rf"\[\s*({NAME})\s*(?:\+\s*(\d+|0[xX][\da-fA-F]+)\s*)?\]")
_KEEPS_A_POINTER = ("mov", "add", "sub", "selp", "and", "or", "cvt")


def struct_parameter(entry: Entry, size: int | None) -> Parameter:
    found = [each for each in entry.parameters if each.is_struct and size in (None, each.size)]
    if len(found) != 1:
        raise entry.refusal(
            f"it does not have one by-value struct{f' of {size} bytes' if size else ''}. Leave out `parameterBytes`, and use `fold`"
        )
    return found[0]


def as_folds(entry: Entry, given: Specialization) -> list[Fold]:
    parameter = struct_parameter(entry, given.parameter_bytes)
    try:
        protected = int(str(given.pointer_mask), 0) | int(str(given.unused_mask), 0)
    except ValueError:
        raise entry.refusal("pointerMask and unusedMask must be numbers") from None
    for load in given.folded_loads:
        if any(
            protected >> at // 8 & 1 or at in given.dynamic_offsets
            for at in range(load.offset, min(load.offset + load.bytes, parameter.size))
        ):
            raise entry.refusal(f"the folded load at offset {load.offset} touches a protected word or a dynamic offset")
    return [Fold(parameter.name, load.offset, load.bytes, value_hex=load.value_hex) for load in given.folded_loads]


def _encode(entry: Entry, parameter: Parameter, fold: Fold) -> bytes:
    if (fold.value is None) == (fold.value_hex is None):
        raise entry.refusal(f"the fold of {parameter.name} needs either `value` or `valueHex`")
    size = fold.bytes or (len(fold.value_hex) // 2 if fold.value_hex else parameter.size)
    try:
        if fold.value is None:
            data = bytes.fromhex(fold.value_hex or "")
        elif isinstance(fold.value, float) or parameter.is_float:
            if not parameter.is_float and not parameter.is_struct:
                raise entry.refusal(f"{parameter.name} is not declared as a float. Give a whole number, or `valueHex`")
            data = struct.pack({2: "<e", 4: "<f", 8: "<d"}[size], fold.value)
        else:
            data = fold.value.to_bytes(min(size, 16), "little", signed=fold.value < 0)
    except (OverflowError, KeyError):
        data = b""
    if len(data) != size or fold.offset + size > parameter.size:
        raise entry.refusal(
            f"the value does not fit {size} bytes at offset {fold.offset} of {parameter.name}, which has {parameter.size}"
        )
    return data


def _refuse_pointer(entry: Entry, load: Statement, register: str) -> None:
    carriers, count = {register}, 0
    while count < (count := len(carriers)):
        for each in entry.statements:
            addressed = names_in(" ".join(operand for operand in each.operands if operand.startswith("[")))
            if carriers & (each.reads if each.operation == "cvta" else addressed):
                raise entry.refusal(
                    "this value reaches an address unscaled, so it may be a pointer, which is never folded", load
                )
            carried = (
                each.reads
                if each.operation in _KEEPS_A_POINTER
                else names_in(each.operands[-1])
                if each.operation == "mad"
                else set()
            )
            if carriers & carried:
                carriers |= each.writes


def _register_bits(entry: Entry, load: Statement, register: str) -> int:
    for each in reversed([each for each in entry.statements if each.start < load.start]):
        declared = re.fullmatch(r"\.reg\s+\.[busf](\d+)\s+(.*);", each.text, re.DOTALL)
        names = re.sub(r"<\d+>", "<>", re.sub(r"\s", "", declared[2])).split(",") if declared else []
        if declared and (register in names or f"{register.rstrip('0123456789')}<>" in names):
            return int(declared[1])
    raise entry.refusal(f"cannot find the declaration of {register}", load)


def _moves(entry: Entry, load: Statement, offset: int, known: dict[int, int], used: set[int]) -> list[str | None]:
    """For each register of a load, the instruction that sets it, or None if it stays a run-time value."""
    if not (kind := re.fullmatch(r"([busf])(8|16|32|64)", load.opcode[-1])):
        raise entry.refusal(f"cannot fold a load of .{load.opcode[-1]}", load)
    size, moves = int(kind[2]) // 8, list[str | None]()
    for index, register in enumerate(map(str.strip, load.operands[0].strip("{}").split(","))):
        places = range(offset + index * size, offset + (index + 1) * size)
        if register == "_" or known.keys().isdisjoint(places):
            moves.append(None)
            continue
        if not all(place in known for place in places):
            raise entry.refusal("this load reads both folded and other bytes. Fold all of them", load)
        if size == 8:
            _refuse_pointer(entry, load, register)
        used.update(places)
        value, bits = (
            int.from_bytes(bytes(known[at] for at in places), "little", signed=kind[1] == "s"),
            _register_bits(entry, load, register),
        )
        moves.append(f"{load.guard} mov.b{bits} {register}, {value % (1 << bits):#x};".strip())
    return moves


def fold_parameters(entry: Entry, folds: list[Fold]) -> tuple[Module, list[dict[str, object]]]:
    """The module, and the values that each launch must now pass."""
    parameters: dict[str | int, Parameter] = {
        key: each for i, each in enumerate(entry.parameters) for key in (i, each.name)
    }
    known: dict[Parameter, dict[int, int]] = {}
    conditions, edits = list[dict[str, object]](), []
    for fold in folds:
        if not (parameter := parameters.get(fold.parameter)):
            raise entry.refusal(
                f"it has no parameter {fold.parameter!r}, only {', '.join(each.name for each in entry.parameters)}"
            )
        if parameter.is_pointer:
            raise entry.refusal(f"{parameter.name} is a pointer, which is never folded")
        data = _encode(entry, parameter, fold)
        if any(
            known.setdefault(parameter, {}).setdefault(at, byte) != byte for at, byte in enumerate(data, fold.offset)
        ):
            raise entry.refusal(f"two folds give {parameter.name} different values")
        conditions.append({"parameter": parameter.name, "offset": fold.offset, "valueHex": data.hex()})
    for parameter, values in known.items():
        used = set[int]()
        for each in (each for each in entry.statements if parameter.name in names_in(each.text)):
            is_load = each.operation == "ld" and any(part.startswith("param") for part in each.opcode)
            if not (address := is_load and _ADDRESS.fullmatch(each.operands[-1])):
                raise entry.refusal(
                    f"the address of {parameter.name} is taken, so not all of its loads can be found", each
                )
            if any(moves := _moves(entry, each, int(address[2] or "0", 0), values, used)):
                edits.append((each.start if all(moves) else each.end, each.end, " ".join(filter(None, moves))))
        if unread := values.keys() - used:
            raise entry.refusal(
                f"nothing loads byte {min(unread)} of {parameter.name}, so there is nothing to fold there"
            )
    return entry.module.edited(edits), conditions
