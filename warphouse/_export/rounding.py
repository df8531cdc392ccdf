"""Keeps integers that differ from becoming one floating-point number unnoticed."""

import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warphouse._export.arrays import Vocabularies
from warphouse._export.session import Session
from warphouse._sql import results
from warphouse.errors import UsageError
from warphouse.schema._statements import identifier

_ID_NAME = re.compile(r"(^|_)id\b", re.IGNORECASE)
# Larger integers that nearly agree are ids or readings of a clock, whose meaning is in their last digits.
_LARGEST_AMOUNT = 1 << 32


def check_rounding(
    session: Session, schema: pa.Schema, columns: Sequence[str], vocabularies: Vocabularies, dtype: str
) -> None:
    """An id or an index must stay exact. An amount may be rounded, with a warning if two then become equal."""
    if np.dtype(dtype).kind != "f":
        return
    exact_up_to = 2 ** (np.finfo(dtype).nmant + 1)
    for name in columns:
        if len(vocabularies.get(name, ())) - 1 > exact_up_to:
            raise UsageError(f"the column {name} has more words than {dtype} can number. Choose --dtype float64")
        if pa.types.is_integer(schema.field(name).type):
            _check_integers(name, _large_integers(session, name, exact_up_to), dtype)


def _large_integers(session: Session, name: str, least: int) -> Iterator[NDArray[Any]]:
    """Distinct and sorted. Each piece begins with the last of the piece before it."""
    column = identifier(name)
    sql = f"SELECT DISTINCT {column} FROM result WHERE abs({column}::HUGEINT) >= {least} ORDER BY 1"
    last: list[NDArray[Any]] = []
    for batch in results.batches(results.execute(session.connection, sql)):
        integers = np.concatenate([*last, batch[0].to_numpy()])
        last = [integers[-1:]]
        yield integers


def _check_integers(name: str, pieces: Iterator[NDArray[Any]], dtype: str) -> None:
    remedy = f"Keep it exact with --key {name} or with --dtype int64, or leave it out"
    collapse = None
    for integers in pieces:
        with np.errstate(over="ignore"):
            rounded = integers.astype(np.float64).astype(dtype)
        if _ID_NAME.search(name):
            for integer, number in zip(integers.tolist(), rounded.tolist(), strict=True):
                if integer != number:
                    raise UsageError(f"the column {name} holds ids, and {dtype} would change {integer}. {remedy}")
        merged = np.flatnonzero((rounded[1:] == rounded[:-1]) & np.isfinite(rounded[1:]))
        if not merged.size:
            continue
        largest = merged[np.abs(rounded[merged]).argmax()]
        one, other = integers[largest : largest + 2].tolist()
        collapse = f"the column {name} has {one} and {other}, which are one number in {dtype}"
        if abs(one) > _LARGEST_AMOUNT:
            raise UsageError(f"{collapse}. {remedy}. To allow rounding, cast it with ::DOUBLE")
    if collapse:
        warnings.warn(f"{collapse}. --dtype float64 keeps them apart", stacklevel=5)
