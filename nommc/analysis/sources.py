"""A simulation's nodes: each draws its parameters from its prior, and then outcomes from them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nommc.data.corpus import Corpus
from nommc.errors import ScriptError
from nommc.network.model import DOCUMENT_RANGE, Network, Node
from nommc.network.sizes import extent
from nommc.runtime.priors import overridden

MOST_CELLS = 2**28
"""The most parameters that one node may hold, which take 2 GB."""
LINK_STRENGTH = 4.0


@dataclass
class World:
    """What has been drawn so far. Unemitted values are -1."""

    network: Network
    corpus: Corpus
    sizes: dict[str, int]
    priors: Mapping[str, Any]
    outcomes: Mapping[str, np.ndarray]
    """For each `per` range, how many outcomes each member has."""
    values: dict[str, np.ndarray] = field(default_factory=dict)
    coefficients: dict[str, np.ndarray] = field(default_factory=dict)
    """Of each prior with a design, terms by outcomes."""

    def size(self, variable: str) -> int:
        return self.sizes[str(self.network.variables[variable].range)]


class Source:
    """`draw` takes the row and the document of each draw, and returns the outcomes."""

    def __init__(self, world: World, node: Node, random: np.random.Generator) -> None:
        self.world, self.node, self.random = world, node, random
        self.output = world.network.outcome(node)
        rows = [[extent(world.network, index, world.sizes) for index in edge.row] for edge in node.edges]
        self.shape = tuple(max(axis) for axis in zip(*rows, strict=True))
        self.refuse_above(math.prod(self.shape), "rows")

    def refuse_above(self, count: int, what: str) -> None:
        if count > MOST_CELLS:
            raise ScriptError(
                f"'{self.node.name}' needs {count:,} {what}, and a simulation allows {MOST_CELLS:,}. "
                "Choose smaller sizes."
            )

    def settings(self, **defaults: Any) -> dict[str, Any]:
        name, arrays = str(self.node.prior), {key: np.array(v, float) for key, v in defaults.items()}
        chosen = overridden(name, arrays, self.world.priors.get(name, {}))
        return {key: value if value.ndim else float(value) for key, value in chosen.items()}

    @property
    def options(self) -> Mapping[str, float]:
        return self.world.network.priors[str(self.node.prior)].options

    def draw(self, rows: np.ndarray, documents: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def parameters(self) -> Any:
        raise NotImplementedError

    @cached_property
    def shares(self) -> np.ndarray:
        """Each document's shares of the variable that the node reads whole; zero if it has none."""
        world, over = self.world, str(self.node.over)
        documents, size = world.sizes[DOCUMENT_RANGE], world.size(over)
        self.refuse_above(documents * size, "shares")
        values = world.values[over]
        cells = (
            world.corpus.ancestors(world.network.variables[over].sequence).astype(np.int64) * size + values
        )
        counts = np.bincount(cells[values >= 0], minlength=documents * size).reshape(documents, size)
        shares: np.ndarray = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return shares


class Normal(Source):
    def __init__(self, world: World, node: Node, random: np.random.Generator) -> None:
        super().__init__(world, node, random)
        settings = self.settings(**{"mean": 0.0, "scale": 1.0, **self.options})
        kappa, shape, scale = (settings[key] for key in ("kappa", "shape", "scale"))
        gammas = random.standard_gamma(shape, math.prod(self.shape))
        self.variance = scale / np.maximum(gammas, 1e-100)
        self.mean = random.normal(settings["mean"], np.sqrt(self.variance / kappa))

    def draw(self, rows: np.ndarray, documents: np.ndarray) -> np.ndarray:
        return np.asarray(self.random.normal(self.mean[rows], np.sqrt(self.variance[rows])))

    def parameters(self) -> dict[str, np.ndarray]:
        return {"mean": self.mean.reshape(self.shape), "variance": self.variance.reshape(self.shape)}


class Regression(Source):
    def __init__(self, world: World, node: Node, random: np.random.Generator) -> None:
        super().__init__(world, node, random)
        size = world.size(str(node.over))
        if node.kind == "relation":
            # Like documents attract, and each has a few links.
            intercept = -max(LINK_STRENGTH, math.log(world.sizes[DOCUMENT_RANGE]))
            self.values = self.settings(coefficients=[LINK_STRENGTH] * size, intercept=intercept)
        else:
            noise = {"variance": 1.0} if node.kind == "linear" else {}
            self.values = self.settings(coefficients=random.normal(0, self.options["sigma"], size), **noise)

    def draw(self, rows: np.ndarray, documents: np.ndarray) -> np.ndarray:
        predictor = self.shares[documents] @ self.values["coefficients"]
        if self.node.kind == "linear":
            return np.asarray(self.random.normal(predictor, math.sqrt(self.values["variance"])))
        return np.asarray(self.random.logistic(predictor) > 0)

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """The links' offsets and targets. A pair's chance of a link is its factor, capped at one."""
        documents, coefficients = len(self.shares), self.values["coefficients"]
        # Thinning: propose pairs at the greatest rate, so that the time follows the links and not the pairs.
        ceiling = min(0.0, self.values["intercept"] + max(0.0, coefficients.max()))
        proposals = int(self.random.binomial(documents**2, math.exp(ceiling)))
        self.refuse_above(proposals, "pairs of documents")
        pairs = np.sort(self.random.choice(documents**2, proposals, replace=False, shuffle=False))
        sources, targets = np.divmod(pairs, documents)
        logs = self.values["intercept"] - ceiling + self.random.standard_exponential(proposals)
        for coefficient, shares in zip(coefficients, self.shares.T, strict=True):
            logs += coefficient * shares[sources] * shares[targets]
        kept = (logs > 0) & (sources != targets)
        return np.searchsorted(sources[kept], np.arange(documents + 1)), targets[kept]

    def parameters(self) -> dict[str, Any]:
        return self.values
