"""The log joint of any network, written for plainness, and the exact posterior of a tiny corpus.

It reads the network and the corpus and nothing else of the package: no derivation, plan or kernel, and not
even the package's own arithmetic. Samplers add one event at a time; this uses the closed forms instead.
"""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
from scipy import linalg, special, stats

from nommc.network.expr import Const, Op, Position, Selector, Size, Var

UNEMITTED = -1

ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: math.trunc(a / b),
    "%": math.fmod,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "!": operator.not_,
    "neg": operator.neg,
}


def log_dirichlet_multinomial(counts, prior):
    """log p of one ordered list of draws, given their counts and a prior over the outcomes."""
    if any(prior[outcome] == 0 for outcome in counts):
        return -math.inf
    total = math.fsum(prior)
    each = sum(math.lgamma(prior[outcome] + n) - math.lgamma(prior[outcome]) for outcome, n in counts.items())
    return each + math.lgamma(total) - math.lgamma(total + sum(counts.values()))


def log_normal_marginal(points, mean, kappa, shape, scale):
    """log p(points), with variance ~ InvGamma(shape, scale) and their mean ~ N(mean, variance / kappa)."""
    n = len(points)
    centre = sum(points) / n
    spread = sum((point - centre) ** 2 for point in points) + kappa * n / (kappa + n) * (centre - mean) ** 2
    return (
        math.lgamma(shape + n / 2)
        - math.lgamma(shape)
        + shape * math.log(scale)
        - (shape + n / 2) * math.log(scale + spread / 2)
        + math.log(kappa / (kappa + n)) / 2
        - n * math.log(2 * math.pi) / 2
    )


def hermite_grid(dimensions):
    """Points and weights that integrate against a standard normal."""
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    at = np.indices([len(points)] * dimensions).reshape(dimensions, -1).T
    return points[at], (weights / weights.sum())[at].prod(1)


def log(probability):
    return math.log(probability) if probability > 0 else -math.inf


