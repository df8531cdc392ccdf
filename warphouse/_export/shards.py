"""Writes any query's result as numbered .npz files, each of bounded size."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warphouse._export import arrays
from warphouse._export.columns import Spread, refuse_numbers_as_text, spread_columns
from warphouse._export.npz import Arrays, write_npz
from warphouse._export.rounding import check_rounding
from warphouse._export.session import Session
from warphouse._sql.results import query_errors
from warphouse._store.backend import Backend
from warphouse.errors import UsageError, _unknown
from warphouse.ingest._bundle.folders import MANIFEST
from warphouse.schema._statements import identifier

_SHARD_CELLS = 1 << 22
_MOST_CELLS = 1 << 28
_DTYPES = ("float16", "float32", "float64", "int32", "int64")


class Layout(NamedTuple):
    axes: Sequence[str]
    groups: Sequence[str]
    keys: Sequence[str]
    fill: float | None  # None refuses NULL.
    dtype: str
    shard_size: int | None


def _check(layout: Layout, columns: list[str]) -> None:
    for name in (*layout.axes, *layout.groups, *layout.keys):
        if name not in columns:
            raise _unknown("column", name, columns)
    if sum(map(bool, (layout.axes, layout.groups, layout.keys))) > 1:
        raise UsageError("give only one of --key (a matrix), --axis (a pivot) and --group (ragged groups)")
    if layout.dtype not in _DTYPES:
        raise _unknown("dtype", layout.dtype, _DTYPES)
    if layout.dtype.startswith("int") and not float(layout.fill or 0).is_integer():
        raise UsageError(f"{layout.dtype} cannot hold {layout.fill}. Give --fill a whole number, or `error`")
    if layout.shard_size is not None and layout.shard_size < 1:
        raise UsageError("--shard-size must be at least 1")


def _vocabulary(session: Session, name: str, earlier: Sequence[Any]) -> list[Any]:
    """Sorted. An earlier export's entries keep their indices, and new ones follow them."""
    column = identifier(name)
    found = session.table(f"SELECT DISTINCT {column} FROM result WHERE {column} IS NOT NULL ORDER BY 1")[0]
    if not (arrays.is_text(found.type) or pa.types.is_integer(found.type) or pa.types.is_floating(found.type)):
        raise UsageError(f"the axis {name} is {found.type}. Cast it to text or a number")
    return list(dict.fromkeys([*earlier, *found.to_pylist()]))


def _key(rows: pa.Table, name: str) -> Any:
    if rows[name].null_count:
        raise UsageError(f"the column {name} is NULL in some rows. Filter them out, or use coalesce")
    if pa.types.is_uint64(rows[name].type):  # Python's integers would be signed in one shard and not in the next.
        return rows[name].to_numpy()
    values = rows[name].to_pylist()
    return arrays.labels(
        values
        if pa.types.is_integer(rows[name].type) or pa.types.is_floating(rows[name].type)
        else list(map(str, values))
    )


def _place(session: Session, layout: Layout, vocabularies: arrays.Vocabularies) -> tuple[int, int]:
    """Sorts the rows along the first dimension. Returns its length, and the product of the others but the last."""
    if layout.axes:
        first, *others = layout.axes
        if session.rows(f"SELECT 1 FROM result WHERE {identifier(first)} IS NULL LIMIT 1"):
            raise UsageError(f"the axis {first} is NULL in some rows. Filter them out, or use coalesce")
        session.connection.register(
            "axis", pa.table({"#value": vocabularies[first], "#place": range(len(vocabularies[first]))})
        )
        session.run(
            f'CREATE TEMP TABLE placed AS FROM result JOIN axis ON "#value" = {identifier(first)} ORDER BY "#place"'
        )
        return len(vocabularies[first]), math.prod(len(vocabularies[name]) for name in others)
    if layout.groups:
        order = ", ".join(map(identifier, layout.groups))
        session.run(
            f'CREATE TEMP TABLE placed AS SELECT *, dense_rank() OVER (ORDER BY {order}) - 1 AS "#place" FROM result ORDER BY "#place", "#row"'
        )
        sizes = session.rows(
            'SELECT count(*) AS n, max(size) AS most FROM (SELECT count(*) AS size FROM placed GROUP BY "#place")'
        )[0]
        return sizes["n"], sizes["most"] or 0
    session.run('CREATE TEMP VIEW placed AS SELECT *, "#row" AS "#place" FROM result')
    return session.rows("SELECT count(*) AS n FROM result")[0]["n"], 1


