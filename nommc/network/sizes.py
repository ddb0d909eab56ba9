"""The sizes of a model's ranges: their values, the extents they give, and the checks that need them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice, product
from numbers import Integral

from nommc.errors import ScriptError
from nommc.network.bounds import Effort, TooIntricateError, maximum
from nommc.network.cases import Cases, Rule, describe_subject, range_of, rules
from nommc.network.expr import Const, Expr, Op, Position, Selector, Var
from nommc.network.model import DOCUMENT_RANGE, Network
from nommc.network.show import show
from nommc.syntax import limits
from nommc.syntax.diagnostics import hint, printable
from nommc.syntax.messages import message

_TRIALS = 256


def _raise(faults: list[str]) -> None:
    if faults:
        raise ScriptError("\n".join(dict.fromkeys(faults)))


def _given_fault(network: Network, name: str, value: object) -> str | None:
    if name == DOCUMENT_RANGE or (name in network.ranges and network.ranges[name].from_data):
        return message("size-given", name=name)
    if name not in network.ranges:
        free = [r.name for r in network.ranges.values() if not r.from_data]
        return message("size-unknown", name=printable(name), hint=hint(name, free))
    if isinstance(value, bool) or not isinstance(value, Integral):
        return message("size-value", name=name, value=repr(value))
    if not 1 <= int(value) <= limits.SIZE:
        return message(
            "size-value", name=name, value=value if int(value).bit_length() < 99 else "far outside"
        )
    return None


def resolve_sizes(
    network: Network, given: Mapping[str, object], symbolic: int | None = None
) -> dict[str, int]:
    """The size of each range that does not come from the data: as given, else its default, else `symbolic`.

    A `per` range is left out unless it is given.
    """
    faults = [fault for name, value in given.items() if (fault := _given_fault(network, name, value))]
    sizes = {}
    for name, declared in network.ranges.items():
        if declared.from_data or (declared.per and name not in given):
            continue
        value = given.get(name, declared.default or symbolic)
        if isinstance(value, Integral):
            sizes[name] = int(value)
        elif name not in given:
            faults.append(message("size-missing", name=name))
    _raise(faults)
    return sizes


def extent(network: Network, expr: Expr, sizes: Mapping[str, int]) -> int:
    """How many values a row index or a group has. A selector's are those from 0 to its greatest."""
    if isinstance(expr, Var | Position):
        return sizes[range_of(network, expr)] + (isinstance(expr, Var) and expr.lag > 0)
    cases = Cases(network, sizes, Effort())
    try:
        return maximum(expr, cases.box(expr), cases.effort, above=0)[0] + 1
    except TooIntricateError:
        raise ScriptError(message("intricate", what=describe_subject(show(expr)))) from None


def _constants(expr: Expr) -> set[int]:
    if isinstance(expr, Selector):
        return _constants(expr.body)
    if isinstance(expr, Op):
        return set().union(*map(_constants, expr.args))
    return {expr.value} if isinstance(expr, Const) else set()


def _stand_ins(rule: Rule, missing: list[str]) -> Iterator[dict[str, int]]:
    """Sizes that the author may have in mind. A switch on 0, 1 and 2 suggests a range of three."""
    constants = set().union(*map(_constants, rule.exprs))
    values = sorted(
        {2, 3} | {c + step for c in constants for step in (0, 1, 2) if 2 <= c + step <= limits.SIZE}
    )
    alike = [(value,) * len(missing) for value in values[:1] + values[:0:-1]]
    for trial in islice(
        dict.fromkeys([*alike, *islice(product(values, repeat=len(missing)), _TRIALS)]), _TRIALS
    ):
        yield dict(zip(missing, trial, strict=True))


def _fault(rule: Rule, cases: Cases, guess: bool) -> str | None:
    needed = dict.fromkeys(range_of(cases.network, leaf) for leaf in rule.leaves())
    missing = [name for name in needed if name not in cases.sizes]
    if missing and not guess:
        return None
    first = None
    for trial in _stand_ins(rule, missing):
        fault = rule.test(Cases(cases.network, {**cases.sizes, **trial}, cases.effort))
        if fault is None:
            return None
        first = first or fault
    return first


def broken_rules(
    network: Network, sizes: Mapping[str, int], guess: bool = False
) -> Iterator[tuple[Rule, str]]:
    """The rules that fail at these sizes, each with what is wrong.

    One that needs a missing size is skipped or, with `guess`, fails only if it does at every stand-in.
    """
    cases = Cases(network, sizes, Effort())
    for rule in rules(network):
        try:
            if fault := _fault(rule, cases, guess):
                yield rule, fault
        except TooIntricateError:
            yield rule, message("intricate", what=describe_subject(rule.subject))
            return


def check_sizes(network: Network, sizes: Mapping[str, int]) -> None:
    """Refuses sizes at which a selector, a switch or a group goes wrong. Missing sizes are not judged."""
    _raise([f"{fault}\n    {network.edges[rule.edge].text}" for rule, fault in broken_rules(network, sizes)])
