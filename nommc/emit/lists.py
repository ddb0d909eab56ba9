"""Keeping a table whose rows become lists for a pass."""

from __future__ import annotations

from dataclasses import replace

from nommc.emit.counts import Update
from nommc.emit.fields import Fields, local
from nommc.emit.lanes import Lane
from nommc.plan.planner import Pass


def listed_rows(fields: Fields, step: Pass, lane: Lane) -> dict[str, object]:
    assert step.sparse
    row = lane.listed()
    return {
        "table": row.table,
        "split": step.sharing.access[row.table.name] == "split",
        "still": fields.plan.facts.frozen,
        "counts": fields.array(row.table, "counts"),
        "rows": fields.length(row.table, row.table.counts[:-1], "rows"),
        "width": row.table.counts[-1].width,
        "limit": step.sparse.limit,
        "row": f"lane->{row.name}",
        "state": fields.state(step.sparse.tree.root or ""),
    }


def listed_update(step: Pass, lane: Lane, plain: Update) -> Update:
    """The update with its first statement, which changes the count, done through the list."""
    assert step.sparse
    value = local(step.sparse.tree.root or "")
    counted = [
        f"if (by < 0) leave_row(&lane->listing, lane->{lane.listed().name}, {value});",
        "if (by > 0) *lane->listing.cell += lane->listing.unit;",
    ]
    return replace(plain, statements=counted + plain.statements[1:])
