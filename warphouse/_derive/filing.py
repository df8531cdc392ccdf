"""Turns the rows that a derivation gives into the contents of files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from warphouse._derive.steps import Result
from warphouse._derive.units import Unit
from warphouse.ingest._arrays import flat
from warphouse.schema._arrow import arrow_schema, coded, concatenate

UNIT_COLUMN = "_unit"
# Each thread holds a file's rows while it writes them.
_FILE_ROWS = 1 << 18
_FILE_BYTES = 24 << 20


def in_files(results: Iterable[Result]) -> Iterator[Result]:
    """The same rows, a file's worth of one table at a time."""
    held: defaultdict[str, list[pa.Table]] = defaultdict(list)
    rows: defaultdict[str, int] = defaultdict(int)
    sizes: defaultdict[str, int] = defaultdict(int)
    for table, piece in results:
        if not piece.num_rows:
            continue
        held[table].append(piece)
        rows[table] += piece.num_rows
        sizes[table] += piece.nbytes
        if rows[table] >= _FILE_ROWS or sizes[table] >= _FILE_BYTES:
            rows[table] = sizes[table] = 0
            yield table, _joined(table, held.pop(table))
    for table, pieces in held.items():
        yield table, _joined(table, pieces)


def _joined(table: str, pieces: Sequence[pa.Table]) -> pa.Table:
    declared = arrow_schema(table)
    return concatenate(pieces, pa.schema(map(declared.field, pieces[0].column_names)))


def with_units(rows: pa.Table, batch: Sequence[Unit], key: str) -> pa.Table:
    """Each row gets the run and the id of the unit that its column `key` names."""
    keys = pa.array([getattr(unit, key) for unit in batch], rows[key].type)
    places = flat(pc.index_in(rows[key], keys))
    others = {name: rows[name] for name in rows.column_names if name != "run"}
    units = pa.array([unit.id for unit in batch], pa.int64()).take(places)
    return pa.table({"run": coded(places, [unit.run for unit in batch]), **others, UNIT_COLUMN: units})
