"""What the left-to-right kernel needs beyond its passes.

A document grows one position at a time. The Gibbs passes run unchanged on what has arrived: they get windows
in place of cells, and the arrays that link a position to later ones are cut off at the front.
"""

from __future__ import annotations

from typing import Any

from nommc.emit.fields import C_TYPES, Fields
from nommc.network.expr import Sequence

CONTROLS: dict[str, tuple[str | None, str]] = {
    "readings": (None, "how often each document is read from its start"),
    "particles": (None, "predictions of each position in one reading"),
    "resample": (None, "earlier positions that are drawn again before each prediction"),
    "queue": ("int64", "the documents to read, longest first"),
    "queued": (None, "how many"),
    "taken": ("int64", "how many of them the threads have taken"),
    "document_keys": ("uint64", "what seeds each document's stream"),
    "step_starts": ("int64", "where each document's steps start"),
    "step_levels": ("int16", "the level of the position that each step adds"),
    "step_sums": ("float64", "each step's probabilities, summed and divided by exp(scale)"),
    "step_scales": ("float64", "each step's scale"),
}
LOGITS: dict[str, tuple[str | None, str]] = {
    "each": (None, "rows a document"),
    "outcomes": (None, "outcomes a row"),
    "rows": ("int64", "each document's rows"),
    "pattern": ("int32", "which mean each row has"),
    "means": ("float32", "mean logits"),
    "kappa": ("float64", "the logits' precision"),
    "precision": ("float32", "their precision matrix, or null"),
    "allowed": ("uint8", "the outcomes that each row may have, or null"),
    "logits": ("float32", "logits"),
    "count_cells": ("int64", "where each row and outcome is among the counts, or -1"),
    "prior_cells": ("int64", "and among the probabilities"),
    "scratch": ("float32", "room for each thread"),
    "slot_keys": ("uint64", "room for the slots' streams"),
    "slot_pattern": ("int32", "room for the slots' means"),
    "slot_allowed": ("uint8", "room for the slots' allowed outcomes"),
}
"""For each logistic-normal node. Its logits are part of a document's state."""


def reading(fields: Fields, passes: list[dict[str, Any]]) -> dict[str, object]:
    """The levels with their passes, and the nodes that have logits."""
    for name, about in CONTROLS.items():
        fields.get(name, "control", (name,), *about)
    steps = list(zip(fields.plan.passes, passes, strict=True))
    sequences = [step.block.sequence for step, _ in steps if step.arrival]
    levels = [
        {
            "name": ", ".join(step.block.sequence),
            "arrival": context,
            "starts": context["cells"],
            "passes": [c for s, c in steps if s.block.sequence == step.block.sequence and not s.arrival],
            "links": _links(fields, sequences, step.block.sequence),
        }
        for step, context in steps
        if step.arrival
    ]
    network = fields.plan.network
    return {
        "levels": levels,
        "explicit": [_logits(fields, name) for name in network.nodes if network.is_explicit(name)],
    }


def _logits(fields: Fields, node: str) -> dict[str, str]:
    table = fields.plan.tables[node]
    parts = {
        part: fields.get(f"{part}_{node}", "control", (f"{part} of {node}",), dtype, f"{node}: {note}")
        for part, (dtype, note) in LOGITS.items()
    }
    parts |= {role: fields.array(table, role) for role in ("counts", "prior")}
    return parts | {
        "name": node,
        "function": fields.unique(f"logits_of_{node}"),
        "count_type": C_TYPES[table.count_type],
    }


def _links(fields: Fields, levels: list[Sequence], level: Sequence) -> list[str]:
    """Statements that make a position that has just arrived the last one of its document."""

    def field(kind: str, *args: Any) -> str:
        return "chain->" + fields.by_source[kind, args].name

    lines = []
    for kind, args in list[Any](fields.by_source):
        if kind == "neighbour" and args[0] == level and args[1] < 0:
            ahead, lag = field(kind, *args), -args[1]
            back = fields.get(f"back{lag}", kind, (level, lag), "int32", f"the position {lag} back, or -1")
            lines += [f"{ahead}[pos] = -1;", f"if ({back}[pos] >= 0) {ahead}[{back}[pos]] = (int32_t)pos;"]
        if kind != "below" or args[2] != "end" or args[0] == levels[-1]:
            continue
        upper, lower, _ = args
        end = f"{field(kind, *args)}[reader->next[{levels.index(upper)}] - 1]"
        if upper == level:
            lines.append(f"{end} = {field(kind, upper, lower, 'first')}[pos];")
        elif lower == level:
            lines.append(f"{end} = pos + 1;")
        elif level == levels[-1] and len(lower) > len(level):
            lines.append(f"{end} = {field(kind, level, lower, 'end')}[pos];")
    return lines
