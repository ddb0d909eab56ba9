"""Which structures a network has, judged from the checked network and not from how it was written."""

import itertools

from nommc.network.expr import Op, Position, Selector, Var


def indices(network):
    return [index for edge in network.edges for index in edge.row]


def is_affine(expr):
    if not isinstance(expr, Op):
        return True
    return expr.op in ("+", "-", "*") and all(map(is_affine, expr.args))


def selector(affine):
    return lambda n: any(isinstance(i, Selector) and is_affine(i.body) == affine for i in indices(n))


def lag(observed):
    return lambda n: any(
        v.lag and n.variables[v.name].observed == observed for e in n.edges for v in e.reads()
    )


def kind(*kinds):
    return lambda n: any(node.kind in kinds for node in n.nodes.values())


def restricted_to(data):
    return lambda n: any(
        node.kind == "multinomial" and (within := n.outcome(node).within) and n.data[within].kind == data
        for node in n.nodes.values()
    )


def two_draws(test):
    return lambda n: any(
        test(n, *pair) for node in n.nodes.values() for pair in itertools.combinations(node.edges, 2)
    )


def hidden_inputs(network, edge):
    return {v.name for v in edge.reads() if not v.lag and not network.variables[v.name].observed}


def has_chain(network):
    return any(hidden_inputs(network, e) and not network.variables[e.output].observed for e in network.edges)


def has_several_outputs(network):
    return any(
        len({edge.output for edge in network.edges if Var(variable.name) in edge.row}) > 1
        for variable in network.hidden
    )


def has_unemitted(network):
    emitters = [network.emitters(variable.name) for variable in network.hidden]
    return any(len(edges) == 1 and edges[0].when is not None for edges in emitters)


STRUCTURES = {
    "chain": has_chain,
    "combined inputs": lambda n: any(len(e.row) > 1 and len(hidden_inputs(n, e)) > 1 for e in n.edges),
    "affine selector": selector(affine=True),
    "other selector": selector(affine=False),
    "grouped prior": lambda n: any(node.groups for node in n.nodes.values()),
    "weighted set": kind("given"),
    "in a set": restricted_to("set"),
    "in links": restricted_to("links"),
    "outcomes per member": lambda n: any(values.per for values in n.ranges.values()),
    "observed input": lambda n: any(not n.emitters(name) for name in n.variables),
    "place as input": lambda n: any(isinstance(i, Position) and len(i.sequence) > 1 for i in indices(n)),
    "several sequences": lambda n: len({v.sequence[1] for v in n.hidden if len(v.sequence) > 1}) > 1,
    "node shared by sequences": two_draws(lambda n, a, b: n.sequence_of(a) != n.sequence_of(b)),
    "node shared in a token": two_draws(
        lambda n, a, b: n.sequence_of(a) == n.sequence_of(b) and a.row != b.row
    ),
    "two draws on a line": two_draws(lambda n, a, b: a.text == b.text),
    "several outputs": has_several_outputs,
    "document variable": lambda n: any(v.sequence == ("m",) for v in n.hidden),
    "sentence variable": lambda n: any(v.sequence == ("m", "s") for v in n.hidden),
    "switched observation": lambda n: any(len(n.emitters(name)) > 1 for name in n.data),
    "switched hidden variable": lambda n: any(len(n.emitters(v.name)) > 1 for v in n.hidden),
    "unemitted variable": has_unemitted,
    "hidden lag": lag(observed=False),
    "observed lag": lag(observed=True),
    "empirical": kind("empirical"),
    "one row": lambda n: any(not e.row and n.nodes[e.node].kind == "multinomial" for e in n.edges),
    "dmr": lambda n: any(prior.family == "dmr" for prior in n.priors.values()),
    "normal": kind("normal"),
    "regression": kind("linear", "logistic"),
}


def structures(network):
    return {name for name, holds in STRUCTURES.items() if holds(network)}
