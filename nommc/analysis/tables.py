"""A simulation's nodes with discrete outcomes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nommc.analysis.sources import MOST_CELLS, Source, World
from nommc.errors import DataError, ScriptError
from nommc.network.expr import DOCUMENT, Leaf, Size, Var, evaluate, leaves
from nommc.network.model import Group, Node, Prior
from nommc.network.sizes import extent
from nommc.runtime.logistic_normal import centred, covariance_root
from nommc.runtime.priors import components, index_labels, seeds

CHUNK = 2**18


def dirichlet(random: np.random.Generator, prior: np.ndarray) -> np.ndarray:
    """Unnormalised draws, one a row, made in log space because a gamma of tiny shape underflows."""
    with np.errstate(divide="ignore"):
        logs = np.log(random.standard_gamma(prior + 1)) - random.standard_exponential(prior.shape) / prior
    weights: np.ndarray = np.exp(logs - logs.max(axis=1, keepdims=True))
    return weights


class Table(Source):
    """A row is made when first used, and holds only the members if it has a set."""

    def __init__(self, world: World, node: Node, random: np.random.Generator) -> None:
        super().__init__(world, node, random)
        self.size = world.size(self.output.name)
        self.members = world.corpus.sets[self.output.within] if self.output.within else None
        self.width = int(np.diff(self.members.offsets).max(initial=1)) if self.members else self.size
        # Untouched pages of these cost no memory.
        self.slots = np.zeros(math.prod(self.shape), dtype=np.int32)
        self.sums = np.empty((min(len(self.slots), MOST_CELLS // self.width), self.width))
        self.used = 0

    def weights(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def index(self, rows: np.ndarray, axis: int) -> np.ndarray:
        return np.asarray(rows // math.prod(self.shape[axis + 1 :]) % self.shape[axis])

    def documents(self, rows: np.ndarray) -> np.ndarray:
        return self.index(rows, self.node.edges[0].row.index(DOCUMENT))

    def padded(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's members and their weights, which are zero past the end of its set."""
        assert self.members
        documents = self.documents(rows)
        places = self.members.offsets[documents, None] + np.arange(self.width)
        places[places >= self.members.offsets[documents + 1, None]] = -1
        return np.append(self.members.values, 0)[places], np.append(self.members.weights, 0)[places]

    def _slots_of(self, rows: np.ndarray) -> np.ndarray:
        new = np.unique(rows[self.slots[rows] == 0])
        self.refuse_above((self.used + len(new)) * self.width, "parameters")
        step = max(1, CHUNK // self.width)
        for start in range(0, len(new), step):
            part = new[start : start + step]
            with np.errstate(invalid="ignore"):
                sums = self.weights(part).cumsum(axis=1)
                self.sums[self.used : self.used + len(part)] = np.nan_to_num(sums / sums[:, -1:])
            self.slots[part] = self.used + 1 + np.arange(len(part))
            self.used += len(part)
        return np.asarray(self.slots[rows] - 1, dtype=np.int64)

    def draw(self, rows: np.ndarray, documents: np.ndarray) -> np.ndarray:
        slots = self._slots_of(rows)
        if len(empty := documents[self.sums[slots, -1] == 0]):
            raise DataError(
                f"Document {self.world.corpus.ids[empty[0]]!r} has nothing to draw "
                f"'{self.output.name}' from: its set is empty, or the prior of every outcome is 0"
            )
        # One bisection for all draws at once: count the running sums that the uniform is not below.
        sums, uniform = self.sums.ravel(), self.random.random(len(rows))
        first = found = slots * self.width
        span = self.width
        while span > 1:
            half = span // 2
            found = found + half * (sums[found + (half - 1)] <= uniform)
            span -= half
        if self.members:
            return np.asarray(self.members.values[self.members.offsets[documents] + found - first])
        return np.asarray(found - first)

    def parameters(self) -> np.ndarray:
        self.refuse_above(len(self.slots) * self.size, "parameters")
        rows = np.arange(len(self.slots))
        slots = self._slots_of(rows)
        table = np.diff(self.sums[slots], prepend=0)
        if self.members:
            compact, table = table, np.zeros((len(rows), self.size))
            np.add.at(table, (rows[:, None], self.padded(rows)[0]), compact)
        return np.asarray(table.reshape(*self.shape, self.size))


class Given(Table):
    def weights(self, rows: np.ndarray) -> np.ndarray:
        return self.padded(rows)[1]


class Empirical(Table):
    def weights(self, rows: np.ndarray) -> np.ndarray:
        shares = self.shares[rows]
        return np.where(shares.any(axis=1, keepdims=True), shares, 1.0)


def _coefficients(
    world: World, prior: Prior, intercepts: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A draw from the prior that a fit has, at its starting precisions, but for the intercepts."""
    from nommc.runtime.basis import Basis, Equations, Gram

    basis = Basis(world.corpus.designs[str(prior.design)], prior.options["sigma"])
    field = Equations(Gram(basis, np.zeros(basis.matrix.shape[0])), 0, basis.prior.root(basis.prior.start))
    standard = field.solve(field.noise(random, len(intercepts), exact=True))
    standard[0] = intercepts
    return basis.to_user(standard)


def _predictors(world: World, prior: Prior, documents: np.ndarray) -> np.ndarray:
    design = world.corpus.designs[str(prior.design)]
    return np.asarray(design.matrix[design.pattern[documents]] @ world.coefficients[prior.name])


class LogisticNormal(Table):
    """By default the intercepts are zero, and the covariance is I / kappa even where a fit learns it."""

    def __init__(self, world: World, node: Node, random: np.random.Generator) -> None:
        super().__init__(world, node, random)
        self.prior = world.network.priors[str(node.prior)]
        drawn = _coefficients(world, self.prior, np.zeros(self.size), random)
        full = (
            {"covariance": np.eye(self.size) / self.options["kappa"]}
            if self.options.get("covariance")
            else {}
        )
        chosen, self.root = self.settings(coefficients=centred(drawn), **full), None
        world.coefficients[self.prior.name] = chosen["coefficients"]
        if full:
            self.root = covariance_root(chosen["covariance"], self.options["kappa"])

    def weights(self, rows: np.ndarray) -> np.ndarray:
        white = self.random.standard_normal((len(rows), self.size))
        logits = white / math.sqrt(self.options["kappa"]) if self.root is None else white @ self.root.T
        logits += _predictors(self.world, self.prior, self.documents(rows))
        if self.members:
            outcomes, weights = self.padded(rows)
            logits = np.where(weights > 0, np.take_along_axis(logits, outcomes, axis=1), -np.inf)
        return np.asarray(np.exp(logits - logits.max(axis=1, keepdims=True)))


class Multinomial(Table):
    def __init__(self, world: World, node: Node, random: np.random.Generator) -> None:
        super().__init__(world, node, random)
        self.prior = world.network.priors[str(node.prior)]
        self.groups = [self._groups_along(group) for group in node.groups]
        given = world.priors.get(self.prior.name, self.prior.start)
        self.seeds: dict[int, dict[int, float]] = {}
        shape = (*(int(groups.max()) + 1 for groups in self.groups), self.size)
        start = self.prior.start if isinstance(given, Mapping) else given
        self.start = components(self.prior.name, start, shape, zero=self.prior.family != "dmr")
        if self.prior.family == "dmr":
            self._draw_coefficients(given)
        elif isinstance(given, Mapping):
            self._read_seeds(given)

    def _groups_along(self, group: Group) -> np.ndarray:
        """The group of each value of one of the row's indices."""
        world, index = self.world, self.node.edges[0].row[group.axis]
        if group.by is None:
            return np.arange(self.shape[group.axis])
        if index == DOCUMENT and isinstance(group.by, Var):
            return world.values[group.by.name]
        free = list(dict.fromkeys(leaf for leaf in leaves(index) if not isinstance(leaf, Size)))
        grid = dict(
            zip(free, np.indices([extent(world.network, leaf, world.sizes) for leaf in free]), strict=True)
        )

        def value(leaf: Leaf) -> Any:
            return world.sizes[leaf.name] if isinstance(leaf, Size) else grid[leaf]

        groups = np.zeros(self.shape[group.axis], dtype=np.int64)
        rows, found = np.broadcast_arrays(evaluate(index, value), evaluate(group.by, value))
        groups[rows[rows >= 0]] = found[rows >= 0]
        return groups

    def _draw_coefficients(self, given: Any) -> None:
        drawn = _coefficients(self.world, self.prior, np.log(self.start), self.random)
        chosen = self.settings(coefficients=drawn)["coefficients"] if isinstance(given, Mapping) else drawn
        self.world.coefficients.setdefault(self.prior.name, chosen)

    def _read_seeds(self, given: Mapping[Any, Any]) -> None:
        world, name, missing = self.world, self.prior.name, list[str]()
        indices = zip((*self.node.edges[0].row, Var(self.output.name)), (*self.shape, self.size), strict=True)
        axes = [index_labels(world.network, world.corpus, index, size) for index, size in indices]
        try:
            cells = seeds(name, axes, given, missing)
        except DataError as error:
            raise ScriptError(str(error)) from None
        if missing:
            raise ScriptError(missing[0])
        for (*row, outcome), value in cells.items():
            components(name, value, ())
            self.seeds.setdefault(int(np.ravel_multi_index(row, self.shape)), {})[outcome] = value

    def _prior_of(self, rows: np.ndarray) -> np.ndarray:
        outcomes, weights = (
            self.padded(rows) if self.members else (np.arange(self.size)[None], np.ones((1, 1)))
        )
        if self.prior.family == "dmr":
            logs = _predictors(self.world, self.prior, self.documents(rows))
            prior = np.exp(np.take_along_axis(logs, outcomes, axis=1).clip(-300, 300))
        else:
            pairs = zip(self.node.groups, self.groups, strict=True)
            groups = [along[self.index(rows, group.axis)][:, None] for group, along in pairs]
            prior = np.broadcast_to(self.start[*groups, outcomes], (len(rows), self.width)).copy()
        for place in np.flatnonzero(np.isin(rows, list(self.seeds))):
            for outcome, seed in self.seeds[int(rows[place])].items():
                prior[place, outcomes[place if self.members else 0] == outcome] = seed
        if self.output.range in self.world.outcomes:
            weights = outcomes < self.world.outcomes[str(self.output.range)][rows, None]
        return np.where(weights > 0, prior, 0.0)

    def weights(self, rows: np.ndarray) -> np.ndarray:
        return dirichlet(self.random, self._prior_of(rows))
