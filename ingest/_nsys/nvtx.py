"""Tells the user's NVTX ranges from those of PyTorch's `emit_nvtx` and of NCCL, which are operators."""

import json
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warphouse._intervals.arrays import integers, nullable
from warphouse.schema._arrow import coded

# As `getNvtxStr` in PyTorch's torch/csrc/profiler/util.cpp writes it.
_EMITTED = (
    r"(?s)^(?P<name>.*?)(?:, seq = (?P<seq>\d{1,18}))?(?:, op_id = (?P<op_id>\d+))?"
    r"(?:, sizes = (?P<sizes>\[(?:\[(?:-?\d+(?:, -?\d+)*)?\](?:, )?)*\]))?(?:, input_op_ids = \[[^\]]*\])?$"
)
_ENGINE = "autograd::engine::evaluate_function"
_BACKWARD = rf"Backward\d*$|^torch::autograd::|^{_ENGINE}"
# `emit_nvtx` numbers the user's `record_function` ranges too. Those have no sequence number, and none of these names.
_FRAMEWORK = rf"::|{_BACKWARD}|^(triton_|Torch-Compiled Region|TorchDynamo |record_param_comms$|## )"
NCCL_CALL = r"^nccl[A-Z]\w*$"
NCCL_TRANSFER = r"^nccl(All|Reduce|Broadcast|Bcast|Gather|Scatter|Send|Recv)"
# NVTX_PAYLOAD_ENTRY_TYPE_*, from nvToolsExtPayload.h, as `struct` codes.
_NUMBERS = dict(enumerate("bBhHiIqQqQbBhHiIqQfd", 1)) | {22: "Q"}
_BLOB_HEADER = struct.Struct("<4Q")  # Domain, schema, the payload's size and its offset.

Schemas = Mapping[tuple[int, int], Sequence[Mapping[str, Any]]]


def classified(texts: pa.Array, threads: pa.Array, starts: pa.Array) -> dict[str, pa.Array]:
    """The columns of `ranges` that each range's text gives. Text comes and goes as a dictionary."""
    codes, texts = texts.indices, texts.dictionary
    parsed = pc.extract_regex(texts, _EMITTED)
    name, seq, op_id, sizes = (parsed.field(part) for part in ("name", "seq", "op_id", "sizes"))
    has_seq, has_op_id = pc.not_equal(seq, ""), pc.not_equal(op_id, "")
    is_framework = pc.and_(pc.not_equal(name, texts), pc.match_substring_regex(name, _FRAMEWORK))
    is_operator = pc.or_(is_framework, pc.and_(has_seq, has_op_id))
    is_numbered = pc.and_(is_operator, has_seq)
    has_sizes = pc.and_(is_operator, pc.not_equal(sizes, ""))
    distinct = {
        "kind": pc.if_else(is_operator, "operator", "range"),
        "name": pc.if_else(pc.or_(is_operator, has_op_id), name, texts),
        "arguments": pc.if_else(has_sizes, pc.binary_join_element_wise('{"dims":', sizes, "}", ""), None),
        "sequence_number": pc.if_else(is_numbered, seq, None).cast(pa.int64()),
        "is_backward": pc.if_else(is_numbered, pc.match_substring_regex(name, _BACKWARD), None),
    }
    columns = {
        column: coded(codes, values) if values.type == pa.string() else values.take(codes)
        for column, values in distinct.items()
    }
    return _with_engine_numbered(columns, threads, starts) if pc.any(is_numbered).as_py() else columns


def _with_engine_numbered(columns: dict[str, pa.Array], threads: pa.Array, starts: pa.Array) -> dict[str, pa.Array]:
    """The engine's range also holds the sums of gradients, but only the node that it runs first has the number."""
    order = np.lexsort((integers(starts), integers(threads)))
    following = np.empty_like(order)
    following[order] = np.append(order[1:], order[-1])
    node = nullable(following, integers(threads)[following] == integers(threads))
    runs_node = pc.fill_null(columns["is_backward"].take(node), False)
    takes = pc.and_(pc.starts_with(columns["name"].cast(pa.string()), _ENGINE), runs_node)
    numbered = ("sequence_number", "is_backward")
    return columns | {name: pc.if_else(takes, columns[name].take(node), columns[name]) for name in numbered}


def payload(text: bytes | None, blob: bytes | None, schemas: Schemas) -> str | None:
    """A range's payload as a JSON object, from its JSON text and from the numbers in its binary form."""
    fields: dict[str, Any] = {}
    with suppress(ValueError):
        given = json.loads(text or b"")
        fields = given if isinstance(given, dict) else {"payload": given}
    if blob and len(blob) >= _BLOB_HEADER.size:
        domain, schema, size, _ = _BLOB_HEADER.unpack_from(blob)
        fields |= _numbers(blob[_BLOB_HEADER.size :][:size], schemas.get((domain, schema), ()))
    return json.dumps(fields) if fields else None


def _numbers(content: bytes, entries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    fields = {}
    for entry in entries:
        # The export writes no offset of 0, so the place of an entry without one is certain only for the first.
        offset = entry.get("offset") or (None if entry.get("idx") else 0)
        if offset is not None and entry.get("type") in _NUMBERS and not entry.get("flags"):
            with suppress(struct.error):
                fields[entry["name"]] = struct.unpack_from(f"<{_NUMBERS[entry['type']]}", content, offset)[0]
    return fields
