"""tritonparse's logs, raw or parsed: one JSON event per line."""

import ast
import re
import textwrap
from collections import defaultdict
from itertools import count
from typing import Any, NamedTuple

import msgspec

from warphouse._hashing import make_id
from warphouse.ingest import Input, Output, Reader, Span
from warphouse.ingest._json import LENIENT, encode
from warphouse.ingest._output import LAUNCHES
from warphouse.ingest._sass import FunctionWriter, read_listing
from warphouse.ingest._tables import lines_with_offsets

_EVENT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_START = re.compile(rb'(?m)^\s*\{.{0,4096}?"event_type" ?: ?"(?:compilation|launch|autotune|launch_diff|ir_analysis)"')
_PARSED = re.compile(rb'"(?:occurrence_id|source_mappings)" ?:')
_POINTER = re.compile(rb'"data_ptr": ?"([^"]*)"')
_DEVICE = re.compile(rb'"device": ?"(?:cuda|hip|xpu):(\d+)"')
_ARGUMENT_FIELDS = ("extracted_args", "extracted_inductor_args")
_TRIAL_FRAMES = {
    "autotuner.py": ("_bench", "benchmark"),
    "triton_heuristics.py": ("bench", "benchmark_all_configs", "autotune_to_one_config", "coordinate_descent_tuning"),
    "select_algorithm.py": ("benchmark", "benchmark_choice", "benchmark_choices"),
}
_EMPTY = msgspec.Raw(b"null")


class _Build(NamedTuple):
    document_id: int
    hash: str | None
    threads: int | None
    ctas: int
    shared_bytes: int | None


def _value(raw: msgspec.Raw | bytes) -> Any:
    return msgspec.json.decode(raw)


def _constants(metadata: dict[str, Any], source: str) -> list[tuple[str, str]] | None:
    """Triton logs constants by position. Their names are in the kernel's signature."""
    if not isinstance(constants := metadata.get("src_constants"), dict):
        return None
    try:
        tree = ast.parse(textwrap.dedent(source))
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        function = next((f for f in functions if f.name == metadata.get("name")), functions[0])
        names = [
            argument.arg for argument in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)
        ]
    except (SyntaxError, ValueError, IndexError):
        names = []

    def name(key: str) -> str:
        index = key.strip("(,)")
        return names[int(index)] if index.isdigit() and int(index) < len(names) else key

    return [(name(key), str(value)) for key, value in constants.items()]


