"""Applies every recipe and compiles the results, and only then writes the output folder."""

import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from warphouse._ptx import cubins, directives, folding, jamming, lowering, pairing, sinking
from warphouse._ptx.module import Module
from warphouse._ptx.recipes import Jamming, Recipe, Sinking
from warphouse._system.programs import cuda_program
from warphouse.errors import RetuneError, _unknown

_RESOURCES = {
    "registers": r"Used (\d+) registers",
    "stack_bytes": r"(\d+) bytes stack frame",
    "spill_store_bytes": r"(-?\d+) bytes spill stores",
    "spill_load_bytes": r"(-?\d+) bytes spill loads",
    "shared_bytes": r"(\d+) bytes smem",
}


def read_modules(path: Path) -> list[Module]:
    files = sorted(path.rglob("*.ptx")) if path.is_dir() else [path]
    return [Module(file.read_text(encoding="utf-8", errors="replace"), str(file)) for file in files]


def _module_of(name: str, modules: list[Module]) -> Module:
    if not (found := [module for module in modules if name in module.entries]):
        raise RetuneError(str(_unknown("entry", name, (each for module in modules for each in module.entries))))
    if other := next((each for each in found if each.entries[name].text != found[0].entries[name].text), None):
        raise RetuneError(f"{name} differs between {found[0].origin} and {other.origin}. Name one of the files")
    return found[0]


def transform(module: Module, recipe: Recipe) -> tuple[Module, dict[str, Any]]:
    """The rewritten module, and what the receipt should say of it."""
    name, facts, folds = recipe.entry, dict[str, Any](), list(recipe.fold)
    if recipe.parameter_bytes:
        folding.struct_parameter(module.entries[name], recipe.parameter_bytes)
    if recipe.specialization:
        folds += folding.as_folds(module.entries[name], recipe.specialization)
        facts |= {"slot": recipe.specialization.slot, "resolution": recipe.specialization.resolution}
    module, values = folding.fold_parameters(module.entries[name], folds) if folds else (module, [])
    if recipe.unroll_and_jam is not False or recipe.pairing in jamming.PAIRINGS:
        line = recipe.unroll_and_jam.line if isinstance(recipe.unroll_and_jam, Jamming) else None
        module, facts["jammed_loops"] = jamming.unroll_and_jam(module.entries[name], line)
    if recipe.pairing in pairing.PAIRINGS:
        module, facts["paired_loads"] = pairing.pair_loads(module.entries[name])
    if recipe.sink_loads is not False or recipe.deferred_shared_loads:
        options = recipe.sink_loads if isinstance(recipe.sink_loads, Sinking) else Sinking()
        module, facts["sunk_loads"] = sinking.sink_loads(module.entries[name], options, recipe.deferred_shared_loads)
    if recipe.lowering == "async":
        module, facts["lowered"] = lowering.lower_async(module.entries[name], recipe.copies, recipe.reductions)
    if recipe.registers:
        module = directives.cap_registers(module.entries[name], recipe.registers)
    if recipe.bound and recipe.block:
        module = directives.bound_block(module.entries[name], recipe.bound, recipe.block)
    if recipe.shared_spilling:
        module = directives.spill_to_shared(module.entries[name])
    if recipe.mma_throughput:
        module = directives.hint_mma(module.entries[name])
    if recipe.target or recipe.lowering:
        module = directives.retarget(module, recipe.target or lowering.DEFAULT_TARGET)
    bound = directives.block_bound(module.entries[name])
    return module, facts | {"launch_conditions": {**dict([bound] if bound else []), "parameters": values}}


def _sha256(data: str | bytes) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def _compile(ptxas: str, module: Module, entry: str, cubin: Path) -> dict[str, Any]:
    ptx_path = cubin.with_name(cubin.name.removesuffix(".cubin") + ".ptx")
    ptx_path.write_bytes(module.text.encode())
    # The cubin records the command line, so equal code gives equal bytes only under equal names.
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copyfile(ptx_path, f"{scratch}/kernel.ptx")
        command = [ptxas, f"-arch={module.target[1]}", "-O3", "-v", "kernel.ptx", "-o", "kernel.cubin"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace", check=False)
        said = [
            line.replace("kernel.ptx", module.origin)
            for line in done.stderr.splitlines()
            if re.search(r"\b(warning|error|fatal)\b", line)
        ]
        if done.returncode or any("pragma" in line.lower() for line in said):
            raise RetuneError(
                f"{cubin.name}: ptxas cannot do this. Drop the field, or use another ptxas:\n" + "\n".join(said[:5])
            )
        shutil.copyfile(f"{scratch}/kernel.cubin", cubin)
    report = done.stderr.partition(f"Function properties for {entry}\n")[2].partition("Compiling entry")[0]
    usage = {
        key: int(found[1]) if (found := re.search(pattern, report)) else None for key, pattern in _RESOURCES.items()
    }
    usage["shared_bytes"] = usage["shared_bytes"] or (0 if report else None)  # ptxas leaves out a zero.
    hashes = {"ptx_sha256": _sha256(module.text), "cubin_sha256": _sha256(cubin.read_bytes())}
    return {"target": module.target[1], **usage, **hashes, "warnings": said}


def _running_form(cubin: Path, build: dict[str, Any]) -> tuple[object, ...]:
    """What decides how a build runs. A cubin's other bytes, such as its copy of the PTX, change with any edit."""
    return cubins.machine_code(cubin.read_bytes()), build["target"], [build[key] for key in _RESOURCES]


def retune(modules: list[Module], recipes: list[Recipe], out: Path) -> dict[str, Any]:
    """Returns the receipt."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise RetuneError(f"{out} is not empty. Give --out a new folder")
    originals = {recipe.entry: _module_of(recipe.entry, modules) for recipe in recipes}
    rewritten = [transform(originals[recipe.entry], recipe) for recipe in recipes]
    ptxas = str(Path(cuda_program("ptxas", "retune")).absolute())
    version = subprocess.run([ptxas, "--version"], capture_output=True, text=True, check=False).stdout.strip()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch) / "out" / "original").mkdir(parents=True)
        before, kernels = {}, []
        for entry, module in originals.items():
            name = f"{Path(module.origin).stem[:60]}-{_sha256(module.text)[:8]}.cubin"
            before[entry] = {"filename": f"original/{name}"} | _compile(ptxas, module, entry, folder / name)
        for recipe, (module, facts) in zip(recipes, rewritten, strict=True):
            after, original = (
                _compile(ptxas, module, recipe.entry, folder.parent / recipe.filename),
                before[recipe.entry],
            )
            new_form = _running_form(folder.parent / recipe.filename, after)
            old_form = _running_form(folder.parent / original["filename"], original)
            facts["effect"] = "no effect" if new_form == old_form else "changed"
            facts["added_shared_bytes"] = (
                None if after["shared_bytes"] is None else after["shared_bytes"] - original["shared_bytes"]
            )
            facts["source_sha256"] = _sha256(originals[recipe.entry].entries[recipe.entry].text)
            kernels.append({"filename": recipe.filename, "entry": recipe.entry, **facts, **after, "original": original})
        receipt = {
            "status": "ok",
            "ptxas": {"version": version, "sha256": _sha256(Path(ptxas).read_bytes())},
            "kernels": kernels,
        }
        shutil.copytree(folder.parent, out, dirs_exist_ok=True)
        (out / "receipt.json").write_text(json.dumps(receipt, indent=1) + "\n", encoding="utf-8")
    return receipt