class Oracle:
    """`sizes` and `priors` are written as for `fit`. A state maps each hidden variable to its flat values."""

    def __init__(self, network, corpus, sizes=None, priors=None):
        self.network, self.corpus, self.priors = network, corpus, priors or {}
        self.observed = {name: values.tolist() for name, values in corpus.values.items()}
        self.paths = {sequence: self._paths(sequence) for sequence in network.sequences}
        self.sizes = {name: r.default for name, r in network.ranges.items()} | corpus.sizes() | (sizes or {})
        self.allowances = {}
        for name, values in network.ranges.items():
            if values.per and name not in (sizes or {}):
                self.allowances[name] = self._allowance(*values.per)
                self.sizes[name] = max(self.allowances[name].values())
        # Parents come before children and earlier positions before later, so a slot follows all it reads.
        self.slots = [
            (variable.name, position)
            for sequence in network.sequences
            for position in range(corpus.length(sequence))
            for variable in network.hidden
            if variable.sequence == sequence
        ]
        self._row_priors = {}

    def _paths(self, sequence):
        """For each position, its flat number and its place within its parent, at each depth."""
        if len(sequence) == 1:
            return [((m, m),) for m in range(len(self.corpus.ids))]
        offsets = self.corpus.offsets[sequence].tolist()
        return [
            (*path, (flat, flat - offsets[parent]))
            for parent, path in enumerate(self._paths(sequence[:-1]))
            for flat in range(offsets[parent], offsets[parent + 1])
        ]

    def _allowance(self, owner, documents_each):
        holders = Counter(self.corpus.sets[self.network.variables[owner].within].values.tolist())
        return {value: math.ceil(documents / documents_each) for value, documents in holders.items()}

    def size_of(self, name):
        return self.sizes[self.network.variables[name].range]

    def members(self, name, document):
        """A document's set, as the weight of each member."""
        members = self.corpus.sets[name]
        span = slice(members.offsets[document], members.offsets[document + 1])
        return dict(zip(members.values[span].tolist(), members.weights[span].tolist(), strict=True))

    def value(self, expr, path, values):
        match expr:
            case Var(name, lag):
                flat, place = path[len(self.network.variables[name].sequence) - 1]
                return values[name][flat - lag] if place >= lag else self.size_of(name)
            case Position(sequence):
                return path[len(sequence) - 1][1]
            case Const(number):
                return number
            case Size(name):
                return self.sizes[name]
            case Selector(_, body):
                return self.value(body, path, values)
            case Op("?", (test, yes, no)):
                return self.value(yes if self.value(test, path, values) else no, path, values)
            case Op("&&" | "||" as op, args):
                return int((all if op == "&&" else any)(self.value(arg, path, values) for arg in args))
            case Op(op, args):
                return int(ARITHMETIC[op](*(self.value(arg, path, values) for arg in args)))
        raise TypeError(expr)

    def draws(self, edge, path, values):
        return edge.when is None or bool(self.value(edge.when, path, values))

    def is_emitted(self, name, position, values):
        path = self.paths[self.network.variables[name].sequence][position]
        return any(self.draws(edge, path, values) for edge in self.network.emitters(name))

    def events(self, node, values):
        """Each draw from a node, as its path, its row and its outcome."""
        for edge in node.edges:
            for path, outcome in zip(
                self.paths[self.network.sequence_of(edge)], values[edge.output], strict=True
            ):
                if self.draws(edge, path, values):
                    row = tuple(self.value(index, path, values) for index in edge.row)
                    assert min(row, default=0) >= 0, f"{edge.text} reads a variable that was not emitted"
                    yield path, row, outcome

    def log_joint(self, state, logits=None):
        """`logits` has those of each logistic-normal prior. Without them, they are integrated out."""
        self.logits = logits
        values = self.observed | {name: [int(value) for value in flat] for name, flat in state.items()}
        for name, position in self.slots:
            if self.is_emitted(name, position, values) == (values[name][position] == UNEMITTED):
                return -math.inf
        return sum(getattr(self, f"_{node.kind}")(node, values) for node in self.network.nodes.values())

    def _logit_law(self, node, row):
        """A row's mean logits. Only differences matter: `axes` span them, with the covariance `spread`."""
        prior, size = self.network.priors[node.prior], self.size_of(node.edges[0].output)
        given, design = self.priors[prior.name], self.corpus.designs[prior.design]
        document = row[node.edges[0].row.index(Position(("m",)))]
        axes = linalg.null_space(np.ones((1, size)))
        spread = axes.T @ given.get("covariance", np.eye(size) / prior.options["kappa"]) @ axes
        return design.matrix.toarray()[design.pattern[document]] @ given["coefficients"], axes, spread

    def _log_draws(self, node, row, outcomes, logits):
        within, document = self.network.outcome(node).within, row[node.edges[0].row.index(Position(("m",)))]
        allowed = list(self.members(within, document)) if within else slice(None)
        return logits[..., outcomes].sum(-1) - len(outcomes) * special.logsumexp(logits[..., allowed], -1)

    def _log_marginal(self, node, row, outcomes):
        if (key := (node.name, row, *sorted(outcomes))) not in self._row_priors:
            mean, axes, spread = self._logit_law(node, row)
            points, weights = hermite_grid(len(spread))
            logits = mean + points @ np.linalg.cholesky(spread).T @ axes.T
            self._row_priors[key] = special.logsumexp(self._log_draws(node, row, outcomes, logits), b=weights)
        return self._row_priors[key]

    def _logistic_normal(self, node, values):
        draws = defaultdict(list)
        for _, row, outcome in self.events(node, values):
            draws[row].append(outcome)
        if not self.logits:
            return sum(self._log_marginal(node, row, outcomes) for row, outcomes in draws.items())
        logits = self.logits[node.prior].astype(float)
        total = sum(self._log_draws(node, row, outcomes, logits[row]) for row, outcomes in draws.items())
        for row in np.ndindex(logits.shape[:-1]):
            mean, axes, spread = self._logit_law(node, row)
            total += stats.multivariate_normal.logpdf((logits[row] - mean) @ axes, cov=spread)
        return total

    def mean_row(self, node, row, outcomes):
        """The posterior mean of a logistic-normal row after these draws."""
        size = self.size_of(node.edges[0].output)
        return special.softmax([self._log_marginal(node, row, [*outcomes, k]) for k in range(size)])

    def _multinomial(self, node, values):
        if self.network.priors[node.prior].family == "logistic_normal":
            return self._logistic_normal(node, values)
        counts = defaultdict(Counter)
        for path, row, outcome in self.events(node, values):
            counts[row][outcome] += 1
            if (node.name, row) not in self._row_priors:
                self._row_priors[node.name, row] = self._row_prior(node, row, path, values)
        return sum(
            log_dirichlet_multinomial(n, self._row_priors[node.name, row]) for row, n in counts.items()
        )

    def _row_prior(self, node, row, path, values):
        output, document = self.network.outcome(node), path[0][0]
        group = tuple(row[g.axis] if g.by is None else self.value(g.by, path, values) for g in node.groups)
        prior = self._unrestricted_prior(node, row, group, document)
        allowed = range(len(prior))
        if output.within:
            allowed = self.members(output.within, document)
        elif output.range in self.allowances:
            allowed = range(self.allowances[output.range][row[0]])
        return [float(component) if outcome in allowed else 0.0 for outcome, component in enumerate(prior)]

    def _unrestricted_prior(self, node, row, group, document):
        prior, output = self.network.priors[node.prior], self.network.outcome(node)
        given, size = self.priors.get(prior.name, prior.start), self.size_of(output.name)
        if not isinstance(given, Mapping):
            return np.broadcast_to(np.asarray(given)[group] if np.ndim(given) > 1 else given, size)
        if prior.family == "dmr":
            design = self.corpus.designs[prior.design]
            return np.exp(design.matrix.toarray()[design.pattern[document]] @ given["coefficients"])
        components = [prior.start] * size
        for outcome, seed in given.get(row[0] if len(row) == 1 else row, {}).items():
            is_label = isinstance(outcome, str)
            components[self.corpus.labels[output.range].index(outcome) if is_label else outcome] = seed
        return components

    def _given(self, node, values):
        events = self.events(node, values)
        return sum(log(self.members(node.name, m).get(outcome, 0)) for _, (m,), outcome in events)

    def _shares(self, node, values):
        """Each document's shares of the variable that a node reads whole; all zero if it has none."""
        counts = np.zeros((len(self.corpus.ids), self.size_of(node.over)))
        paths = self.paths[self.network.variables[node.over].sequence]
        for path, value in zip(paths, values[node.over], strict=True):
            if value != UNEMITTED:
                counts[path[0][0], value] += 1
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    def _empirical(self, node, values):
        shares = self._shares(node, values)
        shares[shares.sum(axis=1) == 0] = 1 / shares.shape[1]
        return sum(log(shares[m, outcome]) for _, (m,), outcome in self.events(node, values))

    def _normal(self, node, values):
        points = defaultdict(list)
        for _, row, outcome in self.events(node, values):
            points[row].append(outcome)
        data = np.concatenate([self.corpus.values[name] for name in {edge.output for edge in node.edges}])
        settings = {"mean": data.mean(), "scale": 0.1 * data.var(), **self.network.priors[node.prior].options}
        settings |= self.priors.get(node.prior, {})
        return sum(log_normal_marginal(row, **settings) for row in points.values())

    def _responses(self, node, values):
        """Each response that is not missing, with its linear predictor."""
        predictor = self._shares(node, values) @ self.priors[node.prior]["coefficients"]
        return [(r, predictor[path[0][0]]) for path, _, r in self.events(node, values) if not math.isnan(r)]

    def _linear(self, node, values):
        variance = self.priors[node.prior]["variance"]
        errors = [r - mean for r, mean in self._responses(node, values)]
        return -sum(error**2 / variance + math.log(2 * math.pi * variance) for error in errors) / 2

    def _logistic(self, node, values):
        return -sum(math.log1p(math.exp(-odds if r else odds)) for r, odds in self._responses(node, values))

    def _relation(self, node, values):
        shares, settings = self._shares(node, values), self.priors[node.prior]
        return sum(
            (shares[path[0][0]] * shares[target]) @ settings["coefficients"] + settings["intercept"]
            for path, _, target in self.events(node, values)
        )

    def state(self, flat):
        """The state that has these values in its slots."""
        state = {variable.name: [] for variable in self.network.hidden}
        for (name, _), value in zip(self.slots, flat, strict=True):
            state[name].append(value)
        return state

    def candidates(self, support=None):
        """The slots' values in every state that the switches and sets allow. `support` limits variables."""
        values = self.observed | self.state([UNEMITTED] * len(self.slots))

        def extend(chosen):
            if len(chosen) == len(self.slots):
                yield chosen
                return
            name, position = self.slots[len(chosen)]
            for value in self._choices(name, position, values, support or {}):
                values[name][position] = value
                yield from extend((*chosen, value))

        return extend(())

    def _choices(self, name, position, values, support):
        variable = self.network.variables[name]
        if not self.is_emitted(name, position, values):
            return [UNEMITTED]
        if variable.within:
            return self.members(variable.within, self.paths[variable.sequence][position][0][0])
        return support.get(name, range(self.size_of(name)))

    def posterior(self, support=None):
        """The states of positive probability, one a row with a column for each slot, and their log joints."""
        states = np.array(list(self.candidates(support)), dtype=np.int32)
        log_joints = np.array([self.log_joint(self.state(flat)) for flat in states.tolist()])
        possible = log_joints > -math.inf
        return states[possible], log_joints[possible]
