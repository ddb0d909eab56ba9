"""A model's derivation and its plan, in words."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Set

from nommc.derive.notation import LATEX, TEXT, conditional_lines, q_product
from nommc.network.expr import Selector, Sequence
from nommc.network.show import show
from nommc.plan.layout import Table
from nommc.plan.messages import Message, Tree
from nommc.plan.planner import Pass, Plan

ACCESS = {
    "owned": "collapsed; each row belongs to one group",
    "split": "collapsed within each word group, given a drawn mass for each group",
    "shared": "collapsed where one document group has a row to itself, and drawn elsewhere",
}


def explain(
    plan: Plan,
    latex: bool = False,
    symbolic: Set[str] = frozenset(),
    groups: Mapping[Sequence, int] | None = None,
) -> str:
    """`symbolic` sizes have no value: the plan was made with stand-ins, and no figure may show them."""
    network, style = plan.network, LATEX if latex else TEXT
    blocks = [
        [q_product(network, style)],
        *(conditional_lines(network, s.conditional, style) for s in plan.passes),
    ]
    selectors = dict.fromkeys(i for edge in network.edges for i in edge.row if isinstance(i, Selector))
    notes = [f"{selector.name} = {show(selector.body, network)}" for selector in selectors]
    notes.append("Counts n leave out the events of the position that is drawn.")
    if any(step.conditional.sequential for step in plan.passes):
        notes.append("In a product over positions, each event is counted before the next is scored.")
    sizes = [
        f"{name} = {plan.sizes[name]}"
        for name, r in network.ranges.items()
        if not r.from_data and name not in symbolic
    ]
    steps = [list(_describe(plan, step, symbolic)) for step in plan.passes]
    if groups:
        steps.append(["groups", *(f"on ({', '.join(on)}): {count}" for on, count in groups.items())])
    title = "Plan" + (f" for {', '.join(sizes)}" if sizes else "")
    if latex:
        formulas = ["\\begin{align*}\n" + " \\\\\n".join(lines) + "\n\\end{align*}" for lines in blocks]
        items = [f"\\item {_escape(head)}: {_escape('; '.join(rest))}." for head, *rest in steps]
        lists = [_escape(title) + ":", "\\begin{itemize}", *items, "\\end{itemize}"]
        return "\n".join(
            [
                f"\\paragraph{{{_escape(network.name)}}}",
                *formulas,
                "\n\n".join(map(_escape, notes)),
                "",
                *lists,
            ]
        )
    lines = [
        f"{network.name}: {' '.join(network.description.split())}".rstrip(": "),
        "",
        "Q-product",
        "  " + blocks[0][0],
    ]
    lines += ["", "Full conditionals", *("  " + line for block in blocks[1:] for line in block)]
    lines += [*("  " + note for note in notes), "", title]
    for head, *rest in steps:
        lines += ["  " + head, *("    " + line for line in rest)]
    return "\n".join(lines)


def _escape(text: str) -> str:
    special = {"\\": "\\textbackslash{}", "^": "\\^{}", "~": "\\~{}", "<": "$<$", ">": "$>$", "|": "$|$"}
    return re.sub(r"[\\^~<>|#$%&_{}]", lambda found: special.get(found[0], "\\" + found[0]), text)


def _describe(plan: Plan, step: Pass, symbolic: Set[str]) -> Iterator[str]:
    block = step.block
    yield f"{', '.join(block.variables)} at each ({', '.join(block.sequence)})"
    if step.was_split:
        yield "block: drawn apart from its neighbours, since no message makes drawing them all at once cheap"
    if step.enumerated:
        yield f"vector draw and messages: no, since {step.enumerated}"
    for tree in step.trees:
        case = f"case {_box(plan, tree)}: " if len(step.trees) > 1 else "draw: "
        first = f"{tree.root} by vectors" if tree.root else "one weight"
        if step.sparse and step.sparse.tree is tree:
            first = f"{tree.root} from a list of {step.sparse.factor.event.node}'s counts that are not zero"
        parts = [first, *_messages(tree.messages)]
        yield case + ", then ".join(parts)
    if step.sharing.serial:
        yield f"cells: no, since {step.sharing.serial}"
    else:
        key = plan.keys[block.sequence]
        by = f"documents and {show(key, plan.network)}" if key else "documents"
        yield f"cells: by {by}, {'in lockstep and ' if step.trees else ''}on threads"
        yield from (f"{name}: {ACCESS[how]}" for name, how in step.sharing.access.items())
    yield from (
        f"{t.name}: {_packed(plan, t)}"
        for t in map(plan.tables.__getitem__, step.sharing.access)
        if _packed(plan, t)
    )
    order = " + ".join(dict.fromkeys(term for tree in step.trees for term in _orders(plan, step, tree)))
    order = order or " ".join(_size(plan, name) for name in block.variables)
    unit = "a token" if not step.conditional.sequential else "an event"
    yield f"cost {unit}: O({order})" + ("" if symbolic or step.sparse else f", about {step.cost} operations")


def _packed(plan: Plan, table: Table) -> str | None:
    for dim in table.counts:
        if dim.packing:
            names = ", ".join(show(table.indices(axis)[0], plan.network) for axis in dim.axes)
            return f"holds only the ({names}) that the data can reach"
    return None


def _size(plan: Plan, name: str) -> str:
    variable = plan.network.variables[name]
    return f"|{variable.within}|" if variable.within else variable.range or ""


def _box(plan: Plan, tree: Tree) -> str:
    parts = []
    for name, values in tree.case.box.items():
        size = plan.sizes.get(plan.network.variables[name].range or "")
        if values and values != range(size or 0):
            shown = f"= {values.start}" if len(values) == 1 else f">= {values.start}"
            shown = (
                f"in {values.start}..{values.stop - 1}" if len(values) > 1 and values.stop != size else shown
            )
            parts.append(f"{name} {'unemitted' if values.start < 0 else shown}")
    return ", ".join(parts) or "all emitted"


def _messages(messages: tuple[Message, ...]) -> Iterator[str]:
    for message in messages:
        how = "a message kept through the document" if message.cached or message.bounded else "a message"
        given = f" given {message.onto}" if message.onto else ""
        yield f"{' and '.join(message.variables)}{given} from {how}"
        yield from _messages(message.children)


def _orders(plan: Plan, step: Pass, tree: Tree) -> Iterator[str]:
    def walk(messages: tuple[Message, ...]) -> Iterator[str]:
        for message in messages:
            first, *rest = (_size(plan, name) for name in (*message.variables, *filter(None, [message.onto])))
            if message.cached or message.bounded:
                yield first
            if not message.bounded:
                yield " ".join([*rest, f"sqrt({first})"] if message.cached else [first, *rest])
            yield from walk(message.children)

    if step.sparse and step.sparse.tree is tree and step.sparse.kept:
        yield "the list's length"
    else:
        yield _size(plan, tree.root) if tree.root else "1"
    yield from walk(tree.messages)
