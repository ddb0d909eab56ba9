"""The draw that weighs every candidate in double precision: the textbook kernel, and the safety net of
the vector one."""

from __future__ import annotations

from nommc.derive.conditional import Factor, Tilt
from nommc.derive.events import Event, emitted
from nommc.emit.counts import Loop, spans_of, update
from nommc.emit.fields import Fields
from nommc.emit.lanes import Lane
from nommc.emit.scope import Scope, variable_name
from nommc.emit.weights import Weigher
from nommc.network.expr import Var
from nommc.plan.planner import Pass
from nommc.plan.sharing import touched


def enumeration(fields: Fields, step: Pass, lane: Lane | None = None) -> dict[str, object]:
    plan, names = fields.plan, step.block.variables
    scope = Scope(fields, step.block.sequence, names, lane=lane)
    loops, widths, at = [], [], ""
    for name in names:
        counter, count = variable_name(fields, name), scope.count(name)
        if name in plan.gated:
            # An unemitted variable has the one value -1, and takes the first place.
            on = scope.operand(emitted(plan.network, name))
            loops.append(Loop(counter, f"{on} ? 0 : -1", f"({on} ? {count} : 0)"))
            count, counter = f"({count} ? {count} : 1)", f"({counter} < 0 ? 0 : {counter})"
        else:
            loops.append(Loop(counter, "0", count))
        at = f"({at}) * {count} + {counter}" if at else counter
        widths.append(count)
    results = []
    for index, (name, loop) in enumerate(zip(names, loops, strict=True)):
        value = "".join(
            ["chosen", *(f" / {width}" for width in widths[index + 1 :]), f" % {widths[index]}" * bool(index)]
        )
        value = f"({loop.start}) < 0 ? -1 : (int)({value})" if name in plan.gated else f"(int)({value})"
        results.append((loop.name, value, fields.state(name)))
    context = {"scope": scope, "loops": loops, "at": at, "count": " * ".join(widths), "results": results}
    context |= {"gaps": bool(plan.gated.intersection(names))}
    if step.conditional.sequential:
        return context | _sequential(scope, step)
    product, logs = Weigher(scope, step.sharing.access, "double").apart(step.conditional.terms)
    return context | {"product": product, "logs": logs, "spans": None}


def _sequential(scope: Scope, step: Pass) -> dict[str, object]:
    tables, conditional = scope.fields.plan.tables, step.conditional
    factors = [term for term in conditional.terms if isinstance(term, Factor)]
    counted = {
        name: events
        for name, events in touched(conditional, tables).items()
        if tables[name].kind in ("multinomial", "normal") and (len(events) > 1 or events[0].below)
    }
    events = list(dict.fromkeys(factor.event for factor in factors))
    spans = spans_of(scope, events)
    for event in events:
        span = spans[event.below]
        product, logs = Weigher(span.scope, step.sharing.access, "double").apart(
            f for f in factors if f.event == event
        )
        change = None
        if event.node in counted:
            change = update(span.scope, tables[event.node], event, step.sharing.access[event.node])
        span.steps.append({"comment": event.edge.text, "product": product, "logs": logs, "change": change})
    tilts = [term for term in conditional.terms if isinstance(term, Tilt)]
    product, logs = Weigher(scope, step.sharing.access, "double").apart(tilts)
    last = step.block.variables[-1]
    abreast = last not in scope.fields.plan.gated and all(
        _parts_rows(last, found) for found in counted.values()
    )
    return {"product": product, "logs": logs, "spans": list(spans.values()), "abreast": abreast}


def _parts_rows(variable: str, events: list[Event]) -> bool:
    """Whether candidates that differ in the variable never share a row, so all can be counted at once."""
    return any(
        all(event.row[axis] == Var(variable) for event in events) for axis in range(len(events[0].row))
    )
