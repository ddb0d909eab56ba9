"""`fit.c` and `fit.h`: all that the Python driver does for a model whose priors are fixed Dirichlets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from nommc.emit.fields import local
from nommc.emit.filling import Filler
from nommc.emit.kernel import Kernel, render, shipped_files
from nommc.emit.shapes import Shaper
from nommc.emit.steps import (
    EACH_DOCUMENT,
    Grid,
    Nest,
    Step,
    along,
    each_member,
    everywhere,
    leaf_extent,
    literal,
    member_count,
    pack_name,
    packed_dims,
    table_name,
    table_number,
)
from nommc.emit.walks import Walk, sequence_name
from nommc.network.bounds import Box, Effort, TooIntricateError
from nommc.network.cases import Cases, range_of, rules
from nommc.network.expr import DOCUMENTS, Expr, Sequence, Size, Var, leaves
from nommc.network.model import DOCUMENT_RANGE, Edge, Network
from nommc.plan.planner import Plan
from nommc.plan.ties import Ties, shared_tables, split_tables
from nommc.syntax import limits
from nommc.syntax.messages import message


def counted_ranges(network: Network) -> list[str]:
    """The sizes that a corpus gives."""
    counted = (name for name, r in network.ranges.items() if r.from_data and not r.per)
    return list(dict.fromkeys([DOCUMENT_RANGE, *counted]))


def fit_files(plan: Plan, kernel: Kernel, stem: str, known: Mapping[str, int]) -> dict[str, str]:
    """`known` are the sizes that are settled without data."""
    network, filler = plan.network, Filler(plan, kernel.fields)
    uneven = [name for name, declared in network.ranges.items() if declared.per and name not in known]
    tables = [
        {
            "name": table_name(table),
            "number": table_number(table),
            "lines": dict.fromkeys(edge.text for edge in table.edges),
            "packs": [{"name": pack_name(table, dim)} for dim in packed_dims(table)],
            "steps": list(Shaper(plan, table, uneven).steps()),
        }
        for table in plan.tables.values()
    ]
    sequences = [
        {"name": along(s).removeprefix("fit->"), "sequence": s, "steps": list(_dealing(plan, s))}
        for s in network.sequences
    ]
    context = {
        "network": network,
        "stem": stem,
        "counted": map(local, counted_ranges(network)),
        "uneven": [{"name": f"outcomes_{name}"} for name in uneven],
        "tables": tables,
        "sequences": sequences,
        "hidden": {local(v.name): f"{along(v.sequence)}->length" for v in network.hidden},
        "outputs": [literal(edge.output) for edge in network.edges],
        "measuring": [*_measuring(network, known, uneven), *_late_checks(network, known)],
        "filling": list(filler.steps()),
        "fetching": list(filler.fetching()),
        "scoring": [step for edge in network.edges for step in _scoring(network, edge)],
    }
    files = {name: render(name, context) for name in ("fit.c", "fit.h")}
    return files | shipped_files("nomm_along.h", "nomm_deal.h", "nomm_pool.h", "nomm_tables.h")


def _measuring(network: Network, known: Mapping[str, int], uneven: list[str]) -> Iterator[Step]:
    yield from (f"fit->corpus.{local(name)} = {size};" for name, size in known.items())
    for name in uneven:
        owner, per = network.ranges[name].per or ("", 1)
        members, size = f"&corpus->set_{network.variables[owner].within}", leaf_extent(network, Var(owner))
        yield f"fit->outcomes_{name} = take(pool, {size}, sizeof(int64_t));"
        most = f"count_outcomes({members}, corpus->M, {size}, {per}, fit->outcomes_{name})"
        yield f"fit->corpus.{local(name)} = {most};"
    for sequence in network.sequences:
        below = f"corpus->offsets_{sequence_name(sequence)}, {along(sequence[:-1])}->length"
        yield f"{along(sequence)} = open_along(pool, {below if sequence[1:] else '0, corpus->M'}, corpus->M);"
    for node in network.nodes.values():
        events = " + ".join(f"{along(network.sequence_of(edge))}->length" for edge in node.edges)
        yield f'check_events("{node.name}", {events});'


@dataclass(frozen=True)
class _Deferred(Cases):
    """Notes what a rule forbids, in place of searching for it. A missing size may be any."""

    forbidden: list[tuple[tuple[Expr, ...], str]] = field(default_factory=list)

    def box(self, *exprs: Expr) -> Box:
        sizes = {leaf: self.sizes.get(range_of(self.network, leaf)) for e in exprs for leaf in leaves(e)}
        return {
            leaf: (0, limits.INTEGER) if n is None else (n, n) if isinstance(leaf, Size) else (0, n - 1)
            for leaf, n in sizes.items()
        }

    def forbid(self, conditions: tuple[Expr, ...], key: str, /, **fields: str) -> str | None:
        self.forbidden.append((conditions, message(key, case=" in some case", **fields)))
        return None


def _late_checks(network: Network, known: Mapping[str, int]) -> Iterator[Step]:
    """The rules of the script that depend on the data's sizes."""
    for rule in rules(network):
        if all(range_of(network, leaf) in known for leaf in rule.leaves()):
            continue
        cases = _Deferred(network, known, Effort())
        with suppress(
            TooIntricateError
        ):  # whether a selector determines its group, which `assign_group` checks
            rule.test(cases)
        for conditions, fault in cases.forbidden:
            grid, text = Grid.under(network, *conditions), f"{fault}: {network.edges[rule.edge].text}"
            head = f"if ({grid.walk.condition(*conditions)})"
            yield from grid.steps(Nest([head], [f'nomm_fail("on these data, %s", {literal(text)});']))