def _shards(
    session: Session, layout: Layout, columns: list[str], vocabularies: arrays.Vocabularies
) -> Iterator[Arrays]:
    (count, width), fill = _place(session, layout, vocabularies), layout.fill or 0
    if width * len(columns) > _MOST_CELLS:
        raise UsageError(
            f"each entry of the first dimension would have {width * len(columns):,} cells. Put the longest axis first"
        )
    size = layout.shard_size or max(_SHARD_CELLS // max(width * len(columns), 1), 1)
    for start in range(0, max(count, 1), size):
        rows = session.table(f'FROM placed WHERE "#place" >= {start} AND "#place" < {start + size}')
        cells, named = arrays.matrix(rows, columns, vocabularies, fill, layout.dtype), {}
        if layout.fill is None and not cells.mask.all():
            raise UsageError(
                f"the column {columns[cells.mask.all(axis=0).argmin()]} has NULL. Use coalesce, or give --fill a number"
            )
        if layout.axes:
            axes = {name: vocabularies[name] for name in layout.axes}
            axes[layout.axes[0]] = axes[layout.axes[0]][start : start + size]
            cells = arrays.pivot(rows, axes, cells, fill)
            if layout.fill is None and not cells.mask.all():
                raise UsageError("some cells of the pivot have no row. Give --fill a number")
            named = {f"axis_{name}": arrays.labels(values) for name, values in axes.items()}
        elif layout.groups:
            groups = rows["#place"].to_numpy() - start
            cells, lengths = arrays.ragged(groups, min(size, count - start), cells, width, fill)
            named = {"lengths": lengths, "row_mask": (np.arange(width) < lengths[:, None]).astype(np.uint8)}
            rows = rows.take(np.cumsum(lengths) - lengths)
        named |= {f"key_{name}": _key(rows, name) for name in (*layout.groups, *layout.keys)}
        yield {"values": cells.values, "mask": cells.mask, "columns": arrays.labels(columns), **named}


def _earlier_coding(folder: Path | None) -> tuple[dict[str, list[Any]], Spread]:
    """An earlier export's vocabularies, and the columns of its lists and maps."""
    if folder is None:
        return {}, Spread({}, {}, [])
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        spread = Spread(
            manifest.get("list_lengths", {}), manifest.get("map_keys", {}), manifest.get("numeric_entries", [])
        )
        return manifest["vocabularies"], spread
    except (OSError, ValueError, KeyError) as error:
        raise UsageError(
            f"--vocabularies needs the folder of an earlier `warphouse arrays`, not {folder}: {error}"
        ) from error


def export_arrays(
    backend: Backend, sql: str, parameters: Mapping[str, Any], out: Path, layout: Layout, earlier: Path | None
) -> list[Path]:
    known, known_spread = _earlier_coding(earlier)
    with Session(backend) as session:
        session.run("SET memory_limit = '1GB'")  # Beyond it, the result waits on disk.
        with query_errors():
            statements = [statement.query for statement in session.connection.extract_statements(sql)]
        if not statements:
            raise UsageError("the SQL has no statement")
        for statement in statements[:-1]:
            session.run(statement)
        numbered = f'SELECT row_number() OVER () - 1 AS "#row", * FROM ({statements[-1].strip().removesuffix(";")}\n)'
        session.run(f"CREATE TEMP TABLE selected AS {numbered}", **parameters)
        selected = session.table('SELECT * EXCLUDE ("#row") FROM selected LIMIT 0').schema
        _check(layout, selected.names)
        placing = (*layout.axes, *layout.groups, *layout.keys)
        spread = spread_columns(session, selected, placing, known_spread)
        schema = session.table("FROM result LIMIT 0").schema
        columns = [name for name in schema.names if name not in ("#row", *placing)]
        worded = [name for name in columns if arrays.is_text(schema.field(name).type)]
        refuse_numbers_as_text(session, [name for name in worded if name not in known])
        vocabularies = {name: _vocabulary(session, name, known.get(name, ())) for name in (*layout.axes, *worded)}
        check_rounding(session, schema, columns, vocabularies, layout.dtype)
        paths: list[Path] = []
        for number, shard in enumerate(_shards(session, layout, columns, vocabularies)):
            if not paths:  # A folder without a manifest is an export that did not finish.
                (out / MANIFEST).unlink(missing_ok=True)
            paths.append(out / f"shard-{number:05}.npz")
            write_npz(paths[-1], shard)
        for stale in set(out.glob("shard-[0-9]*.npz")) - set(paths):
            stale.unlink()
        described = layout._asdict() | {"fill": str(layout.fill), "columns": columns, "vocabularies": vocabularies}
        session.write_manifest(
            out, sql=sql, parameters=parameters, **described, **spread._asdict(), shards=[path.name for path in paths]
        )
    return paths
