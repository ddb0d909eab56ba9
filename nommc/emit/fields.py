"""The fields of the C struct that holds a chain, each with a description of what the driver puts there."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass

from nommc.derive.events import tally_of
from nommc.network.expr import Sequence, Var
from nommc.plan.layout import Layout, Table
from nommc.plan.planner import Plan

C_TYPES = {
    "uint8": "uint8_t",
    "uint16": "uint16_t",
    "int16": "int16_t",
    "int32": "int32_t",
    "uint32": "uint32_t",
    "int64": "int64_t",
    "uint64": "uint64_t",
    "float32": "float",
    "float64": "double",
    "function": "Exchange",
}

NORMAL_SUMS = ("counts", "sums", "squares")
"""The roles that hold all that a normal node knows of its values."""

ROLES = {
    # role: prefix, the table's layout that it follows, type (None: the table's count type), meaning
    "counts": ("n", "counts", None, "counts"),
    "totals": ("total", "totals", None, "row totals"),
    "prior": ("prior", "prior", "float32", "prior"),
    "prior_sums": ("priorsum", "prior_sums", "float32", "prior summed over outcomes"),
    "live": ("live", "counts", "float32", "count + prior in an owned row, else the row's draw"),
    "scale": ("scale", "totals", "float32", "what normalises a live row"),
    "owned": ("owned", "totals", "float32", "1 for a row that one document group has to itself"),
    "group_totals": ("grouptotal", "counts", "int32", "row totals in each word group"),
    "group_prior": ("groupprior", "counts", "float32", "prior summed over each word group"),
    "group_mass": ("groupmass", "counts", "float32", "drawn mass of each word group"),
    "group_scale": ("groupscale", "counts", "float32", "mass / (total + prior) in each word group"),
    "sums": ("sum", "counts", "float64", "sums of values"),
    "squares": ("squares", "counts", "float64", "sums of squares"),
    "centre": ("centre", "counts", "float32", "predictive's centre"),
    "rate": ("rate", "counts", "float32", "predictive's rate"),
    "power": ("power", "counts", "float32", "predictive's power"),
    "base": ("base", "counts", "float32", "predictive's log height"),
}


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    """Which of the driver's sources fills it, given `args`."""
    args: tuple[Hashable, ...]
    dtype: str | None
    """Of an array's items; None for one 64-bit integer."""
    shape: tuple[int, ...]
    """The fixed inner dimensions."""
    note: str

    @property
    def declaration(self) -> str:
        if self.dtype is None:
            return f"int64_t {self.name}"
        inner = "".join(f"[{width}]" for width in self.shape)
        return f"{C_TYPES[self.dtype]} " + (f"(*{self.name}){inner}" if inner else f"*{self.name}")


def local(name: str) -> str:
    """A script's name as a C name. Generated names have three letters or more and end in no underscore,
    so neither they nor C's own can be met."""
    return name if re.fullmatch(r"[A-Za-z][A-Za-z0-9]?", name) and name not in ("if", "do") else name + "_"


def role_layout(table: Table, role: str) -> Layout:
    layout: Layout = getattr(table, ROLES[role][1])
    return layout


def role_type(table: Table, role: str) -> str:
    return ROLES[role][2] or table.count_type


def outer_dims(layout: Layout) -> int:
    """How many dimensions share the first C index: those that the data size, or else the first."""
    return max(1, sum(dim.width is None for dim in layout))


def state_type(plan: Plan, variable: str) -> str:
    name = plan.network.variables[variable].range or ""
    small = not plan.network.ranges[name].from_data and plan.sizes[name] < 1 << 15
    return "int16" if small else "int32"


def column_type(plan: Plan, leaf: Var) -> str:
    """Of an observed variable."""
    name = plan.network.variables[leaf.name].range
    return "float64" if not name else "uint16" if name in plan.facts.narrow else "int32"


class Fields:
    """Fields are added as the code comes to need them."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.by_source: dict[tuple[str, tuple[Hashable, ...]], Field] = {}
        self._names: set[str] = set()

    def unique(self, name: str) -> str:
        name = re.sub(r"\W", "_", name)
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def get(
        self,
        name: str,
        kind: str,
        args: tuple[Hashable, ...],
        dtype: str | None,
        note: str,
        shape: tuple[int, ...] = (),
    ) -> str:
        if (kind, args) not in self.by_source:
            self.by_source[kind, args] = Field(self.unique(name), kind, args, dtype, shape, note)
        return "chain->" + self.by_source[kind, args].name

    def array(self, table: Table, role: str, sequence: Sequence | None = None) -> str:
        layout = role_layout(table, role)
        shape = tuple(dim.width or 0 for dim in layout[outer_dims(layout) :])
        prefix, _, _, meaning = ROLES[role]
        name = f"{prefix}_{table.prior_name if role.startswith('prior') else table.name}"
        dealt = sequence if role == "owned" or role.startswith("group") else None
        note = f"{table.name}: {meaning}"
        return self.get(name, "array", (table.name, role, dealt), role_type(table, role), note, shape)

    def length(self, table: Table, layout: Layout, name: str) -> str:
        """How many items the dimensions hold."""
        return self.get(f"{name}_{table.name}", "items", (table.name, layout), None, f"{table.name}: {name}")

    def state(self, variable: str) -> str:
        within = self.plan.network.variables[variable].within
        note = f"hidden: {variable}" + (f", as a place in the document's {within}" if within else "")
        return self.get(local(variable), "state", (variable,), state_type(self.plan, variable), note)

    def size(self, name: str) -> str:
        if not self.plan.network.ranges[name].from_data:
            return local(name)
        return self.get(local(name), "size", (name,), None, f"the size {name}")

    def members(self, name: str, part: str) -> str:
        dtype = {"offsets": "int64", "values": "int32", "weights": "float64"}[part]
        return self.get(f"{part}_{name}", "members", (name, part), dtype, f"{part} of the set {name}")

    def along(self, sequence: Sequence) -> list[str]:
        """The arrays so far that have an item for each position of the sequence."""
        variables = self.plan.network.variables
        states = [(name,) for name, variable in variables.items() if variable.sequence == sequence]
        return [
            "chain->" + field.name
            for field in self.by_source.values()
            if (field.kind == "state" and field.args in states)
            or (field.kind in ("column", "neighbour", "above") and field.args[0] == sequence)
        ]

    def tally(self, variable: str) -> Table:
        return self.plan.tables[tally_of(variable)]