def _dealing(plan: Plan, sequence: Sequence) -> Iterator[Step]:
    if sequence not in plan.keys:
        return
    network, key, shared = plan.network, plan.keys[sequence], shared_tables(plan, sequence)
    walk, length = Walk(network, sequence), f"{along(sequence)}->length"
    first, end = walk.span(sequence, 1)
    yield "int64_t *lengths = take(pool, corpus->M, sizeof *lengths);"
    yield f"{EACH_DOCUMENT} lengths[m] = {f'{end} - {first}' if sequence[1:] else 1};"
    yield "groups->lengths = lengths;"
    yield f"groups->by_word = {int(plan.by_word(sequence))};"
    for name in split_tables(plan, sequence):
        yield f"groups->split_rows += items_of(&fit->tables[{table_number(plan.tables[name])}].totals);"
    yield f"groups->shared = take(pool, groups->tables = {len(shared)}, sizeof(Shared));"
    for number, (name, ties) in enumerate(shared.items()):
        table = f"fit->tables[{table_number(plan.tables[name])}]"
        yield f"groups->shared[{number}].items = items_of(&{table}.counts);"
        yield from _ties(network, f"&groups->shared[{number}]", table, ties) if ties else ()
    words = "0" if key is None else "words" if key.lag else f"corpus->{local(key.name)}"
    if key:
        yield f"groups->words = {leaf_extent(network, key)};"
    if key and key.lag:
        yield f"int32_t *words = take(pool, {length}, sizeof *words);"
        yield everywhere(walk, f"words[{walk.at()}] = {walk.text(key)};")
    yield f"deal(pool, {along(sequence)}, {words}, settings->groups, settings->threads);"


def _ties(network: Network, shared: str, table: str, ties: Ties) -> Iterator[Step]:
    room = (member_count(s) if isinstance(s, str) else f"{along(s[1])}->length" for s in ties.sources)
    yield f"open_ties(pool, {shared}, {table}.extents[{ties.axis}], {' + '.join(room)});"
    for source in ties.sources:
        if isinstance(source, str):
            yield each_member(source, f"tie({shared}, m, corpus->set_{source}.values[at]);")
        else:
            walk = Walk(network, source[1])
            yield everywhere(walk, f"tie({shared}, m, {walk.text(source[0])});")


def _scoring(network: Network, edge: Edge) -> Iterator[Step]:
    """What a draw from a node without a prior adds to the log joint."""
    node, walk = network.nodes[edge.node], Walk(network, network.sequence_of(edge))
    value, guard = walk.text(Var(edge.output)), [f"if ({walk.condition(edge.when)})"] if edge.when else []
    if node.kind == "given":
        members = f"corpus->set_{node.name}"
        weight = f"{members}.weights[{members}.offsets[m] + place_in(&{members}, m, {value})]"
        yield f"// {edge.text}"
        yield everywhere(walk, Nest(guard, [f"total += log({weight});"]))
    elif node.kind == "empirical":
        over = network.variables[node.over or ""]
        source, size = Walk(network, over.sequence), walk.size(over.range)
        (first, end), cell = walk.span(over.sequence, 1), f"tally[{source.text(Var(over.name))}]"
        documents = everywhere(
            Walk(network, DOCUMENTS),
            f"const double count = (double)({end} - {first});",
            Nest(source.loops, [f"{cell}++;"]),
            Nest(
                [*walk.loops, *guard],
                [f"total += log(count > 0 ? tally[{value}] / count : 1.0 / (double){size});"],
            ),
            Nest(source.loops, [f"{cell} = 0;"]),
        )
        yield f"// {edge.text}"
        yield Nest(
            [""],
            [f"int32_t *tally = take(pool, {size}, sizeof *tally);", documents, "give_back(pool, tally);"],
        )