class _Part:
    """Reads the events of one part. Stacks, options and arguments repeat, so each distinct one is decoded once."""

    def __init__(self, out: Output, start: int) -> None:
        self.out, self.functions = out, FunctionWriter(out, start)
        self.rows: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self.stacks: dict[int, bool] = {}
        self.builds: dict[int, _Build] = {}
        self.devices: dict[int, int | None] = {}

    def document(self, document_id: int, content: bytes) -> None:
        self.rows["_documents"].append({"document_id": document_id, "content": content.decode()})

    def stack(self, raw: bytes) -> tuple[int, bool]:
        if (stack_id := make_id(raw)) not in self.stacks:
            self.stacks[stack_id] = any(
                frame.get("name") in _TRIAL_FRAMES.get(re.split(r"[/\\]", frame.get("filename") or "")[-1], ())
                for frame in _value(raw) or ()
            )
            self.document(stack_id, raw)
        return stack_id, self.stacks[stack_id]

    def build(self, raw: bytes, name: str, offset: int) -> _Build:
        if (document_id := make_id(raw)) not in self.builds:
            options = _value(raw) or {}
            warp = options.get("warp_size") or (options.get("target") or {}).get("warp_size") or 32
            threads = int(options["num_warps"]) * int(warp) if options.get("num_warps") else None
            shared = None if options.get("shared") is None else int(options["shared"])
            digest = None if options.get("hash") is None else str(options["hash"])
            self.builds[document_id] = _Build(document_id, digest, threads, int(options.get("num_ctas") or 1), shared)
            self.document(document_id, raw)
            if digest:
                row = {"compilation_hash": digest, "position": offset, "has_event": False, "kernel_name": name}
                self.rows["_compilations"].append(row | {"metadata": raw.decode()})
        return self.builds[document_id]

    def arguments(self, event: dict[str, msgspec.Raw]) -> tuple[int, str]:
        text = b'{"extracted_args":%b,"extracted_inductor_args":%b}' % tuple(
            event.pop(f, _EMPTY) for f in _ARGUMENT_FIELDS
        )
        pieces = _POINTER.split(text)
        if (arguments_id := make_id(b"".join(pieces[::2]))) not in self.devices:
            index, device = count(1), _DEVICE.search(text)
            self.document(arguments_id, _POINTER.sub(lambda _: b'"data_ptr":%d' % next(index), text))
            self.devices[arguments_id] = int(device[1]) if device else None
        return arguments_id, b",".join(pieces[1::2]).decode()

    def launch(self, event: dict[str, msgspec.Raw], offset: int) -> None:
        name = msgspec.json.decode(event["name"], type=str)
        position = _value(event.pop("occurrence_id")) if "occurrence_id" in event else offset
        logged = _value(event.get("grid", _EMPTY))
        grid = [*logged, 1, 1] if isinstance(logged, list) and logged and all(type(n) is int for n in logged) else None
        build = self.build(bytes(event.pop("compilation_metadata", _EMPTY)), name, offset)
        stack_id, is_autotune = self.stack(bytes(event.pop("stack", _EMPTY)))
        arguments_id, pointers = self.arguments(event)
        row = {
            "position": int(position),
            "kernel_name": name,
            "process_id": msgspec.json.decode(event.get("pid", _EMPTY), type=int | None),
            "device": self.devices[arguments_id],
            "shared_bytes": build.shared_bytes,
            "compilation_hash": build.hash,
            "is_autotune": is_autotune,
        }
        if grid:  # Triton counts clusters where profilers count blocks.
            row |= {"grid_x": grid[0] * build.ctas, "grid_y": grid[1], "grid_z": grid[2]}
        if build.threads:
            row |= {"block_x": build.threads, "block_y": 1, "block_z": 1}
        added = {
            "record_id": self.out.record_id(int(position)),
            "stack_id": stack_id,
            "metadata_id": build.document_id,
            "arguments_id": arguments_id,
            "pointers": pointers,
            "fields": encode(event).decode(),
        }
        self.rows[LAUNCHES].append(row)
        self.rows["_triton_launches"].append(added)

    def compilation(self, event: dict[str, msgspec.Raw], offset: int) -> None:
        payload = _EVENT.decode(event["payload"])
        metadata, python = _value(payload["metadata"]), _value(payload.get("python_source", _EMPTY)) or {}
        files = msgspec.json.decode(payload.get("file_content", b"{}"), type=dict[str, str])
        name = str(metadata.get("name") or next(iter(files), "").partition(".")[0])
        digest, code = str(metadata["hash"]), str(python.get("code") or "")
        texts: list[tuple[str, Any, Any, str]] = [
            (file.rpartition(".")[2], file, 1, content) for file, content in files.items()
        ]
        texts += [("python", python.get("file_path"), python.get("start_line"), code)] if code else []
        arch, function_id = re.fullmatch(r"sm_?(\d+)[af]?", str(metadata.get("arch"))), None
        for kind, file, first_line, content in texts:
            row = {"compilation_hash": digest, "kind": kind, "name": file, "first_line": first_line, "content": content}
            self.rows["_artifacts"].append(row | {"artifact_id": make_id(content)})
            if kind == "sass" and (listed := next(read_listing(content, arch and f"sm_{arch[1]}"), None)):
                function_id = self.functions.add(listed[0])
        self.rows["_compilations"].append(
            {
                "compilation_hash": digest,
                "position": offset,
                "has_event": True,
                "kernel_name": name,
                "constants": _constants(metadata, code),
                "metadata": bytes(payload["metadata"]).decode(),
                "stack": bytes(event.get("stack", _EMPTY)).decode(),
                "function_id": function_id,
            }
        )

    def event(self, line: bytes, offset: int) -> None:
        try:
            event = _EVENT.decode(line)
        except msgspec.DecodeError:
            event = _EVENT.decode(line := encode(LENIENT.decode(line.decode())))
        kind = _value(event.pop("event_type"))
        if kind == "launch":
            self.launch(event, offset)
        elif kind == "compilation":
            self.compilation(event, offset)
        else:
            self.rows["triton_events"].append({"event_type": str(kind), "content": line.decode().strip()})


class TritonLog(Reader):
    format = "tritonparse"
    tool = "tritonparse"
    _is_parsed = False

    def recognises(self, head: bytes) -> bool:
        return b'"event_type"' in head and bool(_START.search(head)) and self._is_parsed == bool(_PARSED.search(head))

    def split(self, file: Input) -> list[Span]:
        return file.spans()

    def read(self, file: Input, part: Span, out: Output) -> None:
        reading = _Part(out, part.start)
        for offset, line in lines_with_offsets(file.read(part), part.start):
            if line.isspace():
                continue
            try:
                reading.event(line, offset)
            except KeyError as error:
                out.problem(f"the event has no field {error}; skipped", offset=offset)
            except (ValueError, TypeError, AttributeError) as error:
                cause = f"is not a whole event ({error})" if line.endswith(b"\n") else "is cut short, as by a crash"
                out.problem(f"the line {cause}; skipped", offset=offset)
        reading.functions.close()
        for table, rows in reading.rows.items():
            out._add_rows(table, rows)


class ParsedTritonLog(TritonLog):
    """Its events are regrouped by kernel, and numbered in their first order."""

    format = "tritonparse-parsed"
    _is_parsed = True


READERS = [TritonLog(), ParsedTritonLog()]
