"""What a lane, one cell in progress, keeps at hand so that the inner loop need not work it out again."""

from __future__ import annotations

from dataclasses import dataclass

from nommc.derive.events import Event
from nommc.emit.fields import C_TYPES, ROLES, Fields, outer_dims, role_layout, role_type
from nommc.plan.layout import Table, is_observed
from nommc.plan.planner import Pass
from nommc.plan.sharing import touched


@dataclass(frozen=True)
class Row:
    """A pointer to the part of an array that a position's observed values pick, or a copy of the part
    that belongs to the cell's word group."""

    name: str
    table: Table
    role: str
    event: Event

    @property
    def copied(self) -> bool:
        return self.role.startswith("group")

    @property
    def declaration(self) -> str:
        layout, ctype = role_layout(self.table, self.role), C_TYPES[role_type(self.table, self.role)]
        first, *rest = (f"[{dim.width}]" for dim in layout[outer_dims(layout) :])
        if self.copied:
            return f"{ctype} {self.name}{first}{''.join(rest)} ALIGNED"
        return f"{ctype} (*{self.name}){''.join(rest)}" if rest else f"{ctype} *{self.name}"


class Lane:
    """Rows are added as the code comes to need them."""

    def __init__(self, fields: Fields, step: Pass) -> None:
        self.fields, self.step = fields, step
        self.events = touched(step.conditional, fields.plan.tables)
        self.rows: dict[tuple[str, str], Row] = {}

    def row(self, table: Table, role: str) -> Row | None:
        if (table.name, role) not in self.rows and self.step.trees and self._is_fixed(table, role):
            stem = table.prior_name if role.startswith("prior") else table.name
            name = self.fields.unique(f"{ROLES[role][0]}_{stem}_row")
            self.rows[table.name, role] = Row(name, table, role, self.events[table.name][0])
        return self.rows.get((table.name, role))

    def listed(self) -> Row:
        """The row that a sparse draw may find as a list."""
        assert self.step.sparse
        row = self.row(self.fields.plan.tables[self.step.sparse.factor.event.node], "counts")
        assert row
        return row

    def _is_fixed(self, table: Table, role: str) -> bool:
        """Whether all the block's events on the table fall in one such part, whatever the candidate."""
        layout, events = role_layout(table, role), self.events.get(table.name)
        outer = layout[: outer_dims(layout)]
        if not events or len(outer) == len(layout) or any(dim.width for dim in outer):
            return False
        if role.startswith("group"):
            return len(outer) == 1
        indices = {tuple(event.axes[axis] for dim in outer for axis in dim.axes) for event in events}
        known = all(is_observed(self.fields.plan.network, index) for each in indices for index in each)
        return known and len(indices) == 1 and not any(event.ahead for event in events)
