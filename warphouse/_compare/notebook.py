"""A comparison as a notebook shows it."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from warphouse._compare.cells import (
    COST_COLUMNS,
    KERNEL_COLUMNS,
    MEMORY_COLUMNS,
    cost_cells,
    kernel_cells,
    largest_changes,
    memory_cells,
)
from warphouse._wording.readable import heading, readable
from warphouse._wording.short_names import distinct_labels

if TYPE_CHECKING:
    from warphouse._compare.results import Comparison

# Without these classes, Jupyter takes the text between two dollar signs for mathematics.
_PLAIN_TEXT = "tex2jax_ignore mathjax_ignore"


def _column(name: str, values: Sequence[Any]) -> list[str]:
    if name != "kernel_name":
        return [readable(name, value) for value in values]
    labels = distinct_labels(values)
    return [labels[value] for value in values]


def _table(names: Sequence[str], rows: list[list[Any]]) -> str:
    columns = [_column(name, [row[place] for row in rows]) for place, name in enumerate(names)]
    lines = ["".join(f"<th>{escape(heading(name))}</th>" for name in names)]
    lines += ["".join(f"<td>{escape(text)}</td>" for text in texts) for texts in zip(*columns, strict=True)]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def comparison_html(comparison: Comparison) -> str:
    """The summary, the gate's failures, and the rows that the command prints."""
    parts = [f"<p>{escape(sentence)}</p>" for sentence in comparison.summary]
    for failure in comparison.failures:
        outcome = "The gate is undecided" if failure.rule == "undecided" else "The gate failed"
        parts.append(f"<p><strong>{outcome}:</strong> {escape(failure.message)}</p>")
    rows = comparison.rows.to_dicts()
    shown = largest_changes(rows)
    if shown and "kernel_name" in comparison.rows.columns:
        parts.append(_table(KERNEL_COLUMNS, [kernel_cells(row) for row in shown]))
        if any(row["base_steps"] for row in shown):
            parts.append("<p>Times are per step, but totals for kernels that run only outside the steps.</p>")
    elif shown and "delta_bytes" in comparison.rows.columns:
        parts.append(_table(MEMORY_COLUMNS, [memory_cells(row) for row in shown]))
    elif shown:
        parts.append(_table(COST_COLUMNS, [cost_cells(row) for row in shown]))
    if len(shown) < len(rows):
        parts.append(f"<p>Only the largest clear changes are shown: {len(shown)} of {len(rows):,} rows.</p>")
    parts.append(
        "<p>See <code>.rows</code>, <code>.kernels</code>, <code>.costs</code>, <code>.memory</code> and <code>.setups</code>.</p>"
    )
    return f'<div class="{_PLAIN_TEXT}">{"".join(parts)}</div>'
